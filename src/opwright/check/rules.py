"""Which rules judge a result, and the vendor's three. `docs/reference/check.md` states them and their sources."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.project.samples import ERROR_LIMITS, TOLERANCES
from opwright.check import scaled
from opwright.check.ulp import ulp_error
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, listing

_LEVELS = {"dual-l0": (10, 2, 2), "dual-l1": (5, 1.5, 1.5), "dual-l2": (2, 1.2, 1.2)}  # MARE, MERE and RMSE ratios
SCALED = "scaled"  # Opwright's own
NAMES = {
    "mixed": "mixed tolerance",
    "mere": "MERE and MARE",
    **{name: f"dual benchmark {name[-2:].upper()}" for name in _LEVELS},
    SCALED: "scaled tolerance",
}
_SHARE, _LIMIT_ULP, _EPSILON = 0.99, 32, 1e-7
_CHUNK = 2**13  # so that the temporaries stay in the cache


@dataclass(frozen=True)
class _Limits:
    mere: float
    small: float  # a golden below this is judged by its absolute error
    small_error: float
    cancelled: float  # a result and a golden both below this may have lost their digits in a subtraction


_SINGLE = _Limits(2.0**-13, 2.0**-14, 2.0**-30, 2.0**-8)
_HALVES = {
    dtypes.float16: _Limits(2.0**-10, 2.0**-11, 2.0**-16, 2.0**-5),
    dtypes.bfloat16: _Limits(2.0**-7, 2.0**-8, 2.0**-16, 2.0**-3),
}


@dataclass(frozen=True)
class Errors:
    """Of one tensor. The largest and mean errors are those among its finite elements."""

    elements: int
    outside: int  # of the mixed tolerance
    gross: int  # beyond that rule's limit, or with inf or NaN on one side only
    max_ulp: float
    max_absolute: float
    mere: float
    mare: float
    worst: int  # a flat index


@dataclass(frozen=True)
class Fault:
    text: str
    worst: int  # a flat index


@dataclass(frozen=True)
class Rule:
    name: str = f"mixed+{SCALED}"  # each of those that + joins must hold
    thresholds: Mapping[DType, float] = field(default_factory=dict)  # a task's own, for MERE or for integers
    max_ulp: float | None = None

    def __post_init__(self) -> None:
        if not {*self.parts} <= NAMES.keys():
            raise ArgumentError(f"the rule is {self.name!r}. Pass {listing(list(NAMES))}, or join several with +.")

    def __str__(self) -> str:
        bound = [] if self.max_ulp is None else [f"at most {self.max_ulp:g} ULP"]
        return listing([*(NAMES[part] for part in self.parts), *bound], "and")

    @property
    def parts(self) -> list[str]:
        return list(dict.fromkeys(part.strip() for part in self.name.split("+")))

    def faults(
        self, actual: Array, golden: Array, errors: Errors, second: Callable[[], Array], yardstick: scaled.Yardstick
    ) -> dict[str, Fault]:
        """Those of the parts that fail. `second` gives the result of another implementation in the same dtype."""
        if actual.dtype not in dtypes.FLOATS:
            wrong = errors.outside and errors.max_absolute >= self.thresholds.get(actual.dtype, -1) + 1
            fault = Fault(f"{errors.outside:,} of {errors.elements:,} elements differ", errors.worst)
            return dict.fromkeys(self.parts, fault) if wrong else {}
        found = {}
        for part in self.parts:
            if part == SCALED:
                if excess := scaled.excess(actual, golden, yardstick):
                    found[part] = Fault(excess.describe(actual.size), excess.worst)
            elif text := self._vendors_fault(part, actual, golden, errors, second):
                found[part] = Fault(text, errors.worst)
        if self.max_ulp is not None and errors.max_ulp > self.max_ulp:
            worst = int(ulp_error(actual, golden.reshape(actual.shape).astype(float)).argmax())
            found["max-ulp"] = Fault(f"the error reaches {errors.max_ulp:.3g} ULP", worst)
        return found

    def _vendors_fault(
        self, name: str, actual: Array, golden: Array, errors: Errors, second: Callable[[], Array]
    ) -> str:
        with np.errstate(all="ignore"):
            if name == "mixed":
                return _mixed(errors)
            if name == "mere":
                return _mere(actual, golden, second, self.thresholds.get(actual.dtype))
            return _dual(actual, golden, second(), _LEVELS[name])


def measure(actual: Array, golden: Array) -> Errors:
    outside = gross = finite_count = worst = start = 0
    max_ulp = max_absolute = total = mare = highest = 0.0
    with np.errstate(all="ignore"):
        for got, wanted in _chunks(actual, golden):
            error = np.abs(got.astype(float) - wanted.astype(float))
            if actual.dtype in dtypes.FLOATS:
                wanted, (relative, absolute) = wanted.astype(float), TOLERANCES[actual.dtype]
                ulps, finite = ulp_error(got, wanted), np.isfinite(error)
                same = ~finite
                same[~finite] = _same(got[~finite], wanted[~finite].astype(got.dtype))
                badness = np.where(finite, error / (absolute + relative * np.abs(wanted)), np.where(same, 0, np.inf))
                gross += _count(np.where(finite, (error > ERROR_LIMITS[actual.dtype]) & (ulps > _LIMIT_ULP), ~same))
            else:
                ulps, finite = error, np.isfinite(error)
                badness = np.where(got != wanted, np.fmax(error, 1) + 1, 0)
                max_absolute = max(max_absolute, float(badness.any()))  # float64 may not tell two int64 apart
            outside += _count(badness > 1)
            if badness.max() > highest:
                highest, worst = badness.max(), start + int(badness.argmax())
            ratios = error / (np.abs(wanted.astype(float)) + _EPSILON)
            max_ulp, max_absolute, mare = (
                max(before, float(values.max(where=finite, initial=0)))
                for before, values in ((max_ulp, ulps), (max_absolute, error), (mare, ratios))
            )
            total += ratios.sum(where=finite)
            finite_count += _count(finite)
            start += len(got)
    mere = float(total / max(finite_count, 1))
    return Errors(actual.size, outside, gross, max_ulp, max_absolute, mere, mare, worst)


def _count(marks: Array) -> int:
    return int(np.count_nonzero(marks))


def _chunks(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, len(flat[0]), _CHUNK):
        yield tuple(array[start : start + _CHUNK] for array in flat)


def _mixed(errors: Errors) -> str:
    if errors.elements - errors.outside < _SHARE * errors.elements:
        return f"{errors.outside:,} of {errors.elements:,} elements are outside the tolerance"
    if errors.gross:
        return f"{errors.gross:,} of {errors.elements:,} elements are beyond the limit, or have inf or NaN out of place"
    return ""


def _mere(actual: Array, golden: Array, second: Callable[[], Array], threshold: float | None) -> str:
    limits, largest = _HALVES.get(actual.dtype, _SINGLE), float(dtypes.finfo(actual.dtype).max)
    threshold = limits.mere if threshold is None else threshold

    def compared(got: Array, wanted: Array) -> tuple[Array, Array, Array]:
        """The golden is rounded to the dtype. An infinity on one side only counts as the largest number."""
        got, wanted = got.astype(float), _rounded(wanted, actual.dtype)
        valid = ~np.isnan(wanted) & ~(np.isinf(got) & (got == wanted))
        return got.clip(-largest, largest), wanted.clip(-largest, largest), valid

    total, count, mare = 0.0, 0, 0.0
    for pair in _chunks(actual, golden):
        got, wanted, valid = compared(*pair)
        if (np.isnan(got) != np.isnan(wanted)).any() or (np.isinf(pair[0]) & (wanted == -got)).any():
            return "NaN is out of place, or an infinity has the wrong sign"
        ratios = np.abs(got - wanted) / (np.abs(wanted) + _EPSILON)
        total, count = total + ratios.sum(where=valid), count + int(valid.sum())
        mare = max(mare, ratios.max(where=valid, initial=0))
    mere = total / max(count, 1)
    if (mere < threshold and mare < 10 * threshold) or not mare:
        return ""

    counts = np.zeros((2, 3), int)  # ours and the second's wrong elements: small, cancelled and ordinary
    for ours, exact, theirs in _chunks(actual, golden, second()):
        got, wanted, valid = compared(ours, exact)
        small = valid & (np.abs(wanted) < limits.small)
        cancelled = valid & ~small & (np.maximum(np.abs(got), np.abs(wanted)) < limits.cancelled)
        for side, values in enumerate((got, theirs.astype(actual.dtype).astype(float))):
            error = np.abs(values - wanted)
            far = error / (np.abs(wanted) + _EPSILON) > 10 * threshold
            regions = small & (error > limits.small_error), cancelled & far, valid & ~small & ~cancelled & far
            counts[side] += [np.count_nonzero(region) for region in regions]
    allowed = 2 * np.maximum(counts[1], [1, 1, 0])
    for region, ours, theirs, most in zip(("small", "cancelled", "ordinary"), *counts, allowed, strict=True):
        if ours > most:
            return (
                f"MERE is {mere:.3g} and MARE {mare:.3g}, and {ours:,} {region} values are off, "
                f"against {theirs:,} in the second implementation"
            )
    return ""


def _rounded(values: Array, dtype: DType) -> Array:
    """To `dtype`, and back to float64. NumPy takes far longer over a float16 that underflows."""
    if dtype == dtypes.float16:
        values = values.astype(float)
        values = np.where(np.abs(values) < 2.0**-14, np.rint(values * 2.0**24) / 2.0**24, values)
    return values.astype(dtype).astype(float)


def _dual(actual: Array, golden: Array, second: Array, most: tuple[float, ...]) -> str:
    limits, count = _HALVES.get(actual.dtype, _SINGLE), 0
    mare, total, squares, small_errors = np.zeros((4, 2))
    for chunk in _chunks(actual, golden, second):
        got, wanted, theirs = (array.astype(float) for array in chunk)
        finite = np.isfinite(got) & np.isfinite(wanted) & np.isfinite(theirs)
        if not (finite | _same(got, theirs) | (~np.isfinite(wanted) & _same(got, wanted))).all():
            return "inf or NaN is out of place"
        large = finite & (np.abs(wanted) >= limits.small)
        error = np.abs(np.stack([got, theirs]) - wanted)
        ratios = (error / (np.abs(wanted) + _EPSILON))[:, large]
        mare, total = np.maximum(mare, ratios.max(axis=1, initial=0)), total + ratios.sum(axis=1)
        squares, count = squares + (error[:, large] ** 2).sum(axis=1), count + int(large.sum())
        small_errors += (error[:, finite & ~large] > limits.small_error).sum(axis=1)
    if small_errors[0] > 2 * max(small_errors[1], 1):
        return "{:,.0f} small values are off, against {:,.0f} in the second implementation".format(*small_errors)
    figures = {"MARE": mare, "MERE": total / max(count, 1), "RMSE": np.sqrt(squares / max(count, 1))}
    for (name, (ours, theirs)), limit in zip(figures.items(), most, strict=True):
        if (ratio := ours / max(theirs, limits.small)) > limit:
            return f"{name} is {ratio:.3g} times the second implementation's, and {limit} is the limit"
    return ""


def _same(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))
