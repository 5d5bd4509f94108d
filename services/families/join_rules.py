"""What a family knows about joining its tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from scorewell.services.inputs.table import Table


@dataclass(frozen=True)
class JoinRules:
    """These suit rows that stand alone: a join names its key, and every row needs a partner."""

    # The columns of `Family.key_fields`.
    key: Sequence[str] = ()
    # True where rows that are not scored still matter, as a forecast's history does. The table then remembers what
    # `where` and `skip` left out.
    has_context: ClassVar[bool] = False

    def usual_key(self, table: Table) -> Sequence[str]:
        """For a join to this table that has no `on`."""
        return self.key

    def keeps_unmatched(self, on: Sequence[str]) -> bool:
        """Whether such a join keeps the rows of both sides, unless it says otherwise."""
        return False

    def reason_not_to_skip(self, on: Sequence[str]) -> str | None:
        """Why such a join may not leave out the rows without a partner."""
        return None

    def key_repeats(self, on: Sequence[str]) -> bool:
        """Whether many rows are meant to share one partner."""
        return False
