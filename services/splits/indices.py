"""/splits: from a request to row indices."""

from contextlib import suppress
from typing import Any

import numpy as np

from scorewell.schemas.splits import SplitsRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid
from scorewell.services.inputs.arrays import Indices
from scorewell.services.inputs.label_checks import read_target_classes
from scorewell.services.inputs.source import Source
from scorewell.services.splits.splitter import Splitter, is_stratified


def split(request: SplitsRequest, source: Source) -> dict[str, Any]:
    y, groups, classes = source.optional(request, "y"), source.groups(request), None
    lengths = [len(array) for array in (y, groups) if array is not None]
    lengths += [source.table.n_rows] if source.table else []
    for length in lengths + ([request.n_samples] if request.n_samples else []):
        source.check_length(length, "/n_samples")
    if y is not None:
        if y.kind == "number":
            y.numbers(matrix=True)
        # Any other y is a regression or multilabel target, which only counts the rows.
        with suppress(Invalid):
            classes = y.labels()
        if classes is not None and classes.kind == "string" and is_stratified(request.cv):
            classes = read_target_classes(y, request.labels)
    n_rows = lengths[0] if lengths else request.n_samples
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


def _fold_ids(splitter: Splitter) -> Indices:
    fold_ids, tested = np.full(splitter.n_rows, -1), 0
    for fold, (_, test) in enumerate(splitter):
        fold_ids[test] = fold
        tested += len(test)
    if tested != splitter.n_rows or fold_ids.min() < 0:
        raise Invalid.at("/format", "fold_ids needs every row in exactly one test set, which this cv does not give.")
    return fold_ids
