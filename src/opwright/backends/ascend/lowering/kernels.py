"""The kernel's C++ parts: a formula for what each pass computes, and a class for how it moves its tiles."""

import enum
import functools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.lowering import thresholds
from opwright.backends.ascend.lowering.constants import Constants
from opwright.backends.ascend.lowering.formula import Body, Context, body
from opwright.backends.ascend.lowering.legalize import Legal, legalize
from opwright.backends.ascend.lowering.operands import Operand
from opwright.backends.ascend.lowering.passes import Kind, Pass
from opwright.backends.ascend.lowering.selection import rounding
from opwright.chips import QUEUE_EVENTS, Chip
from opwright.chips.data_types import cpp_type, traced_as
from opwright.dtypes import DType, float32
from opwright.errors import EmitError
from opwright.ir.node import Input, Node, Parameter
from opwright.ir.signature import Role
from opwright.ir.walks import walk

STORED_AS_OTHERS = (dtypes.bool_, *dtypes.WIDE_UNSIGNED)


class Style(enum.Enum):
    """How a class moves tiles, and its name's ending."""

    QUEUED = "Kernel"
    SMALL = "SmallKernel"


class HasScratch(Protocol):
    @property
    def tiles(self) -> int: ...

    @property
    def masks(self) -> int: ...


@dataclass(frozen=True)
class Port:
    """An operand as a class or a formula declares it."""

    name: str
    type: str
    fill: float = 0


@dataclass(frozen=True)
class Formula:
    name: str
    reads: tuple[Port, ...]
    writes: tuple[Port, ...]
    bodies: tuple[tuple[str, tuple[str, ...]], ...]  # a condition on the dtypes, and the lines that serve it
    tiles: int
    masks: int
    needs_spare_ub: bool
    is_resident: bool
    is_partial: bool  # it serves only some of the operator's dtypes
    uses: frozenset[str]  # the parameters that it reads, and the project's own functions that it calls
    functions: tuple[str, ...]  # the lines of its vector functions

    @property
    def scratch(self) -> str:
        """The constant that says how much of it the formula needs."""
        return f"{cpp.snake(self.name).upper()}_SCRATCH"


@dataclass(frozen=True)
class Side:
    name: str
    ports: tuple[Port, ...]

    @property
    def shares_queue(self) -> bool:
        """Each tensor would have two buffers, and each buffer needs an event."""
        return 2 * len(self.ports) > QUEUE_EVENTS


@dataclass(frozen=True)
class Mover:
    name: str
    style: Style
    reads: tuple[Port, ...]
    writes: tuple[Port, ...]

    @property
    def sides(self) -> tuple[Side, Side]:
        return Side("In", self.reads), Side("Out", self.writes)


class Types:
    """The template parameters. Tensors whose dtypes are always the same share one, and a scalar input has none."""

    def __init__(self, interface: Interface) -> None:
        self._rows = interface.rows
        tensors = [tensor for tensor in interface.tensors if tensor.role is not Role.SCALAR]
        self._required = [tensor for tensor in tensors if not tensor.is_optional]
        in_order = dict.fromkeys([*self._required, *tensors])
        columns = {self._column(tensor): tensor for tensor in reversed(in_order)}
        self.first = [tensor for tensor in tensors if tensor in columns.values()]
        self._names = {self._column(t): "T" if len(columns) == 1 else f"T{cpp.pascal(t.variable)}" for t in self.first}
        self.arguments = ", ".join(self._names.values())
        self.parameters = ", ".join(f"typename {name}" for name in self._names.values())
        self.macros = ", ".join(f"DTYPE_{tensor.name.upper()}" for tensor in self.first)

    @property
    def columns(self) -> dict[str, list[DType]]:
        """Each parameter's dtype in each row. That of an optional input is not always known."""
        required = (tensor for tensor in self.first if not tensor.is_optional)
        return {self._names[self._column(t)]: [row[t.source] for row in self._rows] for t in required}

    def element(self, tensor: Tensor) -> str:
        """What a tensor's elements are moved as."""
        column = self._column(tensor)
        return (
            f"Stored<{self._names[column]}>"
            if any(row[tensor.source] in STORED_AS_OTHERS for row in self._rows)
            else self._names[column]
        )

    def condition(self, rows: Sequence[Row], absent: Container[str]) -> str:
        tested = [tensor for tensor in self.first if tensor.source not in absent]
        tests = dict.fromkeys(
            " && ".join(f"std::is_same_v<{self._names[self._column(t)]}, {cpp_type(row[t.source])}>" for t in tested)
            for row in rows
        )
        return " || ".join(f"({test})" if len(tests) > 1 and len(tested) > 1 else test for test in tests)

    def _column(self, tensor: Tensor) -> tuple[object, ...]:
        """An optional input's dtype is not known when it is left out, so it stands for no other tensor's."""
        column = tuple(row[tensor.source] for row in self._rows)
        shared = not tensor.is_optional or column in map(self._column, self._required)
        return column if shared else (*column, tensor)


