"""Lowers each kernel of a plan to a pass, which goes from tensors in global memory to others there.

One launch on the chip makes all of a plan's passes, and its cores wait for each other between them.
"""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.lowering import row_folds
from opwright.backends.ascend.lowering.direct_writes import Bias, Destination, DirectWrite, with_direct_writes
from opwright.backends.ascend.lowering.fields import Fields
from opwright.backends.ascend.lowering.operands import Operand, Operands, Place, named_apart
from opwright.backends.ascend.lowering.ranges import COUNT, Range
from opwright.backends.ascend.rewrites.nodes import POSITIONS, TAKES, Attention, Fill, Merge, is_op
from opwright.dtypes import FLOATS, DType
from opwright.ir.lengths import Lengths
from opwright.ir.node import Input, Node, Parameter, cast
from opwright.ir.program import Origin
from opwright.ir.routines import Contract, Order, Scan
from opwright.ir.symbols import Axes, Shape, Turns, View
from opwright.ir.walks import TENSORS, beneath, rewrite, walk
from opwright.plan.kernels import Kernel, Plan, Write

LOGITS = Operand("logits", Place("logits", frozenset()))  # what an attention's formula gives, which stays in the UB


class Kind(enum.Enum):
    MAP = enum.auto()
    REDUCTION = enum.auto()
    RESIDENT = enum.auto()  # it holds whole rows in the UB, and its graph has their reductions too
    SCAN = enum.auto()
    SORT = enum.auto()
    SCATTER = enum.auto()
    FILL = enum.auto()
    PRODUCT = enum.auto()  # on the cube cores
    ATTENTION = enum.auto()  # on both kinds of core. Its graph gives the logits.


@dataclass(frozen=True)
class Graph:
    """What a pass computes in one combination of dtypes. Its inputs are named `{operand}In`."""

    values: tuple[Node, ...]
    origins: Mapping[Node, Origin]
    bounds: Mapping[str, Range] = field(default_factory=dict)  # of the scalars about which something is known


@dataclass(frozen=True)
class Pass:
    """One pass over `domain`. It writes each value of its graph, or combines each along `axes` by its fold."""

    kind: Kind
    domain: Shape
    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    graphs: tuple[Graph, ...] = field(default=(), compare=False)  # one for each of `rows`
    rows: tuple[Row, ...] = field(default=(), compare=False)
    axes: Axes = ()
    folds: tuple[str, ...] = ()
    absent: frozenset[str] = frozenset()  # the optional inputs that are left out
    spares: tuple[Place, ...] = ()  # where its cores leave their parts
    turns: Turns | None = None
    is_reversed: bool = False
    content: bytes = b""
    factors: tuple[Operand, ...] = ()  # what the cube cores read. A product's may end in the left one's lower parts.
    destination: Destination | None = None  # of a product or an attention, unless it fills its operand in order
    bias: Bias | None = None  # of a product, whose one read it is
    sums: tuple[tuple[Shape, Axes], ...] = ()  # the domain and the axes of each product
    zeroes_masked_rows: bool = False
    query_views: tuple[View, ...] | None = None

    @property
    def operands(self) -> tuple[Operand, ...]:
        """The writes and the reads, in the order of the formula's parameters."""
        return *self.writes, *self.reads

    @property
    def needed(self) -> list[Place]:
        """The places whose addresses it needs."""
        return [place for operand in (*self.operands, *self.factors) for place in operand.places]

    @property
    def is_walked(self) -> bool:
        return self.kind in (Kind.MAP, Kind.REDUCTION, Kind.RESIDENT, Kind.SCAN, Kind.ATTENTION)

    @property
    def is_plain(self) -> bool:
        """Whether the pass maps whole tensors, element by element."""
        return self.kind is Kind.MAP and all(operand.is_plain for operand in self.operands)

    def keeps(self, operand: Operand) -> bool:
        """Whether the formula leaves an operand's tile as it is, which may then serve the next tile too."""
        return not self.is_plain and operand.shape != self.domain and self.kind is not Kind.ATTENTION

    def must_wait_for(self, earlier: "Pass") -> bool:
        """Whether one of the two passes writes memory that the other uses."""
        return self._disturbs(earlier) or earlier._disturbs(self)

    def _disturbs(self, other: "Pass") -> bool:
        used = [*other.operands, *other.factors]
        picks = {operand.lookup.picks.place for operand in used if operand.lookup}
        written = {*(operand.place for operand in self.writes), *self.spares}
        overlaps = any(own.may_overlap(operand) for own in self.writes for operand in used)
        return overlaps or not written.isdisjoint([*picks, *other.spares])


