"""A search request, checked for everything foreseeable, as a plan that can be stored."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from scorewell.schemas.search import Distribution, SearchRequest
from scorewell.schemas.splits import Cv
from scorewell.services.errors import Invalid
from scorewell.services.families.classification.classes import positive_class
from scorewell.services.files.times import read_times
from scorewell.services.inputs.arrays import Array, Floats
from scorewell.services.inputs.source import Source, seed_or_new
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits
from scorewell.services.metrics.options import read_options
from scorewell.services.search.auto import spelt_out
from scorewell.services.search.baseline import baseline
from scorewell.services.search.cautions import note_cautions
from scorewell.services.search.checks import check_candidates, check_scores
from scorewell.services.search.column_uses import column_uses
from scorewell.services.search.entrants import Entrant, common_role, read_entrants
from scorewell.services.search.examined import Examined
from scorewell.services.search.grid import expand
from scorewell.services.search.leaks import check_leaks
from scorewell.services.search.obstacles import Obstacles
from scorewell.services.search.plan import Plan, Planned
from scorewell.services.search.screens import screens
from scorewell.services.search.target import Target, as_one_target, read_target
from scorewell.services.search.trials import Candidate
from scorewell.services.search.winner_options import with_winner_options
from scorewell.services.splits.row_order import refuse_rows_out_of_order
from scorewell.services.splits.splitter import SplitBy, Splitter, as_cv
from scorewell.services.training.blocks import assign_blocks
from scorewell.services.training.data import Folds, SearchData, Setup
from scorewell.services.training.features import Features, chosen_columns, read_features

_ROWS_FOR_A_RARE_ONE = 4
_DEFAULT_SCORE = {"classifier": "accuracy", "regressor": "r2", "clusterer": "adjusted_rand_score"}


@dataclass(frozen=True)
class _Inputs:
    """A request's arrays, and the splitter that suits them."""

    target: Target
    features: Features
    weight: Floats | None
    split_by: SplitBy
    cv: Cv


def make_plan(request: SearchRequest, source: Source) -> Planned:
    y = as_one_target(source.truth(request, "y"))
    request = spelt_out(request, y)
    limits, entrants = source.limits, read_entrants(request)
    role, seed = common_role(entrants), seed_or_new(request.random_state)
    _check_timeouts(request, limits)
    inputs = _read_inputs(request, y, role, source)
    features, splitter = inputs.features, Splitter(inputs.cv, source, inputs.split_by, seed)
    if request.select == "one_standard_error" and splitter.n_splits < 2:
        raise Invalid.at("/select", "A standard error needs two folds or more.")
    by_entrant = _expand_grids(entrants, seed, inputs.target, splitter.n_splits, limits)
    candidates = [candidate for own in by_entrant for candidate in own]
    setup = _setup(request, role, seed, inputs, source)
    rows = Examined(features.values, inputs.target.y)
    data = _search_data(setup, inputs, splitter, rows)
    if data.groups is not None or data.times is not None:
        _turn_off_early_stopping(candidates, rows.n_rows, source)

    check_scores(request, data)
    obstacles = Obstacles(data)
    for entrant, own in zip(entrants, by_entrant, strict=True):
        check_candidates(own, data, limits, entrant.estimator_pointer)
        obstacles.check(entrant, own)
    _check_for_flattery(request, inputs, rows, data, source)
    note_cautions(rows, data, splitter.resolved, source.notes)

    folds = data.folds
    data.blocks = assign_blocks(folds, data.groups, data.times, seed)
    screen_rows = screens(data, len(candidates), is_auto=request.auto is not None) if request.strategy == "race" else []
    for train in screen_rows:
        data.folds = data.folds.extended(train, folds.test_rows(0))
    plan = Plan(
        setup=setup,
        estimators=list(dict.fromkeys(entrant.entry.name for entrant in entrants)),
        n_candidates=len(candidates),
        strategy=request.strategy or "grid",
        cv=splitter.resolved,
        n_samples=rows.n_rows,
        n_splits=len(folds),
        refit=request.refit,
        prediction_folds=folds.first_pass() if request.return_predictions else 0,
        fit_timeout_s=request.fit_timeout_s or limits.fit_timeout_s,
        timeout_s=request.timeout_s,
        columns=column_uses(features, [own[0].steps for own in by_entrant], setup),
        notes=source.notes.reply(),
        select=request.select,
        time_budget_s=request.time_budget_s,
        screen_rows=[len(train) for train in screen_rows],
        n_train_rows=max(map(folds.n_train_rows, range(len(folds)))),
        n_telling_rows=_n_telling_rows(data, folds),
        follows_time=data.times is not None,
        drawn=_drawn_parameters(entrants),
        auto=request.auto is not None,
        baseline=baseline(data, len(folds)) if request.auto else None,
    )
    planned = Planned(plan, candidates, data, source.table.dataset_id if source.table else None)
    return with_winner_options(planned, request)


