"""Calls that an operator accepts, with their golden results, for its examples, its tests and its first trial."""

import contextlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.interface import Interface, Row
from opwright.backends.ascend.project.shrinking import shrunk
from opwright.backends.ascend.rewrites import counts
from opwright.backends.ascend.traces import Trace
from opwright.chips.data_types import FLOAT8, traced_as
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, EmitError, IndexRangeError
from opwright.ir import reference
from opwright.ir.fitting import completed, fitted, in_rank
from opwright.ir.indexed import InRange
from opwright.ir.node import Parameter
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.signature import REQUIRED, Attribute, AttributeValue, Example, Port, Role
from opwright.ir.walks import walk
from opwright.plan import host

# The vendor's mixed tolerance: relative, then absolute.
TOLERANCES = {
    dtypes.float64: (1e-4, 1e-4),  # which AsinWithAgent, a formula in float32, must meet
    dtypes.float32: (2.0**-10, 2.0**-16),
    dtypes.float16: (2.0**-9, 2.0**-9),
    dtypes.bfloat16: (2.0**-6, 2.0**-6),
    FLOAT8[36]: (2.0**-3, 2.0**-9),  # the vendor gives none for these, so they are allowed one step
    FLOAT8[35]: (2.0**-2, 2.0**-16),
}
# That rule lets 1% of the elements miss the tolerance, if they are within this or within 32 ULP.
ERROR_LIMITS = {dtypes.float64: 0.01, dtypes.float32: 0.01, dtypes.float16: 0.1, dtypes.bfloat16: 1.0}
ERROR_LIMITS |= dict.fromkeys(FLOAT8.values(), 1.0)
# Our rule of scale allows this many times the error that the formula has when it is computed in float32.
NOISE = 16

_NUMBERS = (0.25, 1, 2, 0.0625, 0, -0.25, -1, 3, 8, 128, 2.0**-12)  # exact in every float dtype
_MOST_TRIES = 2000
_INTEGERS = ((0, 2), (0, 1), (0, 0), (1, 1), (2**14, 2**14))


@dataclass(frozen=True)
class Sample:
    """Everything goes by its name in the program. A scalar input is a tensor of one element."""

    inputs: Mapping[str, Array]
    attributes: Mapping[str, AttributeValue]
    expected: Mapping[str, Array]  # each tensor that is written, in float64 if it is a float
    absolute: Mapping[str, float]  # for each of those, the absolute tolerance that suits its scale
    dims: Mapping[str, Dims]  # of each tensor that the caller makes, which may be more than an output needs


@dataclass(frozen=True)
class Call:
    """A call without its tensors' elements. Everything goes by its name in the program."""

    dims: Mapping[str, Dims]  # of each input, and of each tensor that is written
    scalars: Mapping[str, float]
    attributes: Mapping[str, AttributeValue]
    shapes: Shapes


def call(
    interface: Interface, row: Row, trace: Trace, shape: Dims, broadcast: bool = False, zero: str | None = None
) -> Call | None:
    """A call that the operator accepts, if there is any. `shape` gains leading axes if the operator needs them.

    With `broadcast`, every input but the first has 1 as its last length, unless it is updated in place. The scalar
    input `zero` is 0. For a program with ranks, `shape` only says how many elements to aim for.
    """
    program = interface.program(row, trace)
    names = [tensor.name for tensor in program.inputs]
    small = {t.source for t in interface.inputs if broadcast and t.role is Role.TENSOR and t.source != names[0]}
    known = {attr.declared.name: attr.default for attr in interface.attributes}
    if trace.call:
        known |= {**dict(trace.statics), **trace.call.numbers}

    def made(given: Mapping[str, Dims]) -> Call | None:
        dims = completed(program, given)
        try:
            shapes = counts.shapes_at_capacity(program, dims)
        except ArgumentError:
            return None
        if (found := numbers(program, shapes, known, zero)) is None:
            return None
        scalars = {port.name: float(found.pop(port.name)) for port in interface.signature.scalars}
        dims |= dict.fromkeys(scalars, (1,))
        dims |= {tensor.source: (0,) for tensor in interface.outputs if tensor.is_optional}
        dims |= {store.name: shapes[store.shape] for store in program.stores}
        statics = {name: value for name, value in trace.statics if name in known}
        return Call(dims, scalars, statics | found, shapes)

    def is_served(example: Example) -> bool:
        own = made(dict(zip(names, example, strict=True))) if program.serves(example) else None
        return own is not None and all(0 not in own.dims[store.name] for store in program.stores)

    if program.ranks is not None:
        assert trace.example
        if small:
            return None
        example = shrunk(trace.example, math.prod(shape), is_served)
        return made(dict(zip(names, example, strict=True)))
    leading = [in_rank(shape, rank) for rank in range(len(shape), 9)]
    wholes = (dims for full in leading for dims in fitted(lambda example: program, full, names))
    calls = (made({name: (*own[:-1], 1) if name in small else own for name, own in whole.items()}) for whole in wholes)
    return next(filter(None, calls), None)


