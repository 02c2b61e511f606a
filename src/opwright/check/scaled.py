"""Opwright's own rule: no element may be further from the golden than rounding explains at that element's scale.

An element is allowed the rounding of the result, a relative error for the steps before it, and whatever an error of
that size in the inputs would change. It is also allowed a multiple of the golden's own error in float32. The last two
are measured on nearby inputs, and only while some element is still in doubt.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from opwright import dtypes
from opwright.check.ulp import distance, ulp
from opwright.dtypes import Array, DType

Tensors = Mapping[str, Array]
Evaluation = Callable[[Tensors], Array | None]  # one output for these inputs, or None if the golden cannot give it

# The relative error that the steps of an implementation may add up to.
FLOAT64_STEPS = 2.0**-40
FLOAT32_STEPS = 2.0**-19
APPROXIMATIONS = 2.0**-14  # of another formula than the golden's, such as a polynomial
RECIPROCALS = 2.0**-10  # four uses of a 12-bit Reciprocal or Rsqrt
HALF_STEPS = {dtypes.float16: 2.0**-9, dtypes.bfloat16: 2.0**-7}

_PROBES = 12
_NOISE_FACTOR = 8  # times the golden's own error in float32
_NOISE_FACTOR_OF_COARSE_STEPS = 32  # a reciprocal in 16 bits is off by as much as four roundings
_NOISE_REACH = 2.0**-3  # inputs that are nearer would meet the same roundings again
_FLOAT64_NOISE = 2.0**-48
_FLOAT64_UNDERFLOW = 2.0**-1000  # below it, the golden's own steps may have been flushed
_MOST_FACTOR_OF_A_FLUSH = 4  # in float16, x / (1 + exp(-x)) is 0 from 2.8 times the least normal number
_SUBNORMAL_STEPS = 64  # the rounding of a subnormal step, times an input
_CHUNK = 2**18


@dataclass(frozen=True)
class Arithmetic:
    """What is known of the way in which a result was computed."""

    step_error: float
    is_goldens_formula: bool = False
    half: DType | None = None  # the 16-bit dtype in which it may take steps that the golden takes in a wider one


@dataclass(frozen=True)
class Yardstick:
    tensors: Tensors
    exact: Evaluation  # with as little rounding as the golden can do
    rounded: Evaluation  # with each step rounded to float32, or to 16 bits where the formula says so
    arithmetic: Arithmetic


@dataclass(frozen=True)
class Excess:
    count: int  # of the elements that are too far off
    worst: int  # a flat index
    allowed: float  # the error that would have passed there

    def describe(self, elements: int) -> str:
        return (
            f"{self.count:,} of {elements:,} elements are further off than rounding explains, "
            f"which is {self.allowed:.2g} at the worst one"
        )


def excess(actual: Array, golden: Array, yardstick: Yardstick) -> Excess | None:
    """None if the floats of `actual` pass."""
    with np.errstate(all="ignore"):
        return _Comparison(actual, yardstick).excess(golden.reshape(-1))


class _Comparison:
    def __init__(self, actual: Array, yardstick: Yardstick) -> None:
        self._actual, self._dtype = actual.reshape(-1), actual.dtype
        self._yardstick, self._arithmetic = yardstick, yardstick.arithmetic

    def excess(self, golden: Array) -> Excess | None:
        underflow = self._underflow(golden)
        places = self._in_doubt(golden, underflow)
        if not places.size:
            return None
        got, wanted = self._actual[places].astype(float), golden[places].astype(float)
        exact = self._at(self._yardstick.exact, self._yardstick.tensors, places)
        exact = wanted if exact is None else exact
        second = self._at(self._yardstick.rounded, self._yardstick.tensors, places)
        error = np.minimum(self._distance(got, wanted), self._distance(got, exact))
        least = self._rounding(exact) + underflow(got) + self._cancelled_golden(exact)
        more = self._noise(second, exact)
        if second is not None:  # as when a step overflows in the golden too
            error[self._distance(got, dtypes.convert(second, self._dtype).astype(float)) == 0] = 0

        probes = self._probes()
        while True:
            doubted = error > least + more
            places, exact, error, least, more = (each[doubted] for each in (places, exact, error, least, more))
            if not places.size:
                return None
            if (probe := next(probes, None)) is None:
                worst = np.argmax(error / (least + more))
                return Excess(places.size, int(places[worst]), float((least + more)[worst]))
            more = np.maximum(more, probe(places, exact))

    def _in_doubt(self, golden: Array, underflow: Callable[[Array], Array]) -> Array:
        found = [np.zeros(0, int)]
        for start in range(0, golden.size, _CHUNK):
            got, wanted = (array[start : start + _CHUNK].astype(float) for array in (self._actual, golden))
            allowed = self._rounding(wanted) + underflow(got)
            found.append(start + np.flatnonzero(self._distance(got, wanted) > allowed))
        return np.concatenate(found)

    def _probes(self) -> Iterator[Callable[[Array, Array], Array]]:
        """Each gives a further estimate of the allowance at some places, from their exact values."""
        yardstick, random = self._yardstick, np.random.default_rng(0)
        floats = [array.real.dtype for array in yardstick.tensors.values() if array.real.dtype in dtypes.FLOATS]
        step_error = self._arithmetic.step_error
        reach = max([2 * step_error, *(8 * float(dtypes.finfo(dtype).eps) for dtype in floats)])

        def sensitivity(places: Array, exact: Array, moving: Tensors = yardstick.tensors) -> Array:
            moved = self._at(yardstick.exact, {**yardstick.tensors, **_nearby(moving, reach, random)}, places)
            return _gap(moved, exact) * (2 * step_error / reach)

        def noise(places: Array, exact: Array) -> Array:
            tensors = _nearby(yardstick.tensors, _NOISE_REACH, random)
            there = self._at(yardstick.exact, tensors, places)
            if there is None:
                return np.zeros_like(exact)
            return self._noise(self._at(yardstick.rounded, tensors, places), there)

        probes: list[Callable[[Array, Array], Array]] = [sensitivity, noise] * _PROBES if floats else []
        if len(floats) > 1:  # a smaller input may hold indices as floats, and moving those may lead to a NaN
            largest = max(yardstick.tensors.items(), key=lambda item: item[1].size)
            probes += [functools.partial(sensitivity, moving=dict([largest]))] * (_PROBES // 3)
        return iter(probes)

    def _noise(self, second: Array | None, exact: Array) -> Array:
        error = _gap(second, exact)
        only_rounded = second == dtypes.convert(exact, self._dtype).astype(float)
        is_coarse = self._arithmetic.step_error >= RECIPROCALS
        allowed = (_NOISE_FACTOR_OF_COARSE_STEPS if is_coarse else _NOISE_FACTOR) * np.where(only_rounded, 0, error)
        if self._arithmetic.half is None:
            return allowed
        # The digits that float32 loses beyond its last two would be lost in 16 bits as well.
        lost = np.maximum(error - 2 * _finite(ulp(exact, dtypes.float32)), 0)
        coarser = float(dtypes.finfo(self._arithmetic.half).eps) / float(dtypes.finfo(dtypes.float32).eps)
        return np.asarray(np.maximum(allowed, 2 * coarser * lost))

    def _rounding(self, wanted: Array) -> Array:
        """Someone else's golden may be rounded itself, and someone else's cast may truncate."""
        steps = 0.5 if self._arithmetic.is_goldens_formula else 1
        largest = float(dtypes.finfo(self._dtype).max)
        return _finite(
            steps * ulp(wanted, self._dtype) + self._arithmetic.step_error * np.minimum(abs(wanted), largest)
        )

    def _underflow(self, golden: Array) -> Callable[[Array], Array]:
        """The error that each result may have from subnormal steps.

        Another formula may flush one, and then multiply it by an input, if that is nothing beside the largest result.
        """
        limits = dtypes.finfo(self._arithmetic.half or dtypes.widened(self._dtype))
        least = 4 * float(dtypes.finfo(dtypes.widened(self._dtype)).smallest_subnormal)
        if self._dtype == dtypes.float64:
            least = _FLOAT64_UNDERFLOW
        flushed = 0.0
        if not self._arithmetic.is_goldens_formula:
            factor = min(max(self._largest_input, 1), _MOST_FACTOR_OF_A_FLUSH)
            flushed = min(factor * float(limits.smallest_normal), self._arithmetic.step_error * _largest(golden))
        rounded = min(flushed, _SUBNORMAL_STEPS * float(limits.smallest_subnormal))
        return lambda got: np.where(got == 0, max(least, flushed), max(least, rounded))

    @functools.cached_property
    def _largest_input(self) -> float:
        return max(map(_largest, self._yardstick.tensors.values()), default=0)

    def _cancelled_golden(self, exact: Array) -> Array | float:
        """A golden's 0 may be a difference that float64 cannot hold, as in 1 + erf(-9)."""
        if self._arithmetic.is_goldens_formula:
            return 0.0
        return np.where(exact == 0, _FLOAT64_NOISE * min(self._largest_input, 1), 0)

    def _distance(self, got: Array, wanted: Array) -> Array:
        return distance(got, wanted, self._dtype)

    def _at(self, evaluation: Evaluation, tensors: Tensors, places: Array) -> Array | None:
        found = evaluation(tensors)
        if found is None or found.size != self._actual.size:
            return None
        return found.reshape(-1)[places].astype(float)


