"""The flags that put a command's table together: `--join` with its `--on`, `--as` and `--unmatched`, and `--where`."""

import argparse
import re
from typing import Any

_FORMS = "ts=2026-03-01..2026-03-31, 'age>=30', 'age<=50' or model=v7,v8"


def _condition(text: str) -> dict[str, Any]:
    """The values stay text. The column's type says later whether they are numbers, dates or words."""
    found = re.fullmatch(r"([^=]+?)\s*(>=|<=|==?)\s*(.+)", text.strip())
    if found is None or found[1].endswith("!") or found[3] == "..":
        raise argparse.ArgumentTypeError(f"write a condition as in {_FORMS}")
    column, test, value = found.groups()
    if test in (">=", "<="):
        return {"column": column, "min" if test == ">=" else "max": value}
    if ".." in value:
        low, _, high = value.partition("..")
        return {"column": column, "min": low.strip() or None, "max": high.strip() or None}
    return {"column": column, "in": [item.strip() for item in value.split(",")]}


class _InOrder(argparse.Action):
    """Which join a flag belongs to depends on where it stands."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        namespace.join_flags = [*namespace.join_flags, (self.dest, values)]


def add_table_flags(command: argparse.ArgumentParser) -> None:
    command.set_defaults(join_flags=[])
    flags = command.add_argument_group("rows from several places")
    text = "add this table's columns by key; several files are one table; repeat it for another table"
    flags.add_argument("--join", action=_InOrder, nargs="+", metavar="FILE", help=text)
    text = "the key of the joins before it (default: a ranking's query and item, a forecast's series and time)"
    flags.add_argument("--on", action=_InOrder, metavar="COLUMN[,...]", help=text)
    text = "call the columns of the join before it NAME.COLUMN"
    flags.add_argument("--as", action=_InOrder, metavar="NAME", help=text)
    text = "what the joins before it do with rows that have no partner (default: refuse; rankings and forecasts: keep)"
    flags.add_argument("--unmatched", action=_InOrder, choices=("refuse", "skip", "keep"), help=text)
    text = f"keep only some rows, as in {_FORMS}; repeat it"
    flags.add_argument("--where", action="append", default=[], type=_condition, metavar="CONDITION", help=text)


def joins_of(flags: list[tuple[str, Any]]) -> list[dict[str, Any]]:
    """Each join's flags by their names. Those that stand before the first `--join` hold for all."""
    joins: list[dict[str, Any]] = []
    for_all: dict[str, Any] = {}
    for name, value in flags:
        if name == "join":
            joins.append({"join": value})
        elif not joins:
            for_all[name] = value
        elif name == "as":
            joins[-1][name] = value
        else:
            joins = [{name: value} | join for join in joins[:-1]] + [joins[-1] | {name: value}]
    # A join without a key after it takes the one before it.
    last_key = {name: value for name, value in flags if name == "on"}
    return [last_key | for_all | join for join in joins]
