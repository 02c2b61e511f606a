"""What a pass reads and writes, and where that lies."""

from dataclasses import dataclass, replace

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.rewrites.factors import copies_in
from opwright.backends.ascend.rewrites.nodes import (
    POSITIONS,
    PUTS,
    ROWS_AT,
    TAKE_ROWS,
    TAKES,
    Attention,
    Scores,
    is_op,
    terms_of,
    variable_of,
)
from opwright.backends.ascend.rewrites.unsigned import signed
from opwright.dtypes import DType, float32, int32
from opwright.ir.node import Constant, Extent, Input, Join, Node, Position, Reduce, beneath_stretches
from opwright.ir.program import Program, Store
from opwright.ir.routines import Contract, Order, Scan
from opwright.ir.symbols import Indexing, Piece, Shape, View
from opwright.ir.walks import TENSORS
from opwright.plan.accesses import Access, access_of
from opwright.plan.kernels import Write

_RESULTS = {"add": "sum", "maximum": "largest", "minimum": "smallest"}
_KINDS: dict[type, str] = {Join: "joined", Order: "order", Scan: "running", Contract: "product", Attention: "attended"}
_OWN_NAMES = ("pipe", "scalars", "tiling", "turn", "user", "shapes")


@dataclass(frozen=True)
class Place:
    """One of the operator's tensors, a temporary in the workspace, or positions, which are in no memory."""

    name: str  # of the variable that has its address
    shape: Shape
    tensor: Tensor | None = None
    counts: Position | None = None  # the node that it stands for, if it is in no memory
    workspace_dtype: DType = float32
    is_result: bool = False  # it is read after the last pass

    @property
    def is_temporary(self) -> bool:
        return not self.tensor and not self.counts

    def dtype(self, row: Row) -> DType:
        return signed(row[self.tensor.source]) if self.tensor else self.workspace_dtype


@dataclass(frozen=True)
class Lookup:
    """How the data chooses an operand's elements. Each lies at its pick plus its position."""

    picks: "Operand"
    by_rows: bool
    op: str = "set"  # with which a scatter combines


@dataclass(frozen=True)
class Operand:
    name: str  # of its tile, in one pass
    place: Place
    views: tuple[View, ...] = ()
    by_row: bool = False  # it has one element for each of the pass's results
    lookup: Lookup | None = None
    positions: tuple[tuple["Operand", tuple[Extent | Constant, ...]], ...] = ()  # to add up, each times its factors

    @property
    def shape(self) -> Shape:
        return self.views[-1].shape if self.views else self.place.shape

    @property
    def places(self) -> list[Place]:
        """The places whose addresses it needs."""
        if self.place.counts:
            return []
        return [self.place, self.lookup.picks.place] if self.lookup else [self.place]

    @property
    def is_plain(self) -> bool:
        return not (self.views or self.place.counts or self.lookup)

    def dtype(self, row: Row) -> DType:
        return self.place.dtype(row)

    def may_overlap(self, other: "Operand") -> bool:
        match self.views[:1], other.views[:1]:
            case (Piece() as own,), (Piece() as piece,) if own.cut == piece.cut and own.place != piece.place:
                return False
        return self.place == other.place


class Operands:
    """Gives each tensor of one program its place."""

    def __init__(self, interface: Interface, program: Program) -> None:
        self._origins = program.origins
        self._tensors = {tensor.source: tensor for tensor in interface.tensors}
        variables = [tensor.variable for tensor in interface.tensors]
        self._names = cpp.Names([*_OWN_NAMES, *variables, *(f"{variable}Out" for variable in variables)])
        self._places: dict[Node | Store, Place] = {}
        self._labels: dict[Place, str] = {}
        factors = [factor for node in program.nodes if isinstance(node, Contract) for factor in node.args]
        factors += [factor for node in program.nodes if isinstance(node, Attention) for factor in node.args[1:]]
        self._factors = {copy for factor in factors for copy in copies_in(factor)}

    def of(self, operand: Node | Write) -> Operand:
        """The operand for a node or a write. Its name may clash with another's until `named_apart` is applied."""
        if isinstance(operand, Write) and operand.offset:
            rows = beneath_stretches(operand.offset)
            assert is_op(rows, *PUTS)
            return self._looked_up(self._accessed(access_of(operand)), rows, is_op(rows, ROWS_AT), operand.op)
        if isinstance(operand, Node) and is_op(operand, *TAKES):
            table = self._accessed(Access(access_of(operand.sources[0]).tensor))
            return self._looked_up(table, operand, is_op(operand, TAKE_ROWS))
        if isinstance(operand, Node) and is_op(operand, POSITIONS):
            positions = self._positions(operand)
            return Operand("position", replace(positions[0][0].place, shape=operand.shape), positions=positions)
        return self._accessed(access_of(operand))

    def stored_dtype(self, write: Write, row: Row) -> DType:
        target = write.target
        if isinstance(target, Store) and target.name in self._tensors:
            return row[target.name]
        return self._workspace_dtype(target)

    def spare(self, label: str, like: Place) -> Place:
        """Further room in the workspace."""
        return Place(self._names.new(label), frozenset(), workspace_dtype=like.workspace_dtype)

    def _looked_up(self, table: Operand, node: Node, by_rows: bool, op: str = "set") -> Operand:
        return replace(table, lookup=Lookup(self.of(node.sources[-2]), by_rows, op), positions=self._positions(node))

    def _positions(self, node: Node) -> tuple[tuple[Operand, tuple[Extent | Constant, ...]], ...]:
        return tuple((self.of(term.value), term.factors) for term in terms_of(node.sources[-1]))

    def _accessed(self, access: Access) -> Operand:
        if access.tensor not in self._places:
            self._places[access.tensor] = self._new_place(access.tensor)
        place = self._places[access.tensor]
        name = self._labels.get(place, place.name)
        last = access.views[-1] if access.views else None
        if isinstance(last, Piece):
            name += f"Part{last.place}"
        elif isinstance(last, Indexing):
            name += "View"
        return Operand(name, place, access.views)

    def _new_place(self, node: Node | Store) -> Place:
        if isinstance(node, Input | Store) and node.name in self._tensors:
            return Place(self._tensors[node.name].variable, node.shape, self._tensors[node.name])
        if isinstance(node, Scores):
            return Place("scores", node.shape, counts=node)
        if isinstance(node, Position):
            return Place("position", node.shape, counts=node, workspace_dtype=int32)
        if isinstance(node, Store):
            label = cpp.camel(node.name)
        else:
            assert node in TENSORS, "no pass would write it"
            kind = _RESULTS[node.op] if isinstance(node, Reduce) else _KINDS.get(type(node), "kept")
            label = cpp.camel(variable_of(node, self._origins) or kind)
        place = Place(
            self._names.new(label),
            node.shape,
            workspace_dtype=self._workspace_dtype(node),
            is_result=isinstance(node, Store),
        )
        self._labels[place] = label
        return place

    def _workspace_dtype(self, node: Node | Store) -> DType:
        """float32 wherever that holds the values, so that one formula serves all of an operator's dtypes."""
        return node.dtype if node in self._factors or node.dtype in (int32, dtypes.int64) else float32


def named_apart(operands: list[Operand]) -> tuple[Operand, ...]:
    names = cpp.Names()
    return tuple(replace(operand, name=names.new(operand.name)) for operand in operands)
