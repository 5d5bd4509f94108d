"""A metric's value says itself how far it can be trusted."""

import numpy as np
import pytest

from scorewell.services.metrics.values import Status
from tests.helpers import METRICS, answer

NO_ALARMS = {"y_true": [1, 0, 0], "y_pred": [0, 0, 0]}
ABSENT_CLASS = {"y_true": [0, 1], "y_score": [[0.6, 0.3, 0.1], [0.2, 0.7, 0.1]], "labels": [0, 1, 2]}


@pytest.mark.parametrize(
    ("body", "name", "status", "number", "comparable", "reason"),
    [
        (NO_ALARMS, "recall", Status.MEASURED, 0, 0, None),
        (NO_ALARMS, "precision", Status.STAND_IN, 0, None, "zero_division"),
        (NO_ALARMS | {"zero_division": 1}, "precision", Status.STAND_IN, 1, None, "zero_division"),
        (NO_ALARMS | {"zero_division": "exclude"}, "precision", Status.UNDEFINED, None, None, "zero_division"),
        (NO_ALARMS, "precision_macro", Status.MEASURED, 1 / 3, 1 / 3, None),
        (NO_ALARMS, "positive_likelihood_ratio", Status.UNDEFINED, None, None, "zero_denominator"),
        (ABSENT_CLASS, "roc_auc_ovr", Status.PARTIAL, 1, 1, "absent_class"),
    ],
)
def test_a_value_carries_its_status(body, name, status, number, comparable, reason):
    value = answer("classification", body | {"metrics": [name]}).findings.overall.values[name]
    assert value.status is status
    assert value.number == number
    assert value.comparable == comparable
    assert (value.reason.code if value.reason else None) == reason


def test_a_formula_takes_a_batch_of_weights():
    rows = answer("classification", {"y_true": [1, 1, 0], "y_pred": [1, 0, 0]}).findings.rows
    batch = rows.reweighted(np.array([[1.0, 1, 1], [3, 1, 1]]))
    assert METRICS["recall"].formula(batch).tolist() == [0.5, 0.75]
