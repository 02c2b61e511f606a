"""Makes the cases for a subject, from its signature and from its own tiling."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import FindingError
from opwright.ir.shapes import Dims
from opwright.verify.check.cases import Case, Given
from opwright.verify.check.subjects import REFUSALS, Attributes, Subject

Values = tuple[str, tuple[float, ...]]

_DOMAINS = [(-5, 5), (-1, 1), (0.05, 0.95), (1.05, 5)]  # the first in which the results are finite serves most cases
_SPECIALS = 0.0, -0.0, 1, -1, 2.0**-14, np.inf, -np.inf, np.nan
_VALUES: dict[str, Values] = {
    "uniform": ("uniform", (-5, 5)),
    "normal": ("normal", (0.5, 2)),
    "near zero": ("magnitudes", (2.0**-24, 2.0**-4)),
    "near one": ("magnitudes", (0.5, 2)),
    "large": ("magnitudes", (2, 64)),  # whose exponentials float32 still holds
}
_LENGTHS = 0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257  # around blocks and repeats
_SHAPES = (), (7, 143), (2, 1, 2, 1, 2, 1, 2, 3), (3, 0), (4099, 3), (3, 20_011), (6, 38, 130)
_CPU_LENGTHS = [2**power + step for power in (10, 11, 12, 14, 16, 18) for step in (-1, 0, 1)]  # where it cuts its work
_VALUES_SHAPE, _LARGE_SHAPE = (10, 1002), (263, 1022)
_UNIT, _LONGEST = 32, 2**22  # the tiling is probed in whole blocks of any dtype, up to this length


class Generator:
    def __init__(self, subject: Subject, fixed: Attributes, wanted: Sequence[DType] = ()) -> None:
        self._subject, self._fixed, self.settings = subject, fixed, subject.settings(fixed)
        self.rows = [row for row in subject.rows if not wanted or row[subject.inputs[0]] in wanted]
        self._scalars = subject.scalars(self.settings[0])
        self._shapes: dict[tuple[Dims, int], Mapping[str, Dims]] = {}

    def cases(self, row: Mapping[str, DType]) -> list[Case]:
        """Those that the subject refuses are left out, or listed as skipped if it is a folder of unknown rules."""
        found: dict[str, Case] = {}
        for case in self._candidates(row):
            if (key := " ".join(case.words())) not in found:
                found[key] = replace(case, skipped=self._subject.refusal(case.blanks(), case.attributes))
        kept = [case for case in found.values() if not (case.skipped and self._subject.checks_shapes)]
        return kept or list(found.values())[:1]

    def case(
        self, row: Mapping[str, DType], shape: Dims, name: str = "", values: Values | None = None, setting: int = 0
    ) -> Case:
        """With that shape, or else with one near it that the subject takes."""
        attributes, drawn = self.settings[setting], values or ("uniform", self._domain)
        tensors = [input_name for input_name in row if input_name not in self._scalars]

        def of(shapes: Mapping[str, Dims]) -> Case:
            inputs = {n: Given(row[n], shapes[n], *_suited(drawn, row[n])) for n in tensors}
            inputs |= {n: Given(row[n], (1,), "uniform", (value, value)) for n, value in self._scalars.items()}
            return Case(name or f"shape {list(shapes[tensors[0]])}", {n: inputs[n] for n in row}, attributes)

        if (key := (shape, setting)) not in self._shapes:
            found = self._subject.shapes_near(shape, tensors, attributes)
            taken = (shapes for shapes in found if not self._subject.refusal(of(shapes).blanks(), attributes))
            self._shapes[key] = next(taken, found[0])
        return of(self._shapes[key])

    def sized(self, row: Mapping[str, DType], length: int, name: str = "") -> Case:
        """That many elements, in the first form that the subject takes."""
        forms = [self.case(row, shape, name or f"length {length}") for shape in ((length,), (1, length), (length, 2))]
        return next((case for case in forms if not self._subject.refusal(case.blanks(), case.attributes)), forms[0])

    @functools.cached_property
    def _domain(self) -> tuple[float, float]:
        row = next((row for row in self._subject.rows if {*row.values()} & {*dtypes.FLOATS}), self._subject.rows[0])
        for bounds in _DOMAINS:
            case = self.case(row, (16, 64), values=("uniform", bounds))
            try:
                outputs = self._subject.run(case.tensors(0), case.attributes).outputs
            except REFUSALS:
                break
            if all(np.isfinite(array.astype(float)).all() for array in outputs.values()):
                return bounds
        return _DOMAINS[0]

    def _candidates(self, row: Mapping[str, DType]) -> Iterator[Case]:
        yield from (self.sized(row, length) for length in _LENGTHS)
        yield from (self.case(row, shape) for shape in _SHAPES)
        if self._subject.chip:
            yield from self._boundaries(row)
        else:
            yield from (self.sized(row, length) for length in _CPU_LENGTHS)
        if self._subject.checks_shapes:
            yield from self._broadcasts(self.case(row, (5, 7, 143)))
        specials: Values = "uniform", (*self._domain, *_SPECIALS)
        for place, setting in enumerate(self.settings):
            shaped = [self.case(row, s, setting=place) for s in ((0,), (1,), (7, 143), (16, 64), _LARGE_SHAPE)]
            kinds = [*_VALUES.items(), ("special values", specials)]
            valued = [self.case(row, _VALUES_SHAPE, *pair, place) for pair in kinds]
            valued.append(self.case(row, (16,), "few special values", specials, place))
            changed = [f"{name}={value}" for name, value in setting.items() if value != self.settings[0][name]]
            for case in shaped + valued:
                yield replace(case, name=", ".join([case.name, *changed]))
        for shape in ((7, 143), (16, 64)):
            yield from self._other_numbers(self.case(row, shape))
        whole, optional = self.case(row, (7, 143)), self._subject.optional
        for absent in [*([name] for name in optional), *[optional] * (len(optional) > 1)]:
            inputs = {name: given for name, given in whole.inputs.items() if name not in absent}
            yield replace(whole, name=f"without {' and '.join(absent)}", inputs=inputs)

    def _other_numbers(self, case: Case) -> Iterator[Case]:
        for value in (0, 2, -0.5):
            for name in self._scalars:
                inputs = {**case.inputs, name: replace(case.inputs[name], numbers=(value, value))}
                yield replace(case, name=f"{case.name}, {name}={value}", inputs=inputs)
            for name, kind in self._subject.kinds.items():
                if kind is float and name not in self._fixed:
                    attributes = {**case.attributes, name: float(value)}
                    yield replace(case, name=f"{case.name}, {name}={value}", attributes=attributes)

    def _broadcasts(self, case: Case) -> Iterator[Case]:
        tensors = [name for name in case.inputs if name not in self._scalars]
        for name in tensors if len(tensors) > 1 else ():
            for shape in ((143,), (7, 1), (5, 1, 143), ()):
                inputs = {**case.inputs, name: replace(case.inputs[name], shape=shape)}
                yield replace(case, name=f"{name} broadcast from {list(shape)}", inputs=inputs)

    def _boundaries(self, row: Mapping[str, DType]) -> Iterator[Case]:
        """Both sides of each length at which the tiling takes a second or last core, another key or another tile."""

        @functools.cache
        def call(units: int) -> tuple[Any, ...]:
            case = self.sized(row, units * _UNIT)
            return case.blanks(), case.attributes

        tiling = functools.cache(lambda units: self._subject.tiling(*call(units)))
        tiles = functools.cache(lambda units: self._subject.predict(*call(units)).copies_out)

        def same_key(a: int, b: int) -> bool:
            return tiling(a)[1] == tiling(b)[1]

        top, edges = _LONGEST // _UNIT, {}
        try:
            edges["a second core"] = _last(lambda units: tiling(units)[0] == tiling(1)[0], 1, top)
            edges["the last core"] = full = _last(lambda units: tiling(units)[0] < tiling(top)[0], 1, top)
            start = 1
            while len(edges) < 6 and (edge := _last(functools.partial(same_key, start), start, top)):
                edges[f"tiling key {tiling(edge + 1)[1]}"], start = edge, edge + 1
            start = max(start, 2 * (full or 1))
            edges["another tile"] = _last(lambda units: tiles(units) <= tiles(start), start, top)
        except (*REFUSALS, FindingError):  # the cases at other lengths will show why
            pass
        for name, units in edges.items():
            for side, step in (("below", 0), ("just past", 1), ("past", _UNIT)) if units else ():
                yield self.sized(row, units * _UNIT + step, f"{side} {name}")
        longest = edges.get("another tile") or _LONGEST // _UNIT // 16
        yield self.sized(row, min(longest * _UNIT * 5 // 2, _LONGEST) + 7, "three tiles or more")


def _last(holds: Callable[[int], bool], low: int, high: int) -> int:
    """A number that `holds`, whose next does not. It is 0 unless `low` holds and `high` does not."""
    if not holds(low) or holds(high):
        return 0
    while high - low > 1:
        middle = min(2 * low, (low + high) // 2)  # doubling first, so that it finds an early one
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def _suited(values: Values, dtype: DType) -> Values:
    """Integers get their own extremes, and a range that has several of them."""
    kind, numbers = values
    if dtype in dtypes.FLOATS:
        return values
    if dtype == dtypes.bool_:
        return "uniform", (0, 1)
    if numbers[2:]:
        return "uniform", (-2, 2, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    return (kind, (np.floor(numbers[0]), np.ceil(numbers[1]))) if kind == "uniform" else values
