"""The reports of comparisons, gates, searches and splits."""

from services.reports.bundles import describe_rows, slices_section, with_interval
from services.reports.sections import (
    Reply,
    Report,
    Section,
    interval_title,
    note_lines,
    number,
    slice_name,
    span,
    spelt,
)

_LEADERBOARD_ROWS = 100
_SHOWN_INDICES = 12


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


def check_text(check: Reply) -> str:
    where = f" in {slice_name(check['slice'])}" if "slice" in check else ""
    needed = f"; about {check['rows_needed']:,} rows would settle it" if check["rows_needed"] else ""
    return " ".join(
        [f"{number(check['value'])} ({span(check)}){where}{needed}.", *(n["message"] for n in check["notes"])]
    )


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


def search_report(job: Reply) -> Report:
    result, progress = job["result"] or {"candidates": [], "notes": [], "best_score": None}, job["progress"]
    summary = f"{progress['done']:,} of {progress['total']:,} fits, {job['cv']['strategy']}, seed {job['random_state']}"
    notes = [text for text in (job["error"], job["waiting_for"]) if text] + note_lines(result["notes"])
    report = Report(f"Search of {job['estimator']}", summary, notes=notes, verdict=job["status"])
    candidates = sorted(result["candidates"], key=lambda c: (c["rank"] is None, c["rank"] or 0))
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate["params"]))
    rows = [
        [spelt(c["rank"] or "failed"), str(c["index"]), *(spelt(c["params"].get(name, "")) for name in names)]
        + [
            f"{number(s['mean'])} ± {number(s['std'])}" if s["mean"] is not None else "n/a"
            for s in c["scores"].values()
        ]
        + ["" if c["fit_time"] is None else f"{c['fit_time']:.3f} s"]
        for c in candidates[:_LEADERBOARD_ROWS]
    ]
    if rows:
        caption = "Mean ± standard deviation over folds." + f" The best {len(rows)} candidates." * (
            len(rows) < len(candidates)
        )
        header = ["rank", "candidate", *names, *job["scoring"], "fit time"]
        report.lead = Section("Leaderboard", header, rows, 2 + len(names), caption)
    if result["best_score"] is not None:
        report.headlines = [(job["scoring"][0], number(result["best_score"]), "best mean")]
        report.headlines += [(name, spelt(value), "") for name, value in result["best_params"].items()]
    if errors := [[str(c["index"]), c["error"]] for c in candidates if c["error"]][:_LEADERBOARD_ROWS]:
        report.sections.append(Section("Errors", ["candidate", "error"], errors, 2))
    if job["columns"]:
        uses = [list(use.values()) for use in job["columns"]]
        report.sections.append(Section("Columns", ["column", "treatment", "detail"], uses, 3))
    return report


def splits_report(reply: Reply) -> Report:
    rows = [
        [
            str(index),
            " ".join(map(str, s["test"][:_SHOWN_INDICES])) + " ..." * (len(s["test"]) > _SHOWN_INDICES),
            number(len(s["train"])),
            number(len(s["test"])),
        ]
        for index, s in enumerate(reply.get("splits", [])[:_LEADERBOARD_ROWS])
    ]
    summary = f"{reply['n_splits']:,} splits of {reply['n_samples']:,} rows, {spelt(reply['cv'])}"
    lead = Section("Splits", ["split", "test rows", "train", "test"], rows, 2, "The JSON reply holds every index.")
    return Report("Splits", summary, lead, notes=note_lines(reply["notes"]))
