"""Cuts a program into the passes that a kernel makes, each from tensors in global memory to others there."""

import graphlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opwright import dtypes
from opwright.ascend import cpp
from opwright.ascend.interface import Interface, Row, Tensor
from opwright.ascend.scalars import on_host
from opwright.dtypes import DType, float32
from opwright.errors import EmitError
from opwright.ir import reference
from opwright.ir.node import Constant, Extent, Input, Node, Parameter, Reduce, cast, constant, rewrite, walk
from opwright.ir.program import Origin, Program, Stage
from opwright.ir.symbols import Axes, Shape

MOST_PASSES = 32

_RESULTS = {"add": "sum", "maximum": "largest", "minimum": "smallest"}
_TILING_FIELDS = """totalLength coreNum blockLength tailBlockLength tileLength tileNum lastTileLength tailTileNum
tailLastTileLength dtypeMode computeMode tilingKey walks workspaceOffsets"""


@dataclass(frozen=True)
class Operand:
    """One of the operator's tensors, or else a float32 one in the workspace."""

    name: str
    shape: Shape
    tensor: Tensor | None = None

    def dtype(self, row: Row) -> DType:
        return row[self.tensor.source] if self.tensor else float32


@dataclass(frozen=True)
class Graph:
    """What a pass computes in one combination of dtypes. Its inputs are named `{operand}In`."""

    values: tuple[Node, ...]
    origins: Mapping[Node, Origin]


@dataclass(frozen=True)
class Pass:
    """It writes each value, or with `folds` reduces each along `axes`."""

    domain: Shape
    axes: Axes
    folds: tuple[str, ...]
    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    graphs: tuple[Graph, ...]  # one for each of the interface's rows


class Fields:
    """The numbers that the host computes from attributes and sizes, and hands over in the tiling data."""

    def __init__(self, interface: Interface) -> None:
        self.names: dict[Node, str] = {}
        self._attributes = {setting.declared.name: setting.variable for setting in interface.attributes}
        self._free = cpp.Names([*_TILING_FIELDS.split(), *(tensor.variable for tensor in interface.inputs)])

    def cut(
        self, values: Sequence[Node], stop: Mapping[Node, Node], origins: Mapping[Node, Origin]
    ) -> dict[Node, Node]:
        """A parameter or a constant for each largest part of `values` that the host can compute."""
        nodes = walk(values, stop)
        known = on_host(nodes, lambda parameter: parameter.name in self._attributes)
        wanted = [*values, *(s for node in nodes if node not in known and node not in stop for s in node.sources)]
        return {
            node: self._stand_in(node, origins) for node in wanted if node in known and not isinstance(node, Constant)
        }

    def _stand_in(self, node: Node, origins: Mapping[Node, Origin]) -> Node:
        leaves = [part for part in walk([node]) if isinstance(part, Parameter | Extent)]
        if not leaves:
            return constant(reference.evaluate([node], {})[node].item(), node.dtype)
        if node not in self.names:
            first, plain = leaves[0], len(walk([node])) <= 2
            own = self._attributes[first.name] if isinstance(first, Parameter) else "extent" if first.axes else "size"
            variable = origins[node].variable if node in origins else None
            self.names[node] = self._free.new(own if plain else cpp.camel(variable or f"{own}_factor"))
        return Parameter(node.dtype, self.names[node])


def field_dtype(node: Node) -> DType:
    """A core has no float64, and its vector unit no int64."""
    return float32 if node.dtype in dtypes.FLOATS else dtypes.int32 if node.dtype in dtypes.INTEGERS else node.dtype


