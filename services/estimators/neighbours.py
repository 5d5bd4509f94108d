"""Nearest neighbours, with one query for every k.

The first k of the nearest neighbours are the k nearest, unless the k-th ties with the next. Which of the tied
ones scikit-learn picks depends on k, so those rows are asked again with that k.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from scorewell.services.estimators import private
from scorewell.services.estimators.entry import Entry, Params, pair
from scorewell.services.estimators.inputs import TrainingSet

# Distances closer than this, relative to their scale, may be a tie blurred by rounding.
_TIE = 1e-10
# The test for ties knows how these distances round.
_KNOWN_METRICS = ("minkowski", "euclidean", "l2", "manhattan", "l1", "chebyshev")


class _Queries:
    def __init__(self, widest: Any, train: Any) -> None:
        self._widest, self._train = widest, train
        self._answers: dict[int, Any] = {}

    def nearest(self, model: Any, rows: Any) -> tuple[Any, Any]:
        if id(rows) not in self._answers:
            distances, indices = self._widest.kneighbors(rows)
            brute = private.searches_by_brute_force(self._widest)
            # Brute force expands the square, so it rounds at the scale of the rows rather than of the distance.
            scale = np.square(distances[:, 1:])
            if brute:
                scale += np.square(rows).sum(1, keepdims=True)
            tied = np.diff(np.square(distances)) <= _TIE * scale
            # It also rounds by a row's place in its block, unless all values are whole numbers.
            by_row = not brute or not (np.any(rows % 1) or np.any(self._train % 1))
            self._answers[id(rows)] = distances, indices, tied, by_row
        distances, indices, tied, by_row = self._answers[id(rows)]
        k = model.n_neighbors
        distances, indices, again = distances[:, :k].copy(), indices[:, :k].copy(), tied[:, k - 1]
        if again.any():
            again = again if by_row else slice(None)
            distances[again], indices[again] = self._widest.kneighbors(rows[again], k)
        return distances, indices


def _answering_from(queries: _Queries, fitted: Any, model: Any) -> Any:
    view = copy.copy(fitted)
    view.n_neighbors, view.weights = model.n_neighbors, model.weights
    private.predict_through_kneighbors(view)

    def kneighbors(rows: Any, return_distance: bool = True) -> Any:
        distances, indices = queries.nearest(model, rows)
        return (distances, indices) if return_distance else indices

    view.kneighbors = kneighbors
    return view


class Neighbours(Entry):
    unbounded = ("p",)

    def shared_parameters(self, params: Params) -> tuple[str, ...]:
        is_exact = params["n_neighbors"] is not None and params["metric"] in _KNOWN_METRICS
        return ("n_neighbors", "weights") if is_exact else ()

    def can_share_on(self, training: TrainingSet) -> bool:
        return training.is_dense

    def fit_shared(self, models: list[Any], training: TrainingSet) -> Iterator[Any]:
        # From half of the rows up, scikit-learn changes its search algorithm, and with it how ties fall.
        limit = len(training.targets) // 2 - 1
        widest = copy.copy(models[0])
        widest.n_neighbors = max((model.n_neighbors for model in models if model.n_neighbors < limit), default=0) + 1
        queries = _Queries(self.fit(widest, training), training.features)
        for model in models:
            yield _answering_from(queries, widest, model) if model.n_neighbors < limit else self.fit(model, training)

    def row_width(self, model: Any, n_classes: int) -> int:
        # Each neighbour has a vote.
        return int(model.n_neighbors)

    def n_kept_rows(self, model: Any) -> int:
        return int(model.n_samples_fit_)


NEIGHBOURS = pair(
    Neighbours,
    "sklearn.neighbors",
    "KNeighbors",
    flexibility=3,
    less_complex=("n_neighbors",),
    at_most_rows=("n_neighbors",),
)
