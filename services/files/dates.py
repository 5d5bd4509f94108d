"""Columns of text as dates, in the spelling that `date_format` gives."""

import polars as pl

from scorewell.services.errors import Invalid, shown


def with_dates(columns: list[pl.Series], date_format: str) -> list[pl.Series]:
    """Every column of text that mostly fits the format becomes one of dates, and must then fit it wholly."""
    read = [_as_dates(column, date_format) if column.dtype == pl.String else column for column in columns]
    if all(new is old for new, old in zip(read, columns, strict=True)):
        raise Invalid.at("date_format", f"No column holds dates such as {shown(date_format)}.")
    return read


def _as_dates(text: pl.Series, date_format: str) -> pl.Series:
    try:
        times = text.str.to_datetime(date_format, strict=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise Invalid.at("date_format", f"{shown(date_format)} is not a format such as %d/%m/%Y.") from None
    unread = times.is_null() & text.is_not_null()
    # With day and month swapped, only the first twelve days of each month fit.
    is_date_column = times.count() > text.count() / 4
    if not is_date_column:
        return text
    if unread.any():
        row = unread.arg_true()[0]
        where = f"Column {shown(text.name)}, data row {row + 1}"
        raise Invalid.at("date_format", f"{where}: {shown(text[row])} is no date such as {shown(date_format)}.")
    return times.dt.date() if (times == times.dt.truncate("1d")).all() else times
