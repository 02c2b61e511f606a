"""Calls an operator through the GPU back end. Nothing here waits for it, unless a length depends on the data."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.backends.triton import loading
from opwright.backends.triton.launchers import parameters_of
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, ArgumentTypeError, brief
from opwright.ir.node import Parameter
from opwright.ir.program import Program, Tracer
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.signature import Role, Signature
from opwright.ir.symbols import count_name
from opwright.ir.walks import walk
from opwright.plan.fusion import Aliases
from opwright.runtime import arguments, arrays, torch_tensors
from opwright.runtime.device_shortcuts import Shortcut, form_of
from opwright.runtime.operands import Operands, as_count

CUDA, INTERPRETER = "cuda", "triton-interpreter"

_MOST_SHORTCUTS = 1024  # for each operator


def device_of(back_end: str) -> Any:
    """Where a call that is given no tensor on a GPU is to run."""
    loading.check_installed()
    import torch

    if back_end == CUDA and not torch.cuda.is_available():
        raise ArgumentError(
            f"the back end is {CUDA!r}, but PyTorch sees no CUDA device. Use a machine that has one. For results "
            f"alone, {INTERPRETER!r} runs the same kernels with none."
        )
    return torch.device("cuda", torch.cuda.current_device()) if back_end == CUDA else torch.device("cpu")


def _footprint(label: str, value: Any, device: Any) -> Array:
    if not torch_tensors.is_tensor(value) or value.device != device:
        where = f"on {value.device}" if torch_tensors.is_tensor(value) else brief(value)
        raise ArgumentError(f"{label} is {where}, and the call is on {device}. Pass a tensor on that device.")
    return torch_tensors.footprint(label, value)


class DeviceOperands(Operands):
    """Operands on a device. The checks see only addresses and layouts, in `arrays`. The kernels get `targets`."""

    def __init__(self, program: Program, tensors: Mapping[str, Any], out: Any, counts: Dims = ()) -> None:
        self._device = next(iter(tensors.values())).device
        self._staging: dict[str, Any] = {}
        label = f"{program.signature.name}: "
        inputs = {name: self._view(label + name, tensor) for name, tensor in tensors.items()}
        super().__init__(program, tensors, inputs, out, counts)

    @property
    def targets(self) -> dict[str, Any]:
        return self.objects | self._staging

    def _view(self, label: str, value: Any) -> Array:
        return _footprint(label, value, self._device)

    def _empty(self, shape: Dims, steps: Dims, dtype: DType) -> Any:
        torch = torch_tensors.torch()
        return torch.empty_strided(shape, steps, dtype=torch_tensors.torch_dtype(dtype), device=self._device)

    def _begin_staging(self, name: str) -> None:
        self._staging[name] = torch_tensors.torch().empty_like(self.objects[name])

    def _end_staging(self, name: str) -> None:
        self.objects[name].copy_(self._staging[name])


class OnDevice:
    """An operator on "cuda" or in the interpreter. Arrays that lie elsewhere are copied there and back."""

    def __init__(self, signature: Signature, trace: Tracer, back_end: str) -> None:
        self._signature = signature
        self._trace = trace
        self._back_end = back_end
        self._shortcuts: dict[object, Shortcut] = {}

    def __repr__(self) -> str:
        return f"<operator {self._signature} on {self._back_end}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = arguments.bind(self._signature, args, kwargs)
        out = kwargs.get("out")
        form = form_of(self._signature, values) if out is None and torch_tensors.torch() else None
        if (shortcut := self._shortcuts.get(form)) and (tensors := shortcut.tensors(values)):
            launch = self._launch(shortcut.program, shortcut.shapes, values, tensors, shortcut.updated)
            for name in shortcut.updated:
                torch_tensors.mark_written(tensors[name])
            launch()
            return shortcut.program.returned(tensors)
        if not (device := self._device(values, out)):
            return self._call_on_copies(values, out)
        operands = self.operands(values, out, device)
        are_as_given = all(operands.objects[tensor.name] is values[tensor.name] for tensor in operands.program.inputs)
        if form and are_as_given and not operands.program.counts:
            if len(self._shortcuts) >= _MOST_SHORTCUTS:
                self._shortcuts.clear()
            self._shortcuts[form] = Shortcut(operands)
        program = operands.program
        shapes = operands.shapes
        return operands.write(self._launch(program, shapes, values, operands.targets, operands.given, operands.aliases))

    def operands(self, values: Mapping[str, Any], out: Any, device: Any) -> DeviceOperands:
        """The operands of a call, once its tensors have passed every check."""
        tensors = moved(self._signature, values, device)
        types = tuple(torch_tensors.checked_dtype(f"{self._signature.name}: {n}", t) for n, t in tensors.items())
        example = tuple(tuple(tensor.shape) for tensor in tensors.values())
        program = self._trace(types, arguments.statics(self._signature, values), example)
        counts: tuple[int, ...] = ()
        for stage in program.counting:
            operands = DeviceOperands(stage, tensors, None, counts)
            count = operands.write(self._launch(stage, operands.shapes, values, operands.targets, []))
            counts += (as_count(program, count),)
        return DeviceOperands(program, tensors, out, counts)

    def _device(self, values: Mapping[str, Any], out: Any) -> Any:
        """The device of the call's tensors, or None if they must be copied before kernels can take them."""
        given = [values[port.name] for port in self._signature.tensors]
        if self._back_end == CUDA:
            return torch_tensors.first_gpu(given)
        has_arrays = any(isinstance(value, np.ndarray) for value in (*given, out))
        return device_of(INTERPRETER) if any(map(torch_tensors.is_tensor, given)) and not has_arrays else None

    def _launch(
        self,
        program: Program,
        shapes: Shapes,
        values: Mapping[str, Any],
        tensors: Mapping[str, Any],
        written: list[str],
        aliases: Aliases = (),
    ) -> Callable[[], None]:
        """Checks the numbers, and gives a function that launches the kernels.

        `written` names those among `tensors` that belong to the user and are written.
        """
        signature = self._signature
        on_gpu = {p.name: values[p.name] for p in signature.scalars if torch_tensors.is_on_gpu(values[p.name])}
        for name, scalar in on_gpu.items():
            label = f"{signature.name}: {name}"
            device = tensors[program.inputs[0].name].device
            if _footprint(label, scalar, device).size != 1 or scalar.dtype == torch_tensors.torch_dtype(dtypes.bool_):
                raise ArgumentError(f"{label} is {scalar.dtype} of shape {tuple(scalar.shape)}. Pass one number.")
            if any(scalar.untyped_storage() is tensors[other].untyped_storage() for other in written):
                on_gpu[name] = scalar.clone()  # a kernel may write where it lies
        numbers = arguments.run_time_numbers(signature, {**values, **dict.fromkeys(on_gpu, 0)})
        if program.requirements:
            _check_requirements(program, shapes, tuple(pair for pair in numbers.items() if pair[0] not in on_gpu))
        named = {**values, **numbers, **on_gpu, **tensors}
        outputs = (tensors[store.name] for store in program.stores if not store.in_place)
        strides: loading.Strides = ()
        if program.ranks is not None:
            strides = tuple((name, tensor.stride()) for name, tensor in tensors.items())
        counts = (shapes[frozenset({count_name(place)})] for place in range(len(program.counts)))
        launcher = self._launcher(program, shapes, aliases, strides)
        return functools.partial(launcher, *map(named.get, parameters_of(program)), *outputs, *counts)

    def _launcher(
        self, program: Program, shapes: Shapes, aliases: Aliases, strides: loading.Strides
    ) -> Callable[..., None]:
        return loading.build(program, shapes, aliases, strides, interpreted=self._back_end == INTERPRETER)

    def _call_on_copies(self, values: Mapping[str, Any], out: Any) -> Any:
        device = device_of(self._back_end)
        signature = self._signature
        inputs = arrays.inputs(signature, values)
        program = self._trace(arrays.dtypes_of(inputs), arguments.statics(signature, values), arrays.shapes_of(inputs))
        copies = {**values, **{name: uploaded(array, device) for name, array in inputs.items()}}
        counts = self.operands(copies, None, device).counts if program.counts else ()
        operands = Operands(program, values, inputs, out, counts)
        written = program.written(copies, self(**copies))

        def store() -> None:
            for target, tensor in zip(program.stores, written, strict=True):
                operands.arrays[target.name][...] = arrays.view(signature.name, tensor.cpu(), written=False)

        return operands.write(store)


