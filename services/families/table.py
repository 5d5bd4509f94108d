"""The table of task families. It imports none of them until asked, so that `scorewell --help` can read it."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scorewell.services.families.family import Family

# Each family's name, and the module that holds it as `FAMILY`.
FAMILIES = {
    "classification": "scorewell.services.families.classification.family",
    "regression": "scorewell.services.families.regression.family",
    "clustering": "scorewell.services.families.clustering.family",
    "ranking": "scorewell.services.families.ranking.family",
    "forecast": "scorewell.services.families.forecast.family",
}


@cache
def family_named(name: str) -> "Family":
    family: Family = import_module(FAMILIES[name]).FAMILY
    return family


def all_families() -> list["Family"]:
    return [family_named(name) for name in FAMILIES]


def comparable_families() -> dict[str, "Family"]:
    """Those that /compare and /gate take as their `task`."""
    return {family.name: family for family in all_families() if family.has_intervals}


def family_of_request(model: type, task: object) -> "Family | None":
    """By a request's model, or else by its `task`."""
    families = all_families()
    own = (family for family in families if issubclass(model, family.request))
    return next(own, None) or next((family for family in families if family.name == task), None)


def family_of_task(task: str) -> "Family":
    (family,) = (family for family in all_families() if task in family.tasks)
    return family
