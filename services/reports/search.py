"""The report of a search."""

from scorewell.schemas.base import Reply
from scorewell.services.reports.sections import Report, Section, join_sections, note_lines
from scorewell.services.wording import number, spelt, when_dropped

_LEADERBOARD_ROWS = 100
_NEAREST_MISSES = 5
_NO_RESULT: Reply = {"candidates": [], "notes": [], "best_score": None}


def search_report(job: Reply) -> Report:
    result, progress = job["result"] or _NO_RESULT, job["progress"]
    summary = f"{progress['done']:,} of {progress['total']:,} fits, {job['cv']['strategy']}, seed {job['random_state']}"
    if job["strategy"] == "race":
        summary = f"A race, {summary.replace(' fits,', ' fits run or spared,', 1)}"
    notes = [text for text in (job["error"], job["waiting_for"]) if text] + note_lines(result["notes"])
    title = f"Search of {', '.join(job['estimators'])}"
    if job["name"]:
        title, summary = job["name"], f"{title}. {summary}"
    if method := (job["request"] or {}).get("calibrate"):
        notes.append(f"The model and its predictions have {method} calibration. The scores here are from before it.")
    report = Report(title, summary, notes=notes, verdict=job["status"])
    report.progress = None if job["finished_at"] else progress
    if result["best_score"] is not None:
        report.headlines = _headlines(job, result)
        report.lead_sentence = _what_to_expect(job, result)
    dropped = [each for each in result["candidates"] if each["status"] == "dropped"]
    others = [each for each in result["candidates"] if each["status"] != "dropped"]
    if others:
        report.leads.append(_leaderboard(job, others))
    if result.get("importance"):
        report.sections.append(_importance(result["importance"], job["scoring"][0]))
    if dropped:
        report.sections.append(_dropped(job, dropped))
    if errors := [[str(each["index"]), each["error"]] for each in others if each["error"]]:
        report.sections.append(Section("Errors", ["candidate", "error"], errors[:_LEADERBOARD_ROWS], 2))
    if job["columns"]:
        uses = [list(use.values()) for use in job["columns"]]
        report.sections.append(Section("Columns", ["column", "treatment", "detail"], uses, 3))
    report.sections += join_sections(job)
    return report


def _range(estimate: Reply) -> str:
    return "" if estimate["low"] is None else f"{number(estimate['low'])} to {number(estimate['high'])}"


def _what_to_expect(job: Reply, result: Reply) -> str:
    if (estimate := result["estimate"]) is None:
        return ""
    interval = f" (95% interval {_range(estimate)})" if _range(estimate) else ""
    winner = result["candidates"][result["best_index"]]["index"]
    expected = f"{job['scoring'][0]} {number(estimate['value'])}{interval}"
    sentence = f"Expect {expected} on new rows from the winner, candidate {winner}."
    if baseline := result.get("baseline"):
        sentence += f" Always guessing {baseline['guess']} gives {number(baseline['value'])}."
    return sentence


def _headlines(job: Reply, result: Reply) -> list[tuple[str, str, str]]:
    score, estimate = job["scoring"][0], result["estimate"]
    headlines = [] if estimate is None else [(f"{score} on new rows", number(estimate["value"]), _range(estimate))]
    headlines.append((score, number(result["best_score"]), "the winner's mean over the folds"))
    if len(job["estimators"]) > 1:
        headlines.append(("estimator", result["best_estimator"], ""))
    return headlines + [(name, spelt(value), "") for name, value in result["best_params"].items()]


def _described(job: Reply, candidates: list[Reply]) -> tuple[list[str], list[list[str]]]:
    """The header and the cells that say which candidates these are."""
    if len(job["estimators"]) > 1:
        # A column for each parameter of each estimator would be mostly empty.
        settings = [
            ", ".join(f"{name} {spelt(value)}" for name, value in each["params"].items()) for each in candidates
        ]
        rows = [[str(each["index"]), each["estimator"], text] for each, text in zip(candidates, settings, strict=True)]
        return ["candidate", "estimator", "parameters"], rows
    names = list(dict.fromkeys(name for each in candidates for name in each["params"]))
    rows = [[str(each["index"]), *(spelt(each["params"].get(name, "")) for name in names)] for each in candidates]
    return ["candidate", *names], rows


def _leaderboard(job: Reply, candidates: list[Reply]) -> Section:
    shown = sorted(candidates, key=lambda each: (each["rank"] is None, each["rank"] or 0))[:_LEADERBOARD_ROWS]
    header, described = _described(job, shown)
    rows = []
    for each, cells in zip(shown, described, strict=True):
        scores = [_mean_and_deviation(score) for score in each["scores"].values()]
        fit_time = "" if each["fit_time"] is None else f"{each['fit_time']:.3f} s"
        rows.append([spelt(each["rank"] or "failed"), *cells, *scores, fit_time])
    caption = "Mean ± standard deviation over folds."
    if len(shown) < len(candidates):
        caption += f" The best {len(shown)} candidates."
    return Section("Leaderboard", ["rank", *header, *job["scoring"], "fit time"], rows, 1 + len(header), caption)


def _mean_and_deviation(score: Reply) -> str:
    return "n/a" if score["mean"] is None else f"{number(score['mean'])} ± {number(score['std'])}"


def _importance(importance: list[Reply], score: str) -> Section:
    rows = [[each["column"], number(each["mean"]), _range(each)] for each in importance[:_LEADERBOARD_ROWS]]
    caption = f"How much worse the winner's {score} is on test rows once a column is shuffled."
    if len(rows) < len(importance):
        caption += f" The {len(rows)} columns that matter most."
    return Section("Importance", ["column", "importance", "95% interval"], rows, 1, caption)


def _dropped(job: Reply, candidates: list[Reply]) -> Section:
    def nearest_miss_first(candidate: Reply) -> tuple[int, int, float]:
        drop = candidate["dropped"]
        return -drop["n_folds"], -(drop["screen_rows"] or 0), drop["behind_by"] or 0

    shown = sorted(candidates, key=nearest_miss_first)[:_LEADERBOARD_ROWS]
    header, described = _described(job, shown)
    rows = [[*cells, *_why_dropped(each["dropped"])] for each, cells in zip(shown, described, strict=True)]
    caption = f"A race drops a candidate once its {job['scoring'][0]} is unlikely to end well above the leader's."
    if len(shown) < len(candidates):
        caption += f" The {len(shown)} that lasted longest."
    header = [*header, "after", "because", "behind by"]
    return Section("Dropped", header, rows, len(header) - 1, caption, most_text_rows=_NEAREST_MISSES)


def _why_dropped(drop: Reply) -> list[str]:
    when = when_dropped(drop["n_folds"], drop["screen_rows"])
    if drop["reason"] == "time_budget":
        return [when, "time ran out", ""]
    return [when, f"candidate {drop['leader']} led", number(drop["behind_by"])]