def lowered(
    interface: Interface, plan: Plan, lengths: Lengths, row: Row, fields: Fields, *, is_usual: bool = False
) -> list[Pass]:
    """The passes of a plan. The host takes a plan that `is_usual` only if its rows fit in the UB."""
    lowering = _Lowering(interface, plan, fields)
    present = {tensor.name for tensor in plan.program.inputs}
    absent = frozenset(t.source for t in interface.inputs if t.is_optional and t.source not in present)
    split = plan.with_split_reductions(lambda kernel: is_usual and _is_lone_reduction(plan, kernel))
    passes = []
    for each in with_direct_writes(split, lengths, lambda write: lowering.stored_dtype(write, row)):
        if isinstance(each, DirectWrite):
            passes.append(lowering.of_direct(each))
        else:
            passes.append(replace(lowering.of(each), turns=each.phases[0].turns))
    return [replace(each, rows=(row,), absent=absent) for each in passes]


def _is_lone_reduction(plan: Plan, kernel: Kernel) -> bool:
    """Whether the kernel is the whole plan, and reduces floats along some axes. Holding its rows saves a pass."""
    is_plain = all(operand is beneath(operand)[0] for operand in kernel.reads) and isinstance(kernel.axes, tuple)
    return len(plan.kernels) == 1 and is_plain and all(result.dtype in FLOATS for result in kernel.results)


def outline(passes: Sequence[Pass]) -> tuple[Pass, ...]:
    """What combinations of dtypes must have in common to share their code. Some may need fewer inputs than others."""
    return tuple(replace(each, reads=()) if len(passes) == 1 and each.is_plain else each for each in passes)


def merged(by_row: Sequence[Sequence[Pass]]) -> list[Pass]:
    """One of each pass for several combinations of dtypes, which have one outline."""
    return [
        replace(
            alike[0],
            reads=tuple(dict.fromkeys(operand for each in alike for operand in each.reads)),
            graphs=tuple(graph for each in alike for graph in each.graphs),
            rows=tuple(row for each in alike for row in each.rows),
        )
        for alike in zip(*by_row, strict=True)
    ]


