"""The report of a search."""

from scorewell.schemas.base import Reply
from scorewell.services.reports.sections import Report, Section, note_lines
from scorewell.services.wording import number, spelt

_LEADERBOARD_ROWS = 100


def search_report(job: Reply) -> Report:
    result, progress = job["result"] or {"candidates": [], "notes": [], "best_score": None}, job["progress"]
    summary = f"{progress['done']:,} of {progress['total']:,} fits, {job['cv']['strategy']}, seed {job['random_state']}"
    notes = [text for text in (job["error"], job["waiting_for"]) if text] + note_lines(result["notes"])
    report = Report(f"Search of {job['estimator']}", summary, notes=notes, verdict=job["status"])
    report.progress = None if job["finished_at"] else progress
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
        report.leads = [Section("Leaderboard", header, rows, 2 + len(names), caption)]
    if result["best_score"] is not None:
        report.headlines = [(job["scoring"][0], number(result["best_score"]), "best mean")]
        report.headlines += [(name, spelt(value), "") for name, value in result["best_params"].items()]
    if errors := [[str(c["index"]), c["error"]] for c in candidates if c["error"]][:_LEADERBOARD_ROWS]:
        report.sections.append(Section("Errors", ["candidate", "error"], errors, 2))
    if job["columns"]:
        uses = [list(use.values()) for use in job["columns"]]
        report.sections.append(Section("Columns", ["column", "treatment", "detail"], uses, 3))
    return report
