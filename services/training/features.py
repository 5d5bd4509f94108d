"""Which columns of a table are features, and of what kind."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import polars as pl

from scorewell.schemas.search import SearchRequest
from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid, shown
from scorewell.services.inputs.arrays import Array, Floats, Place
from scorewell.services.inputs.records import is_records, read_records
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.spelling import note_similar
from scorewell.services.inputs.table import Table, column_type, is_row_index

_DATE = r"^(\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{2}(\d\d)?)([T ].*)?$"
_WRITTEN_NUMBER = r"^[-+(]?[$€£¥]?\s?[-+]?\d[\d.,' \u00a0\u202f]*\s?[%$€£)]?$"
_ID_NAME = r"(?i:(^|[_ .-])id|^index|^row)$|[a-z]I[dD]$"
# With fewer rows than this, distinct values say nothing about a column being an id.
_ROWS_TO_JUDGE = 20


class Column(msgspec.Struct):
    name: str
    # "number", "string" or "boolean"
    kind: str
    n_missing: int
    n_categories: int = 0


@dataclass
class Features:
    """A caller's matrix, which stays as it is, or a table's columns."""

    values: Floats | pl.DataFrame
    columns: list[Column] | None = None
    # Columns that were left out, with the reason.
    dropped: dict[str, str] = field(default_factory=dict)

    @property
    def has_gaps(self) -> bool:
        if isinstance(self.values, np.ndarray):
            return bool(np.isnan(self.values).any())
        return any(column.n_missing and column.kind == "number" for column in self.columns or ())


def table_or_matrix(value: Any, source: Source, na_values: Sequence[str] = ()) -> Table | Floats:
    # One column of lists, such as embeddings, is a matrix like an inline one.
    names = source.column_names(value, "/X")
    if source.table and not (isinstance(value, str) and column_type(source.table.select(names).dtypes[0]) == "list"):
        return source.table
    if value is None:
        raise Invalid.at("/X", "X is required.")
    if is_records(value):
        table = read_records(value, "/X", source.limits, na_values)
        source.check_length(table.n_rows, "/X")
        return table
    array = source.features(value, "/X")
    if not array.is_matrix:
        raise Invalid.at("/X", "Expected a row of features for each sample, as in [[1.5], [2.0]].")
    if array.kind == "string":
        raise Invalid.at("/X", 'A matrix holds numbers. For text features send records, as in [{"city": "Oslo"}].')
    return array.values.astype(np.float64) if array.kind == "boolean" else array.numbers(matrix=True, gaps=True)


def read_features(request: SearchRequest, source: Source, taken: dict[str, str], target: Array) -> Features:
    """`taken` holds the columns that have another role, with that role."""
    table = table_or_matrix(request.X, source)
    if not isinstance(table, Table):
        _note_copies_of_target(table, target, source)
        return Features(table)
    chosen = source.table is not None and request.X is not None
    names = source.column_names(request.X, "/X") if chosen else [name for name in table.names if name not in taken]
    for name in names:
        if taken.get(name) == "y":
            raise Invalid.at("/X", f"{shown(name)} is the target, so it cannot be a feature too.")
    if len(set(names)) < len(names):
        raise Invalid.at("/X", "A column is named twice.")
    source.make_room("/X", table.n_rows * len(names))
    frame = table.select(names)
    reasons = {} if chosen else {series.name: _reason_to_drop(series, source) for series in checked(frame)}
    dropped = {name: reason for name, reason in reasons.items() if reason}
    frame = normalised(series for series in frame if series.name not in dropped)
    if not frame.width:
        raise Invalid.at("/X", "No column is left to be a feature.")
    if faults := [fault for series in checked(frame) if (fault := _unfit(series, source, chosen=chosen))]:
        raise Invalid.of(faults)
    for series in checked(frame):
        if series.dtype == pl.String:
            note_similar(series.unique().sort(), source.notes, f"In column {shown(series.name)}, ")
    if numbers := [series.name for series in frame if series.dtype == pl.Float64]:
        _note_copies_of_target(Table.of(frame).select(numbers).to_numpy(), target, source, numbers)
    return Features(frame, [_describe(series) for series in frame], dropped)


def _reason_to_drop(series: pl.Series, source: Source) -> str | None:
    if is_row_index(series.name):
        return "It has no name, like the row index that pandas writes."
    if series.name == "groups" and source.table:
        return "It has the name of a role. To use it as a feature, name it in X."
    if series.null_count() == len(series):
        return "It is empty."
    if _is_numbered_id(series):
        return "It looks like an id. To use it all the same, name it in X."
    return None


def normalised(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Every number as a float, with NaN as a gap; every category as a string."""

    def plain(series: pl.Series) -> pl.Series:
        kind = column_type(series.dtype)
        if kind in ("integer", "float"):
            return series.cast(pl.Float64).fill_nan(None)
        return series.cast(pl.String) if kind == "string" else series

    return pl.DataFrame([plain(series) for series in checked(columns)])


