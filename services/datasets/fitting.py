"""Appended rows in the dataset's columns and types, as if all the rows had come in one file."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import checked
from scorewell.services.combining.ranges import ranges_of
from scorewell.services.combining.traits import Trait, holds_values, traits_of
from scorewell.services.combining.widening import Misfit, common_type
from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.files.dates import ISO, is_dated, read_times, with_dates, written_dates
from scorewell.services.files.options import LaterRowsOptions, as_text, text_column_names, with_lists_split
from scorewell.services.inputs.label_checks import GAP_MARKS
from scorewell.services.inputs.table import Table, column_type
from scorewell.services.store.column_types import as_type, gaps

_PLACE = "/data"
_FROM_READING = ("na_values", "decimal", "label_separator")


@dataclass(frozen=True)
class Shape:
    """What new rows must fit."""

    types: dict[str, pl.DataType]
    traits: dict[str, set[Trait]]
    # The attributes of the dataset's `Table` that say how it was read, and the options on its first file's layout.
    reading: dict[str, Any]
    layout_options: dict[str, Any]

    def options(self, given: ReadingOptions) -> ReadingOptions:
        """Those of the first upload hold unless others are given, wherever the file's format has a use for them."""
        inherited = self.layout_options | {name: self.reading.get(name) for name in _FROM_READING}
        if "column_1" not in self.types:
            # A few rows may not show that the first one holds names.
            inherited["header"] = True
        own = given.model_dump(include=given.model_fields_set & ReadingOptions.model_fields.keys())
        # The dates are read afterwards, and only in the columns that hold dates.
        values: dict[str, Any] = inherited | own | {"date_format": None}
        untyped = [name for name in self.types if self._is_untyped(name)]
        return LaterRowsOptions.model_construct(own.keys() - {"date_format"}, untyped_columns=untyped, **values)

    def _is_untyped(self, name: str) -> bool:
        holds_text_or_dates = Trait.VALUES in self.traits[name] and column_type(self.types[name]) in ("string", "date")
        return holds_text_or_dates or name in self.reading["text_columns"]

    def fit(self, table: Table, given: ReadingOptions) -> pl.DataFrame:
        """The table's rows, in types that hold the dataset's earlier rows too."""
        if given.date_format and not any(map(self._takes_dates, self.types)):
            advice = "To read a column of text as dates, give date_format with the dataset's first upload."
            raise Invalid.at("date_format", f"The dataset has no column of dates. {advice}")
        columns, faults = [], []
        date_format = given.date_format or self.reading.get("date_format")
        plain_text = text_column_names(table, with_lists_split(given))
        for name, column in checked(zip(self.types, table.select(self._matching_names(table)), strict=True)):
            try:
                fitted = self._fitted(column.alias(name), table, date_format)
                if self._holds_times_as_text(name) and column.name not in plain_text:
                    fitted = _as_iso_text(fitted, date_format)
                columns.append(fitted.alias(name))
            except Misfit as misfit:
                faults.append((_PLACE, self._explain(name, column, misfit)))
        if faults:
            raise Invalid.of(faults)
        return pl.DataFrame(columns)

    def _takes_dates(self, name: str) -> bool:
        is_blank = Trait.VALUES not in self.traits[name]
        return is_blank or column_type(self.types[name]) == "date" or self._holds_times_as_text(name)

    def _holds_times_as_text(self, name: str) -> bool:
        is_text = self.types[name] == pl.String and name not in self.reading["text_columns"]
        return is_text and Trait.VALUES in self.traits[name] and Trait.WORDS not in self.traits[name]

    def _matching_names(self, table: Table) -> list[str]:
        """The table's name for each of the dataset's columns."""
        names = set(table.names)
        others = Table([name for name in table.names if name not in self.types], table.n_rows, table.select)
        found = {name: name if name in names else others.lookup(name, _PLACE) for name in self.types}
        matched = [name for name in found.values() if name is not None]
        faults = []
        if missing := [name for name, match in found.items() if match is None]:
            faults.append(f"The rows lack the dataset's columns {listed(missing)}.")
        if unknown := sorted(names - set(matched)):
            faults.append(f"The dataset has no columns {listed(unknown)}. Its columns are {listed(self.types)}.")
        if len(set(matched)) < len(matched):
            faults.append(f"Spell the columns exactly as the dataset does: {listed(self.types)}.")
        if faults:
            raise Invalid.at(_PLACE, " ".join(faults))
        return matched

    def _fitted(self, column: pl.Series, table: Table, date_format: str | None) -> pl.Series:
        name, old = column.name, self.types[column.name]
        if column.dtype == pl.Categorical or name in self.reading["text_columns"]:
            column = as_text(column)
        if not holds_values(column, from_text=table.from_text):
            if column.dtype != pl.List or column.null_count() == len(column):
                return column if column.dtype == old else gaps(name, len(column), old)
            if old == pl.List:
                return column.cast(old)
        if Trait.VALUES not in self.traits[name] and (old != pl.List or column.dtype == pl.List):
            return _with_dates_if_any(column, date_format)
        if column_type(old) == "string":
            return _as_categories(self._as_words(column, table), column.dtype, old)
        if old in (pl.Date, pl.Datetime) and column.dtype == pl.String:
            column = _read_dates(column, old, date_format or ISO)
        if old.is_integer() and table.from_text and self.reading.get("from_text") and self._are_codes(column):
            return column
        if column.dtype == old:
            return column
        traits = self.traits[name] | traits_of(column, ranges_of(column), from_text=False)
        return as_type(column, common_type(old, column.dtype, traits))

    def _as_words(self, column: pl.Series, table: Table) -> pl.Series:
        if is_dated(column) and self.types[column.name] == pl.String and Trait.WORDS not in self.traits[column.name]:
            return column.cast(pl.String)
        # A sheet's cells have types, but a column with some text in it is read as text.
        if column_type(column.dtype) == "string" or table.from_text:
            return as_text(column)
        raise Misfit("Send the values as text, or name the column in text_columns.")

    def _are_codes(self, column: pl.Series) -> bool:
        """Whether integers, read in one file with these cells, would be text: 007, a long id, or labels such as 1;2."""
        if column.dtype != pl.String:
            return False
        separator = self.reading.get("label_separator")
        pattern = f"^-?[0-9]+( *{re.escape(separator)} *-?[0-9]+)*$" if separator else "^-?[0-9]+$"
        return bool((column.str.contains(pattern) | column.is_in(GAP_MARKS)).all())

    def _explain(self, name: str, column: pl.Series, misfit: Misfit) -> str:
        old, new = (column_type(dtype) for dtype in (self.types[name], column.dtype))
        if self._holds_times_as_text(name) and new == "string":
            advice = "Set date_format to read another spelling, or name the column in text_columns to store any text."
            return f"Column {shown(name)} holds dates in the dataset. {misfit} {advice}"
        if old == new or "other" in (old, new):
            old, new = (str(dtype)[:100] for dtype in (self.types[name], column.dtype))
        cause = str(misfit) or _first_stray(column, self.types[name])
        return f"Column {shown(name)} has the type {old} in the dataset, but {new} in these rows. {cause}".strip()


