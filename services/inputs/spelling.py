"""Labels and categories that differ only in how they are typed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from scorewell.services.errors import listed
from scorewell.services.notes import Notes


def plain_spelling(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def look_alikes(values: Iterable[object]) -> list[list[str]]:
    """Each set of values that differ only in spelling."""
    spellings = defaultdict(list)
    for value in values:
        if isinstance(value, str):
            spellings[plain_spelling(value)].append(value)
    return sorted(sorted(group) for group in spellings.values() if len(group) > 1)


def note_similar(values: Iterable[object], notes: Notes, where: str = "") -> None:
    if alike := [value for group in look_alikes(values) for value in group]:
        notes.add("similar_labels", f"{where}{listed(alike)} look alike, but count as different values.")