def _is_numbered_id(series: pl.Series) -> bool:
    named_so = re.search(_ID_NAME, series.name)
    return bool(named_so and series.dtype.is_integer() and series.n_unique() == len(series) >= _ROWS_TO_JUDGE)


def _describe(series: pl.Series) -> Column:
    if series.dtype == pl.Float64:
        return Column(series.name, "number", series.null_count())
    return Column(series.name, column_type(series.dtype), series.null_count(), series.n_unique())


def _unfit(series: pl.Series, source: Source, *, chosen: bool) -> tuple[str, str] | None:
    """Why a column cannot be a feature. A column that the caller chose by name gets the benefit of the doubt."""
    kind, place = column_type(series.dtype), Place("/X", [series.name])
    leave_out = "Leave it out by naming the features in X."
    if kind == "float":
        place.refuse(series.is_infinite().fill_null(False).to_numpy(), "Expected a finite number.")
    if kind in ("float", "boolean"):
        return None
    distinct = series.drop_nulls().unique()
    if kind == "date" or (kind == "string" and len(distinct) and distinct.str.contains(_DATE).all()):
        return place.fault(f"It holds dates. Turn them into numbers, such as the weekday or an age. {leave_out}")
    if kind != "string":
        return place.fault(f"It holds neither numbers nor categories. {leave_out}")
    numeric = distinct.str.contains(_WRITTEN_NUMBER)
    # Inline strings are text on purpose; in a file, one stray word makes a column text.
    declared = chosen or source.table is None or series.name in source.table.text_columns
    if not declared and numeric.sum() > max(4 * (~numeric).sum(), 2):
        return _not_quite_numbers(series, place)
    n_values = len(series) - series.null_count()
    mostly_distinct = n_values >= _ROWS_TO_JUDGE and len(distinct) > 0.9 * n_values
    if mostly_distinct or len(distinct) > source.limits.max_categories:
        return place.fault(
            f"It has {len(distinct):,} distinct values in {n_values:,} rows, like an id or free text; a category "
            f"repeats, and has at most {source.limits.max_categories:,} values (max_categories). {leave_out}"
        )
    return None


def _not_quite_numbers(series: pl.Series, place: Place) -> tuple[str, str]:
    as_categories = "If these are categories, name the column in text_columns or in X."
    is_word = series.is_not_null() & series.cast(pl.Float64, strict=False).is_null()
    if is_word.any():
        row = is_word.arg_true()[0]
        advice = "If that marks a missing value, name it in na_values; otherwise write plain numbers."
        return place.fault(
            f"It looks like numbers, but is text because of {shown(series[row])}. {advice} {as_categories}", row
        )
    is_code = series.str.contains(r"^(0[0-9]+|[-+]?[0-9]{20,})$").fill_null(False)
    row = is_code.arg_max() if is_code.any() else series.is_not_null().arg_max()
    kind = "a code, with a leading zero or more digits than a number holds" if is_code.any() else "stored as text"
    return place.fault(f"It looks like numbers, but {shown(series[row or 0])} is {kind}. {as_categories}", row)


def _note_copies_of_target(matrix: Floats, target: Array, source: Source, names: list[str] | None = None) -> None:
    if target.kind != "number" or target.is_matrix or len(target) < _ROWS_TO_JUDGE:
        return
    y = target.numbers()
    for column in np.flatnonzero((matrix[:_ROWS_TO_JUDGE] == y[:_ROWS_TO_JUDGE, None]).all(0)):
        if np.array_equal(matrix[:, column], y):
            name = shown(names[column]) if names else column
            source.notes.add(
                "feature_equals_target", f"Column {name} of X equals y in every row, so the scores flatter."
            )
