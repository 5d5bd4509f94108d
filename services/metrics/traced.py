"""Weights that remember what a formula does with them, so that it can be differentiated (in reverse mode).

A `Traced` array stands in for a batch of one resample. Each numpy operation on it records how a slope of its result
becomes a slope of its operands. Going back through these steps gives the formula's derivative by every weight, for
about the cost of its value. An operation without a rule here raises `NoDerivative`, so none is passed over in silence.
"""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy.special import xlogy

from scorewell.services.inputs.arrays import Floats

# Turns the slope of a result into that of one operand.
Back = Callable[[Any], Any]
_SERIALS = count()


class NoDerivative(Exception):
    """The formula does something with the weights that has no derivative, or none that is known here."""


@dataclass(eq=False)
class _Step:
    """It does not hold its result, which is freed once the formula is done with it."""

    sources: Sequence[tuple["_Step", Back]] = ()
    serial: int = field(default_factory=_SERIALS.__next__)


class Traced(NDArrayOperatorsMixin):
    def __init__(self, value: Any, step: _Step | None = None) -> None:
        self.value, self.step = value, step or _Step()
        self.shape: tuple[int, ...] = value.shape
        self.ndim: int = value.ndim
        self.size: int = value.size

    def sum(self, axis: int, keepdims: bool = False) -> "Traced":
        return _sum(self, axis, keepdims)

    def mean(self, axis: int) -> Any:
        return self.sum(axis) / self.shape[axis]

    def cumsum(self, axis: int) -> "Traced":
        return _cumulative_sum(self, axis=axis)

    def take(self, positions: Any, axis: int) -> "Traced":
        shape, size = self.shape, self.size
        if axis != -1 or shape[-1] != size:
            return _rearranged(np.take, self, positions, axis)
        taken = self.value.take(positions, -1)
        return _result(taken, (self, lambda slope: _gathered(slope, positions, size).reshape(shape)))

    def __getitem__(self, key: Any) -> "Traced":
        return _rearranged(lambda array: array[key], self)

    def __setitem__(self, key: Any, part: Any) -> None:
        value, is_kept = self.value.copy(), np.ones(self.shape, bool)
        value[key], is_kept[key] = plain(part), False
        changed = _result(value, (self, lambda slope: slope * is_kept), (part, lambda slope: slope[key]))
        self.value, self.step = changed.value, changed.step

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if ufunc is np.add and method == "reduce":
            return _sum(*operands, **options)
        if method != "__call__":
            return _by_rule(getattr(ufunc, method), *operands, **options)
        if ufunc in _SLOPES:
            return _elementwise(ufunc, *operands, **options)
        return _by_rule(ufunc, *operands, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _by_rule(function, *arguments, **options)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise NoDerivative("a conversion to a plain array")

    def __getattr__(self, name: str) -> NoReturn:
        # Libraries probe for private names, and expect the usual error.
        raise AttributeError(name) if name.startswith("_") else NoDerivative(name)


def plain(operand: Any) -> Any:
    return operand.value if isinstance(operand, Traced) else operand


def derivative(result: Any, weight: Any) -> Floats:
    """Of a formula's value, by each of the weights that it was computed from."""
    if not isinstance(result, Traced):
        raise NoDerivative("a value that does not follow the weights")
    slopes = {result.step: np.ones(result.shape)}
    # The latest step first, so that a slope is complete before it is handed on.
    waiting = [(-result.step.serial, result.step)]
    while waiting:
        _, step = heapq.heappop(waiting)
        slope = slopes.pop(step)
        if step is weight.step:
            return slope.ravel()
        for source, back in step.sources:
            if source in slopes:
                slopes[source] = slopes[source] + back(slope)
            else:
                slopes[source] = back(slope)
                heapq.heappush(waiting, (-source.serial, source))
    raise NoDerivative("a value that does not follow the weights")


def _result(value: Any, *operands: tuple[Any, Back]) -> Traced:
    sources = [(each.step, partial(_in_shape, each.shape, back)) for each, back in operands if isinstance(each, Traced)]
    return Traced(value, _Step(sources))


def _in_shape(shape: tuple[int, ...], back: Back, of_result: Any) -> Any:
    """An operand that was broadcast gets the sum of its copies' slopes."""
    slope = back(of_result)
    if slope.shape == shape:
        return slope
    n_added = slope.ndim - len(shape)
    if n_added > 0:
        slope = slope.sum(tuple(range(n_added)))
    copied = tuple(axis for axis in range(-slope.ndim, 0) if shape[axis] < slope.shape[axis])
    if copied:
        slope = slope.sum(copied, keepdims=True)
    return slope if slope.shape == shape else np.broadcast_to(slope, shape)


def _over(slope: Any, denominator: Any) -> Any:
    """A 0/0 that the formula went on to replace has no slope."""
    return slope / denominator if np.asarray(denominator).all() else np.where(slope == 0, 0, slope / denominator)


# For each operand: its slope, from that of the result and from all the operands.
_SLOPES: dict[np.ufunc, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda slope, a, b: slope, lambda slope, a, b: slope),
    np.subtract: (lambda slope, a, b: slope, lambda slope, a, b: -slope),
    np.multiply: (lambda slope, a, b: slope * b, lambda slope, a, b: slope * a),
    np.divide: (lambda slope, a, b: _over(slope, b), lambda slope, a, b: _over(_over(slope, b) * -a, b)),
    np.power: (lambda slope, a, b: slope * b * a ** (b - 1), lambda slope, a, b: slope * xlogy(a**b, a)),
    np.maximum: (lambda slope, a, b: slope * (a >= b), lambda slope, a, b: slope * (a < b)),
    np.minimum: (lambda slope, a, b: slope * (a <= b), lambda slope, a, b: slope * (a > b)),
    xlogy: (lambda slope, a, b: xlogy(slope * (b > 0), b), lambda slope, a, b: _over(slope * a, b)),
    np.negative: (lambda slope, a: -slope,),
    np.absolute: (lambda slope, a: slope * np.sign(a),),
    np.square: (lambda slope, a: 2 * slope * a,),
    np.sqrt: (lambda slope, a: _over(slope, 2 * np.sqrt(a)),),
    np.log: (_over,),
    np.exp: (lambda slope, a: slope * np.exp(a),),
}


