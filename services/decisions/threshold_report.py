"""The report of a chosen threshold."""

from scorewell.schemas.base import Reply
from scorewell.services.reports.sections import Report, Section, note_lines
from scorewell.services.wording import number, spelt


def thresholds_report(reply: Reply) -> Report:
    held_out = reply["cross_validated"] and reply["cross_validated"]["metrics"]
    every = {"at the threshold": reply["metrics"], "cross-validated": held_out, "current": reply["current"]}
    columns = {title: values for title, values in every.items() if values}
    rows = [[name, *(number(values[name]) for values in columns.values())] for name in next(iter(columns.values()), ())]
    caption = "Expect the cross-validated figures: the threshold was chosen on the very rows of the first column."
    return Report(
        "No threshold" if reply["threshold"] is None else f"Threshold {reply['threshold']!r}",
        f"{reply['n_samples']:,} rows, positive class {spelt(reply['pos_label'])}, seed {reply['random_state']}",
        [Section("Metrics", ["metric", *columns], rows, caption=caption if held_out else "")] if rows else [],
        notes=note_lines(reply["notes"]),
    )
