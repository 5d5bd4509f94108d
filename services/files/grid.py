"""The cells below a header, from a text file or a sheet, as a table."""

import polars as pl

from schemas.queries import ReadingOptions
from services.errors import Invalid, unknown
from services.files.cells import type_columns, without_marks
from services.files.header import Header, column_names
from services.inputs.table import Table, is_row_index


def table_from_cells(
    cells: list[pl.Series], header: Header, options: ReadingOptions, *, commas_separate: bool
) -> Table:
    """`cells` holds every row below the header, empty ones too, so that positions give line numbers."""
    stripped = pl.select(pl.lit(column).str.strip_chars().alias(str(place)) for place, column in enumerate(cells))
    cells = [column.set(column == "", None) for column in stripped]
    _refuse_stray_rows(cells, header)
    filled = pl.select(pl.any_horizontal(column.is_not_null() for column in cells)).to_series()
    n_empty = len(filled) - int(filled.sum())
    options = options.model_copy(
        update={name: _split(getattr(options, name)) for name in ("na_values", "text_columns")}
    )

    texts = []
    for name, column in zip(column_names(header, len(cells)), cells, strict=True):
        if column.null_count() < len(column) or not (is_row_index(name) or header.names is None):
            kept = column.filter(filled) if n_empty else column
            texts.append(without_marks(kept, options.na_values).alias(name))
    by_name = Table.of(pl.DataFrame(texts))
    text_columns = [by_name.lookup(name, "text_columns") or name for name in options.text_columns]
    for name in text_columns:
        if name not in by_name.names:
            raise Invalid.at("text_columns", unknown("column", name, by_name.names))
    options.text_columns = text_columns

    typed, decimal = type_columns(texts, options, commas_separate=commas_separate)
    table = Table.of(pl.DataFrame(typed))
    table.text_columns, table.na_values, table.decimal = text_columns, options.na_values, decimal
    if header.n_title_rows:
        table.remarks.append(("skipped_rows", f"Lines of text above the table were skipped: {header.n_title_rows}."))
    if filled.any() and (inside := int(filled.arg_true()[-1]) + 1 - table.n_rows):
        table.remarks.append(("skipped_rows", f"Empty rows inside the table were skipped: {inside:,}."))
    return table


def _split(values: list[str]) -> list[str]:
    """An option may be repeated, or hold a list with commas."""
    return [part.strip() for value in values for part in value.split(",")]


def _refuse_stray_rows(cells: list[pl.Series], header: Header) -> None:
    if header.names is None:
        return
    named = max(position + 1 for position, name in enumerate(header.names) if name)
    beyond = [column.is_not_null() for column in cells[named:]]
    repeats = [
        column == name for column, name in zip(cells, header.names, strict=False) if name and not name.isdecimal()
    ]
    for tests, combine, problem in (
        (beyond, pl.any_horizontal, f"has more cells than the header's {named}"),
        (repeats, pl.all_horizontal, "repeats the header. Remove it, or if the file has no header set header to false"),
    ):
        if tests and len(rows := pl.select(combine(tests)).to_series().arg_true()):
            raise Invalid.at("/data", f"Line {header.n_rows + rows[0] + 1:,} {problem}.")
