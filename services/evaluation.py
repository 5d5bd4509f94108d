"""/metrics: from a request to its bundle."""

from scorewell.schemas.metrics import ClassificationRequest, ClusteringRequest, RegressionRequest
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.bundle import Bundle
from scorewell.services.uncertainty.study import Study

MetricsRequest = ClassificationRequest | RegressionRequest | ClusteringRequest


def evaluate(request: MetricsRequest, source: Source) -> Bundle:
    study = Study.read(request, source)
    metrics = study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    return study.bundle(0, metrics, source.notes, study.confidence)
