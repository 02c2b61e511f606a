"""`@operator`, and the object that it makes."""

import functools
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, overload

from opwright.dtypes import Array
from opwright.ir.signature import Signature
from opwright.lang import tracer
from opwright.lang.declaration import Declaration
from opwright.lang.tensor import Tensor
from opwright.runtime.dispatch import Dispatcher


class Operator:
    """An operator. Call it with NumPy arrays or PyTorch tensors, or from the body of another operator."""

    def __init__(self, function: Callable[..., Any], signature: Signature) -> None:
        functools.update_wrapper(self, function)
        self._function, self._signature = function, signature
        self._dispatcher = Dispatcher(signature, functools.partial(tracer.trace, function, signature), self._call)

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    else:  # straight to native code: a Python frame would double the cost of a small call
        __call__ = property(attrgetter("_dispatcher.entry"))

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        if any(isinstance(value, Tensor) for value in (*args, *kwargs.values())):
            return tracer.inline(self._function, self._signature, args, kwargs)
        return self._dispatcher.call(args, kwargs)

    @property
    def op_type(self) -> str:
        """The name that CANN and graphs know it by."""
        return self._signature.op_type

    def on(self, back_end: str) -> "Operator":
        """This operator on the named back end."""
        self._dispatcher.check_back_end(back_end)
        return self

    def reference(self, /, *args: Any, **kwargs: Any) -> dict[str, Array]:
        """Each tensor that this call would write, by name, computed with NumPy in float64. Nothing is written."""
        return self._dispatcher.reference(args, kwargs)

    def __repr__(self) -> str:
        return f"<operator {self._signature}>"

    def __reduce__(self) -> str:
        return self._function.__qualname__  # pickled by name, as a function is


@overload
def operator(function: Callable[..., Any], /) -> Operator: ...


@overload
def operator(
    *,
    dtypes: Sequence[object] | None = None,
    op_type: str | None = None,
    outputs: str | Sequence[str] = (),
    broadcast: bool = True,
    allow_empty: bool = True,
    widen: bool = True,
) -> Callable[[Callable[..., Any]], Operator]: ...


def operator(
    function: Callable[..., Any] | None = None,
    /,
    *,
    dtypes: Sequence[object] | None = None,
    op_type: str | None = None,
    outputs: str | Sequence[str] = (),
    broadcast: bool = True,
    allow_empty: bool = True,
    widen: bool = True,
) -> Operator | Callable[[Callable[..., Any]], Operator]:
    """Makes an operator of a function. Positional parameters are tensors, and keyword-only ones are attributes.

    Args:
        dtypes: What it takes. Each entry is one dtype for all tensors, or a tuple with one for each. By default
            float32, float16 and bfloat16, and float64 on the CPU.
        op_type: Its name in CANN and in graphs. By default the function's name in CamelCase.
        outputs: Names for the new tensors that it returns.
        broadcast: If False, all tensors must have one shape.
        allow_empty: If False, a tensor with no elements is refused.
        widen: If False, 16-bit floats are rounded after every operation instead of being computed in float32.
    """

    def define(function: Callable[..., Any]) -> Operator:
        signature = Declaration(function).signature(
            op_type=op_type, types=dtypes, outputs=outputs, broadcast=broadcast, allow_empty=allow_empty, widen=widen
        )
        return Operator(function, signature)

    return define if function is None else define(function)
