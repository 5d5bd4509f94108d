"""How numbers and callers' labels are written for people, in reports and in plots."""

from collections.abc import Sequence
from typing import Any

import orjson

from scorewell.services.checkpoints import checkpoint


def printable(text: str) -> str:
    """A label must not move a terminal's cursor, start a line of its own or break XML."""
    # Every cell of every report passes here.
    checkpoint()
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def number(value: float | None) -> str:
    if value is None:
        return "n/a"
    size = abs(value)
    if isinstance(value, int) or (1 < size < 1e9 and value.is_integer()):
        return f"{value:,.0f}"
    if size == 0 or 0.001 <= size < 100:
        return f"{value:.4f}"
    if 100 <= size < 1e9:
        return f"{value:,.1f}"
    if 1e-5 <= size < 0.001:
        return f"{value:.6f}"
    return f"{value:.2e}"


def spelt(value: Any) -> str:
    """A label or a parameter, as a reader would write it."""
    if isinstance(value, str):
        return value
    if type(value) is float:
        return f"{value:.6g}"
    return orjson.dumps(value).decode()


def in_words(items: Sequence[str], most: int | None = None, conjunction: str = "and") -> str:
    """As in "a, b and c", or with `most`, "a, b and 7 more"."""
    if most is not None and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def when_dropped(n_folds: int, screen_rows: int | None) -> str:
    """What a search's candidate had run when it was dropped."""
    if screen_rows:
        return f"a screen on {screen_rows:,} rows"
    if n_folds == 0:
        return "no fold"
    return "1 fold" if n_folds == 1 else f"{n_folds:,} folds"
