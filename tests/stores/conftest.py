from contextlib import ExitStack

import pytest

from scorewell.services.config import Config
from scorewell.services.datasets.datasets import Datasets
from scorewell.services.store.opening import open_store


@pytest.fixture
def datasets(tmp_path):
    with ExitStack() as parts:
        yield Datasets(open_store(Config(data_dir=tmp_path), parts))
