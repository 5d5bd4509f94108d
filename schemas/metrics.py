"""Requests and replies of /metrics."""

from typing import Annotated, Any, Literal

from pydantic import Field

from scorewell.schemas.base import (
    AllLabels,
    Count,
    Items,
    Label,
    Labels,
    LabelsOrMatrix,
    Note,
    Numbers,
    NumbersOrMatrix,
    ReplyLabel,
    RowsReply,
    RowsRequest,
    Seed,
    SliceValue,
    TwoOrMore,
    Wire,
    names_from,
)
from scorewell.schemas.slices import Every, Slices

CurveName = Literal["roc", "precision_recall", "det", "gain", "lift", "calibration"]
ScoreOf = Annotated[
    Literal["pos_label", "predicted_class"] | None,
    Field(description="What a `y_score` of one number a row is the score of. Default: `pos_label`."),
]
SelectionBias = Annotated[
    float | None,
    Field(
        ge=0,
        le=1000,
        description="Comes with a search's predictions: how far its choice flatters the model, in standard errors.",
    ),
]
Confidence = Annotated[float, Field(ge=0.5, le=0.999)]


class ClassificationOptions(Wire):
    """Settings of single classification metrics."""

    zero_division: Literal[0, 1, "exclude"] = Field(0, description="What a class's 0/0 precision or recall counts as.")
    beta: float = Field(1.0, ge=0, le=1e6, description="Weight of recall in the `fbeta` metrics.")
    k: Count = Field(2, description="The k of `top_k_accuracy`.")
    max_fpr: float | None = Field(None, gt=0, le=1, description="Makes `roc_auc` the standardised partial AUC.")
    kappa_weights: Literal["linear", "quadratic"] | None = Field(None, description="Weighting of `cohen_kappa`.")
    n_bins: Count = Field(10, le=10_000, description="Equal-width bins of the calibration curve and error.")


class RegressionOptions(Wire):
    """Settings of single regression metrics."""

    alpha: float = Field(0.5, ge=0, le=1, description="The quantile of the pinball metrics.")
    power: float = Field(0.0, description="The power of the Tweedie metrics: at most 0, or at least 1.")


class Options(ClassificationOptions, RegressionOptions):
    """Settings of single metrics."""


class Sampling(RowsRequest):
    """What the rows are, for saying how sure a number is."""

    sample_weight: Numbers = Field(None, description="Non-negative; a row of weight 0 is left out.")
    weights_are: Literal["sampling", "counts"] | None = Field(
        None, description="With `counts`, a weight of 10 is 10 observations. Default: `sampling`, which has no unit."
    )
    groups: Labels = Field(None, description="Makes groups, not rows, the independent units.")
    slices: Slices = None
    confidence: Confidence | None = Field(None, description="Adds intervals at this level, such as 0.95.")
    n_resamples: Count | None = Field(
        None, ge=100, description="Asks for the bootstrap on any number of rows. Default: 1,000, where it is needed."
    )
    random_state: Seed | None = Field(None, description="Seeds the bootstrap. Default: picked and returned.")
    selection_bias: SelectionBias = None


class LabelChoices(Wire):
    """How to read labels and scores."""

    labels: Items[Label] | None = Field(
        None, min_length=1, description="All classes, in the order of score columns and replies. Default: sorted."
    )
    pos_label: Label | None = Field(None, description="Default: 1 or true, for {0, 1}, {-1, 1} and booleans only.")
    score_of: ScoreOf = None


class Classes(LabelChoices, ClassificationOptions):
    average_over: Items[Label] | None = Field(None, min_length=1, description="The classes that averages cover.")


class Presentation(Wire):
    """What a classifier's bundle shows beside its metrics."""

    curves: Items[CurveName] | None = Field(None, description="Default with scores: `roc` and `precision_recall`.")
    max_points: TwoOrMore | None = Field(1000, description="Points a curve at most; null for every threshold.")
    normalize: Literal["true", "pred", "all"] | None = Field(None, description="Normalises the confusion matrix.")
    target_names: Items[str] | None = Field(None, description="Display names, in the order of `labels`.")


class Mistakes(Wire):
    n_worst_rows: Count | None = Field(None, description="Adds this many of the rows with the largest loss.")


class ClassificationRequest(Mistakes, Presentation, Classes, Sampling):
    y_true: LabelsOrMatrix = Field(None, description="True labels. Multilabel: a 0/1 matrix, or lists of names.")
    y_pred: LabelsOrMatrix = Field(None, description="Predicted labels.")
    y_score: NumbersOrMatrix = Field(
        None, description="Scores of `pos_label`, or a column for each class: in the order of `labels`, or by name."
    )
    threshold: float | None = Field(
        None, description="Without `y_pred`, predict positive from this score up. Default: 0.5 for probabilities."
    )
    metrics: Items[Annotated[str, names_from("classification")]] | None = Field(
        None, description="Default: the usual ones that apply."
    )


class RegressionRequest(Mistakes, RegressionOptions, Sampling):
    y_true: NumbersOrMatrix = Field(None, description="True values. A matrix means several outputs.")
    y_pred: NumbersOrMatrix = Field(None, description="Predicted values.")
    metrics: Items[Annotated[str, names_from("regression")]] | None = Field(
        None, description="Default: the usual ones."
    )


class ClusteringRequest(RowsRequest):
    y_true: Labels = Field(None, description="True classes.")
    y_pred: Labels = Field(None, description="Clusters. Their names need not match the classes'.")
    labels: AllLabels = None
    selection_bias: SelectionBias = None
    sample_weight: Numbers = Field(None, description="Whole numbers: how often each row counts.")
    slices: Slices = None
    metrics: Items[Annotated[str, names_from("clustering")]] | None = Field(None, description="Default: all.")