def _with_dates_if_any(column: pl.Series, date_format: str | None) -> pl.Series:
    if date_format:
        with suppress(Invalid):
            return with_dates([column], date_format)[0]
    return column


def _as_categories(words: pl.Series, new: pl.DataType, old: pl.DataType) -> pl.Series:
    """Ordered categories keep their order for as long as one list of them holds all the values in that order."""
    if not isinstance(old, pl.Enum):
        return words
    if isinstance(new, pl.Enum):
        shared = new.categories.filter(new.categories.is_in(old.categories.implode()))
        if shared.to_list() == old.categories.to_list():
            return words.cast(new)
    return words.cast(old) if words.is_in(old.categories.implode()).all() else words


def _read_dates(text: pl.Series, old: pl.DataType, date_format: str) -> pl.Series:
    try:
        times = read_times(text, date_format)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise Invalid.at("date_format", f"{shown(date_format)} is not a format such as %d/%m/%Y.") from None
    unread = times.is_null() & written_dates(text).is_not_null()
    if unread.any():
        row = unread.arg_true()[0]
        raise Misfit(f"Data row {row + 1:,} holds {shown(text[row])}, which is no date such as {shown(date_format)}.")
    if old == pl.Date and (times == times.dt.truncate("1d")).all():
        return times.dt.date()
    return times.dt.replace_time_zone("UTC") if getattr(old, "time_zone", None) else times


def _as_iso_text(text: pl.Series, date_format: str | None) -> pl.Series:
    """Rows cannot be taken back, and a single date in another spelling would rule out periods for good."""
    times = _read_dates(text, pl.Datetime("us"), date_format or ISO)
    if date_format is None or times.equals(read_times(text, ISO)):
        return text
    return times.dt.to_string("%Y-%m-%dT%H:%M:%S%.f")


def _first_stray(column: pl.Series, old: pl.DataType) -> str:
    """Points at a cell of text that is no number or boolean."""
    if column.dtype != pl.String:
        return ""
    if old == pl.Boolean:
        fits = column.str.contains("^(?i:true|false)$")
    else:
        fits = column.cast(pl.Float64, strict=False).is_not_null()
    strays = (column.is_not_null() & ~fits & ~column.is_in(GAP_MARKS)).arg_true()
    row = strays[0] if len(strays) else column.is_not_null().arg_true()[0]
    is_spelt_otherwise = old.is_numeric() and re.fullmatch("-?[0-9.]*,[0-9.,]+", column[row])
    advice = " If this file has another decimal mark than the first, set decimal." if is_spelt_otherwise else ""
    return f"Data row {row + 1:,} holds the text {shown(column[row])}.{advice}"
