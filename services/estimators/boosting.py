"""What LightGBM and XGBoost have in common. They come with the extra `boosting`."""

import math
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from numbers import Integral, Real
from typing import Any, ClassVar, Literal

from scorewell.services.estimators.entry import Conflict, Entry, Parameter, Params
from scorewell.services.estimators.holdout import hold_out
from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.estimators.private import Interval, StrOptions

# More than any table may have.
_ANY_NUMBER_OF_CATEGORIES = 2**20
# Objectives and stopping metrics. XGBoost also uses those of two classes for each label of multilabel rows.
_FOR_TWO_CLASSES = ("binary", "binary_logloss", "binary_error")
_FOR_MORE_CLASSES = ("multiclass", "multi_logloss", "multi_error", "multi:softprob", "mlogloss", "merror")


def whole(default: int | None, least: int, most: int = 2**31 - 1) -> Parameter:
    return Parameter(default, [Interval(Integral, least, most, closed="both"), None])


def real(
    default: float | None, low: float = 0, high: float = math.inf, closed: Literal["left", "right", "neither"] = "left"
) -> Parameter:
    return Parameter(default, [Interval(Real, low, high, closed=closed), None])


def share(default: float) -> Parameter:
    return real(default, 0, 1, "right")


def one_of(default: str | None, *options: str) -> Parameter:
    return Parameter(default, [StrOptions(set(options)), None])


class FirstTrees:
    """A fitted model that predicts with only its first trees."""

    def __init__(self, model: Any, limit: Params) -> None:
        self._model, self._limit = model, limit

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        return (lambda rows: attribute(rows, **self._limit)) if callable(attribute) else attribute


class Boosting(Entry):
    """Both libraries accept any keyword, so their parameters are listed here, and no other is let through."""

    # The parameter that chooses between plain boosting and kinds such as dart, whose later trees change earlier ones.
    kind_parameter: ClassVar[str]
    ability_parameters = ("monotone_constraints",)
    cost_growth = 0.9

    @cached_property
    def defaults(self) -> Params:
        return {name: parameter.default for name, parameter in self.own_parameters.items()}

    @property
    def library_version(self) -> str:
        return f"{self.module} {import_module(self.module).__version__}"

    def load_error(self) -> str | None:
        try:
            import_module(self.module)
        except ModuleNotFoundError:
            return f"{self.name} needs {self.module}. Install the extra scorewell[boosting], and start again."
        except (ImportError, OSError, ValueError):
            return (
                f"{self.name} needs {self.module}, which is installed but cannot load. It usually lacks the system's "
                "OpenMP library: install libgomp1 on Debian, or libomp on macOS."
            )
        return None

    def conflict(self, params: Params, labels: list[Any] | None) -> Conflict | None:
        if params.get("early_stopping_rounds") and not self._is_plain(params):
            return Conflict("early_stopping_rounds", f"Early stopping needs the default {self.kind_parameter}.")
        n_classes = len(labels or ())
        for name in ("objective", "metric", "eval_metric"):
            value = params.get(name)
            if (value in _FOR_MORE_CLASSES and n_classes == 2) or (value in _FOR_TWO_CLASSES and n_classes > 2):
                return Conflict(name, f"{value} is not for {n_classes} classes. Leave {name} out.")
        return None

    def conflict_inside_another(self, params: Params) -> Conflict | None:
        if params.get("early_stopping_rounds"):
            return Conflict("early_stopping_rounds", "An estimator inside another gets no rows to validate on.")
        return None

    def _is_plain(self, params: Params) -> bool:
        return params.get(self.kind_parameter) in (None, self.defaults[self.kind_parameter])

    def native_categories(self, params: Params) -> int:
        return _ANY_NUMBER_OF_CATEGORIES

    def fit(self, model: Any, training: TrainingSet) -> Any:
        if not model.get_params().get("early_stopping_rounds"):
            return self.boost(model, training, None)
        has_classes = self.role == "classifier" and training.targets.ndim == 1
        return self.boost(model, *hold_out(training, model.random_state, has_classes=has_classes))

    def fit_final(self, model: Any, training: TrainingSet) -> Any:
        """Early stopping only finds the number of trees, so that the model learns from the held-out rows too."""
        if model.get_params().get("early_stopping_rounds"):
            n_trees = self.best_size(self.fit(model, training))
            model.set_params(n_estimators=n_trees, early_stopping_rounds=None)
        return self.boost(model, training, None)

    def n_final_fits(self, params: Params) -> int:
        return 2 if params.get("early_stopping_rounds") else 1

    def shared_parameters(self, params: Params) -> tuple[str, ...]:
        return ("n_estimators",) if self._is_plain(params) and not params["early_stopping_rounds"] else ()

    def fit_shared(self, models: list[Any], training: TrainingSet) -> Iterator[Any]:
        sizes = [model.n_estimators or self.defaults["n_estimators"] for model in models]
        largest = self.fit(models[sizes.index(max(sizes))], training)
        for size in sizes:
            yield FirstTrees(largest, self.limit_to(size))

    def boost(self, model: Any, training: TrainingSet, validation: TrainingSet | None) -> Any:
        raise NotImplementedError

    def best_size(self, stopped_early: Any) -> int:
        raise NotImplementedError

    def limit_to(self, n_trees: int) -> Params:
        """The arguments of `predict` that leave out the later trees."""
        raise NotImplementedError


def n_trees(params: Params) -> float:
    """About how many a fit grows."""
    limit = params["n_estimators"] or 100
    return float(min(limit, 20 / (params["learning_rate"] or 0.1)) if params["early_stopping_rounds"] else limit)
