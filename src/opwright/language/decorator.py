"""`@operator`."""

from collections.abc import Callable, Sequence
from typing import Any, overload

from opwright.errors import ArgumentError, ArgumentTypeError, brief
from opwright.ir.options import AscendOptions
from opwright.language.declaration import Declaration
from opwright.language.families import ListFamily
from opwright.language.gradient_rules import with_rule
from opwright.language.operator import Operator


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
    ascend: AscendOptions | None = None,
    approximates: Operator | None = None,
    gradient: Callable[..., Any] | None = None,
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
    ascend: AscendOptions | None = None,
    approximates: Operator | None = None,
    gradient: Callable[..., Any] | None = None,
) -> Operator | Callable[[Callable[..., Any]], Operator]:
    """Makes an operator of a function. Positional parameters are tensors, and keyword-only ones are attributes.

    Args:
        dtypes: What it takes. Each entry is one dtype for all tensors, or a tuple with one for each. "floats" is
            float32, float16 and bfloat16, and float64 on the CPU. By default, those are what is emitted, and a call
            on the CPU or a GPU may have any dtypes.
        op_type: Its name in CANN and in graphs. By default the function's name in CamelCase.
        outputs: Names for the new tensors that it returns.
        broadcast: If False, all tensors must have one shape.
        allow_empty: If False, a tensor with no elements is refused.
        widen: If False, 16-bit floats are rounded after every operation instead of being computed in float32.
        ascend: How its Ascend C kernel divides the work.
        approximates: The operator whose function this one's formula stands for. `opwright check` shows their distance.
        gradient: A function of the language to use in place of the formula's own derivative. It takes the inputs, a
            gradient for each float output and the attributes, and gives a gradient or None for each input.
    """

    def define(function: Callable[..., Any]) -> Operator:
        signature = Declaration(function).signature(
            op_type=op_type,
            types=dtypes,
            outputs=outputs,
            broadcast=broadcast,
            allow_empty=allow_empty,
            widen=widen,
            ascend=ascend,
        )
        if approximates is not None and not (
            isinstance(approximates, Operator) and [*approximates._signature.parameters] == [*signature.parameters]
        ):
            raise ArgumentError(
                f"approximates is {brief(approximates)}. Pass an operator with the parameters of {signature}."
            )
        if gradient is not None and not callable(gradient):
            raise ArgumentTypeError(f"gradient is {brief(gradient)}. Pass a function.")
        if lists := Declaration(function).lists():
            if gradient or approximates or outputs:
                raise ArgumentError(
                    f"{signature.name} takes a list, so it can have no gradient=, approximates= or outputs=."
                )
            return ListFamily(function, signature, lists)
        return Operator(with_rule(function, signature, gradient) if gradient else function, signature, approximates)

    return define if function is None else define(function)