def sample(interface: Interface, row: Row, trace: Trace, shape: Dims, broadcast: bool = False) -> Sample:
    """The `call` with these arguments, whose floats lie in (0, 1)."""
    program = interface.program(row, trace)
    if (made := call(interface, row, trace, shape, broadcast)) is None:
        raise no_call(interface)
    inputs = _inputs(program, row, made, integers(program, row, made))
    arguments = _arguments(made, inputs)
    shapes = real_shapes(program, arguments)
    values = [store.value for store in program.stores]
    found = reference.evaluate(values, arguments, shapes, only_roots=True)
    rough = reference.evaluate(values, arguments, shapes, only_roots=True, narrow=True)
    found |= {s.value: rough[s.value] for s in program.stores if s.dtype not in dtypes.FLOATS}  # float32 can tip a tie
    expected = {store.name: np.broadcast_to(found[store.value], shapes[store.shape]) for store in program.stores}
    absolute = {
        store.name: _absolute(expected[store.name], rough[store.value], row[store.name], slack(interface))
        for store in program.stores
    }
    return Sample(inputs, made.attributes, expected, absolute, made.dims)


def integers(program: Program, row: Row, made: Call) -> tuple[int, int]:
    """A range for a call's integer inputs with which no index is outside its axis."""
    if not any(isinstance(node, InRange) for node in program.nodes):
        return _INTEGERS[0]
    for bounds in _INTEGERS:
        arguments = _arguments(made, _inputs(program, row, made, bounds))
        with contextlib.suppress(IndexRangeError):
            reference.evaluate(
                [store.value for store in program.stores], arguments, real_shapes(program, arguments), only_roots=True
            )
            return bounds
    raise EmitError("no integers were found for its tests that keep every index within its axis. Clip the indices.")


def real_shapes(program: Program, arguments: Mapping[str, Any]) -> Shapes:
    """The shapes of a call, with the real values of the lengths that depend on the data."""
    dims = {tensor.name: arguments[tensor.name].shape for tensor in program.inputs}
    found: list[int] = []
    for stage, count in zip(program.counting, program.counts, strict=True):
        found.append(int(reference.evaluate([count], arguments, host.run(stage, dims, found), narrow=True)[count]))
    return host.run(program, dims, found)


def _inputs(program: Program, row: Row, made: Call, bounds: tuple[int, int]) -> dict[str, Array]:
    tensors = {t.name: _values(row[t.name], made.dims[t.name], place, bounds) for place, t in enumerate(program.inputs)}
    return tensors | {name: dtypes.convert([value], row[name]) for name, value in made.scalars.items()}


def _arguments(made: Call, inputs: Mapping[str, Array]) -> dict[str, Any]:
    inputs = {name: array.astype(traced_as(array.dtype), copy=False) for name, array in inputs.items()}
    return {**inputs, **made.attributes, **{name: inputs[name][0] for name in made.scalars}}


def slack(interface: Interface) -> int:
    """How many times the relative tolerance the rule of scale allows. Each step in 16 bits adds an error."""
    return 1 if interface.signature.widen else 4


