"""Repeats a call on a GPU without the checks that its tensors' forms have passed before.

Those checks can take longer than a kernel over 2^26 elements. A call that is in any doubt takes the general path.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opwright.ir.signature import Signature
from opwright.runtime import torch_private, torch_tensors
from opwright.runtime.operands import Operands


def form_of(signature: Signature, values: Mapping[str, Any]) -> tuple[object, ...] | None:
    """All that the checks read of a call, but for addresses. It is None unless each tensor is a plain one with data."""
    torch = torch_tensors.torch()
    ordinary = torch_private.ordinary_tensor_test()
    form: list[object] = [repr(values[attribute.name]) for attribute in signature.attributes if attribute.static]
    for port in signature.tensors:
        if (tensor := values[port.name]) is None:
            form.append(None)
        elif type(tensor) in (torch.Tensor, torch.nn.Parameter) and ordinary(tensor) and torch_tensors.address(tensor):
            form.append((tensor.dtype, tensor.shape, tensor.stride(), tensor.device))
        else:
            return None
    return tuple(form)


class Shortcut:
    """What the general path decided for a call that had no `out`."""

    def __init__(self, operands: Operands) -> None:
        self.program = operands.program
        self.shapes = operands.shapes
        self.updated = operands.given
        new = {store.name: operands.objects[store.name] for store in operands.new}
        self._new = {name: (t.shape, t.stride(), t.dtype, t.device) for name, t in new.items()}
        bounds = {t.name: np.lib.array_utils.byte_bounds(operands.arrays[t.name]) for t in self.program.inputs}
        self._spans = {name: end - start for name, (start, end) in bounds.items()}

    def tensors(self, values: Mapping[str, Any]) -> dict[str, Any] | None:
        """The inputs and new outputs by name, or None if a tensor that is updated may overlap another."""
        for name in self.updated:
            start = values[name].data_ptr()
            others = (other for other in self._spans if other != name)
            if any(-self._spans[other] < values[other].data_ptr() - start < self._spans[name] for other in others):
                return None
        allocate = torch_tensors.torch().empty_strided
        new = {
            name: allocate(shape, strides, dtype=dtype, device=device)
            for name, (shape, strides, dtype, device) in self._new.items()
        }
        return {name: values[name] for name in self._spans} | new
