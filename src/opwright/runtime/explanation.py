"""`Operator.explain`: the plan that a back end would lower for a call."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opwright import chips
from opwright.backends.ascend.host.ub_budget import keys_for
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.prototype import Prototype
from opwright.backends.ascend.traces import CallSpec
from opwright.backends.ascend.variants import Lowered
from opwright.backends.cpu import launch
from opwright.backends.cpu.fallback_sums import fallback_sums
from opwright.backends.cpu.host_program import Table
from opwright.backends.cpu.kernels import KernelLowering
from opwright.backends.cpu.placement import Placement, Site
from opwright.backends.cpu.spans import has_rows
from opwright.backends.triton import loading
from opwright.ir.node import Node
from opwright.ir.program import Source, Store
from opwright.ir.shapes import Dims, Strided
from opwright.plan.kernels import Kernel
from opwright.plan.printer import PlanPrinter
from opwright.runtime import arguments, arrays, dispatch, simulated, torch_tensors
from opwright.runtime.call import counts_of, layouts_of
from opwright.runtime.on_device import CUDA
from opwright.runtime.operands import Operands

_MOST_DIMENSIONS = 8


def explain(
    source: Source, dispatcher: dispatch.Dispatcher, args: Sequence[Any], kwargs: Mapping[str, Any], on: object
) -> str:
    signature = source.signature
    values = arguments.bind(signature, args, kwargs)
    device = torch_tensors.first_gpu(values[port.name] for port in signature.tensors)
    if on is None:
        on = CUDA if device else "cpu"
    back_end = dispatch.back_end(signature.name, on)
    operands: Operands
    with torch_tensors.torch().no_grad() if torch_tensors.torch() else contextlib.nullcontext():
        if device:
            operands = dispatcher.on_device(CUDA).operands(values, kwargs.get("out"), device)
        else:
            inputs = arrays.inputs(signature, values)
            program = dispatcher.program_of(values, inputs)
            counts: Dims = ()
            if program.counts:
                counts = counts_of(program, values, inputs, arguments.run_time_numbers(signature, values))
            operands = _WithoutOutputs(program, values, inputs, kwargs.get("out"), counts)
        if not any(torch_tensors.is_on_gpu(values[port.name]) for port in signature.scalars):
            numbers = arguments.run_time_numbers(signature, values)
            arguments.check_requirements(operands.program, numbers, operands.shapes)

    if back_end.startswith("sim:"):
        inputs = {tensor.name: operands.arrays[tensor.name] for tensor in operands.program.inputs}
        text = _on_ascend(
            source, operands, simulated.call_spec(signature, values, inputs), back_end.removeprefix("sim:")
        )
    else:
        text = _on_cpu(operands) if back_end == "cpu" else _on_triton(operands)
    for name in operands.staged:
        text += f"\n\n{name} overlaps an input in part, so it is written elsewhere and then copied to out."
    return f"{signature.name} on {back_end}\n\n{text}"


class _WithoutOutputs(Operands):
    """Operands whose new outputs have layouts but no memory."""

    def _new_output(self, store: Store, shape: Dims, strides: Dims) -> None:
        self.arrays[store.name] = np.lib.stride_tricks.as_strided(np.empty(0, store.dtype), shape, strides)


def _on_cpu(operands: Operands) -> str:
    program = operands.program
    shapes = operands.shapes
    layouts = layouts_of(operands)
    plan = launch.plan_of(program, shapes, layouts, operands.aliases)
    placement = Placement(plan, shapes, layouts)

    def remarks(kernel: Kernel) -> list[str]:
        if not has_rows(kernel, shapes):
            return ["does not run, since it has no elements"]
        site = Site(plan, shapes, shapes[kernel.domain], placement.place)
        return [] if kernel.routine else [KernelLowering(kernel, site, program.scalars, Table()).described()]

    notes: dict[Node, str] = dict.fromkeys(fallback_sums(plan), ", only after an overflow")
    return PlanPrinter(plan, shapes, _in_elements(operands), notes).text(remarks)


def _on_triton(operands: Operands) -> str:
    strides = tuple((name, tensor.strides) for name, tensor in _in_elements(operands).items())
    plan = loading.plan_of(operands.program, operands.shapes, operands.aliases, strides)
    return PlanPrinter(plan, operands.shapes, _in_elements(operands)).text(_on_splitting("programs", "launches"))


def _on_ascend(source: Source, operands: Operands, call: CallSpec, soc: str) -> str:
    """The plan on a chip. It shows no strides, since a chip is given dense tensors."""
    if deep := [name for name, array in operands.arrays.items() if array.ndim > _MOST_DIMENSIONS]:
        raise operands.shapes.refusal(
            f"{deep[0]} has more than {_MOST_DIMENSIONS} dimensions, a chip's limit. Merge some."
        )
    interface = Interface(source, Prototype(), {}, [call])
    chip = chips.chip(soc)
    lowered = Lowered(interface, chip)
    (variant,) = lowered.variants
    (row,) = interface.rows
    shapes = simulated.planned(interface, call)[1]
    key, *others = keys_for(lowered, variant, shapes, row, chip)
    plan = variant.general if key is variant.walked else variant.usual.plan
    lines = [PlanPrinter(plan, shapes, {}).text(_on_splitting("cores", "passes")), ""]
    lines.append(
        f"One launch runs {'it' if len(plan.kernels) == 1 else 'them'}, with the tiling key for {key.meaning}."
    )
    if others:
        lines.append("If the host finds that these rows do not fit in the UB, each phase is a kernel of its own.")
    return "\n".join(lines)


def _on_splitting(workers: str, steps: str) -> Callable[[Kernel], list[str]]:
    def remarks(kernel: Kernel) -> list[str]:
        if not kernel.results or kernel.holds_rows:
            return []
        return [f"{workers} may each take a part of a row, so further {steps} combine the parts and write any outputs"]

    return remarks


def _in_elements(operands: Operands) -> dict[str, Strided]:
    return {
        name: Strided(array.shape, tuple(stride // array.itemsize for stride in array.strides))
        for name, array in operands.arrays.items()
    }
