"""The `scorewell` command. Nothing heavy is imported until a command runs, so that --help is quick."""

import os
import signal
import sys

from scorewell.app.cli.arguments import EXIT_CODES, parser


def _report(message: str) -> int:
    print(f"scorewell: {message}", file=sys.stderr)
    return EXIT_CODES["error"]


def main() -> int:
    arguments = parser().parse_args()
    # Stopping the command, like Ctrl-C, must also stop its workers and remove its files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from pydantic import ValidationError

        from scorewell.services.errors import Refusal

        try:
            from scorewell.app.cli.commands import run

            return run(arguments)
        except Refusal as error:
            return _report("\n  ".join([error.detail, *(f"{place}: {detail}" for place, detail in error.faults[1:5])]))
        except ValidationError as error:
            return _report("; ".join(f"SCOREWELL_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()))
    except KeyboardInterrupt:
        print("scorewell: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; Python must not try to flush to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_CODES["error"]
    except OSError as error:
        return _report(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        # Python's own exit code for a crash is 1, which CI would read as a failed gate.
        return _report(f"unexpected {type(error).__name__}: {error}")
