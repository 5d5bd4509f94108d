"""The full coverage simulation."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import fmean

from benchmarks.designs import DESIGNS
from benchmarks.simulation import simulate
from benchmarks.timing import heading, row

TRIALS = 1000


def _span(shares):
    lowest, highest = min(shares, key=shares.get), max(shares, key=shares.get)
    return f"{shares[lowest]:.1%} (`{lowest}`) to {shares[highest]:.1%} (`{highest}`)"


def cells(found):
    passes = [f"{max(found[kind].values()):.1%}" for kind in ("gate", "degradation")]
    good = f"{min(found['good'].values()):.0%} to {max(found['good'].values()):.0%}"
    return _span(found["level"]), _span(found["difference"]), *passes, good


def main():
    columns = (
        *("95% intervals cover", "Intervals of differences cover"),
        *("Passes at its limit", "Passes at its `max_degradation`", "A good model passes", "Resampled"),
    )
    heading(f"Coverage, {TRIALS:,} trials each", "Data", *columns)
    # Each process has a core; more threads would only get in each other's way.
    os.environ.update(OPENBLAS_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        for name, found in zip(
            DESIGNS, processes.map(partial(simulate, n_trials=TRIALS), DESIGNS.values()), strict=True
        ):
            row(name, *cells(found), f"{fmean(found['resampled'].values()):.0%}")
    del os.environ["OPENBLAS_NUM_THREADS"], os.environ["LOKY_MAX_CPU_COUNT"]