def passes_of(interface: Interface, programs: Sequence[Program], fields: Fields) -> list[Pass]:
    """`programs` are one trace, in each of the interface's rows."""
    plans = [_Cutter(interface, program, fields).passes for program in programs]
    outlines = {tuple((p.domain, p.axes, p.folds, p.writes) for p in plan) for plan in plans}
    if len(outlines) > 1:
        raise EmitError("its reductions or shapes change with its dtypes. Emit one combination of dtypes at a time.")
    if len(plans[0]) > MOST_PASSES:
        raise EmitError(f"it makes {len(plans[0])} passes over memory, and {MOST_PASSES} is the limit. Split it.")
    merged = []
    for alike in zip(*plans, strict=True):
        reads = tuple(dict.fromkeys(operand for each in alike for operand in each.reads))
        graphs = tuple(each.graphs[0] for each in alike)
        merged.append(Pass(alike[0].domain, alike[0].axes, alike[0].folds, reads, alike[0].writes, graphs))
    return merged


class _Cutter:
    def __init__(self, interface: Interface, program: Program, fields: Fields) -> None:
        self._program, self._fields = program, fields
        self._tensors = {tensor.source: tensor for tensor in interface.tensors}
        names = cpp.Names(tensor.variable for tensor in interface.tensors)
        shapes = {tensor.name: tensor.shape for tensor in program.inputs}
        by_name = {tensor.name: tensor for tensor in program.inputs}
        self._operands: dict[Node, Operand] = {
            by_name[t.source]: Operand(t.variable, shapes[t.source], t) for t in interface.inputs if t.source in by_name
        }
        for node in program.reductions:
            origin = program.origins[node]
            if node.dtype != float32 and node.dtype.itemsize >= 4:  # narrower integers are exact in float32
                raise EmitError(f"it reduces {node.dtype} values ({origin}). Convert with .astype(ow.float32) first.")
            name = names.new(cpp.camel(origin.variable or _RESULTS[node.op]), also="Parts")
            self._operands[node] = Operand(name, node.shape)
        self.passes = self._ordered([self._pass(stage) for stage in program.stages])

    def _pass(self, stage: Stage) -> Pass:
        values = [cast(node.source, float32) for node in stage.reductions] or [store.value for store in stage.stores]
        nodes = walk(values, stop=self._operands)
        reads = {node: operand for node, operand in self._operands.items() if node in nodes}
        given: dict[Node, Node] = {}
        for node, operand in reads.items():
            tensor = Input(float32 if isinstance(node, Reduce) else node.dtype, f"{operand.name}In", "")
            given[node] = cast(tensor, node.dtype)
        scalars = [node for node in nodes if isinstance(node, Parameter) and node.name in self._tensors]
        given |= {node: Parameter(node.dtype, self._tensors[node.name].variable) for node in scalars}
        given |= self._fields.cut(values, given, self._program.origins)
        kept = walk(values, stop=given)
        new = dict(zip(kept, rewrite(kept, given=given), strict=True))
        origins = {new[n]: self._program.origins[n] for n in kept if n in self._program.origins and n not in given}

        stored = [(self._tensors[store.name], store.shape) for store in stage.stores]
        writes = [self._operands[node] for node in stage.reductions] or [Operand(t.variable, s, t) for t, s in stored]
        graph = Graph(tuple(new[value] for value in values), origins)
        folds = tuple(node.op for node in stage.reductions)
        return Pass(stage.domain, stage.axes, folds, tuple(reads.values()), tuple(writes), (graph,))

    def _ordered(self, passes: Sequence[Pass]) -> list[Pass]:
        """A tensor is updated in place only once every other pass has read it."""
        storing = {place: each for place, each in enumerate(passes) if not each.folds}
        readers = {
            place: [other for other, reader in storing.items() if other != place and {*reader.reads} & {*each.writes}]
            for place, each in storing.items()
        }
        try:
            order = list(graphlib.TopologicalSorter(readers).static_order())
        except graphlib.CycleError:
            raise EmitError(
                "it updates tensors of different shapes, each from the other. Write broadcast=False, or split it."
            ) from None
        return [*(each for each in passes if each.folds), *(passes[place] for place in order)]
