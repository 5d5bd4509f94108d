"""`calibrate`: from the winner's scores to probabilities, as learnt on its out-of-fold scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline

from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid, listed
from scorewell.services.estimators import private
from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.training.data import SearchData
from scorewell.services.training.scoring import Outputs

# More folds than this are calibrated in so many sets, since leave-one-out would fit a calibration for every row.
_MOST_PARTS = 10


def check_calibration(data: SearchData, n_folds: int) -> None:
    setup = data.setup
    if setup.role != "classifier" or setup.multilabel:
        raise Invalid.at("/calibrate", "calibrate needs a classifier, and a target with one class a row.")
    tested = np.concatenate([data.folds.test_rows(fold) for fold in range(n_folds)])
    if data.weight is not None:
        tested = tested[data.weight[tested] > 0]
    if untested := data.classes[np.setdiff1d(data.y, data.y[tested])].tolist():
        detail = f"calibrate learns from the test rows, and those lack the class {listed(untested)}."
        raise Invalid.at("/calibrate", f"{detail} Use stratified folds, or test on more rows.")


class _GivenScores(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Stands for the folds' models, of which only the scores are kept. Its features are those scores."""

    def __init__(self, classes: Any) -> None:
        self.classes = self.classes_ = classes

    def decision_function(self, scores: Floats) -> Floats:
        return scores[:, 0] if scores.shape[1] == 1 else scores


@dataclass
class Calibration:
    method: str
    data: SearchData
    # The tested rows, and their scores: a column for each class that has rows, or only the second of two.
    rows: Indices
    scores: Floats

    @classmethod
    def of(cls, method: str, data: SearchData, rows: Indices, by_label: Floats) -> "Calibration":
        present = np.unique(data.y)
        return cls(method, data, rows, by_label[:, present[1:] if len(present) == 2 else present])

    def applied_to(self, model: Pipeline) -> Pipeline:
        *transformers, (name, classifier) = model.steps
        return Pipeline([*transformers, (name, self._around(classifier, self._has_weight))])

    def out_of_fold(self, folds: Indices) -> tuple[Any, Floats]:
        """Each row's prediction and `y_score`, by a calibration that has not seen its fold."""
        assert self.data.blocks is not None
        # A single split is divided by its blocks, which keep a group or a time together.
        parts = (folds if folds.any() else self.data.blocks[self.rows]) % _MOST_PARTS
        stand_in, has_weight = _GivenScores(np.unique(self.data.targets)), self._has_weight
        preds: list[Any] = []
        scores: list[Any] = []
        for part in checked(np.unique(parts)):
            others = has_weight & (parts != part)
            calibrated = self._around(stand_in, others if others.any() else has_weight)
            outputs = Outputs(calibrated, self.scores[parts == part], self.data.setup)
            preds.append(outputs.pred)
            scores.append(outputs.reported_score)
        places = np.argsort(np.argsort(parts, kind="stable"))
        return np.concatenate(preds)[places], np.concatenate(scores)[places]

    @property
    def _has_weight(self) -> Mask:
        return np.ones(len(self.rows), bool) if self.data.weight is None else self.data.weight[self.rows] > 0

    def _around(self, classifier: Any, used: Mask) -> Any:
        rows = self.rows[used]
        weight = None if self.data.weight is None else self.data.weight[rows]
        return private.calibrated(classifier, self.method, self.scores[used], self.data.targets[rows], weight)
