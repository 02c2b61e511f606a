"""A kernel's numbers: its scalar inputs, and those that the host computes and hands over in the tiling data."""

from collections.abc import Mapping, Sequence

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.lowering.narrowing import narrowed
from opwright.backends.ascend.lowering.scalars import on_host
from opwright.backends.ascend.rewrites.nodes import is_op, variable_of
from opwright.dtypes import DType, float32, int32, int64
from opwright.ir import reference
from opwright.ir.node import Constant, Extent, Node, Parameter, cast, constant
from opwright.ir.program import Origin
from opwright.ir.walks import walk

_TILING_FIELDS = """totalLength coreNum blockLength tailBlockLength tileLength tileNum lastTileLength tailTileNum
tailLastTileLength dtypeMode computeMode tilingKey walks sortings scatterings products attentions turns offsets
shapes"""


class Fields:
    """The fields of one trace. Traces share a field if they give it one name and dtype, and so may share a formula."""

    def __init__(self, interface: Interface, declared: dict[str, DType]) -> None:
        """Each new field is added to `declared`, which all traces share."""
        self.names: dict[Node, str] = {}
        self._declared = declared
        self._attributes = {attr.declared.name: attr.variable for attr in interface.attributes}
        self._scalars = {tensor.source: tensor.variable for tensor in interface.scalar_inputs}
        self._free = cpp.Names([*_TILING_FIELDS.split(), *(tensor.variable for tensor in interface.inputs)])

    @property
    def counts(self) -> list[str]:
        """The fields that hold a number of elements as a float."""
        casts = {node: name for node, name in self.names.items() if is_op(node, "cast")}
        return [name for node, name in casts.items() if node.dtype == float32 and isinstance(node.args[0], Extent)]

    def stand_ins(
        self, values: Sequence[Node], stop: Mapping[Node, Node], origins: Mapping[Node, Origin]
    ) -> dict[Node, Node]:
        """What stands for each scalar input of `values`, and for each largest part that the host can compute."""
        nodes = walk(values, stop)
        known = on_host(nodes, lambda parameter: parameter.name in self._attributes)
        wanted = [*values, *(s for node in nodes if node not in known and node not in stop for s in node.sources)]
        given: dict[Node, Node] = {
            node: cast(Parameter(float32, self._scalars[node.name]), node.dtype)
            for node in nodes
            if isinstance(node, Parameter) and node.name in self._scalars
        }
        for node in wanted:
            if node in known and not isinstance(node, Constant):
                given[node] = self._stand_in(node, origins)
        return given

    def _stand_in(self, node: Node, origins: Mapping[Node, Origin]) -> Node:
        """The fields or the constant that stand for a node. An int64 comes as two words, unless one holds it."""
        leaves = [part for part in walk([node]) if isinstance(part, Parameter | Extent)]
        if not leaves:
            return constant(reference.evaluate([node], {})[node].item(), node.dtype)
        first = leaves[0]
        if isinstance(first, Parameter):
            name = self._attributes[first.name]
        elif first.axes:
            name = "extent"
        else:
            name = "size"
        if len(walk([node])) > 2:  # it is more than a cast of that leaf
            name = cpp.camel(variable_of(node, origins) or f"{name}_factor")
        if node.dtype != int64:
            return self._field(node, name)
        if narrowed([node])[0].dtype == int32:
            return self._word(node, name)
        low, high = self._word(node, f"{name}Low"), self._word(node >> 32, f"{name}High")
        return (high << 32) | (low & 0xFFFFFFFF)

    def _word(self, node: Node, name: str) -> Node:
        """The low 32 bits of an int64, with their sign."""
        return cast(self._field(cast(node, int32), name), int64)

    def _field(self, node: Node, name: str) -> Node:
        while node not in self.names:
            own = self._free.new(name)
            if self._declared.setdefault(own, field_dtype(node)) == field_dtype(node):
                self.names[node] = own
        return Parameter(node.dtype, self.names[node])


def field_dtype(node: Node) -> DType:
    """The dtype in which the kernel computes with a number."""
    if node.dtype in dtypes.FLOATS:
        return float32
    return int32 if node.dtype in dtypes.INTEGERS else node.dtype
