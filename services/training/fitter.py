"""What a worker does with each kind of order."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np
import orjson
import skops.io
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from scorewell.services.allocator import keep_freed_memory, return_freed_memory
from scorewell.services.estimators.entry import Spec
from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.estimators.kept import Kept
from scorewell.services.estimators.table import ESTIMATORS
from scorewell.services.inputs.arrays import Indices
from scorewell.services.jobs.task import JobData
from scorewell.services.training import pipeline
from scorewell.services.training.blocks import FoldBlocks
from scorewell.services.training.data import SearchData, Setup, pack_arrays
from scorewell.services.training.importance import FoldModel, shuffled_scores
from scorewell.services.training.orders import Delivery, Fit, Member, Order, Predict, Refit, Score, Summary
from scorewell.services.training.pipeline import Encoding
from scorewell.services.training.scoring import Outputs, Scored

_ERROR_CHARACTERS = 500
# Other jobs' rows, other folds and freed memory may each take this much, and this share of a fit's room at most.
_KEPT_BYTES = 2**29
_KEPT_SHARE = 1 / 8
_read_order = msgspec.msgpack.Decoder(Order).decode


@dataclass
class _Fold:
    """A fold after preprocessing."""

    encoding: Encoding
    transformers: pipeline.NamedSteps
    training: TrainingSet
    test_features: Any
    train_rows: Indices
    test_rows: Indices
    test_blocks: FoldBlocks | None
    preparing_seconds: float
    # The part of that which went into the test rows.
    test_seconds: float

    @property
    def n_bytes(self) -> int:
        parts = self.training.features, self.test_features
        size = sum(2 * part.data.nbytes if sparse.issparse(part) else part.nbytes for part in parts)
        size += self.training.n_derived_bytes
        # The weights that leave out each block are kept too, unless they are many.
        return int(size + 4 * self.train_rows.nbytes + min(160 * len(self.test_rows), 2**23))


class Fitter:
    """Keeps jobs' rows and preprocessed folds for the orders that follow."""

    def __init__(self) -> None:
        self._jobs = Kept[SearchData](lambda data: data.n_bytes)
        self._folds = Kept[_Fold](lambda fold: fold.n_bytes)
        self._job_id, self._kept_bytes, self._preparing_seconds = "", _KEPT_BYTES, 0.0
        self._data: SearchData

    def prepare(self, job_id: str, fetch: Callable[[], JobData], free_bytes: int) -> None:
        self._job_id, self._kept_bytes = job_id, min(_KEPT_BYTES, int(_KEPT_SHARE * free_bytes))

        def receive() -> SearchData:
            self._folds.trim(self._kept_bytes)
            keep_freed_memory(self._kept_bytes)
            return_freed_memory()
            setup, arrays, table = fetch()
            return SearchData.unpack(msgspec.msgpack.decode(setup, type=Setup), arrays, table or None)

        self._data = self._jobs.get(job_id, receive, self._kept_bytes)

    def run(self, order: msgspec.Raw) -> list[bytes]:
        try:
            return self.deliver(_read_order(order)).parts()
        finally:
            # The next job's rows may need the room.
            del self._data

    def deliver(self, order: Order) -> Delivery:
        if isinstance(order, Score):
            return self._score(order)
        try:
            file = self._refit(order) if isinstance(order, Refit) else self._predict(order)
        except Exception as error:
            return Delivery(Summary(error=_describe(error)))
        return Delivery(Summary(), file)

    def _refit(self, order: Refit) -> bytes:
        self._folds.trim(self._kept_bytes)
        return bytes(skops.io.dumps(pipeline.refit(order.member.steps, self._data)))

    def _predict(self, order: Predict) -> bytes:
        fold, spec, setup = self._fold(order.fold, order.member.steps), order.member.steps[-1], self._data.setup
        model = ESTIMATORS[spec["name"]].fit_fold(
            pipeline.estimator(order.member.steps, fold.encoding, setup, fold.training.features.shape[1]), fold.training
        )
        arrays = _predictions(Outputs(model, fold.test_features, setup), for_calibration=order.for_calibration)
        if order.shuffles is not None:
            whole = FoldModel(model, partial(_transformed, fold.transformers), fold.test_features.shape[1])
            arrays |= shuffled_scores(self._data, order.fold, whole, order.shuffles)
        return pack_arrays(arrays)

    def _score(self, order: Score) -> Delivery:
        self._preparing_seconds = 0.0
        kept: list[bytes] = []

        def keep(outputs: Outputs) -> None:
            if order.keep_predictions:
                kept.append(pack_arrays(_predictions(outputs, for_calibration=order.for_calibration)))

        fits = [fit for members in order.groups for fit in self._score_group(order.fold, members, keep)]
        return Delivery(Summary(fits, preparing_seconds=self._preparing_seconds), kept[0] if kept else None)

    def _score_group(self, fold: int, members: list[Member], keep: Callable[[Outputs], None]) -> list[Fit]:
        try:
            return self._fit_and_score(fold, members, keep)
        except Exception as error:
            if len(members) == 1:
                return [Fit(members[0].number, fold, error=_describe(error))]
        # The fault may lie with one member only.
        return [fit for member in members for fit in self._score_group(fold, [member], keep)]

    def _fit_and_score(self, number: int, members: list[Member], keep: Callable[[Outputs], None]) -> list[Fit]:
        """`keep` gets each member's outputs on the test rows."""
        data, setup = self._data, self._data.setup
        fold, entry = self._fold(number, members[0].steps), ESTIMATORS[members[0].steps[-1]["name"]]
        models = [
            pipeline.estimator(member.steps, fold.encoding, setup, fold.training.features.shape[1])
            for member in members
        ]
        if len(models) > 1 and entry.can_share_on(fold.training):
            fitted = entry.fit_shared(models, fold.training)
        else:
            fitted = (entry.fit_fold(model, fold.training) for model in models)
        fits, seconds, derived_before_s = [], 0.0, fold.training.deriving_seconds
        for member in members:
            started = time.perf_counter()
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", ConvergenceWarning)
                model = next(fitted)
            fitted_at = time.perf_counter()
            seconds += fitted_at - started
            fit = Fit(member.number, number, converged=not any(w.category is ConvergenceWarning for w in caught))
            outputs = Outputs(model, fold.test_features, setup)
            scored = Scored(data, outputs, fold.test_rows)
            fit.scores, fit.undefined = scored.scores()
            test_seconds = fold.test_seconds + time.perf_counter() - fitted_at
            fit.row_microseconds = math.ceil(1e6 * test_seconds / len(fold.test_rows))
            if fold.test_blocks is not None and fit.scores[0] is not None:
                fit.blocks = scored.by_block(fit.scores[0], fold.test_blocks)
            if setup.return_train_score:
                fit.train_scores, _ = Scored(
                    data, Outputs(model, fold.training.features, setup), fold.train_rows
                ).scores()
            keep(outputs)
            fit.seconds, fit.n_rows = time.perf_counter() - fitted_at, len(fold.train_rows)
            fits.append(fit)
        self._preparing_seconds += fold.training.deriving_seconds - derived_before_s
        for fit in fits:
            fit.fit_time = seconds / len(members)
            fit.seconds = round(fit.seconds + seconds + fold.preparing_seconds, 4)
        return fits

    def _fold(self, number: int, steps: list[Spec]) -> _Fold:
        encoding = Encoding.choose(steps, self._data.setup)

        def prepare() -> _Fold:
            prepared = _prepare(self._data, number, steps, encoding)
            self._preparing_seconds += prepared.preparing_seconds
            return prepared

        return self._folds.get((self._job_id, number, encoding, orjson.dumps(steps[:-1])), prepare, self._kept_bytes)


