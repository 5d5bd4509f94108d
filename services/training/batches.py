"""A fitted model's outputs on new rows, a batch at a time, so that its widest step never holds all of them."""

from functools import cache
from typing import Any

import numpy as np
import sklearn
from sklearn.pipeline import Pipeline
from threadpoolctl import ThreadpoolController

from scorewell.services.checkpoints import borrowed, checked, reserve
from scorewell.services.estimators.entry import Entry
from scorewell.services.training.data import Setup
from scorewell.services.training.pipeline import entry_of_model
from scorewell.services.training.scoring import Outputs

_BATCH_CELLS = 2**21
# A step's input, its output and its working copies.
_BYTES_PER_BATCH_CELL = 48
# The outputs as arrays, and in the reply.
_BYTES_PER_OUTPUT = 80
_MOST_ROWS = 2**14
# Neighbours and kernels compare each row with every row that the model keeps.
_BATCH_COMPARISONS = 2**26
_DISTANCE_MIB = 32
# For fewer rows, OpenMP's threads take longer to meet after each tree than to do their work.
_ROWS_FOR_THREADS = 2**11


@cache
def _openmp() -> ThreadpoolController:
    """Finding the libraries takes milliseconds. A limit on them holds only for the thread that sets it."""
    return ThreadpoolController().select(user_api="openmp")


def _estimator(model: Pipeline) -> Any:
    """The last step, without a calibration around it."""
    return model[-1].estimator if hasattr(model[-1], "calibrated_classifiers_") else model[-1]


def _widest(model: Pipeline, entry: Entry, setup: Setup) -> int:
    """The most values that any step holds for one row."""
    widths, n_classes = [getattr(step, "n_features_in_", 1) for _, step in model.steps], len(setup.labels or ())
    return max(*widths, n_classes, entry.row_width(_estimator(model), n_classes))


def _batch_size(width: int, n_kept_rows: int) -> int:
    by_comparisons = max(_BATCH_COMPARISONS // max(n_kept_rows * width, 1), 64)
    return max(min(_BATCH_CELLS // width, by_comparisons, _MOST_ROWS), 1)


def predict_in_batches(model: Pipeline, features: Any, setup: Setup, threshold: float | None) -> tuple[Any, Any]:
    """The predictions, and the scores or None."""
    reserve(_BYTES_PER_OUTPUT * len(features) * (1 + len(setup.labels or ())))
    entry = entry_of_model(model)
    width, preds = _widest(model, entry, setup), []
    scores: list[Any] = []
    size = min(_batch_size(width, entry.n_kept_rows(_estimator(model))), len(features))
    with (
        borrowed(_BYTES_PER_BATCH_CELL * size * width),
        sklearn.config_context(working_memory=_DISTANCE_MIB),
        _openmp().limit(limits=1 if len(features) < _ROWS_FOR_THREADS else None),
    ):
        for start in checked(range(0, len(features), size)):
            outputs = Outputs(model, features[start : start + size], setup)
            if threshold is not None:
                preds.append(outputs.at_threshold(threshold))
            else:
                preds.append(outputs.likeliest() if entry.predicts_likeliest else outputs.pred)
            scores.append(outputs.reported_score)
    return np.concatenate(preds), None if scores[0] is None else np.concatenate(scores)
