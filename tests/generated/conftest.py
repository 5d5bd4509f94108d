import pytest

from scorewell.app import examples
from tests.helpers import QUICK

# A double holds the first and not the second.
EVEN, ODD = 2**53, 2**53 + 1
_REGRESSION_MODELS = {"a": {"y_pred": [[1, 2], [2, 4], [4, 4]]}, "b": {"y_pred": [[1.5, 2], [2, 3], [3, 7]]}}
_SLICES = {"age": [20, 30] * 2, "dose": [1.5, 2.5] * 2, "code": ["007", "true"] * 2, "new": [True, False] * 2}
_MANY_CLASSES = list(range(2001))
# The type of the reply, the path, and requests by what their replies hold.
_COMPUTATIONS = [
    (
        "ClassificationBundle",
        "/metrics/classification",
        examples.CLASSIFICATION
        | examples.OVER_TIME
        | {
            "long labels": {"y_true": [EVEN, ODD, -ODD], "y_pred": [EVEN, ODD, -ODD]},
            "long confusions": {"y_true": [EVEN, ODD, -ODD], "y_pred": [ODD, ODD, -ODD]},
            "text like other types": {"y_true": ["007", "1", "true"], "y_pred": ["1", "1", "true"]},
            "boolean labels": {"y_true": [True, False], "y_score": [0.5000000001, 0.5]},
            "null label": {"y_true": ["a", "a"], "y_score": [0.2, 0.9], "pos_label": "a"},
            "null metrics": {"y_true": [1, 1], "y_score": [0.2, 0.9], "confidence": 0.9, "slices": {"by": ["a", None]}},
            "slices of each type": {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.6, 0.4, 0.9], "slices": _SLICES},
            "long slice values": {"y_true": [0, 1], "y_pred": [0, 1], "slices": {"id": [EVEN, ODD]}},
            "multilabel": {"y_true": [[0, 1], [1, 1], [1, 0]], "y_pred": [[0, 1], [1, 0], [1, 0]]},
            "confusion cells": {"y_true": _MANY_CLASSES, "y_pred": _MANY_CLASSES},
        },
    ),
    ("RegressionBundle", "/metrics/regression", examples.REGRESSION),
    ("ForecastBundle", "/metrics/forecast", examples.FORECAST),
    ("Bundle", "/metrics/clustering", examples.CLUSTERING),
    ("Splits", "/splits", examples.SPLITS),
    (
        "Comparisons",
        "/compare",
        examples.COMPARE
        | {"slices": examples.COMPARE["Two models"] | {"slices": {"dose": [1.5, 2.5, None] * 4}}}
        | {"regression": {"task": "regression", "y_true": [[1, 2], [2, 3], [3, 5]], "models": _REGRESSION_MODELS}},
    ),
    ("Gate", "/gate", examples.GATE),
    ("ThresholdChoice", "/thresholds", examples.THRESHOLDS),
]


@pytest.fixture(scope="session")
def replies(server):
    """Real replies by the name of a file, which starts with their type."""
    found = {
        f"{kind}.{name}.json": server.post(path, body)
        for kind, path, bodies in _COMPUTATIONS
        for name, body in bodies.items()
    }
    assert found["ClassificationBundle.confusion cells.json"]["confusion_cells"]
    assert None in found["ClassificationBundle.null label.json"]["labels"]
    assert None in found["ClassificationBundle.null metrics.json"]["metrics"].values()
    several_outputs = {"X": QUICK["X"], "y": QUICK["X"], "estimator": {"name": "Ridge"}, "return_predictions": True}
    for name, body in (examples.SEARCH | {"several outputs": several_outputs}).items():
        job = found[f"Job.{name}.json"] = server.search(body)
        found[f"OutOfFold.{name}.json"] = server.get(f"/search/{job['id']}/predictions")
    return found | {"Catalog.json": server.get("/catalog"), "Problem.json": server.post("/splits", {}, 422)}
