"""How often `changes` and a rule on a gap raise a false alarm, and how often they find what is there.

The tests run a short version of this.
"""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from benchmarks.data import SEED
from benchmarks.timing import heading, row
from tests.tables import table_answer

MONDAY = np.datetime64("2026-01-05")
WEEKS = {"column": "ts", "every": "week"}
N_WEEKS = 52
RECALL = 0.67


def classified(rng, recalls, n_positives, n_negatives, group_size=1):
    """A part of the rows for each recall. The rows of a group have equal scores, so they count as one."""
    true = np.tile(np.repeat([1, 0], [n_positives, n_negatives]), len(recalls))
    part = np.repeat(np.arange(len(recalls)), n_positives + n_negatives)
    score = expit(rng.normal(np.where(true, ndtri(recalls)[part], -1.3)))
    frame = pl.DataFrame({"y_true": true, "y_score": score, "part": part, "ts": MONDAY + 7 * part})
    return frame if group_size == 1 else frame.with_row_index("groups")[np.arange(len(frame)).repeat(group_size)]


def weighted(rng, frame):
    return frame.with_columns(sample_weight=rng.lognormal(0, 1, len(frame)))


def regressed(rng, n_parts, n_rows):
    """With lognormal errors, which have a heavy tail."""
    true, part = rng.normal(0, 5, n_parts * n_rows), np.repeat(np.arange(n_parts), n_rows)
    error = rng.lognormal(size=len(true)) * rng.choice([-1, 1], len(true))
    return pl.DataFrame({"y_true": true, "y_pred": true + error, "part": part, "ts": MONDAY + 7 * part})


def steady(rng, n_positives, n_negatives, group_size=1):
    return classified(rng, [RECALL] * N_WEEKS, n_positives, n_negatives, group_size)


def in_regions(rng, frame, n_regions):
    return frame.with_columns(region=rng.integers(n_regions, size=len(frame)))


@dataclass
class Weeks:
    """A year in which nothing changes."""

    draw: Callable
    metrics: list[str] | None
    n_trials: int
    family: str = "classification"
    slices: list = field(default_factory=lambda: [WEEKS])

    def changes(self, frame, trial):
        body = {"metrics": self.metrics, "slices": self.slices, "confidence": 0.95, "random_state": trial}
        return table_answer(self.family, frame, body).reply["changes"]


def false_alarms(design, n_trials):
    frames = (design.draw(np.random.default_rng([SEED, trial])) for trial in range(n_trials))
    return np.mean([bool(design.changes(frame, trial)) for trial, frame in enumerate(frames)])


def drop_found(metrics, first_week, n_trials):
    """Recall falls to 0.48 for good. The shares of trials that report its first week, and all its weeks."""
    recalls = [RECALL] * first_week + [0.48] * (N_WEEKS - first_week)
    dropped = [str(MONDAY + 7 * week) for week in range(first_week, N_WEEKS)]
    first, whole = [], []
    for trial in range(n_trials):
        frame = classified(np.random.default_rng([SEED, trial]), recalls, 500, 500).with_columns(
            y_pred=(pl.col("y_score") >= 0.5).cast(pl.Int8)
        )
        changes = Weeks(None, metrics, n_trials).changes(frame.drop("y_score"), trial)
        weeks = {change["value"] for change in changes if change["metric"] == "recall"}
        first.append(dropped[0] in weeks)
        whole.append(weeks.issuperset(dropped))
    return np.mean(first), np.mean(whole)


@dataclass
class Groups:
    """Parts of the rows with a known gap in a metric."""

    draw: Callable
    true_gap: float
    n_trials: int
    metric: str = "recall"
    task: str = "classification"


def gap_shares(design, n_trials):
    """The shares of trials whose interval holds the true gap, and that fail and pass a limit of exactly that."""
    verdicts, covered = [], []
    for trial in range(n_trials):
        rule = {"metric": design.metric, "by": "part", "max_gap": design.true_gap}
        body = {"task": design.task, "rules": [rule], "random_state": trial}
        (found,) = table_answer("gate", design.draw(np.random.default_rng([SEED, trial])), body).reply["rules"]
        verdicts.append(found["verdict"])
        covered.append(found["low"] <= design.true_gap and (found["high"] is None or design.true_gap <= found["high"]))
    return np.mean(covered), verdicts.count("fail") / n_trials, verdicts.count("pass") / n_trials


