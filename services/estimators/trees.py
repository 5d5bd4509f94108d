"""scikit-learn's trees, and its ensembles of them."""

import copy
import math
from collections.abc import Iterator
from typing import Any, ClassVar

from scorewell.services.estimators.entry import Entry, Params, pair
from scorewell.services.estimators.inputs import Columns, TrainingSet
from scorewell.services.estimators.private import HISTOGRAM_TREES, Bins

_MODULE = "sklearn.ensemble"
_DEEPEST = 20
# HistGradientBoosting turns early stopping on above this many training rows.
_AUTO_EARLY_STOPPING_ROWS = 10_000
# These parameters of HistGradientBoosting change neither the rows that it bins, nor their weights, nor the bins.
_AFTER_BINNING = frozenset(
    {"learning_rate", "max_iter", "max_leaf_nodes", "max_depth", "min_samples_leaf", "l2_regularization"}
    | {"max_features", "monotonic_cst", "interaction_cst", "n_iter_no_change", "tol"}
)


def _depth(params: Params) -> int:
    return int(min(params["max_depth"] or _DEEPEST, _DEEPEST))


class Tree(Entry):
    ability_parameters: ClassVar[tuple[str, ...]] = ("splitter", "monotonic_cst")

    def fit_to_columns(self, model: Any, params: Params, columns: Columns) -> None:
        if params.get("monotonic_cst") is not None:
            model.monotonic_cst = columns.directions("monotonic_cst", params["monotonic_cst"])

    def cost(self, params: Params) -> float:
        return _depth(params)


class Ensemble(Tree):
    """Its first members are the smaller ensemble, since they draw the same random numbers.

    That holds with early stopping too, which stops at the same member whatever the limit.
    """

    ability_parameters: ClassVar[tuple[str, ...]] = ("loss", "monotonic_cst")
    predicts_likeliest = True
    size_parameter: ClassVar[str] = "n_estimators"
    # The fitted attributes that have an item for each member.
    member_lists: ClassVar[tuple[str, ...]] = ("estimators_",)

    def cost(self, params: Params) -> float:
        return float(params[self.size_parameter] * _depth(params))

    def shared_parameters(self, params: Params) -> tuple[str, ...]:
        return (self.size_parameter,)

    def fit_shared(self, models: list[Any], training: TrainingSet) -> Iterator[Any]:
        sizes = [getattr(model, self.size_parameter) for model in models]
        largest = self.fit_fold(copy.copy(models[sizes.index(max(sizes))]), training)
        for size in sizes:
            smaller = copy.copy(largest)
            setattr(smaller, self.size_parameter, size)
            for name in self.member_lists:
                setattr(smaller, name, getattr(largest, name)[:size])
            yield smaller


class AdaBoost(Ensemble):
    ability_parameters = ("estimator",)
    member_lists = ("estimators_", "estimator_weights_")

    def cost(self, params: Params) -> float:
        return float(params["n_estimators"])


class HistogramBoosting(Ensemble):
    ability_parameters = ("loss", "monotonic_cst", "interaction_cst")
    size_parameter = "max_iter"
    member_lists = (HISTOGRAM_TREES,)

    def weighted_classes(self, labels: list[Any]) -> list[Any]:
        # It numbers the classes before it reads their weights.
        return list(range(len(labels)))

    def for_dependent_rows(self, params: Params, n_rows: int) -> Params:
        stops_by_itself = n_rows > _AUTO_EARLY_STOPPING_ROWS and "early_stopping" not in params
        return {"early_stopping": False} if stops_by_itself else {}

    def native_categories(self, params: Params) -> int:
        return int((self.defaults | params)["max_bins"])

    def fit_to_columns(self, model: Any, params: Params, columns: Columns) -> None:
        super().fit_to_columns(model, params, columns)
        if not columns.categories:
            return
        if isinstance(params.get("interaction_cst"), list):
            raise ValueError("interaction_cst cannot name columns of a table that has categories.")
        if columns.arrive_whole:
            model.categorical_features = columns.is_category

    def fit_fold(self, model: Any, training: TrainingSet) -> Any:
        """The rows are binned once."""
        if model.random_state is None:
            # Each fit then holds out other rows.
            return self.fit(model, training)
        binning = {name: value for name, value in model.get_params().items() if name not in _AFTER_BINNING}
        with training.derived((self.name, repr(binning)), Bins).lent_to(model):
            return self.fit(model, training)

    def cost(self, params: Params) -> float:
        return super().cost(params) * math.log2(params["max_leaf_nodes"] or 1000)


_SIZES = ("max_depth", "max_leaf_nodes", "n_estimators", "max_iter", "learning_rate")
_RESTRAINTS = ("min_samples_leaf", "min_samples_split", "min_impurity_decrease", "ccp_alpha", "l2_regularization")
_OF_TREES: Params = {"flexibility": 2, "more_complex": _SIZES, "less_complex": _RESTRAINTS}
_OF_ENSEMBLES = _OF_TREES | {"flexibility": 5}
TREES = [
    *pair(Tree, "sklearn.tree", "DecisionTree", **_OF_TREES),
    *pair(Ensemble, _MODULE, "RandomForest", **_OF_ENSEMBLES),
    *pair(Ensemble, _MODULE, "ExtraTrees", **_OF_ENSEMBLES),
    *pair(Ensemble, _MODULE, "GradientBoosting", takes_sparse=True, needs_two_classes=True, **_OF_ENSEMBLES),
    *pair(HistogramBoosting, _MODULE, "HistGradientBoosting", **_OF_ENSEMBLES),
    *pair(AdaBoost, _MODULE, "AdaBoost", **_OF_ENSEMBLES),
]
