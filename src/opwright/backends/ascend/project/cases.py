"""The calls that a project's own tests make: those that the operator accepts, and those that it must refuse."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from opwright.backends.ascend import cpp
from opwright.backends.ascend.host import ub_budget
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.project import samples
from opwright.backends.ascend.rewrites import counts
from opwright.backends.ascend.traces import Trace
from opwright.backends.ascend.variants import Lowered, Variant
from opwright.chips import Chip
from opwright.errors import ArgumentError
from opwright.ir.fitting import completed, parts_of
from opwright.ir.indexed import InRange
from opwright.ir.shapes import Dims
from opwright.ir.signature import AttributeValue, Role
from opwright.ir.symbols import inputs_in

_RAGGED = (7, 143)
_SHAPES: dict[str, Dims] = {
    "empty": (0,),
    "one_element": (1,),
    "one_short_block": (7,),
    "ragged": _RAGGED,
    "aligned": (16, 64),
    "several_cores": (16, 1024),
    "large_ragged": (263, 1021),
    "large": (1024, 1024),
    "beyond_32_bits": (65537, 65539),
}
_ANY_LENGTH, _ANY_RANK = -1, -2
_FEW_VARIANTS = 4
_MOST_SMALL = 2**16  # elements
_LAST_RESORTS: list[Dims] = [(2, length) for length in (*range(1, 129), *(2**power for power in range(8, 15)))]
_LAST_RESORTS += [(3, 2, 5, 2, 3, 2, 2, 7)[-rank:] for rank in range(1, 9)]  # for a formula that has a rank


@dataclass(frozen=True)
class Case:
    """Tensors, scalars and attributes go by their names in the program."""

    name: str
    dims: Mapping[str, Dims]  # an optional input that is left out has none
    attributes: Mapping[str, AttributeValue]
    scalars: Mapping[str, float]
    zeros: tuple[str, ...] = ()  # the scalar inputs that the host sees to be 0
    keys: tuple[str, ...] = ()  # the macros of those that serve it, which may depend on the dtypes and the chip
    elements: int = 0  # of its first pass, or -1 if that has no walk
    modes: tuple[int, ...] = ()  # the combinations of dtypes that serve it, unless all do
    integers: tuple[int, int] | None = None  # their range, if some are indices


def accepted(lowered: Lowered, chips: Sequence[Chip], variant: Variant, trace: Trace) -> dict[str, Case]:
    """The variant's cases by kind. A kind that the operator's own rules forbid is left out."""
    interface = lowered.interface
    wanted: dict[str, tuple[Dims, bool, str | None]] = {kind: (shape, False, None) for kind, shape in _SHAPES.items()}
    program, rows = interface.first_program(trace), interface.rows_of(trace)
    if not interface.is_complete and (program.ranks is not None or len(lowered.variants) > _FEW_VARIANTS):
        wanted = {kind: wanted[kind] for kind in ("ragged", "several_cores")}
    if variant.walked and interface.signature.broadcast and len(interface.signature.tensors) > 1:
        wanted["broadcast"] = _RAGGED, True, None
    for scalar in dict.fromkeys(tensor for key in variant.keys for tensor in key.zeros):
        wanted |= {f"zero_{kind}": (_SHAPES[kind], False, scalar.source) for kind in ("ragged", "aligned", "large")}
    ragged = some_shape(interface, trace, _RAGGED)
    wanted["ragged"] = ragged, False, None
    if ragged != _RAGGED and interface.is_complete:  # a required length rules out the other large shapes
        wanted["tall"] = (_MOST_SMALL * 4 // math.prod(ragged[1:]), *ragged[1:]), False, None
    cases, has_indices = dict[str, Case](), any(isinstance(node, InRange) for node in program.nodes)
    for kind, (shape, broadcast, zero) in wanted.items():
        if call := samples.call(interface, interface.rows_of(trace)[0], trace, shape, broadcast, zero):
            if kind == "several_cores" and "ragged" in cases and call.dims == cases["ragged"].dims:
                continue  # the given call is no larger
            zeros = (zero,) if zero else ()
            keys = {
                key.macro
                for row, chip in itertools.product(rows, chips)
                for key in ub_budget.keys_for(lowered, variant, call.shapes, row, chip, zeros)
            }
            firsts = [key.invocations[0].of for key in variant.keys if key.macro in keys]
            sizes = {math.prod(call.shapes[each.domain]) if each.is_walked else -1 for each in firsts}
            elements = sizes.pop() if len(sizes) == 1 else -1
            name = f"{variant.name.lower().rstrip('_')}_{kind}" if len(lowered.variants) > 1 else kind
            cases[kind] = Case(
                name,
                call.dims,
                call.attributes,
                call.scalars,
                zeros,
                tuple(sorted(keys)),
                elements,
                trace.modes if len(rows) < len(interface.rows) else (),
                samples.integers(program, rows[0], call) if has_indices else None,
            )
    return cases


def suits_tests(interface: Interface, trace: Trace) -> bool:
    """Whether it has every optional output, and serves some small call."""
    row = interface.rows_of(trace)[0]
    program = interface.program(row, trace)
    named = {store.name for store in program.stores}
    if any(tensor.is_optional and tensor.source not in named for tensor in interface.outputs):
        return False
    made = samples.call(interface, row, trace, _RAGGED) if program.ranks is not None else None
    return program.ranks is None or (made is not None and max(map(math.prod, made.dims.values())) <= _MOST_SMALL)


def some_shape(interface: Interface, trace: Trace, preferred: Dims) -> Dims:
    """One for which there is a call, even if the operator requires a certain length."""
    for shape in (preferred, *_LAST_RESORTS):
        if samples.call(interface, interface.rows_of(trace)[0], trace, shape):
            return shape
    raise samples.no_call(interface)


def partly_known(interface: Interface, trace: Trace, case: Case) -> Iterator[Case]:
    """`case` with its last length unknown, and with its rank unknown."""
    program = interface.first_program(trace)
    if has_ranks(interface):  # its host then infers nothing from part of a shape
        yield replace(case, name=f"{case.name}_with_unknown_rank", dims=dict.fromkeys(case.dims, (_ANY_RANK,)))
        return
    parts = parts_of(program)
    longer = completed(program, {tensor.name: _longer(case.dims[tensor.name], parts) for tensor in program.inputs})
    try:
        shapes = counts.shapes_at_capacity(program, longer)
    except ArgumentError:
        return
    other = {**case.dims, **longer, **{store.name: shapes[store.shape] for store in program.stores}}
    dims = {
        name: tuple(a if a == b else _ANY_LENGTH for a, b in zip(known, other[name], strict=True))
        for name, known in case.dims.items()
    }
    yield replace(case, name=f"{case.name}_with_unknown_length", dims=dims)
    unranked = [*longer, *(store.name for store in program.stores if inputs_in(store.shape))]
    yield replace(case, name=f"{case.name}_with_unknown_rank", dims={**dims, **dict.fromkeys(unranked, (_ANY_RANK,))})


def has_ranks(interface: Interface) -> bool:
    return any(interface.first_program(trace).ranks is not None for trace in interface.traces)


def _longer(dims: Dims, step: int) -> Dims:
    return *dims[:-1], (dims or (1,))[-1] + step


def refused(interface: Interface, trace: Trace, case: Case) -> Iterator[Case]:
    """Changes to `case` that shape inference and tiling both refuse."""
    program = interface.first_program(trace)
    tensors = {tensor.name: case.dims[tensor.name] for tensor in program.inputs}
    last = program.inputs[-1].name
    doubtful: dict[str, dict[str, Dims]] = {
        "unequal_shapes": tensors | {last: _longer(tensors[last], 1)},
        "an_empty_tensor": {name: (0,) * len(dims) for name, dims in tensors.items()},
        "too_few_dimensions": dict.fromkeys(tensors, ()),
    }
    for name, dims in doubtful.items() if not has_ranks(interface) else ():
        try:
            counts.shapes_at_capacity(program, dims)
        except ArgumentError:
            yield replace(case, name=name, dims={**case.dims, **dims})
    yield replace(case, name="nine_dimensions", dims={**case.dims, **dict.fromkeys(tensors, (1,) * 9)})
    for port in interface.signature.scalars[:1]:
        yield replace(case, name="a_scalar_of_two_elements", dims={**case.dims, port.name: (2,)})
    for attr in interface.attributes:
        if attr.declared.type is str and attr.choices:
            unknown = next(text for n in range(99) if (text := "other" + "_" * n) not in attr.choices)
            attributes = {**case.attributes, attr.declared.name: unknown}
            yield replace(case, name=f"unknown_{cpp.snake(attr.variable)}", attributes=attributes)


def refused_in_tiling(interface: Interface, trace: Trace, case: Case) -> Iterator[Case]:
    """Those that only tiling can see."""
    for tensor in [t for t in interface.outputs if t.role is not Role.IN_OUT and not interface.computed][:1]:
        longer = (math.prod(case.dims[tensor.source]) + 1,)
        yield replace(case, name="an_output_of_another_size", dims={**case.dims, tensor.source: longer})
    program = interface.first_program(trace)
    shapes = counts.shapes_at_capacity(program, {tensor.name: case.dims[tensor.name] for tensor in program.inputs})
    names = {t.source: t.variable for t in interface.inputs} | {
        s.declared.name: s.variable for s in interface.attributes
    }
    for own, value in samples.breaches(program, samples.Call(case.dims, case.scalars, case.attributes, shapes)).items():
        name = f"forbidden_{cpp.snake(names[own])}"
        if own in case.scalars:
            yield replace(case, name=name, zeros=(own,))
        else:
            yield replace(case, name=name, attributes={**case.attributes, own: value})