def _prepare(data: SearchData, fold: int, steps: list[Spec], encoding: Encoding) -> _Fold:
    assert data.features is not None
    started = time.perf_counter()
    train, test = data.folds.train_rows(fold), data.folds.test_rows(fold)
    transformers, targets = pipeline.transformers(steps, encoding, data.setup), data.targets[train]
    features = pipeline.fit_transformers(transformers, data.features[train], targets)
    fitted_at = time.perf_counter()
    test_features = _transformed(transformers, data.features[test])
    test_seconds = time.perf_counter() - fitted_at
    test_weight = None if data.weight is None else data.weight[test]
    blocks = None if data.blocks is None else FoldBlocks.of(data.blocks[test], test_weight)
    training = data.training_set(_as_matrix(features), train)
    seconds = time.perf_counter() - started
    return _Fold(encoding, transformers, training, test_features, train, test, blocks, seconds, test_seconds)


def _transformed(transformers: pipeline.NamedSteps, features: Any) -> Any:
    for _, transformer in transformers:
        features = transformer.transform(features)
    return _as_matrix(features)


def _as_matrix(features: Any) -> Any:
    return features if sparse.issparse(features) else np.asarray(features)


def _predictions(outputs: Outputs, *, for_calibration: bool) -> dict[str, Any]:
    arrays = {"y_pred": outputs.pred, "y_score": outputs.reported_score}
    if for_calibration:
        # As in scikit-learn, a calibration takes the decision function where there is one.
        by_label = Outputs(outputs.model, outputs.features, msgspec.structs.replace(outputs.setup, positive=None))
        arrays["uncalibrated"], _ = by_label.scores("scores")
    return arrays


def _describe(error: Exception) -> str:
    # PostgreSQL cannot store a NUL in text.
    return f"{type(error).__name__}: {error}"[:_ERROR_CHARACTERS].replace("\0", "")
