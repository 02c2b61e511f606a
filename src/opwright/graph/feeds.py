"""The tensors that one run of a graph begins with, checked against what the graph declares."""

import difflib
import math
from collections.abc import Collection, Mapping
from typing import Any

from opwright import dtypes
from opwright.dtypes import Array
from opwright.errors import ArgumentError, ArgumentTypeError, brief, listing
from opwright.graph.model import Model, TensorType, is_known, shown
from opwright.runtime import aliasing, arrays, dispatch, torch_tensors
from opwright.runtime.on_device import CUDA, INTERPRETER, device_of, uploaded


class Feeds:
    def __init__(self, model: Model, inputs: Mapping[str, Any], variables: Mapping[str, Any], on: str | None) -> None:
        if not isinstance(inputs, Mapping):
            raise ArgumentTypeError(f"inputs is {brief(inputs)}. Pass a dict from each input's name to its array.")
        declared = model.inputs | model.variables
        given = {**variables, **inputs}
        if unknown := given.keys() - declared.keys():
            name = next(iter(unknown))
            near = difflib.get_close_matches(str(name), declared, 3, cutoff=0)
            fix = f"Did you mean {listing([repr(guess) for guess in near])}?" if near else "It has none."
            raise ArgumentError(f"the graph has no input or variable named {name!r}. {fix}")
        if missing := [f"{n!r} ({declared[n]})" for n in declared if n not in given and n not in model.constants]:
            raise ArgumentError(f"the graph needs a value for {listing(missing, 'and')}. Pass each by its name.")
        self._given = given
        self.values = {name: _tensor(name, given[name], kind) for name, kind in declared.items() if name in given}
        self.types = {name: _checked(name, value, declared[name]) for name, value in self.values.items()}
        self._gives_tensors = any(map(torch_tensors.is_tensor, inputs.values()))
        gpu = torch_tensors.first_gpu(inputs.values())
        self.back_end = dispatch.back_end("the graph", on or (CUDA if gpu else "cpu"))
        if gpu and self.back_end != CUDA:
            raise ArgumentError(f"on is {on!r}, but an input is on {gpu}. Move it with .cpu(), or leave out on.")
        self._home = gpu or "cpu"
        self._device = gpu
        if self.back_end in (CUDA, INTERPRETER) and not gpu:
            self._device = device_of(self.back_end)

    def placed(self, name: str, value: Any, kept: dict[object, Any]) -> Any:
        """A tensor that the run begins with, where the kernels need it. Constants stay there, in `kept`."""
        if not self._device:
            return value.cpu() if torch_tensors.is_on_gpu(value) else value
        if torch_tensors.is_tensor(value):
            return value.to(self._device)
        if name in self.values:
            return uploaded(value, self._device)
        if kept.get((name, self._device), [None])[0] is not value:
            kept[name, self._device] = value, uploaded(value, self._device)
        return kept[name, self._device][1]

    def on_host(self, name: str) -> Array:
        return _array(name, self.values[name])

    def returned(self, value: Any) -> Any:
        """A result, as a tensor if any input is one."""
        if not self._gives_tensors:
            return _array("a result", value)
        return (value if torch_tensors.is_tensor(value) else torch_tensors.from_array(value)).to(self._home)

    def as_variable(self, value: Any) -> Any:
        """A variable's value, which stays on a GPU if the inputs are there, and is otherwise an array."""
        if self._home != "cpu" or not torch_tensors.is_tensor(value):
            return value
        return _array("a variable", value.detach())

    def check_writable(self, names: Collection[str]) -> None:
        """Refuses unless each of these inputs, which nodes update, is writable and overlaps no other of them."""
        targets: dict[str, Array] = {}
        for name in names:
            label = f"{name!r}, which the graph updates,"
            value = self._given[name]
            is_tensor = torch_tensors.is_tensor(value)
            target = torch_tensors.footprint(label, value) if is_tensor else arrays.view(label, value, written=True)
            aliasing.check_writable(label, target)
            if others := [other for other, array in targets.items() if aliasing.overlap(target, array)]:
                raise ArgumentError(f"{label} shares memory with {others[0]!r}. Pass a copy of one of them.")
            targets[name] = target

    def write(self, name: str, value: Any) -> None:
        if torch_tensors.is_tensor(target := self.values[name]):
            target.copy_(value)
        else:
            target[...] = _array(name, value)


def _array(name: str, value: Any) -> Array:
    return arrays.view(repr(name), value.cpu() if torch_tensors.is_on_gpu(value) else value, written=False)


def _tensor(name: str, value: Any, declared: TensorType) -> Any:
    """An input as an array or a tensor. Python's numbers get the declared dtype, and one number the declared shape."""
    if torch_tensors.is_tensor(value):
        return value
    array = arrays.view(repr(name), value, written=False)
    if arrays.is_weak(value) and declared.dtype is not None:
        array = arrays.fitted(repr(name), array, declared.dtype)
        if not array.ndim and is_known(shape := declared.shape) and math.prod(shape) == 1:  # type: ignore[arg-type]
            return array.reshape(shape)
    return array


def _checked(name: str, value: Any, declared: TensorType) -> TensorType:
    is_tensor = torch_tensors.is_tensor(value)
    dtype = torch_tensors.checked_dtype(repr(name), value) if is_tensor else arrays.dtype_of(value)
    if dtype not in (taken := dtypes.ALL if declared.dtype is None else [declared.dtype]):
        wanted = listing([known.name for known in taken])
        raise ArgumentTypeError(
            f"{name!r} is {dtype}, but the graph takes {wanted}. Convert it with .astype() or .to()."
        )
    if not declared.admits(dims := tuple(value.shape)):
        raise ArgumentError(f"{name!r} has shape {shown(dims)}, but the graph takes {shown(declared.shape)}.")
    return TensorType(dtype, dims)
