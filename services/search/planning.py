"""A search request, checked for everything foreseeable, as a plan that can be stored."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.search import SearchRequest
from scorewell.schemas.splits import Cv
from scorewell.services.errors import Invalid, listed
from scorewell.services.estimators.entry import Spec
from scorewell.services.estimators.params import entry_of
from scorewell.services.estimators.table import ESTIMATORS
from scorewell.services.families.classification.classes import given_labels, need_scale, positive_class
from scorewell.services.inputs.arrays import Array, Coded
from scorewell.services.inputs.label_checks import read_target_classes, refuse_gap_marks
from scorewell.services.inputs.source import Source, seed_or_new
from scorewell.services.inputs.spelling import note_similar
from scorewell.services.metrics.options import read_options
from scorewell.services.search.checks import check_candidates, check_scores
from scorewell.services.search.grid import expand
from scorewell.services.search.plan import Plan, Planned
from scorewell.services.search.trials import Candidate
from scorewell.services.splits.splitter import Splitter
from scorewell.services.training.data import Folds, SearchData, Setup
from scorewell.services.training.features import Features, read_features
from scorewell.services.training.pipeline import Encoding

_DEFAULT_SCORE = {"classifier": "accuracy", "regressor": "r2", "clusterer": "adjusted_rand_score"}


def make_plan(request: SearchRequest, source: Source) -> Planned:
    limits, role = source.limits, entry_of(request.estimator.name, ESTIMATORS, "/estimator").role
    seed = seed_or_new(request.random_state)
    if (request.fit_timeout_s or 0) > limits.fit_timeout_s:
        raise Invalid.at("/fit_timeout_s", f"The limit (fit_timeout_s) is {limits.fit_timeout_s:g} seconds.")
    target, weights = _as_one_target(source.truth(request, "y")), source.optional(request, "sample_weight")
    groups = source.groups(request)
    y, classes, labels = _read_target(request, target, role, source)
    cv = _resolve_cv(request, role, classes, groups)
    taken = source.roles | dict.fromkeys(source.column_names(cv.test_fold, "/cv/test_fold"), "test_fold")
    features = read_features(request, source, taken, target)

    splitter = Splitter(cv, source, len(target), classes, groups, seed)
    candidates = expand(request, seed, labels, limits)
    limits.check("max_fits", len(candidates) * splitter.n_splits, "/param_grid", "fits")
    if request.pos_label is not None and (role != "classifier" or target.is_matrix):
        raise Invalid.at("/pos_label", "pos_label has no effect without two classes.")
    scoring = [request.scoring] if isinstance(request.scoring, str) else request.scoring or [_DEFAULT_SCORE[role]]
    setup = Setup(
        role=role,
        labels=labels,
        multilabel=role == "classifier" and target.is_matrix,
        positive=positive_class(labels or [], request.pos_label) if classes and role == "classifier" else None,
        scoring=list(dict.fromkeys(scoring)),
        scoring_params=read_options(request.scoring_params, "/scoring_params").model_dump(exclude_unset=True),
        return_train_score=request.return_train_score,
        seed=seed,
        columns=features.columns,
        n_features=features.values.shape[1],
        has_gaps=features.has_gaps,
        na_values=list(source.table.na_values) if source.table else [],
    )
    folds = Folds.collect(splitter, len(target), splitter.n_splits)
    data = SearchData(setup, features.values, y, None if weights is None else weights.weights(), folds)
    if groups is not None or cv.strategy == "time_series":
        _turn_off_early_stopping(candidates, len(target), source)
    check_scores(request, data)
    check_candidates(candidates, data, limits)
    plan = Plan(
        setup=setup,
        estimators=[request.estimator.name],
        n_candidates=len(candidates),
        strategy="grid",
        cv=splitter.resolved,
        n_samples=len(target),
        n_splits=len(folds),
        refit=request.refit,
        prediction_folds=folds.first_pass() if request.return_predictions else 0,
        fit_timeout_s=request.fit_timeout_s or limits.fit_timeout_s,
        timeout_s=request.timeout_s,
        columns=_column_uses(features, candidates[0].steps, setup),
        notes=source.notes.reply(),
    )
    return Planned(plan, candidates, data, source.table.dataset_id if source.table else None)


def _as_one_target(target: Array) -> Array:
    """A single column, or lists that each hold one label, as a vector."""
    if target.naming != "members" or not target.has_one_label_a_row:
        return target.without_single_column()
    classes = target.labels()
    return replace(target, kind=classes.kind, values=classes.codes, dictionary=classes.values, names=(), naming="order")


def _read_target(
    request: SearchRequest, target: Array, role: str, source: Source
) -> tuple[NDArray[Any], Coded | None, list[Any] | None]:
    is_matrix_of_numbers = target.is_matrix and target.naming != "members"
    if request.labels and (role == "regressor" or is_matrix_of_numbers):
        raise Invalid.at("/labels", "labels has no effect on this target, whose values are no names of classes.")
    if role == "regressor":
        return target.numbers(matrix=True), None, None
    if target.is_matrix and role == "classifier":
        indicators = target.indicators()
        if is_matrix_of_numbers:
            return indicators, None, list(range(indicators.shape[1]))
        refuse_gap_marks(target, target.names, request.labels or ())
        if len(target.names) < 2:
            raise Invalid.at("/y", "Multilabel rows need two labels or more. Send a single label as true and false.")
        return indicators, None, list(target.names)
    classes = read_target_classes(target, request.labels, "For a continuous target, choose a regressor.")
    source.limits.check("max_classes", len(classes.values), "/y", "classes")
    if len(classes.values) < 2:
        raise Invalid.at("/y", f"y holds only the class {listed(classes.values)}, so there is nothing to learn.")
    if np.array(classes.values).tolist() != classes.values or np.array(classes.values).dtype.kind == "f":
        raise Invalid.at("/y", "scikit-learn cannot hold these labels exactly. Number or name the classes anew.")
    note_similar(classes.values, source.notes)
    labels = _all_classes(request, classes, source)
    return classes.positions_in(labels), classes, labels


def _all_classes(request: SearchRequest, classes: Coded, source: Source) -> list[Any]:
    """Always sorted, as a model's are. A grade that no row has matters only to weighted kappa."""
    given = request.labels and given_labels(request.labels, classes.values, classes.kind, source)
    if not request.scoring_params.kappa_weights:
        return classes.values
    if classes.kind == "string" and (not given or given != sorted(given)):
        detail = "Weighted kappa needs the order of the classes, and a search sorts them. Number the grades in y."
        raise Invalid.at("/scoring_params/kappa_weights", detail)
    if not given:
        need_scale(classes.values, "/scoring_params/kappa_weights")
    return sorted(given or classes.values)


