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
    splits = reply.get("splits", [])[:_SHOWN_SPLITS]
    if "windows" in reply:
        headers = ["split", "train times", "test times"]
        contents = [[" to ".join(each[side]) for side in ("train", "test")] for each in reply["windows"][: len(splits)]]
    else:
        headers = ["split", "test rows"]
        contents = [[_first_indices(split["test"])] for split in splits]
    rows = [
        [str(index), *content, number(len(split["train"])), number(len(split["test"]))]
        for index, (split, content) in enumerate(zip(splits, contents, strict=True))
    ]
    summary = ", ".join(f"{name} {spelt(value)}" for name, value in reply["cv"].items() if value is not None)
    lead = Section("Splits", [*headers, "train", "test"], rows, len(headers), "The JSON reply holds every index.")
    report = Report("Splits", summary, [lead], notes=note_lines(reply["notes"]))
    report.subject = f"{reply['n_splits']:,} {reply['cv']['strategy']} splits were made of {reply['n_samples']:,} rows"
    report.finding = "the JSON reply holds them"
    if splits:
        n_train, n_test = len(splits[0]["train"]), len(splits[0]["test"])
        report.finding = f"the first trains on {n_train:,} rows and tests on {n_test:,}"
    return report
