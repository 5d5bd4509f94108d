"""A plot that has not been drawn yet. Nothing here imports matplotlib."""

from collections.abc import Callable
from typing import Any

# Draws into a matplotlib figure.
Drawing = Callable[[Any], None]
