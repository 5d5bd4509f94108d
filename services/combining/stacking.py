"""Several tables as one, with their columns matched by name. A column is checked when it is used."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate

import polars as pl

from scorewell.services.checkpoints import checked
from scorewell.services.combining.ranges import ranges_of
from scorewell.services.combining.traits import holds_values, traits_of
from scorewell.services.combining.widening import Misfit, common_type
from scorewell.services.errors import Invalid, shown
from scorewell.services.files.dates import ISO, is_dated, read_times
from scorewell.services.inputs.table import Origin, Table, column_type, how_all_were_read
from scorewell.services.store.column_types import as_type

_WORDS = {"integer": "numbers", "float": "numbers", "string": "text", "date": "dates", "boolean": "booleans"}


@dataclass(frozen=True)
class Piece:
    title: str
    table: Table
    # A column of a file of text as it is written there, before it got a type.
    as_text: Callable[[str], pl.Series]


def kind_of(column: pl.Series) -> str:
    """What a column holds, in words for a message. Columns of one kind can be brought to one type."""
    if column.dtype == pl.Time or column_type(column.dtype) == "other":
        return f"values of type {column.dtype.base_type()}"
    if isinstance(column.dtype, pl.List | pl.Array):
        return f"lists of {kind_of(pl.Series(dtype=column.dtype.inner))}"
    return _WORDS[column_type(column.dtype)]


def _named_like(piece: Piece, first: Table) -> Piece:
    """With the first table's names for the columns that it writes in another letter case, or with spaces."""
    table, known = piece.table, set(first.names)
    present = set(table.names)
    lacking = replace(first, names=[name for name in first.names if name not in present])
    own_names = {lacking.lookup(name, "/data"): name for name in table.names if name not in known}
    renamed = {own: name for name, own in own_names.items() if name is not None}
    if not renamed:
        return piece

    def select(names: list[str]) -> pl.DataFrame:
        return table.select([own_names.get(name, name) for name in names]).rename(renamed, strict=False)

    names = [renamed.get(name, name) for name in table.names]
    return Piece(
        piece.title,
        replace(table, names=names, select=select),
        lambda name: piece.as_text(own_names.get(name, name)).alias(name),
    )


def stacked(pieces: Sequence[Piece]) -> Table:
    pieces = [_named_like(piece, pieces[0].table) for piece in checked(pieces)]
    tables = [piece.table for piece in pieces]
    starts = [0, *accumulate(table.n_rows for table in tables)]

    def origin(_: str, row: int) -> Origin:
        number = bisect_right(starts, row) - 1
        return Origin(row - starts[number], pieces[number].title)

    @cache
    def read_again(number: int, name: str) -> pl.Series:
        return pieces[number].as_text(name)

    def select(names: list[str]) -> pl.DataFrame:
        _refuse_absent_columns(pieces, names)
        frames = [table.select(names) for table in checked(tables)]
        columns = ([frame.get_column(name) for frame in frames] for name in checked(names))
        return pl.DataFrame([_one_column(parts, pieces, read_again) for parts in columns])

    names = list(dict.fromkeys(name for table in tables for name in table.names))
    remarks = [(code, f"In {piece.title}: {message}") for piece in pieces for code, message in piece.table.remarks]
    return replace(Table(names, starts[-1], select, remarks, origin=origin), **how_all_were_read(tables))


def _refuse_absent_columns(pieces: Sequence[Piece], names: list[str]) -> None:
    for piece in pieces:
        present = set(piece.table.names)
        absent = [name for name in names if name not in present]
        if absent:
            other = next(each for each in pieces if absent[0] in each.table.names)
            raise Invalid.at(
                "/data",
                f"Column {shown(absent[0])} is in {other.title}, but not in {piece.title}. {piece.table.describe()} "
                "Files of one table need the same columns. To add another file's columns to the rows, use join.",
            )


def _one_column(
    parts: list[pl.Series], pieces: Sequence[Piece], read_again: Callable[[int, str], pl.Series]
) -> pl.Series:
    if len({part.dtype for part in parts}) == 1:
        return pl.concat(parts)
    # A file in which the column holds only gaps says nothing about its type.
    filled = {number: part for number, part in enumerate(parts) if not _is_blank(part, pieces[number].table)}
    if len({kind_of(part) for part in filled.values()}) > 1 and any(map(_is_text, filled.values())):
        # In one file, a single word would have made the whole column text.
        filled = {
            number: read_again(number, part.name) if _was_typed(part, pieces[number].table) else part
            for number, part in filled.items()
        }
    typed = _of_one_type({pieces[number].title: part for number, part in filled.items()})
    dtype = typed[0].dtype if typed else pl.String()
    by_number = dict(zip(filled, typed, strict=True))
    return pl.concat(
        by_number[number] if number in by_number else as_type(part, dtype) for number, part in enumerate(parts)
    )


def _is_text(part: pl.Series) -> bool:
    return column_type(part.dtype) == "string"


def _was_typed(part: pl.Series, table: Table) -> bool:
    return table.from_text and not _is_text(part)


def _is_blank(part: pl.Series, table: Table) -> bool:
    if part.dtype == pl.String:
        return not holds_values(part, from_text=table.from_text)
    return part.null_count() == len(part)


def _of_one_type(by_title: dict[str, pl.Series]) -> list[pl.Series]:
    parts = list(by_title.values())
    if len({part.dtype for part in parts}) <= 1:
        return parts
    if any(map(is_dated, parts)):
        zone = "UTC" if any(getattr(part.dtype, "time_zone", None) for part in parts) else None
        by_title = {title: _as_times(part, zone) for title, part in by_title.items()}
    _refuse_other_kinds(by_title)
    if all(map(_is_text, parts)):
        return [part.cast(pl.String) for part in parts]
    dtype = _widest_type(by_title)
    return [as_type(part, dtype) for part in by_title.values()]


def _as_times(part: pl.Series, zone: str | None) -> pl.Series:
    """Text that holds only dates in ISO 8601 becomes times."""
    if not _is_text(part):
        return part
    times = read_times(part, ISO).dt.replace_time_zone(zone)
    return times if times.null_count() == part.null_count() else part


def _refuse_other_kinds(by_title: dict[str, pl.Series]) -> None:
    (first_title, first), *others = by_title.items()
    for title, part in others:
        if kind_of(part) != kind_of(first):
            raise Invalid.at(
                "/data",
                f"Column {shown(part.name)} holds {kind_of(first)} in {first_title}, but {kind_of(part)} in "
                f"{title}. Give it one type in every file, or name it in text_columns.",
            )


def _widest_type(by_title: dict[str, pl.Series]) -> pl.DataType:
    """The type that a dataset would have, were these parts appended to it in turn."""
    dtype: pl.DataType = pl.Null()
    traits = set()
    for title, part in checked(by_title.items()):
        traits |= traits_of(part, ranges_of(part), from_text=False)
        try:
            dtype = common_type(dtype, part.dtype, traits)
        except Misfit as misfit:
            types = f"the type {str(part.dtype)[:100]} in {title}, but {str(dtype)[:100]} in the files before it"
            sentences = [f"Column {shown(part.name)} has {types}.", str(misfit), "Give it one type in every file."]
            raise Invalid.at("/data", " ".join(filter(None, sentences))) from None
    return dtype
