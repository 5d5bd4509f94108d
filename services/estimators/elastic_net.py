"""The lasso and the elastic net: each candidate is solved from zero, on rows that were checked and centred once."""

from typing import Any

import numpy as np
from sklearn.utils import check_X_y

from scorewell.services.estimators.entry import Entry
from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.estimators.private import centre
from scorewell.services.inputs.arrays import Floats

# Beyond this width, or with more features than rows, the Gram matrix costs more than it saves.
_MOST_GRAM_FEATURES = 1000
# A tolerance or a penalty below this share of its scale could let rounding decide when the solver stops.
_ABOVE_ROUNDING = 1e-8


class _Centred:
    """A training set as `ElasticNet.fit` hands it to its solver."""

    def __init__(self, model: Any, training: TrainingSet) -> None:
        features, targets = check_X_y(
            training.features, training.targets, order="F", copy=True, y_numeric=True, estimator=model
        )
        n_rows, n_features = features.shape
        weight = None if training.weight is None else training.weight * (n_rows / training.weight.sum())
        self.features, self.targets, self.feature_means, self.target_mean = centre(
            features, targets, weight, fit_intercept=model.fit_intercept
        )
        self._gram: Floats | None = None
        self._least_penalty = 0.0
        if n_features <= min(_MOST_GRAM_FEATURES, n_rows):
            self._gram, self._products = self.features.T @ self.features, self.features.T @ self.targets
            largest_mean_square = np.max(self._gram.diagonal() / n_rows + self.feature_means**2)
            self._least_penalty = _ABOVE_ROUNDING * np.sqrt(largest_mean_square * np.mean(self.targets**2))

    @property
    def n_bytes(self) -> int:
        return sum(part.nbytes for part in (self.features, self.targets, self._gram) if part is not None)

    def precomputed_for(self, model: Any) -> dict[str, Any]:
        """With the Gram matrix, the solver takes the same steps without reading the rows."""
        is_delicate = model.tol < _ABOVE_ROUNDING or model.alpha * model.l1_ratio <= self._least_penalty
        if self._gram is None or is_delicate:
            return {"precompute": False}
        return {"precompute": self._gram, "Xy": self._products}


class ElasticNet(Entry):
    def fit_fold(self, model: Any, training: TrainingSet) -> Any:
        is_plain = training.is_dense and training.features.dtype == np.float64 and training.targets.ndim == 1
        if not is_plain or model.precompute is not False:
            return self.fit(model, training)
        rows = training.derived((ElasticNet, model.fit_intercept), lambda: _Centred(model, training))
        names = ("l1_ratio", "positive", "tol", "max_iter", "random_state", "selection")
        settings = {name: getattr(model, name) for name in names} | rows.precomputed_for(model)
        _, path, _ = model.path(rows.features, rows.targets, alphas=[model.alpha], check_input=False, **settings)
        model.coef_, model.n_features_in_ = path[:, 0], len(path)
        model.intercept_ = rows.target_mean - rows.feature_means @ model.coef_
        return model
