"""What influence values need to know about a classifier: which classes are too rare, and which rows are alike."""

from dataclasses import replace

import numpy as np

from scorewell.services.families.classification.metric import ClassMetric
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.small_classes import LARGE_CLASS, class_size
from scorewell.services.families.classification.sweep_metrics import SWEEP_METRICS
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.cells import Cells
from scorewell.services.uncertainty.sample import Sample

# Averaging over k classes shrinks the noise by the root of k, but not each class's bias. With this many rows a class
# for each class, the bias stays under about a quarter of a standard error.
_ROWS_PER_CLASS_AVERAGED = 2
# Average precision is too high where a sampled class has no rows, so that class must reach the top of the ranking.
_TOP_OF_RANKING = 0.9


def has_rare_class(sample: Sample[Classification], metric: ClassMetric) -> bool:
    """A small class may show no mistake by luck. Its rows then pull nowhere, and only prior rows show the doubt."""
    rows = sample.rows
    if rows.task != "binary" and metric.class_average is None:
        return False
    if rows.task == "binary" and rows.n_true_classes < 2:
        return True
    sizes = sample.once("class units", lambda: _class_units(sample))
    if rows.task != "binary":
        sizes = sizes[sizes > 0] if rows.averaged is None else sizes[rows.averaged]
        if class_size(rows, metric) < max(LARGE_CLASS, _ROWS_PER_CLASS_AVERAGED * len(sizes)):
            return True
    # A weighted average gives a small class little say.
    if (rows.task == "binary" or metric.class_average == "macro") and sizes.min() < LARGE_CLASS:
        return True
    return any(_has_rare_outcome(model, metric) for model in sample.models)


def _class_units(sample: Sample[Classification]) -> Floats:
    """Each class's effective number of rows or groups."""
    rows = sample.rows
    sizes = np.array(rows.class_observations, np.float64)
    if not sample.is_simple:
        for position in np.flatnonzero(sizes >= LARGE_CLASS).tolist():
            sizes[position] = sample.effective_units(rows.is_class(position))
    return sizes


def _has_rare_outcome(model: Classification, metric: ClassMetric) -> bool:
    """A class that is seldom predicted, or a thinly sampled one whose mistakes the sample may lack."""
    if metric.needs != "predictions":
        level = _TOP_OF_RANKING if metric in SWEEP_METRICS else 0.5
        return model.once(("few sampled mistakes", level), lambda: _has_few_high_scores(model, level))
    counts = model.once(
        "row counts by class", lambda: (model.reweighted(None) if model.has_sampling_weights else model).counts
    )
    if model.sampled_class is not None and counts.fn[model.sampled_class] < LARGE_CLASS:
        return True
    counts_predictions = model.task == "binary" or metric.biased_by_small_classes
    return counts_predictions and bool(counts.predicted[model.covered].min() < LARGE_CLASS)


def _has_few_high_scores(model: Classification, level: float) -> bool:
    """Whether few rows of a sampled class outrank this quantile of the other one."""
    if model.sampled_class is None:
        return False
    score = model.class_score(model.scored_class) * (-1 if model.sampled_class == model.scored_class else 1)
    members = model.is_class(model.sampled_class)
    return bool(np.count_nonzero(score[members] >= np.quantile(score[~members], level)) < LARGE_CLASS)


def condensed(sample: Sample[Classification], metric: ClassMetric) -> Sample[Classification]:
    """Rows that the metric cannot tell apart become one, with their count as its weight."""
    rows = sample.rows
    if rows.task == "multilabel" or rows.has_sampling_weights or sample.groups is not None:
        return sample
    if metric.needs == "predictions":
        return sample.once("cells", lambda: _cells(sample))
    # Another model would order the rows in another way.
    is_alone = not sample.is_paired and not sample.keeps_pulls
    if metric in SWEEP_METRICS and rows.task == "binary" and rows.weight is None and is_alone:
        return sample.once("runs", lambda: _runs(sample))
    return sample


def _runs(sample: Sample[Classification]) -> Sample[Classification]:
    """From the top, for each score of a positive: the negatives above it, those tied with it, and the positives."""
    rows = sample.rows
    sweep = rows.sweep(rows.scored_class)
    steps = sweep.sorted_scores.steps
    counts = np.zeros((len(steps.positives) + 1, 3))
    counts[:, 0] = np.append(steps.negatives_above, sweep.negatives) - np.append(0, steps.negatives)
    counts[:-1, 1] = steps.negatives - steps.negatives_above
    counts[:-1, 2] = steps.positives - steps.positives_above
    places = np.flatnonzero(counts > 0)
    is_positive = np.tile([False, False, True], len(counts)).take(places)
    runs = replace(
        rows,
        true=is_positive.view(np.int8),
        pred=None,
        score=np.subtract(is_positive, places, dtype=np.float64),
        positive=1,
        weight=counts.take(places),
        weights_are_counts=True,
        memo={},
    )
    return replace(sample, models=(runs,))


def _cells(sample: Sample[Classification]) -> Sample[Classification]:
    """One row for each combination of true and predicted labels."""
    rows, size = sample.rows, len(sample.rows.labels)
    if sample.is_paired:
        labels = rows.true.astype(np.int64) * size + rows.predictions
        cells = Cells.count(labels, sample.models[1].predictions, (size * size, size), rows.weight)
        true, preds = cells.true // size, [cells.true % size, cells.pred]
    else:
        cells = rows.cells
        true, preds = cells.true, [cells.pred]
    filled = cells.weight > 0
    counted = {"true": true[filled], "weight": cells.weight[filled], "weights_are_counts": True}
    models = (
        replace(model, pred=pred[filled], score=None, memo={}, **counted)  # type: ignore[arg-type]
        for model, pred in zip(sample.models, preds, strict=True)
    )
    return replace(sample, models=tuple(models), keeps_pulls=False)
