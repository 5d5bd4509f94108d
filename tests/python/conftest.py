import pytest

import scorewell


@pytest.fixture(scope="session")
def client(server):
    with scorewell.Client(server.url) as client:
        yield client


@pytest.fixture(params=["in process", "client"])
def api(request):
    return scorewell if request.param == "in process" else request.getfixturevalue("client")
