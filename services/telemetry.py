"""The service's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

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
