"""Failures that can be foreseen without fitting, so that they are refused before a job queues."""

import numpy as np
from sklearn.utils import get_tags

from scorewell.schemas.search import SearchRequest
from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid, pointer_to, unknown
from scorewell.services.families.choosing import all_synonyms, refuse_idle_options
from scorewell.services.inputs.arrays import Indices
from scorewell.services.limits import Limits
from scorewell.services.metrics.rows import Rows
from scorewell.services.search.trials import Candidate
from scorewell.services.training.data import SearchData
from scorewell.services.training.pipeline import Encoding, estimator, takes_weights
from scorewell.services.training.scoring import SCORES, counts_pairs, rows_of, score_obstacle, value_of

# These depend on which mistakes a model makes, so only its true classes can be checked beforehand.
_LIKELIHOOD_RATIOS = ("positive_likelihood_ratio", "negative_likelihood_ratio", "npv")


def _stand_in(data: SearchData, rows: Indices) -> Rows:
    """The rows with a perfect model's outputs. A score that has no value even then has none for any model."""
    setup, true = data.setup, data.y[rows]
    weight = None if data.weight is None else data.weight[rows]
    if weight is not None and not weight.any():
        raise Invalid.at("/sample_weight", "In one fold, every test row has weight 0.")
    if setup.role == "regressor":
        return rows_of(setup, true, np.where(true > 0, true, 1), weight)
    size = len(setup.labels or ())
    score = np.broadcast_to(1 / size, (len(true), size))
    return rows_of(setup, true, true, weight, score, True)


def check_scores(request: SearchRequest, data: SearchData) -> None:
    setup, first = data.setup, _stand_in(data, data.folds.test_rows(0))
    pointers = [
        pointer_to("/scoring", i) if isinstance(request.scoring, list) else "/scoring"
        for i in range(len(setup.scoring))
    ]
    for name, pointer in zip(setup.scoring, pointers, strict=True):
        if name not in SCORES:
            raise Invalid.at(pointer, unknown("score", name, SCORES, all_synonyms()))
        if reason := score_obstacle(SCORES[name], first):
            raise Invalid.at(pointer, reason)
        if counts_pairs(SCORES[name]) and data.weight is not None and np.any(data.weight % 1):
            raise Invalid.at("/sample_weight", f"{name} counts pairs of rows, so weights must be whole numbers.")
    refuse_idle_options(request.scoring_params, [SCORES[name] for name in setup.scoring], pointer="/scoring_params")
    for fold in checked(range(len(data.folds))):
        rows = _stand_in(data, data.folds.test_rows(fold))
        for name, pointer in zip(setup.scoring, pointers, strict=True):
            stand_in = SCORES["matthews_corrcoef" if SCORES[name].name in _LIKELIHOOD_RATIOS else name]
            if reason := value_of(stand_in, rows)[1]:
                plain = "neg_mean_absolute_error" if setup.role == "regressor" else "accuracy"
                raise Invalid.at(
                    pointer,
                    f"{name} has no value on test fold {fold} ({len(rows):,} rows): {reason.rstrip('.')}. "
                    f"Use fewer or stratified folds, or a score such as {plain}.",
                )


def check_candidates(candidates: list[Candidate], data: SearchData, limits: Limits, pointer: str) -> None:
    """What none of one estimator's candidates can do. One that fails alone carries its own error in the result."""
    kinds = {_abilities_key(candidate): candidate for candidate in candidates}
    objections = [_objection(candidate, data, pointer) for candidate in checked(kinds.values())]
    if objections[0] is not None and all(objections):
        raise Invalid.at(*objections[0])
    encoding, columns = Encoding.choose(candidates[0].steps, data.setup), data.setup.columns
    if columns and not encoding.sparse and not encoding.native_categories:
        width = sum(column.n_categories or 1 for column in columns)
        limits.check("max_cells", width * len(data.y), "/X", "cells once one-hot encoded")


def _abilities_key(candidate: Candidate) -> str:
    params = candidate.steps[-1]["params"]
    return repr([params.get(name) for name in candidate.entry.ability_parameters])


def _objection(candidate: Candidate, data: SearchData, pointer: str) -> tuple[str, str] | None:
    entry = candidate.entry
    try:
        model = estimator(
            candidate.steps, Encoding.choose(candidate.steps, data.setup), data.setup, data.setup.n_features
        )
    except ValueError as error:
        return f"{pointer}/params", str(error)
    if data.weight is not None and not takes_weights(model):
        return "/sample_weight", f"{entry.name} cannot be fitted with weights."
    tags = get_tags(model)
    tagged = tags.classifier_tags.multi_label if tags.classifier_tags else tags.target_tags.multi_output
    if data.y.ndim == 2 and not (tagged or entry.takes_several_targets):
        advice = " Wrap it in OneVsRestClassifier." if tags.classifier_tags else ""
        return "/y", f"{entry.name} takes one target a row.{advice}"
    for score in data.setup.scoring:
        if SCORES[score].needs == "probabilities" and not hasattr(model, "predict_proba"):
            advice = f"{entry.how_to_get_probabilities}, or use roc_auc."
            return "/scoring", f"{score} needs probabilities, which this {entry.name} does not give. {advice}"
    return None
