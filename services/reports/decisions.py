"""The reports of comparisons and gates."""

from schemas.base import Reply
from services.reports.bundles import describe_rows, slices_section, with_interval
from services.reports.sections import Report, Section, interval_title, note_lines, number, slice_name, span


def _p(value: float | None) -> str:
    return "n/a" if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


def _models(reply: Reply) -> Section:
    bundles = reply["models"]
    names = next(iter(bundles.values()))["metrics"]
    return Section(
        "Models", ["metric", *bundles], [[n, *(with_interval(b, n) for b in bundles.values())] for n in names]
    )


def _model_notes(reply: Reply) -> list[str]:
    own = (line for name, bundle in reply["models"].items() for line in note_lines(bundle["notes"], f"{name}: "))
    return [*note_lines(reply["notes"]), *own]


def comparison_report(reply: Reply) -> Report:
    rows = [
        [
            f"{c['model']} minus {c['baseline']}",
            c["metric"],
            number(c["difference"]),
            span(c),
            _p(c["p_value"]),
            _p(c["p_adjusted"]),
            c["method"] or "",
        ]
        for c in reply["comparisons"]
    ]
    header = ["pair", "metric", "difference", interval_title(reply), "p", "adjusted p", "method"]
    caption = f"Two-sided tests on the same rows, Holm-adjusted over this table. Seed {reply['random_state']}."
    bundles = reply["models"]
    summary = f"{describe_rows(next(iter(bundles.values())))}, {interval_title(reply)}s"
    slices = [slices_section(bundle, f"Slices of {name}") for name, bundle in bundles.items() if "slices" in bundle]
    differences = Section("Differences", header, rows, 2, caption)
    return Report("Model comparison", summary, differences, [_models(reply), *slices], _model_notes(reply))


def rule_text(rule: Reply) -> str:
    words = {"min": "at least", "max": "at most", "max_degradation": "worse by at most"}
    limit = next(f"{text} {rule[key]:g}" for key, text in words.items() if key in rule)
    return f"{rule['metric']} {limit}" + (" in every slice" if rule["per_slice"] else "")


def gate_report(reply: Reply) -> Report:
    figures = ["value", interval_title(reply), "rows", "rows to settle"]

    def cells(check: Reply) -> list[str]:
        needed = f"about {check['rows_needed']:,}" if check["rows_needed"] else ""
        return [number(check["value"]), span(check), number(check["n_samples"]), needed]

    rules, sections, notes = [], [], []
    for rule in reply["rules"]:
        worst = f" (worst: {slice_name(rule['slice'])})" if "slice" in rule else ""
        rules.append([rule["verdict"], rule_text(rule) + worst, *cells(rule)])
        notes += note_lines(rule["notes"], f"{slice_name(rule['slice'])}: " if worst else "")
        if worst:
            rows = [[check["verdict"], slice_name(check["slice"]), *cells(check)] for check in rule["slices"]]
            caption = "The bound that could fail a slice is widened for the number of slices."
            sections.append(Section(rule_text(rule), ["verdict", "slice", *figures], rows, 2, caption))
    against = "" if reply["baseline"] is None else f" against {reply['baseline']}"
    summary = f"{reply['candidate']}{against}, {describe_rows(reply['models'][reply['candidate']])}"
    caption = "A rule passes when its whole interval clears the limit, and fails when all of it is past the limit."
    lead = Section("Rules", ["verdict", "rule", *figures], rules, 2, caption)
    return Report(
        "Release gate", summary, lead, [*sections, _models(reply)], notes + _model_notes(reply), reply["verdict"]
    )
