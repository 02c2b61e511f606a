"""A program as text, with one line for each node."""

from collections.abc import Iterator

from opwright.ir import sizes
from opwright.ir.node import (
    Apply,
    Blank,
    Constant,
    Extent,
    Input,
    Join,
    Node,
    Parameter,
    Position,
    Primitive,
    Reduce,
    Reindex,
    Update,
)
from opwright.ir.program import Program
from opwright.ir.shapes import Shapes
from opwright.ir.symbols import AtTurn, Index, Indexing, Piece, Refit, Reshape, Shape
from opwright.ir.text import INFIX, text

REDUCTIONS = {"add": "sum", "maximum": "max", "minimum": "min"}


class Printer:
    """A node goes by its author's name for it, or else by a number. The lengths are those of one call."""

    def __init__(self, program: Program, shapes: Shapes) -> None:
        self._program = program
        self._shapes = shapes
        self.names: dict[Node, str] = {}
        taken = {*program.signature.parameters, *(store.name for store in program.stores)}
        numbered = 0
        for node in program.nodes:
            variable = program.origins[node].variable if node in program.origins else None
            if isinstance(node, Input | Parameter | Constant):
                self.names[node] = text(node)
            elif variable and variable not in taken:
                self.names[node] = variable
                taken.add(variable)
            else:
                numbered += 1
                self.names[node] = f"%{numbered}"

    def lines(self) -> Iterator[str]:
        for tensor in self._program.inputs:
            yield f"{tensor.name}: {tensor.dtype.name}{self.dims(tensor.shape)}"
        for node in self._program.nodes:
            if not isinstance(node, Input | Parameter | Constant):
                yield f"{self.names[node]}: {node.dtype.name}{self.dims(node.shape)} = {self.expression(node)}"
        for requirement in dict.fromkeys(self._program.requirements):
            yield f"require {self.names[requirement.condition]}"
        for store in self._program.stores:
            yield f"{'update' if store.in_place else 'output'} {store.name} = {self.names[store.value]}"

    def dims(self, shape: Shape) -> str:
        return str(list(self._shapes[shape]))

    def expression(self, node: Node) -> str:
        operands = [self.names[source] for source in node.sources if not isinstance(source, Blank)]
        match node:
            case Apply(op=op) if op in INFIX:
                return f" {INFIX[op]} ".join(operands)
            case Apply(op=op):
                return f"{op}({', '.join(operands)})"
            case Reduce():
                axes = list(self._shapes.axes(node.source.shape, node.axes))
                return f"{REDUCTIONS[node.op]}({operands[0]}, axes={axes})"
            case Extent():
                return str(self._shapes.extent(node))
            case Position():
                return f"position(axes={list(self._shapes.axes(node.of, node.axes))})"
            case Primitive():
                return node.described(*operands)
            case Reindex(view=AtTurn()):
                return f"{operands[0]}[turn]"
            case Reindex(view=Reshape()):
                return f"reshape({operands[0]})"
            case Reindex(view=Piece() | Refit() | Indexing() as view):
                return f"{operands[0]}{self._indices(view)}"
            case Update(view=Indexing() as view):
                return f"{operands[0]} with {operands[1]} at {self._indices(view)}"
            case Update():
                return f"reshape({operands[1]})"
            case Join():
                return f"concatenate({', '.join(operands)}, axis={self._shapes.axis(node.shape, node.cut.axis)})"
        return f"temporary({operands[0]})"

    def _indices(self, view: Piece | Refit | Indexing) -> str:
        return f"[{', '.join(map(_index, self._shapes.indices(view)))}]"


def _index(index: Index) -> str:
    return str(index.start + sum(step * sizes.variable(f"i{axis}") for axis, step in index.moves))
