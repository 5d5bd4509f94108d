"""What a search asks of a worker, and what comes back."""

from dataclasses import dataclass
from typing import Any

import msgspec

WORKER_PROGRAM = "scorewell.services.training.worker_main"


class Member(msgspec.Struct):
    """A candidate: its number in the search, and its steps."""

    number: int
    steps: list[dict[str, Any]]


class Shuffles(msgspec.Struct):
    """For `importance`: the most test rows that a fold uses, and how often each column is shuffled among them."""

    n_rows: int
    n_repeats: int


class Score(msgspec.Struct, tag=True):
    """Fit candidates on a fold's training rows, and score them on its test rows."""

    fold: int
    # The members of a group share one fit.
    groups: list[list[Member]]
    # Only where there is a single member.
    keep_predictions: bool = False
    for_calibration: bool = False

    @property
    def members(self) -> list[Member]:
        return [member for group in self.groups for member in group]


class Predict(msgspec.Struct, tag=True):
    """Fit a candidate on a fold's training rows, and return its predictions for the test rows."""

    fold: int
    member: Member
    # The predictions also hold the scores that a calibration takes, and what shuffling each column does.
    for_calibration: bool = False
    shuffles: Shuffles | None = None


class Refit(msgspec.Struct, tag=True):
    """Fit a candidate on all rows, and return the model."""

    member: Member


Order = Score | Predict | Refit


class Fit(msgspec.Struct, omit_defaults=True):
    """One candidate on one fold, as it is stored. A race's screens are numbered after the folds."""

    candidate: int
    fold: int
    scores: list[float | None] = []
    train_scores: list[float | None] = []
    # Why a score has no value, by its name.
    undefined: dict[str, str] = {}
    # The first score on each block of the test rows, as `BLOCK_SCORES`.
    blocks: bytes = b""
    # Its share of a shared fit.
    fit_time: float = 0.0
    # What it would take alone, at most, with preprocessing and scoring, on so many training rows.
    seconds: float = 0.0
    n_rows: int = 0
    # What it takes to preprocess and predict one test row.
    row_microseconds: int = 0
    converged: bool = True
    error: str | None = None


class Summary(msgspec.Struct):
    fits: list[Fit] = []
    # Why there are no predictions, or no model.
    error: str | None = None
    # The part of the task's time that went into preprocessing.
    preparing_seconds: float = 0.0


@dataclass(frozen=True)
class Delivery:
    summary: Summary
    # The predictions or the model, if the order asked for them.
    file: bytes | None = None

    def parts(self) -> list[bytes]:
        summary = msgspec.msgpack.encode(self.summary)
        return [summary] if self.file is None else [summary, self.file]

    @classmethod
    def from_parts(cls, parts: list[bytes]) -> "Delivery":
        return cls(msgspec.msgpack.decode(parts[0], type=Summary), *parts[1:])
