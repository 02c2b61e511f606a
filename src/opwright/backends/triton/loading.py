"""Makes a module's text into a function, which launches on a GPU or runs in Triton's interpreter."""

import contextlib
import functools
import importlib.util
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from opwright import dtypes
from opwright.backends.triton import module
from opwright.errors import ArgumentError, IndexRangeError
from opwright.generated import executed
from opwright.ir.functions import FUNCTIONS
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.symbols import Axes, Shape
from opwright.plan.blocks import in_blocks
from opwright.plan.fusion import Aliases, fuse
from opwright.plan.kernels import Plan
from opwright.plan.memory import Memory

Strides: TypeAlias = tuple[tuple[str, Dims], ...]  # of each tensor. Only a program that has ranks needs them.

# A row that one program takes whole leaves most of the GPU idle, unless there are many of them.
_SHORT_ROW, _LONGEST_ROW, _MANY_ROWS = 2**16, 2**20, 64
_BLOCK_ELEMENTS = 2**23  # of a product, whose block then stays in the L2 cache of a large GPU

_interpreter = threading.Lock()  # it changes Triton's modules while it runs


def check_installed() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "triton"))):
        raise ArgumentError("the GPU back end and its interpreter need PyTorch and Triton. Install opwright[gpu].")


@functools.lru_cache(maxsize=1024)
def build(
    program: Program, shapes: Shapes, aliases: Aliases, strides: Strides, *, interpreted: bool
) -> Callable[..., None]:
    """It takes the values of `launchers.parameters_of`, then each new output, and then the shape of each count."""
    return _load(plan_of(program, shapes, aliases, strides), interpreted)


def plan_of(program: Program, shapes: Shapes, aliases: Aliases, strides: Strides) -> Plan:
    def holds_rows(shape: Shape, axes: Axes) -> bool:
        length = shapes.count(shape, axes)
        return length <= _SHORT_ROW or (length <= _LONGEST_ROW and shapes.count(shape, None) >= _MANY_ROWS * length)

    memory = Memory(shapes, dict(strides))
    plan = fuse(program, lambda a, b: shapes[a] == shapes[b], holds_rows, aliases, memory)
    return in_blocks(plan, memory, _BLOCK_ELEMENTS)


@functools.lru_cache(maxsize=1024)
def _load(plan: Plan, interpreted: bool) -> Callable[..., None]:
    return _launcher(module.for_call(plan), interpreted)


@functools.cache
def _launcher(text: str, interpreted: bool) -> Callable[..., None]:
    check_installed()
    launch: Callable[..., None] = (_interpreted(text) if interpreted else _executed(text))["launch"]
    return launch


def _executed(text: str) -> dict[str, Any]:
    return executed("opwright_triton", text, {"IndexError": IndexRangeError})


def _interpreted(text: str) -> dict[str, Any]:
    from triton import KernelInterface
    from triton.runtime.interpreter import InterpretedFunction

    scope = _executed(text)
    for name, value in list(scope.items()):
        if isinstance(value, KernelInterface):
            function, is_called = InterpretedFunction(value.fn), name.startswith("_") and not name.endswith("_kernel")
            scope[name] = function.rewrite() if is_called else function
    launch: Any = scope.get("_launch")  # which a plan of routines alone lacks

    def in_interpreter(kernel: Any, programs: int, arguments: Sequence[Any], options: dict[str, Any]) -> None:
        with _interpreter, _mended(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            launch(kernel, programs, arguments, options)

    scope["_launch"] = in_interpreter
    return scope


@contextlib.contextmanager
def _mended() -> Iterator[None]:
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

    combines = {"sum": "_sum_combine", "max": "_elementwise_max", "min": "_elementwise_min"}
    reductions: dict[str, Any] = {name: reduction(getattr(tl.standard, combine)) for name, combine in combines.items()}
    extremes: dict[str, Any] = {f"create_{name}f": extreme(name) for name in ("maximum", "minimum")}
    with (
        mock.patch.multiple(tl, **reductions),
        mock.patch.multiple(interpreter.InterpreterBuilder, **extremes),
        mock.patch.object(interpreter, "_convert_float", convert),
    ):
        yield
