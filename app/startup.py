"""What a server does before it serves, in one process or in several."""

import gc
import socket
import sys
from contextlib import suppress

from scorewell.app.access import Access
from scorewell.app.settings import Settings
from scorewell.services.allocator import return_freed_memory
from scorewell.services.errors import CannotStart

# Python's default of 5 ms would keep the event loop waiting that long for each computing thread, at every step.
_SWITCH_INTERVAL_S = 0.001


def listen(settings: Settings) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise CannotStart(f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}.") from None


def announce(settings: Settings, access: Access, listener: socket.socket) -> None:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    # The output may go to a full disk, and then the server is needed to empty it.
    with suppress(OSError):
        if access.generated_key:
            print(f"API key (kept in {settings.data_dir / 'api-key'}): {access.generated_key}")
        print(f"Scorewell is at http://{host}:{listener.getsockname()[1]}{settings.root_path}/docs", flush=True)


def settle_in() -> None:
    """Tunes a process that has loaded all that it needs."""
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # Everything loaded so far stays; without this, each full collection walks it and stalls requests.
    gc.freeze()
    # Python spaces full collections by the size of the last one, which this resets to next to nothing.
    gc.collect()
    return_freed_memory()