def _resolve_cv(request: SearchRequest, role: str, classes: Coded | None, groups: Coded | None) -> Cv:
    if isinstance(request.cv, Cv):
        return request.cv
    if role == "classifier" and classes is not None:
        return Cv(strategy="stratified_kfold" if groups is None else "stratified_group_kfold", n_splits=request.cv)
    return Cv(strategy="kfold" if groups is None else "group_kfold", n_splits=request.cv)


def _turn_off_early_stopping(candidates: list[Candidate], n_rows: int, source: Source) -> None:
    for candidate in candidates:
        params = candidate.steps[-1]["params"]
        if added := candidate.entry.for_dependent_rows(params, n_rows):
            params.update(added)
            source.notes.add(
                "early_stopping_off",
                "Early stopping would validate on shuffled rows, ignoring groups and time, so it is off. "
                "Search over max_iter instead, or set early_stopping yourself.",
            )


def _column_uses(features: Features, steps: list[Spec], setup: Setup) -> list[dict[str, str]] | None:
    if features.columns is None:
        return None
    encoding, uses = Encoding.choose(steps, setup), []
    for column in features.columns:
        if column.kind == "number":
            treatment, detail = "number", "Used as it is."
            gaps = "filled with the training fold's median" if encoding.imputes else "left for the steps to handle"
        else:
            treatment = "category" if encoding.native_categories else "one_hot"
            detail, gaps = (
                f"{column.n_categories:,} categories, learnt in each training fold.",
                "a category of their own",
            )
        detail += f" Its {column.n_missing:,} gaps are {gaps}." if column.n_missing else ""
        uses.append({"name": column.name, "treatment": treatment, "detail": detail})
    return uses + [{"name": name, "treatment": "dropped", "detail": why} for name, why in features.dropped.items()]
