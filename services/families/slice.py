"""One slice of the rows, and what it is called."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from scorewell.schemas.base import Reply
from scorewell.schemas.slices import Every
from scorewell.services.inputs.arrays import Indices
from scorewell.services.wording import spelt

# Joins the names of crossed columns, and their values.
CROSS = " & "
# Most logs have a few rows whose label never comes.
_ALL_BUT_A_FEW = 0.99


class Part(NamedTuple):
    """One column's value."""

    by: str
    value: Any


def parts_title(parts: Iterable[Part]) -> str:
    return CROSS.join(f"{by} = {spelt(value)}" for by, value in parts)


class Period(NamedTuple):
    start: datetime
    every: Every
    # The values of the columns that it is crossed with.
    within: tuple[Part, ...]

    @property
    def name(self) -> str:
        return f"{self.start.isoformat()}Z" if self.every == "hour" else self.start.date().isoformat()


@dataclass(frozen=True, eq=False)
class Slice:
    by: str
    value: Any
    rows: Indices
    # Of crossed columns only.
    parts: tuple[Part, ...] = ()
    period: Period | None = None
    # None unless it is known how many rows a join skipped.
    labelled_share: float | None = None

    @property
    def is_partly_labelled(self) -> bool:
        return self.labelled_share is not None and 0 < self.labelled_share < _ALL_BUT_A_FEW

    @property
    def title(self) -> str:
        return parts_title(self.parts or [Part(self.by, self.value)])

    def reply(self) -> Reply:
        reply = {"by": self.by, "value": self.value}
        if self.parts:
            reply["parts"] = [part._asdict() for part in self.parts]
        return reply

    def period_fields(self) -> Reply:
        fields = {"every": self.period and self.period.every, "labelled_share": self.labelled_share}
        return {name: value for name, value in fields.items() if value is not None}
