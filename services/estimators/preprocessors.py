"""The steps that may come before an estimator."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from scorewell.services.estimators.entry import Conflict, Entry, FitSize, Parameter, Params
from scorewell.services.estimators.private import StrOptions

_MODULE = "sklearn.preprocessing"
_SEEDED_FUNCTIONS = {"mutual_info_classif", "mutual_info_regression"}
_SCORE_FUNCTIONS = {"f_classif", "f_regression", "chi2", "r_regression", *_SEEDED_FUNCTIONS}


class SelectKBest(Entry):
    own_parameters: ClassVar[Mapping[str, Parameter]] = {
        "score_func": Parameter("f_classif", [StrOptions(_SCORE_FUNCTIONS)])
    }

    def build(self, params: Params, seed: int) -> Any:
        name = (self.defaults | params)["score_func"]
        function = getattr(import_module(self.module), name)
        if name in _SEEDED_FUNCTIONS:
            function = partial(function, random_state=seed)
        return self.cls(**params | {"score_func": function})

    def n_outputs(self, params: Params, n_features: int) -> int | None:
        return n_features if params["k"] == "all" else min(int(params["k"]), n_features)


class Pca(Entry):
    def obstacle(self, params: Params, size: FitSize) -> Conflict | None:
        wanted = params.get("n_components")
        if isinstance(wanted, int) and size.n_features is not None and wanted > size.n_features:
            detail = f"n_components of PCA is {wanted:,}, but it gets only {size.n_features:,} features."
            return Conflict("n_components", detail)
        return super().obstacle(params, size)

    def n_outputs(self, params: Params, n_features: int) -> int | None:
        return params["n_components"] if isinstance(params["n_components"], int) else n_features


class Imputer(Entry):
    def n_outputs(self, params: Params, n_features: int) -> int | None:
        return 2 * n_features if params["add_indicator"] else n_features


class Polynomial(Entry):
    def n_outputs(self, params: Params, n_features: int) -> int | None:
        return None


PREPROCESSING = [
    Entry(_MODULE, "StandardScaler", "preprocessor"),
    Entry(_MODULE, "MinMaxScaler", "preprocessor", tuples=("feature_range",)),
    Entry(_MODULE, "MaxAbsScaler", "preprocessor"),
    Entry(_MODULE, "RobustScaler", "preprocessor", tuples=("quantile_range",)),
    Imputer("sklearn.impute", "SimpleImputer", "preprocessor", fills_gaps=True),
    Entry(_MODULE, "Normalizer", "preprocessor"),
    Entry(_MODULE, "Binarizer", "preprocessor"),
    Pca("sklearn.decomposition", "PCA", "preprocessor", at_most_rows=("n_components",), more_complex=("n_components",)),
    Polynomial(_MODULE, "PolynomialFeatures", "preprocessor", tuples=("degree",), more_complex=("degree",)),
    SelectKBest("sklearn.feature_selection", "SelectKBest", "preprocessor", more_complex=("k",)),
]
