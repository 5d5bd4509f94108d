"""A fitted model's outputs on new rows, a batch at a time, so that its widest step never holds all of them."""

from typing import Any

import numpy as np
import sklearn
from sklearn.pipeline import Pipeline

from scorewell.services.checkpoints import borrowed, checked, reserve
from scorewell.services.search.problem import Setup
from scorewell.services.search.scoring import Outputs

_BATCH_CELLS = 2**21
# A step's input, its output and its working copies.
_BYTES_PER_BATCH_CELL = 48
# The outputs as arrays, and in the reply.
_BYTES_PER_OUTPUT = 80
_MOST_ROWS = 2**14
# Neighbours and kernels compare each row with every row that the model keeps.
_BATCH_COMPARISONS = 2**26
_DISTANCE_MIB = 32


def _widest(model: Pipeline, setup: Setup) -> int:
    """The most values that any step holds for one row."""
    widths = [getattr(step, "n_features_in_", 1) for _, step in model.steps]
    hidden_layers = [len(biases) for biases in getattr(model[-1], "intercepts_", ())]
    n_classes = len(setup.labels or ())
    # An SVC has a value for each pair of classes, and neighbours have a vote each.
    n_pairs = n_classes**2 if hasattr(model[-1], "support_") else 0
    return max(*widths, *hidden_layers, n_classes, n_pairs, getattr(model[-1], "n_neighbors", 1))


def _batch_size(model: Pipeline, width: int) -> int:
    n_kept = getattr(model[-1], "n_samples_fit_", len(getattr(model[-1], "support_", ())))
    return max(min(_BATCH_CELLS // width, max(_BATCH_COMPARISONS // max(n_kept * width, 1), 64), _MOST_ROWS), 1)


def predict_in_batches(model: Pipeline, features: Any, setup: Setup, threshold: float | None) -> tuple[Any, Any]:
    """The predictions, and the scores or None."""
    reserve(_BYTES_PER_OUTPUT * len(features) * (1 + len(setup.labels or ())))
    width, preds = _widest(model, setup), []
    scores: list[Any] = []
    size = min(_batch_size(model, width), len(features))
    with borrowed(_BYTES_PER_BATCH_CELL * size * width), sklearn.config_context(working_memory=_DISTANCE_MIB):
        for start in checked(range(0, len(features), size)):
            outputs = Outputs(model, features[start : start + size], setup)
            preds.append(outputs.pred if threshold is None else outputs.at_threshold(threshold))
            scores.append(outputs.reported_score)
    return np.concatenate(preds), None if scores[0] is None else np.concatenate(scores)
