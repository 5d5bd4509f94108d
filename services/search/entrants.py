"""A request's estimators, each with its own steps and grid, however the request gave them."""

from dataclasses import dataclass

from scorewell.schemas.search import Grids, SearchRequest, Step
from scorewell.services.errors import Invalid
from scorewell.services.estimators.entry import Entry, Role
from scorewell.services.estimators.params import entry_of
from scorewell.services.estimators.table import ESTIMATORS


@dataclass(frozen=True)
class Entrant:
    # The preprocessors and then the estimator, by their pointers.
    steps: dict[str, Step]
    param_grid: Grids | None
    n_iter: int | None
    # Of the object that holds the grid.
    pointer: str

    @property
    def estimator_pointer(self) -> str:
        return list(self.steps)[-1]

    @property
    def entry(self) -> Entry:
        return entry_of(self.steps[self.estimator_pointer].name, ESTIMATORS, self.estimator_pointer)


def read_entrants(request: SearchRequest) -> list[Entrant]:
    common: dict[str, Step] = {f"/preprocessing/{index}": step for index, step in enumerate(request.preprocessing)}
    if request.estimators is None:
        if request.estimator is None:
            raise Invalid.at("/estimator", "Give estimator, several in estimators, or auto.")
        return [Entrant(common | {"/estimator": request.estimator}, request.param_grid, request.n_iter, "")]
    for name in ("estimator", "param_grid", "n_iter"):
        if request.given(name):
            raise Invalid.at(f"/{name}", f"{name} has no effect beside estimators. Move it into one of them.")
    entrants = []
    for position, each in enumerate(request.estimators):
        pointer = f"/estimators/{position}"
        own: dict[str, Step] = {
            f"{pointer}/preprocessing/{index}": step for index, step in enumerate(each.preprocessing)
        }
        entrants.append(Entrant(common | own | {pointer: each}, each.param_grid, each.n_iter, pointer))
    return entrants


def common_role(entrants: list[Entrant]) -> Role:
    first = entrants[0].entry
    for entrant in entrants:
        if entrant.entry.role != first.role:
            detail = f"{entrant.entry.name} is a {entrant.entry.role}, and {first.name} is a {first.role}."
            raise Invalid.at(f"{entrant.estimator_pointer}/name", f"{detail} One search has one kind.")
    return first.role
