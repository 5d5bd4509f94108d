"""A metric's value on some rows, together with how far it can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from scorewell.services.notes import Notes, Remark

ONE_TRUE_CLASS = Remark("single_class", "y_true holds a single class.")


class Status(Enum):
    MEASURED = auto()
    # The formula was 0/0, and the number is the one that `zero_division` puts in its place.
    STAND_IN = auto()
    # Some classes or rows had no value of their own, and the average leaves them out.
    PARTIAL = auto()
    UNDEFINED = auto()


@dataclass(frozen=True)
class Caveat:
    """Why the number that a formula gives is not the whole truth."""

    status: Status
    remark: Remark
    # The cause alone, for a caller that does not use the number. Default: the whole remark.
    cause: Remark | None = None


@dataclass(slots=True)
class MetricValue:
    # None exactly where the status is UNDEFINED.
    number: float | None
    status: Status = Status.MEASURED
    # Why the status is not MEASURED.
    reason: Remark | None = None
    # What the notes of a reply say about it.
    remarks: tuple[Remark, ...] = ()

    @classmethod
    def undefined(cls, reason: Remark, *further: Remark) -> "MetricValue":
        return cls(None, Status.UNDEFINED, reason, (reason, *further))

    @property
    def comparable(self) -> float | None:
        """The number, unless it is a stand-in, which cannot be judged, ordered or compared."""
        return None if self.status is Status.STAND_IN else self.number

    @property
    def is_zero_over_zero(self) -> bool:
        """Whether it is a stand-in, or undefined because the request wants no stand-in."""
        return self.reason is not None and self.reason.code == "zero_division"


# By the metric's name.
MetricValues = Mapping[str, MetricValue]


def numbers(values: MetricValues) -> dict[str, float | None]:
    return {name: value.number for name, value in values.items()}


def comparable_numbers(values: MetricValues) -> dict[str, float | None]:
    return {name: value.comparable for name, value in values.items()}


def note_remarks(values: MetricValues, notes: Notes) -> None:
    for name, value in values.items():
        for remark in value.remarks:
            notes.add(*remark, name)
