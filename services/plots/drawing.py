"""A plot that has not been drawn yet. Nothing here imports matplotlib."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Draws into a matplotlib figure.
Drawing = Callable[[Any], None]


@dataclass(frozen=True)
class Panels:
    """A drawing whose panels stand side by side, or for a phone, one below the other."""

    # Takes the figure, and `stacked`.
    draw: Callable[..., None]

    def __call__(self, figure: Any) -> None:
        self.draw(figure, stacked=False)

    def stacked(self, figure: Any) -> None:
        self.draw(figure, stacked=True)
