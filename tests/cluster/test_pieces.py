"""The tests of pieces once more, on PostgreSQL with S3."""

from contextlib import ExitStack

import pytest

from scorewell.services.config import Config
from scorewell.services.datasets.datasets import Datasets
from scorewell.services.store.opening import open_store
from tests.stores.test_pieces import *  # noqa: F403


@pytest.fixture
def datasets(tmp_path, postgres, s3):
    with ExitStack() as parts, pytest.MonkeyPatch.context() as environment:
        for name, value in s3.env.items():
            environment.setenv(name, value)
        config = Config(data_dir=tmp_path, database_url=postgres.new_database(), storage_url=s3.new_bucket())
        yield Datasets(open_store(config, parts))
