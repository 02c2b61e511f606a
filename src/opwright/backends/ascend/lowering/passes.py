"""Lowers each kernel of a plan to a pass, which goes from tensors in global memory to others there.

One launch on the chip makes all of a plan's passes, and its cores wait for each other between them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.lowering import row_folds
from opwright.backends.ascend.lowering.fields import Fields
from opwright.backends.ascend.lowering.integer_reductions import EXACT, largest
from opwright.backends.ascend.lowering.ranges import COUNT, Range
from opwright.dtypes import DType, float32
from opwright.errors import EmitError
from opwright.ir.node import Input, Join, Node, Parameter, Position, Reduce, Temporary, cast
from opwright.ir.program import Origin, Program, Store
from opwright.ir.symbols import Axes, Indexing, Piece, Refit, Shape, View
from opwright.ir.walks import frontier, rewrite, walk
from opwright.plan.accesses import Access, access_of
from opwright.plan.kernels import Kernel, Plan, Write

MOST_PASSES = 32

_RESULTS = {"add": "sum", "maximum": "largest", "minimum": "smallest"}
_VIEWS = {Refit: "Refitted", Indexing: "Permuted"}


@dataclass(frozen=True)
class Operand:
    """One of the operator's tensors, or else a temporary in the workspace, or a view of either."""

    name: str
    shape: Shape
    tensor: Tensor | None = None
    beneath: "Operand | None" = None  # what is seen through `views`
    views: tuple[View, ...] = ()
    counts: Position | None = None  # it is then in no memory, and the kernel fills it in
    by_row: bool = False  # written by a resident pass, with one element for each row
    workspace_dtype: DType = float32

    @property
    def memory(self) -> "Operand":
        return self.beneath or replace(self, by_row=False)

    @property
    def is_temporary(self) -> bool:
        return not self.tensor and not self.counts

    def dtype(self, row: Row) -> DType:
        return row[self.tensor.source] if self.tensor else self.workspace_dtype


@dataclass(frozen=True)
class Graph:
    """What a pass computes in one combination of dtypes. Its inputs are named `{operand}In`."""

    values: tuple[Node, ...]
    origins: Mapping[Node, Origin]
    bounds: Mapping[str, Range] = field(default_factory=dict)  # of the scalars about which something is known


@dataclass(frozen=True)
class Pass:
    """It writes each value, or with `folds` reduces each along `axes`.

    A resident pass holds whole rows along `axes` in the UB, and its graph has their reductions too.
    """

    domain: Shape
    axes: Axes
    folds: tuple[str, ...]
    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    graphs: tuple[Graph, ...]  # one for each of the interface's rows
    absent: frozenset[str] = frozenset()  # the optional inputs that are left out
    is_resident: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether it maps whole tensors, element by element."""
        moves = any(operand.views or operand.counts for operand in (*self.reads, *self.writes))
        return not (self.folds or self.is_resident or moves)


class Passes:
    """Lowers the plans of one trace. An operand has the same name in all of them."""

    def __init__(self, interface: Interface, programs: Sequence[Program], fields: Fields) -> None:
        """`programs` are the trace in each of the interface's rows."""
        self._lowerings = [_Lowering(interface, program, fields) for program in programs]
        present = {tensor.name for tensor in programs[0].inputs}
        self.absent = frozenset(t.source for t in interface.inputs if t.is_optional and t.source not in present)

    def of(self, plans: Sequence[Plan]) -> list[Pass]:
        """`plans` has one for each row too."""
        by_row = [lowering.passes(plan) for lowering, plan in zip(self._lowerings, plans, strict=True)]
        outlines = {tuple((p.domain, p.axes, p.folds, p.writes, p.is_resident) for p in passes) for passes in by_row}
        if len(outlines) > 1:
            raise EmitError(
                "its reductions or shapes change with its dtypes. Emit one combination of dtypes at a time."
            )
        if len(by_row[0]) > MOST_PASSES:
            raise EmitError(f"it makes {len(by_row[0])} passes over memory, and {MOST_PASSES} is the limit. Split it.")
        merged = []
        for alike in zip(*by_row, strict=True):
            reads = tuple(dict.fromkeys(operand for each in alike for operand in each.reads))
            graphs = tuple(each.graphs[0] for each in alike)
            merged.append(replace(alike[0], reads=reads, absent=self.absent, graphs=graphs))
        return merged


