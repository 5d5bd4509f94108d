"""Small things that many tests need."""

import json

import numpy as np
import pytest

from schemas import metrics as wire
from services.evaluation import evaluate
from services.inputs.body import parse
from services.inputs.source import Source
from services.limits import Limits
from services.reports.json import dumps
from tests.servers import SHARED_DATA

_MODELS = {
    "classification": (wire.ClassificationRequest, wire.ClassificationBundle),
    "regression": (wire.RegressionRequest, wire.RegressionBundle),
    "clustering": (wire.ClusteringRequest, wire.Bundle),
}


def plain(value):
    """With numpy arrays as lists."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def call(service, request_model, reply_model, body):
    """A service without HTTP around it. Its reply must fit the schema that the API publishes."""
    limits = Limits()
    reply = dumps(service(parse(json.dumps(plain(body)).encode(), request_model, limits), Source(limits)))
    reply_model.model_validate_json(reply)
    return json.loads(reply)


def bundle(task="classification", **body):
    return call(evaluate, *_MODELS[task], body)


def codes(reply):
    return {note["code"] for note in reply["notes"]}


def close(expected, tolerance=1e-9):
    return pytest.approx(expected, rel=tolerance, abs=tolerance)


def digits(expected):
    """Equal to the digits shown, where these are at least six."""
    return pytest.approx(expected, abs=6e-7)


def shared_file(name):
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"{name} is public data that is kept beside the project, in ../shared/data")
    return SHARED_DATA / name


def fold_scores(job, name):
    return np.array([candidate["scores"][name]["folds"] for candidate in job["result"]["candidates"]], float)


def peer_scores(search, name="score", kind="test"):
    return np.column_stack([search.cv_results_[f"split{fold}_{kind}_{name}"] for fold in range(search.n_splits_)])
