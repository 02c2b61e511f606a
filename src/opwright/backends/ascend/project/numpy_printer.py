"""One program as NumPy source, which rounds as `opwright.ir.reference` does."""

import builtins
import keyword
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from opwright import dtypes, python_text
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Tensor
from opwright.backends.ascend.rewrites.nodes import variable_of
from opwright.ir import sizes
from opwright.ir.expand import expand
from opwright.ir.functions import FUNCTIONS
from opwright.ir.functions.arithmetic import ROUNDINGS
from opwright.ir.indexed import Data, InRange, Scatter, Table
from opwright.ir.lengths import lengths_in
from opwright.ir.loops import Carried, Loop, Outcome, bodies
from opwright.ir.node import Apply, Constant, Extent, Input, Join, Node, Parameter, Position, Reduce, Reindex, Update
from opwright.ir.program import Program
from opwright.ir.routines import Order, Scan
from opwright.ir.symbols import (
    AtTurn,
    Axes,
    Axis,
    Chosen,
    Derived,
    Divided,
    Indexing,
    Length,
    Onto,
    Piece,
    Ranked,
    Reduced,
    Shape,
    Stacked,
    Turns,
    count_name,
    permutes,
    source_axes,
)
from opwright.ir.text import INFIX
from opwright.ir.walks import walk

_MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!="}
_CALLS = {name: f"np.{f.reference.__name__}" for name, f in FUNCTIONS.items() if isinstance(f.reference, np.ufunc)}
_CALLS |= {"where": "np.where", "maximum": "_maximum", "minimum": "_minimum"}
# Their expansions are made for float32, or would round twice in 16 bits.
_SPELT_OUT = {
    "rsqrt": "(1 / np.sqrt({bare}))",
    "sigmoid": "(1 / (1 + np.exp(-{0})))",
    "erf": "special.erf({bare})",
    "ndtr": "special.ndtr({bare})",
    "divide_to_zero": "(({0} - np.fmod({0}, {1})) // {1})",
    "over_sinh": "({0} / np.sinh({bare}))",
}
_HAS = frozenset({"cast", "stretched", "take", "bitcast", *_CALLS, *_SPELT_OUT})
_REDUCTIONS = {"add": "np.sum", "maximum": "np.max", "minimum": "np.min"}
RESERVED = frozenset({*keyword.kwlist, "np", "special", "kwargs", "exact", "turn", "COMBINATIONS", "l", "I", "O"})
_LONGEST_INLINE = 40
_CORRECTLY_ROUNDED = ("add", "subtract", "multiply", "divide", "sqrt")


