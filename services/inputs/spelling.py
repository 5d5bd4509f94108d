"""Labels and categories that differ only in how they are typed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from services.errors import listed
from services.notes import Notes


def plain_spelling(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def note_similar(values: Iterable[object], notes: Notes, where: str = "") -> None:
    spellings = defaultdict(list)
    for value in values:
        if isinstance(value, str):
            spellings[plain_spelling(value)].append(value)
    if alike := [value for group in spellings.values() if len(group) > 1 for value in sorted(group)]:
        notes.add("similar_labels", f"{where}{listed(alike)} look alike, but count as different values.")
