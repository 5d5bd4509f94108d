"""From a request's `slices` to the rows of each slice, in their natural order."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl

from scorewell.schemas.slices import Cut, Slicing
from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, pointer_to, shown
from scorewell.services.evaluation.bins import amounts, binned, quantile_edges
from scorewell.services.evaluation.periods import periods
from scorewell.services.families.slice import CROSS, Part, Period, Slice
from scorewell.services.inputs.arrays import Coded, Floats, Indices, Place
from scorewell.services.inputs.body import decode, validate
from scorewell.services.inputs.categories import column_categories, crossed
from scorewell.services.inputs.inline import inline_series
from scorewell.services.inputs.source import BYTES_PER_CELL, Source
from scorewell.services.inputs.spelling import note_similar
from scorewell.services.inputs.table import Table
from scorewell.services.wording import spelt

# The columns of one item of `slices`, by their pointers.
Cuts = dict[str, Cut]
_WAYS = ("every", "bins", "n_bins")


def read_slices(
    given: dict[str, Any] | list[str | Slicing] | None, source: Source, repeats: Floats | None
) -> list[Slice]:
    """`repeats` says how many observations each kept row stands for."""
    if given is None:
        return []
    if not given:
        raise Invalid.at("/slices", "Name at least one column to slice by.")
    slices: list[Slice] = []
    if isinstance(given, dict):
        for by, value in given.items():
            pointer = pointer_to("/slices", by)
            if isinstance(value, dict):
                slices += _by_named_cut(by, value, pointer, source, repeats, len(slices))
            else:
                slices += slices_by_value(by, value, pointer, source, len(slices))
        return slices
    items = [_cuts(item, pointer_to("/slices", index)) for index, item in enumerate(checked(given))]
    for by, cuts in _by_name(items).items():
        (pointer, first), *crossed = cuts.items()
        if crossed or _way(first):
            slices += _by_cuts(by, cuts, source.table, source, repeats, len(slices))
        else:
            slices += slices_by_value(by, first.column, pointer, source, len(slices))
    return slices


def _way(cut: Cut) -> str | None:
    return next(filter(cut.given, _WAYS), None)


def _cuts(item: str | Slicing, pointer: str) -> Cuts:
    if isinstance(item, str) or item.columns is None:
        return {pointer: _checked_cut(item, pointer)}
    if misplaced := next(filter(item.given, ("column", *_WAYS)), None):
        raise Invalid.at(
            f"{pointer}/{misplaced}", f"{misplaced} has no effect beside columns. Move it into one of them."
        )
    pointers = [pointer_to(pointer, "columns", index) for index in range(len(item.columns))]
    cuts = {at: _checked_cut(column, at) for at, column in zip(pointers, item.columns, strict=True)}
    if len({cut.column for cut in cuts.values()}) < len(cuts):
        raise Invalid.at(f"{pointer}/columns", "A column is named twice.")
    if sum(cut.given("every") for cut in cuts.values()) > 1:
        raise Invalid.at(f"{pointer}/columns", "At most one of the crossed columns can be cut into periods.")
    return cuts


def _checked_cut(cut: str | Cut, pointer: str) -> Cut:
    if isinstance(cut, str):
        return Cut(column=cut)
    if cut.column is None:
        raise Invalid.at(f"{pointer}/column", "Name the column to slice by.")
    if sum(map(cut.given, _WAYS)) > 1:
        raise Invalid.at(pointer, "A column is cut in one way: every, bins or n_bins.")
    if any(low >= high for low, high in pairwise(cut.bins or ())):
        raise Invalid.at(f"{pointer}/bins", "Each edge must be larger than the one before it.")
    return cut


def _full_name(cut: Cut) -> str:
    if cut.every:
        return f"{cut.column} ({cut.every})"
    if cut.bins:
        return f"{cut.column} (bins {', '.join(f'{edge:.15g}' for edge in cut.bins)})"
    return f"{cut.column} ({cut.n_bins} bins)" if cut.n_bins else str(cut.column)


def _by_name(items: Sequence[Cuts]) -> dict[str, Cuts]:
    """Items are named after their columns. Where two cut the same columns differently, their names say how."""
    by_full_name = {CROSS.join(map(_full_name, cuts.values())): cuts for cuts in items}
    short = {name: CROSS.join(str(cut.column) for cut in cuts.values()) for name, cuts in by_full_name.items()}
    uses = Counter(short.values())
    return {short[name] if uses[short[name]] == 1 else name: cuts for name, cuts in by_full_name.items()}


def _rows_by_code(codes: Indices, n_codes: int) -> list[Indices]:
    # Codes are narrow integers, which a stable sort handles in one pass.
    ends = np.bincount(codes, minlength=n_codes).cumsum()
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def slices_by_value(by: str, value: Any, pointer: str, source: Source, n_earlier: int) -> list[Slice]:
    labels = source.categories(value, pointer)
    if source.gathering is not None:
        labels = source.gathering.labels(labels, Place(pointer, source.column_names(value, pointer)))
    source.limits.check("max_slices", n_earlier + len(labels.values), pointer, "slices")
    note_similar(labels.values, source.notes, f"In the slices by {shown(by)}, ")
    parts = _rows_by_code(source.keep(labels.positions_in(labels.values)), len(labels.values))
    return [Slice(by, label, rows) for label, rows in zip(labels.values, parts, strict=True)]


def _by_named_cut(
    by: str, fields: dict[str, Any], pointer: str, source: Source, repeats: Floats | None, n_earlier: int
) -> list[Slice]:
    """An array's name stands for an object here, whose `column` is the array itself where there is no table."""
    column = fields.get("column")
    is_inline = source.table is None and column is not None
    options = {
        str(name): decode(value, pointer_to(pointer, name)) if isinstance(value, msgspec.Raw) else value
        for name, value in (fields | {"column": by} if is_inline else fields).items()
    }
    cuts = _cuts(validate(options, Slicing, pointer), pointer)
    if not is_inline:
        return _by_cuts(by, cuts, source.table, source, repeats, n_earlier)
    place = Place(f"{pointer}/column")
    series = inline_series(column, place, source.limits)
    source.check_length(len(series), place.pointer)
    table = Table.of(series.to_frame("values"))
    return _by_cuts(
        by, {place.pointer: cuts[pointer].model_copy(update={"column": "values"})}, table, source, repeats, n_earlier
    )


