"""A checked search, as it is stored."""

from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from scorewell.services.search.trials import Candidate
from scorewell.services.training.data import SearchData, Setup
from scorewell.services.training.scoring import higher_is_better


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

    @property
    def n_fits(self) -> int:
        return self.n_candidates * self.n_splits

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

    @property
    def own_table(self) -> pl.DataFrame | None:
        """A table that no dataset holds, and that the job must therefore store."""
        features = self.data.features
        return features if isinstance(features, pl.DataFrame) and self.dataset_id is None else None
