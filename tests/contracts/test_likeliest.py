"""Classes read from an ensemble's probabilities, against its own `predict`, on rows with many ties."""

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

from scorewell.services.estimators.table import ESTIMATORS
from scorewell.services.training.batches import predict_in_batches
from scorewell.services.training.data import Setup

NAMES = [name for name, entry in ESTIMATORS.items() if entry.predicts_likeliest and entry.role == "classifier"]


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("n_classes", "positive"), [(2, 0), (2, 1), (2, None), (3, None)])
@pytest.mark.parametrize("signal", [0, 1])
def test_equals_predict(name, n_classes, positive, signal):
    rng, entry, labels = np.random.default_rng(0), ESTIMATORS[name], list(range(n_classes))
    y = np.tile(labels, 30)
    # Without a signal, every class is as likely as the others. AdaBoost refuses such rows.
    X = (signal or "Ada" in name) * (y[:, None] + rng.normal(size=(len(y), 2)))
    model = make_pipeline(entry.cls(**{entry.size_parameter: 2}, random_state=0)).fit(X, y)
    setup = Setup("classifier", labels, False, positive, [], {}, False, 0, None, 2, False, [])
    new = rng.normal(1, 2, size=(200, 2))
    for rows in (new, pl.DataFrame(new)):
        pred, _ = predict_in_batches(model, rows, setup, None)
        assert pred.tolist() == model.predict(new).tolist()
