"""Requests and replies of /search."""

from typing import Annotated, Any, Literal

from pydantic import Field

from scorewell.schemas.base import (
    AllLabels,
    Count,
    Features,
    Items,
    Label,
    Labels,
    Name,
    Note,
    Numbers,
    ReplyLabel,
    RowsReply,
    RowsRequest,
    Seed,
    Targets,
    Wire,
    names_from,
)
from scorewell.schemas.metrics import Options
from scorewell.schemas.splits import Cv, FoldCountOrCv, Time

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Seconds = Annotated[float, Field(gt=0, le=1e9)]
ScoreName = Annotated[str, names_from("scores")]


class Step(Wire):
    name: str
    params: dict[str, Any] = Field({}, description="scikit-learn's parameters; /catalog lists them.")


class Estimator(Step):
    name: Annotated[str, names_from("estimators")]


class Preprocessor(Step):
    name: Annotated[str, names_from("preprocessors")]


class Distribution(Wire):
    """Values to draw from, with `n_iter`. `randint` leaves out `high`."""

    distribution: Literal["uniform", "loguniform", "randint"]
    low: float = Field(ge=-1e15, le=1e15)
    high: float = Field(ge=-1e15, le=1e15)


Grid = dict[str, Annotated[list[Any], Field(min_length=1)] | Distribution]
Grids = Grid | Annotated[Items[Grid], Field(min_length=1)]
Strategy = Literal["grid", "race"]
Select = Literal["best", "one_standard_error", "prefer_nonlinear"]


class SearchedEstimator(Estimator):
    """One of several estimators in a search."""

    preprocessing: list[Preprocessor] = Field([], max_length=20, description="These follow the search's own.")
    param_grid: Grids | None = None
    n_iter: Count | None = None


class SearchRequest(RowsRequest):
    X: Features = Field(None, description="A matrix, a list of records, or column names (default: all the others).")
    y: Targets = Field(None, description="Labels, values, or a matrix of either; or the target column's name.")
    exclude: Items[str] = Field([], description="Columns that are not features: names, or patterns such as `tmp_*`.")
    treat: dict[str, Literal["number", "category", "date", "text"]] = Field(
        {}, description="By column, where its default treatment is not wanted."
    )
    groups: Labels = Field(None, description="Rows of one group stay on one side of every split.")
    time: Time = None
    sample_weight: Numbers = Field(None, description="Used in fitting and in scoring.")
    preprocessing: list[Preprocessor] = Field([], max_length=20)
    estimator: Estimator | None = None
    estimators: Items[SearchedEstimator] | None = Field(
        None, min_length=1, max_length=1000, description="Instead of `estimator`: several, in one leaderboard."
    )
    auto: Literal["classification", "regression"] | None = Field(
        None, description="Instead of either: race a built-in list of linear models, forests and boosting."
    )
    param_grid: Grids | None = Field(
        None, description="Without one, the job is plain cross-validation. `pca__n_components` reaches a step."
    )
    n_iter: Count | None = Field(None, description="Sample this many candidates instead of trying all.")
    strategy: Strategy | None = Field(
        None, description="A `race` drops candidates once the rows show them to be worse. Default: `grid`."
    )
    select: Select = Field(
        "best",
        description="Within one standard error of the best, the simplest or a nonlinear candidate may win instead.",
    )
    time_budget_s: Seconds | None = Field(None, description="Succeed by then with the best so far, refit included.")
    scoring: ScoreName | Annotated[Items[ScoreName], Field(min_length=1)] | None = Field(
        None, description="The first ranks. Default: `accuracy`, `r2` or `adjusted_rand_score`."
    )
    scoring_params: Options = Field(Options(), description="Settings of the scores, as in /metrics.")
    labels: AllLabels = None
    pos_label: Label | None = None
    cv: FoldCountOrCv = Field(5, description="A fold count follows `time`, `groups` and a classifier's classes.")
    random_state: Seed | None = Field(None, description="Seeds every step and splitter without a seed of its own.")
    refit: bool = Field(True, description="Fit the winner on all rows, for `predict` and `model`.")
    return_train_score: bool = False
    return_predictions: bool = Field(False, description="Keep the winner's out-of-fold predictions.")
    calibrate: Literal["sigmoid", "isotonic"] | None = Field(
        None, description="Calibrate the winner's probabilities on its out-of-fold scores."
    )
    importance: bool = Field(False, description="Measure how much the winner's first score rests on each column.")
    name: Name | None = Field(None, description="Tells the job from others in lists. It need not be unique.")
    fit_timeout_s: Seconds | None = Field(None, description="A fit that takes longer fails its candidate.")
    timeout_s: Seconds | None = Field(None, description="Counted from the job's start. Finished fits are kept.")


