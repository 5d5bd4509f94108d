"""Where a report's rows came from, and the options that change what its numbers mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, Self

from scorewell.schemas.base import Condition, RowsRequest
from scorewell.services.inputs.source import Source
from scorewell.services.wording import in_words, spelt

_MOST_NAMES = 6
_MEANINGS = {
    "max_fpr": "roc_auc is the standardised partial AUC up to this false-positive rate; a plot's AUC is the whole area",
    "average_over": "averages cover only these classes",
    "beta": "fbeta counts recall this many times as much as precision",
    "k": "top_k_accuracy counts a row as right if its class is among this many",
    "kappa_weights": "cohen_kappa weighs a mistake by the distance between the classes",
    "n_bins": "calibration is measured in this many bins",
    "zero_division": "this is what becomes of a ratio of 0/0",
    "normalize": "the confusion matrix holds shares, not counts",
    "score_of": "this is the class that each score belongs to",
    "alpha": "the pinball metrics judge this quantile",
    "power": "the Tweedie metrics use this power",
    "ties": "this is how items of equal score are ordered",
    "missing_queries": "this is what becomes of a query for which nothing was retrieved",
    "missing_forecasts": "this is what becomes of a hole in the forecasts",
    "resample": "the intervals allow only for this kind of variation",
}


def _condition_text(condition: Condition) -> str:
    if condition.in_ is not None:
        return f"{condition.column} is {in_words([spelt(value) for value in condition.in_], _MOST_NAMES, 'or')}"
    bounds = {"at least": condition.min, "at most": condition.max}
    limits = [f"{words} {bound}" for words, bound in bounds.items() if bound is not None]
    return f"{condition.column} is {in_words(limits)}"


@dataclass(frozen=True)
class Provenance:
    day: date
    # The files or the dataset. Empty for rows that have no name, such as a request's own arrays.
    table: str = ""
    columns: Sequence[str] = ()
    where: Sequence[Condition] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, request: RowsRequest, source: Source) -> Self:
        """Call it once the rows have been read, since only then are their columns known."""
        options = {name: getattr(request, name) for name in request.model_fields_set & _MEANINGS.keys()}
        table = source.table.title if source.table else ""
        truth_first = sorted(source.roles, key=lambda name: source.roles[name] != "y_true")
        return cls(datetime.now(UTC).date(), table, truth_first, request.where or (), options)

    def phrase(self) -> str:
        """It follows a number of rows: "of telco.csv (columns churn and score) on 2026-03-01"."""
        parts = [f"of {self.table}" if self.table else "given directly"]
        if self.where:
            parts.append(f"where {in_words([_condition_text(each) for each in self.where])}")
        if self.columns:
            noun = "column" if len(self.columns) == 1 else "columns"
            parts.append(f"({noun} {in_words(self.columns, _MOST_NAMES)})")
        return " ".join([*parts, f"on {self.day.isoformat()}"])

    def option_lines(self) -> list[str]:
        def written(value: Any) -> str:
            return in_words([spelt(item) for item in value], _MOST_NAMES) if isinstance(value, list) else spelt(value)

        given = [name for name in _MEANINGS if self.options.get(name) is not None]
        return [f"{name} is {written(self.options[name])}: {_MEANINGS[name]}." for name in given]
