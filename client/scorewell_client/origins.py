"""Where a result came from. The reply alone holds too little for a report, a plot or a model."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from .fields import Body


class Unavailable(RuntimeError):
    """What a result would need for this is gone."""


class Origin:
    """This class itself stands for an origin that is lost, as after pickling."""

    def report(self, format: str) -> str:
        raise _lost("report")

    def plot(self, kind: str, format: str, request: Callable[[Body], Body]) -> bytes:
        """What /plots/KIND draws. `request` makes its fields from those of the call."""
        raise _lost("plot")

    def search_plot(self, position: int, format: str) -> bytes:
        """One of the plots of a search's report."""
        raise _lost("plot")

    def model_file(self) -> bytes:
        raise _lost("model")

    def predict(self, arguments: Mapping[str, Any]) -> Body:
        raise _lost("model")

    def predictions(self) -> Body:
        raise _lost("predictions")

    def prediction_file(self) -> bytes:
        """The table of predictions as Parquet."""
        raise _lost("predictions")

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type["Origin"], tuple[()]]:
        # Rows, keys and connections stay out of a pickle.
        return Origin, ()


def _lost(what: str) -> Unavailable:
    return Unavailable(f"This result holds only the reply, as one that was pickled does, so it has no {what}.")
