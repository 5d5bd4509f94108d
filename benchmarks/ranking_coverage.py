"""How often the intervals of a ranking hold the truth, and how often its paired test raises a false alarm."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks import data
from benchmarks.timing import heading, row
from scorewell.schemas.ranking import RankingRequest
from scorewell.services.families.table import family_named
from scorewell.services.inputs.in_memory import InMemory
from scorewell.services.inputs.source import Source
from scorewell.services.limits import Limits
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.intervals import uncertainties
from scorewell.services.uncertainty.sample import Sample

FAMILY = family_named("ranking")
METRICS = [FAMILY.metric_named(name) for name in ("ndcg@10", "map", "mrr", "precision@10", "hit_rate@1", "recall@10")]
N_QUERIES, N_ITEMS, GROUP_SIZE = 30_000, 40, 5


@dataclass(frozen=True)
class Design:
    # The share of relevant items beside one that every query has.
    relevant: float
    skill: float
    # The share of the queries on which the two engines differ.
    changed: float = 1
    is_grouped: bool = False


DESIGNS = {
    "Graded judgements": Design(0.15, 0.7),
    "One relevant item": Design(0, 1.5),
    "One relevant item, mostly first": Design(0, 3.5),
    "One relevant item, mostly missed": Design(0, 0),
    "Engines that differ on a fifth of the queries": Design(0.05, 1, changed=0.2),
    "Users with 5 queries each": Design(0.05, 1, is_grouped=True),
}


def population(design, rng):
    """An engine, an equally good one and a better one, on so many queries that their means are the truth."""
    shape, size = (N_QUERIES, N_ITEMS), GROUP_SIZE if design.is_grouped else 1
    true = (rng.random(shape) < design.relevant) * rng.integers(1, 4, shape)
    true[:, 0] = 1

    def by_unit(spread):
        return np.repeat(rng.normal(0, spread, (N_QUERIES // size, 1)), size, 0)

    shared = (design.skill + by_unit(0.7)) * true + rng.normal(0, 0.8, shape)
    own = [(gain + by_unit(0.3)) * true + rng.normal(0, 0.6, shape) for gain in (0, 0, 0.5)]
    differs = rng.random((N_QUERIES, 1)) < design.changed
    scores = [shared + np.where(differs, each, own[0]) for each in own]
    models = {f"/{n}": RankingRequest(y_score=InMemory(score.ravel())) for n, score in enumerate(scores)}
    request = RankingRequest(y_true=InMemory(true.ravel()), query=InMemory(np.arange(true.size) // N_ITEMS))
    return tuple(FAMILY.read(request, models, Source(Limits())))


def _means(sample):
    own, *others = ({metric.name: float(metric.formula(model)) for metric in METRICS} for model in sample.models)
    return {name: value - sum(other[name] for other in others) for name, value in own.items()}


def simulate(design, sizes, n_trials):
    """For each number of units, each metric's coverage of the value and of a difference, and its false alarms."""
    rng, size = np.random.default_rng(data.SEED), GROUP_SIZE if design.is_grouped else 1
    everything = Sample(population(design, rng), FAMILY.intervals)
    kinds = (0,), (2, 0), (1, 0)
    truths = [_means(everything.of(*models)) for models in kinds]
    for n_units in sizes:
        counts = np.zeros((len(kinds), len(METRICS)))
        for trial in range(n_trials):
            units = rng.integers(0, N_QUERIES // size, n_units)
            sample = everything.take((size * units[:, None] + np.arange(size)).ravel(), trial)
            if design.is_grouped:
                sample = replace(sample, groups=np.repeat(np.arange(n_units), size))
            level, better, equal = (
                uncertainties(sample.of(*models), METRICS, _means(sample.of(*models)), Notes()) for models in kinds
            )
            for kind, found in enumerate((level, better)):
                bounds = {name: each.bounds(0.025) for name, each in found.items()}
                counts[kind] += [low <= truths[kind][name] <= high for name, (low, high) in bounds.items()]
            counts[2] += [each.p_value < 0.05 for each in equal.values()]
        yield n_units, counts / n_trials


def main(n_trials=1000):
    columns = ("Units", "Value covered", "Difference covered", "False alarms")
    heading("Rankings at 95%: the mean of six metrics, with the lowest and the highest", "Design", *columns)
    for name, design in DESIGNS.items():
        for n_units, shares in simulate(design, (10, 50, 250), n_trials):
            row(name, n_units, *(f"{each.mean():.1f}% ({each.min():.1f} to {each.max():.1f})" for each in 100 * shares))
