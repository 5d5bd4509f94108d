"""Support vector machines."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context

from scorewell.services.estimators.entry import Conflict, Entry, FitSize, Parameter, Params, cost_of_c
from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.estimators.private import StrOptions
from scorewell.services.inputs.arrays import Floats

_MODULE = "sklearn.svm"
# A larger kernel matrix would crowd out the other workers.
_MAX_KERNEL_BYTES = 2**30


class _OnKernel:
    """A model fitted on a kernel matrix, taking plain rows."""

    def __init__(self, model: Any, kernel_of: Callable[[Any], Floats]) -> None:
        self._model, self._kernel_of = model, kernel_of

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        return (lambda rows: attribute(self._kernel_of(rows))) if callable(attribute) else attribute


def _gamma(setting: str | float, train: Floats) -> float:
    if setting == "auto":
        return float(1 / train.shape[1])
    if setting == "scale":
        return float(1 / (train.shape[1] * train.var())) if train.var() else 1.0
    return float(setting)


class Svm(Entry):
    unbounded = ("C",)

    def cost(self, params: Params) -> float:
        return cost_of_c(params)


class KernelSvm(Svm):
    cost_growth = 2.1

    def shared_parameters(self, params: Params) -> tuple[str, ...]:
        # Only the RBF kernel has an exact diagonal; a rounding there sends libsvm down another path.
        return ("C", "epsilon") if params["kernel"] == "rbf" else ()

    def can_share_on(self, training: TrainingSet) -> bool:
        # libsvm renumbers the rows when some have no weight, which a precomputed matrix does not follow.
        keeps_every_row = training.weight is None or bool(training.weight.all())
        return training.is_dense and keeps_every_row and 8 * len(training.targets) ** 2 <= _MAX_KERNEL_BYTES

    def fit_shared(self, models: list[Any], training: TrainingSet) -> Iterator[Any]:
        from sklearn.metrics.pairwise import rbf_kernel

        train = np.ascontiguousarray(training.features, np.float64)
        gamma = _gamma(models[0].gamma, train)
        kernels = {id(training.features): rbf_kernel(train, gamma=gamma)}

        def kernel_of(rows: Any) -> Floats:
            if id(rows) not in kernels:
                kernels[id(rows)] = rbf_kernel(rows, train, gamma=gamma)
            kernel: Floats = kernels[id(rows)]
            return kernel

        for model in models:
            model.kernel = "precomputed"
            # rbf_kernel has checked its input, so each fit need not scan the matrix again.
            with config_context(assume_finite=True):
                self.fit(model, replace(training, features=kernel_of(training.features)))
            yield _OnKernel(model, kernel_of)

    def n_kept_rows(self, model: Any) -> int:
        return len(model.support_)


class Svc(KernelSvm):
    own_parameters: ClassVar[Mapping[str, Parameter]] = {
        "probability": Parameter(False, ["boolean"]),
        # "ovo" gives a column for each pair of classes, which no metric can read.
        "decision_function_shape": Parameter("ovr", [StrOptions({"ovr"})]),
    }
    ability_parameters = ("probability",)
    how_to_get_probabilities = "Set probability to true"

    def conflict(self, params: Params, labels: list[Any] | None) -> Conflict | None:
        are_numbered = labels == list(range(len(labels or ())))
        if params.get("probability") and isinstance(params.get("class_weight"), dict) and not are_numbered:
            # The calibration fits on class numbers, and the final model on the labels themselves.
            detail = 'With probability, class_weight must be "balanced" unless the classes are 0, 1, 2 and so on.'
            return Conflict("class_weight", detail)
        return None

    def build(self, params: Params, seed: int) -> Any:
        """`probability`, which scikit-learn is retiring, becomes the replacement that it recommends."""
        from sklearn.calibration import CalibratedClassifierCV

        model = self.cls(**{name: value for name, value in params.items() if name != "probability"})
        return CalibratedClassifierCV(model, ensemble=False) if params.get("probability") else model

    def shared_parameters(self, params: Params) -> tuple[str, ...]:
        if params["probability"] or isinstance(params["class_weight"], dict):
            return ()
        return super().shared_parameters(params)

    def row_width(self, model: Any, n_classes: int) -> int:
        # A value for each pair of classes.
        return n_classes**2

    def n_kept_rows(self, model: Any) -> int:
        is_calibrated = not isinstance(model, self.cls)
        return super().n_kept_rows(model.calibrated_classifiers_[0].estimator if is_calibrated else model)


class LinearSvc(Svm):
    def obstacle(self, params: Params, size: FitSize) -> Conflict | None:
        params = self.defaults | params
        if params["multi_class"] != "ovr":
            return None
        if params["penalty"] == "l1" and (params["loss"] == "hinge" or params["dual"] is True):
            return Conflict("penalty", 'The penalty "l1" needs the loss "squared_hinge", without dual.')
        if params["loss"] == "hinge" and params["dual"] is False:
            return Conflict("dual", 'The loss "hinge" needs dual.')
        return None


_OF_KERNELS: Params = {"flexibility": 4, "more_complex": ("C", "gamma", "degree"), "less_complex": ("epsilon",)}
_OF_LINEAR: Params = {"takes_sparse": True, "more_complex": ("C",), "less_complex": ("epsilon",)}
SVMS = [
    Svc(_MODULE, "SVC", "classifier", needs_two_classes=True, **_OF_KERNELS),
    KernelSvm(_MODULE, "SVR", "regressor", **_OF_KERNELS),
    LinearSvc(_MODULE, "LinearSVC", "classifier", needs_two_classes=True, **_OF_LINEAR),
    Svm(_MODULE, "LinearSVR", "regressor", **_OF_LINEAR),
]
