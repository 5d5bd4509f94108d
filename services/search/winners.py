"""What a finished search's winner gives: its out-of-fold predictions, its model, and predictions on new rows."""

import threading
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl
from cachetools import LRUCache

from scorewell.schemas.base import Reply
from scorewell.schemas.search import PredictRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid, NotFound, WrongState, listed
from scorewell.services.families.classification.classes import positive_class
from scorewell.services.inputs.arrays import Indices
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.unused_columns import is_flat
from scorewell.services.search.calibration import Calibration
from scorewell.services.search.plan import Plan
from scorewell.services.search.prediction_table import TableFormat, table_file
from scorewell.services.search.refits import Refitter
from scorewell.services.search.results import Results
from scorewell.services.search.store import SearchStore
from scorewell.services.store.items import Record
from scorewell.services.training.batches import predict_in_batches
from scorewell.services.training.data import SearchData, Setup
from scorewell.services.training.model_file import load_model, load_with_readers
from scorewell.services.training.new_rows import read_new_rows
from scorewell.services.training.pipeline import known_categories

_CACHED_MODEL_BYTES = 2**29
# Joined, put in order, and written as JSON, where a float of 8 bytes takes about 20.
_REPLY_BYTES_PER_STORED_BYTE = 5
# Read, put in order, and written as text.
_TABLE_BYTES_PER_CELL = 48
_OWN_COLUMNS = 4


def _as_labels(values: Any, setup: Setup) -> Any:
    if setup.multilabel:
        return values.astype(np.uint8)
    return values if setup.labels is None else np.array(setup.labels, object)[values].tolist()


def _reply(setup: Setup, pred: Any, score: Any) -> Reply:
    if setup.role != "classifier":
        return {"y_pred": pred}
    reply = {"y_pred": _as_labels(pred, setup), "y_score": score, "labels": setup.labels}
    if setup.labels and setup.positive is not None:
        reply["pos_label"] = setup.labels[setup.positive]
    return reply


def _with_positive(setup: Setup, request: PredictRequest) -> Setup:
    is_binary = setup.role == "classifier" and not setup.multilabel and len(setup.labels or ()) == 2
    for name in ("threshold", "pos_label"):
        if request.given(name) and not is_binary:
            raise Invalid.at(f"/{name}", f"{name} needs a classifier of two classes.")
    if request.pos_label is not None:
        return msgspec.structs.replace(setup, positive=positive_class(setup.labels or [], request.pos_label))
    if request.threshold is not None and setup.positive is None:
        raise Invalid.at("/pos_label", f"A threshold needs pos_label, one of {listed(setup.labels or ())}.")
    return setup


def _calibrated_file(packed: bytes, calibration: Calibration) -> bytes:
    import skops.io

    # The model, its new file, and the buffer that this is written to.
    reserve(3 * len(packed))
    return bytes(skops.io.dumps(calibration.applied_to(load_with_readers(packed))))


@dataclass(frozen=True)
class _Tested:
    """The rows that the winner predicted out of fold, with the fold and the outputs of each."""

    data: SearchData
    rows: Indices
    folds: Indices
    outputs: dict[str, Any]

    @classmethod
    def of(cls, data: SearchData, by_fold: list[dict[str, Any]]) -> "_Tested":
        test_rows = [data.folds.test_rows(fold) for fold in range(len(by_fold))]
        rows, folds = np.concatenate(test_rows), np.repeat(np.arange(len(by_fold)), list(map(len, test_rows)))
        # A single hold-out keeps the order that /splits gives; several folds go back into the rows' order.
        order = np.argsort(rows) if len(by_fold) > 1 else np.arange(len(rows))
        names = by_fold[0].keys() & {"y_pred", "y_score", "uncalibrated"}
        outputs = {name: np.concatenate([fold[name] for fold in by_fold])[order] for name in names}
        return cls(data, rows[order], folds[order], outputs)

    def calibration(self, method: str) -> Calibration:
        return Calibration.of(method, self.data, self.rows, self.outputs["uncalibrated"])


