"""Columns of text as typed columns. A type is decided by every cell, never by the first few."""

import re
from dataclasses import dataclass, field

import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import map_in_threads
from scorewell.services.errors import Invalid, shown
from scorewell.services.inputs.label_checks import GAP_MARKS

# Most tests that fail do so on these, which saves a pass over the rest.
_FIRST_CELLS = 100
_ROWS_FOR_THREADS = 10_000
# The letter is that of "inf".
_START_OF_NUMBER = r"^[-+\d.,iI]"
_SPACES = " \u00a0\u202f'"


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+|\d+)"
    # To polars, \d is any script's digits.
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$".replace(r"\d", "[0-9]")


NUMBER_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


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
        column = cls(text, as_gaps(text, text.is_in(GAP_MARKS)))
        first = _first_values(column.values)
        if first.is_empty() or not re.match(_START_OF_NUMBER, first[0]):
            return column
        plain, marks = _plain_numbers(column.values), set()
        if plain is not None:
            marks = {".", ","} if plain.dtype.is_integer() else {"."}
        for mark, spelling in NUMBER_SPELLINGS.items():
            if mark not in marks and _all_match(column.values, spelling):
                marks.add(mark)
        if marks and not _has_codes(column.values, plain):
            column.plain, column.marks = plain, marks
        return column


def _has_codes(values: pl.Series, plain: pl.Series | None) -> bool:
    """A leading zero makes a code, such as 007, that a number would change."""
    if plain is not None and plain.dtype.is_float():
        values = values.filter(plain == plain.floor())
    return bool(values.str.contains(r"^0\d+$").any())


def _first_values(values: pl.Series) -> pl.Series:
    if not values.has_nulls():
        return values.head(_FIRST_CELLS)
    start = values.is_not_null().arg_max() or 0
    return values.slice(start, _FIRST_CELLS).drop_nulls()


def as_gaps(column: pl.Series, is_gap: pl.Series) -> pl.Series:
    """Most columns have none, and then nothing is copied."""
    return column.set(is_gap.fill_null(False), None) if is_gap.any() else column


def _all_match(values: pl.Series, pattern: str) -> bool:
    # A call of polars has a fixed cost, which is most of the time on a small file.
    first_match = all(re.match(pattern, value) for value in _first_values(values).to_list())
    return first_match and values.str.contains(pattern).all()


def _plain_numbers(values: pl.Series) -> pl.Series | None:
    """Whole numbers of more than 64 bits stay text: they are identifiers, which a float would round."""
    for dtype in (pl.Int64, pl.UInt64, pl.Float64):
        numbers = _cast_all(values, dtype)
        if numbers is None:
            continue
        are_identifiers = dtype is pl.Float64 and _all_match(values, r"^[-+]?\d+$")
        return values if are_identifiers else numbers
    return None


def _cast_all(values: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    """None unless every value is of this type."""
    for part in (_first_values(values), values):
        numbers = part.cast(dtype, strict=False)
        if numbers.null_count() > part.null_count():
            return None
    return numbers


def type_columns(
    texts: list[pl.Series], options: ReadingOptions, *, commas_separate: bool
) -> tuple[list[pl.Series], str | None]:
    """The typed columns, and the file's decimal mark if it is known."""

    def examine(text: pl.Series) -> _Column:
        return _Column(text, text) if _stays_as_it_is(text, options) else _Column.examine(text)

    is_short = all(len(text) < _ROWS_FOR_THREADS for text in texts)
    n_threads = 1 if is_short else pl.thread_pool_size()
    columns = map_in_threads(lambda position: examine(texts[position]), len(texts), n_threads)
    # A column such as 0,25 or 0.25 shows how the file writes numbers; one such as 1,250 does not.
    shown_marks = {mark for column in columns if len(column.marks) == 1 for mark in column.marks}
    if commas_separate and not shown_marks:
        shown_marks = {"."}
    typed = []
    for column in columns:
        mark = _decimal_mark(column, options.decimal, shown_marks)
        typed.append(_as_words(column, options) if mark is None else _as_numbers(column, mark))
    return typed, options.decimal or _only(shown_marks)


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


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
        return _only(column.marks)
    # The column can be read with either mark, so the file's other columns must decide.
    has_commas = column.plain is None and _has(column.values, ",")
    if has_commas and len(shown_marks) == 1:
        return _only(shown_marks)
    is_in_doubt = has_commas or ("," in shown_marks and _has(column.values, "."))
    if not is_in_doubt:
        return "."
    row = column.values.str.contains("[.,]").arg_true()[0]
    where = f"Column {shown(column.text.name)}, data row {row + 1}"
    raise Invalid.at(
        "decimal", f"{where}: {column.values[row]} could be thousands or a fraction. Set decimal to . or ,"
    )


def _as_numbers(column: _Column, mark: str) -> pl.Series:
    numbers = column.plain
    if numbers is None or (mark == "," and not numbers.dtype.is_integer()):
        numbers = _plain_numbers(without_separators(column.values, mark))
    return column.text if numbers is None or numbers.dtype == pl.String else numbers


def without_separators(numbers: pl.Series, decimal: str) -> pl.Series:
    """As a program would write them."""
    thousands = "." if decimal == "," else ","
    return numbers.str.replace_all(f"[{thousands}{_SPACES}]", "").str.replace(",", ".")


def _as_words(column: _Column, options: ReadingOptions) -> pl.Series:
    if _stays_as_it_is(column.text, options) or column.values.null_count() == len(column.values):
        return column.text
    if not _all_match(column.values, "^(?i:true|false)$"):
        return column.text
    return column.values.str.to_lowercase() == "true"


def without_marks(column: pl.Series, marks: list[str]) -> pl.Series:
    if not marks:
        return column
    marked = column.is_in(marks)
    # A column of floats spells the mark -999 as -999.0.
    if numbers := pl.Series(marks).cast(pl.Float64, strict=False).drop_nulls().to_list():
        marked |= column.str.replace(r",0+$", "").cast(pl.Float64, strict=False).is_in(numbers)
    return as_gaps(column, marked)
