"""Failures that can be foreseen without fitting, so that they are refused before a job queues."""

import numpy as np
from sklearn.utils import get_tags

from scorewell.schemas.search import SearchRequest
from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid, pointer_to, unknown
from scorewell.services.families.choosing import SYNONYMS, obstacle, refuse_idle_options
from scorewell.services.inputs.arrays import Indices
from scorewell.services.limits import Limits
from scorewell.services.metrics.rows import Rows
from scorewell.services.search.estimators import ESTIMATORS
from scorewell.services.search.grid import Candidate
from scorewell.services.search.pipeline import Encoding, estimator, takes_weights
from scorewell.services.search.problem import Problem, Setup
from scorewell.services.search.scoring import SCORES, rows_of, value_of

# These depend on which mistakes a model makes, so only its true classes can be checked beforehand.
_LIKELIHOOD_RATIOS = ("positive_likelihood_ratio", "negative_likelihood_ratio", "npv")
_PARAMETERS_THAT_CHANGE_ABILITIES = ("loss", "probability", "estimator", "penalty", "splitter", "monotonic_cst")


def _stand_in(problem: Problem, rows: Indices) -> Rows:
    """The rows with a perfect model's outputs. A score that has no value even then has none for any model."""
    setup, true = problem.setup, problem.y[rows]
    weight = None if problem.weight is None else problem.weight[rows]
    if weight is not None and not weight.any():
        raise Invalid.at("/sample_weight", "In one fold, every test row has weight 0.")
    if setup.role == "regressor":
        return rows_of(setup, true, np.where(true > 0, true, 1), weight)
    size = len(setup.labels or ())
    score = np.broadcast_to(1 / size, (len(true), size))
    return rows_of(setup, true, true, weight, score, True)


def check_scores(request: SearchRequest, problem: Problem) -> None:
    setup, first = problem.setup, _stand_in(problem, problem.folds.test_rows(0))
    pointers = [
        pointer_to("/scoring", i) if isinstance(request.scoring, list) else "/scoring"
        for i in range(len(setup.scoring))
    ]
    for name, pointer in zip(setup.scoring, pointers, strict=True):
        if name not in SCORES:
            raise Invalid.at(pointer, unknown("score", name, SCORES, SYNONYMS))
        compares_partitions = SCORES[name].family == "clustering" and first.task in ("binary", "multiclass")
        if not compares_partitions and (reason := obstacle(SCORES[name], first)):
            raise Invalid.at(pointer, reason)
        if SCORES[name].family == "clustering" and problem.weight is not None and np.any(problem.weight % 1):
            raise Invalid.at("/sample_weight", f"{name} counts pairs of rows, so weights must be whole numbers.")
    refuse_idle_options(request.scoring_params, [SCORES[name] for name in setup.scoring], pointer="/scoring_params")
    for fold in checked(range(len(problem.folds))):
        rows = _stand_in(problem, problem.folds.test_rows(fold))
        for name, pointer in zip(setup.scoring, pointers, strict=True):
            stand_in = SCORES["matthews_corrcoef" if SCORES[name].name in _LIKELIHOOD_RATIOS else name]
            if reason := value_of(stand_in, rows)[1]:
                plain = "neg_mean_absolute_error" if setup.role == "regressor" else "accuracy"
                raise Invalid.at(
                    pointer,
                    f"{name} has no value on test fold {fold} ({len(rows):,} rows): {reason.rstrip('.')}. "
                    f"Use fewer or stratified folds, or a score such as {plain}.",
                )


def check_candidates(candidates: list[Candidate], problem: Problem, limits: Limits) -> None:
    """What none of the candidates can do. One that fails alone carries its own error in the result."""
    for candidate in candidates if problem.setup.columns else ():
        _check_constraints(candidate, problem.setup)
    kinds = {
        repr([candidate.steps[-1]["params"].get(name) for name in _PARAMETERS_THAT_CHANGE_ABILITIES]): candidate
        for candidate in candidates
    }
    objections = [_objection(candidate, problem) for candidate in checked(kinds.values())]
    if all(objections):
        raise Invalid.at(*objections[0])  # type: ignore[misc]
    encoding, columns = Encoding.choose(candidates[0].steps, problem.setup), problem.setup.columns
    if columns and not encoding.sparse and not encoding.native_categories:
        width = sum(column.n_categories or 1 for column in columns)
        limits.check("max_cells", width * len(problem.y), "/X", "cells once one-hot encoded")


def _check_constraints(candidate: Candidate, setup: Setup) -> None:
    """Constraints go by position, which encoding a table's categories changes."""
    params, encoded = candidate.steps[-1]["params"], any(column.kind != "number" for column in setup.columns or ())
    if params.get("monotonic_cst") is not None and (
        len(candidate.steps) > 1 or (encoded and not Encoding.choose(candidate.steps, setup).native_categories)
    ):
        raise Invalid.at(
            "/estimator/params", "monotonic_cst cannot follow columns through one-hot encoding or preprocessing."
        )
    if encoded and isinstance(params.get("interaction_cst"), list):
        raise Invalid.at("/estimator/params", "interaction_cst cannot name columns of a table that has categories.")


def _objection(candidate: Candidate, problem: Problem) -> tuple[str, str] | None:
    name = candidate.steps[-1]["name"]
    try:
        model = estimator(candidate.steps[-1], Encoding.choose(candidate.steps, problem.setup), problem.setup)
    except ValueError as error:
        return "/estimator/params", str(error)
    if problem.weight is not None and not takes_weights(model):
        return "/sample_weight", f"{name} cannot be fitted with weights."
    tags = get_tags(model)
    tagged = tags.classifier_tags.multi_label if tags.classifier_tags else tags.target_tags.multi_output
    if problem.y.ndim == 2 and not (tagged or ESTIMATORS[name].several_targets):
        advice = " Wrap it in OneVsRestClassifier." if tags.classifier_tags else ""
        return "/y", f"{name} takes one target a row.{advice}"
    for score in problem.setup.scoring:
        if SCORES[score].needs == "probabilities" and not hasattr(model, "predict_proba"):
            advice = "Set probability to true" if name == "SVC" else "Choose one that does"
            return (
                "/scoring",
                f"{score} needs probabilities, which this {name} does not give. {advice}, or use roc_auc.",
            )
    return None
