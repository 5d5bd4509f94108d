"""The cells below a header, from a text file or a sheet, as a table."""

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


def table_from_cells(
    cells: list[pl.Series], header: Header, options: ReadingOptions, *, commas_separate: bool
) -> Table:
    """`cells` holds every row below the header, empty ones too, so that positions give line numbers."""
    stripped = pl.select(pl.lit(column).str.strip_chars().alias(str(place)) for place, column in enumerate(cells))
    cells = [as_gaps(column, column == "") for column in stripped]
    _refuse_stray_rows(cells, header)
    filled = pl.select(pl.any_horizontal(column.is_not_null() for column in cells)).to_series()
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
    n_rows_to_last_filled = int(filled.arg_true()[-1]) + 1 if filled.any() else 0
    n_empty = n_rows_to_last_filled - table.n_rows
    if n_empty > 0:
        table.remarks.append(("skipped_rows", f"Empty rows inside the table were skipped: {n_empty:,}."))
    return table


def _refuse_stray_rows(cells: list[pl.Series], header: Header) -> None:
    if header.names is None:
        return

    def refuse(is_stray: pl.Expr, problem: str) -> None:
        rows = pl.select(is_stray).to_series().arg_true()
        if not rows.is_empty():
            raise Invalid.at("/data", f"Line {header.n_rows + rows[0] + 1:,} {problem}.")

    n_named = extent(header.names)
    is_filled = [column.is_not_null() for column in cells[n_named:]]
    if is_filled:
        refuse(pl.any_horizontal(is_filled), f"has more cells than the header's {n_named}")
    equals_name = [
        column == name for column, name in zip(cells, header.names, strict=False) if name and not name.isdecimal()
    ]
    if equals_name:
        problem = "repeats the header. Remove it, or if the file has no header set header to false"
        refuse(pl.all_horizontal(equals_name), problem)