class FoldScores(Wire):
    mean: float | None
    std: float | None
    folds: list[float | None]


class Dropped(Wire):
    reason: Literal["race", "time_budget"]
    n_folds: int = Field(description="The folds that it ran.")
    screen_rows: int | None = Field(description="The training rows of the screen that dropped it, if one did.")
    leader: int | None = Field(description="In a race, the `index` of the candidate that led then.")
    behind_by: float | None = Field(description="How much worse than the leader's its first score was.")


class Estimate(Wire):
    value: float
    low: float | None = Field(description="With `high`, a 95% interval. Null with too few rows or groups.")
    high: float | None
    method: str


class Baseline(Wire):
    value: float
    guess: str = Field(description="What it always predicts.")


class BestSpec(Wire):
    preprocessing: list[Preprocessor]
    estimator: Estimator


class Candidate(Wire):
    index: int = Field(description="Its place in the grid.")
    estimator: str
    status: Literal["finished", "dropped", "failed"]
    dropped: Dropped | None = None
    params: dict[str, Any]
    rank: int | None
    error: str | None
    fit_time: float | None = Field(description="Mean seconds a fold. Candidates divide a fit that they share.")
    scores: dict[str, FoldScores]
    train_scores: dict[str, FoldScores] | None = None


class Importance(Wire):
    column: str = Field(description="Its name. The columns of a matrix are called 0, 1, 2 and so on.")
    mean: float | None = Field(description="How much worse the first score is on test rows once it is shuffled.")
    low: float | None = Field(description="With `high`, a 95% interval. Null with too few rows or groups.")
    high: float | None


class Result(Wire):
    estimate: Estimate | None = Field(
        description="Once the job has ended: the first score on new rows, allowing for the choice of the winner."
    )
    best_estimator: str | None
    best_index: int | None = Field(description="The winner's position in `candidates`.")
    best_params: dict[str, Any] | None
    best_score: float | None
    importance: list[Importance] | None = Field(None, description="With `importance`. The largest comes first.")
    best_spec: BestSpec | None = Field(description="The winner with every parameter that was set, to send again.")
    baseline: Baseline | None = Field(None, description="With `auto`: the first score without looking at the features.")
    notes: list[Note]
    candidates: list[Candidate] = Field(description="Those that need no more fits, in `GridSearchCV`'s order.")


class Progress(Wire):
    done: int
    total: int


class ColumnUse(Wire):
    name: str
    treatment: Literal["number", "one_hot", "category", "target_encoded", "date", "text", "dropped"]
    detail: str


class PlanSize(RowsReply):
    n_samples: int
    n_candidates: int
    n_splits: int
    n_fits: int = Field(description="Candidates times folds.")
    n_shared_fits: int = Field(description="Fits left once candidates share what they can.")
    columns: list[ColumnUse] | None = None
    notes: list[Note]


class JobSummary(Wire):
    id: str
    name: str | None
    status: Status
    estimators: list[str]
    scoring: list[str]
    best_score: float | None = Field(description="Once the job has succeeded: the winner's mean of the first score.")
    progress: Progress
    created_at: str
    started_at: str | None
    finished_at: str | None
    error: str | None
    waiting_for: str | None = Field(None, description="Why an unfinished job cannot go on just now.")


class Job(RowsReply, JobSummary):
    estimator: str = Field(description="The first of `estimators`.")
    strategy: Strategy
    cv: Cv
    random_state: int
    n_samples: int
    table_title: str | None = Field(None, description="The names of the files or the dataset that held the rows.")
    columns: list[ColumnUse] | None = Field(None, description="What was done to each column of a table.")
    request: dict[str, Any] | None = Field(None, description="The fields that were sent, without the rows.")
    result: Result | None


class JobPage(Wire):
    jobs: list[JobSummary]
    next_cursor: str | None


class PredictRequest(RowsRequest):
    X: Features = Field(None, description="Rows like those searched on. A table's columns are matched by name.")
    threshold: float | None = Field(None, description="Predict `pos_label` from this `y_score` up.")
    pos_label: Label | None = Field(None, description="Default: that of the search.")


Predicted = list[int] | list[float] | list[str] | list[bool] | list[list[float]]


class PredictedRows(Wire):
    y_pred: Predicted
    y_score: list[float] | list[list[float]] | None = Field(
        None, description="Probabilities where the model has them. A vector is the score of `pos_label`."
    )
    labels: list[ReplyLabel] | None = None
    pos_label: ReplyLabel | None = None


class Prediction(RowsReply, PredictedRows):
    notes: list[Note]


class OutOfFold(PredictedRows):
    """A valid body for /metrics."""

    y_true: Predicted
    sample_weight: list[float] | None = None
    selection_bias: float | None = Field(
        None, description="Unless the winner is clear: how far its choice flatters these rows, in standard errors."
    )
