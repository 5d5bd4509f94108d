"""/metrics: from a request to its bundle."""

from scorewell.schemas.metrics import ClassificationRequest, ClusteringRequest, RegressionRequest
from scorewell.services.evaluation.study import Study
from scorewell.services.families.classification.details import Bundle
from scorewell.services.inputs.source import Source

MetricsRequest = ClassificationRequest | RegressionRequest | ClusteringRequest


def evaluate(request: MetricsRequest, source: Source) -> Bundle:
    study = Study.read(request, source)
    metrics = study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    return study.bundle(0, metrics, source.notes, study.confidence)
