"""A feature column of a table: what is stored about it, and the one form in which its values reach a model."""

from typing import Literal

import msgspec
import polars as pl

from scorewell.services.files.amounts import Spelling, read_amounts, written_amounts
from scorewell.services.files.dates import ISO, read_times
from scorewell.services.inputs.label_checks import GAP_MARKS
from scorewell.services.inputs.table import column_type

# A "string" or a "boolean" is a category. One with more values than max_categories is "many_valued".
Kind = Literal["number", "string", "boolean", "many_valued", "date", "text"]
CATEGORIES: tuple[Kind, ...] = ("string", "boolean")
# The words that pandas.read_csv takes for a gap, also in a column of words.
PANDAS_GAPS = (*GAP_MARKS, "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN")
_PANDAS_GAPS_AMONG_WORDS = [word for word in PANDAS_GAPS if word != "NAN"]


class Column(msgspec.Struct):
    name: str
    kind: Kind
    n_missing: int
    # The values of a "string" or a "boolean", a gap included.
    n_categories: int = 0
    # Its type in the table, where `treat` made another kind of it.
    treated_type: str | None = None
    date_format: str = ISO
    # Whether it was read from cells of text.
    from_text: bool = False
    # Its categories that pandas.read_csv would turn into gaps.
    gap_words: list[str] = []
    # Of numbers that are text with a unit or with separators.
    spelling: Spelling | None = None
    # Whether the file may write its numbers as 1,200, which pandas.read_csv leaves as text.
    may_have_commas: bool = False


def gap_words(categories: pl.Series) -> list[str]:
    return sorted(categories.filter(categories.is_in(_PANDAS_GAPS_AMONG_WORDS)).unique())


def as_feature(series: pl.Series, column: Column) -> pl.Series:
    """Floats, datetimes, booleans or strings, with null for a gap. Text has "" for a gap.

    A value that is not of the column's kind becomes null too."""
    if series.dtype.is_float():
        series = series.fill_nan(None)
    if column.kind == "boolean":
        return series.cast(pl.Boolean)
    if column.kind == "date":
        return read_times(series, column.date_format)
    is_text = column_type(series.dtype) == "string"
    if column.spelling and is_text:
        return read_amounts(written_amounts(series), column.spelling)
    if column.kind == "number":
        plain = series.cast(pl.String).str.strip_chars() if is_text else series
        return plain.cast(pl.Float64, strict=False).fill_nan(None)
    text = series.cast(pl.String)
    if series.dtype.is_float():
        # One gap turns the codes 1 and 2 into floats.
        text = text.str.strip_suffix(".0")
    if column.kind == "text":
        return text.fill_null("").replace(list(PANDAS_GAPS), "")
    return text


def with_one_gap_word(feature: pl.Series, column: Column) -> pl.Series:
    """For the final model, which must give the same answers after pandas has made NaN of all these words."""
    if not column.gap_words:
        return feature
    return feature.replace(column.gap_words, column.gap_words[0]).fill_null(column.gap_words[0])
