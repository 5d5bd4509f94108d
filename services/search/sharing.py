"""Which candidates one fit can serve. Each estimator's entry says where that is exact."""

from collections import defaultdict
from collections.abc import Iterable

import orjson

from scorewell.services.estimators.table import ESTIMATORS, all_params
from scorewell.services.training.orders import Member


def shared_groups(members: Iterable[Member]) -> list[list[Member]]:
    groups: dict[bytes | int, list[Member]] = defaultdict(list)
    for member in members:
        groups[_common_part(member) or member.number].append(member)
    return list(groups.values())


def _common_part(member: Member) -> bytes | None:
    *preprocessing, spec = member.steps
    may_differ = ESTIMATORS[spec["name"]].shared_parameters(all_params(spec))
    if not may_differ:
        return None
    fixed = {name: value for name, value in spec["params"].items() if name not in may_differ}
    return orjson.dumps([preprocessing, spec["name"], fixed], option=orjson.OPT_SORT_KEYS)
