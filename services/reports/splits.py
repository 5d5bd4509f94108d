"""The report of splits."""

from scorewell.schemas.base import Reply
from scorewell.services.reports.sections import Report, Section, note_lines
from scorewell.services.wording import number, spelt

_SHOWN_SPLITS = 100
_SHOWN_INDICES = 12


def splits_report(reply: Reply) -> Report:
    rows = [
        [
            str(index),
            " ".join(map(str, s["test"][:_SHOWN_INDICES])) + " ..." * (len(s["test"]) > _SHOWN_INDICES),
            number(len(s["train"])),
            number(len(s["test"])),
        ]
        for index, s in enumerate(reply.get("splits", [])[:_SHOWN_SPLITS])
    ]
    summary = f"{reply['n_splits']:,} splits of {reply['n_samples']:,} rows, {spelt(reply['cv'])}"
    lead = Section("Splits", ["split", "test rows", "train", "test"], rows, 2, "The JSON reply holds every index.")
    return Report("Splits", summary, [lead], notes=note_lines(reply["notes"]))
