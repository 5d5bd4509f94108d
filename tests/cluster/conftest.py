from contextlib import closing

import pytest

from tests.programs import S3, Postgres


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with closing(S3(tmp_path_factory.mktemp("s3"))) as server:
        yield server
