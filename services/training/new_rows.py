"""Rows to predict, in the form that a model was fitted on. A model takes any row, so what is odd must be said here."""

import re
from collections import defaultdict
from collections.abc import Callable
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.schemas.search import PredictRequest
from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.files.amounts import written_amounts
from scorewell.services.files.cells import NUMBER_SPELLINGS, type_columns, without_marks, without_separators
from scorewell.services.files.dates import is_dated, written_dates
from scorewell.services.inputs.arrays import Place
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.spelling import plain_spelling
from scorewell.services.inputs.table import Table, column_type, is_row_index
from scorewell.services.notes import Notes
from scorewell.services.training.column import Column, as_feature, with_one_gap_word
from scorewell.services.training.data import Setup
from scorewell.services.training.features import table_or_matrix

# What each kind of column is called, and the types that it takes. A few rows of words may happen to hold only digits.
_TAKES: dict[str, tuple[str, tuple[str, ...]]] = {
    "number": ("numbers", ("integer", "float")),
    "boolean": ("booleans", ("boolean",)),
    "string": ("strings", ("string", "integer")),
    "many_valued": ("strings", ("string", "integer")),
    "text": ("text", ("string", "integer", "float", "boolean")),
    "date": ("dates", ("date", "string", "integer")),
}


def read_new_rows(request: PredictRequest, source: Source, setup: Setup, categories: dict[str, list[Any]]) -> Any:
    """`categories` holds the values that the model knows, for each column that has such."""
    table, columns = table_or_matrix(request.X, source, setup.na_values), setup.columns
    named = source.table is not None and request.X is not None
    if isinstance(table, Table) and columns is None:
        names = source.column_names(request.X, "/X") if named else [n for n in table.names if not is_row_index(n)]
        source.make_room("/X", table.n_rows * len(names))
        numbers = [_as_kind(series, Column(series.name, "number", 0)) for series in table.select(names)]
        table = np.column_stack([series.to_numpy() for series in numbers])
    if not isinstance(table, Table):
        if table.shape[1] != setup.n_features:
            raise Invalid.at("/X", f"The model takes {setup.n_features} features a row, and this has {table.shape[1]}.")
        if columns is None:
            return table
        table = Table.of(pl.DataFrame(table, [column.name for column in columns], orient="row"))
    elif named and table is source.table:
        raise Invalid.at("/X", "X has no effect: the model finds its columns by name.")
    assert columns is not None
    source.make_room("/X", table.n_rows * len(columns))
    frame, features = _features(table, columns), []
    for series, column in checked(zip(frame, columns, strict=True)):
        if source.table is None:
            _refuse_misspelt_keys(series, table, frame.columns)
        feature = _as_kind(_with_gaps(series, setup.na_values, table.decimal, column.kind), column)
        if feature.null_count() and not column.n_missing:
            message = f"Column {shown(series.name)} has {feature.null_count():,} gaps, and had none in training."
            source.notes.add("unseen_values", message)
        if column.kind in ("string", "many_valued"):
            spelling = _as_a_number if series.dtype.is_numeric() else plain_spelling
            feature = _as_known(feature, [*categories[column.name], *column.gap_words[1:]], spelling, source.notes)
        features.append(with_one_gap_word(feature, column).alias(column.name))
    return pl.DataFrame(features)


def _features(table: Table, columns: list[Column]) -> pl.DataFrame:
    found = [table.lookup(column.name, "/X") for column in columns]
    if missing := [column.name for column, name in zip(columns, found, strict=True) if name is None]:
        raise Invalid.at("/X", f"The model needs the features {listed(missing)}. {table.describe()}")
    return table.select([name for name in found if name is not None])


def _is_misspelling(name: str, feature: str) -> bool:
    one, other = ("".join(filter(str.isalnum, text.casefold())) for text in (name, feature))
    same_numbers = re.findall(r"\d+", one) == re.findall(r"\d+", other)
    return same_numbers and SequenceMatcher(None, one, other).ratio() >= 0.8


