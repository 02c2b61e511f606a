"""The kernel's C++ parts: a formula for what each pass computes, and for a flat pass the code that moves its tiles."""

import enum
import functools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.lowering import thresholds
from opwright.backends.ascend.lowering.constants import Constants
from opwright.backends.ascend.lowering.formula import Body, body
from opwright.backends.ascend.lowering.legalize import LegalGraph, legalize
from opwright.backends.ascend.lowering.operands import Operand
from opwright.backends.ascend.lowering.passes import Kind, Pass
from opwright.backends.ascend.lowering.selection import rounding
from opwright.backends.ascend.lowering.template_types import Types
from opwright.backends.ascend.lowering.tile_code import Context
from opwright.chips import QUEUE_EVENTS, Chip
from opwright.chips.data_types import cpp_type, traced_as
from opwright.dtypes import DType, float32
from opwright.errors import EmitError
from opwright.ir.node import Input, Node, Parameter
from opwright.ir.walks import walk


class Style(enum.Enum):
    """How a flat kernel moves its tiles. The value is the ending of its name."""

    QUEUED = "Kernel"
    SMALL = "SmallKernel"


class HasScratch(Protocol):
    @property
    def tiles(self) -> int: ...

    @property
    def masks(self) -> int: ...


@dataclass(frozen=True)
class Port:
    """An operand as a flat kernel or a formula declares it."""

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
        """The name of the constant that says how much scratch the formula needs."""
        return f"{cpp.snake(self.name).upper()}_SCRATCH"


@dataclass(frozen=True)
class Side:
    """The inputs of a flat kernel, or its outputs."""

    name: str
    ports: tuple[Port, ...]

    @property
    def shares_queue(self) -> bool:
        """Whether the tensors share one queue. Otherwise each has two buffers, and each buffer needs an event."""
        return 2 * len(self.ports) > QUEUE_EVENTS


@dataclass(frozen=True)
class FlatKernel:
    """The class or function that moves a flat pass's tiles through the UB, and calls its formula."""

    name: str
    style: Style
    reads: tuple[Port, ...]
    writes: tuple[Port, ...]

    @property
    def sides(self) -> tuple[Side, Side]:
        return Side("In", self.reads), Side("Out", self.writes)


class Kernels:
    """Collects the formulas and flat kernels that an operator's passes ask for. Equal ones are shared."""

    def __init__(self, interface: Interface, chip: Chip, switches: Mapping[str, str]) -> None:
        """A scalar input among `switches` is 0 unless the formula's template parameter of that name is true."""
        self.types = Types(interface)
        self.constants = Constants()
        self.switches = switches
        self.formulas: list[Formula] = []
        self.flat_kernels: list[FlatKernel] = []
        self.widened: dict[DType, tuple[str, ...]] = {}  # the rounding mode of each Cast on the way to float32
        self.scalar_inputs: list[Tensor] = []  # only those that the kernel reads
        self._interface = interface
        self.chip = chip
        self._names = cpp.Names()

    def note_scalars(self, names: Container[str]) -> None:
        """Notes that the kernel reads these members of its `Scalars`."""
        scalars = self._interface.scalar_inputs
        self.scalar_inputs = [tensor for tensor in scalars if tensor.variable in names or tensor in self.scalar_inputs]

    def uses(self, name: str) -> bool:
        return any(name in each.uses for each in self.formulas)

    def element(self, operand: Operand) -> str:
        """The C++ type of the elements in an operand's tile."""
        place = operand.place
        return self.types.element(place.tensor) if place.tensor else cpp_type(place.workspace_dtype)

    def formula(self, each: Pass, variant: str, others: Sequence[HasScratch] = (), purpose: str = "") -> Formula:
        """The formula of a pass, whose scratch serves the `others` too. One with a `purpose` serves all dtypes."""
        groups: dict[tuple[Node, ...], tuple[LegalGraph, list[Row]]] = {}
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
        own = [found for _, found in bodies]
        sharers: list[HasScratch] = [*others, *own]
        unnamed = Formula(
            name="",
            reads=self._ports(each.reads),
            writes=self._ports(each.writes),
            bodies=tuple((condition, found.lines) for condition, found in bodies),
            tiles=max(part.tiles for part in sharers),
            masks=max(part.masks for part in sharers),
            needs_spare_ub=any(found.needs_spare_ub for found in own),
            is_resident=each.kind is Kind.RESIDENT,
            is_partial=not purpose and len(each.rows) < len(self._interface.rows),
            uses=frozenset().union(*(found.uses for found in own)),
            functions=tuple(line for found in own for line in found.functions),
        )
        for known in self.formulas:
            if known == replace(unnamed, name=known.name):
                return known
        self.formulas.append(replace(unnamed, name=self._name(purpose or _purpose(each), variant, "Formula")))
        return self.formulas[-1]

    def flat_kernel(self, each: Pass, style: Style, variant: str) -> FlatKernel:
        unnamed = FlatKernel("", style, self._ports(each.reads), self._ports(each.writes))
        for known in self.flat_kernels:
            if known == replace(unnamed, name=known.name):
                return known
        self.flat_kernels.append(replace(unnamed, name=self._name(self._interface.op_type, variant, style.value)))
        return self.flat_kernels[-1]

    def _name(self, purpose: str, variant: str, ending: str) -> str:
        """A new C++ name, which has the variant's name in it if the plain one is taken."""
        taken = purpose + ending in [part.name for parts in (self.formulas, self.flat_kernels) for part in parts]
        words = cpp.pascal(variant.lower()).removeprefix(purpose) if taken and variant else ""
        return self._names.new(purpose + words + ending)

    def _ports(self, operands: Sequence[Operand]) -> tuple[Port, ...]:
        pad = self._interface.signature.ascend.pad
        ports = []
        for operand in operands:
            tensor = operand.place.tensor
            ports.append(Port(operand.name, self.element(operand), pad.get(tensor.source, 0) if tensor else 0))
        return tuple(ports)

    def _body(self, each: Pass, legal: LegalGraph, rows: Sequence[Row], function_name: Callable[[str], str]) -> Body:
        reads = {f"{operand.name}In": operand for operand in each.reads}
        writes = {f"{operand.name}Out": operand for operand in each.writes}
        results = dict(zip(writes, legal.results, strict=True))
        nodes = walk(legal.results)
        floats = {node.name for node in nodes if isinstance(node, Input) and node.dtype == float32}

        def casts_in(row: Row) -> dict[str, int]:
            casts = {name: self._casts(operand.dtype(row)) if name in floats else 0 for name, operand in reads.items()}
            for name, operand in writes.items():
                casts[name] = int(results[name].dtype == float32 and operand.dtype(row) != float32)
            return casts

        modes = [casts_in(row) for row in rows]
        intact = [name for name, operand in reads.items() if each.keeps(operand)]
        if each.kind is Kind.RESIDENT:
            intact += [name for name, operand in writes.items() if operand.by_row]
        context = Context(
            chip=self.chip,
            constants=self.constants,
            types=self.types.arguments,
            parameters={node.name: self._parameter(node.name) for node in nodes if isinstance(node, Parameter)},
            kept=results if each.kind is Kind.REDUCTION else (),
            intact=intact,
            tensor_types={name: self.element(operand) for name, operand in (reads | writes).items()},
            function_name=function_name,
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
        if direct := rounding(dtype, float32, self.chip):
            route: list[str | None] = [direct]
        else:
            route = [rounding(dtype, dtypes.float16, self.chip), rounding(dtypes.float16, float32, self.chip)]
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