def _read_inputs(request: SearchRequest, y: Array, role: str, source: Source) -> _Inputs:
    weights = source.optional(request, "sample_weight")
    groups, times = source.groups(request), read_times(request, source)
    target = read_target(request, y, role, source)
    has_classes = role == "classifier" and target.classes is not None
    cv = as_cv(request.cv, has_classes=has_classes, has_groups=groups is not None, has_times=times is not None)
    if request.auto and isinstance(request.cv, int) and times is None:
        # Tables are often sorted, and this caller would not think of it.
        cv = cv.model_copy(update={"shuffle": True})
    taken = source.roles | dict.fromkeys(source.column_names(cv.test_fold, "/cv/test_fold"), "test_fold")
    features = read_features(request, source, taken)
    if months := _times_taken_for_categories(request, features, source):
        features = read_features(request.model_copy(update={"treat": months | request.treat}), source, taken)
    split_by = SplitBy(len(y), target.y if target.classes is None else target.classes, groups, times)
    return _Inputs(target, features, None if weights is None else weights.weights(), split_by, cv)


def _times_taken_for_categories(request: SearchRequest, features: Features, source: Source) -> dict[str, str]:
    """Months such as 2014-03 pass for a category. In a backtest that is useless, since each test month is new."""
    if request.X is not None:
        return {}
    of_time = [column for column in features.columns or () if source.roles.get(column.name) == "time"]
    return {column.name: "date" for column in of_time if column.kind != "date" and column.treated_type is None}


def _expand_grids(
    entrants: list[Entrant], seed: int, target: Target, n_splits: int, limits: Limits
) -> list[list[Candidate]]:
    by_entrant: list[list[Candidate]] = []
    n_candidates = 0
    for entrant in entrants:
        by_entrant.append(expand(entrant, seed, target.labels, limits, n_candidates))
        n_candidates += len(by_entrant[-1])
        limits.check("max_fits", n_candidates * n_splits, f"{entrant.pointer}/param_grid", "fits")
    return by_entrant


def _setup(request: SearchRequest, role: str, seed: int, inputs: _Inputs, source: Source) -> Setup:
    target, features = inputs.target, inputs.features
    has_classes = role == "classifier" and target.classes is not None
    if request.pos_label is not None and not has_classes:
        raise Invalid.at("/pos_label", "pos_label has no effect without two classes.")
    scoring = [request.scoring] if isinstance(request.scoring, str) else request.scoring or [_DEFAULT_SCORE[role]]
    return Setup(
        role=role,
        labels=target.labels,
        multilabel=target.is_multilabel,
        positive=positive_class(target.labels or [], request.pos_label) if has_classes else None,
        scoring=list(dict.fromkeys(scoring)),
        scoring_params=read_options(request.scoring_params, "/scoring_params").model_dump(exclude_unset=True),
        return_train_score=request.return_train_score,
        seed=seed,
        columns=features.columns,
        n_features=features.values.shape[1],
        has_gaps=features.has_gaps,
        has_several_targets=target.y.ndim == 2,
        na_values=list(source.table.na_values) if source.table else [],
    )


def _search_data(setup: Setup, inputs: _Inputs, splitter: Splitter, rows: Examined) -> SearchData:
    groups, times = inputs.split_by.groups, inputs.split_by.times
    splits = iter(splitter)
    if times is not None:
        # A forest's draws follow the order of its rows. Ordered by time and then by content, any file gives one model.
        order = np.lexsort([rows.hashes, times.codes])
        place = np.argsort(order)
        splits = ((order[np.sort(place[train])], test) for train, test in splits)
    folds = Folds.collect(splits, rows.n_rows, splitter.n_splits)
    data = SearchData(setup, inputs.features.values, inputs.target.y, inputs.weight, folds)
    data.groups = None if groups is None else groups.codes
    if times is not None:
        data.times = times.codes
    elif inputs.cv.strategy == "time_series":
        data.times = np.arange(rows.n_rows, dtype=np.int32)
    return data


def _check_for_flattery(
    request: SearchRequest, inputs: _Inputs, rows: Examined, data: SearchData, source: Source
) -> None:
    records = Table.of(rows.features) if isinstance(rows.features, pl.DataFrame) else None
    refuse_rows_out_of_order(request, inputs.cv, source.table or records)
    vouched_for = set(chosen_columns(request, source))
    if records is not None:
        vouched_for.update(records.find(name, "/treat") for name in request.treat)
    check_leaks(rows, data, vouched_for, source, own_folds=inputs.cv.strategy == "predefined")


def _drawn_parameters(entrants: list[Entrant]) -> dict[str, list[str]]:
    drawn: dict[str, list[str]] = {}
    for entrant in entrants:
        grids = entrant.param_grid if isinstance(entrant.param_grid, list) else [entrant.param_grid or {}]
        keys = [key for grid in grids for key, values in grid.items() if isinstance(values, Distribution)]
        drawn.setdefault(entrant.entry.name, []).extend(keys)
    return drawn


def _check_timeouts(request: SearchRequest, limits: Limits) -> None:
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
