"""`weights_are`: weights that say how many observations each row stands for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scorewell.schemas.metrics import Sampling
from scorewell.services.errors import Invalid
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.rows import Rows
from scorewell.services.notes import Remark

# A float counts exactly up to about 9e15.
_MAX_OBSERVATIONS = 1e15
# With more rows or lighter ones, whole numbers are as likely to be sampling weights, and the advice would be noise.
_FEW_ROWS = 50
_HEAVY_ROW = 5

MAY_BE_COUNTS = Remark(
    "weights_may_be_counts",
    "The weights were read as sampling weights, so the intervals rest on a few rows. "
    'If a weight is the number of cases that its row stands for, set weights_are to "counts".',
)


def with_meaning_of_weights(models: Sequence[Rows], request: Sampling, source: Source) -> Sequence[Rows]:
    if request.weights_are is None:
        return models
    weight = models[0].weight
    if weight is None:
        raise Invalid.at("/weights_are", "weights_are has no effect without sample_weight.")
    if request.weights_are == "sampling":
        return models
    if not _are_whole(models[0]):
        # Rows of weight 0 are gone by now, so only the array as it was sent can name the row.
        sent = source.required(request, "sample_weight")
        sent.place.refuse(
            sent.numbers() % 1 != 0, "A count is a whole number. If these are sampling weights, leave out weights_are."
        )
    if weight.sum() > _MAX_OBSERVATIONS:
        raise Invalid.at("/sample_weight", f"The counts add up to more than {_MAX_OBSERVATIONS:g}.")
    return [replace(model, weights_are_counts=True) for model in models]


def look_like_counts(rows: Rows) -> bool:
    """Whether a few rows carry large whole weights, as the cells of a table of counts do."""
    if rows.weight is None or not _HEAVY_ROW * len(rows) <= rows.total <= _MAX_OBSERVATIONS:
        return False
    effective_rows = rows.total**2 / np.square(rows.weight).sum()
    return effective_rows <= _FEW_ROWS and _are_whole(rows)


def _are_whole(rows: Rows) -> bool:
    return not np.any(rows.each_weight % 1)
