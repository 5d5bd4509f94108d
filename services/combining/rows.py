"""A request's rows: its files or its dataset, with what `join` adds and what `where` keeps.

The result is that of joining first and filtering then, but each condition is applied to its own table beforehand.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from scorewell.schemas.base import Join, RowsRequest
from scorewell.services.combining.conditions import Filter, filtered
from scorewell.services.combining.defaults import NO_DEFAULTS, TableDefaults
from scorewell.services.combining.files import DATA
from scorewell.services.combining.joining import Joined, join_tables
from scorewell.services.combining.whole import whole_tables
from scorewell.services.errors import Invalid, shown, unknown
from scorewell.services.inputs.table import Table

# Takes a dataset's id, and the pointer of the field that holds it.
OpenDataset = Callable[[str, str], Table]


def no_datasets(_: str, pointer: str) -> Table:
    raise Invalid.at(pointer, "Datasets live on a server. Give the file itself, or in Python a data frame.")


def table_of(
    request: RowsRequest,
    parts: Mapping[str, Table],
    open_dataset: OpenDataset = no_datasets,
    defaults: TableDefaults = NO_DEFAULTS,
) -> Table | None:
    """None if the request holds its rows itself."""
    table = parts.get(DATA)
    if request.dataset is not None:
        if table is not None and open_dataset is not no_datasets:
            raise Invalid.at("/dataset", "Send a file or name a dataset, not both.")
        table = open_dataset(request.dataset, "/dataset")
    joins, rules = defaults.joins(request, table, parts), defaults.join_rules
    if unused := [part for part in parts if part != DATA and all(join.part != part for join in joins)]:
        detail = f"No join names the part {shown(unused[0])}. The request's own rows go in parts called data."
        raise Invalid.at("", detail)
    if not joins and not request.where:
        return table
    if table is None:
        field = "join" if joins else "where"
        raise Invalid.at(f"/{field}", f"{field} needs a table: a file as data, or a dataset.")

    planned, columns, titles = [], table, [table.title]
    for number, join in enumerate(joins):
        pointer = f"/join/{number}"
        other, called = _other_table(join, pointer, parts, open_dataset)
        titles.append(other.title)
        joined = Joined.of(join, pointer, columns, other, called)
        planned.append(replace(joined, key_repeats=rules.key_repeats(joined.left_on)))
        columns = replace(columns, names=[*columns.names, *planned[-1].added])
    filters = [
        Filter(condition, columns.find(condition.column, f"/where/{number}/column"), f"/where/{number}")
        for number, condition in enumerate(request.where or ())
    ]
    combined = replace(_combined(table, planned, filters), title=" joined with ".join(filter(None, titles)))
    if not rules.has_context or not (filters or any(join.unmatched == "skip" for join in joins)):
        return combined
    if any(joined.keeps_all for joined in planned):
        # Such a join leaves a gap where a partner fails a condition, which would pass for a missing value.
        combined = filtered(combined, filters)
        _refuse_no_rows(combined, table)
    return replace(combined, whole_tables=whole_tables(table, planned))


def _other_table(join: Join, pointer: str, parts: Mapping[str, Table], open_dataset: OpenDataset) -> tuple[Table, str]:
    """With what messages call it."""
    if join.dataset is not None:
        return open_dataset(join.dataset, f"{pointer}/dataset"), f"dataset {join.dataset}"
    assert join.part is not None
    others = [part for part in parts if part != DATA]
    if join.part not in others:
        advice = "Send the file to join in a part of that name, which cannot be data or request."
        raise Invalid.at(f"{pointer}/part", f"{unknown('part', join.part, others)} {advice}")
    table = parts[join.part]
    first, last = (table.origin(table.names[0], row).title for row in (0, table.n_rows - 1))
    return table, first if first == last else f"part {shown(join.part)}"


def _combined(whole: Table, joins: Sequence[Joined], filters: Sequence[Filter]) -> Table:
    table, skipped = filtered(whole, [each for each in filters if each.column in whole.names]), []
    for joined in joins:
        _refuse_no_rows(table, whole)
        outcome = join_tables(table, joined, filters)
        table = outcome.table
        if joined.join.unmatched == "skip":
            skipped.append(outcome.skipped)
    _refuse_no_rows(table, whole)
    return replace(table, without_partner=_all_of(skipped)) if skipped else table


def _refuse_no_rows(table: Table, whole: Table) -> None:
    if not table.n_rows:
        raise Invalid.at("/where", f"None of the {whole.n_rows:,} rows meets every condition.")


def _all_of(skipped: list[Table]) -> Table:
    """The rows that several joins left out, with the columns that the earliest of them had."""
    tables = [table for table in skipped if table.n_rows] or skipped[-1:]
    if len(tables) == 1:
        return tables[0]
    n_rows = sum(table.n_rows for table in tables)
    return replace(tables[0], n_rows=n_rows, select=lambda names: pl.concat(each.select(names) for each in tables))
