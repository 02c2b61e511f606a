"""What to tell an author who treats a traced tensor as a number or as a NumPy array."""

import inspect
import re

from opwright.errors import TraceError, listing
from opwright.ir.node import Extent, Input, Node, Parameter
from opwright.ir.walks import walk
from opwright.language.trace import authors_frame, mistake

_OUR_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "absolute": "abs",
    "fabs": "abs",
    "rint": "round",
    "chunk": "split",
    "cat": "concatenate",
    "concat": "concatenate",
    "amax": "max",
    "amin": "min",
    "clamp": "clip",
}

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
    "np.add.reduce": "Write ow.sum(x, axis) instead, with axis 0 if none is given here.",
    "np.maximum.reduce": "Write ow.max(x, axis) instead, with axis 0 if none is given here.",
    "np.minimum.reduce": "Write ow.min(x, axis) instead, with axis 0 if none is given here.",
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
    place = inspect.getframeinfo(authors_frame())
    column = place.positions.col_offset if place.positions else 0
    if called := re.match(r"math\.(\w+)\(", "".join(place.code_context or []).encode()[column:].decode()):
        return foreign_function("math", called[1])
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


def traced_axis(node: Node) -> TraceError:
    if _dependencies(node)[0]:
        return mistake("an axis is an int, not a tensor.", "To compare two tensors, write ow.maximum or ow.minimum.")
    return plain_number(node)


def foreign_function(library: str, name: str) -> TraceError:
    return mistake(f"{library}.{name} cannot take a traced tensor.", _instead_of(library, name))


def foreign_method(name: str) -> TraceError:
    """Where NumPy's method and PyTorch's differ, the hint for PyTorch's covers both."""
    return mistake(f"a traced tensor has no .{name}.", _instead_of("torch", name))


def lost_update(port: str, *, is_part: bool) -> TraceError:
    rename = "write y = y + value for y += value"
    if is_part:
        return mistake(
            f"this would update a part of the input {port} in place, and only a whole ow.InOut can be updated.",
            f"Mark {port} as ow.InOut and assign {port}[...] = ow.concatenate(...). To leave it as it is, {rename}.",
        )
    return mistake(
        f"this would update the input {port} in place, but the caller's {port} would not change.",
        f"Mark {port} as ow.InOut. To leave it as it is, write {port} = {port} + value for {port} += value.",
    )


def stale_part() -> TraceError:
    return mistake(
        "this tensor shares elements, through ow.split, with one that has been updated in place since.",
        "For the new values, split or concatenate again. For the old ones, keep a copy before the update: old = +x.",
    )


def _instead_of(library: str, name: str) -> str:
    from opwright.language import axis_functions, functions  # which are built on the tensors that raise these errors

    members = (
        (word, member, module) for module in (functions, axis_functions) for word, member in vars(module).items()
    )
    offered = sorted(w for w, member, module in members if inspect.getmodule(member) is module and w[0] != "_")
    ours = _OUR_NAMES.get(name, name)
    hint = _OTHER_MEANINGS.get(f"{library}.{name}", f"Write ow.{ours}(...) instead." if ours in offered else None)
    return hint or f"Build it from Python's operators and the functions of ow: {', '.join(offered)}."


def _dependencies(node: Node) -> tuple[str, str]:
    nodes = walk([node])
    scalars = {n.name if isinstance(n, Parameter) else "a shape" for n in nodes if isinstance(n, Parameter | Extent)}
    inputs = {n.name for n in nodes if isinstance(n, Input)}
    return listing(sorted(inputs), "and"), listing(sorted(scalars), "and") or "a traced value"
