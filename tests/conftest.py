import os

# Two test processes share the cores, where idle OpenMP and BLAS threads would only spin. They read this as they load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import ROOT, Server

# These hold asserts too, which should show their values when they fail.
pytest.register_assert_rewrite("tests.pages", "tests.stores.released")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# All tests of these need other programs, or install something.
SLOW_PATHS = [
    ROOT / "tests" / name for name in ("cluster", "generated", "image", "e2e/test_browser.py", "e2e/test_install.py")
]


def pytest_itemcollected(item):
    if any(item.path.is_relative_to(path) for path in SLOW_PATHS):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
