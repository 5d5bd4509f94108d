"""The report of a search."""

from dataclasses import replace
from datetime import datetime

from scorewell.schemas.base import Condition, Reply
from scorewell.services.reports.provenance import Provenance
from scorewell.services.reports.sections import Report, Section, join_sections, note_lines
from scorewell.services.wording import in_words, number, spelt, when_dropped

_LEADERBOARD_ROWS = 100
_NEAREST_MISSES = 5
_MOST_NAMES = 4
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
    report = Report(title, f"{summary}, id {job['id']}", notes=notes, verdict=job["status"])
    report.subject, report.provenance, report.finding = _subject(job), _provenance(job), _finding(job, result)
    report.conclusions = _conclusions(job, result)
    report.progress = None if job["finished_at"] else progress
    if result["best_score"] is not None:
        report.headlines = _headlines(job, result)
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


def served_search_report(job: Reply) -> Report:
    """Of a job that a server keeps, so that the reader can do more with it."""
    return replace(search_report(job), actions=_actions(job))


def missing_search_report(detail: str) -> Report:
    subject = "This search is not on the server"
    return Report("No such search", detail, subject=subject, finding="it has been deleted, or the address is wrong")


def _range(estimate: Reply) -> str:
    return "" if estimate["low"] is None else f"{number(estimate['low'])} to {number(estimate['high'])}"


def _subject(job: Reply) -> str:
    target = (job["request"] or {}).get("y")
    names = [target] if isinstance(target, str) else target
    aim = f" to predict {in_words(names, _MOST_NAMES)}" if isinstance(names, list) else ""
    return f"A search{aim} with {in_words(job['estimators'], _MOST_NAMES)} was started on {job['n_samples']:,} rows"


def _provenance(job: Reply) -> Provenance:
    request = job["request"] or {}
    return Provenance(
        datetime.fromisoformat(job["created_at"]).date(),
        job["table_title"] or "",
        [use["name"] for use in job["columns"] or () if use["treatment"] != "dropped"],
        [Condition.model_validate(condition) for condition in request.get("where") or ()],
        request.get("scoring_params") or {},
    )


def _finding(job: Reply, result: Reply) -> str:
    score, progress = job["scoring"][0], job["progress"]
    if estimate := result.get("estimate"):
        interval = f" (95% interval {_range(estimate)})" if _range(estimate) else ""
        winner = result["candidates"][result["best_index"]]
        expected = f"expect {score} {number(estimate['value'])}{interval} on new rows"
        finding = f"{expected} from the winner, {winner['estimator']} (candidate {winner['index']})"
    elif result["best_score"] is not None:
        finding = f"the best mean {score} over the folds is {number(result['best_score'])}"
    else:
        finding = "no candidate has a score"
    if job["status"] == "succeeded":
        return finding
    state = {"failed": "failed", "cancelled": "was cancelled"}.get(job["status"], f"is {job['status']}")
    return f"it {state} with {progress['done']:,} of {progress['total']:,} fits done, and so far {finding}"


def _conclusions(job: Reply, result: Reply) -> list[str]:
    sentences = []
    if baseline := result.get("baseline"):
        sentences.append(f"Always guessing {baseline['guess']} gives {number(baseline['value'])}.")
    mattering = [each["column"] for each in result.get("importance") or () if (each["low"] or 0) > 0]
    if mattering:
        sentences.append(f"The winner relies most on {in_words(mattering[:_MOST_NAMES])}.")
    if steps := [step["name"] for step in (job["request"] or {}).get("preprocessing") or ()]:
        sentences.append(f"Each candidate starts with {', then '.join(steps)}.")
    return sentences


def _actions(job: Reply) -> list[tuple[str, str]]:
    path, request = f"/search/{job['id']}", job["request"] or {}
    has_model = request.get("refit", True)
    actions = []
    if not job["finished_at"]:
        actions.append(("Stop it, and keep what has finished", f"POST {path}/cancel"))
    elif job["status"] != "succeeded":
        return []
    if has_model:
        actions.append(("Predict new rows with the winner", f"POST {path}/predict"))
        actions.append(("Download the winner", f"GET {path}/model"))
    if request.get("return_predictions"):
        actions.append(("Download its out-of-fold predictions", f"GET {path}/predictions?format=csv"))
    return actions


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
