"""How often the intervals of forecasts hold the truth, and how often two equally good models are told apart."""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np
from scipy.signal import lfilter

import scorewell
from benchmarks.timing import heading, row
from scorewell.services.uncertainty.sample import MANY_ROWS

TRIALS = 300
# Constants were chosen on the seeds 1 and 2, so the published figures use another.
SEED = 20
LOSSES = ("mean_absolute_error", "root_mean_squared_error", "wape", "smape", "mase", "rmsse", "interval_score")
METRICS = (*LOSSES, "bias", "interval_coverage")
# In units of a series' scale. An error has a standard deviation of 1, so these bounds cover a little under 80%.
_LEVEL, _BIAS, _REACH = 10, 0.3, 1.28
# With fewer series, the truth is that of these very series in the long run. Otherwise it is that of all such series.
_MANY = 10


@dataclass(frozen=True)
class Design:
    n_series: int
    horizon: int
    # The AR(1) coefficient of everything that is random.
    rho: float = 0
    # The standard deviation of the logarithm of the series' scales.
    spread: float = 0
    # The share of the variance that all series have in common.
    shared: float = 0

    def __str__(self):
        facts = [f"{self.n_series} x {self.horizon}", f"AR {self.rho:g}"]
        return ", ".join(facts + ["scales"] * bool(self.spread) + [f"{self.shared:.0%} shared"] * bool(self.shared))

    def _process(self, rng, n_series):
        steps = rng.normal(size=(n_series, self.horizon))
        steps[:, 1:] *= np.sqrt(1 - self.rho**2)
        return lfilter([1], [1, -self.rho], steps)

    def _noise(self, rng, n_series, n_shocks):
        own, common = self._process(rng, n_series), self._process(rng, n_shocks)
        return np.sqrt(1 - self.shared) * own + np.sqrt(self.shared) * common

    def _draw(self, rng, n_series, n_shocks):
        """Actual values and two equally good forecasts, before scaling."""
        actual = _LEVEL + 0.8 * self._noise(rng, n_series, n_shocks)
        return actual, *(_LEVEL + _BIAS + 0.6 * self._noise(rng, n_series, n_shocks) for _ in range(2))

    def _scales(self, rng):
        is_many = self.n_series >= _MANY
        return np.exp(self.spread * (rng.normal(size=self.n_series) if is_many else np.arange(self.n_series)))

    def truth(self):
        rng, n = np.random.default_rng(0), 2_000_000 // self.horizon
        actual, forecast, _ = self._draw(rng, n, n)
        size, is_many = np.abs(forecast - actual), self.n_series >= _MANY
        if is_many:
            scale, square = np.exp(self.spread**2 / 2), np.exp(2 * self.spread**2)
        else:
            scale, square = self._scales(rng).mean(), np.square(self._scales(rng)).mean()
        return {
            "mean_absolute_error": scale * size.mean(),
            "root_mean_squared_error": np.sqrt(square * np.square(size).mean()),
            "wape": size.mean() / _LEVEL,
            "smape": (2 * size / (actual + forecast)).mean(),
            "mase": size.mean(),
            "rmsse": np.sqrt(np.square(size).mean(1 if is_many else None)).mean(),
            "interval_score": scale * (2 * _REACH + 10 * np.maximum(size - _REACH, 0).mean()),
            "bias": scale * _BIAS,
            "interval_coverage": (size <= _REACH).mean(),
        }

    def request(self, rng):
        """Each history is two values that lie one scale apart."""
        scales = self._scales(rng)[:, None]
        actual, *forecasts = self._draw(rng, self.n_series, 1)

        def column(values, history=(np.nan, np.nan)):
            return (scales * np.hstack([np.tile(history, (self.n_series, 1)), values])).ravel()

        models = {
            name: {"y_pred": column(each), "y_lower": column(each - _REACH), "y_upper": column(each + _REACH)}
            for name, each in zip(("old", "new"), forecasts, strict=True)
        }
        series, time = np.indices((self.n_series, self.horizon + 2)).reshape(2, -1)
        rows = {"y_true": column(actual, (_LEVEL, _LEVEL + 1)), "series": series, "time": time}
        return rows | {"task": "forecast", "models": models, "baseline": "old", "level": 0.8}


