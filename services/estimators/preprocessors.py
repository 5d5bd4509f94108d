"""The steps that may come before an estimator."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from scorewell.services.estimators.entry import Entry, Parameter, Params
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


PREPROCESSING = [
    Entry(_MODULE, "StandardScaler", "preprocessor"),
    Entry(_MODULE, "MinMaxScaler", "preprocessor", tuples=("feature_range",)),
    Entry(_MODULE, "MaxAbsScaler", "preprocessor"),
    Entry(_MODULE, "RobustScaler", "preprocessor", tuples=("quantile_range",)),
    Entry("sklearn.impute", "SimpleImputer", "preprocessor", fills_gaps=True),
    Entry(_MODULE, "Normalizer", "preprocessor"),
    Entry(_MODULE, "Binarizer", "preprocessor"),
    Entry("sklearn.decomposition", "PCA", "preprocessor", more_complex=("n_components",)),
    Entry(_MODULE, "PolynomialFeatures", "preprocessor", tuples=("degree",), more_complex=("degree",)),
    SelectKBest("sklearn.feature_selection", "SelectKBest", "preprocessor", more_complex=("k",)),
]
