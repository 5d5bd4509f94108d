"""The winner's out-of-fold predictions as a file. `inputs/searched_table.py` reads such a table back."""

import io
from typing import Any, Literal

import numpy as np
import polars as pl

from scorewell.schemas.base import Reply
from scorewell.services.checkpoints import checked
from scorewell.services.families.classification.classes import positive_class
from scorewell.services.inputs.arrays import Indices
from scorewell.services.inputs.table import column_type

TableFormat = Literal["csv", "parquet"]
# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def table_file(
    rows: Indices, folds: Indices, predictions: Reply, others: list[pl.Series], format: TableFormat
) -> bytes:
    """`predictions` is the reply as JSON has it, and `others` hold the same rows."""
    labels = pl.Series([str(label) for label in predictions.get("labels") or ()], dtype=pl.String)
    # The columns of scores must be named as the cells of y_true are written.
    suffixes = (_as_plain_text(labels) if format == "csv" else labels).to_list()
    columns = [pl.Series("row", rows, pl.Int64), pl.Series("fold", folds, pl.Int64)]
    for name in ("y_true", "y_pred", "y_score", "sample_weight"):
        if predictions.get(name) is not None:
            columns += _columns(name, predictions[name], suffixes)
    columns += [pl.repeat(value, len(rows), eager=True).alias(name) for name, value in _settings(predictions).items()]
    columns += others
    file = io.BytesIO()
    if format == "parquet":
        pl.DataFrame(columns).write_parquet(file)
    else:
        header = _as_plain_text(pl.Series([column.name for column in columns])).to_frame().transpose()
        header.write_csv(file, include_header=False)
        pl.DataFrame([_as_plain_text(column) for column in checked(columns)]).write_csv(file, include_header=False)
    return file.getvalue()


def _columns(name: str, values: Any, labels: list[str]) -> list[pl.Series]:
    if not isinstance(values, np.ndarray) or values.ndim == 1:
        return [pl.Series(name, values, strict=False)]
    suffixes = labels or range(values.shape[1])
    return [pl.Series(f"{name}_{suffix}", column) for suffix, column in zip(suffixes, values.T, strict=True)]


def _settings(predictions: Reply) -> Reply:
    """What /metrics could not tell from the rows."""
    settings = {}
    if "pos_label" in predictions and positive_class(predictions["labels"], None) != _positive(predictions):
        settings["pos_label"] = predictions["pos_label"]
    if "selection_bias" in predictions:
        settings["selection_bias"] = predictions["selection_bias"]
    return settings


def _positive(predictions: Reply) -> int:
    return int(predictions["labels"].index(predictions["pos_label"]))


def _as_plain_text(column: pl.Series) -> pl.Series:
    """An apostrophe in front makes a spreadsheet show a cell instead of running it."""
    if column_type(column.dtype) != "string":
        return column
    text = column.cast(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return text.zip_with(~is_formula.fill_null(False), "'" + text).alias(column.name)
