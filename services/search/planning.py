"""A search request, checked for everything foreseeable, as a plan that can be stored."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.search import SearchRequest
from scorewell.schemas.splits import Cv
from scorewell.services.errors import Invalid, listed
from scorewell.services.families.classification.classes import given_labels, need_scale, positive_class
from scorewell.services.inputs.arrays import Array, Coded
from scorewell.services.inputs.label_checks import read_target_classes, refuse_gap_marks
from scorewell.services.inputs.source import Source, seed_or_new
from scorewell.services.inputs.spelling import note_similar
from scorewell.services.limits import Limits
from scorewell.services.metrics.options import read_options
from scorewell.services.search.checks import check_candidates, check_scores
from scorewell.services.search.column_uses import column_uses
from scorewell.services.search.entrants import common_role, read_entrants
from scorewell.services.search.grid import expand
from scorewell.services.search.plan import Plan, Planned
from scorewell.services.search.screens import screens
from scorewell.services.search.trials import Candidate
from scorewell.services.splits.splitter import Splitter
from scorewell.services.training.blocks import assign_blocks
from scorewell.services.training.data import Folds, SearchData, Setup
from scorewell.services.training.features import read_features

_ROWS_FOR_A_RARE_ONE = 4
_DEFAULT_SCORE = {"classifier": "accuracy", "regressor": "r2", "clusterer": "adjusted_rand_score"}


def make_plan(request: SearchRequest, source: Source) -> Planned:
    limits, entrants = source.limits, read_entrants(request)
    role, seed = common_role(entrants), seed_or_new(request.random_state)
    _check_times(request, limits)
    target, weights = _as_one_target(source.truth(request, "y")), source.optional(request, "sample_weight")
    groups = source.groups(request)
    y, classes, labels = _read_target(request, target, role, source)
    cv = _resolve_cv(request, role, classes, groups)
    taken = source.roles | dict.fromkeys(source.column_names(cv.test_fold, "/cv/test_fold"), "test_fold")
    features = read_features(request, source, taken, target)

    splitter = Splitter(cv, source, len(target), classes, groups, seed)
    by_entrant: list[list[Candidate]] = []
    for entrant in entrants:
        by_entrant.append(expand(entrant, seed, labels, limits, sum(map(len, by_entrant))))
        n_fits = sum(map(len, by_entrant)) * splitter.n_splits
        limits.check("max_fits", n_fits, f"{entrant.pointer}/param_grid", "fits")
    candidates = [candidate for own in by_entrant for candidate in own]
    if request.select == "one_standard_error" and splitter.n_splits < 2:
        raise Invalid.at("/select", "A standard error needs two folds or more.")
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
    data.groups = None if groups is None else groups.codes
    data.times = np.arange(len(target), dtype=np.int32) if cv.strategy == "time_series" else None
    if data.groups is not None or data.times is not None:
        _turn_off_early_stopping(candidates, len(target), source)
    check_scores(request, data)
    for entrant, own in zip(entrants, by_entrant, strict=True):
        check_candidates(own, data, limits, entrant.estimator_pointer)
    data.blocks = assign_blocks(folds, data.groups, data.times, seed)
    screen_rows = screens(data, len(candidates)) if request.strategy == "race" else []
    for rows in screen_rows:
        data.folds = data.folds.extended(rows, folds.test_rows(0))
    plan = Plan(
        setup=setup,
        estimators=list(dict.fromkeys(entrant.entry.name for entrant in entrants)),
        n_candidates=len(candidates),
        strategy=request.strategy,
        cv=splitter.resolved,
        n_samples=len(target),
        n_splits=len(folds),
        refit=request.refit,
        prediction_folds=folds.first_pass() if request.return_predictions else 0,
        fit_timeout_s=request.fit_timeout_s or limits.fit_timeout_s,
        timeout_s=request.timeout_s,
        columns=column_uses(features, candidates[0].steps, setup),
        notes=source.notes.reply(),
        select=request.select,
        time_budget_s=request.time_budget_s,
        screen_rows=[len(rows) for rows in screen_rows],
        n_train_rows=max(map(folds.n_train_rows, range(len(folds)))),
        n_telling_rows=_n_telling_rows(data, folds),
        follows_time=data.times is not None,
    )
    return Planned(plan, candidates, data, source.table.dataset_id if source.table else None)


def _check_times(request: SearchRequest, limits: Limits) -> None:
    if (request.fit_timeout_s or 0) > limits.fit_timeout_s:
        raise Invalid.at("/fit_timeout_s", f"The limit (fit_timeout_s) is {limits.fit_timeout_s:g} seconds.")
    if request.timeout_s and request.time_budget_s and request.timeout_s <= request.time_budget_s:
        raise Invalid.at("/timeout_s", "The search would fail before time_budget_s ends. Raise it, or leave it out.")


def _n_telling_rows(data: SearchData, folds: Folds) -> float:
    """With one class far the largest, the scores rest on the other rows. With unequal weights, on the heavy ones."""
    tested = np.flatnonzero(np.bincount(folds.test))
    n_rows = float(len(tested))
    if data.weight is not None:
        weights = data.weight[tested] / data.weight[tested].max()
        n_rows = float(weights.sum() ** 2 / np.square(weights).sum())
    if data.setup.labels is not None and not data.setup.multilabel:
        n_others = len(tested) - int(np.bincount(data.y[tested]).max())
        n_rows = min(n_rows, _ROWS_FOR_A_RARE_ONE * n_others)
    return max(n_rows, 1)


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
