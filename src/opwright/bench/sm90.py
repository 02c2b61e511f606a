"""Compiles the kernels of a call for an H100, with no GPU. Triton specialises them as it would for a launch."""

import collections
import re
from collections.abc import Callable, Sequence
from typing import Any

from opwright.backends.triton import internals, loading, module
from opwright.generated import executed
from opwright.ir.program import Program
from opwright.ir.shapes import Shapes
from opwright.language.operator import Operator
from opwright.plan.fusion import Aliases
from opwright.plan.kernels import Plan
from opwright.runtime.on_device import INTERPRETER, OnDevice

_BY_PYTORCH = ("_check_indices", "_order", "_scan", "_scatter")  # which would meet values that no kernel has written


def compiling(plan: Plan, kernels: list[Any]) -> Callable[..., None]:
    """A launcher that adds each of its compiled kernels to the list, and runs nothing."""
    scope = executed("opwright_triton", module.for_call(plan), {})

    def warm_up(kernel: Any, programs: int, arguments: Sequence[Any], options: dict[str, Any]) -> None:
        options = options | scope["_OPTIONS"]
        kernels.append(internals.compiled_for_sm90(kernel, *arguments, grid=(programs,), **options))

    scope |= dict.fromkeys(_BY_PYTORCH, lambda *_: None) | {"_launch": warm_up}
    launch: Callable[..., None] = scope["launch"]
    return launch


class _Compiling(OnDevice):
    kernels: list[Any]

    def _launcher(
        self, program: Program, shapes: Shapes, aliases: Aliases, strides: loading.Strides
    ) -> Callable[..., None]:
        return compiling(loading.plan_of(program, shapes, aliases, strides), self.kernels)


def compiled(operator: Operator, /, *args: Any, **kwargs: Any) -> list[Any]:
    """Triton's compiled kernel for each launch. The tensors are on the CPU, and are neither read nor written."""
    call = _Compiling(operator._signature, operator._dispatcher.trace, INTERPRETER)
    call.kernels = []
    call(*args, **kwargs)
    return call.kernels


def instructions(kernel: Any) -> collections.Counter[str]:
    """How often each machine instruction stands before the last exit. Rare paths are subroutines after that."""
    names = re.findall(r"^[-:\w]+\t(?:@!?U?P\d )?([A-Z][\w.]*)", kernel.asm["sass"], re.MULTILINE)
    return collections.Counter(names[: len(names) - names[::-1].index("EXIT")])