def _by_cuts(
    by: str, cuts: Cuts, table: Table | None, source: Source, repeats: Floats | None, n_earlier: int
) -> list[Slice]:
    """Periods, bins and combinations that no row falls in are left out."""
    pointer = next(iter(cuts))
    if table is None:
        example = '{"ts": {"column": ["2026-03-02", ...], "every": "week"}}'
        raise Invalid.at(pointer, f"A column name needs a file or a dataset. Without one, write slices as {example}.")
    names = {at: table.find(str(cut.column), at) for at, cut in cuts.items()}
    gathering, has_periods = source.gathering, any(cut.every for cut in cuts.values())
    unlabelled = _unlabelled(table, list(names.values())) if has_periods and gathering is None else None
    columns = []
    for at, cut in cuts.items():
        reserve(BYTES_PER_CELL * (table.n_rows + (unlabelled.n_rows if unlabelled else 0)))
        series = table.select([names[at]]).to_series()
        if unlabelled and unlabelled.n_rows:
            series = pl.concat([series.to_frame(), unlabelled.select([names[at]])], how="vertical_relaxed").to_series()
        place = Place(at, [names[at]] if source.table else [])
        column = _coded(series, cut, place, table, source, repeats)
        columns.append(column if gathering is None else gathering.labels(column, place))
    codes, combinations = _crossed(columns, pointer, source, n_earlier)

    n_rows = table.n_rows if gathering is None else len(gathering)
    labelled = codes[:n_rows]
    n_unlabelled = np.bincount(codes[n_rows:], minlength=len(combinations))
    parts = _rows_by_code(source.keep(labelled), len(combinations))
    n_labelled = list(map(len, parts)) if source.kept is None else np.bincount(labelled, minlength=len(combinations))
    slices = []
    for values, rows, n_with, n_without in zip(combinations, parts, n_labelled, n_unlabelled, strict=True):
        if len(rows) or n_without:
            share = float(n_with / (n_with + n_without)) if unlabelled else None
            slices.append(_slice(by, list(cuts.values()), values, rows, share))
    source.limits.check("max_slices", n_earlier + len(slices), pointer, "slices")
    return slices


def _unlabelled(table: Table, names: Sequence[str]) -> Table | None:
    """The rows that a join skipped, unless some of these columns came with the labels."""
    skipped = table.without_partner
    return skipped if skipped is not None and set(names) <= set(skipped.names) else None


def _coded(series: pl.Series, cut: Cut, place: Place, table: Table, source: Source, repeats: Floats | None) -> Coded:
    if cut.every:
        return periods(series, cut.every, place, table.date_format)
    if _way(cut) is None:
        return column_categories(series, place)
    source.limits.check("max_slices", cut.n_bins or len(cut.bins or ()), place.pointer, "slices")
    numbers = amounts(series, table, place)
    if not cut.n_bins:
        return binned(numbers, cut.bins or ())
    if source.gathering is None:
        counted = source.keep(numbers[: table.n_rows])
    else:
        counted = source.gathering.one_each(numbers, np.isnan(numbers), place)
    return binned(numbers, quantile_edges(counted, cut.n_bins, repeats))


def _crossed(
    columns: Sequence[Coded], pointer: str, source: Source, n_earlier: int
) -> tuple[Indices, list[tuple[Any, ...]]]:
    def check_count(n_slices: int) -> None:
        source.limits.check("max_slices", n_earlier + n_slices, pointer, "slices")

    # Bins always have a value for missing numbers, which may have no rows.
    check_count(len(columns[0].values) - (None in columns[0].values))
    return crossed(columns, check_count)


def _slice(by: str, cuts: Sequence[Cut], values: Sequence[Any], rows: Indices, labelled_share: float | None) -> Slice:
    parts, period = [], None
    pairs = list(zip(cuts, values, strict=True))
    for cut, value in pairs:
        if cut.every and value is not None:
            within = tuple(Part(str(other.column), its_value) for other, its_value in pairs if other is not cut)
            period = Period(value, cut.every, within)
            parts.append(Part(str(cut.column), period.name))
        else:
            parts.append(Part(str(cut.column), value))
    if len(parts) == 1:
        return Slice(by, parts[0].value, rows, (), period, labelled_share)
    return Slice(by, CROSS.join(spelt(part.value) for part in parts), rows, tuple(parts), period, labelled_share)
