"""A checked search, as it is stored."""

from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl
import sklearn

from scorewell.services.errors import WrongState
from scorewell.services.estimators.table import ESTIMATORS
from scorewell.services.metrics.metric import Metric
from scorewell.services.search.trials import Candidate
from scorewell.services.training.data import SearchData, Setup
from scorewell.services.training.orders import Shuffles
from scorewell.services.training.scoring import NEGATED, SCORES, higher_is_better


class Baseline(msgspec.Struct):
    value: float
    guess: str


class Plan(msgspec.Struct):
    """The stored form of a job. Changing it changes the storage format."""

    setup: Setup
    estimators: list[str]
    n_candidates: int
    strategy: str
    cv: dict[str, Any]
    n_samples: int
    n_splits: int
    refit: bool
    # The leading folds whose predictions are kept; 0 for none.
    prediction_folds: int
    fit_timeout_s: float
    timeout_s: float | None
    columns: list[dict[str, str]] | None
    notes: list[dict[str, Any]]
    select: str = "best"
    time_budget_s: float | None = None
    # The training rows of each of a race's screens, and of the largest fold.
    screen_rows: list[int] = []
    n_train_rows: int = 1
    # The tested rows, over all folds, as far as they can tell candidates apart: a rare class counts for more.
    n_telling_rows: float = 1
    follows_time: bool = False
    # By estimator: the parameters whose values were drawn from distributions.
    drawn: dict[str, list[str]] = {}
    calibrate: str | None = None
    shuffles: Shuffles | None = None
    # The columns that stand beside the predictions, each with the name that it has there.
    other_columns: dict[str, str] = {}
    # As it was sent, without its rows.
    request: dict[str, Any] | None = None
    auto: bool = False
    baseline: Baseline | None = None
    # The reply's part about the joins, if there were any.
    join_counts: dict[str, Any] = {}
    # The files or the dataset, if they have names.
    table_title: str | None = None

    @property
    def n_fits(self) -> int:
        return self.n_candidates * self.n_splits

    @property
    def first_metric(self) -> Metric:
        return SCORES[self.setup.scoring[0]]

    @property
    def score_range(self) -> tuple[float, float]:
        low, high = self.first_metric.range
        return (-high, -low) if self.setup.scoring[0] in NEGATED else (low, high)

    @property
    def library_versions(self) -> str:
        """That of scikit-learn, and those of any other libraries that its models come from."""
        entries = [ESTIMATORS[name] for name in self.estimators]
        if error := next(filter(None, (entry.load_error() for entry in entries)), None):
            raise WrongState(error)
        others = sorted({entry.library_version for entry in entries if entry.library_version})
        return ", ".join([sklearn.__version__, *others])

    @property
    def sign(self) -> int:
        """Times the first score, it gives a number that is better when higher."""
        return 1 if higher_is_better(self.setup.scoring[0]) else -1


@dataclass
class Planned:
    plan: Plan
    candidates: list[Candidate]
    data: SearchData
    dataset_id: str | None
    # Those of `Plan.other_columns`, unless a dataset holds them.
    other_columns: pl.DataFrame | None = None

    @property
    def own_table(self) -> pl.DataFrame | None:
        """A table that no dataset holds, and that the job must therefore store."""
        features = self.data.features
        return features if isinstance(features, pl.DataFrame) and self.dataset_id is None else None
