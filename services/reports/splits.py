"""The report of splits."""

from collections.abc import Sequence

from scorewell.schemas.base import Reply
from scorewell.services.reports.sections import Report, Section, note_lines
from scorewell.services.wording import number, spelt

_SHOWN_SPLITS = 100
_SHOWN_INDICES = 12


def _first_indices(indices: Sequence[int]) -> str:
    shown = " ".join(map(str, indices[:_SHOWN_INDICES]))
    return f"{shown} ..." if len(indices) > _SHOWN_INDICES else shown


def splits_report(reply: Reply) -> Report:
    rows = [
        [
            str(index),
            _first_indices(split["test"]),
            number(len(split["train"])),
            number(len(split["test"])),
        ]
        for index, split in enumerate(reply.get("splits", [])[:_SHOWN_SPLITS])
    ]
    summary = f"{reply['n_splits']:,} splits of {reply['n_samples']:,} rows, {spelt(reply['cv'])}"
    lead = Section("Splits", ["split", "test rows", "train", "test"], rows, 2, "The JSON reply holds every index.")
    return Report("Splits", summary, [lead], notes=note_lines(reply["notes"]))
