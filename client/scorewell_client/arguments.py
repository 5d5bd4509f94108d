"""The keyword arguments of each call. A test holds them equal to the fields of the service's requests."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, get_args

# A list, a numpy array, a sparse matrix, or pandas or polars data. With `data` or `dataset`, column names.
Array: TypeAlias = Any
# A path, a file's bytes, an open file or a data frame; or a list of those, which is one table.
Data: TypeAlias = Any
# An integer, a string or a boolean, from Python or numpy.
Label: TypeAlias = Any
# A list, a tuple or an array of labels.
Labels: TypeAlias = Any
# An object of scikit-learn, or its JSON form.
SklearnObject: TypeAlias = Any
Progress: TypeAlias = Callable[[int, int], object]
ScoreOf: TypeAlias = Literal["pos_label", "predicted_class"]
Function = TypeVar("Function", bound=Callable[..., Any])


class ReadingOptions(TypedDict, total=False):
    encoding: str
    delimiter: str
    decimal: Literal[".", ","]
    header: bool
    trec: bool
    na_values: str | Sequence[str]
    text_columns: str | Sequence[str]
    sheet: str
    label_separator: str
    date_format: str


class _Rows(ReadingOptions, total=False):
    data: Data
    dataset: str | None
    # Each is as in {"data": labels, "on": "id"} or {"dataset": "...", "on": "id"}, with "as" and "unmatched".
    # A ranking or a forecast needs no key, so its join may be just the table.
    join: Sequence[Mapping[str, Any]] | Mapping[str, Any] | Data | None
    where: Sequence[Mapping[str, Any]] | Mapping[str, Any] | None


class _Sampling(_Rows, total=False):
    sample_weight: Array
    weights_are: Literal["sampling", "counts"] | None
    groups: Array
    slices: Array
    confidence: float | None
    n_resamples: int | None
    selection_bias: float | None
    random_state: int | None
    metrics: Sequence[str] | None
    n_worst_rows: int | None


class _LabelChoices(TypedDict, total=False):
    labels: Labels
    pos_label: Label
    score_of: ScoreOf | None


class _Classes(_LabelChoices, total=False):
    average_over: Labels
    zero_division: Literal[0, 1, "exclude"]
    beta: float
    k: int
    max_fpr: float | None
    kappa_weights: Literal["linear", "quadratic"] | None
    n_bins: int
    curves: Sequence[Literal["roc", "precision_recall", "det", "gain", "lift", "calibration"]] | None
    max_points: int | None
    normalize: Literal["true", "pred", "all"] | None
    target_names: Labels


class ClassificationArguments(_Sampling, _Classes, total=False):
    threshold: float | None


class RegressionArguments(_Sampling, total=False):
    alpha: float
    power: float


class _Ranked(TypedDict, total=False):
    query: Array
    item: Array
    ties: Literal["average", "trec"]
    missing_queries: Literal["zero", "skip"]


class RankingArguments(_Sampling, _Ranked, total=False):
    pass


class _Timed(TypedDict, total=False):
    time: Array
    series: Array
    season: int
    level: float | None
    missing_forecasts: Literal["refuse", "skip"] | None
    resample: Literal["series", "time"] | None


class _Bounds(TypedDict, total=False):
    y_lower: Array
    y_upper: Array


class ForecastArguments(RegressionArguments, _Timed, _Bounds, total=False):
    pass


class ClusteringArguments(_Rows, total=False):
    selection_bias: float | None
    labels: Labels
    sample_weight: Array
    slices: Array
    metrics: Sequence[str] | None


class CompareArguments(RegressionArguments, _Classes, _Ranked, _Timed, total=False):
    task: Literal["classification", "regression", "ranking", "forecast"]
    y_true: Array
    models: Mapping[str, Mapping[str, Any]] | None
    baseline: str | None


class GateArguments(CompareArguments, _Bounds, total=False):
    rules: Sequence[Mapping[str, Any]]
    y_pred: Array
    y_score: Array
    threshold: float | None


class ThresholdsArguments(_Rows, _LabelChoices, total=False):
    y_true: Array
    y_score: Array
    y_pred: Array
    sample_weight: Array
    groups: Array
    maximize: str | None
    minimize: str | None
    costs: Mapping[str, float] | None
    subject_to: Sequence[Mapping[str, Any]]
    beta: float
    cv: int
    selection_bias: float | None
    random_state: int | None


class SplitsArguments(_Rows, total=False):
    n_samples: int | None
    y: Array
    labels: Labels
    groups: Array
    time: Array
    random_state: int | None
    format: Literal["indices", "fold_ids"]


class SearchArguments(_Rows, total=False):
    X: Array
    y: Array
    exclude: Sequence[str]
    treat: Mapping[str, Literal["number", "category", "date", "text"]]
    groups: Array
    time: Array
    sample_weight: Array
    preprocessing: Sequence[SklearnObject]
    estimator: SklearnObject
    param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
    n_iter: int | None
    estimators: Sequence[SklearnObject] | None
    auto: Literal["classification", "regression"] | None
    strategy: Literal["grid", "race"] | None
    select: Literal["best", "one_standard_error", "prefer_nonlinear"]
    time_budget_s: float | None
    scoring: str | Sequence[str] | None
    scoring_params: Mapping[str, Any]
    labels: Labels
    pos_label: Label
    cv: SklearnObject
    random_state: int | None
    refit: bool
    return_train_score: bool
    return_predictions: bool
    calibrate: Literal["sigmoid", "isotonic"] | None
    importance: bool
    name: str | None
    fit_timeout_s: float | None
    timeout_s: float | None


class PredictArguments(_Rows, total=False):
    threshold: float | None
    pos_label: Label


def spelt_out(function: Function) -> Function:
    """Lists the keys of `**fields: Unpack[...]` in the function's signature, where `help` and IPython look."""
    signature = inspect.signature(function)
    *named, fields = signature.parameters.values()
    (arguments,) = get_args(fields.annotation)
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=..., annotation=annotation)
        for name, annotation in arguments.__annotations__.items()
    ]
    # Few calls need the options of a file, so they come last.
    keywords.sort(key=lambda keyword: keyword.name in ReadingOptions.__annotations__)
    function.__signature__ = signature.replace(parameters=[*named, *keywords])  # type: ignore[attr-defined]
    return function
