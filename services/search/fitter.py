"""What a worker does: a task is plain data in and plain data out."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import orjson
import skops.io
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from scorewell.services.jobs.kept import Kept
from scorewell.services.jobs.task import Fit, Member, Outcome, Task
from scorewell.services.search import pipeline
from scorewell.services.search.estimators import Spec
from scorewell.services.search.pipeline import Encoding
from scorewell.services.search.problem import Problem, pack_arrays
from scorewell.services.search.scoring import Outputs, score
from scorewell.services.search.sharing import SHARING_OF, Training

_ERROR_CHARACTERS = 500


@dataclass
class _Fold:
    """A fold after preprocessing."""

    training: Training
    test_features: Any
    train_rows: Any
    test_rows: Any

    @property
    def n_bytes(self) -> int:
        parts = self.training.features, self.test_features
        size = sum(2 * part.data.nbytes if sparse.issparse(part) else part.nbytes for part in parts)
        return int(size + 4 * self.train_rows.nbytes)


@dataclass
class Fitter:
    """Runs tasks, keeping preprocessed folds for the candidates that follow."""

    # For folds other than the one in use.
    kept_bytes: int = 2**29
    _folds: Kept[_Fold] = field(default_factory=lambda: Kept(lambda fold: fold.n_bytes))
    _preparing_seconds: float = 0.0

    def make_room(self) -> None:
        """Before work that needs none of the kept folds."""
        self._folds.trim(self.kept_bytes)

    def run(self, task: Task, problem: Problem) -> Outcome:
        if task.fold is None:
            self.make_room()
            try:
                return Outcome(model=skops.io.dumps(pipeline.refit(task.groups[0][0].steps, problem)))
            except Exception as error:
                return Outcome(error=_describe(error))
        self._preparing_seconds = 0.0
        fits = [fit for group in task.groups for fit in self._group(task, task.fold, group, problem)]
        return Outcome(fits=fits, preparing_seconds=self._preparing_seconds)

    def _group(self, task: Task, fold: int, members: list[Member], problem: Problem) -> list[Fit]:
        try:
            return list(self._fit_and_score(task, fold, members, problem))
        except Exception as error:
            if len(members) == 1:
                return [Fit(members[0].index, fold, error=_describe(error))]
        # The fault may lie with one member only.
        return [fit for member in members for fit in self._group(task, fold, [member], problem)]

    def _fit_and_score(self, task: Task, fold: int, members: list[Member], problem: Problem) -> Iterator[Fit]:
        setup, steps = problem.setup, members[0].steps
        encoding = Encoding.choose(steps, setup)
        key = task.job_id, fold, encoding, orjson.dumps(steps[:-1])

        def prepare() -> _Fold:
            started = time.perf_counter()
            prepared = _prepare(problem, fold, steps, encoding)
            self._preparing_seconds += time.perf_counter() - started
            return prepared

        data = self._folds.get(key, prepare, self.kept_bytes)
        models = [pipeline.estimator(member.steps[-1], encoding, setup) for member in members]
        sharing = SHARING_OF[steps[-1]["name"]] if len(members) > 1 else None
        shared = sharing and sharing.exact_on(data.training)
        fitted = sharing.fit(models, data.training) if sharing and shared else map(data.training.fit, models)
        fits, seconds = [], 0.0
        for member in members:
            started = time.perf_counter()
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", ConvergenceWarning)
                model = next(fitted)
            seconds += time.perf_counter() - started
            fit = Fit(member.index, fold, converged=not any(w.category is ConvergenceWarning for w in caught))
            outputs = Outputs(model, data.test_features, setup)
            fit.scores, fit.undefined = score(problem, outputs, data.test_rows)
            if setup.return_train_score:
                fit.train_scores, _ = score(problem, Outputs(model, data.training.features, setup), data.train_rows)
            if task.keep_predictions:
                fit.predictions = pack_arrays({"y_pred": outputs.pred, "y_score": outputs.reported_score})
            fits.append(fit)
        return (msgspec.structs.replace(fit, fit_time=seconds / len(members)) for fit in fits)


def _prepare(problem: Problem, fold: int, steps: list[Spec], encoding: Encoding) -> _Fold:
    assert problem.features is not None
    train, test = problem.folds.train_rows(fold), problem.folds.test_rows(fold)
    transformers, targets = pipeline.transformers(steps, encoding, problem.setup), problem.targets[train]
    features = pipeline.fit_transformers(transformers, problem.features[train], targets)
    test_features = problem.features[test]
    for _, transformer in transformers:
        test_features = transformer.transform(test_features)
    if not sparse.issparse(features):
        features, test_features = np.asarray(features), np.asarray(test_features)
    weight = None if problem.weight is None else problem.weight[train]
    return _Fold(Training(features, targets, weight), test_features, train, test)


def _describe(error: Exception) -> str:
    # PostgreSQL cannot store a NUL in text.
    return f"{type(error).__name__}: {error}"[:_ERROR_CHARACTERS].replace("\0", "")
