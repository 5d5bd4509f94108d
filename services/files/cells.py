"""Columns of text as typed columns. A type is decided by every cell, never by the first few."""

from dataclasses import dataclass, field

import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import map_in_threads
from scorewell.services.errors import Invalid, shown
from scorewell.services.inputs.label_checks import GAP_MARKS

# Most tests that fail do so on these, which saves a pass over the rest.
_FIRST_CELLS = 100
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
    marks: set[str] = field(default_factory=set)
    # The numbers, if all are written as a program would write them.
    plain: pl.Series | None = None

    @classmethod
    def examine(cls, text: pl.Series) -> "_Column":
        column = cls(text, text.set(text.is_in(GAP_MARKS).fill_null(False), None))
        present = column.values.drop_nulls()
        # A leading zero makes a code, such as 007, that a number would change.
        if not len(present) or not _all_match(present.head(1), r"^[-+\d.,iI]") or present.str.contains(r"^0\d+$").any():
            return column
        column.plain = _plain_numbers(column.values)
        sure = () if column.plain is None else (".", ",") if column.plain.dtype.is_integer() else (".",)
        column.marks = {mark for mark, spelling in _SPELLINGS.items() if mark in sure or _all_match(present, spelling)}
        return column


def _all_match(values: pl.Series, pattern: str) -> bool:
    return all(part.str.contains(pattern).all() for part in (values.head(_FIRST_CELLS), values))


def _plain_numbers(values: pl.Series) -> pl.Series | None:
    """Whole numbers of more than 64 bits stay text: they are identifiers, which a float would round."""
    for dtype in (pl.Int64, pl.UInt64, pl.Float64):
        for part in (values.head(_FIRST_CELLS), values):
            if (numbers := part.cast(dtype, strict=False)).null_count() > part.null_count():
                break
        else:
            return values if dtype is pl.Float64 and _all_match(values, r"^[-+]?\d+$") else numbers
    return None


def type_columns(
    texts: list[pl.Series], options: ReadingOptions, *, commas_separate: bool
) -> tuple[list[pl.Series], str | None]:
    """The typed columns, and the file's decimal mark if it is known."""

    def examine(text: pl.Series) -> _Column:
        return _Column(text, text) if _stays_as_it_is(text, options) else _Column.examine(text)

    columns = map_in_threads(lambda position: examine(texts[position]), len(texts), pl.thread_pool_size())
    # A column such as 0,25 or 0.25 shows how the file writes numbers; one such as 1,250 does not.
    shown_marks = {mark for column in columns if len(column.marks) == 1 for mark in column.marks}
    if commas_separate and not shown_marks:
        shown_marks = {"."}
    marks = [_decimal_mark(column, options.decimal, shown_marks) for column in columns]
    typed = [_as_numbers(c, mark) if mark else _as_words(c, options) for c, mark in zip(columns, marks, strict=True)]
    return typed, options.decimal or (shown_marks.pop() if len(shown_marks) == 1 else None)


def _stays_as_it_is(column: pl.Series, options: ReadingOptions) -> bool:
    if column.dtype != pl.String or column.name in options.text_columns:
        return True
    # The labels 1,2 are no decimal number.
    separator = options.label_separator
    return separator is not None and separator != options.decimal and _has(column, separator)


def _has(text: pl.Series, mark: str) -> bool:
    return bool(text.str.contains(mark, literal=True).any())


def _decimal_mark(column: _Column, given: str | None, shown_marks: set[str]) -> str | None:
    if given:
        return given if given in column.marks else None
    if len(column.marks) < 2:
        return next(iter(column.marks), None)
    if column.plain is None and _has(column.values, ","):
        if len(shown_marks) == 1:
            return next(iter(shown_marks))
    elif "," not in shown_marks or not _has(column.values, "."):
        return "."
    row = column.values.str.contains("[.,]").arg_true()[0]
    where = f"Column {shown(column.text.name)}, data row {row + 1}"
    raise Invalid.at(
        "decimal", f"{where}: {column.values[row]} could be thousands or a fraction. Set decimal to . or ,"
    )


def _as_numbers(column: _Column, mark: str) -> pl.Series:
    numbers = column.plain
    if numbers is None or (mark == "," and not numbers.dtype.is_integer()):
        separators = f"[{'.' if mark == ',' else ','}{_SPACES}]"
        numbers = _plain_numbers(column.values.str.replace_all(separators, "").str.replace(",", "."))
    return column.text if numbers is None or numbers.dtype == pl.String else numbers


def _as_words(column: _Column, options: ReadingOptions) -> pl.Series:
    if _stays_as_it_is(column.text, options) or column.values.null_count() == len(column.values):
        return column.text
    if not column.values.str.contains("^(?i:true|false)$").all():
        return column.text
    return column.values.str.to_lowercase() == "true"


def without_marks(column: pl.Series, marks: list[str]) -> pl.Series:
    if not marks:
        return column
    marked = column.is_in(marks)
    # A column of floats spells the mark -999 as -999.0.
    if numbers := pl.Series(marks).cast(pl.Float64, strict=False).drop_nulls().to_list():
        marked |= column.str.replace(r",0+$", "").cast(pl.Float64, strict=False).is_in(numbers)
    return column.set(marked.fill_null(False), None)
