"""Every use of a private or undocumented name of Triton's. Any release of Triton may move these.

`NAMES` lists them, and a test looks each one up. Triton is imported on first use, because it is optional.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.ir.functions import FUNCTIONS

NAMES = (
    "triton:KernelInterface",
    "triton.backends.compiler:GPUTarget",
    "triton.language.standard:_elementwise_max",
    "triton.language.standard:_elementwise_min",
    "triton.language.standard:_sum_combine",
    "triton.runtime:driver._active",
    "triton.runtime.interpreter:InterpretedFunction.rewrite",
    "triton.runtime.interpreter:InterpreterBuilder.binary_op",
    "triton.runtime.interpreter:InterpreterBuilder.create_maximumf",
    "triton.runtime.interpreter:InterpreterBuilder.create_minimumf",
    "triton.runtime.interpreter:_convert_float",
    "triton.runtime.jit:JITFunction.warmup",
)


def is_jit_function(value: object) -> bool:
    """Whether `triton.jit` made it."""
    from triton import KernelInterface

    return isinstance(value, KernelInterface)


def interpreted(jit_function: Any, *, is_kernel: bool) -> Any:
    """The function for Triton's interpreter. A kernel is launched on a grid, and any other is called by a kernel."""
    from triton.runtime.interpreter import InterpretedFunction

    function = InterpretedFunction(jit_function.fn)
    return function if is_kernel else function.rewrite()


@contextlib.contextmanager
def patched_interpreter() -> Iterator[None]:
    """Lets the interpreter run in a process that also compiles, and has it round to bfloat16 as a GPU does.

    Triton ties its own reductions to the compiler when it is imported, and its interpreter truncates a bfloat16.
    The interpreter also leaves open which zero is the larger, where a GPU takes +0.
    """
    from unittest import mock  # it loads asyncio, which would slow every command's start

    import triton.language as tl
    from triton.runtime import interpreter

    def reduction(combine: Any) -> Callable[..., Any]:
        return lambda x, axis, keep_dims: tl.reduce(x, axis, combine, keep_dims=keep_dims)

    def convert(data: dtypes.Array, source: Any, goal: Any, rounding: object) -> dtypes.Array:
        if source == tl.bfloat16:
            return data.view(dtypes.bfloat16).astype(dtypes.float32)
        return data.astype(dtypes.bfloat16).view(np.uint16)

    def extreme(name: str) -> Callable[..., Any]:
        return lambda builder, a, b: builder.binary_op(a, b, FUNCTIONS[name].reference)

    with (
        mock.patch.object(tl, "sum", reduction(tl.standard._sum_combine)),
        mock.patch.object(tl, "max", reduction(tl.standard._elementwise_max)),
        mock.patch.object(tl, "min", reduction(tl.standard._elementwise_min)),
        mock.patch.object(interpreter.InterpreterBuilder, "create_maximumf", extreme("maximum")),
        mock.patch.object(interpreter.InterpreterBuilder, "create_minimumf", extreme("minimum")),
        mock.patch.object(interpreter, "_convert_float", convert),
    ):
        yield


def compiled_for_sm90(kernel: Any, *arguments: Any, **options: Any) -> Any:
    """The kernel, compiled as a launch with these arguments on an H100 would compile it. It needs no GPU."""
    from unittest import mock

    from triton.runtime import driver

    with mock.patch.object(driver, "_active", _Sm90Driver()):
        return kernel.warmup(*arguments, **options)


class _Sm90Driver:
    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        return GPUTarget("cuda", 90, 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0