def _absolute(expected: Array, rough: Array, dtype: DType, times: int) -> float:
    """The vendor's absolute tolerance, or less if that would hide the result. Zeros alone have no scale."""
    relative, absolute = TOLERANCES.get(dtype, (0.0, 0.0))
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)]) if relative else np.empty(0)
    if not sizes.size:
        return absolute
    with np.errstate(all="ignore"):
        errors = np.abs(rough - expected)
    noise = errors[np.isfinite(errors)].max(initial=0)
    smallest = float(dtypes.finfo(dtype).smallest_subnormal)
    return min(absolute, float(times * relative * np.median(sizes) + NOISE * noise + smallest))


def no_call(interface: Interface) -> EmitError:
    return EmitError(f"no call of {interface.op_type} was found that meets its requirements. Give defaults that do.")


def breaches(program: Program, made: Call) -> dict[str, AttributeValue]:
    """For each number that a requirement tests alone, a value that fails it. For a scalar input only 0 is tried."""
    found: dict[str, AttributeValue] = {}
    for condition in (requirement.condition for requirement in program.requirements):
        names = {node.name for node in walk([condition]) if isinstance(node, Parameter)}
        if len(names) != 1:
            continue
        (name,) = names
        candidates = [0.0] if name in made.scalars else _of_kind(type(made.attributes[name]))
        for value in candidates:
            if not reference.evaluate([condition], {name: value}, made.shapes)[condition]:
                found.setdefault(name, value)
    return found


def misses(actual: Array, expected: Array) -> Array:
    """Where a result is outside the vendor's tolerance for its dtype. Integers, infinities and NaN must be exact."""
    relative, absolute = TOLERANCES.get(actual.dtype, (0, 0))
    rounded = dtypes.convert(expected, actual.dtype)
    if not relative:
        return np.asarray(actual != rounded)
    wide = actual.astype(dtypes.float64)
    expected = np.where(np.isnan(rounded), np.nan, expected)
    is_close = np.isclose(wide, expected, relative, absolute, equal_nan=True)
    return np.asarray(~is_close & (wide != rounded.astype(wide.dtype)))


def _values(dtype: DType, dims: Dims, seed: int, bounds: tuple[int, int]) -> Array:
    """The elements of an input. NumPy's generators are not used, because their streams may change with its version."""
    count = int(np.prod(dims))
    steps = (np.arange(count, dtype=np.int64) * (37 + 14 * seed) + 11 * seed + 5) % 113 + 8
    if dtype in TOLERANCES:
        values: Array = steps / 128
    elif dtype == dtypes.bool_:
        values = steps % 2
    else:
        values = bounds[0] + steps % (bounds[1] - bounds[0] + 1)
    return dtypes.convert(values, dtype).reshape(dims)


def _of_kind(kind: type[AttributeValue]) -> list[AttributeValue]:
    return [kind(number) for number in _NUMBERS if kind(number) == number]


def numbers(
    program: Program, shapes: Shapes, defaults: Mapping[str, AttributeValue], zero: str | None = None
) -> dict[str, AttributeValue] | None:
    """Scalar inputs and run-time attributes that meet the requirements: the defaults, as far as they do."""
    signature = program.signature
    options: dict[str, list[AttributeValue]] = {}
    parts: list[Port | Attribute] = [*signature.scalars, *(a for a in signature.attributes if not a.static)]
    for part in parts:
        default = defaults.get(part.name, part.default)
        known = [] if default is REQUIRED or default is None else [default]
        options[part.name] = [*known, *_of_kind(getattr(part, "type", float))]
    if zero:
        options[zero] = [0.0]
    chosen = {name: values[0] for name, values in options.items()}
    conditions = [*program.premises, *(requirement.condition for requirement in program.requirements)]

    def failed(values: Mapping[str, AttributeValue], count: int) -> bool:
        found = reference.evaluate(conditions[:count], values, shapes)
        return not all(found[condition] for condition in conditions[:count])

    for count, condition in enumerate(conditions, 1):
        names = [node.name for node in walk([condition]) if isinstance(node, Parameter)]
        tries = itertools.islice(itertools.product(*([chosen[n], *options[n]] for n in names)), _MOST_TRIES)
        candidates = (chosen | dict(zip(names, values, strict=True)) for values in tries)
        if (found := next((values for values in candidates if not failed(values, count)), None)) is None:
            return None
        chosen = found
    return chosen