class NumpyPrinter:
    """A value gets a variable if it is used twice, or if its expression is long."""

    def __init__(self, leaves: Mapping[str, str], program: Program) -> None:
        self._leaves = leaves
        self._program = program
        self._lengths = lengths_in(program)
        self._names = cpp.Names([*RESERVED, *leaves.values(), *(n for n in vars(builtins) if n.islower())])
        self._texts: dict[Node, str] = {}
        self._counts: dict[str, Node] = {}
        self._lines: dict[Turns | None, list[str]] = defaultdict(list)  # outside any loop, and of each loop's body

    def body(self, written: Sequence[Tensor]) -> tuple[str, ...]:
        program = self._program
        stores = {store.name: store for store in program.stores}
        roots = expand([*program.counts, *(store.value for store in stores.values())], _HAS)
        self._counts = {count_name(place): root for place, root in enumerate(roots[: len(program.counts)])}
        values = dict(zip(stores, roots[len(program.counts) :], strict=True))
        nodes = walk(roots)
        uses = Counter([*roots, *(source for node in nodes for source in node.sources), *self._counts.values()])
        decisive = _decisive(nodes)
        loops = bodies(nodes)
        for node in nodes:
            if isinstance(node, Carried | Loop):
                self._loop(node)
                continue
            text = self._expression(node)
            computed = isinstance(node, Reduce) or getattr(node, "op", "cast") != "cast"
            if node in decisive or (node.dtype in dtypes.HALVES and computed):
                text = _rounded(text, node)
            long = len(text) > _LONGEST_INLINE
            if not text.isidentifier() and not isinstance(node, Constant) and (uses[node] > 1 or long):
                name = self._variable(node)
                self._lines[loops.get(node)].append(f"{name} = {_bare(text)}")
                text = name
            self._texts[node] = text
        results = []
        for tensor in written:
            store = stores.get(tensor.source)
            results.append(self._stretched(values[store.name], store.shape) if store else "None")
        return (*self._lines[None], python_text.enclosed("return [", results, "]", indent=4))

    def inline(self, root: Node) -> str:
        for node in walk(expand([root], _HAS)):
            self._texts[node] = self._leaves[node.name] if isinstance(node, Parameter) else self._expression(node)
        return self._texts[node]

    def length(self, size: sizes.Expression) -> str:
        def text_of(key: Length) -> str:
            if len(key.of) > 1:
                shapes = sorted(self._shape(frozenset({part})) for part in key.of)
                return f"np.broadcast_shapes({', '.join(shapes)})[{key.axis}]"
            name = min(map(str, key.of))
            if name in self._counts:
                return f"int({self._texts[self._counts[name]]})"
            return f"{self._leaves[name]}.shape[{key.axis}]"

        return sizes.printed(self._lengths.value(size), text_of)

    def _variable(self, node: Node) -> str:
        wanted = variable_of(node, self._program.origins)
        return self._names.new(wanted if re.fullmatch(r"[a-z][a-z0-9_]{0,19}", wanted) else "value")

    def _loop(self, node: Carried | Loop) -> None:
        """Writes a loop, or the start of its state. A loop's variable is a list of what each turn has collected."""
        lines = self._lines[None]
        name = self._names.new("state" if isinstance(node, Carried) else "loop")
        self._texts[node] = name
        if isinstance(node, Carried):
            lines.append(f"{name} = {self._stretched(node.args[0], node.shape)}")
            return
        turns = f"range({self._shape(node.turns.count)}[0])"
        place = f"len({name})"
        if node.turns.is_reversed:
            turns = f"reversed({turns})"
            place = "0"
        values = ", ".join(self._stretched(value, value.shape) for value in node.collected)
        body = [*self._lines[node.turns], f"{name}.insert({place}, [{values}])"]
        if node.state:
            state = ", ".join(self._texts[part] for part in node.state)
            pairs = zip(node.state, node.next_state, strict=True)
            body.append(f"{state} = {', '.join(self._stretched(new, old.shape) for old, new in pairs)}")
        lines += [f"{name} = []", f"for turn in {turns}:", *(f"    {line}" for line in body)]

    def _ranked_expression(self, node: Node) -> str | None:
        """The text of a node that only a program with ranks has."""
        texts = [_bare(self._texts[source]) for source in node.sources]
        match node:
            case Reindex(view=AtTurn() as view):
                return f"{self._stretched(node.source, view.whole)}[turn]"
            case Reindex(view=Indexing() as view) if not permutes(view):
                return f"np.ravel({self._stretched(node.source, view.whole)})[{self._places(view)}]"
            case Update(view=Indexing() as view):
                return f"_scatter({self._stretched(node.base, view.whole)}, {self._places(view)}, {texts[1]})"
            case Table(args=(table,)):
                return f"np.ravel({self._stretched(table, table.shape)})"
            case Apply(op="take"):
                return f"{self._texts[node.args[0]]}[{texts[1]}]"
            case Apply(op="bitcast", args=(source,)):
                return f'_widen(_convert({texts[0]}, "{source.dtype.name}").view("{node.dtype.name}"))'
            case Scatter():
                function = "" if node.op == "set" else f", np.{node.op}"
                return f"_scatter({self._stretched(node.args[0], node.of)}, {texts[1]}, {texts[2]}{function})"
            case InRange():
                return f"_check_indices({texts[0]}, {texts[1]}, {self._expression(node.axis)}, {node.counts_from_end})"
            case Data():
                values = python_text.one_line(np.frombuffer(node.content, node.dtype).tolist())
                return f'_widen(np.array({values}, "{node.dtype.name}").reshape({node.dims}))'
            case Scan():
                terms = self._stretched(node.args[0], node.of)
                axis = node.axis
                if node.is_reversed:
                    return f"np.flip(np.{node.op}.accumulate(np.flip({terms}, {axis}), {axis}), {axis})"
                return f"np.{node.op}.accumulate({terms}, {axis})"
            case Order(args=(keys,)):
                return f"_order({_rounded(texts[0], keys)}, {node.is_descending})[..., : {self._shape(node.of)}[-1]]"
            case Outcome(kind="last"):
                return self._texts[node.loop.state[node.place % node.loop.state_size]]
            case Outcome():
                place = node.place - 2 * node.loop.state_size
                return f"np.reshape([each[{place}] for each in {texts[0]}], {self._shape(node.of)})"
        return None

    def _places(self, view: Indexing) -> str:
        indices = (f"({self.length(index.start)}, {index.moves})" for index in view.indices)
        return f"_places({self._shape(view.whole)}, {self._shape(view.shape)}, [{', '.join(indices)}])"

    def _expression(self, node: Node) -> str:
        if node not in self._texts and not isinstance(node, Extent) and (text := self._ranked_expression(node)):
            return text
        match node:
            case Constant():
                number = python_text.literal(node.value)
                return number if node.dtype in dtypes.FLOATS else f"np.{node.dtype.type.__name__}({number})"
            case Input():
                return self._leaves[node.name]
            case Parameter():
                number = f"np.squeeze({self._leaves[node.name]})"
                return number if node.dtype == dtypes.int64 else _rounded(number, node)
            case Extent():
                return f"_count({self._shape(node.of)}, {self._axes(node.axes)})"
            case Position():
                return f"_positions({self._shape(node.of)}, {self._axes(node.axes)})"
            case Reindex(view=Piece(cut=cut, place=place)):
                whole = self._stretched(node.source, cut.whole)
                along = self._axis(cut.axis)
                lengths = ", ".join(f"{self._shape(shape)}[{along}]" for shape in cut.shapes)
                sections = len(cut.shapes) if cut.is_even else f"np.cumsum([{lengths}])"
                return f"np.split({whole}, {sections}, {along})[{place}]"
            case Reindex(view=Indexing() as view):
                return f"np.transpose({self._stretched(node.source, view.whole)}, {source_axes(view)})"
            case Reindex(view=view):
                return f"np.reshape({self._stretched(node.source, view.whole)}, {self._shape(view.shape)})"
            case Reduce(axes=Onto(target=target)):
                return f"_sum_onto({_bare(self._texts[node.source])}, {self._shape(target)})"
            case Apply(op="stretched", args=(value, _)):
                return f"np.broadcast_to({_bare(self._texts[value])}, {self._shape(node.shape)})"
            case Join():
                parts = map(self._stretched, node.parts, node.cut.shapes)
                return f"np.concatenate([{', '.join(parts)}], {self._axis(node.cut.axis)})"
            case Reduce():
                axes = node.axes
                named = self._axis(axes[0]) if isinstance(axes, tuple) and len(axes) == 1 else self._axes(axes)
                axis = "" if node.axes is None else f", axis={named}"
                kept = ", keepdims=True" if node.keepdims else ""
                initial = "" if node.op == "add" else f", initial={python_text.literal(node.identity)}"
                return f"{_REDUCTIONS[node.op]}({_bare(self._texts[node.source])}{axis}{kept}{initial})"
        assert isinstance(node, Apply)
        words = [self._texts[arg] for arg in node.args]
        if node.op == "cast":
            source = node.args[0].dtype
            widens = {source, node.dtype} <= {*dtypes.FLOATS} and source.itemsize < node.dtype.itemsize
            return words[0] if widens else _rounded(words[0], node)
        if node.op in _SPELT_OUT:
            return _SPELT_OUT[node.op].format(*words, bare=_bare(words[-1]))
        if node.op in INFIX and not all(isinstance(arg, Constant) for arg in node.args):
            sign = INFIX[node.op]
            if sign in _MIRRORED and isinstance(node.args[0], Constant):
                words, sign = words[::-1], _MIRRORED[sign]
            return f"({f' {sign} '.join(words)})"
        return f"{_CALLS[node.op]}({', '.join(map(_bare, words))})"

    def _stretched(self, node: Node, shape: Shape) -> str:
        text = _bare(self._texts[node])
        return text if node.shape == shape else f"np.broadcast_to({text}, {self._shape(shape)})"

    def _axis(self, axis: Axis) -> str:
        return self._leaves[axis.attribute] if isinstance(axis, Chosen) else str(axis)

    def _axes(self, axes: Axes) -> str:
        assert not isinstance(axes, Onto)
        if axes is None:
            return "None"
        return python_text.one_line(tuple(python_text.Code(self._axis(axis)) for axis in axes))

    def _part(self, part: str | Derived) -> str:
        if isinstance(part, str):
            return f"{self._leaves[part]}.shape"
        if isinstance(part, Reduced):
            return f"_reduced({self._shape(part.source)}, {self._axes(part.axes)}, keepdims={part.keepdims})"
        if isinstance(part, Ranked):
            whole = self._shape(part.source)
            lengths = (sizes.printed(length, lambda key: f"{whole}[{key.axis}]") for length in part.lengths)
            return f"({', '.join(lengths)},)"
        assert not isinstance(part, Stacked)
        shapes = ", ".join(map(self._shape, part.sources))
        return f"_resized([{shapes}], {self._axis(part.axis)}, parts={part.count if isinstance(part, Divided) else 1})"

    def _shape(self, shape: Shape) -> str:
        if self._lengths.has_ranks and not (len(shape) == 1 and shape <= self._leaves.keys()):
            return python_text.one_line(tuple(python_text.Code(self.length(n)) for n in self._lengths.of(shape)))
        parts = sorted(map(self._part, shape))
        return f"np.broadcast_shapes({', '.join(parts)})" if len(parts) > 1 else "".join(parts) or "()"


def _decisive(nodes: Sequence[Node]) -> set[Node]:
    """The float32 steps that lead to a whole number. Their roundings can tip a tie, so the golden makes them too."""
    steps = [node for node in nodes if isinstance(node, Apply)]
    wholes = [n for n in steps if n.op in ROUNDINGS or (n.op == "cast" and n.dtype in dtypes.INTEGERS)]
    return set(walk(wholes)) & {n for n in steps if n.op in _CORRECTLY_ROUNDED and n.dtype == dtypes.float32}


def _rounded(text: str, node: Node) -> str:
    return f'_round({_bare(text)}, "{node.dtype.name}")'


def _bare(text: str) -> str:
    """`text` without the brackets around all of it."""
    return text[1:-1] if text.startswith("(") else text
