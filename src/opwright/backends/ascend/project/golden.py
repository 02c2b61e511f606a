"""An operator's programs as NumPy source, which rounds as `opwright.ir.reference` does."""

import ast
import builtins
import keyword
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from opwright import dtypes, python_text
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row, Setting, Tensor
from opwright.ir import sizes
from opwright.ir.expand import expand
from opwright.ir.functions import FUNCTIONS
from opwright.ir.functions.arithmetic import ROUNDINGS
from opwright.ir.node import Apply, Constant, Extent, Input, Join, Node, Parameter, Position, Reduce, Reindex
from opwright.ir.program import Program
from opwright.ir.symbols import (
    Axes,
    Axis,
    Chosen,
    Derived,
    Divided,
    Indexing,
    Onto,
    Piece,
    Ranked,
    Reduced,
    Shape,
    Stacked,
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
    "over_sinh": "({0} / np.sinh({bare}))",
}
_HAS = frozenset({"cast", "stretched", *_CALLS, *_SPELT_OUT})
_REDUCTIONS = {"add": "np.sum", "maximum": "np.max", "minimum": "np.min"}
_TAKEN = frozenset({*keyword.kwlist, "np", "special", "kwargs", "exact", "COMBINATIONS", "l", "I", "O"})
_LONGEST_INLINE = 40
_CORRECTLY_ROUNDED = ("add", "subtract", "multiply", "divide", "sqrt")


class Golden:
    """`formulas` has each function's name and body. `table` names the one for each trace and each of `rows`."""

    def __init__(self, interface: Interface, rows: Sequence[Row], written: Sequence[Tensor]) -> None:
        both: list[Tensor | Setting] = [*interface.inputs, *interface.attributes]
        self.names = {part.name: part.name + "_" * (part.name in _TAKEN) for part in both}
        leaves = {t.source: self.names[t.name] for t in interface.inputs}
        leaves |= {s.declared.name: self.names[s.name] for s in interface.attributes if not s.choices}
        self.arguments = list(leaves.values())
        self.statics = [s for s in interface.attributes if s.choices]
        self.optional = [tensor for tensor in interface.inputs if tensor.is_optional]
        bodies: dict[tuple[str, ...], str] = {}
        self.table: dict[tuple[object, ...], list[python_text.Code]] = {}
        for statics in interface.traces:
            texts = [_Printer(leaves).body(interface.program(row, statics), written) for row in rows]
            names = [bodies.setdefault(text, f"_formula_{len(bodies) + 1}") for text in texts]
            chosen = [dict(statics)[s.declared.name] for s in self.statics]
            self.table[*chosen, *((t.source, None) in statics for t in self.optional)] = list(
                map(python_text.Code, names)
            )
        self.formulas = {name: body for body, name in bodies.items()}
        nodes = [node for body in bodies for node in ast.walk(ast.parse("\n".join(body)))]
        self._called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
        stored = {dtype for row in rows for dtype in row.values()}
        self.has_bfloat16 = dtypes.bfloat16 in stored or any(
            isinstance(node, ast.Constant) and node.value == "bfloat16" for node in nodes
        )

    def uses(self, function: str) -> bool:
        return function in self._called


class _Printer:
    """A value gets a variable if it is used twice, or if its expression is long."""

    def __init__(self, leaves: Mapping[str, str]) -> None:
        self._leaves = leaves
        self._names = cpp.Names([*_TAKEN, *leaves.values(), *(n for n in vars(builtins) if n.islower())])
        self._texts: dict[Node, str] = {}

    def body(self, program: Program, written: Sequence[Tensor]) -> tuple[str, ...]:
        stores = [next(store for store in program.stores if store.name == tensor.source) for tensor in written]
        roots = expand([store.value for store in stores], _HAS)
        nodes, lines = walk(roots), []
        uses = Counter([*roots, *(source for node in nodes for source in node.sources)])
        decisive = _decisive(nodes)
        for node in nodes:
            text = self._expression(node)
            computed = isinstance(node, Reduce) or getattr(node, "op", "cast") != "cast"
            if node in decisive or (node.dtype in dtypes.HALVES and computed):
                text = _rounded(text, node)
            long = len(text) > _LONGEST_INLINE
            if not text.isidentifier() and not isinstance(node, Constant) and (uses[node] > 1 or long):
                origin = program.origins.get(node)
                wanted = (origin and origin.variable) or ""
                name = self._names.new(wanted if re.fullmatch(r"[a-z][a-z0-9_]{0,19}", wanted) else "value")
                lines.append(f"{name} = {_bare(text)}")
                text = name
            self._texts[node] = text
        results = [self._stretched(root, store.shape) for root, store in zip(roots, stores, strict=True)]
        return (*lines, python_text.enclosed("return [", results, "]", indent=4))

    def _expression(self, node: Node) -> str:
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
                ends = f"np.cumsum([{', '.join(f'{self._shape(s)}[{self._axis(cut.axis)}]' for s in cut.shapes)}])"
                return f"np.split({whole}, {len(cut.shapes) if cut.is_even else ends}, {self._axis(cut.axis)})[{place}]"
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
                kept = ", keepdims=True" * node.keepdims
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
        return (
            "None" if axes is None else python_text.one_line(tuple(python_text.Code(self._axis(axis)) for axis in axes))
        )

    def _part(self, part: str | Derived) -> str:
        if isinstance(part, str):
            return f"{self._leaves[part]}.shape"
        if isinstance(part, Reduced):
            return f"_reduced({self._shape(part.source)}, {self._axes(part.axes)}, keepdims={part.keepdims})"
        if isinstance(part, Ranked):
            whole = self._shape(part.source)
            return (
                f"({', '.join(sizes.printed(length, lambda key: f'{whole}[{key.axis}]') for length in part.lengths)},)"
            )
        assert not isinstance(part, Stacked)
        shapes = ", ".join(map(self._shape, part.sources))
        return f"_resized([{shapes}], {self._axis(part.axis)}, parts={part.count if isinstance(part, Divided) else 1})"

    def _shape(self, shape: Shape) -> str:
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
    """Without the brackets around all of it."""
    return text[1:-1] if text.startswith("(") else text
