"""The tensors of one call, on any back end. Every check is made before the first byte is written."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, ArgumentTypeError
from opwright.ir.program import Program, Store
from opwright.ir.shapes import MOST_ELEMENTS, Dims, Strided, dense_strides
from opwright.plan.accesses import memory_order
from opwright.plan.fusion import Aliases
from opwright.plan.host import resolve
from opwright.runtime import aliasing, arrays, torch_private, torch_tensors


def as_count(program: Program, result: Any) -> int:
    """A length, from the result of one of the program's `counting` stages."""
    if (count := int(result.reshape(-1)[0])) < 0:
        raise ArgumentError(
            f"{program.signature.name}: a length from the data is {count}. Pass data for which it is not below 0."
        )
    return count


class Operands:
    """A call's inputs, which have passed their checks, and its outputs."""

    def __init__(
        self, program: Program, values: Mapping[str, Any], inputs: Mapping[str, Array], out: Any, counts: Dims = ()
    ) -> None:
        self.program = program
        self.counts = counts
        self._operator = program.signature.name
        self.shapes = resolve(program, arrays.shapes_of(inputs), counts)
        self.objects = {name: values[name] for name in inputs}  # as the user knows each tensor
        self.arrays = dict(inputs)
        self.gives_tensors = any(map(torch_tensors.is_tensor, self.objects.values()))
        self.new = [store for store in program.stores if not store.in_place]
        self.given = [store.name for store in program.stores if store.in_place]  # the user's memory that is written
        self.staged: dict[str, Array] = {}  # outputs that are computed elsewhere, then copied to these

        labels = {name: name for name in inputs}
        if out is not None:
            labels |= self._adopt(out)
        for name in self.given:
            aliasing.check_writable(f"{self._operator}: {labels[name]}", self.arrays[name])
        self.aliases = self._check_overlap(labels)
        for store in self.new:
            if store.name not in self.arrays:
                self._allocate(store)

    def write(self, compute: Callable[[], None]) -> Any:
        """Has `compute` fill the outputs among `arrays`, and gives what the call returns."""
        for name in self.given:
            if torch_tensors.is_tensor(self.objects[name]):
                torch_tensors.mark_written(self.objects[name])
        compute()
        for name in self.staged:
            self._end_staging(name)
        return self.program.returned(self.objects)

    def _shape_of(self, store: Store) -> Dims:
        return self.shapes[store.shape]

    def _may_share(self, written: str, other: str) -> bool:
        return other not in self.given and any(store.name == written for store in self.new)

    def _adopt(self, out: Any) -> dict[str, str]:
        """Takes the user's arrays for the new outputs, and gives what to call each in a message."""
        outs = out if isinstance(out, tuple) else (out,)
        if len(outs) != len(self.new):
            wanted = {0: "no out", 1: "one array"}.get(len(self.new), f"a tuple of {len(self.new)}")
            raise ArgumentTypeError(
                f"{self._operator}: out has {len(outs)} of the arrays for {len(self.new)} new outputs. Pass {wanted}."
            )
        labels = {store.name: f"out[{k}]" if len(outs) > 1 else "out" for k, store in enumerate(self.new)}
        for store, value in zip(self.new, outs, strict=True):
            label = f"{self._operator}: {labels[store.name]}"
            shape = self._shape_of(store)
            array = self._view(label, value)
            if arrays.dtype_of(array) != store.dtype:
                raise ArgumentTypeError(f"{label} is {array.dtype}, but the result is {store.dtype}. Pass that dtype.")
            if array.shape != shape:
                raise ArgumentError(f"{label} has shape {array.shape}, but the result has {shape}. Pass that shape.")
            self.objects[store.name] = value
            self.arrays[store.name] = array
            self.given.append(store.name)
        return labels

    def _check_overlap(self, labels: Mapping[str, str]) -> Aliases:
        """Gives each `out` that coincides with an input, with that input. One that overlaps in part is staged."""
        aliases = []
        for name in self.given:
            for other, array in self.arrays.items():
                if other == name or not aliasing.overlap(self.arrays[name], array):
                    continue
                if not self._may_share(name, other):
                    raise ArgumentError(
                        f"{self._operator}: {labels[name]} and {labels[other]} share memory, but {labels[name]} is "
                        "written. Pass a copy of one of them. Nothing was updated."
                    )
                if aliasing.coincide(self.arrays[name], array):
                    aliases.append((name, other))
                else:
                    self.staged[name] = self.arrays[name]
        for name in self.staged:
            self._begin_staging(name)
        return tuple(pair for pair in aliases if pair[0] not in self.staged)

    def _allocate(self, store: Store) -> None:
        shape = self._shape_of(store)
        if math.prod(filter(None, shape)) > MOST_ELEMENTS:
            raise self.shapes.refusal(f"{store.name} would have shape {shape}, and 2^48 elements is the limit.")
        read = (self.arrays[tensor.name] for tensor in self.program.inputs)
        order = memory_order(shape, (Strided(array.shape, array.strides) for array in read))
        self._new_output(store, shape, dense_strides(shape, store.dtype.itemsize, order))

    def _new_output(self, store: Store, shape: Dims, strides: Dims) -> None:
        if self.gives_tensors:
            steps = tuple(stride // store.dtype.itemsize for stride in strides)
            self.objects[store.name] = self._empty(shape, steps, store.dtype)
        else:
            self.objects[store.name] = np.ndarray(shape, store.dtype, strides=strides)
        self.arrays[store.name] = self._view(self._operator, self.objects[store.name])

    # What follows is all that depends on where the memory is.

    def _view(self, label: str, value: Any) -> Array:
        return arrays.view(label, value, written=True)

    def _empty(self, shape: Dims, steps: Dims, dtype: DType) -> Any:
        return torch_private.empty_strided_cpu(shape, steps, torch_tensors.torch_dtype(dtype))

    def _begin_staging(self, name: str) -> None:
        self.arrays[name] = np.empty_like(self.staged[name])

    def _end_staging(self, name: str) -> None:
        self.staged[name][...] = self.arrays[name]
