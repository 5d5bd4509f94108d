"""What a column's values show it to be: an id, a number, a category, a date or free text."""

import re

import polars as pl

from scorewell.services.errors import Invalid, pointer_to, shown
from scorewell.services.files.amounts import spelling_of, spellings_of, written_amounts
from scorewell.services.files.dates import ISO, format_of, is_dated, mostly_dates, written_dates
from scorewell.services.inputs.arrays import Place
from scorewell.services.inputs.table import Table, column_type, is_row_index
from scorewell.services.training.column import Column, Kind, as_feature, gap_words

# With fewer rows than this, distinct values say nothing about a column.
ROWS_TO_JUDGE = 20
# Chinese and Japanese, which have no spaces between words.
UNSPACED_SCRIPTS = "\u3040-\u30ff\u3400-\u9fff"
_ID_NAME = r"(?i:(^|[_ .-])id|^index|^row([_ .-]?(number|num|no))?)$|[a-z]I[dD]$"
_DIGITS = r"(\d+([.,' \u00a0\u202f]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
_WRITTEN_NUMBER = rf"^[-+(\u2212]?\p{{Sc}}?\s?[-+]?{_DIGITS}\s?[%\p{{Sc}}]?[-)]?$"
_CODE = r"^(0[0-9]+|[-+]?[0-9]{20,})$"
_DAY_IN_DIGITS = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d"
_YEARS = range(1800, 2101)
# More distinct words than this among numbers are no stray marks: the column holds codes.
_MOST_STRAY_WORDS = 10
_VALUES_TO_COUNT_WORDS_IN = 1000


def is_unusable(series: pl.Series) -> bool:
    return column_type(series.dtype) in ("list", "other") or series.dtype == pl.Time


def reason_to_drop(series: pl.Series, table: Table) -> str | None:
    """Why a column is no feature unless the caller asks for it."""
    if is_row_index(series.name):
        return "It has no name, like the row index that pandas writes."
    if series.null_count() == len(series):
        return "It is empty."
    if is_unusable(series):
        return f"Its values are of type {series.dtype.base_type()}, not numbers, categories, dates or text."
    if _are_whole(series) and series.n_unique() == len(series) >= ROWS_TO_JUDGE:
        if re.search(_ID_NAME, series.name):
            return "It looks like an id. To use it all the same, name it in X or treat."
        if _numbers_the_rows(series):
            return "It numbers the rows. To use it all the same, name it in X or treat."
    if column_type(series.dtype) == "string" and _is_written_id(series.cast(pl.String).drop_nulls(), table):
        return "Nearly every row has a value of its own, like an id. To use it all the same, name it in X or treat."
    return None


def _are_whole(series: pl.Series) -> bool:
    if series.dtype.is_float():
        return all((part % 1 == 0).all() for part in (series.head(ROWS_TO_JUDGE), series))
    return series.dtype.is_integer()


def _numbers_the_rows(distinct: pl.Series) -> bool:
    if distinct.has_nulls():
        return False
    low, high = distinct.sort().gather([0, -1])
    if low in _YEARS and high in _YEARS:
        return False
    share_present = len(distinct) / (high - low + 1)
    if distinct.is_sorted() or distinct.is_sorted(descending=True):
        # Some rows may have been filtered out since they were numbered.
        return bool(share_present >= 0.75)
    # Shuffled row numbers still tell the order that the rows once had.
    return bool(share_present == 1 and low in (0, 1))


def _is_written_id(values: pl.Series, table: Table) -> bool:
    if not _is_mostly_distinct(values) or _is_prose(values) or mostly_dates(values):
        return False
    is_code = values.name in table.text_columns or _are_digits(values)
    return is_code or not _looks_like_numbers(values.unique())


def _is_mostly_distinct(values: pl.Series) -> bool:
    return len(values) >= ROWS_TO_JUDGE and values.n_unique() > 0.9 * len(values)


def _is_prose(values: pl.Series) -> bool:
    """Names of two words that repeat, such as those of towns, are categories."""
    distinct = values.unique(maintain_order=True)
    sample = distinct.head(_VALUES_TO_COUNT_WORDS_IN)
    n_words = sample.str.count_matches(rf"[{UNSPACED_SCRIPTS}]{{1,2}}|\S*\p{{L}}\S*").sum() / len(sample)
    return n_words >= (1.5 if len(distinct) > len(values) / 2 else 4)


def _looks_like_numbers(distinct: pl.Series) -> bool:
    numbers = distinct.filter(distinct.str.contains(_WRITTEN_NUMBER))
    n_words = len(distinct) - len(numbers)
    if len(numbers) <= max(4 * n_words, 2):
        return False
    may_be_codes = n_words > _MOST_STRAY_WORDS or numbers.str.contains(_CODE).any()
    return not (may_be_codes and _are_digits(numbers))


def _are_digits(values: pl.Series) -> bool:
    return values.str.contains("^[0-9]+$").all()


