"""How often intervals hold the true value, and how often a gate passes a model that is exactly at its limit.

The true value is the metric on two million rows of the same process, unless the design knows it exactly. The tests
run a short version of this.
"""

import math
from collections import Counter
from functools import cache

import numpy as np
import orjson

from benchmarks.data import SEED
from scorewell.services.computations import COMPUTATIONS
from scorewell.services.families.choosing import all_metrics
from scorewell.services.families.table import family_of_task
from scorewell.services.inputs.body import parse
from scorewell.services.inputs.source import Source
from scorewell.services.limits import Limits

METRICS = {metric.name: metric for metric in all_metrics()}
POPULATION = 2_000_000
KINDS = ("level", "difference", "gate", "degradation", "good", "resampled")


def _call(name, body):
    computation = COMPUTATIONS[name]
    request = parse(orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), computation.request, Limits())
    return computation.run(request, Source(Limits())).reply


@cache
def true_values(design):
    """Of the new and the old model."""
    rows, models = design.draw(np.random.default_rng(SEED), POPULATION)
    rows.pop("groups", None)
    family = family_of_task(design.task).name
    measured = [_call(family, rows | model | {"metrics": design.metrics})["metrics"] for model in models]
    return [values | exact for values, exact in zip(measured, design.exact_values(), strict=True)]


def _bounds(interval):
    """An open side holds every value. A missing interval gives NaN, which neither covers nor passes."""
    if interval is None or interval["method"] is None:
        return math.nan, math.nan
    low, high = interval["low"], interval["high"]
    return -math.inf if low is None else low, math.inf if high is None else high


def _clears(name, interval, limit):
    """Whether the whole interval is at least as good as the limit, which is what a gate's pass means."""
    low, high = _bounds(interval)
    return low >= limit if METRICS[name].higher_is_better else high <= limit


def _twice_the_error(name, value):
    return 1 - 2 * (1 - value) if METRICS[name].higher_is_better else 2 * value


def simulate(design, n_trials, n_resamples=None):
    """For each of KINDS, by metric, a share of the trials.

    "level" and "difference" are those whose interval covered. "gate" and "degradation" are those that passed with
    the limit at the true value, and "good" those that passed with a limit of twice the true error.
    "resampled" are those whose interval came from the bootstrap.
    """
    (new, old), names, counts = true_values(design), design.metrics, Counter()
    rules = [{"metric": name, "min" if METRICS[name].higher_is_better else "max": new[name]} for name in names]
    task = {"task": "regression"} if design.task == "regression" else {"curves": []}
    for trial in range(n_trials):
        rows, models = design.draw(np.random.default_rng([SEED, 1, trial]), design.n)
        body = rows | task | {"random_state": trial, "n_resamples": n_resamples}
        both = {"models": {"new": models[0], "old": models[1]}, "baseline": "old", "metrics": names}
        reply = _call("compare", body | both)
        for name, difference in zip(names, reply["comparisons"], strict=True):
            interval = reply["models"]["new"]["intervals"][name]
            low, high = _bounds(interval)
            counts["resampled", name] += interval is not None and interval["method"] == "bootstrap"
            counts["level", name] += bool(low <= new[name] <= high)
            low, high = _bounds(difference)
            counts["difference", name] += bool(low <= new[name] - old[name] <= high)
            counts["degradation", name] += bool(_clears(name, difference, new[name] - old[name]))
            counts["good", name] += bool(_clears(name, interval, _twice_the_error(name, new[name])))
        for rule in _call("gate", body | models[0] | {"rules": rules})["rules"]:
            counts["gate", rule["metric"]] += rule["verdict"] == "pass"
    return {kind: {name: counts[kind, name] / n_trials for name in names} for kind in KINDS}
