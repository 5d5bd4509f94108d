"""A regressor's rows, and the statistics that its metrics are formulas over."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scorewell.schemas.metrics import RegressionOptions
from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.rows import Rows, Value, dot
from scorewell.services.metrics.traced import NoDerivative, Traced, plain

# A tie that fills more of the distance to the next quantile makes a jump, which no slope describes.
_TIED_SHARE = 0.1


@dataclass(frozen=True)
class Square:
    """A mean square as `scaled * unit**2`, so that huge and tiny values keep their roots and ratios."""

    scaled: Value
    unit: float

    @property
    def value(self) -> Value:
        return self.scaled * self.unit * self.unit

    @property
    def root(self) -> Value:
        return np.sqrt(self.scaled) * self.unit

    def __truediv__(self, other: "Square") -> Value:
        ratio = self.unit / other.unit
        return self.scaled / other.scaled * ratio * ratio


def _unit(values: Floats) -> float:
    peak = max(values.max(), -values.min())
    if peak == 0 or 1e-100 < peak < 1e100 or math.isinf(peak):
        return 1.0
    # The power of two just below the peak, since dividing by it loses no digit.
    _, exponent = math.frexp(peak)
    return math.ldexp(0.5, exponent)


@dataclass(kw_only=True)
class Regression(Rows):
    """Vectors, or matrices with one column an output."""

    pred: Floats
    options: RegressionOptions

    @property
    def task(self) -> str:
        return "regression"

    @property
    def outputs(self) -> list["Regression"]:
        # Not cached for one output: a list holding itself would keep the arrays until a full collection.
        return [self] if self.true.ndim == 1 else self._columns

    @cached_property
    def _columns(self) -> list["Regression"]:
        def split() -> list[Regression]:
            pairs = zip(np.ascontiguousarray(self.true.T), np.ascontiguousarray(self.pred.T), strict=True)
            return [Regression(true=true, pred=pred, options=self.options) for true, pred in checked(pairs)]

        return [output.reweighted(self.weight) for output in self.once("outputs", split)]

    @property
    def error(self) -> Floats:
        return self.once("error", lambda: self.true - self.pred)

    @property
    def absolute_error(self) -> Floats:
        return self.once("absolute error", lambda: np.abs(self.error))

    @property
    def target_varies(self) -> bool:
        return self.once("varies", lambda: bool(self.true.min() < self.true.max()))

    @cached_property
    def squared_error(self) -> Square:
        unit = self.once("error unit", lambda: _unit(self.error))
        return Square(self._mean_square("error", self.error if unit == 1 else self.error / unit), unit)

    def _mean_square(self, name: str, values: Floats) -> Value:
        if self.weight is None:
            return dot(values, values) / self.total
        return self.mean_of(("squares", name), lambda: np.square(values))

    @cached_property
    def target_variance(self) -> Square:
        return self.variance("true", self.true)

    def variance(self, name: str, values: Floats) -> Square:
        """Centres first: raw sums of squares lose everything when the mean is large."""

        def centre() -> tuple[Floats, float]:
            unit = _unit(values)
            scaled = values if unit == 1 else values / unit
            return scaled - (scaled.mean() if self.is_batch else self.mean(scaled)), unit

        centred, unit = self.once(("centred", name), centre) if self.is_batch else centre()
        return Square(np.maximum(self._mean_square(f"centred {name}", centred) - self.mean(centred) ** 2, 0), unit)

    def quantile(self, name: str, values: Floats, level: float) -> Value:
        """The weighted quantile; between two values, their midpoint, as in scikit-learn."""
        if isinstance(self.weight, Traced):
            return self._sloped_quantile(name, values, level)
        if self.weight is None:
            rank = level * len(values)
            low, high = max(math.ceil(rank) - 1, 0), min(math.floor(rank), len(values) - 1)
            parted = np.partition(values, high)
            return parted[high] if low >= high else parted[:high].max() / 2 + parted[high] / 2
        order = self.once(("order", name), lambda: np.argsort(values))
        reached = self.weight.take(order, axis=-1).cumsum(-1)
        target, slack = level * reached[..., -1:], 4 * np.finfo(np.float64).eps * reached[..., -1:]
        below = (reached < target - slack).sum(-1)
        above = np.minimum((reached <= target + slack).sum(-1), len(values) - 1)
        return values[order[below]] / 2 + values[order[above]] / 2

    def _sloped_quantile(self, name: str, values: Floats, level: float) -> Value:
        """A quantile moves in small jumps. Its slope is the one between two quantiles on either side of it."""
        fixed = self.reweighted(plain(self.weight)[0])
        # Hall and Sheather's distance, about.
        reach = min(len(self) ** (-1 / 3), level / 2, (1 - level) / 2)
        low, middle, high = (fixed.quantile(name, values, level + side * reach) for side in (-1, 0, 1))
        if fixed.mean(values == middle) > _TIED_SHARE * reach:
            raise NoDerivative("a quantile among tied values")
        below = self.mean(values <= middle)
        return middle - (high - low) / (2 * reach) * (below - plain(below))
