"""Columns of text as typed columns. A type is decided by every cell, never by the first few."""

from dataclasses import dataclass

import polars as pl

from schemas.queries import ReadingOptions
from services.errors import Invalid, shown

# Gaps in a column that otherwise holds numbers or booleans. Among words they are words.
GAP_MARKS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "None", "<NA>")
_SPACES = " \u00a0\u202f'"


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+|\d+)"
    # To polars, \d is any script's digits.
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$".replace(r"\d", "[0-9]")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


@dataclass
class _Column:
    text: pl.Series
    # The text with gap marks taken out.
    values: pl.Series
    # The decimal marks under which every value is a number.
    marks: set[str]

    @classmethod
    def examine(cls, text: pl.Series) -> "_Column":
        values = text.set(text.is_in(GAP_MARKS).fill_null(False), None)
        present = values.drop_nulls()
        if not len(present) or not (_could_be_numbers(present.head(100)) and _could_be_numbers(present)):
            return cls(text, values, set())
        return cls(text, values, {mark for mark in _SPELLINGS if _fits(present, mark)})

    def has(self, mark: str) -> bool:
        return bool(self.values.str.contains(mark, literal=True).any())


def _could_be_numbers(values: pl.Series) -> bool:
    # A leading zero makes a code, such as 007, that a number would change.
    return not values.str.contains(r"^0\d+$|^[^-+\d.,iI]").any()


def _fits(values: pl.Series, mark: str) -> bool:
    if mark == "." and not values.cast(pl.Float64, strict=False).null_count():
        return True
    return all(part.str.contains(_SPELLINGS[mark]).all() for part in (values.head(100), values))


def type_columns(texts: list[pl.Series], options: ReadingOptions, *, commas_separate: bool) -> list[pl.Series]:
    columns = [_Column(t, t, set()) if t.name in options.text_columns else _Column.examine(t) for t in texts]
    # A column such as 0,25 or 0.25 shows how the file writes numbers; one such as 1,250 does not.
    shown_marks = {mark for column in columns if len(column.marks) == 1 for mark in column.marks}
    typed = []
    for column in columns:
        mark = _decimal_mark(
            column, options.decimal, shown_marks | ({"."} if commas_separate and not shown_marks else set())
        )
        typed.append(_as_numbers(column, mark) if mark else _as_words(column, options))
    return typed


def _decimal_mark(column: _Column, given: str | None, shown_marks: set[str]) -> str | None:
    if given:
        return given if given in column.marks else None
    if len(column.marks) < 2:
        return next(iter(column.marks), None)
    if column.has(","):
        if len(shown_marks) == 1:
            return next(iter(shown_marks))
    elif "," not in shown_marks or not column.has("."):
        return "."
    row = column.values.str.contains("[.,]").arg_true()[0]
    where = f"Column {shown(column.text.name)}, data row {row + 1}"
    raise Invalid.at(
        "decimal", f"{where}: {column.values[row]} could be thousands or a fraction. Set decimal to . or ,"
    )


def _as_numbers(column: _Column, mark: str) -> pl.Series:
    values, gaps = column.values, column.values.null_count()
    if mark == "," or (numbers := values.cast(pl.Float64, strict=False)).null_count() > gaps:
        values = values.str.replace_all(f"[{'.' if mark == ',' else ','}{_SPACES}]", "").str.replace(",", ".")
        numbers = values.cast(pl.Float64)
    if (numbers != numbers.floor()).any() or values.str.contains("[.eEiI]").any():
        return numbers
    for dtype in (pl.Int64, pl.UInt64):
        if (integers := values.cast(dtype, strict=False)).null_count() == gaps:
            return integers
    # Longer than 64 bits: an identifier, which a float would round.
    return column.text


def _as_words(column: _Column, options: ReadingOptions) -> pl.Series:
    if column.text.name in options.text_columns or column.values.null_count() == len(column.values):
        return column.text
    if not column.values.str.contains("^(?i:true|false)$").all():
        return column.text
    return column.values.str.to_lowercase() == "true"
