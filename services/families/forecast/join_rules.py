"""Joining forecasts and actual values. The key is the columns of the series, and then the time."""

from collections.abc import Sequence

from scorewell.services.families.join_rules import JoinRules
from scorewell.services.inputs.table import Table


class ForecastJoinRules(JoinRules):
    has_context = True

    def usual_key(self, table: Table) -> Sequence[str]:
        """A single series needs no column that names it."""
        *of_series, time = self.key
        return [*(name for name in of_series if table.lookup(name, "/join")), time]

    def keeps_unmatched(self, on: Sequence[str]) -> bool:
        """The history has no forecasts."""
        return self.key[-1].casefold() in map(str.casefold, on)
