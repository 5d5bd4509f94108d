"""The pairs of classes that a multiclass model mixes up most often."""

from collections.abc import Sequence
from dataclasses import dataclass

from scorewell.schemas.base import Reply
from scorewell.services.families.classification.rows import Classification
from scorewell.services.metrics.losses import largest
from scorewell.services.reports.sections import Section
from scorewell.services.wording import number

_MOST_CONFUSIONS = 10


@dataclass(frozen=True)
class Confusion:
    # Positions in the labels.
    true: int
    pred: int
    count: float
    # Of the true class's rows.
    share: float

    def reply(self, labels: Sequence[object]) -> Reply:
        return {"true": labels[self.true], "pred": labels[self.pred], "count": self.count, "share": self.share}


def commonest_confusions(rows: Classification) -> list[Confusion]:
    cells = rows.cells
    top = largest(cells.weight * (cells.true != cells.pred), _MOST_CONFUSIONS)
    true, totals = cells.true[top], cells.weight[top]
    counts = totals.astype(int) if rows.weight is None else totals
    columns = true, cells.pred[top], counts, totals / rows.support[true]
    return [Confusion(*values) for values in zip(*(column.tolist() for column in columns), strict=True)]


def confusions_section(confusions: Sequence[Confusion], names: Sequence[str]) -> Section:
    rows = [[names[each.true], names[each.pred], number(each.count), f"{each.share:.1%}"] for each in confusions]
    caption = "The share is of the true class's rows."
    return Section("Commonest confusions", ["true", "predicted", "count", "share"], rows, 2, caption)
