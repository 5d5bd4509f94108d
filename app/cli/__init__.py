"""The `scorewell` command. Nothing heavy is imported until a command runs, so that --help is quick."""

import argparse
import sys
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(prog="scorewell", description="Evaluate machine-learning models.")
    commands = parser.add_subparsers(dest="command", required=True)
    serve = commands.add_parser("serve", help="start the HTTP service")
    serve.add_argument("--host")
    serve.add_argument("--port", type=int)
    serve.add_argument("--data-dir", type=Path)
    arguments = parser.parse_args()

    from app.server import serve as run
    from app.settings import Settings
    from services.errors import Refusal

    try:
        run(
            Settings(
                **{name: value for name, value in vars(arguments).items() if value is not None and name != "command"}
            )
        )
    except Refusal as error:
        print(f"scorewell: {error.detail}", file=sys.stderr)
        return 2
    return 0
