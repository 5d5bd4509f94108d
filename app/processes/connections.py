"""The first process accepts every connection, and hands it to the process that has the fewest.

Left to the system, a few kept-alive connections often all end up in one process: a shared socket favours whoever
wakes first, and SO_REUSEPORT draws lots on Linux and does not spread them at all on macOS.
"""

import socket
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

_OFFERED, _TAKEN, _CLOSED = b"o", b"t", b"c"
# Few enough to fit into the channel, so that a process which is busy never blocks the first one.
_MOST_ON_THE_WAY = 32
_PAUSE_S = 0.05


class Outbox:
    """The first process's end of a channel."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.n_open, self.last_used = 0, 0.0
        # They stay open here until they are taken, since macOS may discard a socket that no process holds.
        self._on_the_way: deque[socket.socket] = deque()

    @property
    def has_room(self) -> bool:
        return len(self._on_the_way) < _MOST_ON_THE_WAY

    def send(self, connection: socket.socket) -> None:
        try:
            socket.send_fds(self.channel, [_OFFERED], [connection.fileno()])
        except OSError:
            connection.close()
            return
        self._on_the_way.append(connection)
        self.n_open, self.last_used = self.n_open + 1, time.monotonic()

    def read_receipts(self) -> None:
        with suppress(ConnectionError):
            receipts = self.channel.recv(4096)
            self.n_open -= receipts.count(_CLOSED)
            for _ in range(receipts.count(_TAKEN)):
                self._on_the_way.popleft().close()

    def close(self) -> None:
        # Forked processes hold this end too, so a mere close would leave receipts to pile up until they block.
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_RDWR)
        self.channel.close()
        while self._on_the_way:
            self._on_the_way.pop().close()


def hand_out(listener: socket.socket, outboxes: Sequence[Outbox]) -> None:
    """Accepts one connection. At least one of the outboxes must have room."""
    try:
        connection, _ = listener.accept()
    except (BlockingIOError, ConnectionError):
        return
    except OSError:
        # Too many files are open. The connection waits in the listener's queue.
        time.sleep(_PAUSE_S)
        return
    with_room = [outbox for outbox in outboxes if outbox.has_room]
    min(with_room, key=lambda outbox: (outbox.n_open, outbox.last_used)).send(connection)


class Inbox:
    """A serving process's end of a channel."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel

    def take(self) -> socket.socket | None:
        """Raises EOFError once no more will come."""
        try:
            offer, descriptors, _, _ = socket.recv_fds(self.channel, 1, 1)
        except ConnectionError:
            raise EOFError from None
        if not offer:
            raise EOFError
        self._report(_TAKEN)
        if not descriptors:
            # This process has too many files open, so the system has dropped the connection.
            self.report_closed()
            return None
        return socket.socket(fileno=descriptors[0])

    def report_closed(self) -> None:
        self._report(_CLOSED)

    def _report(self, receipt: bytes) -> None:
        with suppress(OSError):
            self.channel.send(receipt)
