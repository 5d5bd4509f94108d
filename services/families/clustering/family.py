"""Clustering, judged against true classes. It has no intervals, and so no /compare and no /gate."""

from collections.abc import Sequence

import numpy as np

from scorewell.schemas.base import Wire
from scorewell.schemas.metrics import Bundle, ClusteringRequest
from scorewell.services.errors import Invalid
from scorewell.services.families.clustering.metrics import CLUSTERING, CLUSTERING_METRICS, Clustering
from scorewell.services.families.family import Family
from scorewell.services.families.findings import Details
from scorewell.services.inputs.label_checks import read_classes, read_target_classes
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.values import ONE_TRUE_CLASS
from scorewell.services.notes import Notes

_HEADLINES = {"clustering": ("adjusted_rand_score", "adjusted_mutual_info_score", "v_measure_score")}
_SYNONYMS = {"adjusted_rand_score": ("ari",), "normalized_mutual_info_score": ("nmi",)}


class ClusteringFamily(Family[Clustering, Metric]):
    name = "clustering"
    tasks = CLUSTERING
    request = ClusteringRequest
    reply = Bundle
    metrics = CLUSTERING_METRICS
    headlines = _HEADLINES
    synonyms = _SYNONYMS

    def read(self, request: ClusteringRequest, models: dict[str, Wire], source: Source) -> list[Clustering]:
        true = read_target_classes(source.truth(request, "y_true", models), request.labels).codes
        pred = read_classes(source.required(request, "y_pred"), request.labels).codes
        weight = source.weights(request)
        if weight is not None and (np.any(weight != np.trunc(weight)) or weight.sum() >= 1e10):
            detail = "Clustering counts pairs of rows: weights are whole numbers, under 1e10 in all."
            raise Invalid.at("/sample_weight", detail)
        return [Clustering(true=source.keep(true), pred=source.keep(pred), weight=weight)]

    def details(self, rows: Clustering, metrics: Sequence[Metric], extras: None, notes: Notes) -> Details:
        class_sizes, _, _ = rows.sizes
        if len(class_sizes) == 1:
            notes.add(*ONE_TRUE_CLASS)
        return Details()


FAMILY = ClusteringFamily()
