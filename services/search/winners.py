"""What a finished search's winner gives: its out-of-fold predictions, its model, and predictions on new rows."""

import threading
from typing import Any

import msgspec
import numpy as np
from cachetools import LRUCache

from scorewell.schemas.base import Reply
from scorewell.schemas.search import PredictRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid, WrongState, listed
from scorewell.services.families.classification.classes import positive_class
from scorewell.services.inputs.source import Source
from scorewell.services.search.plan import Plan
from scorewell.services.search.refits import Refits
from scorewell.services.search.results import Results
from scorewell.services.search.store import SearchStore
from scorewell.services.store.items import Record
from scorewell.services.training.batches import predict_in_batches
from scorewell.services.training.data import SearchData, Setup
from scorewell.services.training.model_file import load_model
from scorewell.services.training.new_rows import read_new_rows
from scorewell.services.training.pipeline import known_categories

_CACHED_MODEL_BYTES = 2**29
# Joined, put in order, and written as JSON, where a float of 8 bytes takes about 20.
_REPLY_BYTES_PER_STORED_BYTE = 5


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


class Winners:
    def __init__(self, store: SearchStore, refits: Refits, results: Results) -> None:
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

    def out_of_fold(self, owner: str, job_id: str) -> Reply:
        plan = self._plan(owner, job_id, "return_predictions")
        folds = self._store.predictions(job_id)
        if len(folds) < plan.prediction_folds:
            raise WrongState("The winner's predictions could not be made; the job's notes say why.")
        reserve(_REPLY_BYTES_PER_STORED_BYTE * sum(array.nbytes for fold in folds for array in fold.values()))
        data = SearchData.unpack(plan.setup, self._store.arrays(job_id))
        rows = np.concatenate([data.folds.test_rows(fold) for fold in range(len(folds))])
        # A single hold-out keeps the order that /splits gives; several folds go back into the rows' order.
        order = np.argsort(rows) if len(folds) > 1 else np.arange(len(rows))
        joined = {name: np.concatenate([fold[name] for fold in folds])[order] for name in folds[0]}
        reply = {"y_true": _as_labels(data.y[rows[order]], plan.setup)}
        reply |= _reply(plan.setup, joined["y_pred"], joined.get("y_score"))
        if data.weight is not None:
            reply["sample_weight"] = data.weight[rows[order]]
        if bias := self._results.selection_bias(self._store.job(job_id)):
            reply["selection_bias"] = bias
        return reply

    def model_file(self, owner: str, job_id: str) -> bytes:
        plan = self._plan(owner, job_id, "refit")
        job = self._store.job(job_id)
        packed, fitted_by = self._stored_model(job)
        try:
            return packed if fitted_by == plan.library_versions else self._refits.model(job, fitted_by)
        except WrongState:
            # The old file is then the only one, and its own version still loads it.
            return packed

    def _stored_model(self, job: Record) -> tuple[bytes, str | None]:
        if job.refit_error and not self._store.has_model(job.id):
            raise WrongState("The winner could not be refitted; the job's notes say why.")
        return self._store.model(job.id)

    def predict(self, owner: str, job_id: str, request: PredictRequest, source: Source) -> Reply:
        plan = self._plan(owner, job_id, "refit")
        setup, model = _with_positive(plan.setup, request), self._model(job_id, plan)
        features = read_new_rows(request, source, setup, known_categories(model))
        try:
            pred, score = predict_in_batches(model, features, setup, request.threshold)
            return _reply(setup, pred, score) | {"notes": source.notes.reply()}
        except ValueError as error:
            raise Invalid.at("/X", f"The model cannot take these rows: {str(error).splitlines()[0][:200]}") from None

    def _model(self, job_id: str, plan: Plan) -> Any:
        with self._lock:
            if job_id in self._models:
                return self._models[job_id][0]
        job = self._store.job(job_id)
        packed, fitted_by = self._stored_model(job)
        if fitted_by != plan.library_versions:
            packed = self._refits.model(job, fitted_by)
        reserve(len(packed))
        with self._loading:
            with self._lock:
                entry = self._models.get(job_id)
            entry = entry or (load_model(packed), min(len(packed), _CACHED_MODEL_BYTES))
            with self._lock:
                self._models[job_id] = entry
        return entry[0]