DESIGNS = [
    *(Design(1, horizon, rho) for horizon in (12, 48, 200) for rho in (0, 0.8)),
    Design(1, 6, 0.8),
    Design(1, 48, 0.5),
    Design(3, 12, 0.5, spread=1),
    Design(3, 48, 0.8, shared=0.5),
    *(Design(n, horizon, rho) for n in (10, 50) for horizon, rho in ((6, 0), (24, 0.8))),
    Design(500, 12, 0.8),
    *(Design(n, 12, 0.5, spread=1) for n in (10, 50)),
    Design(500, 6, 0.5, spread=1),
    *(Design(n, 12, 0.5, shared=0.3) for n in (10, 50)),
    Design(500, 6, 0.5, shared=0.3),
    *(Design(n, 48, 0.8, shared=0.3) for n in (10, 50)),
    Design(50, 6, 0.8, shared=0.3),
    Design(50, 24, 0, shared=0.05),
    Design(50, 24, 0.5, spread=1, shared=0.3),
    Design(50, 6, 0.5, shared=0.05),
    *(Design(50, 3, 0.5, shared=shared) for shared in (0, 0.05, 0.3)),
    # No constant was chosen on these.
    Design(200, 4, 0.3, shared=0.15),
    Design(20, 5, 0.7, spread=0.5, shared=0.5),
    Design(100, 30, 0.85, shared=0.2),
    Design(100, 1),
    Design(100, 2, 0.5),
]


def _holds(interval, value):
    low, high = interval["low"], interval["high"]
    return (low is None or low <= value) and (high is None or value <= high)


def simulate(design, n_trials=TRIALS, metrics=METRICS, n_resamples=200, seed=SEED):
    """Shares of the trials, by metric. `covered` is among those with an interval, and the others among all."""
    truth, rng = design.truth(), np.random.default_rng(seed)
    if design.n_series >= 100 and design.n_series * design.horizon >= MANY_ROWS:
        # These get influence values, unless resamples are asked for.
        n_resamples = None
    found = {kind: {name: [] for name in metrics} for kind in ("given", "covered", "alarm", "pass", "degradation")}
    for trial in range(n_trials):
        reply = scorewell.compare(**design.request(rng), metrics=metrics, random_state=trial, n_resamples=n_resamples)
        for comparison in reply["comparisons"]:
            name, p_value = comparison["metric"], comparison["p_value"]
            found["alarm"][name].append(p_value is not None and p_value < 0.05)
            # A gate passes where the upper bound is within the limit, which here is the truth.
            found["degradation"][name].append(comparison["high"] is not None and comparison["high"] <= 0)
            for model in reply["models"].values():
                interval = model["intervals"][name]
                found["given"][name].append(interval is not None)
                found["pass"][name].append(bool(interval and interval["high"] and interval["high"] <= truth[name]))
                if interval is not None:
                    found["covered"][name].append(_holds(interval, truth[name]))
    return {kind: {name: np.mean(each) for name, each in by_name.items() if each} for kind, by_name in found.items()}


def cells(found):
    covered = found["covered"]
    losses = [covered[name] for name in LOSSES]
    return (
        f"{min(found['given'].values()):.0%}",
        f"{min(losses):.1%} to {max(losses):.1%}",
        *(f"{covered[name]:.1%}" for name in ("bias", "interval_coverage")),
        *(f"{max(found[kind].values()):.1%}" for kind in ("alarm", "pass", "degradation")),
    )


def main():
    columns = ("Has an interval", "Losses", "`bias`", "`interval_coverage`", "False alarms", "Passes at its limit")
    heading(f"Forecast intervals, {TRIALS} trials each", "Series x times", *columns, "At its `max_degradation`")
    # Each process has a core; more threads would only get in each other's way.
    os.environ.update(OPENBLAS_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        for design, found in zip(DESIGNS, processes.map(partial(simulate, n_trials=TRIALS), DESIGNS), strict=True):
            row(design, *cells(found))
    del os.environ["OPENBLAS_NUM_THREADS"], os.environ["LOKY_MAX_CPU_COUNT"]
