"""An expression as the Python that would write it, for messages."""

from opwright import dtypes
from opwright.ir.node import Apply, Constant, Extent, Input, Marked, Node, Parameter

INFIX = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "less": "<",
    "less_equal": "<=",
    "equal": "==",
    "not_equal": "!=",
    "bitwise_and": "&",
    "bitwise_or": "|",
}
_MIRRORED = {"<": ">", "<=": ">="}
_DEEPEST = 4


def text(node: Node, depth: int = 0) -> str:
    match node:
        case Constant():
            return str(dtypes.convert(node.value, node.dtype)).removesuffix(".0")
        case Input() | Parameter():
            return node.name
        case Marked():
            return text(node.value, depth)
        case Extent(axes=tuple() as axes):
            return f"the size of axis {', '.join(map(str, axes))}"
        case Extent():
            return "the size"
        case Apply(op="cast"):
            return text(node.args[0], depth)
        case Apply() if depth < _DEEPEST:
            words = [text(arg, depth + 1) for arg in node.args]
            sign = INFIX.get(node.op)
            if not sign:
                return f"{node.op}({', '.join(words)})"
            if sign in _MIRRORED and isinstance(node.args[0], Constant):
                words.reverse()
                sign = _MIRRORED[sign]
            joined = f" {sign} ".join(words)
            return f"({joined})" if depth else joined
    return "..."
