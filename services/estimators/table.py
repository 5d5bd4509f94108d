"""The table of estimators and preprocessors that a search may name. Nothing else is ever built."""

from typing import Any

from scorewell.services.estimators.entry import Entry, Params, Spec, pair
from scorewell.services.estimators.lightgbm import LIGHTGBM
from scorewell.services.estimators.linear import LINEAR
from scorewell.services.estimators.neighbours import NEIGHBOURS
from scorewell.services.estimators.networks import NETWORKS
from scorewell.services.estimators.one_vs_rest import ONE_VS_REST
from scorewell.services.estimators.preprocessors import PREPROCESSING
from scorewell.services.estimators.svm import SVMS
from scorewell.services.estimators.trees import TREES
from scorewell.services.estimators.xgboost import XGBOOST

ESTIMATORS = {
    entry.name: entry
    for entry in (
        *pair(Entry, "sklearn.dummy", "Dummy", takes_sparse=True, takes_several_targets=True, flexibility=0),
        *LINEAR,
        *SVMS,
        *NEIGHBOURS,
        Entry("sklearn.naive_bayes", "GaussianNB", "classifier", less_complex=("var_smoothing",)),
        Entry("sklearn.naive_bayes", "MultinomialNB", "classifier", less_complex=("alpha",), takes_sparse=True),
        Entry("sklearn.naive_bayes", "ComplementNB", "classifier", less_complex=("alpha",), takes_sparse=True),
        Entry("sklearn.naive_bayes", "BernoulliNB", "classifier", less_complex=("alpha",)),
        Entry("sklearn.discriminant_analysis", "LinearDiscriminantAnalysis", "classifier"),
        *TREES,
        *LIGHTGBM,
        *XGBOOST,
        *NETWORKS,
        ONE_VS_REST,
        Entry("sklearn.cluster", "KMeans", "clusterer", more_complex=("n_clusters",), at_most_rows=("n_clusters",)),
    )
}
PREPROCESSORS = {entry.name: entry for entry in PREPROCESSING}
STEPS = ESTIMATORS | PREPROCESSORS


def all_params(spec: Spec) -> Params:
    """A step's parameters, with the defaults of those that it leaves out."""
    params: Params = STEPS[spec["name"]].defaults | spec["params"]
    return params


def build(spec: Spec, seed: int = 0) -> Any:
    entry = STEPS[spec["name"]]
    params = {name: entry.python_value(name, value) for name, value in spec["params"].items()}
    if params.get("estimator") is not None:
        params["estimator"] = build(params["estimator"], seed)
    return entry.build(params, seed)