class Winners:
    def __init__(self, store: SearchStore, refits: Refitter, results: Results) -> None:
        self._store, self._refits, self._results, self._lock = store, refits, results, threading.Lock()
        # Requests that come together load a model once, while those for a loaded one do not wait.
        self._loading = threading.Lock()
        self._models: LRUCache[str, tuple[Any, int]] = LRUCache(_CACHED_MODEL_BYTES, lambda entry: entry[1])

    def _plan(self, owner: str, job_id: str, option: str) -> Plan:
        job = self._store.get(owner, job_id)
        plan = self._store.plan(job_id)
        if not (plan.refit if option == "refit" else plan.prediction_folds):
            raise WrongState(f"This search was submitted without {option}. Submit it again with {option} true.")
        if job.status != "succeeded":
            raise WrongState(f"Only a search that has succeeded has a winner, and this one is {job.status}.")
        return plan

    def _tested(self, job_id: str, plan: Plan) -> _Tested:
        folds = self._store.predictions(job_id)
        if len(folds) < plan.prediction_folds:
            raise WrongState("The winner's out-of-fold predictions could not be made; the job's notes say why.")
        reserve(_REPLY_BYTES_PER_STORED_BYTE * sum(array.nbytes for fold in folds for array in fold.values()))
        return _Tested.of(SearchData.unpack(plan.setup, self._store.arrays(job_id)), folds)

    def out_of_fold(self, owner: str, job_id: str) -> Reply:
        plan = self._plan(owner, job_id, "return_predictions")
        return self._predictions(job_id, plan, self._tested(job_id, plan))

    def _predictions(self, job_id: str, plan: Plan, tested: _Tested) -> Reply:
        if plan.calibrate:
            pred, score = tested.calibration(plan.calibrate).out_of_fold(tested.folds)
            reply = _reply(plan.setup, pred, score)
        else:
            reply = _reply(plan.setup, tested.outputs["y_pred"], tested.outputs.get("y_score"))
        reply = {"y_true": _as_labels(tested.data.y[tested.rows], plan.setup)} | reply
        if tested.data.weight is not None:
            reply["sample_weight"] = tested.data.weight[tested.rows]
        if bias := self._results.selection_bias(self._store.job(job_id)):
            reply["selection_bias"] = bias
        return reply

    def prediction_table(self, owner: str, job_id: str, format: TableFormat) -> bytes:
        """The out-of-fold predictions as a file, with their rows, their folds and the other columns of the search."""
        plan = self._plan(owner, job_id, "return_predictions")
        tested = self._tested(job_id, plan)
        reserve(_TABLE_BYTES_PER_CELL * plan.n_samples * (len(plan.other_columns) + _OWN_COLUMNS))
        others = [column.gather(tested.rows) for column in self._other_columns(job_id, plan)]
        return table_file(tested.rows, tested.folds, self._predictions(job_id, plan, tested), others, format)

    def _other_columns(self, job_id: str, plan: Plan) -> list[pl.Series]:
        if not plan.other_columns:
            return []
        job = self._store.job(job_id)
        try:
            table = self._store.other_columns(job, plan)
        except NotFound:
            if job.dataset_id is None:
                raise
            detail = "The table's other columns were those of a dataset that has been deleted."
            raise WrongState(f"{detail} The predictions are still there as JSON, without format.") from None
        return [column.alias(plan.other_columns[column.name]) for column in table if is_flat(column)]

    def model_file(self, owner: str, job_id: str) -> bytes:
        plan = self._plan(owner, job_id, "refit")
        if plan.calibrate:
            packed = self._current_file(job_id, plan)
            return _calibrated_file(packed, self._tested(job_id, plan).calibration(plan.calibrate))
        try:
            return self._current_file(job_id, plan)
        except WrongState:
            # The old file is then the only one, and its own version still loads it.
            packed, _ = self._stored_model(self._store.job(job_id))
            return packed

    def _stored_model(self, job: Record) -> tuple[bytes, str | None]:
        if job.refit_error and not self._store.has_model(job.id):
            raise WrongState("The winner could not be refitted; the job's notes say why.")
        return self._store.model(job.id)

    def predict(self, owner: str, job_id: str, request: PredictRequest, source: Source) -> Reply:
        plan = self._plan(owner, job_id, "refit")
        setup = _with_positive(plan.setup, request)
        model = self._model(job_id, plan)
        features = read_new_rows(request, source, setup, known_categories(model))
        try:
            pred, score = predict_in_batches(model, features, setup, request.threshold)
            return _reply(setup, pred, score) | {"notes": source.notes.reply()} | source.join_counts()
        except ValueError as error:
            raise Invalid.at("/X", f"The model cannot take these rows: {str(error).splitlines()[0][:200]}") from None

    def _current_file(self, job_id: str, plan: Plan) -> bytes:
        """The uncalibrated model, as this version of the libraries fits it."""
        job = self._store.job(job_id)
        packed, fitted_by = self._stored_model(job)
        return packed if fitted_by == plan.library_versions else self._refits.model(job, fitted_by)

    def _model(self, job_id: str, plan: Plan) -> Any:
        with self._lock:
            if job_id in self._models:
                return self._models[job_id][0]
        packed = self._current_file(job_id, plan)
        reserve(len(packed))
        calibration = self._tested(job_id, plan).calibration(plan.calibrate) if plan.calibrate else None
        with self._loading:
            with self._lock:
                entry = self._models.get(job_id)
            if entry is None:
                model = calibration.applied_to(load_model(packed)) if calibration else load_model(packed)
                entry = model, min(len(packed), _CACHED_MODEL_BYTES)
            with self._lock:
                self._models[job_id] = entry
        return entry[0]
