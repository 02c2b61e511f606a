"""A gradient that the author gives in place of the formula's own."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import nesting
from opwright.ir.node import Marked, Node, cast, constant, stretched
from opwright.ir.signature import Signature
from opwright.language.declaration import definition_of
from opwright.language.promotion import Typed
from opwright.language.tensor import InOut, Tensor, lift
from opwright.language.trace import mistake
from opwright.language.tracer import Function, written


def with_rule(function: Function, signature: Signature, rule: Function) -> Function:
    """`function`, with the gradients that `rule` gives in place of those of its formula."""

    @functools.wraps(function)
    def ruled(*ports: Tensor | None, **attributes: Any) -> Any:
        present = {place: port for place, port in enumerate(ports) if port is not None}
        inputs = tuple(port._node for port in present.values())
        result = function(*ports, **attributes)
        outputs = [tensor for tensor in written(ports, result) if tensor.dtype in dtypes.FLOATS]
        shapes = [tensor._node.shape for tensor in outputs]

        def by_rule(which: int, gradient: Node, nodes: Sequence[Node]) -> list[Node | None]:
            """The inputs' gradients from one output's. A gradient is linear, so the other outputs get zeros."""
            given = {place: _tensor(node, present[place]) for place, node in zip(present, nodes, strict=True)}
            zeros = (stretched(constant(0, gradient.dtype), shape) for shape in shapes)
            seeds = [_tensor(gradient if k == which else zero, outputs[k]) for k, zero in enumerate(zeros)]
            anew = {name: Tensor(a._value) if isinstance(a, Tensor) else a for name, a in attributes.items()}
            found = _applied(rule, signature, function, [*map(given.get, range(len(ports))), *seeds], anew)
            return [None if found[place] is None else lift(found[place])._node for place in present]

        marked = {}
        for which, tensor in enumerate(outputs):
            node = Marked(tensor._node.dtype, tensor._node, inputs, functools.partial(by_rule, which), None)
            value = Typed(node, tensor.dtype, tensor._value.weak)
            if isinstance(tensor, InOut):
                tensor._replace(value)
            else:
                marked[id(tensor)] = Tensor(value)
        tensors = (marked.get(id(tensor), tensor) for tensor in nesting.leaves(result))
        return nesting.filled(nesting.template_of(result), tensors)

    return ruled


def _tensor(node: Node, like: Tensor) -> Tensor:
    return Tensor(Typed(cast(node, dtypes.widened(like.dtype)), like.dtype))


def _applied(
    rule: Function, signature: Signature, function: Function, tensors: Sequence[object], attributes: dict[str, Any]
) -> Sequence[Any]:
    names = ", ".join(port.name for port in signature.ports)
    where = definition_of(function)
    try:
        inspect.signature(rule).bind(*tensors, **attributes)
    except TypeError as error:
        fix = f"Give it the parameters {names}, then a gradient for each float output, then the attributes by name."
        raise mistake(f"its gradient rule cannot be called: {error}.", fix, where, signature.name) from None
    result = rule(*tensors, **attributes)
    found = result if isinstance(result, tuple | list) else [result]
    if len(found) != len(signature.ports):
        fix = f"Return a tensor or None for each of {names}."
        raise mistake(f"its gradient rule returns {brief(result)}.", fix, where, signature.name)
    return found
