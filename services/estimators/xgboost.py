"""XGBoost."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from scorewell.services.estimators.boosting import Boosting, n_trees, one_of, real, share, whole
from scorewell.services.estimators.entry import Parameter, Params
from scorewell.services.estimators.inputs import Columns, TrainingSet

_PARAMETERS = {
    "booster": one_of("gbtree", "gbtree", "dart"),
    "tree_method": one_of("hist", "auto", "hist", "approx", "exact"),
    "grow_policy": one_of("depthwise", "depthwise", "lossguide"),
    # 0 means no limit.
    "max_depth": whole(6, 0),
    "max_leaves": whole(0, 0),
    "max_bin": whole(256, 2, 2**16),
    "learning_rate": real(0.3, closed="neither"),
    "n_estimators": whole(100, 1),
    "early_stopping_rounds": whole(None, 1),
    "gamma": real(0.0),
    "min_child_weight": real(1.0),
    "max_delta_step": real(0.0),
    "subsample": share(1.0),
    "colsample_bytree": share(1.0),
    "colsample_bylevel": share(1.0),
    "colsample_bynode": share(1.0),
    "reg_alpha": real(0.0),
    "reg_lambda": real(1.0),
    "base_score": real(None, -math.inf, closed="neither"),
    "num_parallel_tree": whole(1, 1),
    "max_cat_to_onehot": whole(4, 1),
    "max_cat_threshold": whole(64, 1),
    "enable_categorical": Parameter(False, ["boolean"]),
    "monotone_constraints": Parameter(None, [list, dict, None]),
    "importance_type": one_of(None, "gain", "weight", "cover", "total_gain", "total_cover"),
    "random_state": Parameter(None, ["random_state"]),
}


class _Labelled:
    """A classifier that was fitted on the numbers of its classes, giving their labels."""

    def __init__(self, model: Any, classes: Any) -> None:
        self.model, self.classes_ = model, classes

    def predict_proba(self, rows: Any, **limit: Any) -> Any:
        return self.model.predict_proba(rows, **limit)

    def predict(self, rows: Any, **limit: Any) -> Any:
        return self.classes_[self.model.predict(rows, **limit)]


class XgBoost(Boosting):
    kind_parameter = "booster"

    def build(self, params: Params, seed: int) -> Any:
        given = {name: value for name, value in params.items() if value is not None}
        if isinstance(given.get("monotone_constraints"), list):
            given["monotone_constraints"] = tuple(given["monotone_constraints"])
        return self.cls(**given, n_jobs=1, verbosity=0)

    def native_categories(self, params: Params) -> int:
        return 0 if params.get("tree_method") == "exact" else super().native_categories(params)

    def fit_to_columns(self, model: Any, params: Params, columns: Columns) -> None:
        if params.get("monotone_constraints") is not None:
            directions = columns.directions("monotone_constraints", params["monotone_constraints"])
            model.monotone_constraints = tuple(directions)
        if columns.arrive_whole and columns.categories:
            model.enable_categorical = True
            model.feature_types = ["c" if is_category else "q" for is_category in columns.is_category]

    def boost(self, model: Any, training: TrainingSet, validation: TrainingSet | None) -> Any:
        options: Params = {"sample_weight": training.weight, "verbose": False}
        if validation is not None:
            options["eval_set"] = [(validation.features, validation.targets)]
            options["sample_weight_eval_set"] = None if validation.weight is None else [validation.weight]
        return model.fit(training.features, training.targets, **options)

    def best_size(self, stopped_early: Any) -> int:
        return int(stopped_early.best_iteration) + 1

    def limit_to(self, n_trees: int) -> Params:
        return {"iteration_range": (0, n_trees)}

    def cost(self, params: Params) -> float:
        depth = 6 if params["max_depth"] is None else min(params["max_depth"] or 12, 12)
        return n_trees(params) * math.sqrt(2**depth)


class XgBoostClassifier(XgBoost):
    """XGBoost takes only the classes 0, 1, 2 and so on."""

    own_parameters: ClassVar[Mapping[str, Parameter]] = _PARAMETERS | {
        "objective": one_of("binary:logistic", "binary:logistic", "multi:softprob"),
        "scale_pos_weight": real(1.0, closed="neither"),
        "eval_metric": one_of(None, "logloss", "error", "auc", "aucpr", "mlogloss", "merror"),
    }

    def boost(self, model: Any, training: TrainingSet, validation: TrainingSet | None) -> Any:
        classes = np.unique(training.targets)
        if training.targets.ndim == 2 or (classes.dtype.kind == "i" and classes.tolist() == list(range(len(classes)))):
            return super().boost(model, training, validation)

        def numbered(rows: TrainingSet) -> TrainingSet:
            return replace(rows, targets=np.searchsorted(classes, rows.targets))

        return _Labelled(super().boost(model, numbered(training), validation and numbered(validation)), classes)

    def best_size(self, stopped_early: Any) -> int:
        return super().best_size(stopped_early.model if isinstance(stopped_early, _Labelled) else stopped_early)

    def fit_final(self, model: Any, training: TrainingSet) -> Any:
        from sklearn.ensemble import VotingClassifier
        from sklearn.frozen import FrozenEstimator

        fitted = super().fit_final(model, training)
        if not isinstance(fitted, _Labelled):
            return fitted
        # A vote of one turns the numbers back into labels, and loads without any class of ours.
        vote = VotingClassifier([("xgbclassifier", FrozenEstimator(fitted.model))], voting="soft")
        return vote.fit(training.features, training.targets)


class XgBoostRegressor(XgBoost):
    own_parameters: ClassVar[Mapping[str, Parameter]] = _PARAMETERS | {
        "objective": one_of(
            "reg:squarederror",
            *("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror", "reg:pseudohubererror"),
            *("reg:quantileerror", "reg:gamma", "reg:tweedie", "reg:logistic", "count:poisson"),
        ),
        "quantile_alpha": real(None, 0, 1, "neither"),
        "huber_slope": real(1.0, closed="neither"),
        "tweedie_variance_power": real(1.5, 1, 2),
        "eval_metric": one_of(None, "rmse", "rmsle", "mae", "mape", "mphe", "poisson-nloglik", "gamma-deviance"),
    }


_FACTS: Params = {
    "takes_several_targets": True,
    "flexibility": 5,
    "more_complex": ("max_depth", "max_leaves", "n_estimators", "learning_rate"),
    "less_complex": ("min_child_weight", "gamma", "reg_alpha", "reg_lambda"),
}
XGBOOST = [
    XgBoostClassifier("xgboost", "XGBClassifier", "classifier", **_FACTS),
    XgBoostRegressor("xgboost", "XGBRegressor", "regressor", **_FACTS),
]
