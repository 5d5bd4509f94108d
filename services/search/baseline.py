"""The score of a model that ignores the features, on a search's own folds."""

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from scorewell.services.checkpoints import checked
from scorewell.services.search.plan import Baseline
from scorewell.services.training.data import SearchData
from scorewell.services.training.scoring import Outputs, Scored, higher_is_better

_GUESSES = {
    "classifier": {"the commonest class": DummyClassifier},
    # The mean suits squared errors, and the median absolute ones.
    "regressor": {"the mean": DummyRegressor, "the median": lambda: DummyRegressor(strategy="median")},
}


def baseline(data: SearchData, n_folds: int) -> Baseline | None:
    """The best of the trivial guesses by the first score. None where none has a value, as with a correlation."""
    found = []
    for guess, make in _GUESSES[data.setup.role].items():
        scores = [_score(make(), data, fold) for fold in checked(range(n_folds))]
        if None not in scores:
            found.append(Baseline(float(np.mean(np.array(scores))), guess))
    best_of = max if higher_is_better(data.setup.scoring[0]) else min
    return best_of(found, key=lambda each: each.value, default=None)


def _score(model: DummyClassifier | DummyRegressor, data: SearchData, fold: int) -> float | None:
    train, test = data.folds.train_rows(fold), data.folds.test_rows(fold)
    model.fit(np.empty((len(train), 0)), data.targets[train], None if data.weight is None else data.weight[train])
    scores, _ = Scored(data, Outputs(model, np.empty((len(test), 0)), data.setup), test).scores()
    return scores[0]
