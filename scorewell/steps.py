"""The steps of a downloaded model that are not scikit-learn's. Model files name this module, so it cannot move."""

import math
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin

from scorewell.services.files.amounts import Spelling, read_amounts, written_amounts
from scorewell.services.files.dates import ISO, read_times, written_dates

_DAYS_A_YEAR = 365.25


def _on_a_circle(name: str, turns: pl.Expr) -> list[pl.Expr]:
    """So that December lies next to January. From 0 to 1, since some estimators take no negative number."""
    angle = 2 * math.pi * turns
    return [((1 + angle.sin()) / 2).alias(f"{name}_sin"), ((1 + angle.cos()) / 2).alias(f"{name}_cos")]


def _parts(first_day: float) -> list[pl.Expr]:
    """All are of a similar size, so that a linear model converges without a scaler."""
    time = pl.col("time").dt
    clock = (time.hour() + time.minute() / 60) / 24
    return [
        ((time.epoch("s") / 86400 - first_day) / _DAYS_A_YEAR).alias("years"),
        (time.month() / 12).alias("month"),
        (time.day() / 31).alias("day"),
        (time.weekday() / 7).alias("weekday"),
        (time.weekday() > 5).alias("weekend"),
        clock.alias("hour"),
        *_on_a_circle("season", time.ordinal_day() / _DAYS_A_YEAR),
        *_on_a_circle("week", time.weekday() / 7),
        *_on_a_circle("clock", clock),
    ]


def amounts_as_numbers(X: Any, spellings: dict[int, tuple[str, str]], na_values: list[str]) -> Any:
    """Reads text such as $1,200.50. `spellings` holds the unit and the decimal mark of the columns that have such."""
    cells = np.array(X, object)
    for position, (unit, decimal) in spellings.items():
        rows = np.flatnonzero([isinstance(cell, str) for cell in cells[:, position]])
        text = pl.Series(cells[rows, position].tolist(), dtype=pl.String).str.strip_chars()
        text, spelling = written_amounts(text.replace(na_values, "")), Spelling(unit, decimal)
        numbers = read_amounts(text, spelling)
        unread = text.filter(numbers.is_null()).drop_nulls()
        if len(unread):
            raise ValueError(f"{unread[0]!r} is no number such as {spelling.example}.")
        cells[rows, position] = numbers.to_numpy()
    return cells


class DateParts(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """One column of dates as numbers. Text may be in `date_format` or in ISO 8601; `na_values` mark gaps."""

    def __init__(self, date_format: str = ISO, na_values: tuple[str, ...] = ()) -> None:
        self.date_format = date_format
        self.na_values = na_values

    def fit(self, X: Any, y: Any = None) -> Self:
        days = self._times(X).dt.epoch("d").drop_nulls().to_numpy()
        self.first_day_ = int(days.min()) if len(days) else 0
        return self

    def transform(self, X: Any) -> Any:
        return self._times(X).to_frame("time").select(_parts(self.first_day_)).cast(pl.Float64).to_numpy(writable=True)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        column = "x0" if input_features is None else input_features[0]
        return np.array([f"{column}_{part.meta.output_name()}" for part in _parts(0)], object)

    def _times(self, X: Any) -> pl.Series:
        values = np.ravel(X)
        if values.dtype.kind == "M":
            return pl.Series(values.astype("datetime64[us]"))
        text = pl.Series([str(value).strip().removesuffix(".0") for value in values], dtype=pl.String)
        text = written_dates(text.replace(list(self.na_values), ""))
        times = read_times(text, self.date_format)
        unread = text.filter(times.is_null()).drop_nulls()
        if len(unread):
            raise ValueError(f"{unread[0]!r} is no date such as {self.date_format}.")
        return times