Thresholds = Annotated[list[float | None], Field(description="Null is the threshold that no score reaches.")]
Values = Annotated[dict[str, float | None], Field(description="By name. Null is undefined; `notes` says why.")]


class RocCurve(Wire):
    fpr: list[float]
    tpr: list[float]
    thresholds: Thresholds
    area: float


class PrecisionRecallCurve(Wire):
    precision: list[float]
    recall: list[float]
    thresholds: Thresholds
    average_precision: float


class DetCurve(Wire):
    fpr: list[float]
    fnr: list[float]
    thresholds: Thresholds


class GainCurve(Wire):
    fraction: list[float] = Field(description="Share of rows at or above the threshold.")
    gain: list[float] = Field(description="Share of all positives that they hold.")
    thresholds: Thresholds


class LiftCurve(Wire):
    fraction: list[float]
    lift: list[float]
    thresholds: Thresholds


class CalibrationCurve(Wire):
    prob_pred: list[float]
    prob_true: list[float]
    support: list[float]


class ThresholdCurves(Wire):
    roc: RocCurve | None = None
    precision_recall: PrecisionRecallCurve | None = None
    det: DetCurve | None = None
    gain: GainCurve | None = None
    lift: LiftCurve | None = None


class Curves(ThresholdCurves):
    calibration: CalibrationCurve | None = None
    roc_micro: RocCurve | None = None
    roc_macro: RocCurve | None = None
    precision_recall_micro: PrecisionRecallCurve | None = None
    det_micro: DetCurve | None = None
    gain_micro: GainCurve | None = None
    lift_micro: LiftCurve | None = None


class ClassReport(ThresholdCurves):
    label: ReplyLabel | None = Field(description="Null is a second class that the request never names.")
    name: str | None = None
    precision: float | None
    recall: float | None
    f1: float | None
    support: float
    roc_auc: float | None = None
    average_precision: float | None = None


# Not a model, because Java can have no field called `true`.
ConfusionCells = dict[Literal["true", "pred", "value"], list[float]]
Confusion = dict[Literal["true", "pred", "count", "share"], SliceValue]


class WorstRow(Wire):
    row: int = Field(description="Counted from 0.")
    y_true: Any = Field(description="A label or a number, or a list of them.")
    y_pred: Any = Field(description="Null where there are only scores.")
    y_score: float | None = Field(None, description="The score of `pos_label`.")
    loss: float | None = Field(description="Null is too large for a number.")
    columns: dict[str, SliceValue | None] = Field(description="The row's other cells.")


class Interval(Wire):
    low: float | None = Field(description="Null is unbounded.")
    high: float | None = Field(description="Null is unbounded.")
    method: str


class Scores(Wire):
    n_samples: int = Field(description="Rows of non-zero weight. With counts, observations.")
    metrics: Values
    intervals: dict[str, Interval | None] | None = None
    notes: list[Note]


class SlicePart(Wire):
    by: str
    value: SliceValue | None


class SliceName(SlicePart):
    parts: list[SlicePart] | None = Field(None, description="Of crossed columns: the value of each.")


class Slice(Scores, SliceName):
    every: Every | None = Field(None, description="Of a period: its length.")
    labelled_share: float | None = Field(None, description="Of a period: the share of its rows that a join matched.")


class WorstSlice(SliceName):
    metric_value: float


class Gap(Wire):
    by: str
    metric: str
    highest: SliceValue | None = Field(description="The slice with the highest value.")
    lowest: SliceValue | None
    gap: float | None = Field(description="The highest value minus the lowest.")
    low: float | None = Field(description="Allows for the gap that noise opens among this many slices.")
    high: float | None = Field(description="Null is unbounded.")


class Change(SliceName):
    metric: str
    metric_value: float
    baseline: float = Field(description="The metric in the earlier periods, without those of a drop.")
    difference: float | None = Field(description="The period's value minus the baseline.")
    p_adjusted: float = Field(description="Adjusted for all periods and metrics of the bundle.")


# What the bundles of all families have in common.
class AnyBundle(RowsReply, Scores):
    task: str
    confidence: float | None = None
    random_state: int | None = None
    n_groups: int | None = None
    slices: list[Slice] | None = None
    worst_slices: dict[str, WorstSlice | None] | None = Field(None, description="Where each metric is worst.")
    gaps: list[Gap] | None = Field(None, description="With `confidence`: how far apart each column's slices are.")
    changes: list[Change] | None = Field(None, description="With `confidence`: the periods that are worse than before.")
    worst_rows: list[WorstRow] | None = None


class Bundle(AnyBundle):
    task: Literal["binary", "multiclass", "multilabel", "regression", "clustering"]


class ClassificationBundle(Bundle):
    labels: list[ReplyLabel | None]
    pos_label: ReplyLabel | None
    threshold: float | None = Field(None, description="Present when predictions were made from scores.")
    per_class: list[ClassReport]
    confusion_matrix: list[list[float | None]] | None = Field(description="Rows are true classes.")
    confusion_cells: ConfusionCells | None = Field(
        None, description="A large matrix's non-zero cells. `true` and `pred` are positions in `labels`."
    )
    multilabel_confusion_matrix: list[list[list[float]]] | None = Field(
        None, description="For each label, [[tn, fp], [fn, tp]]."
    )
    confusions: list[Confusion] | None = Field(
        None, description="A multiclass model's ten commonest mistakes. `share` is of the true class's rows."
    )
    curves: Curves


class RegressionBundle(Bundle):
    per_output: list[Values] | None = None
