"""What intervals need to know about classification."""

from collections.abc import Sequence

import numpy as np

from scorewell.services.families.classification.classic_tests import DELONG, DELONG_LOGIT, delong, mcnemar
from scorewell.services.families.classification.label_metrics import correct_rows
from scorewell.services.families.classification.many_rows import condensed, has_rare_class
from scorewell.services.families.classification.metric import ClassMetric
from scorewell.services.families.classification.prior_rows import with_prior_rows
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.small_classes import class_bias, class_size, few_misranked
from scorewell.services.inputs.arrays import Mask
from scorewell.services.uncertainty.allowance import Allowance
from scorewell.services.uncertainty.bootstrap import BOOTSTRAP
from scorewell.services.uncertainty.interval import Method
from scorewell.services.uncertainty.margins import Margins
from scorewell.services.uncertainty.methods import IntervalMethods
from scorewell.services.uncertainty.resampling import Resampling
from scorewell.services.uncertainty.sample import Sample


class ClassificationIntervals(IntervalMethods[Classification, ClassMetric]):
    def are_one_model(self, one: Classification, other: Classification) -> bool:
        """Equal labels can be luck, but equal scores on every row are the same model."""
        has_real_scores = one.score is not None and len(np.unique(one.score[:1000])) > 2
        return has_real_scores and super().are_one_model(one, other)

    def by_formula(self, sample: Sample[Classification], metric: ClassMetric, value: float) -> Margins | None:
        rows = sample.rows
        if metric.name == "roc_auc" and rows.task == "binary" and rows.options.max_fpr in (None, 1):
            return delong(condensed(sample, metric), metric, value)
        if metric.name == "accuracy" and sample.is_paired and sample.is_simple:
            return mcnemar(rows, correct_rows(rows), correct_rows(sample.models[1]))
        return super().by_formula(sample, metric, value)

    def resampling(
        self, sample: Sample[Classification], metrics: Sequence[ClassMetric], prior_scale: float
    ) -> Resampling:
        return with_prior_rows(sample, prior_scale, labels_only=metrics[0].needs == "predictions")

    def has_enough_of_each(self, sample: Sample[Classification], metric: ClassMetric) -> bool:
        return not has_rare_class(sample, metric)

    def condensed(self, sample: Sample[Classification], metric: ClassMetric) -> Sample[Classification]:
        return condensed(sample, metric)

    def strata(self, rows: Classification) -> list[Mask]:
        """A binary model's metrics are only as sure as its smaller class allows."""
        if rows.task == "binary" and rows.n_true_classes == 2:
            return [rows.is_class(0), rows.is_class(1)]
        return []

    def effective_units(self, sample: Sample[Classification], metric: ClassMetric) -> float:
        if metric.needs in ("scores", "class_scores"):
            for members in self.strata(sample.rows):
                sample.need_units(2, members, " of each class")
        return super().effective_units(sample, metric)

    def term_size(self, rows: Classification, metric: ClassMetric) -> float:
        return class_size(rows, metric)

    def allowances(self, sample: Sample[Classification], metric: ClassMetric, method: Method) -> list[Allowance | None]:
        if method in (DELONG, DELONG_LOGIT):
            return [few_misranked(sample, metric)]
        if method == BOOTSTRAP:
            return [class_bias(sample, metric)]
        return []

    def support(self, sample: Sample[Classification]) -> int:
        if sample.rows.task == "binary":
            return int(sample.rows.class_observations.min())
        return super().support(sample)