def _elementwise(ufunc: np.ufunc, *operands: Any, out: Any = None, where: Any = True, dtype: Any = None) -> Traced:
    """With `out`, as in `a += b`, the result is a new array too, so the formula must use the one that is returned."""
    values = [plain(operand) for operand in operands]
    backs = [lambda slope, rule=rule: rule(slope, *values) for rule in _SLOPES[ufunc]]
    result = _result(ufunc(*values, dtype=dtype), *zip(operands, backs, strict=True))
    if where is not True and not where.all():
        result = _where(where, result, out[0])
    if out is None:
        return result
    if not isinstance(out[0], Traced):
        raise NoDerivative("a result that is written into a plain array")
    out[0].value, out[0].step = result.value, result.step
    return result


def _where(condition: Any, chosen: Any, other: Any) -> Traced:
    return _result(
        np.where(condition, plain(chosen), plain(other)),
        (chosen, lambda slope: np.where(condition, slope, 0)),
        (other, lambda slope: np.where(condition, 0, slope)),
    )


def _sum(array: Traced, axis: int, keepdims: bool = False) -> Traced:
    kept = array.value.sum(axis, keepdims=True)
    shape = kept.shape
    return _result(kept if keepdims else kept.squeeze(axis), (array, lambda slope: slope.reshape(shape)))


def _cumulative_sum(array: Traced, *, axis: int, include_initial: bool = False) -> Traced:
    if axis != -1:
        raise NoDerivative("a running total over resamples")

    def back(slope: Floats) -> Floats:
        return slope[..., int(include_initial) :][..., ::-1].cumsum(-1)[..., ::-1]

    return _result(np.cumulative_sum(array.value, axis=-1, include_initial=include_initial), (array, back))


def _diff(array: Traced, *, prepend: float) -> Traced:
    return _result(np.diff(array.value, prepend=prepend), (array, lambda slope: -np.diff(slope, append=0)))


def _gathered(slope: Floats, positions: Any, size: int) -> Floats:
    totals = np.zeros(size)
    np.add.at(totals, np.ravel(positions), slope.ravel())
    return totals


def _rearranged(function: Callable[..., Any], array: Traced, *arguments: Any, **options: Any) -> Traced:
    """For whatever only moves or copies values. Doing the same to their positions shows where each one came from."""
    shape, size = array.shape, array.size

    def back(slope: Floats) -> Floats:
        positions = function(np.arange(size).reshape(shape), *arguments, **options)
        return _gathered(slope, positions, size).reshape(shape)

    return _result(function(array.value, *arguments, **options), (array, back))


def _stack(arrays: Sequence[Any], axis: int) -> Traced:
    parts = [(array, partial(np.take, indices=position, axis=axis)) for position, array in enumerate(arrays)]
    return _result(np.stack([plain(array) for array in arrays], axis), *parts)


def _add_runs(array: Traced, starts: Any, *, axis: int) -> Traced:
    lengths = np.diff(starts, append=array.shape[axis])
    if starts[0] or lengths.min() < 1:
        raise NoDerivative("runs that overlap or leave values out")
    return _result(np.add.reduceat(array.value, starts, axis), (array, lambda slope: np.repeat(slope, lengths, axis)))


def _matmul(left: Any, matrix: Any) -> Traced:
    if isinstance(matrix, Traced):
        raise NoDerivative("a product with weights on the right")
    return _result(left.value @ matrix, (left, lambda slope: slope @ matrix.T))


def _einsum(subscripts: str, left: Any, right: Any) -> Traced:
    """The slope of one factor is the same sum, with the result's slope in that factor's place."""
    factors, of_result = subscripts.split("->")
    of_left, of_right = factors.split(",")
    a, b = plain(left), plain(right)
    return _result(
        np.einsum(subscripts, a, b),
        (left, lambda slope: np.einsum(f"{of_result},{of_right}->...{of_left.lstrip('.')}", slope, b)),
        (right, lambda slope: np.einsum(f"{of_result},{of_left}->...{of_right.lstrip('.')}", slope, a)),
    )


_RULES: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.cumulative_sum: _cumulative_sum,
    np.diff: _diff,
    np.stack: _stack,
    np.add.reduceat: _add_runs,
    np.matmul: _matmul,
    np.einsum: _einsum,
    np.vecdot: partial(_einsum, "...i,...i->..."),
    np.zeros: lambda shape, **_: Traced(np.zeros(shape)),
    **{function: partial(_rearranged, function) for function in (np.flip, np.repeat)},
}
# A small change of the weights leaves their results as they are.
_FLAT = {np.greater, np.greater_equal, np.less, np.less_equal, np.equal, np.not_equal}
_FLAT |= {np.isnan, np.isinf, np.isfinite, np.count_nonzero}  # type: ignore[arg-type]


def _by_rule(function: Any, *arguments: Any, **options: Any) -> Any:
    if function in _FLAT:
        return function(*map(plain, arguments), **options)
    if function not in _RULES:
        raise NoDerivative(function.__name__)
    try:
        return _RULES[function](*arguments, **options)
    except TypeError as unknown_form:
        raise NoDerivative(function.__name__) from unknown_form
