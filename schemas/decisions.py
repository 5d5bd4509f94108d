"""Requests and replies of /compare, /gate and /thresholds.

`services.decisions.wire` completes those of /compare and /gate from the table of families: the choices of `task`, the
fields that only a further family has, and the kinds of bundle.
"""

from typing import Annotated, Literal

from pydantic import Field

from scorewell.schemas.base import (
    Count,
    Items,
    Labels,
    Note,
    Numbers,
    NumbersOrMatrix,
    ReplyLabel,
    RowsReply,
    RowsRequest,
    Seed,
    SliceValue,
    Targets,
    TwoOrMore,
    Wire,
    names_from,
)
from scorewell.schemas.metrics import (
    AnyBundle,
    Classes,
    ClassificationRequest,
    Confidence,
    LabelChoices,
    Presentation,
    RegressionOptions,
    Sampling,
    ScoreOf,
    SelectionBias,
    SliceName,
    Values,
)

MetricName = Annotated[str, names_from("metrics")]
Verdict = Literal["pass", "fail", "inconclusive"]


class Model(Wire):
    """One model's outputs on the rows, as in /metrics."""

    y_pred: Targets = None
    y_score: NumbersOrMatrix = None
    threshold: float | None = None
    score_of: ScoreOf = None
    selection_bias: SelectionBias = None


class CurvesRequest(ClassificationRequest):
    models: dict[str, Model] | None = Field(None, min_length=1, description="Several models, to draw in one plot.")


class DecisionRequest(Presentation, Classes, RegressionOptions, Sampling):
    task: str = "classification"
    y_true: Targets = None
    confidence: Confidence = 0.95


class CompareRequest(DecisionRequest):
    models: dict[str, Model] = Field(min_length=2)
    baseline: str | None = Field(None, description="The model that the others are compared with. Default: all pairs.")
    metrics: Items[MetricName] | None = Field(None, min_length=1, description="Default: a few headline metrics.")


class Comparison(Wire):
    model: str
    baseline: str
    metric: MetricName
    difference: float | None = Field(description="The model's value minus the baseline's.")
    low: float | None
    high: float | None
    p_value: float | None
    p_adjusted: float | None = Field(description="Holm-adjusted over all overall comparisons, or all those of slices.")
    method: str | None


class ModelBundles(RowsReply):
    confidence: float
    random_state: int
    n_groups: int | None = None
    models: dict[str, AnyBundle]
    notes: list[Note]


class SliceComparisons(SliceName):
    n_samples: int
    comparisons: list[Comparison]
    notes: list[Note]


class Comparisons(ModelBundles):
    comparisons: list[Comparison]
    slices: list[SliceComparisons] | None = Field(None, description="The differences within each slice.")


class Rule(Wire):
    """A metric, and one of `min`, `max`, `max_degradation` and `max_gap`."""

    metric: MetricName
    min: float | None = None
    max: float | None = None
    max_degradation: float | None = Field(None, description="How much worse than the baseline it may be, absolutely.")
    max_gap: float | None = Field(None, ge=0, description="How far apart the highest and lowest slice of `by` may be.")
    by: str | None = Field(None, description="With `max_gap`: one of `slices`, or a column.")
    per_slice: bool = Field(False, description="The rule must hold in every one of `slices`.")
    min_support: Count | None = Field(
        None, description="Skips an inconclusive slice with fewer rows than this; of two classes, in the smaller one."
    )


class GateRequest(DecisionRequest, Model):
    models: dict[str, Model] | None = Field(
        None, min_length=1, max_length=2, description="The candidate and any baseline. Default: `y_pred` and `y_score`."
    )
    baseline: str | None = None
    rules: list[Rule] = Field(min_length=1, max_length=1000)
    metrics: Items[MetricName] | None = Field(None, description="Further metrics to report in `models`.")


class OverTimeRequest(DecisionRequest, Model):
    """The body of /metrics, with a `task` and with periods among its `slices`."""

    models: dict[str, Model] | None = Field(None, min_length=1, description="Several models, to draw in one plot.")
    confidence: Confidence | None = Field(0.95, description="The level of the band. Null draws none.")  # type: ignore[assignment]
    metrics: Items[MetricName] | None = Field(None, min_length=1, description="Default: a few headline metrics.")


class Check(Wire):
    n_samples: int
    value: float | None = Field(description="The metric; for `max_degradation`, how much worse it is; or the gap.")
    low: float | None
    high: float | None
    method: str | None
    rows_needed: int | None = Field(description="If inconclusive: about what `n_samples` would settle it.")
    notes: list[Note]


class SliceCheck(Check):
    verdict: Literal[Verdict, "skipped"]
    slice: SliceName


class RuleResult(Check, Rule):
    verdict: Verdict
    slice: SliceName | None = Field(None, description="With `per_slice`: the worst slice, whose figures these are.")
    slices: list[SliceCheck] | None = None
    highest: SliceValue | None = Field(None, description="With `max_gap`: the slice with the highest value.")
    lowest: SliceValue | None = None
    skipped: list[SliceName] | None = Field(None, description="With `max_gap`: the slices below `min_support`.")


class Gate(ModelBundles):
    verdict: Verdict
    candidate: str
    baseline: str | None
    rules: list[RuleResult]


ThresholdMetric = Annotated[str, names_from("threshold_metrics")]


class Constraint(Wire):
    metric: ThresholdMetric
    min: float | None = None
    max: float | None = None


Cost = Annotated[float, Field(ge=-1e100, le=1e100)]


class Costs(Wire):
    """The cost of one row of each outcome. A gain is a negative cost."""

    false_positive: Cost = 0
    false_negative: Cost = 0
    true_positive: Cost = 0
    true_negative: Cost = 0


class ThresholdsRequest(LabelChoices, RowsRequest):
    y_true: Labels = None
    y_score: NumbersOrMatrix = Field(None, description="The score of `pos_label`.")
    y_pred: Labels = Field(None, description="The decisions that a threshold would replace, for `current`.")
    sample_weight: Numbers = None
    groups: Labels = Field(None, description="Kept whole in the cross-validation.")
    maximize: ThresholdMetric | None = None
    minimize: ThresholdMetric | None = None
    costs: Costs | None = Field(None, description="Minimise the total cost.")
    subject_to: list[Constraint] = Field([], max_length=100)
    beta: float = Field(1.0, ge=0, le=1e6, description="Weight of recall in the `fbeta` metrics.")
    cv: TwoOrMore = Field(5, le=100, description="Folds of the cross-validation.")
    selection_bias: SelectionBias = None
    random_state: Seed | None = None


class CrossValidated(Wire):
    metrics: Values = Field(description="Of all rows, each judged by a threshold that was chosen without it.")
    thresholds: list[float | None] = Field(description="Each fold's; null where none qualified.")
    constraints_met: bool


class ThresholdChoice(RowsReply):
    threshold: float | None = Field(description="Predict positive from this score up. Null if none qualifies.")
    metrics: Values | None
    cross_validated: CrossValidated | None
    current: Values | None = Field(description="Of `y_pred`; without it, of probabilities cut at 0.5.")
    n_samples: int
    pos_label: ReplyLabel
    random_state: int
    notes: list[Note]
