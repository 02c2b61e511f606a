"""What to tell an author who treats a traced tensor as a number or as a NumPy array."""

import inspect
import re
from types import FrameType, TracebackType

from opwright.errors import TraceError, listing
from opwright.ir.node import Extent, Input, Node, Parameter
from opwright.ir.program import Origin
from opwright.ir.walks import walk
from opwright.language.trace import authors_frame, mistake

OUR_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "absolute": "abs",
    "rint": "round",
    "around": "round",
    "expit": "sigmoid",
    "gammaln": "lgamma",
    "psi": "digamma",
    "amax": "max",
    "amin": "min",
}
_OTHER_NAMES = {
    "fabs": "abs",
    "chunk": "split",
    "cat": "concatenate",
    "concat": "concatenate",
    "clamp": "clip",
    "view": "reshape",
    "permute": "transpose",
    "transpose": "swapaxes",
    "unsqueeze": "expand_dims",
    "expand": "broadcast_to",
    "repeat_interleave": "repeat",
    "gather": "take_along_axis",
    "index_select": "take",
    "topk": "top_k",
}

_TAKES_NUMBERS = r"(math\.\w+|np\.(?:arange|zeros|ones|full))\("
_TORCH_SPLIT = (
    "Its number is the size of a part, but that of ow.split(x, parts, axis) is how many parts there are. "
    "Divide the axis's length by the size to find that."
)
_TORCH_EXTREME = (
    "Write ow.{0}(x, axis) for the values, ow.arg{0}(x, axis) for their indices, or ow.{0}imum(a, b) for two tensors."
)
_CAST = "Write x.astype(dtype) instead."

# The names whose meaning is not that of our function of the same name. None says that we have nothing like it.
_OTHER_MEANINGS = {
    "torch.split": _TORCH_SPLIT,
    "torch.max": _TORCH_EXTREME.format("max"),
    "torch.min": _TORCH_EXTREME.format("min"),
    "torch.to": _CAST,
    "torch.float": _CAST,
    "torch.half": _CAST,
    "torch.double": _CAST,
    "np.require": None,
    "np.asarray": "To index an array by a traced tensor, write ow.array(table)[indices]. Otherwise leave it out.",
    "torch.var": "Write ow.var(x, axis, ddof=1) instead.",
    "torch.std": "Write ow.std(x, axis, ddof=1) instead.",
    "torch.dot": "Write a @ b instead.",
    "torch.mm": "Write a @ b instead.",
    "torch.bmm": "Write a @ b instead.",
    "np.dot": "Write a @ b instead, or ow.einsum for more than two dimensions.",
    "torch.norm": "Write ow.norm(x, ord, axis) instead.",
    "torch.pad": "Write ow.pad(x, widths) instead. Its widths begin with the first axis, and not the last.",
}


def truth_value(node: Node) -> TraceError:
    inputs, scalars = _dependencies(node)
    choose = "ow.where(condition, if_true, if_false)"
    if inputs:
        return mistake(
            f"`if`, `and`, `or`, `min` and `max` need one truth value, but this has one for each element of {inputs}.",
            f"Choose for each element instead: {choose}, & and |, ow.minimum and ow.maximum.",
        )
    return mistake(
        f"this condition depends on {scalars}, which is not known until the operator is called.",
        f"Write {choose}, or ow.require(condition) to refuse a call. "
        "To trace once for each value of an attribute, annotate it as ow.Static[int] or ow.Static[float].",
    )


def plain_number(node: Node) -> TraceError:
    inputs, scalars = _dependencies(node)
    if error := wants_numbers(authors_frame()):
        return error
    if inputs:
        return mistake(
            f"a plain Python number is needed here, but this has one for each element of {inputs}.",
            "Use the language's functions, such as ow.exp(x) for math.exp(x), and x.astype(dtype) for float(x).",
        )
    return mistake(
        f"a plain Python number is needed here, but {scalars} is not known until the operator is called.",
        "Use the language's functions on it, such as ow.sqrt. "
        "To trace once for each value of an attribute, annotate it as ow.Static[int] or ow.Static[float].",
    )


def wants_numbers(at: FrameType | TracebackType) -> TraceError | None:
    """The error if the code at `at` calls a function that takes only plain numbers, such as `math.exp`.

    Such a function never hands the call over to a traced tensor, so only the source can tell.
    """
    place = inspect.getframeinfo(at)
    column = place.positions.col_offset if place.positions else 0
    if called := re.match(_TAKES_NUMBERS, "".join(place.code_context or []).encode()[column:].decode()):
        library, name = called[1].split(".")
        return foreign_function(library, name, Origin(place.filename, place.lineno))
    return None


def traced_axis(node: Node) -> TraceError:
    if _dependencies(node)[0]:
        return mistake("an axis is an int, not a tensor.", "To compare two tensors, write ow.maximum or ow.minimum.")
    return plain_number(node)


def foreign_function(library: str, name: str, where: Origin | None = None) -> TraceError:
    return mistake(f"{library}.{name} cannot take a traced tensor.", _instead_of(library, name), where)


def foreign_method(name: str) -> TraceError:
    """The error for a method that tensors lack. Where NumPy's and PyTorch's differ, PyTorch's hint covers both."""
    return mistake(f"a traced tensor has no .{name}.", _instead_of("torch", name))


def lost_update(port: str, *, is_part: bool) -> TraceError:
    rename = "write y = y + value for y += value"
    if is_part:
        return mistake(
            f"this would update a part of the input {port}, and only an ow.InOut or a slice of one can be updated.",
            f"Mark {port} as ow.InOut and assign to a slice or to {port}[...]. To leave it as it is, {rename}.",
        )
    return mistake(
        f"this would update the input {port} in place, but the caller's {port} would not change.",
        f"Mark {port} as ow.InOut. To leave it as it is, write {port} = {port} + value for {port} += value, "
        f"or assign to a copy, {port} = {port}.copy().",
    )


def stale_part() -> TraceError:
    return mistake(
        "this tensor shares elements, as a part or a view, with one that has been updated in place since.",
        "For the new values, split or reshape again. For the old ones, keep a copy before the update: old = +x.",
    )


def _instead_of(library: str, name: str) -> str:
    from opwright.language.numpy_names import OWN  # which is built on the tensors that raise these errors

    offered = sorted(OWN)
    ours = _OTHER_NAMES.get(name) if library != "np" and name in _OTHER_NAMES else OUR_NAMES.get(name, name)
    hint = _OTHER_MEANINGS.get(f"{library}.{name}", f"Write ow.{ours}(...) instead." if ours in offered else None)
    return hint or f"Build it from Python's operators and the functions of ow: {', '.join(offered)}."


def _dependencies(node: Node) -> tuple[str, str]:
    nodes = walk([node])
    scalars = {n.name if isinstance(n, Parameter) else "a shape" for n in nodes if isinstance(n, Parameter | Extent)}
    inputs = {n.name for n in nodes if isinstance(n, Input)}
    return listing(sorted(inputs), "and"), listing(sorted(scalars), "and") or "a traced value"