def uploaded(array: Array, device: Any) -> Any:
    """A copy of the array on the device. A single number is filled in by a kernel, so the host does not wait."""
    if array.size == 1 and arrays.dtype_of(array) != dtypes.uint64:
        dtype = torch_tensors.torch_dtype(arrays.dtype_of(array))
        return torch_tensors.torch().full(array.shape, array.item(), dtype=dtype, device=device)
    return torch_tensors.from_array(arrays.copied(array)).to(device)


def moved(signature: Signature, values: Mapping[str, Any], device: Any) -> dict[str, Any]:
    """The tensor inputs, in dtypes that the signature takes. Python's numbers and 0-D tensors are moved to `device`."""
    blanks = {}
    label = f"{signature.name}: "
    for port in signature.tensors:
        value = values[port.name]
        is_tensor = torch_tensors.is_tensor(value)
        if is_tensor and (value.device == device or value.ndim or port.role is Role.IN_OUT or not value.is_cpu):
            blanks[port.name] = np.empty(0, torch_tensors.checked_dtype(label + port.name, value))
        elif port.role is Role.IN_OUT or (isinstance(value, np.ndarray) and value.ndim):
            raise ArgumentTypeError(
                f"{label}{port.name} is {brief(value)}, and the call is on {device}. Pass a tensor there."
            )
    found = arrays.inputs(signature, {**values, **blanks})
    return {name: values[name] if name in blanks else uploaded(array, device) for name, array in found.items()}


@functools.lru_cache(maxsize=1024)
def _check_requirements(program: Program, shapes: Shapes, numbers: Sequence[tuple[str, float]]) -> None:
    """Checks the requirements that read no scalar on the GPU."""
    known = dict(numbers)
    checkable = [
        requirement
        for requirement in program.requirements
        if all(node.name in known for node in walk([requirement.condition]) if isinstance(node, Parameter))
    ]
    arguments.check_requirements(program, known, shapes, checkable)
