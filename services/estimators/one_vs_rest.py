"""One classifier for each class or label."""

from typing import Any

from scorewell.services.estimators.entry import Entry


class OneVsRest(Entry):
    ability_parameters = ("estimator",)

    def inner_classes(self, labels: list[Any] | None) -> list[Any] | None:
        # Each class is fitted as 1 against 0.
        return [0, 1]


ONE_VS_REST = OneVsRest("sklearn.multiclass", "OneVsRestClassifier", "classifier", takes_several_targets=True)