class _Lowering:
    def __init__(self, interface: Interface, plan: Plan, fields: Fields) -> None:
        self._interface = interface
        self._program = plan.program
        self._fields = fields
        self._operands = Operands(interface, plan.program)

    def of(self, kernel: Kernel) -> Pass:
        if len(kernel.phases) > 1:
            return self._resident(kernel)
        (phase,) = kernel.phases
        origins = self._program.origins
        writes = named_apart([self._operands.of(each) for each in phase.reductions or phase.writes])
        first = writes[0].place
        match routine := phase.routine:
            case Fill():
                return Pass(Kind.FILL, phase.domain, (), writes, content=routine.content)
            case Contract() | Attention():
                return self._on_cubes(routine, writes[0])
            case Order():
                keys = (self._operands.of(routine.args[0]),)
                return Pass(Kind.SORT, phase.domain, keys, writes, spares=(self._operands.spare("runs", first),))
            case Merge():
                reads = tuple(map(self._operands.of, routine.args))
                ranges = self._operands.spare("ranges", first)
                return Pass(Kind.SCATTER, phase.domain, reads, writes, folds=(routine.op,), spares=(ranges,))
            case Scan():
                each = self._computing(Kind.SCAN, phase.domain, [cast(routine.args[0], routine.dtype)], writes, origins)
                carries = self._operands.spare("carries", first)
                return replace(
                    each, axes=(routine.axis,), folds=(routine.op,), spares=(carries,), is_reversed=routine.is_reversed
                )
        if not phase.reductions:
            return self._computing(Kind.MAP, phase.domain, [write.value for write in phase.writes], writes, origins)
        writes = tuple(replace(operand, by_row=True) for operand in writes)
        each = self._computing(Kind.REDUCTION, phase.domain, phase.roots, writes, origins)
        spares = tuple(self._operands.spare(f"{operand.place.name}Parts", operand.place) for operand in writes)
        return replace(each, axes=phase.axes, folds=tuple(node.op for node in phase.reductions), spares=spares)

    def stored_dtype(self, write: Write, row: Row) -> DType:
        return self._operands.stored_dtype(write, row)

    def of_direct(self, direct: DirectWrite) -> Pass:
        each = replace(self._on_cubes(direct.routine, self._operands.of(direct.write)), destination=direct.destination)
        return replace(each, reads=(self._operands.of(direct.addend),), bias=direct.bias) if direct.addend else each

    def _on_cubes(self, routine: Contract | Attention, result: Operand) -> Pass:
        if isinstance(routine, Contract):
            factors = tuple(map(self._operands.of, routine.args))
            sums = ((routine.domain, routine.axes),)
            return Pass(Kind.PRODUCT, routine.of, (), (result,), factors=factors, sums=sums)
        logits, *given = routine.args
        return replace(
            self._computing(Kind.ATTENTION, logits.shape, [logits], (LOGITS,), self._program.origins),
            writes=(result,),
            folds=("maximum", "add"),
            spares=(self._operands.spare("slots", LOGITS.place),),
            factors=tuple(map(self._operands.of, given)),
            sums=routine.sums,
            zeroes_masked_rows=routine.zeroes_masked_rows,
            query_views=routine.query_views,
        )

    def _resident(self, kernel: Kernel) -> Pass:
        full, by_row = row_folds.folded(kernel.results, [*kernel.spilled, *(write.value for write in kernel.writes)])
        writes = [replace(self._operands.of(node), by_row=True) for node in kernel.spilled]
        values = [by_row[node] for node in kernel.spilled]
        for phase in kernel.phases:
            writes += [replace(self._operands.of(write), by_row=phase.per_row) for write in phase.writes]
            values += [(by_row if phase.per_row else full)[write.value] for write in phase.writes]
        known = self._program.origins
        origins = {new: known[old] for forms in (full, by_row) for old, new in forms.items() if old in known}
        each = self._computing(Kind.RESIDENT, kernel.domain, values, named_apart(writes), origins)
        return replace(each, axes=kernel.axes, folds=tuple(dict.fromkeys(node.op for node in kernel.results)))

    def _computing(
        self,
        kind: Kind,
        domain: Shape,
        values: Sequence[Node],
        writes: tuple[Operand, ...],
        known: Mapping[Node, Origin],
    ) -> Pass:
        values = [
            cast(v, o.place.workspace_dtype) if o.place.is_temporary else v for v, o in zip(values, writes, strict=True)
        ]
        leaves = {node: self._operands.of(node) for node in walk(values, stop=_LEAVES) if node in _LEAVES}
        order: dict[Tensor | None, int] = {tensor: place for place, tensor in enumerate(self._interface.inputs)}
        distinct = sorted(dict.fromkeys(leaves.values()), key=lambda each: order.get(each.place.tensor, len(order)))
        reads = dict(zip(distinct, named_apart(distinct), strict=True))
        given: dict[Node, Node] = {}
        for node, operand in leaves.items():
            dtype = node.dtype if operand.place.tensor else operand.place.workspace_dtype
            given[node] = cast(Input(dtype, f"{reads[operand].name}In", ""), node.dtype)
        given |= self._fields.stand_ins(values, given, known)
        kept = walk(values, stop=given)
        new = dict(zip(kept, rewrite(kept, given=given), strict=True))
        origins = {new[node]: known[node] for node in kept if node in known and node not in given}
        graph = Graph(tuple(new[value] for value in values), origins, self._bounds(kept))
        return Pass(kind, domain, tuple(reads.values()), writes, (graph,))

    def _bounds(self, nodes: Sequence[Node]) -> dict[str, Range]:
        required = {requirement.condition for requirement in self._program.requirements}
        variables = {tensor.source: tensor.variable for tensor in self._interface.inputs}
        scalars = [node for node in nodes if isinstance(node, Parameter) and node.name in variables]
        bounds = {variables[node.name]: Range(low=0) for node in scalars if required & {node > 0, node >= 0}}
        return bounds | dict.fromkeys(self._fields.counts, COUNT)


class _Leaves:
    """What a formula is given in tiles."""

    def __contains__(self, node: object) -> bool:
        return node in TENSORS or (isinstance(node, Node) and is_op(node, *TAKES, POSITIONS))


_LEAVES = _Leaves()
