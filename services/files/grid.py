"""The cells below a header, from a text file or a sheet, as a table."""

from functools import reduce
from operator import and_, or_

import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid
from scorewell.services.files.cells import as_gaps, type_columns, without_marks
from scorewell.services.files.dates import with_dates
from scorewell.services.files.header import Header, column_names, extent
from scorewell.services.files.options import untyped_column_names
from scorewell.services.inputs.table import Table, is_row_index

# A cell as it is split, stripped and typed, apart from its characters.
BYTES_PER_TEXT_CELL = 48


def stripped(cells: list[pl.Series]) -> list[pl.Series]:
    """Without the spaces around them. A cell that is then empty is null."""
    frame = pl.select(pl.lit(column).str.strip_chars().alias(str(place)) for place, column in enumerate(cells))
    return [as_gaps(column, column == "") for column in frame]


def table_from_cells(
    cells: list[pl.Series], header: Header, options: ReadingOptions, *, commas_separate: bool
) -> Table:
    """`cells` are `stripped`, and hold the empty rows below the header too, so that positions give line numbers."""
    _refuse_stray_rows(cells, header)
    filled = _is_filled(cells)
    texts = []
    for name, column in checked(zip(column_names(header, len(cells)), cells, strict=True)):
        is_unnamed = header.names is None or is_row_index(name)
        if is_unnamed and column.null_count() == len(column):
            continue
        kept = column if filled.all() else column.filter(filled)
        texts.append(without_marks(kept, options.na_values).alias(name))
    options = options.model_copy(update={"text_columns": untyped_column_names(Table.of(pl.DataFrame(texts)), options)})
    if options.date_format:
        texts = with_dates(texts, options.date_format)

    typed, decimal = type_columns(texts, options, commas_separate=commas_separate)
    table = Table.of(pl.DataFrame(typed))
    table.text_columns, table.na_values, table.decimal = options.text_columns, options.na_values, decimal
    table.from_text = True
    if header.n_title_rows:
        table.remarks.append(("skipped_rows", f"Lines of text above the table were skipped: {header.n_title_rows}."))
    if n_empty := _n_empty_inside(filled):
        table.remarks.append(("skipped_rows", f"Empty rows inside the table were skipped: {n_empty:,}."))
    return table


def _n_empty_inside(filled: pl.Series) -> int:
    """Empty rows at the end do not count."""
    if filled.all() or not filled.any():
        return 0
    positions = filled.arg_true()
    return int(positions[-1]) + 1 - len(positions)


def _refuse_stray_rows(cells: list[pl.Series], header: Header) -> None:
    if header.names is None:
        return

    def refuse(is_stray: pl.Series, problem: str) -> None:
        if is_stray.any():
            raise Invalid.at("/data", f"Line {header.n_rows + is_stray.arg_true()[0] + 1:,} {problem}.")

    n_named = extent(header.names)
    if unnamed := cells[n_named:]:
        refuse(_is_filled(unnamed), f"has more cells than the header's {n_named}")
    named = [(column, name) for column, name in zip(cells, header.names, strict=False) if name and not name.isdecimal()]
    # One column that never holds its name shows that no row repeats the header.
    if named and all((column == name).any() for column, name in named):
        problem = "repeats the header. Remove it, or if the file has no header set header to false"
        refuse(reduce(and_, (column == name for column, name in named)), problem)


def _is_filled(cells: list[pl.Series]) -> pl.Series:
    """For each row, whether any of its cells is."""
    return reduce(or_, (column.is_not_null() for column in cells))
