"""Requests and replies of /splits."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from scorewell.schemas.base import (
    AllLabels,
    Bulk,
    Count,
    Labels,
    Note,
    RowsReply,
    RowsRequest,
    Seed,
    Size,
    Targets,
    TwoOrMore,
    Wire,
    names_from,
)


def _count_or_fraction(size: float) -> float:
    if size >= 1 and size != int(size):
        raise ValueError("A size is a fraction below 1 or a whole number of rows")
    return int(size) if size >= 1 else size


Share = Annotated[float, Field(gt=0, le=2**53), AfterValidator(_count_or_fraction)]


class Cv(Wire):
    """A splitter and scikit-learn's parameters for it. /catalog says which strategy takes which."""

    strategy: Annotated[str, names_from("splitters")]
    n_splits: Count | None = None
    n_repeats: Count | None = None
    shuffle: bool | None = None
    random_state: Seed | None = None
    test_size: Share | None = Field(None, description="A fraction below 1, or a number of rows, groups or times.")
    train_size: Share | None = None
    stratify: bool | None = Field(None, description="For `train_test`: keep the shares of the classes in `y`.")
    n_bins: TwoOrMore | None = Field(None, description="Stratify a numeric `y` by this many quantile bins.")
    p: Count | None = None
    n_groups: Count | None = None
    max_train_size: Count | None = None
    gap: Size | None = None
    test_fold: Annotated[Any, Bulk(list[int])] = Field(None, description="Each row's test fold; -1 for none.")


FoldCountOrCv = TwoOrMore | Cv
Time = Annotated[
    Any,
    Bulk(list[float] | list[str]),
    Field(description="Each row's date or number. Splits then train on earlier times and test on later ones."),
]


class SplitsRequest(RowsRequest):
    cv: FoldCountOrCv = Field(description="A fold count follows `time`, `groups` and the classes in `y`.")
    n_samples: Count | None = Field(None, description="Needed when no array gives the number of rows.")
    y: Targets = None
    labels: AllLabels = None
    groups: Labels = None
    time: Time = None
    random_state: Seed | None = Field(None, description="Seeds a `cv` that has no seed of its own.")
    format: Literal["indices", "fold_ids"] = "indices"


class Split(Wire):
    train: list[int]
    test: list[int]


class Window(Wire):
    """The first and the last time on each side of a split."""

    train: list[str]
    test: list[str]


class Splits(RowsReply):
    n_samples: int
    n_splits: int
    cv: Cv = Field(description="With defaults and the seed filled in.")
    splits: list[Split] | None = None
    windows: list[Window] | None = Field(None, description="With `time`, one for each split.")
    fold_ids: list[int] | None = Field(None, description="Each row's test fold, with `format` `fold_ids`.")
    notes: list[Note]
