"""Makes a module's text into a function, which launches on a GPU or runs in Triton's interpreter."""

import functools
import importlib.util
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opwright.backends.triton import internals, module
from opwright.errors import ArgumentError, IndexRangeError
from opwright.generated import executed
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.symbols import Axes, Shape
from opwright.plan.blocks import in_blocks
from opwright.plan.fusion import Aliases, fuse
from opwright.plan.kernels import Plan
from opwright.plan.memory import Memory

Strides: TypeAlias = tuple[tuple[str, Dims], ...]  # of each tensor. Only a program that has ranks needs them.

# A row that one program takes whole leaves most of the GPU idle, unless there are many of them.
_SHORT_ROW = 2**16
_LONGEST_ROW = 2**20
_MANY_ROWS = 64
_BLOCK_ELEMENTS = 2**23  # of a product, whose block then stays in the L2 cache of a large GPU

_interpreter = threading.Lock()  # it changes Triton's modules while it runs


def check_installed() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "triton"))):
        raise ArgumentError("the GPU back end and its interpreter need PyTorch and Triton. Install opwright[gpu].")


@functools.lru_cache(maxsize=1024)
def build(
    program: Program, shapes: Shapes, aliases: Aliases, strides: Strides, *, interpreted: bool
) -> Callable[..., None]:
    """A launcher. It takes the values of `launchers.parameters_of`, each new output, and the shape of each count."""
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
    scope = _executed(text)
    for name, value in list(scope.items()):
        if internals.is_jit_function(value):
            is_kernel = name.endswith("_kernel") or not name.startswith("_")
            scope[name] = internals.interpreted(value, is_kernel=is_kernel)
    launch: Any = scope.get("_launch")  # which a plan of routines alone lacks

    def in_interpreter(kernel: Any, programs: int, arguments: Sequence[Any], options: dict[str, Any]) -> None:
        with (
            _interpreter,
            internals.patched_interpreter(),
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore"),
        ):
            launch(kernel, programs, arguments, options)

    scope["_launch"] = in_interpreter
    return scope