def describe(
    series: pl.Series, table: Table, max_categories: int, treat: str | None, *, is_declared: bool
) -> tuple[Column, pl.Series]:
    """With its values as a feature. `is_declared` says that digits in it are text on purpose."""
    if is_unusable(series):
        detail = "It holds neither numbers, categories, dates nor text. Name it in exclude."
        raise Place("/X", [series.name]).invalid(detail)
    found = column_type(series.dtype)
    kind = _as_told(found, treat) if treat else _as_found(series, table, max_categories, is_declared=is_declared)
    column = Column(series.name, kind, 0, treated_type=found if treat else None, from_text=table.from_text)
    if kind == "number" and found == "string":
        column.treated_type, column.spelling = found, spelling_of(series, table, Place("/X", [series.name]))
    if kind == "date":
        column.date_format = _date_format(series, table)
    feature = as_feature(series, column)
    column.n_missing = int((feature == "").sum()) if kind == "text" else feature.null_count()
    if kind == "number":
        _check_numbers(series, feature)
        if table.decimal == "." and not column.spelling:
            column.may_have_commas = (feature.abs() >= 1000).any()
    if kind in ("string", "boolean"):
        n_categories = feature.n_unique()
        if kind == "string" and n_categories - feature.has_nulls() > max_categories:
            column.kind = "many_valued"
        else:
            column.n_categories = n_categories
    if kind == "string" and table.from_text:
        column.gap_words = gap_words(feature)
    return column, feature


def _as_told(found: str, treat: str) -> Kind:
    if treat == "category":
        return "boolean" if found == "boolean" else "string"
    kinds: dict[str, Kind] = {"number": "number", "date": "date", "text": "text"}
    return kinds[treat]


def _as_found(series: pl.Series, table: Table, max_categories: int, *, is_declared: bool) -> Kind:
    if series.dtype == pl.Boolean:
        return "boolean"
    if is_dated(series):
        return "date"
    if column_type(series.dtype) != "string":
        return "number"
    values = series.cast(pl.String).drop_nulls()
    distinct = values.unique(maintain_order=True)
    repeats = len(distinct) <= max_categories and not _is_mostly_distinct(values)
    # Months such as 2014-03 that repeat make a good category.
    may_be_dates = not repeats or written_dates(distinct).str.contains(_DAY_IN_DIGITS).all()
    if may_be_dates and format_of(distinct, table.date_format):
        return "date"
    if not repeats and mostly_dates(distinct):
        raise _not_quite_dates(series)
    may_be_codes = is_declared and (repeats or _are_digits(distinct))
    if not may_be_codes and _looks_like_numbers(distinct):
        written = written_amounts(distinct).drop_nulls()
        if series.name in table.text_columns or _are_digits(written) or not spellings_of(written):
            raise _not_quite_numbers(series)
        return "number"
    return "string" if repeats or not _is_prose(values) else "text"


def _date_format(series: pl.Series, table: Table) -> str:
    if is_dated(series):
        return table.date_format or ISO
    if found := format_of(written_dates(series), table.date_format):
        return found
    raise _not_quite_dates(series)


def _not_quite_dates(series: pl.Series) -> Invalid:
    text = written_dates(series)
    is_odd = text.is_not_null()
    if likely := mostly_dates(text.drop_nulls()):
        is_odd &= as_feature(text, Column(series.name, "date", 0, date_format=likely)).is_null()
    row = is_odd.arg_max() or 0
    advice = "If that marks a missing value, name it in na_values. Otherwise set date_format, or name the column in"
    detail = f"{shown(text[row])} cannot be read as a date. {advice} exclude, or in treat as a category."
    return Invalid.of([Place("/X", [series.name]).fault(detail, row)])


def _check_numbers(series: pl.Series, numbers: pl.Series) -> None:
    place = Place("/X", [series.name])
    if is_dated(series):
        raise Invalid.at(pointer_to("/treat", series.name), "It holds dates, which are no numbers.")
    if column_type(series.dtype) == "string":
        is_unread = numbers.is_null() & written_amounts(series).is_not_null()
        if (is_unread & _is_stray_word(series)).any():
            is_unread &= _is_stray_word(series)
        detail = "Expected a plain number. If this marks a missing value, name it in na_values."
        place.refuse(is_unread.to_numpy(), detail)
    place.refuse(numbers.is_infinite().fill_null(False).to_numpy(), "Expected a finite number.")


def _is_stray_word(series: pl.Series) -> pl.Series:
    return ~written_amounts(series).str.contains(_WRITTEN_NUMBER).fill_null(True)


def _not_quite_numbers(series: pl.Series) -> Invalid:
    text, place, is_word = written_amounts(series), Place("/X", [series.name]), _is_stray_word(series)
    if not is_word.any() and not spellings_of(text):
        return place.invalid(
            "It looks like numbers, but they differ in their unit or their decimal mark. Write them all in one way, "
            'or name the column in treat as a "category".'
        )
    if not is_word.any():
        detail = 'It looks like numbers, but is stored as text. Name it in treat, as a "number" or a "category".'
        return Invalid.of([place.fault(detail)])
    row = is_word.arg_true()[0]
    detail = (
        f"It looks like numbers, but is text because of {shown(text[row])}. If that marks a missing value, name it in "
        'na_values; otherwise write plain numbers. If these are categories, name the column in treat as a "category".'
    )
    return Invalid.of([place.fault(detail, row)])
