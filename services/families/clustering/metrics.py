"""Agreement between classes and clusters: formulas over their contingency table.

Where a formula is 0/0 (one cluster, or one row a cluster) the value is scikit-learn's convention.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.metrics.cells import Cells
from scorewell.services.metrics.metric import NON_NEGATIVE, Metric
from scorewell.services.metrics.rows import Rows, dot, tally

CLUSTERING = ("clustering",)
_PAIRS_AT_ONCE = 256


def _pairs_within(sizes: Floats) -> int:
    distinct, counts = np.unique(sizes, return_counts=True)
    return sum(math.comb(int(size), 2) * int(count) for size, count in zip(distinct, counts, strict=True))


@dataclass(kw_only=True)
class Clustering(Rows):
    """`true` and `pred` hold small non-negative integers; weights are whole numbers."""

    pred: Indices

    @property
    def task(self) -> str:
        return "clustering"

    @cached_property
    def sizes(self) -> tuple[Floats, Floats, Floats]:
        """The sizes of the classes, the clusters and their overlaps, leaving out empty ones."""
        shape = int(self.true.max()) + 1, int(self.pred.max()) + 1
        cells = Cells.count(self.true, self.pred, shape, self.weight)
        classes, clusters = tally(cells.true, shape[0], cells.weight), tally(cells.pred, shape[1], cells.weight)
        return classes[classes > 0], clusters[clusters > 0], cells.weight[cells.weight > 0]

    @cached_property
    def entropies(self) -> list[float]:
        """Of the classes, the clusters and their overlaps."""
        shares = (sizes / self.total for sizes in self.sizes)
        return [max(-float(dot(share, np.log(share))), 0.0) for share in shares]

    @cached_property
    def pairs(self) -> list[int]:
        """Pairs of rows in one class, in one cluster, in both, and in all; exact at any size."""
        return [_pairs_within(sizes) for sizes in (*self.sizes, np.array([self.total]))]

    @property
    def identical(self) -> bool:
        classes, clusters, overlaps = self.sizes
        return len(classes) == len(clusters) == len(overlaps)


def mutual_info(rows: Clustering) -> float:
    classes, clusters, joint = rows.entropies
    return max(classes + clusters - joint, 0.0) if classes and clusters else 0.0


def _explained(rows: Clustering, entropy: float) -> float:
    return mutual_info(rows) / entropy if entropy else 1.0


def v_measure(rows: Clustering) -> float:
    return _explained(rows, sum(rows.entropies[:2]) / 2)


def _expected_mutual_info(rows: Clustering) -> float:
    """The mean over random clusterings of the same sizes. It depends on a class and a cluster only by their sizes."""
    classes, n_classes = np.unique(rows.sizes[0], return_counts=True)
    clusters, n_clusters = np.unique(rows.sizes[1], return_counts=True)
    n_pairs, expected = len(classes) * len(clusters), 0.0
    for start in checked(range(0, n_pairs, _PAIRS_AT_ONCE)):
        of_class, of_cluster = np.divmod(np.arange(start, min(start + _PAIRS_AT_ONCE, n_pairs)), len(clusters))
        information = _expected_information(classes[of_class, None], clusters[of_cluster, None], rows.total)
        expected += float(dot(n_classes[of_class] * n_clusters[of_cluster], information))
    return expected


def _expected_information(size: Floats, cluster: Floats, total: float) -> Floats:
    """For pairs of a class and a cluster, whose overlap is hypergeometric."""
    mean = size * cluster / total
    spread = np.sqrt(mean * (1 - size / total) * (1 - cluster / total))
    # A wide distribution is so smooth that four overlaps to a standard deviation give its mean exactly.
    step = np.maximum(spread // 4, 1)
    # Overlaps further than this from their mean have no measurable probability.
    reach = math.ceil(((10 * spread + 25) / step).max())
    overlap = np.round(mean) + step * np.arange(-reach, reach + 1)
    table = [overlap, size - overlap, cluster - overlap, total - size - cluster + overlap]
    possible = np.minimum.reduce(table) >= 0
    log_odds = np.where(possible, -sum(gammaln(np.maximum(cell, 0) + 1) for cell in table), -np.inf)
    odds = np.exp(log_odds - log_odds.max(1, keepdims=True))
    information = overlap / total * np.log(np.maximum(overlap, 1) / mean)
    return (odds * information).sum(1) / odds.sum(1)


def adjusted_mutual_info(rows: Clustering) -> float:
    if rows.identical:
        return 1.0
    if not all(rows.entropies[:2]):
        return 0.0
    expected = _expected_mutual_info(rows)
    return (mutual_info(rows) - expected) / (sum(rows.entropies[:2]) / 2 - expected)


def rand(rows: Clustering) -> float:
    in_class, in_cluster, in_both, every = rows.pairs
    return (every - in_class - in_cluster + 2 * in_both) / every if every else 1.0


def adjusted_rand(rows: Clustering) -> float:
    in_class, in_cluster, in_both, every = rows.pairs
    if rows.identical:
        return 1.0
    by_chance = 2 * in_class * in_cluster
    return (2 * in_both * every - by_chance) / ((in_class + in_cluster) * every - by_chance)


def fowlkes_mallows(rows: Clustering) -> float:
    in_class, in_cluster, in_both, _ = rows.pairs
    return in_both / math.sqrt(in_class * in_cluster) if in_both else 0.0


CLUSTERING_METRICS = [
    Metric(name, summary, formula, CLUSTERING, range=bounds, usual=CLUSTERING)
    for name, summary, formula, bounds in (
        ("rand_score", "Share of pairs of rows on which the two agree.", rand, (0, 1)),
        ("adjusted_rand_score", "The Rand score, corrected for chance.", adjusted_rand, (-0.5, 1)),
        ("mutual_info_score", "Mutual information, in nats.", mutual_info, NON_NEGATIVE),
        ("normalized_mutual_info_score", "Mutual information over the mean entropy.", v_measure, (0, 1)),
        ("adjusted_mutual_info_score", "The same, corrected for chance.", adjusted_mutual_info, (-math.inf, 1)),
        ("homogeneity_score", "How far each cluster holds one class.", lambda r: _explained(r, r.entropies[0]), (0, 1)),
        ("completeness_score", "How far each class is one cluster.", lambda r: _explained(r, r.entropies[1]), (0, 1)),
        ("v_measure_score", "Harmonic mean of homogeneity and completeness.", v_measure, (0, 1)),
        ("fowlkes_mallows_score", "Geometric mean of pairwise precision and recall.", fowlkes_mallows, (0, 1)),
    )
]
