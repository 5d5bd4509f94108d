"""What a command prints, and the report files that it writes."""

import sys
from argparse import Namespace

from scorewell.app.cli.arguments import given_flags
from scorewell.services.errors import Invalid
from scorewell.services.reports.formats import Answer
from scorewell.services.reports.json import dumps


def show(arguments: Namespace, answer: Answer) -> None:
    """The files come first, so that a reader who closes the output early, as `head` does, still gets them."""
    try:
        for wanted, path in given_flags(arguments, ("html", "markdown")).items():
            path.write_text(answer.render(wanted), "utf-8")
        if arguments.plot:
            from scorewell.services.plots.canvas import render

            draw = next(iter(answer.drawings()), None)
            if draw is None:
                raise Invalid.at("--plot", "This result has nothing to plot.")
            arguments.plot.write_bytes(render(draw, arguments.plot.suffix[1:].lower()))
    finally:
        _print(dumps(answer.reply) + b"\n" if arguments.json else answer.render("text").encode())


def _print(text: bytes) -> None:
    if sys.stdout is None:
        raise OSError("Standard output is closed.")
    # With PYTHONUNBUFFERED, sys.stdout.buffer may write only a part and raise no error.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(text)
