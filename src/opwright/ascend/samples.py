"""Calls that an operator accepts, with their golden results. Its examples, its tests and its first trial are made of these."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from opwright import dtypes
from opwright.ascend.interface import Interface, Row
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, EmitError
from opwright.ir import reference
from opwright.ir.node import Parameter, walk
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.signature import REQUIRED, AttributeValue, Role, Statics

# The vendor's mixed tolerance: relative, then absolute.
TOLERANCES = {
    dtypes.float64: (1e-4, 1e-4),  # it is computed in float32
    dtypes.float32: (2.0**-10, 2.0**-16),
    dtypes.float16: (2.0**-9, 2.0**-9),
    dtypes.bfloat16: (2.0**-6, 2.0**-6),
}

_NUMBERS = (0.25, 1, 2, 0.0625, 0, -0.25, -1, 3, 8, 128, 2.0**-12)  # exact in every float dtype
_MOST_TRIES = 2000


@dataclass(frozen=True)
class Sample:
    """Everything goes by its name in the program. A scalar input is a tensor of one element."""

    inputs: Mapping[str, Array]
    attributes: Mapping[str, AttributeValue]
    expected: Mapping[str, Array]  # each tensor that is written, in float64 if it is a float


def sample(interface: Interface, row: Row, statics: Statics, shape: Dims, broadcast: bool = False) -> Sample:
    """Floats lie in (0, 1). `shape` gains leading axes if the operator needs them.

    With `broadcast`, every input but the first has 1 as its last length, unless it is updated in place.
    """
    program = interface.program(row, statics)
    first = program.inputs[0].name
    small = {t.source for t in interface.inputs if broadcast and t.role is Role.TENSOR and t.source != first}
    for extra in range(9 - len(shape)):
        full = (*[2] * min(extra, 2), *[1] * (extra - 2), *shape)
        dims = {tensor.name: (*full[:-1], 1) if tensor.name in small else full for tensor in program.inputs}
        try:
            shapes = Shapes(program, dims)
        except ArgumentError:
            continue
        if (numbers := _numbers(interface, program, shapes)) is not None:
            break
    else:
        raise EmitError(f"no call of {interface.op_type} was found that meets its requirements. Give defaults that do.")
    inputs = {name: _values(row[name], dims[name], place) for place, name in enumerate(dims)}
    scalars = {
        t.source: dtypes.convert([numbers[t.source]], row[t.source]) for t in interface.inputs if t.source not in dims
    }
    found = reference.evaluate(program.nodes, inputs | numbers | {name: a[0] for name, a in scalars.items()}, shapes)
    attributes = {name: value for name, value in numbers.items() if name not in scalars} | dict(statics)
    expected = {store.name: np.broadcast_to(found[store.value], shapes[store.shape]) for store in program.stores}
    return Sample(inputs | scalars, attributes, expected)


def misses(actual: Array, expected: Array) -> Array:
    """Where a result is outside the tolerance of its dtype. Integers, infinities and NaN must be exact."""
    relative, absolute = TOLERANCES.get(actual.dtype, (0, 0))
    rounded = dtypes.convert(expected, actual.dtype)
    if not relative:
        return np.asarray(actual != rounded)
    wide = actual.astype(dtypes.float64)
    return np.asarray(
        ~np.isclose(wide, expected, relative, absolute, equal_nan=True) & (wide != rounded.astype(wide.dtype))
    )


def _values(dtype: DType, dims: Dims, seed: int) -> Array:
    """Not NumPy's generators, whose streams may change with its version."""
    count = int(np.prod(dims))
    steps = (np.arange(count, dtype=np.int64) * (37 + 14 * seed) + 11 * seed + 5) % 113 + 8
    values = steps / 128 if dtype in dtypes.FLOATS else steps % 2 if dtype == dtypes.bool_ else steps % 3
    return dtypes.convert(values, dtype).reshape(dims)


def _numbers(interface: Interface, program: Program, shapes: Shapes) -> dict[str, AttributeValue] | None:
    """Scalar inputs and run-time attributes that meet the requirements: the defaults, as far as they do."""
    options: dict[str, list[AttributeValue]] = {}
    for port in interface.signature.scalars:
        options[port.name] = [*[port.default] * (port.default is not REQUIRED), *map(float, _NUMBERS)]
    for setting in interface.attributes:
        if not setting.declared.static:
            kind = setting.declared.type
            others = [kind(number) for number in _NUMBERS if kind(number) == number]
            options[setting.declared.name] = [*[setting.default] * (not setting.is_required), *others]
    chosen = {name: values[0] for name, values in options.items()}
    conditions = [requirement.condition for requirement in program.requirements]

    def failed(numbers: Mapping[str, AttributeValue], count: int) -> bool:
        found = reference.evaluate(conditions[:count], numbers, shapes)
        return not all(found[condition] for condition in conditions[:count])

    for count, condition in enumerate(conditions, 1):
        names = [node.name for node in walk([condition]) if isinstance(node, Parameter)]
        tries = itertools.islice(itertools.product(*([chosen[n], *options[n]] for n in names)), _MOST_TRIES)
        candidates = (chosen | dict(zip(names, values, strict=True)) for values in tries)
        if (found := next((numbers for numbers in candidates if not failed(numbers, count)), None)) is None:
            return None
        chosen = found
    return chosen