STEADY = {
    "Recall, 500 positives a week": Weeks(lambda rng: steady(rng, 500, 100), ["recall"], 1000),
    "Recall, 15 positives a week": Weeks(lambda rng: steady(rng, 15, 100), ["recall"], 1000),
    "AUC, 30 positives a week": Weeks(lambda rng: steady(rng, 30, 200), ["roc_auc"], 500),
    "All usual metrics, 200 rows a week": Weeks(lambda rng: steady(rng, 50, 150), None, 100),
    "Recall, lognormal weights": Weeks(lambda rng: weighted(rng, steady(rng, 300, 50)), ["recall"], 500),
    "Recall, groups of 5 equal rows": Weeks(lambda rng: steady(rng, 100, 20, 5), ["recall"], 500),
    "Recall by week, by month, and by week in 5 regions": Weeks(
        lambda rng: in_regions(rng, steady(rng, 500, 100), 5),
        ["recall"],
        200,
        slices=[WEEKS, {"column": "ts", "every": "month"}, {"columns": [WEEKS, "region"]}],
    ),
    "MAE and RMSE of lognormal errors, 100 rows a week": Weeks(
        lambda rng: regressed(rng, N_WEEKS, 100), ["mean_absolute_error", "root_mean_squared_error"], 200, "regression"
    ),
}
EQUAL = [RECALL] * 20
GAPS = {
    "20 equal groups, 500 positives each": Groups(lambda rng: classified(rng, EQUAL, 500, 50), 0, 1000),
    "20 equal groups, 15 positives each": Groups(lambda rng: classified(rng, EQUAL, 15, 50), 0, 1000),
    "20 equal groups, lognormal weights": Groups(lambda rng: weighted(rng, classified(rng, EQUAL, 300, 50)), 0, 500),
    "20 equal groups, `groups` of 5 equal rows": Groups(lambda rng: classified(rng, EQUAL, 100, 20, 5), 0, 500),
    "20 equal groups, F1": Groups(lambda rng: classified(rng, EQUAL, 100, 200), 0, 300, "f1"),
    "20 equal groups, AUC": Groups(lambda rng: classified(rng, EQUAL, 50, 200), 0, 500, "roc_auc"),
    "20 equal groups, MAE of lognormal errors": Groups(
        lambda rng: regressed(rng, 20, 100), 0, 300, "mean_absolute_error", "regression"
    ),
    "2 groups, 0.1 apart": Groups(lambda rng: classified(rng, [0.7, 0.6], 500, 50), 0.1, 2000),
    "20 groups, one of them 0.1 lower": Groups(lambda rng: classified(rng, [0.7] * 19 + [0.6], 500, 50), 0.1, 500),
    "20 groups, half of them 0.1 lower": Groups(lambda rng: classified(rng, [0.7, 0.6] * 10, 500, 50), 0.1, 500),
}
DROPS = {
    "Recall alone, from week 2": (["recall"], 1, 500),
    "Recall alone, from week 27": (["recall"], 26, 500),
    "All usual label metrics, from week 2": (None, 1, 100),
    "All usual label metrics, from week 27": (None, 26, 100),
}


def _steady_cells(name):
    design = STEADY[name]
    return f"{design.n_trials:,}", f"{false_alarms(design, design.n_trials):.1%}"


def _drop_cells(name):
    *_, n_trials = DROPS[name]
    return f"{n_trials:,}", *(f"{share:.1%}" for share in drop_found(*DROPS[name]))


def _gap_cells(name):
    design = GAPS[name]
    return f"{design.n_trials:,}", *(f"{share:.1%}" for share in gap_shares(design, design.n_trials))


TABLES = (
    ("52 weeks without a change", ("Replies with a change",), STEADY, _steady_cells),
    ("Recall falls from 0.67 to 0.48", ("First week is found", "Every week is found"), DROPS, _drop_cells),
    ("A limit that equals the true gap", ("Interval covers", "Fails", "Passes"), GAPS, _gap_cells),
)


def main():
    # Each process has a core; more threads would only get in each other's way.
    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT", "POLARS_MAX_THREADS"), "1")
    os.environ.update(one_thread)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        for title, columns, designs, cells in TABLES:
            heading(title, "Data", "Trials", *columns)
            for name, found in zip(designs, processes.map(cells, designs), strict=True):
                row(name, *found)
    for name in one_thread:
        del os.environ[name]
