"""Makes the cases for a subject, from its signature, from its own tiling and from what is known of its usage."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from opwright import dtypes
from opwright.check import boundaries
from opwright.check.cases import COMPLEX, Case, Given, Values
from opwright.check.faults import ignoring_case_errors
from opwright.check.goldens import Precision
from opwright.check.subjects import Attributes, Subject
from opwright.check.usage import Usage, with_new_attributes
from opwright.dtypes import DType
from opwright.ir.shapes import Dims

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
_OTHER_NUMBERS = 0, 2, -0.5
_CPU_LENGTHS = [2**power + step for power in (10, 11, 12, 14, 16, 18) for step in (-1, 0, 1)]  # where it cuts its work
_VALUES_SHAPE, _LARGE_SHAPE = (10, 1002), (263, 1022)
_PLAIN_SHAPE = 16, 64  # which nearly any operator takes
_ROUNDINGS = 2, 32, 256  # to which lengths may be raised, to get within a limit


class Generator:
    def __init__(
        self, subject: Subject, fixed: Attributes, wanted: Sequence[DType] = (), usage: Usage | None = None
    ) -> None:
        self._subject, self._fixed, self.usage = subject, fixed, usage or Usage()
        self.settings = subject.settings(fixed, self.usage.attributes)
        self.rows = [row for row in subject.rows if not wanted or row[subject.inputs[0]] in wanted]
        # Implementations differ in what they make of complex infinities, so these are tried only where nothing else is.
        self.rows = [row for row in self.rows if not {*row.values()} & {*COMPLEX}] or self.rows
        own = {} if self.usage.calls and not subject.checks_shapes else subject.scalars(self.settings[0])
        numbers = dict.fromkeys(self.usage.scalars, 0.25) | own
        self._scalars = {name: self.usage.values.get(name, ("uniform", (n, n))) for name, n in numbers.items()}
        self._tensors = [name for name in subject.inputs if name not in self._scalars]
        self._shapes: dict[tuple[Dims, int, bool], Mapping[str, Dims]] = {}

    def cases(self, row: Mapping[str, DType]) -> list[Case]:
        """Those that the subject's definition rules out are left out."""
        found: dict[str, Case] = {}
        for case in self._candidates(row):
            found.setdefault(" ".join(case.words()), case)
        if not self._subject.checks_shapes:
            return list(found.values())
        kept = [case for case in found.values() if self._is_defined(case)]
        return kept or list(found.values())[:1]

    def case(
        self,
        row: Mapping[str, DType],
        shape: Dims,
        name: str = "",
        values: Values | None = None,
        setting: int = 0,
        *,
        rounds: bool = True,
    ) -> Case:
        """With that shape, or else with one near it that the author has not ruled out."""
        attributes = self.settings[setting]
        drawn = dict.fromkeys(self._free, values) if values else {}
        if (key := (shape, setting, rounds)) not in self._shapes:
            found = self._shapes_near(shape, attributes, rounds=rounds)
            allowed = (shapes for shapes in found if not self._exclusion(self._made(row, shapes, {}, attributes)))
            self._shapes[key] = next(allowed, found[0])
        usual = dict.fromkeys(self._tensors, ("uniform", self._domain)) if not values else {}
        case = self._made(row, self._shapes[key], {**usual, **self.usage.values, **drawn}, attributes)
        return replace(case, name=name or case.name)

    def sized(self, row: Mapping[str, DType], length: int, name: str = "") -> Case:
        """That many elements, in the first form that the author has not ruled out."""
        shapes = (length,), (1, length), (length, 2)
        forms = (self.case(row, shape, name or f"length {length}", rounds=False) for shape in shapes)
        first = next(forms)
        return first if not self._exclusion(first) else next((c for c in forms if not self._exclusion(c)), first)

    def _made(
        self, row: Mapping[str, DType], shapes: Mapping[str, Dims], values: Mapping[str, Values], attributes: Attributes
    ) -> Case:
        inputs = {}
        for name, dtype in row.items():
            if name in self._scalars:
                inputs[name] = Given(dtype, self.usage.scalars.get(name, (1,)), *self._scalars[name])
            else:
                inputs[name] = Given(dtype, shapes[name], *_suited(values.get(name, _VALUES["uniform"]), dtype))
        return Case(f"shape {list(next(iter(shapes.values()), ()))}", inputs, attributes)

    def _exclusion(self, case: Case) -> str:
        return self._subject.exclusion(case.blanks(), case.attributes)

    def _is_defined(self, case: Case) -> bool:
        """One that is only outside a limit stays, so that it is counted."""
        return bool(self._subject.broken_limit(case.blanks(), case.attributes)) or not self._exclusion(case)

    def _shapes_near(self, shape: Dims, attributes: Attributes, *, rounds: bool) -> list[dict[str, Dims]]:
        wholes = [shape]
        if rounds and self._subject.limits:
            raised = [tuple(-(-length // step) * step for length in shape) for step in _ROUNDINGS]
            wholes += [(*shape[:-1], *each[-1:]) for each in raised] + (raised[:2] if len(shape) == 2 else [])
        if self.usage.calls:
            return [self.usage.shapes(whole, self._tensors) for whole in wholes]
        if self._subject.checks_shapes:
            return [each for whole in wholes for each in self._subject.shapes_near(whole, self._tensors, attributes)]
        return [{name: whole[-1:] if name in self._one_row else whole for name in self._tensors} for whole in wholes]

    @functools.cached_property
    def _one_row(self) -> list[str]:
        """The inputs that the host code takes only as one row. It is asked once, so that no refusal is dodged."""
        for shapes in self._subject.shapes_near(_PLAIN_SHAPE, self._tensors, self.settings[0]):
            case = self._made(self._subject.rows[0], shapes, {}, self.settings[0])
            if not self._subject.refusal(case.blanks(), case.attributes):
                return [name for name, shape in shapes.items() if shape != _PLAIN_SHAPE]
        return []

    @functools.cached_property
    def _domain(self) -> tuple[float, float]:
        """For the inputs whose range the usage does not give."""
        unknown = [name for name in self._tensors if name not in self.usage.values]
        finite = (bounds for bounds in _DOMAINS if self._stays_finite(dict.fromkeys(unknown, ("uniform", bounds))))
        return next(finite, _DOMAINS[0]) if unknown else _DOMAINS[0]

    @functools.cached_property
    def _free(self) -> list[str]:
        """The inputs that get values of every kind. One keeps its known range if results are not finite outside it."""
        unpinned = [name for name in self._tensors if name not in self.usage.pinned]
        known = [name for name in unpinned if name in self.usage.values]
        usual = {name: ("uniform", self._domain) for name in self._tensors if name not in self.usage.values}
        bound = [name for name in known if not self._stays_finite({**usual, name: _VALUES["uniform"]})]
        return unpinned if len(self._tensors) == 1 else [name for name in unpinned if name not in bound]

    def _stays_finite(self, values: Mapping[str, Values]) -> bool:
        """By the golden if there is one, since a kernel's own NaN may be its fault."""
        row = next((row for row in self._subject.rows if {*row.values()} & {*dtypes.FLOATS}), self._subject.rows[0])
        shapes = self._shapes_near(_PLAIN_SHAPE, self.settings[0], rounds=True)
        cases = (self._made(row, each, {**self.usage.values, **values}, self.settings[0]) for each in shapes)
        with ignoring_case_errors():
            if case := next((case for case in cases if not self._exclusion(case)), None):
                call = case.tensors(0), case.attributes
                outputs = self._subject.run(*call).outputs
                if self._subject.golden:
                    names = list(outputs or self._subject.outputs)
                    outputs = self._subject.expected(*call, names, Precision.USUAL) if names else {}
                return all(np.isfinite(array.astype(float)).all() for array in outputs.values())
        return True

    def _candidates(self, row: Mapping[str, DType]) -> Iterator[Case]:
        yield from self._known_calls(row)
        if self.usage.resizes:
            yield from self._sizes(row)
        for place, setting in enumerate(self.settings):
            changed = [f"{name}={value}" for name, value in setting.items() if value != self.settings[0][name]]
            for case in self._of_setting(row, place):
                yield replace(case, name=", ".join([case.name, *changed]))
        for shape in ((7, 143), _PLAIN_SHAPE):
            yield from self._other_numbers(self.case(row, shape))
        if self._subject.chip:
            yield from self._scalar_paths(row)
        whole, optional = self.case(row, (7, 143)), self._subject.optional
        omissions = [[name] for name in optional]
        if len(optional) > 1:
            omissions.append(list(optional))
        for absent in omissions:
            inputs = {name: given for name, given in whole.inputs.items() if name not in absent}
            yield replace(whole, name=f"without {' and '.join(absent)}", inputs=inputs)

    def _known_calls(self, row: Mapping[str, DType]) -> Iterator[Case]:
        """In the dtypes of `row`. One for each value of an attribute is enough, if other shapes can be made up."""
        for call in with_new_attributes(self.usage.calls) if self.usage.resizes else self.usage.calls:
            if {*self._subject.inputs} - {*self._subject.optional} <= call.inputs.keys():
                inputs = {name: replace(given, dtype=row[name]) for name, given in call.inputs.items()}
                attributes = {**self.settings[0], **call.attributes, **self._fixed}
                outputs = call.outputs if inputs == call.inputs else {}
                yield Case(call.name, inputs, attributes, outputs=outputs, formats=call.formats)

    def _sizes(self, row: Mapping[str, DType]) -> Iterator[Case]:
        yield from (self.sized(row, length) for length in _LENGTHS)
        yield from (self.case(row, shape) for shape in _SHAPES)
        if self._subject.chip:
            yield from self._boundaries(row)
        else:
            yield from (self.sized(row, length) for length in _CPU_LENGTHS)
        if self._subject.checks_shapes:
            yield from self._broadcasts(self.case(row, (5, 7, 143)))

    def _of_setting(self, row: Mapping[str, DType], place: int) -> Iterator[Case]:
        for shape in ((0,), (1,), (7, 143), _PLAIN_SHAPE, _LARGE_SHAPE):
            yield self.case(row, shape, setting=place)
        for name, values in _VALUES.items() if self._free else ():
            yield self.case(row, _VALUES_SHAPE, name, values, place)
        if self._free == self._tensors:  # an operator that is bound to ranges promises nothing for inf and NaN
            specials: Values = "uniform", (*self._domain, *_SPECIALS)
            yield self.case(row, _VALUES_SHAPE, "special values", specials, place)
            yield self.case(row, (16,), "few special values", specials, place)
            for name, value in (("zeros", 0.0), ("ones", 1.0)):  # a reduction of all the special values is just NaN
                yield self.case(row, (7, 143), f"some {name}", ("uniform", (*self._domain, value)), place)

    def _other_numbers(self, case: Case) -> Iterator[Case]:
        """A number whose usual value is known is only halved, which keeps its sign and any bound on its size."""
        for name, (_, (usual, *_)) in self._scalars.items():
            known = [usual / 2] if name in self.usage.values else _OTHER_NUMBERS
            for value in () if name in self.usage.pinned else known:
                yield _with_scalar(case, name, value)
        for name, kind in self._subject.kinds.items():
            if kind is float and name not in self._fixed:
                seen = self.usage.attributes.get(name)
                for value in [seen[0] / 2, *seen[1:3]] if seen else _OTHER_NUMBERS:
                    attributes = {**case.attributes, name: float(value)}
                    yield replace(case, name=f"{case.name}, {name}={value}", attributes=attributes)

    def _scalar_paths(self, row: Mapping[str, DType]) -> Iterator[Case]:
        """An emitted kernel has other paths for a scalar input that is 0, and for one that the host cannot see."""
        if not (self._scalars and self._subject.checks_shapes):
            return
        for shape in ((7, 143), _LARGE_SHAPE):
            usual = self.case(row, shape)
            zeros = [_with_scalar(usual, name, 0) for name in self._scalars if name not in self.usage.pinned]
            yield from zeros
            for case in (usual, *zeros):
                yield replace(case, name=f"{case.name}, on the device", on_device=True)

    def _broadcasts(self, case: Case) -> Iterator[Case]:
        tensors = [name for name in case.inputs if name not in self._scalars]
        for name in tensors if len(tensors) > 1 else ():
            for shape in ((143,), (7, 1), (5, 1, 143), ()):
                inputs = {**case.inputs, name: replace(case.inputs[name], shape=shape)}
                yield replace(case, name=f"{name} broadcast from {list(shape)}", inputs=inputs)

    def _boundaries(self, row: Mapping[str, DType]) -> Iterator[Case]:
        edges = boundaries.Search(self._subject, functools.partial(self.sized, row))
        for name, length in edges.lengths.items():
            for side, step in (("below", 0), ("just past", 1), ("past", boundaries.UNIT)):
                yield self.sized(row, length + step, f"{side} {name}")
        yield self.sized(row, edges.three_tiles, "three tiles or more")
        yield from edges.faulty[:1]


def _with_scalar(case: Case, name: str, value: float) -> Case:
    inputs = {**case.inputs, name: replace(case.inputs[name], kind="uniform", numbers=(value, value))}
    return replace(case, name=f"{case.name}, {name}={value}", inputs=inputs)


def _suited(values: Values, dtype: DType) -> Values:
    """Integers get their own extremes, and a range that has several of them."""
    kind, numbers = values
    if dtype in dtypes.FLOATS:
        return values
    if dtype == dtypes.bool_:
        return "uniform", (0, 1)
    if numbers[2:] == _SPECIALS:
        return "uniform", (-2, 2, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    return (kind, (np.floor(numbers[0]), np.ceil(numbers[1]), *numbers[2:])) if kind == "uniform" else values
