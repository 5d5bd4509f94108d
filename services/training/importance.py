"""How much worse a fold's model scores on its test rows once a column's values are shuffled among them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.training.blocks import BLOCK_SCORES, FoldBlocks
from scorewell.services.training.data import SearchData
from scorewell.services.training.orders import Shuffles
from scorewell.services.training.scoring import Outputs, Scored

# Shuffled copies are stacked, since a model predicts many rows at once far faster than few.
_CELLS_AT_ONCE = 2**22


@dataclass
class FoldModel:
    estimator: Any
    # From rows of the search's features to what the estimator takes, and how many values a row then has.
    transform: Callable[[Any], Any]
    width: int


class _Copy(Outputs):
    """The outputs for one of the copies in a stack."""

    def __init__(self, stack: Outputs, rows: slice) -> None:
        super().__init__(stack.model, None, stack.setup)
        self._stack, self._rows = stack, rows

    @cached_property
    def pred(self) -> NDArray[Any]:
        return self._stack.pred[self._rows]

    @cached_property
    def probabilities(self) -> Floats | None:
        return None if self._stack.probabilities is None else self._stack.probabilities[self._rows]

    @cached_property
    def decisions(self) -> Floats | None:
        return None if self._stack.decisions is None else self._stack.decisions[self._rows]


def shuffled_scores(data: SearchData, fold: int, model: FoldModel, shuffles: Shuffles) -> dict[str, Any]:
    """For each column, the first score less its mean over the shuffles: on the whole fold, and as `BLOCK_SCORES`."""
    assert data.features is not None and data.blocks is not None
    rng = np.random.default_rng([data.setup.seed, fold])
    rows = _sample(data, data.folds.test_rows(fold), shuffles.n_rows, rng)
    blocks = FoldBlocks.of(data.blocks[rows], None if data.weight is None else data.weight[rows])
    data = replace(data, setup=msgspec.structs.replace(data.setup, scoring=data.setup.scoring[:1]))

    def scored(outputs: Outputs) -> tuple[float, Any]:
        on_rows = Scored(data, outputs, rows)
        (score,), _ = on_rows.scores()
        if score is None:
            return np.nan, np.frombuffer(blocks.packed(np.nan, None), BLOCK_SCORES)
        return score, np.frombuffer(on_rows.by_block(score, blocks), BLOCK_SCORES)

    copies = _shuffled_outputs(data, rows, model, shuffles.n_repeats, rng)
    intact_score, intact_blocks = scored(next(copies))
    n_columns = data.setup.n_features
    changes, by_block = np.zeros(n_columns), np.tile(intact_blocks, (n_columns, 1))
    by_block["offset"] = 0
    for position, outputs in enumerate(copies):
        column = position // shuffles.n_repeats
        score, score_blocks = scored(outputs)
        changes[column] += (intact_score - score) / shuffles.n_repeats
        by_block["offset"][column] += (intact_blocks["offset"] - score_blocks["offset"]) / shuffles.n_repeats
    return {"importance": changes, "importance_blocks": by_block}


def _sample(data: SearchData, rows: Indices, most: int, rng: np.random.Generator) -> Indices:
    """Some of the rows that have weight. Each class keeps its share of them."""
    if data.weight is not None:
        rows = rows[data.weight[rows] > 0]
    if len(rows) <= most:
        return rows
    rows = rng.permutation(rows)
    if data.setup.labels is not None and not data.setup.multilabel:
        rows = rows[np.argsort(data.y[rows], kind="stable")]
    return np.sort(rows[np.linspace(0, len(rows) - 1, most).round().astype(int)])


def _shuffled_outputs(
    data: SearchData, rows: Indices, model: FoldModel, n_repeats: int, rng: np.random.Generator
) -> Iterator[Outputs]:
    """First for the rows as they are, and then for each shuffle of each column."""
    assert data.features is not None
    features, n_rows = data.features[rows], len(rows)
    yield Outputs(model.estimator, model.transform(features), data.setup)
    columns = np.repeat(np.arange(features.shape[1]), n_repeats).tolist()
    per_stack = max(_CELLS_AT_ONCE // (n_rows * max(model.width, features.shape[1])), 1)
    for first in range(0, len(columns), per_stack):
        copies = [_shuffled(features, column, rng.permutation(n_rows)) for column in columns[first : first + per_stack]]
        stack = pl.concat(copies, rechunk=True) if isinstance(features, pl.DataFrame) else np.concatenate(copies)
        outputs = Outputs(model.estimator, model.transform(stack), data.setup)
        for start in range(0, len(stack), n_rows):
            yield _Copy(outputs, slice(start, start + n_rows))


def _shuffled(features: Any, column: int, order: Indices) -> Any:
    if isinstance(features, pl.DataFrame):
        return features.clone().replace_column(column, features.to_series(column).gather(order))
    copy = features.copy()
    copy[:, column] = features[order, column]
    return copy
