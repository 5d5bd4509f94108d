"""The service's Prometheus metrics."""

from collections.abc import Iterable
from dataclasses import dataclass

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric
from prometheus_client.samples import Sample

# Not the default one, which belongs to whatever program imports Scorewell.
REGISTRY = CollectorRegistry()

REQUEST_SECONDS = Histogram(
    "scorewell_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
    registry=REGISTRY,
)
JOBS = Gauge("scorewell_jobs", "Unfinished jobs that this process runs.", ["status"], registry=REGISTRY)
JOBS_WAITING = Gauge(
    "scorewell_jobs_held_up", "Jobs of this process that wait after a failed read or write.", registry=REGISTRY
)
FITS = Counter("scorewell_fits", "Finished candidate-folds.", ["outcome"], registry=REGISTRY)
WORKER_RESTARTS = Counter("scorewell_worker_restarts", "Worker processes that were replaced.", registry=REGISTRY)

# Times and constants. Every other figure is an amount, which adds up over processes.
_NOT_AMOUNTS = ("_created", "_start_time_seconds", "_info", "_max_fds")


@dataclass(frozen=True)
class Figures:
    """The metrics at one moment."""

    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def own_figures() -> Figures:
    return Figures([*prometheus_client.REGISTRY.collect(), *REGISTRY.collect()])


def combined(of_processes: Iterable[Figures]) -> Figures:
    """prometheus_client's own way to do this keeps its counts in files, which a full disk would break."""
    alike: dict[str, list[Metric]] = {}
    for figures in of_processes:
        for metric in figures.metrics:
            alike.setdefault(metric.name, []).append(metric)
    return Figures([_as_one(metrics) for metrics in alike.values()])


def _as_one(metrics: list[Metric]) -> Metric:
    series: dict[object, list[Sample]] = {}
    for metric in metrics:
        for sample in metric.samples:
            series.setdefault((sample.name, *sample.labels.items()), []).append(sample)
    whole = Metric(metrics[0].name, metrics[0].documentation, metrics[0].type)
    for samples in series.values():
        name, values = samples[0].name, [sample.value for sample in samples]
        whole.add_sample(name, samples[0].labels, min(values) if name.endswith(_NOT_AMOUNTS) else sum(values))
    return whole
