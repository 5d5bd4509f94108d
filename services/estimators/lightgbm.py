"""LightGBM."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

from scorewell.services.estimators.boosting import Boosting, n_trees, one_of, real, share, whole
from scorewell.services.estimators.entry import Parameter, Params
from scorewell.services.estimators.inputs import Columns, TrainingSet
from scorewell.services.estimators.private import StrOptions

_PARAMETERS = {
    "boosting_type": one_of("gbdt", "gbdt", "dart", "rf"),
    "num_leaves": whole(31, 2, 2**17),
    # -1 and 0 mean no limit.
    "max_depth": whole(-1, -1),
    "learning_rate": real(0.1, closed="neither"),
    "n_estimators": whole(100, 1),
    "early_stopping_rounds": whole(None, 1),
    "subsample_for_bin": whole(200_000, 1),
    "min_split_gain": real(0.0),
    "min_child_weight": real(0.001),
    "min_child_samples": whole(20, 0),
    "subsample": share(1.0),
    "subsample_freq": whole(0, 0),
    "colsample_bytree": share(1.0),
    "colsample_bynode": share(1.0),
    "reg_alpha": real(0.0),
    "reg_lambda": real(0.0),
    "max_bin": whole(255, 2, 2**16),
    "max_delta_step": real(0.0),
    "path_smooth": real(0.0),
    "extra_trees": Parameter(False, ["boolean"]),
    "cat_smooth": real(10.0),
    "cat_l2": real(10.0),
    "max_cat_to_onehot": whole(4, 1),
    "max_cat_threshold": whole(32, 1),
    "min_data_per_group": whole(100, 1),
    "monotone_constraints": Parameter(None, [list, dict, None]),
    "importance_type": one_of("split", "split", "gain"),
    "random_state": Parameter(None, ["random_state"]),
}
# Left to itself, LightGBM times two ways of building histograms, and its sums may then depend on the machine's load.
_ON_ONE_THREAD = {"n_jobs": 1, "verbose": -1, "force_row_wise": True}


class LightGbm(Boosting):
    kind_parameter = "boosting_type"

    def build(self, params: Params, seed: int) -> Any:
        return self.cls(**{name: value for name, value in params.items() if value is not None}, **_ON_ONE_THREAD)

    def fit_to_columns(self, model: Any, params: Params, columns: Columns) -> None:
        if params.get("monotone_constraints") is not None:
            directions = columns.directions("monotone_constraints", params["monotone_constraints"])
            model.set_params(monotone_constraints=directions)
        if columns.arrive_whole and columns.categories:
            # LightGBM takes these as an argument of `fit`.
            model.category_positions = [position for position, is_so in enumerate(columns.is_category) if is_so]

    def boost(self, model: Any, training: TrainingSet, validation: TrainingSet | None) -> Any:
        options = {
            "sample_weight": training.weight,
            "categorical_feature": getattr(model, "category_positions", "auto"),
        }
        if validation is not None:
            # Unlike its successor eval_y, this takes labels that are words.
            options["eval_set"] = [(validation.features, validation.targets)]
            options["eval_sample_weight"] = None if validation.weight is None else [validation.weight]
            if model.class_weight is not None:
                options["eval_class_weight"] = [model.class_weight]
        return model.fit(training.features, training.targets, **options)

    def best_size(self, stopped_early: Any) -> int:
        return int(stopped_early.best_iteration_)

    def limit_to(self, n_trees: int) -> Params:
        return {"num_iteration": n_trees}

    def cost(self, params: Params) -> float:
        depth = params["max_depth"] or 0
        leaves = min(params["num_leaves"] or 31, 2 ** min(depth, 17) if depth > 0 else math.inf)
        return n_trees(params) * math.sqrt(leaves)


class LightGbmClassifier(LightGbm):
    own_parameters: ClassVar[Mapping[str, Parameter]] = _PARAMETERS | {
        "objective": one_of(None, "binary", "multiclass"),
        "class_weight": Parameter(None, [StrOptions({"balanced"}), dict, None]),
        "is_unbalance": Parameter(False, ["boolean"]),
        "scale_pos_weight": real(1.0, closed="neither"),
        "metric": one_of(
            None, "auc", "average_precision", "binary_logloss", "binary_error", "multi_logloss", "multi_error"
        ),
    }


class LightGbmRegressor(LightGbm):
    own_parameters: ClassVar[Mapping[str, Parameter]] = _PARAMETERS | {
        "objective": one_of(
            None,
            "regression",
            "regression_l1",
            "l1",
            "l2",
            "huber",
            "fair",
            "poisson",
            "quantile",
            "mape",
            "gamma",
            "tweedie",
        ),
        "alpha": real(0.9, closed="neither"),
        "tweedie_variance_power": real(1.5, 1, 2),
        "metric": one_of(None, "l1", "l2", "rmse", "huber", "quantile", "mape", "poisson", "gamma", "tweedie"),
    }


_FACTS: Params = {
    "flexibility": 5,
    "more_complex": ("num_leaves", "max_depth", "n_estimators", "learning_rate"),
    "less_complex": ("min_child_samples", "min_child_weight", "min_split_gain", "reg_alpha", "reg_lambda"),
}
LIGHTGBM = [
    LightGbmClassifier("lightgbm", "LGBMClassifier", "classifier", **_FACTS),
    LightGbmRegressor("lightgbm", "LGBMRegressor", "regressor", **_FACTS),
]
