"""/splits: from a request to row indices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.splits import Cv, SplitsRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid
from scorewell.services.files.times import read_times
from scorewell.services.inputs.arrays import Array, Coded, Indices
from scorewell.services.inputs.label_checks import read_target_classes
from scorewell.services.inputs.source import Source
from scorewell.services.splits.row_order import refuse_rows_out_of_order
from scorewell.services.splits.splitter import SplitBy, Splitter, as_cv, fold_count, is_stratified
from scorewell.services.splits.strata import can_stratify, looks_like_classes


def split(request: SplitsRequest, source: Source) -> dict[str, Any]:
    return reply_of(read_splitter(request, source), request.format, source)


def read_splitter(request: SplitsRequest, source: Source) -> Splitter:
    y, groups, times = source.optional(request, "y"), source.groups(request), read_times(request, source)
    lengths = [len(array) for array in (y, groups, times) if array is not None]
    if source.table is not None:
        lengths.append(source.table.n_rows)
    if request.n_samples is not None:
        lengths.append(request.n_samples)
    for length in lengths:
        source.check_length(length, "/n_samples")
    classes = None if y is None else _classes(y)
    has_classes = classes is not None and looks_like_classes(classes)
    cv = as_cv(request.cv, has_classes=has_classes, has_groups=groups is not None, has_times=times is not None)
    target = _to_stratify(y, classes, cv, request) if y is not None and is_stratified(cv) else classes
    rows = SplitBy(lengths[0] if lengths else None, target, groups, times)
    splitter = Splitter(cv, source, rows, request.random_state)
    if request.random_state not in (None, splitter.resolved.get("random_state")):
        raise Invalid.at("/random_state", "random_state has no effect: cv does not shuffle, or has its own seed.")
    refuse_rows_out_of_order(request, cv, source.table)
    return splitter


def reply_of(splitter: Splitter, form: str, source: Source) -> dict[str, Any]:
    reply = {"n_samples": splitter.n_rows, "n_splits": splitter.n_splits, "cv": splitter.resolved}
    if form == "fold_ids":
        source.limits.check("max_indices", splitter.n_rows, "/n_samples", "indices")
        reserve(48 * splitter.n_rows)
        reply["fold_ids"] = _fold_ids(splitter)
    else:
        source.limits.check("max_indices", splitter.n_rows * splitter.n_splits, "/cv", "indices (fold_ids needs fewer)")
        # Eight bytes for each index, and twice its digits while the reply is written.
        reserve((24 * splitter.n_rows + (1500 if splitter.times else 600)) * splitter.n_splits)
        splits = [{"train": train, "test": test} for train, test in splitter]
        reply["splits"] = splits
        if times := splitter.times:
            reply["windows"] = [{side: times.span(rows) for side, rows in each.items()} for each in splits]
    return reply | {"notes": source.notes.reply()}


def _classes(y: Array) -> Coded | None:
    """None for fractions and for multilabel rows."""
    if y.kind == "number":
        # Refuses missing and infinite values.
        y.numbers(matrix=True)
    try:
        return y.labels()
    except Invalid:
        return None


def _to_stratify(y: Array, classes: Coded | None, cv: Cv, request: SplitsRequest) -> Coded | NDArray[Any]:
    y = y.without_single_column()
    if classes is None:
        return y.indicators("Several numeric targets cannot be stratified.") if y.is_matrix else y.numbers()
    if classes.kind == "string":
        return read_target_classes(y, request.labels)
    # Whole numbers may be either, and no estimator says which.
    are_classes = looks_like_classes(classes) or can_stratify(classes, fold_count(cv))
    return y.numbers() if y.kind == "number" and (cv.n_bins or not are_classes) else classes


def _fold_ids(splitter: Splitter) -> Indices:
    fold_ids = np.full(splitter.n_rows, -1)
    n_tested = 0
    for fold, (_, test) in enumerate(splitter):
        fold_ids[test] = fold
        n_tested += len(test)
    if n_tested != splitter.n_rows or fold_ids.min() < 0:
        raise Invalid.at("/format", "fold_ids needs every row in exactly one test set, which this cv does not give.")
    return fold_ids
