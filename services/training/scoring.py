"""A fitted model's outputs on some rows, and their scores by our own metrics."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.metrics import Options
from scorewell.services.families.choosing import obstacle
from scorewell.services.families.classification.metric import SINGLE_LABEL
from scorewell.services.families.classification.rows import Classification, reaches
from scorewell.services.families.clustering.metrics import CLUSTERING, Clustering
from scorewell.services.families.regression.rows import Regression
from scorewell.services.families.table import family_named, family_of_task
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.metrics.metric import Direction, Metric, measure
from scorewell.services.metrics.options import DEFAULT_OPTIONS
from scorewell.services.metrics.rows import Rows
from scorewell.services.metrics.values import Status
from scorewell.services.training.blocks import FoldBlocks
from scorewell.services.training.data import SearchData, Setup

# Those of the families whose models a search can fit.
METRICS: dict[str, Metric] = {
    metric.name: metric
    for family in ("classification", "regression", "clustering")
    for metric in family_named(family).metrics
}
# scikit-learn's scorer name for each metric that is better when lower.
NEGATED = {f"neg_{name}": metric for name, metric in METRICS.items() if metric.better is Direction.LOWER}
SCORES = METRICS | NEGATED
_TIED_PROBABILITIES = 1e-9


def higher_is_better(score: str) -> bool:
    return score in NEGATED or METRICS[score].higher_is_better


@dataclass
class Outputs:
    """Each kind of output is asked of the model once, however many scores read it."""

    model: Any
    features: Any
    setup: Setup

    @cached_property
    def pred(self) -> NDArray[Any]:
        """In the form of `SearchData.y`."""
        pred = np.asarray(self.model.predict(self.features))
        if self.setup.role == "regressor":
            return _finite(pred)
        if self.setup.role == "clusterer":
            return pred
        return pred.astype(bool) if self.setup.multilabel else np.searchsorted(np.array(self.setup.labels), pred)

    @cached_property
    def probabilities(self) -> Floats | None:
        if not hasattr(self.model, "predict_proba"):
            return None
        proba = self.model.predict_proba(self.features)
        if isinstance(proba, list):
            ones = [p[:, np.asarray(seen) == 1].sum(1) for p, seen in zip(proba, self.model.classes_, strict=True)]
            return _finite(np.column_stack(ones))
        return self._by_label(_finite(proba), 0.0)

    @cached_property
    def decisions(self) -> Floats | None:
        if not hasattr(self.model, "decision_function"):
            return None
        values = _finite(self.model.decision_function(self.features))
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        return self._by_label(values, values.min() - 1)

    def _by_label(self, columns: Floats, unseen: float) -> Floats:
        """Gives a column also to classes that the training rows lacked; two classes get that of `pos_label`."""
        labels = self.setup.labels or []
        if columns.shape[1] != len(labels):
            full = np.full((len(columns), len(labels)), unseen)
            full[:, np.searchsorted(np.array(labels), self.model.classes_)] = columns
            columns = full
        return columns if self.setup.positive is None else np.ascontiguousarray(columns[:, self.setup.positive])

    def scores(self, needs: str) -> tuple[Floats | None, bool]:
        """The scores that a metric reads, and whether they are probabilities."""
        if needs == "scores" and self.decisions is not None:
            return self.decisions, False
        return (self.decisions, False) if self.probabilities is None else (self.probabilities, True)

    @property
    def reported_score(self) -> Floats | None:
        """A reply's `y_score`."""
        return self.scores("probabilities")[0] if self.setup.role == "classifier" else None

    def likeliest(self) -> NDArray[Any]:
        """`pred`, for a model that predicts its likeliest class. It is asked again only about ties."""
        if self.setup.role != "classifier" or self.setup.multilabel or self.probabilities is None:
            return self.pred
        by_class = self.probabilities
        if by_class.ndim == 1:
            by_class = np.column_stack([by_class if each == self.setup.positive else 1 - by_class for each in (0, 1)])
        pred = by_class.argmax(1)
        is_near_top = by_class > by_class.max(1, keepdims=True) - _TIED_PROBABILITIES
        if len(tied := np.flatnonzero(is_near_top.sum(1) > 1)):
            pred[tied] = Outputs(self.model, self.features[tied], self.setup).pred
        return pred

    def at_threshold(self, threshold: float) -> Indices:
        assert self.reported_score is not None and self.setup.positive is not None
        return np.where(reaches(self.reported_score, threshold), self.setup.positive, 1 - self.setup.positive)


