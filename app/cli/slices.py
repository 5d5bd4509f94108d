"""The flags that cut columns into slices, and those of a rule on a gap."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any


def _cut(way: str, example: str, read: Callable[[str], Any], text: str) -> dict[str, Any]:
    column, _, value = text.rpartition("=")
    try:
        if column:
            return {"column": column, way: read(value)}
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"write it as in {example}")


def _edges(text: str) -> list[float]:
    return [float(edge) for edge in text.split(",")]


_CUTS = (
    ("--every", "COLUMN=PERIOD", "by hour, day, week, month, quarter or year", partial(_cut, "every", "ts=week", str)),
    ("--bins", "COLUMN=EDGE,...", "by bins with these edges", partial(_cut, "bins", "age=30,50", _edges)),
    ("--n-bins", "COLUMN=N", "by so many bins of equal size", partial(_cut, "n_bins", "age=5", int)),
)


def add_slice_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("further slices (each flag can be repeated)")
    for flag, placeholder, text, read in _CUTS:
        group.add_argument(flag, dest="cuts", action="append", type=read, metavar=placeholder, help=text)
    text = "by each combination of these columns, cut as the flags above say"
    group.add_argument("--cross", action="append", metavar="COLUMN,...", help=text)


def slices_of_flags(arguments: argparse.Namespace) -> list[Any]:
    cuts = getattr(arguments, "cuts", None) or []
    by_column = {cut["column"]: cut for cut in reversed(cuts)}
    crosses = [[name.strip() for name in text.split(",")] for text in getattr(arguments, "cross", None) or ()]
    return [*cuts, *({"columns": [by_column.get(name, name) for name in names]} for names in crosses)]


def gap_rules(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    """A rule for each limit and each column. Without --by, the service says that it is missing."""
    limits, columns = getattr(arguments, "max_gap", None) or (), getattr(arguments, "by", None) or [None]
    return [{"metric": metric, "by": by, "max_gap": limit} for metric, limit in limits for by in columns]
