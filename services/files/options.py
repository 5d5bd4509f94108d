"""The reading options that mean the same for every format, and how they apply to columns that already have types."""

import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import IdleOption, Invalid, unknown
from scorewell.services.files.cells import without_marks
from scorewell.services.files.dates import with_dates
from scorewell.services.inputs.source import BYTES_PER_CELL
from scorewell.services.inputs.table import Table, column_type

_NAMES = frozenset(ReadingOptions.model_fields)
FOR_EVERY_FORMAT = ("na_values", "text_columns", "date_format", "label_separator")


class LaterRowsOptions(ReadingOptions):
    """For rows that are appended to a dataset."""

    # In a text file or a sheet these stay text, since 12 or true may be all that a few rows of words show.
    untyped_columns: list[str]


def with_lists_split(options: ReadingOptions) -> ReadingOptions:
    """An option may be repeated, or hold a list with commas."""
    given = options.model_fields_set & {"na_values", "text_columns"}
    lists = {name: _split_at_commas(getattr(options, name)) for name in given}
    return options.model_copy(update=lists)


def _split_at_commas(values: list[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",")]


def options_without_effect(options: ReadingOptions, *with_effect: str) -> list[str]:
    """The reading options that were given, apart from these."""
    return sorted((options.model_fields_set & _NAMES).difference(with_effect))


def text_column_names(table: Table, options: ReadingOptions) -> list[str]:
    names = [table.lookup(name, "text_columns") or name for name in options.text_columns]
    for name in names:
        if name not in table.names:
            raise IdleOption("text_columns", unknown("column", name, table.names), name)
    return names


def untyped_column_names(table: Table, options: ReadingOptions) -> list[str]:
    """Of a text file or a sheet: the columns whose cells stay as they are."""
    wanted = options.untyped_columns if isinstance(options, LaterRowsOptions) else []
    present = [name for name in (table.lookup(name, "/data") for name in wanted) if name is not None]
    return list(dict.fromkeys(text_column_names(table, options) + present))


def apply_to_typed(table: Table, options: ReadingOptions) -> Table:
    if not (options.na_values or options.text_columns or options.date_format):
        return table
    text_columns = text_column_names(table, options)
    reserve(BYTES_PER_CELL * table.n_rows * len(table.names))
    columns = [as_text(column) if column.name in text_columns else column for column in table.select(table.names)]
    columns = [_with_gaps(column, options.na_values) for column in columns]
    if options.date_format:
        columns = with_dates(columns, options.date_format)
    read = Table.of(pl.DataFrame(columns))
    read.text_columns, read.na_values = text_columns, options.na_values
    return read


def as_text(column: pl.Series) -> pl.Series:
    if column_type(column.dtype) in ("list", "other"):
        raise Invalid.at("text_columns", f"Values of type {column.dtype.base_type()} cannot be read as text.")
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def _with_gaps(column: pl.Series, marks: list[str]) -> pl.Series:
    if not marks or column_type(column.dtype) not in ("integer", "float", "string"):
        return column
    is_gap = without_marks(column.cast(pl.String), marks).is_null()
    return pl.select(pl.when(~is_gap).then(column)).to_series().alias(column.name)
