"""/metrics: from a request to its bundle."""

from schemas.metrics import ClassificationRequest, ClusteringRequest, RegressionRequest
from services.inference.study import Study
from services.inputs.source import Source
from services.metrics.bundle import Bundle

MetricsRequest = ClassificationRequest | RegressionRequest | ClusteringRequest


def evaluate(request: MetricsRequest, source: Source) -> Bundle:
    study = Study.read(request, source)
    metrics = study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    return study.bundle(0, metrics, source.notes, study.confidence)