class _Lowering:
    def __init__(self, interface: Interface, program: Program, fields: Fields) -> None:
        self._program, self._fields = program, fields
        self._tensors = {tensor.source: tensor for tensor in interface.tensors}
        self._names = cpp.Names(tensor.variable for tensor in interface.tensors)
        by_name = {tensor.name: tensor for tensor in program.inputs}
        self._operands: dict[Access, Operand] = {
            Access(by_name[t.source]): Operand(t.variable, by_name[t.source].shape, t)
            for t in interface.inputs
            if t.source in by_name
        }

    def passes(self, plan: Plan) -> list[Pass]:
        self._origins = plan.program.origins
        kernels = plan.with_split_reductions().kernels
        return [self._resident(kernel) if kernel.holds_rows else self._pass(kernel) for kernel in kernels]

    def _operand(self, operand: Node | Write) -> Operand:
        return self._accessed(access_of(operand))

    def _accessed(self, access: Access) -> Operand:
        if access not in self._operands:
            self._operands[access] = self._new_operand(access)
        return self._operands[access]

    def _new_operand(self, access: Access) -> Operand:
        node = access.tensor
        if access.views:
            memory, last = self._accessed(Access(node)), access.views[-1]
            ending = f"Part{last.place}" if isinstance(last, Piece) else _VIEWS[type(last)]
            name = self._names.new(memory.name + ending)
            return replace(memory, name=name, shape=last.shape, beneath=memory, views=access.views)
        if isinstance(node, Store):
            return Operand(self._tensors[node.name].variable, node.shape, self._tensors[node.name])
        if isinstance(node, Position):
            return Operand(self._names.new("position"), node.shape, counts=node)
        assert isinstance(node, Reduce | Join | Temporary)
        origin = self._origins.get(node)
        kind = _RESULTS[node.op] if isinstance(node, Reduce) else "joined" if isinstance(node, Join) else "kept"
        name = self._names.new(cpp.camel((origin and origin.variable) or kind), also="Parts")
        return Operand(name, node.shape, workspace_dtype=_workspace_dtype(node))

    def _pass(self, kernel: Kernel) -> Pass:
        (phase,) = kernel.phases
        writes = tuple(map(self._operand, phase.reductions or phase.writes))
        reads, graph = self._graph(list(map(_as_stored, phase.roots, writes)), self._origins)
        return Pass(phase.domain, phase.axes, tuple(node.op for node in phase.reductions), reads, writes, (graph,))

    def _resident(self, kernel: Kernel) -> Pass:
        full, by_row = row_folds.folded(kernel.results, [*kernel.spilled, *(write.value for write in kernel.writes)])
        writes = [replace(self._operand(node), by_row=True) for node in kernel.spilled]
        values = [by_row[node] for node in kernel.spilled]
        for phase in kernel.phases:
            writes += [replace(self._operand(write), by_row=phase.per_row) for write in phase.writes]
            values += [(by_row if phase.per_row else full)[write.value] for write in phase.writes]
        known = self._origins
        origins = {new: known[old] for forms in (full, by_row) for old, new in forms.items() if old in known}
        reads, graph = self._graph(list(map(_as_stored, values, writes)), origins)
        return Pass(kernel.domain, kernel.axes, (), reads, tuple(writes), (graph,), is_resident=True)

    def _graph(self, values: Sequence[Node], known: Mapping[Node, Origin]) -> tuple[tuple[Operand, ...], Graph]:
        reads = {node: self._operand(node) for node in frontier(values)}
        given: dict[Node, Node] = {}
        for node, operand in reads.items():
            tensor = Input(node.dtype if operand.tensor else operand.workspace_dtype, f"{operand.name}In", "")
            fits_a_word = tensor.dtype == float32 and node.dtype == dtypes.int64
            given[node] = cast(cast(tensor, dtypes.int32) if fits_a_word else tensor, node.dtype)
        given |= self._fields.cut(values, given, known)
        kept = walk(values, stop=given)
        new = dict(zip(kept, rewrite(kept, given=given), strict=True))
        origins = {new[node]: known[node] for node in kept if node in known and node not in given}
        required = {requirement.condition for requirement in self._program.requirements}
        scalars = [node for node in kept if isinstance(node, Parameter) and node.name in self._tensors]
        bounds = {self._tensors[n.name].variable: Range(low=0) for n in scalars if required & {n > 0, n >= 0}}
        bounds |= dict.fromkeys(self._fields.counts, COUNT)
        in_order = [operand for operand in self._operands.values() if operand in reads.values()]
        return tuple(dict.fromkeys(in_order)), Graph(tuple(new[value] for value in values), origins, bounds)


def _workspace_dtype(node: Node) -> DType:
    """float32 wherever that holds the values, so that one formula serves all of an operator's dtypes."""
    if node.dtype in dtypes.FLOATS or largest(node) <= EXACT:
        return float32
    return dtypes.int64 if node.dtype.itemsize == 8 else dtypes.int32


def _as_stored(value: Node, operand: Operand) -> Node:
    return cast(value, operand.workspace_dtype) if operand.is_temporary else value
