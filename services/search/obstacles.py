"""Fits that are sure to fail: parameters that do not go together, or that ask for more than a training fold has."""

import numpy as np

from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid, pointer_to, shown
from scorewell.services.estimators.entry import Conflict, FitSize, Spec
from scorewell.services.estimators.table import STEPS, all_params
from scorewell.services.search.entrants import Entrant
from scorewell.services.search.trials import Candidate
from scorewell.services.training.data import SearchData
from scorewell.services.training.encoders import most_features


class Obstacles:
    def __init__(self, data: SearchData) -> None:
        folds, n_classes = data.folds, 0
        self._single_class: str | None = None
        if data.setup.role == "classifier" and not data.setup.multilabel:
            for fold in checked(range(len(folds))):
                present = np.flatnonzero(np.bincount(data.y[folds.train_rows(fold)]))
                n_classes = max(n_classes, len(present))
                if len(present) == 1 and self._single_class is None:
                    label = (data.setup.labels or [])[present[0]]
                    self._single_class = f"Training fold {fold} holds only the class {shown(label)}"
        self._follows_time = data.times is not None
        n_features = most_features(data.setup)
        self._size = FitSize(min(map(folds.n_train_rows, range(len(folds)))), n_features, n_classes)

    def check(self, entrant: Entrant, candidates: list[Candidate]) -> None:
        """Refuses an estimator none of whose candidates can work. One that fails alone carries its own error."""
        if self._single_class and entrant.entry.needs_two_classes:
            advice = (
                "Ask for fewer splits or a smaller test_size, so that the first window is longer."
                if self._follows_time
                else "Stratify or shuffle the folds, or add rows of the other class."
            )
            raise Invalid.at("/cv", f"{self._single_class}, and {entrant.entry.name} needs two. {advice}")
        faults = []
        for candidate in checked(candidates):
            fault = self._fault(entrant, candidate)
            if fault is None:
                return
            faults.append(fault)
        pointer, detail = faults[0]
        raise Invalid.at(pointer, detail + (" No other candidate of the grid can work." if len(faults) > 1 else ""))

    def _fault(self, entrant: Entrant, candidate: Candidate) -> tuple[str, str] | None:
        size = self._size
        for (place, step), spec in zip(entrant.steps.items(), candidate.steps, strict=True):
            if found := _obstacle(spec, size):
                in_grid = [key for key in candidate.params if key.rpartition("__")[2] == found.parameter]
                if in_grid and found.parameter not in step.params:
                    key = in_grid[:1] if isinstance(entrant.param_grid, dict) else []
                    return pointer_to(f"{entrant.pointer}/param_grid", *key), found.detail
                return pointer_to(place, "params", found.parameter), found.detail
            if size.n_features is not None:
                size = size._replace(n_features=STEPS[spec["name"]].n_outputs(all_params(spec), size.n_features))
        return None


def _obstacle(spec: Spec, size: FitSize) -> Conflict | None:
    entry, inner = STEPS[spec["name"]], spec["params"].get("estimator")
    if inner is None:
        return entry.obstacle(spec["params"], size)
    n_classes = len(entry.inner_classes(list(range(size.n_classes))) or ())
    found = _obstacle(inner, size._replace(n_classes=n_classes))
    return None if found is None else Conflict("estimator", found.detail)