def _refuse_misspelt_keys(series: pl.Series, table: Table, used: list[str]) -> None:
    """A key that one record misspells makes a gap in the feature, and a column that holds only the missing values."""
    if series.null_count() in (0, len(series)):
        return
    for name in checked(set(table.names) - set(used)):
        if not _is_misspelling(name, series.name):
            continue
        filled = table.select([name]).to_series().is_not_null()
        if not (filled & series.is_not_null()).any():
            detail = f"The feature is missing here, and {shown(name)} is no feature. Is it misspelt?"
            Place("/X", [series.name]).refuse(filled.to_numpy(), detail)


def _with_gaps(series: pl.Series, marks: list[str], decimal: Any, kind: str) -> pl.Series:
    if not marks or column_type(series.dtype) not in ("integer", "float", "string"):
        return series
    text = without_marks(series.cast(pl.String).str.strip_chars(), marks)
    if text.null_count() == series.null_count():
        return series
    if kind not in ("number", "boolean") and not series.dtype.is_numeric():
        return text
    if series.dtype.is_numeric():
        return series.set(text.is_null(), None)
    # The marks may be all that made a column of numbers text.
    (typed,), _ = type_columns([text], ReadingOptions(decimal=decimal), commas_separate=False)
    return typed


def _as_kind(series: pl.Series, column: Column) -> pl.Series:
    place, found = Place("/X", [series.name]), column_type(series.dtype)
    if series.null_count() == len(series):
        return as_feature(pl.Series(series.name, [None] * len(series), pl.Float64), column)
    noun, types = _TAKES[column.kind]
    if found == "float" and (series.fill_nan(None) % 1 == 0).all():
        # One gap turns a data frame's whole numbers into floats.
        found = "integer"
    if column.treated_type in ("integer", "float"):
        types = (*types, "integer", "float")
    if column.kind == "number" and found == "string":
        series, types = _without_commas(series, column), (*types, "string")
        _refuse_unread_numbers(series, column)
    if found not in (*types, column.treated_type):
        hint = " To read it as text, name it in text_columns." if "string" in types else ""
        raise place.invalid(
            f"The model was fitted on {noun} here, and these are of type {column_type(series.dtype)}.{hint}"
        )
    feature = as_feature(series, column)
    if column.kind == "number":
        place.refuse(feature.is_infinite().fill_null(False).to_numpy(), "Expected a finite number.")
    if column.kind == "date" and not is_dated(series):
        detail = f"Expected a date such as {column.date_format}. For another spelling, set date_format."
        place.refuse((feature.is_null() & written_dates(series).is_not_null()).to_numpy(), detail)
    return feature


def _without_commas(series: pl.Series, column: Column) -> pl.Series:
    """pandas leaves a file's 1,200 as text."""
    if not column.may_have_commas:
        return series
    text = written_amounts(series)
    return without_separators(text, ".").zip_with(text.str.contains(NUMBER_SPELLINGS["."]).fill_null(False), text)


def _refuse_unread_numbers(series: pl.Series, column: Column) -> None:
    is_unread = as_feature(series, column).is_null() & written_amounts(series).is_not_null()
    if is_unread.any():
        row, kind = is_unread.arg_true()[0], f" such as {column.spelling.example}" if column.spelling else ""
        detail = f"{shown(series[row])} is not a number{kind}. If it marks a missing value, name it in na_values."
        raise Invalid.of([Place("/X", [series.name]).fault(detail, row)])


def _as_a_number(code: str) -> str:
    """A program that read the code 007 as a number has dropped its zeros."""
    return code.lstrip("0")


def _as_known(series: pl.Series, known: list[Any], spelling: Callable[[str], str], notes: Notes) -> pl.Series:
    """A data frame keeps the spaces that the reader of a file strips, so a value may be a known one typed otherwise."""
    by_spelling, where = defaultdict(list), f"In column {shown(series.name)}"
    for category in filter(None, known):
        by_spelling[spelling(category)].append(category)
    unknown = sorted(set(series.drop_nulls().unique()) - set(known))
    meant = {value: by_spelling[spelling(value)] for value in unknown}
    if respelt := {value: matches[0] for value, matches in meant.items() if len(matches) == 1}:
        notes.add("similar_labels", f"{where}, {listed(respelt)} counted as {listed(respelt.values())}.")
    if unseen := [value for value in unknown if value not in respelt]:
        n_rows = int(series.is_in(unseen).sum())
        notes.add("unseen_values", f"{where}, {n_rows:,} rows hold a value that training had not: {listed(unseen)}.")
    return series.replace(respelt) if respelt else series