def _finite(values: Any) -> Floats:
    values = np.asarray(values, np.float64)
    if not np.isfinite(values).all():
        raise ValueError("The model predicts NaN or infinity.")
    return values


def rows_of(
    setup: Setup, true: Any, pred: Any, weight: Floats | None, score: Floats | None = None, probabilities: bool = False
) -> Rows:
    options = Options(**setup.scoring_params) if setup.scoring_params else DEFAULT_OPTIONS
    rows: Rows
    if setup.role == "regressor":
        rows = Regression(true=true, pred=pred.reshape(true.shape), weight=weight, options=options)
    elif setup.role == "clusterer":
        rows = Clustering(true=true, pred=pred, weight=weight)
    else:
        rows = Classification(
            true=true,
            pred=pred,
            weight=weight,
            options=options,
            score=score,
            probabilities=probabilities,
            labels=setup.labels or [],
            positive=setup.positive,
        )
    return rows if weight is None or weight.all() else rows.take(np.flatnonzero(weight))


def counts_pairs(metric: Metric) -> bool:
    """Whether it is a clustering metric. As in scikit-learn, those also score a classifier of one class a row."""
    return metric.tasks == CLUSTERING


def score_obstacle(metric: Metric, rows: Rows) -> str | None:
    """Why a metric cannot score rows of this kind."""
    if counts_pairs(metric) and rows.task in SINGLE_LABEL:
        return None
    return obstacle(family_of_task(rows.task), metric, rows)


def value_of(metric: Metric, rows: Rows) -> tuple[float | None, str | None]:
    """A metric's value, or why it has none. An average that skips a class is not comparable across folds."""
    if counts_pairs(metric) and rows.task in SINGLE_LABEL:
        rows = Clustering(true=rows.true, pred=cast(Classification, rows).predictions, weight=rows.weight)
    if metric.needs == "probabilities" and not cast(Classification, rows).probabilities:
        return None, "This model gives no probabilities."
    value = measure([metric], rows)[metric.name]
    if value.reason is not None and value.status in (Status.UNDEFINED, Status.PARTIAL):
        return None, value.reason.message
    return value.number, None


class Scored:
    """A model's outputs on some of a search's rows."""

    def __init__(self, data: SearchData, outputs: Outputs, rows: Indices) -> None:
        self._setup, self._outputs = data.setup, outputs
        self._true, self._weight = data.y[rows], None if data.weight is None else data.weight[rows]
        self._by_need: dict[str, Rows] = {}

    def _rows(self, metric: Metric) -> Rows:
        if metric.needs not in self._by_need:
            if metric.needs == "predictions":
                rows = rows_of(self._setup, self._true, self._outputs.pred, self._weight)
            else:
                rows = rows_of(self._setup, self._true, None, self._weight, *self._outputs.scores(metric.needs))
            self._by_need[metric.needs] = rows
        return self._by_need[metric.needs]

    def scores(self) -> tuple[list[float | None], dict[str, str]]:
        """Every score of the search, and the reasons for those without a value."""
        values, reasons = [], {}
        for name in self._setup.scoring:
            value, reason = value_of(SCORES[name], self._rows(SCORES[name]))
            if value is not None and name in NEGATED:
                # Unlike -value, this keeps a zero positive.
                value = 0.0 - value
            values.append(value)
            if reason:
                reasons[name] = reason
        return values, reasons

    def by_block(self, first_score: float, blocks: FoldBlocks) -> bytes:
        name = self._setup.scoring[0]
        if len(blocks.numbers) == 1:
            return blocks.packed(first_score, None)
        with np.errstate(all="ignore"):
            without_each = _without_each_block(SCORES[name], self._rows(SCORES[name]), blocks)
            return blocks.packed(first_score, -without_each if name in NEGATED else without_each)


def _without_each_block(metric: Metric, rows: Rows, blocks: FoldBlocks) -> Floats:
    """NaN where the other blocks give no value."""
    if metric.proportion is not None and (counted := metric.proportion(rows)) is not None:
        hits, among = map(blocks.totals_without_each, counted)
        return hits / among
    if counts_pairs(metric) or not metric.follows_weights:
        others = (rows.take(np.flatnonzero(blocks.of_row != position)) for position in range(len(blocks.numbers)))
        return np.array([value_of(metric, rest)[0] for rest in others], np.float64)
    return np.concatenate(
        [metric.formula(rows.reweighted(batch)) for batch in blocks.weights_without_each(rows.n_values)]
    )