class Kernels:
    """Collects the formulas and classes that an operator's passes ask for. Those that are alike are one."""

    def __init__(self, interface: Interface, chip: Chip, switches: Mapping[str, str]) -> None:
        """A scalar input among `switches` is 0 unless the formula's template parameter of that name is true."""
        self.types, self.constants, self.switches = Types(interface), Constants(), switches
        self.formulas: list[Formula] = []
        self.movers: list[Mover] = []
        self.widened: dict[DType, tuple[str, ...]] = {}  # the rounding mode of each Cast on the way to float32
        self.scalar_inputs: list[Tensor] = []  # those that the kernel reads
        self._interface, self.chip = interface, chip
        self._names = cpp.Names()

    def note_scalars(self, names: Container[str]) -> None:
        """The kernel reads these members of its `Scalars`."""
        scalars = [tensor for tensor in self._interface.inputs if tensor.role is Role.SCALAR]
        self.scalar_inputs = [tensor for tensor in scalars if tensor.variable in names or tensor in self.scalar_inputs]

    def uses(self, name: str) -> bool:
        return any(name in each.uses for each in self.formulas)

    def element(self, operand: Operand) -> str:
        """The C++ type of its tile."""
        place = operand.place
        return self.types.element(place.tensor) if place.tensor else cpp_type(place.workspace_dtype)

    def formula(self, each: Pass, variant: str, others: Sequence[HasScratch] = (), purpose: str = "") -> Formula:
        """Its scratch serves the `others` too. One with a `purpose` is the same for all dtypes."""
        groups: dict[tuple[Node, ...], tuple[Legal, list[Row]]] = {}
        for row, graph in zip(each.rows, each.graphs, strict=True):
            stored = [traced_as(operand.dtype(row)) for operand in each.writes]
            try:
                legal = legalize(graph.values, stored, graph.origins, self.chip, graph.bounds)
            except EmitError as error:
                given = ", ".join(row[tensor.source].name for tensor in self._interface.inputs)
                raise EmitError(f"for ({given}), {error}") from None
            groups.setdefault(legal.results, (legal, []))[1].append(row)
        names = cpp.Names()
        bodies = []
        for legal, rows in groups.values():
            dtype = cpp.pascal(rows[0][self._interface.inputs[0].source].name) if len(groups) > 1 else ""
            found = self._body(each, legal, rows, functools.partial(_function_name, names, dtype))
            bodies.append(("" if purpose else self.types.condition(rows, each.absent), found))
        facts = (
            self._ports(each.reads),
            self._ports(each.writes),
            tuple((condition, body.lines) for condition, body in bodies),
            max(part.tiles for part in (*others, *(body for _, body in bodies))),
            max(part.masks for part in (*others, *(body for _, body in bodies))),
            any(body.needs_spare_ub for _, body in bodies),
            each.kind is Kind.RESIDENT,
            not purpose and len(each.rows) < len(self._interface.rows),
            frozenset().union(*(body.uses for _, body in bodies)),
            tuple(line for _, body in bodies for line in body.functions),
        )
        for known in self.formulas:
            if known == Formula(known.name, *facts):
                return known
        self.formulas.append(Formula(self._name(purpose or _purpose(each), variant, "Formula"), *facts))
        return self.formulas[-1]

    def mover(self, each: Pass, style: Style, variant: str) -> Mover:
        facts = style, self._ports(each.reads), self._ports(each.writes)
        for known in self.movers:
            if known == Mover(known.name, *facts):
                return known
        self.movers.append(Mover(self._name(self._interface.op_type, variant, style.value), *facts))
        return self.movers[-1]

    def _name(self, purpose: str, variant: str, ending: str) -> str:
        """It names its variant too if another has the plain name."""
        taken = purpose + ending in [part.name for parts in (self.formulas, self.movers) for part in parts]
        words = cpp.pascal(variant.lower()).removeprefix(purpose) if taken and variant else ""
        return self._names.new(purpose + words + ending)

    def _ports(self, operands: Sequence[Operand]) -> tuple[Port, ...]:
        pad = self._interface.signature.ascend.pad
        return tuple(
            Port(o.name, self.element(o), pad.get(o.place.tensor.source, 0) if o.place.tensor else 0) for o in operands
        )

    def _body(self, each: Pass, legal: Legal, rows: Sequence[Row], function_name: Callable[[str], str]) -> Body:
        results = {f"{o.name}Out": node for o, node in zip(each.writes, legal.results, strict=True)}
        nodes = walk(legal.results)
        floats = {node.name for node in nodes if isinstance(node, Input) and node.dtype == float32}
        modes = [
            {f"{o.name}In": self._casts(o.dtype(row)) if f"{o.name}In" in floats else 0 for o in each.reads}
            | {
                name: int(results[name].dtype == float32 != o.dtype(row))
                for name, o in zip(results, each.writes, strict=True)
            }
            for row in rows
        ]
        parameters = {node.name: self._parameter(node.name) for node in nodes if isinstance(node, Parameter)}
        kept = results if each.kind is Kind.REDUCTION else ()
        intact = [f"{operand.name}In" for operand in each.reads if each.keeps(operand)]
        intact += [f"{operand.name}Out" for operand in each.writes if operand.by_row and each.kind is Kind.RESIDENT]
        types = {f"{o.name}In": self.element(o) for o in each.reads} | {
            f"{o.name}Out": self.element(o) for o in each.writes
        }
        context = Context(
            self.chip, self.constants, self.types.arguments, parameters, kept, intact, types, function_name
        )
        return body(results, legal.origins, modes, context)

    def _parameter(self, name: str) -> str:
        if name.startswith(thresholds.TYPE):
            return name.removeprefix(thresholds.TYPE)
        if name in self.switches:
            return f"{self.switches[name]} ? scalars.{name} : 0.0f"
        return f"scalars.{name}"

    def _casts(self, dtype: DType) -> int:
        """How many casts widen `dtype` to float32. A bool is stored as a uint8."""
        if dtype == float32:
            return 0
        dtype = dtypes.uint8 if dtype == dtypes.bool_ else dtype
        direct = rounding(dtype, float32, self.chip)
        route = (
            [direct]
            if direct
            else [rounding(dtype, dtypes.float16, self.chip), rounding(dtypes.float16, float32, self.chip)]
        )
        self.widened[dtype] = tuple(map(str, route))
        return len(route)


def _purpose(each: Pass) -> str:
    if each.kind is Kind.RESIDENT:
        return "Resident"
    if each.kind is Kind.ATTENTION:
        return "Logits"
    if each.kind is not Kind.MAP or each.writes[0].place.is_temporary:
        return cpp.pascal(each.writes[0].name)
    return "Final" if any(place.is_temporary for operand in each.reads for place in operand.places) else ""


def by_route(widened: Mapping[DType, tuple[str, ...]]) -> dict[tuple[str, ...], list[str]]:
    """The C++ types that each sequence of casts serves."""
    routes: dict[tuple[str, ...], list[str]] = {}
    for dtype, route in widened.items():
        routes.setdefault(route, []).append(cpp_type(dtype))
    return routes


def _function_name(names: cpp.Names, dtype: str, stem: str) -> str:
    return names.new(f"{stem}{dtype}VF")
