"""/metrics: from a request to its bundle."""

from schemas.metrics import ClassificationRequest, ClusteringRequest, RegressionRequest
from services.inputs.source import Source
from services.metrics.bundle import Layout, Reply, bundle
from services.metrics.class_reader import read_classifiers
from services.metrics.readers import read_clustering, read_regressors
from services.metrics.registry import choose, refuse_idle_options
from services.metrics.rows import Rows

MetricsRequest = ClassificationRequest | RegressionRequest | ClusteringRequest


def evaluate(request: MetricsRequest, source: Source) -> Reply:
    rows: Rows
    layout, used = Layout(), []
    if isinstance(request, ClassificationRequest):
        rows = classifier = read_classifiers(request, {"": request}, source)[0]
        layout = Layout.read(request, classifier, source.limits)
        used = ["zero_division", *(["n_bins"] if "calibration" in layout.curves else [])]
    elif isinstance(request, RegressionRequest):
        rows = read_regressors(request, {"": request}, source)[0]
    else:
        rows = read_clustering(request, source)
    metrics = choose(request.metrics, rows)
    refuse_idle_options(request, metrics, used)
    reply = bundle(rows, metrics, layout, source.limits, source.notes)
    return reply | {"notes": source.notes.reply()}
