"""Cuts a program into the passes that a kernel makes, each from tensors in global memory to others there."""

import graphlib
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
from opwright.ir.node import Input, Join, Node, Parameter, Position, Reduce, cast
from opwright.ir.program import Origin, Patch, Program, Stage, Store
from opwright.ir.symbols import Axes, Piece, Shape, Window
from opwright.ir.walks import beneath, frontier, rewrite, walk

MOST_PASSES = 32

_RESULTS = {"add": "sum", "maximum": "largest", "minimum": "smallest"}


@dataclass(frozen=True)
class Operand:
    """One of the operator's tensors, or else a float32 one in the workspace, or a view of either."""

    name: str
    shape: Shape
    tensor: Tensor | None = None
    beneath: "Operand | None" = None  # what is seen through `windows`
    windows: tuple[Window, ...] = ()
    counts: Position | None = None  # it is then in no memory, and the kernel fills it in
    by_row: bool = False  # written by a resident pass, with one element for each row

    @property
    def memory(self) -> "Operand":
        return self.beneath or replace(self, by_row=False)

    @property
    def is_temporary(self) -> bool:
        return not self.tensor and not self.counts

    def dtype(self, row: Row) -> DType:
        return row[self.tensor.source] if self.tensor else float32


@dataclass(frozen=True)
class Graph:
    """What a pass computes in one combination of dtypes. Its inputs are named `{operand}In`."""

    values: tuple[Node, ...]
    origins: Mapping[Node, Origin]
    bounds: Mapping[str, Range] = field(default_factory=dict)  # of the scalars about which something is known


@dataclass(frozen=True)
class Pass:
    """It writes each value, or with `folds` reduces each along `axes`.

    A resident pass does the work of the passes at the places `replaces`, on tiles of whole rows along `axes`.
    """

    domain: Shape
    axes: Axes
    folds: tuple[str, ...]
    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    graphs: tuple[Graph, ...]  # one for each of the interface's rows
    absent: frozenset[str] = frozenset()  # the optional inputs that are left out
    replaces: tuple[int, ...] = ()
    others: tuple[Shape, ...] = ()  # the shapes that must be the domain's for that

    @property
    def is_plain(self) -> bool:
        """Whether it maps whole tensors, element by element."""
        return not self.folds and not any(operand.windows or operand.counts for operand in (*self.reads, *self.writes))


def passes_of(interface: Interface, programs: Sequence[Program], fields: Fields) -> tuple[list[Pass], Pass | None]:
    """`programs` are one trace, in each of the interface's rows. The second result is the resident pass."""
    plans = [_Cutter(interface, program, fields).passes for program in programs]
    outlines = {tuple((p.domain, p.axes, p.folds, p.writes, p.replaces) for p in plan) for plan in plans}
    if len(outlines) > 1:
        raise EmitError("its reductions or shapes change with its dtypes. Emit one combination of dtypes at a time.")
    if len(plans[0]) > MOST_PASSES:
        raise EmitError(f"it makes {len(plans[0])} passes over memory, and {MOST_PASSES} is the limit. Split it.")
    present = {tensor.name for tensor in programs[0].inputs}
    merged, absent = [], frozenset(t.source for t in interface.inputs if t.is_optional and t.source not in present)
    for alike in zip(*plans, strict=True):
        reads = tuple(dict.fromkeys(operand for each in alike for operand in each.reads))
        merged.append(replace(alike[0], reads=reads, absent=absent, graphs=tuple(each.graphs[0] for each in alike)))
    return (merged[:-1], merged[-1]) if merged[-1].replaces else (merged, None)


