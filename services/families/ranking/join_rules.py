"""Joining runs and judgements. The key is the query and the item."""

from collections.abc import Sequence

from scorewell.services.errors import shown
from scorewell.services.families.join_rules import JoinRules


class RankingJoinRules(JoinRules):
    def _is_query(self, name: str) -> bool:
        return name.casefold() == self.key[0].casefold()

    def _is_by_query_alone(self, on: Sequence[str]) -> bool:
        return len(on) == 1 and self._is_query(on[0])

    def keeps_unmatched(self, on: Sequence[str]) -> bool:
        return len(on) > 1 and any(map(self._is_query, on))

    def reason_not_to_skip(self, on: Sequence[str]) -> str | None:
        if self._is_by_query_alone(on):
            return None
        query = shown(self.key[0])
        return (
            f"skip would drop a model's misses and wrong answers from within each {query}, and so flatter it. "
            f"Set unmatched to keep. Only a join on {query} alone may skip rows."
        )

    def key_repeats(self, on: Sequence[str]) -> bool:
        return self._is_by_query_alone(on)
