"""Values that are the same for every element, as C++ expressions for the host or for a core's scalar unit."""

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.rewrites.nodes import OF_KERNELS, is_op, variable_of
from opwright.chips.data_types import cpp_type
from opwright.ir.node import COMPARISONS, Apply, Constant, Extent, Node, Parameter
from opwright.ir.program import Origin
from opwright.ir.walks import walk

_BASIC = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "invert": "~{0}",
    "left_shift": "{0} << {1}",
    "right_shift": "{0} >> {1}",
    "where": "{0} ? {1} : {2}",
    "abs": "{0} <= 0 ? 0 - {0} : {0}",
    "maximum": "({0} != {0} || {0} > {1}) ? {0} : {1}",
    "minimum": "({0} != {0} || {0} < {1}) ? {0} : {1}",
}
_ON_BOOLS = {"bitwise_and": "{0} && {1}", "bitwise_or": "{0} || {1}", "bitwise_xor": "{0} != {1}", "invert": "!{0}"}
_ON_INTEGERS = {
    "divide_to_zero": "{1} == 0 ? 0 : {0} / {1}",
    "fmod": "{1} == 0 ? 0 : {0} % {1}",
    "maximum": "{0} > {1} ? {0} : {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
}
_MIRRORED = {"less": "{1} > {0}", "less_equal": "{1} >= {0}"}
_AS_NAMED = """sqrt exp exp2 expm1 log log2 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf
floor ceil trunc fmod copysign"""
_LIBRARY = {name: name for name in _AS_NAMED.split()} | {"power": "pow", "round": "nearbyint"}
_BY_TYPE = {name: f"{name}<{{1}}>({{0}})" for name in ("NearestIn", "LeastAlike", "GreatestAlike")}
_LONGEST_INLINE = 40  # characters

ON_HOST = frozenset({*_BASIC, *_ON_INTEGERS, *_LIBRARY, "cast"})
OF_A_TYPE = frozenset(_BY_TYPE)  # their second argument stands for a C++ type


def on_host(nodes: Iterable[Node], given: Callable[[Parameter], bool]) -> set[Node]:
    """The `nodes` that the host can compute from the parameters that it is `given`. It has no 16-bit floats."""
    found: set[Node] = set()
    for node in nodes:
        if isinstance(node, Apply):
            known = (
                node.op not in OF_KERNELS
                and node.dtype not in dtypes.HALVES
                and all(s in found and s.dtype not in dtypes.HALVES for s in node.args)
            )
        else:
            known = isinstance(node, Constant | Extent) or (isinstance(node, Parameter) and given(node))
        if known:
            found.add(node)
    return found


def on_core(nodes: Iterable[Node]) -> set[Node]:
    """Those of the legal `nodes` that the scalar unit computes. Any other is computed for a whole tile."""
    found: set[Node] = set()
    for node in nodes:
        if isinstance(node, Apply):
            types = {node.dtype, *(arg.dtype for arg in node.args)}
            simple = (node.op in _BASIC or node.op in OF_A_TYPE) and dtypes.float16 not in types
            casts_half = node.op == "cast" and types == {dtypes.float16, dtypes.float32}
            if found.issuperset(node.args) and (simple or casts_half):
                found.add(node)
        elif isinstance(node, Constant | Parameter):
            found.add(node)
    return found


class Expressions:
    """The text of each of `roots`, after the `statements` that name what is long, shared or named by the author."""

    def __init__(
        self, roots: Sequence[Node], leaf: Callable[[Node], str], names: cpp.Names, origins: Mapping[Node, Origin]
    ) -> None:
        self.statements: list[str] = []
        self._texts: dict[Node, str] = {}
        nodes = walk(roots)
        self.functions = set(filter(None, (_function(node) for node in nodes if isinstance(node, Apply))))
        uses = collections.Counter(roots)
        for node in nodes:
            for place, source in enumerate(node.sources):
                uses[source] += _pattern(node).count(f"{{{place}}}")
        for node in nodes:
            if not isinstance(node, Apply):
                self._texts[node] = leaf(node)
                continue
            variable = variable_of(node, origins)
            arguments = [self[arg] if _is_call(node) else self.operand(arg) for arg in node.args]
            text = _pattern(node).format(*arguments)
            if variable or uses[node] > 1 or len(text) > _LONGEST_INLINE:
                name = names.new(cpp.camel(variable or ("condition" if node.dtype == dtypes.bool_ else "factor")))
                self.statements.append(f"const {cpp_type(node.dtype)} {name} = {text};")
                text = name
            self._texts[node] = text

    def __getitem__(self, node: Node) -> str:
        return self._texts[node]

    def operand(self, node: Node) -> str:
        """A node's text, in brackets unless it is a name, a number or a call."""
        text = self._texts[node]
        loose = text.startswith("-") or (isinstance(node, Apply) and " " in text and not _pattern(node).endswith(")"))
        return f"({text})" if loose else text

    def negated(self, condition: Node) -> str:
        """The text of a condition's opposite, which needs no brackets as an operand."""
        text = self._texts[condition]
        is_negation = is_op(condition, "invert") and text.startswith("!")
        return text.removeprefix("!") if is_negation else f"!{self.operand(condition)}"


def _function(node: Apply) -> str | None:
    """The project's own function that computes a node, or "std" for one of the library's."""
    dtype = node.args[-1].dtype
    if node.op == "cast":
        return "Saturate" if dtype in dtypes.FLOATS and node.dtype in dtypes.INTEGERS else None
    if node.op in _BY_TYPE:
        return node.op
    return "std" if node.op in _LIBRARY and dtype not in dtypes.INTEGERS else None


def _is_call(node: Apply) -> bool:
    """Whether a node is written as a call, whose arguments need no brackets."""
    return node.op != "where" and _pattern(node).endswith(")")


def _pattern(node: Node) -> str:
    assert isinstance(node, Apply)
    dtype = node.args[-1].dtype
    if node.op == "cast":
        return f"{_function(node) or 'static_cast'}<{cpp_type(node.dtype)}>({{0}})"
    if node.op in _BY_TYPE:
        return _BY_TYPE[node.op]
    if node.op == "where" and dtype == dtypes.int64 and all(isinstance(arg, Constant) for arg in node.args[1:]):
        return f"static_cast<int64_t>({_BASIC['where']})"  # a small literal is an int
    if node.op in _MIRRORED and isinstance(node.args[0], Constant):
        return _MIRRORED[node.op]
    pattern = _BASIC.get(node.op)
    if dtype == dtypes.bool_:
        pattern = _ON_BOOLS.get(node.op, pattern)
    elif dtype in dtypes.INTEGERS:
        pattern = _ON_INTEGERS.get(node.op, pattern)
    if not pattern:
        slots = ", ".join(f"{{{place}}}" for place in range(len(node.args)))
        return f"std::{_LIBRARY[node.op]}({slots})"
    if dtype in dtypes.INTEGERS and dtype.itemsize < 4 and node.op not in COMPARISONS:  # C++ promotes these to int
        bracketed = pattern.replace("{0}", "({0})").replace("{1}", "({1})")
        return f"static_cast<{cpp_type(dtype)}>({bracketed})"
    return pattern
