"""The reports of comparisons and gates."""

from scorewell.schemas.base import Reply
from scorewell.services.evaluation.report import describe_rows, slice_notes, slices_section, value_text
from scorewell.services.families.choosing import METRICS
from scorewell.services.reports.sections import (
    Report,
    Section,
    interval_title,
    merged_note_lines,
    method_name,
    note_lines,
    seed_caption,
    slice_name,
    span,
)
from scorewell.services.wording import number


def _p(value: float | None) -> str:
    return "n/a" if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


def _judges_predictions(reply: Reply) -> bool:
    return any(METRICS[name].needs == "predictions" for b in reply["models"].values() for name in b["metrics"])


def _thresholds(reply: Reply) -> str:
    used = [f"{name} {bundle['threshold']:g}" for name, bundle in reply["models"].items() if "threshold" in bundle]
    return f"Thresholds: {', '.join(used)}." if used and _judges_predictions(reply) else ""


def _model_notes(reply: Reply) -> list[str]:
    # A bundle also has notes on its table of classes, which these reports leave out.
    idle = {"no_threshold", "zero_division", *(() if _judges_predictions(reply) else ["no_better_than_baseline"])}
    own = (
        (name, [note for note in bundle["notes"] if note["metrics"] or note["code"] not in idle])
        for name, bundle in reply["models"].items()
    )
    return note_lines(reply["notes"]) + merged_note_lines(own)


def _estimates(reply: Reply) -> Section:
    rows, intervals = [], []
    for metric in next(iter(reply["models"].values()))["metrics"]:
        for name, bundle in reply["models"].items():
            intervals.append(interval := bundle["intervals"][metric])
            rows.append([name, metric, value_text(bundle, metric), span(interval), method_name(interval)])
    caption = _thresholds(reply), seed_caption(reply, intervals + reply["comparisons"])
    header = ["model", "metric", "value", interval_title(reply), "method"]
    return Section("Models", header, rows, 2, " ".join(caption).strip())


def _differences(reply: Reply) -> Section:
    def row(c: Reply) -> list[str]:
        figures = number(c["difference"]), span(c), _p(c["p_value"]), _p(c["p_adjusted"])
        return [f"{c['model']} minus {c['baseline']}", c["metric"], *figures, method_name(c)]

    header = ["pair", "metric", "difference", interval_title(reply), "p", "adjusted p", "method"]
    caption = "Two-sided tests on the same rows, Holm-adjusted over this table. The intervals are not adjusted."
    return Section("Differences", header, [row(comparison) for comparison in reply["comparisons"]], 2, caption)


def comparison_report(reply: Reply) -> Report:
    sliced = {name: bundle for name, bundle in reply["models"].items() if "slices" in bundle}
    return Report(
        "Model comparison",
        describe_rows(next(iter(reply["models"].values())), reply),
        [_estimates(reply), _differences(reply)],
        [slices_section(bundle, f"Slices of {name}") for name, bundle in sliced.items()],
        _model_notes(reply) + list(dict.fromkeys(line for bundle in sliced.values() for line in slice_notes(bundle))),
    )


def rule_text(rule: Reply) -> str:
    words = {"min": "at least", "max": "at most", "max_degradation": "worse by at most"}
    limit = next(f"{text} {rule[key]:g}" for key, text in words.items() if key in rule)
    skipped = sum(check["verdict"] == "skipped" for check in rule.get("slices", ()))
    where = " in every slice" + f" but {skipped:,} too small" * bool(skipped) if rule["per_slice"] else ""
    return f"{rule['metric']} {limit}{where}"


def _rules_caption(reply: Reply, sliced: list[Reply]) -> str:
    parts = ["A rule passes when its whole interval clears the limit, and fails when all of it is past the limit."]
    if any("max_degradation" in rule for rule in reply["rules"]):
        parts.append("Against the baseline, the value is how much worse the candidate is; below 0 it is better.")
    return " ".join(filter(None, [*parts, _thresholds(reply), seed_caption(reply, [*reply["rules"], *sliced])]))


def gate_report(reply: Reply) -> Report:
    figures = ["value", interval_title(reply), "rows", "rows to settle"]

    def cells(check: Reply) -> list[str]:
        needed = f"about {check['rows_needed']:,}" if check["rows_needed"] else ""
        return [number(check["value"]), span(check), number(check["n_samples"]), needed]

    rules, sections, sliced = [], [], [check for rule in reply["rules"] for check in rule.get("slices", ())]
    for rule in reply["rules"]:
        worst = f" (worst: {slice_name(rule['slice'])})" if "slice" in rule else ""
        rules.append([rule["verdict"], rule_text(rule) + worst, *cells(rule)])
        if worst:
            rows = [[check["verdict"], slice_name(check["slice"]), *cells(check)] for check in rule["slices"]]
            caption = "The bound that could fail a slice is widened for the number of slices."
            sections.append(Section(rule_text(rule), ["verdict", "slice", *figures], rows, 2, caption))
    bundles, against = reply["models"], "" if reply["baseline"] is None else f" against {reply['baseline']}"
    candidate = bundles[reply["candidate"]]
    values = [[name, *(value_text(bundle, name) for bundle in bundles.values())] for name in candidate["metrics"]]
    notes = note_lines(note for rule in reply["rules"] if "slice" not in rule for note in rule["notes"])
    notes += merged_note_lines((slice_name(check["slice"]), check["notes"]) for check in sliced)
    return Report(
        "Release gate",
        f"{reply['candidate']}{against}, {describe_rows(candidate, reply)}",
        [Section("Rules", ["verdict", "rule", *figures], rules, 2, _rules_caption(reply, sliced))],
        [*sections, Section("Models", ["metric", *bundles], values)],
        list(dict.fromkeys(notes)) + _model_notes(reply),
        reply["verdict"],
    )