class _Cutter:
    def __init__(self, interface: Interface, program: Program, fields: Fields) -> None:
        self._program, self._fields = program, fields
        self._tensors = {tensor.source: tensor for tensor in interface.tensors}
        self._names = cpp.Names(tensor.variable for tensor in interface.tensors)
        by_name = {tensor.name: tensor for tensor in program.inputs}
        self._operands: dict[object, Operand] = {
            by_name[t.source]: Operand(t.variable, by_name[t.source].shape, t)
            for t in interface.inputs
            if t.source in by_name
        }
        stages = self._ordered({stage: self._pass(stage) for stage in program.stages})
        self.passes = list(stages.values())
        if resident := row_folds.resident_stages(program):
            self.passes.append(self._resident(resident, list(stages)))

    def _operand(self, node: Node | Store | Patch) -> Operand:
        if node not in self._operands:
            self._operands[node] = self._new_operand(node)
        return self._operands[node]

    def _new_operand(self, node: Node | Store | Patch) -> Operand:
        if isinstance(node, Store):
            return Operand(self._tensors[node.name].variable, node.shape, self._tensors[node.name])
        whole, windows = (node.target, [node.piece]) if isinstance(node, Patch) else beneath(node)
        if windows:
            memory = self._operand(whole)
            ending = f"Part{last.place}" if isinstance(last := windows[-1], Piece) else "Refitted"
            name = self._names.new(memory.name + ending)
            return replace(memory, name=name, shape=node.shape, beneath=memory, windows=tuple(windows))
        if isinstance(node, Position):
            return Operand(self._names.new("position"), node.shape, counts=node)
        assert isinstance(node, Reduce | Join)
        origin = self._program.origins.get(node)
        if node.dtype not in dtypes.FLOATS and largest(node) > EXACT:
            raise EmitError(f"it reads a join of {node.dtype} values again ({origin}). Convert with .astype first.")
        wanted = (origin and origin.variable) or (_RESULTS[node.op] if isinstance(node, Reduce) else "joined")
        return Operand(self._names.new(cpp.camel(wanted), also="Parts"), node.shape)

    def _pass(self, stage: Stage) -> Pass:
        writes = tuple(self._operand(written) for written in stage.reductions or stage.stores)
        pairs = zip(stage.roots, writes, strict=True)
        reads, graph = self._graph([cast(v, float32) if o.is_temporary else v for v, o in pairs], self._program.origins)
        return Pass(stage.domain, stage.axes, tuple(node.op for node in stage.reductions), reads, writes, (graph,))

    def _resident(self, stages: Sequence[Stage], every: Sequence[Stage]) -> Pass:
        reductions = [node for stage in stages for node in stage.reductions]
        later = frontier(value for stage in every if stage not in stages for value in stage.roots)
        handed_on = [node for node in reductions if node in {beneath(tensor)[0] for tensor in later}]
        stores = [(store, row_folds.is_by_row(stage)) for stage in stages for store in stage.stores]
        full, by_row = row_folds.folded(reductions, [*handed_on, *(store.value for store, _ in stores)])
        values = [cast(by_row[node], float32) for node in handed_on]
        values += [(by_row if compact else full)[store.value] for store, compact in stores]
        known = self._program.origins
        origins = {new: known[old] for forms in (full, by_row) for old, new in forms.items() if old in known}
        reads, graph = self._graph(values, origins)
        writes = [replace(self._operand(node), by_row=True) for node in handed_on]
        writes += [replace(self._operand(store), by_row=compact) for store, compact in stores]
        first, places = stages[0], tuple(every.index(stage) for stage in stages)
        others = dict.fromkeys(s.domain for s in stages if s.domain != first.domain and not row_folds.is_by_row(s))
        return Pass(first.domain, first.axes, (), reads, tuple(writes), (graph,), replaces=places, others=tuple(others))

    def _graph(self, values: Sequence[Node], known: Mapping[Node, Origin]) -> tuple[tuple[Operand, ...], Graph]:
        reads = {node: self._operand(node) for node in frontier(values)}
        given: dict[Node, Node] = {}
        for node, operand in reads.items():
            tensor = Input(node.dtype if operand.tensor else float32, f"{operand.name}In", "")
            whole = not operand.tensor and node.dtype == dtypes.int64
            given[node] = cast(cast(tensor, dtypes.int32) if whole else tensor, node.dtype)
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

    def _ordered(self, passes: Mapping[Stage, Pass]) -> dict[Stage, Pass]:
        """A tensor is updated in place only once every other pass has read it."""
        storing = {stage: each for stage, each in passes.items() if not each.writes[0].is_temporary}
        readers = {
            stage: [other for other, reader in storing.items() if other != stage and {*reader.reads} & {*each.writes}]
            for stage, each in storing.items()
        }
        try:
            order = list(graphlib.TopologicalSorter(readers).static_order())
        except graphlib.CycleError:
            raise EmitError(
                "it updates tensors of different shapes, each from the other. Write broadcast=False, or split it."
            ) from None
        return {stage: passes[stage] for stage in (*(stage for stage in passes if stage not in storing), *order)}
