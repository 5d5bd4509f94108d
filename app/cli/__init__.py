"""The `scorewell` command, and how it ends.

Python's own exit code for a crash is 1, which CI would read as a failed gate. So this file imports only the standard
library, and all else loads inside `main`.
"""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

_ERROR = 2
_INTERRUPTED = 130


def main() -> int:
    try:
        code = _run()
        if sys.stdout is not None:
            sys.stdout.flush()
        return code
    except KeyboardInterrupt as error:
        _report(error)
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        return _ERROR
    # Not only Exception: a panic in Rust is none, and a library's SystemExit may have any code.
    except BaseException as error:
        _report(error)
        return _ERROR
    finally:
        _flush_or_discard(sys.stdout)
        _flush_or_discard(sys.stderr)


def _run() -> int:
    from scorewell.app.cli.arguments import parser

    try:
        arguments = parser().parse_args()
    except SystemExit as ending:
        # argparse has printed its help, or what is wrong with the arguments.
        return 0 if ending.code == 0 else _ERROR
    # Stopping the command, like Ctrl-C, must also stop its workers and remove its files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Only now, so that --help is quick.
    with loading_for_good():
        from scorewell.app.cli.commands import run
    return run(arguments)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """What loads stays for good, so looking for garbage in it, now or at the exit, would only take time."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _report(error: BaseException) -> None:
    # The exit code must hold even where no message can be made or written.
    with suppress(BaseException):
        sys.stderr.write(f"scorewell: {_describe(error)}\n")


def _describe(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return f"unexpected {type(error).__name__}: {error}"


def _flush_or_discard(stream: TextIO | None) -> None:
    """Python flushes once more at its end, and would replace the exit code if that failed."""
    if stream is None or stream.closed:
        return
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
