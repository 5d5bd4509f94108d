"""/splits: from a request to row indices."""

from typing import Any

import numpy as np

from scorewell.schemas.splits import SplitsRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid
from scorewell.services.inputs.arrays import Array, Coded, Indices
from scorewell.services.inputs.label_checks import read_target_classes
from scorewell.services.inputs.source import Source
from scorewell.services.splits.splitter import Splitter, is_stratified


def split(request: SplitsRequest, source: Source) -> dict[str, Any]:
    y, groups = source.optional(request, "y"), source.groups(request)
    lengths = [len(array) for array in (y, groups) if array is not None]
    if source.table is not None:
        lengths.append(source.table.n_rows)
    if request.n_samples is not None:
        lengths.append(request.n_samples)
    for length in lengths:
        source.check_length(length, "/n_samples")
    n_rows = lengths[0] if lengths else None
    classes = None if y is None else _classes(y, request)
    splitter = Splitter(request.cv, source, n_rows, classes, groups, request.random_state)
    if request.random_state not in (None, splitter.resolved.get("random_state")):
        raise Invalid.at("/random_state", "random_state has no effect: cv does not shuffle, or has its own seed.")
    reply = {"n_samples": splitter.n_rows, "n_splits": splitter.n_splits, "cv": splitter.resolved}
    if request.format == "fold_ids":
        source.limits.check("max_indices", splitter.n_rows, "/n_samples", "indices")
        reserve(48 * splitter.n_rows)
        reply["fold_ids"] = _fold_ids(splitter)
    else:
        source.limits.check("max_indices", splitter.n_rows * splitter.n_splits, "/cv", "indices (fold_ids needs fewer)")
        # Eight bytes for each index, and twice its digits while the reply is written.
        reserve((24 * splitter.n_rows + 600) * splitter.n_splits)
        reply["splits"] = [{"train": train, "test": test} for train, test in splitter]
    return reply | {"notes": source.notes.reply()}


def _classes(y: Array, request: SplitsRequest) -> Coded | None:
    """None for a regression or multilabel target, which only counts the rows."""
    if y.kind == "number":
        # Refuses missing and infinite values.
        y.numbers(matrix=True)
    try:
        classes = y.labels()
    except Invalid:
        return None
    if classes.kind == "string" and is_stratified(request.cv):
        return read_target_classes(y, request.labels)
    return classes


def _fold_ids(splitter: Splitter) -> Indices:
    fold_ids = np.full(splitter.n_rows, -1)
    n_tested = 0
    for fold, (_, test) in enumerate(splitter):
        fold_ids[test] = fold
        n_tested += len(test)
    if n_tested != splitter.n_rows or fold_ids.min() < 0:
        raise Invalid.at("/format", "fold_ids needs every row in exactly one test set, which this cv does not give.")
    return fold_ids
