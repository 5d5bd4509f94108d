"""Reaching a chosen process of a server that has two."""

import copy
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil

from tests.servers import wait_for


def connections_by_process(server):
    """Only processes that have any."""
    port, found = httpx.URL(server.url).port, {}
    for process in psutil.Process(server.process.pid).children():
        # A worker may be replaced meanwhile.
        with suppress(psutil.NoSuchProcess):
            connections = [each for each in process.net_connections() if each.raddr and each.laddr.port == port]
            if connections:
                found[process] = connections
    return found


@contextmanager
def both_sides(server):
    """The server twice, each with one kept-alive connection to another process."""
    server.http.close()
    wait_for(lambda: not connections_by_process(server), "earlier connections to close")
    with ExitStack() as clients:
        sides = [copy.copy(server), copy.copy(server)]
        for side in sides:
            limits = httpx.Limits(max_connections=1, keepalive_expiry=None)
            side.http = clients.enter_context(
                httpx.Client(base_url=server.url, timeout=120, limits=limits, trust_env=False)
            )
            side.get("/health")
        assert len(connections_by_process(server)) == 2
        yield sides
