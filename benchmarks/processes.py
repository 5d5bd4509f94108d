"""Small requests on one core and on two, and what the second process costs in memory."""

import re
import selectors
import socket
import statistics
import time
from contextlib import ExitStack

import httpx
import psutil

from benchmarks import data
from benchmarks.timing import Caller, encoded, heading, row, scorewell

PATH = "/metrics/classification"
N_CONNECTIONS = 8
ROUNDS, ROUND_S = 7, 1.5


def _read_reply(connection):
    received = b""
    while b"\r\n\r\n" not in received:
        received += _read_more(connection)
    head, _, body = received.partition(b"\r\n\r\n")
    length = int(re.search(rb"content-length: (\d+)", head)[1])
    while len(body) < length:
        body += _read_more(connection)
    return body


def _read_more(connection):
    received = connection.recv(2**16)
    assert received, "The server closed the connection."
    return received


def requests_a_second(server, body, expected):
    """The caller shares the cores with the server, so it only writes prepared bytes to kept-alive sockets."""
    head = f"POST {PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    request, address = f"{head}\r\n\r\n".encode() + body, ("127.0.0.1", httpx.URL(server.url).port)
    with ExitStack() as connections, selectors.DefaultSelector() as selector:
        n_replies, started = 0, time.perf_counter()
        for _ in range(N_CONNECTIONS):
            connection = connections.enter_context(socket.create_connection(address))
            selector.register(connection, selectors.EVENT_READ)
            connection.sendall(request)
        while selector.get_map():
            for ready, _ in selector.select():
                assert _read_reply(ready.fileobj) == expected
                n_replies += 1
                if time.perf_counter() - started < ROUND_S:
                    ready.fileobj.sendall(request)
                else:
                    selector.unregister(ready.fileobj)
        return n_replies / (time.perf_counter() - started)


def proportional_memory(server):
    processes = [psutil.Process(server.process.pid), *server.children]
    return f"{sum(process.memory_full_info().pss for process in processes) / 1e6:,.0f} MB"


def main():
    heading("Binary bundle of 100 rows, by --processes", "Processes", "Requests a second", "Against one", "Memory")
    body, memory = encoded(data.binary(100)), []
    # One server at a time, or they would share the pages of their libraries.
    for n_processes in (1, 2):
        with scorewell(processes=n_processes) as server:
            requests_a_second(server, body, Caller(server)(PATH, body))
            memory.append(proportional_memory(server))
    with scorewell(processes=1) as one, scorewell(processes=2) as two:
        expected = Caller(one)(PATH, body)
        rounds = [[requests_a_second(server, body, expected) for server in (one, two)] for _ in range(ROUNDS)]
    rates = [statistics.median(own) for own in zip(*rounds, strict=True)]
    row(1, f"{rates[0]:,.0f}", "", memory[0])
    row(2, f"{rates[1]:,.0f}", f"{statistics.median(of_two / of_one for of_one, of_two in rounds):.2f}x", memory[1])