def _nearby(tensors: Tensors, reach: float, random: np.random.Generator) -> Tensors:
    """Each float shrinks by a share of up to `reach`. Scalars stay, since they may be bound by requirements."""
    longest = max((array.size for array in tensors.values()), default=0)
    moved = dict(tensors)
    for name, array in tensors.items():
        if _as_floats(array).dtype not in dtypes.FLOATS or array.size == 1 < longest:
            continue
        flat = _as_floats(array).copy()
        for start in range(0, flat.size, _CHUNK):
            part = flat[start : start + _CHUNK]
            part[...] = part.astype(float) * (1 - reach * random.random(part.size))
        moved[name] = flat.view(array.dtype).reshape(array.shape)
    return moved


def _as_floats(array: Array) -> Array:
    """Flat, and with each complex number as its two parts."""
    return array.ravel().view(array.real.dtype)


def _gap(values: Array | None, exact: Array) -> Array:
    """0 where it is unknown or not finite."""
    return np.zeros_like(exact) if values is None else _finite(np.abs(values - exact))


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def _largest(array: Array) -> float:
    flat = _as_floats(array)
    parts = (np.abs(flat[start : start + _CHUNK].astype(float)) for start in range(0, flat.size, _CHUNK))
    return max((float(_finite(part).max()) for part in parts), default=0.0)
