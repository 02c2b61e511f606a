"""The PyTorch adapter. It imports PyTorch only to make a tensor: a caller that has one has done so already."""

import ctypes
import importlib
import sys
import types
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, ArgumentTypeError
from opwright.ir.shapes import Dims
from opwright.runtime import torch_private


def torch() -> Any:
    """The module `torch`, or None if nothing has imported it."""
    return sys.modules.get("torch")


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(torch(), "Tensor", ()))


def is_on_gpu(value: Any) -> bool:
    return is_tensor(value) and bool(value.is_cuda)


def first_gpu(values: Iterable[Any]) -> Any:
    """The device of the first that is a tensor on a GPU, or None."""
    return next((value.device for value in values if is_on_gpu(value)), None)


def requires_grad(tensor: Any) -> bool:
    """Whether the tensor requires grad, or wraps one that does. A transform's wrapper does not pass that on."""
    while not tensor.requires_grad and torch_private.is_transform_wrapper(tensor):
        tensor = torch_private.unwrap(tensor)
    return bool(tensor.requires_grad)


def is_transformed() -> bool:
    """Whether `torch.vmap` or a transform of `torch.func` is at work."""
    return bool(torch_private.are_transforms_active())


def is_recorded(tensor: Any) -> bool:
    return bool(tensor.requires_grad and torch().is_grad_enabled())


def has_no_data(tensor: Any) -> bool:
    """Whether the tensor is a meta or a fake one, with which PyTorch traces."""
    is_wrapper = type(tensor) not in (torch().Tensor, torch().nn.Parameter)
    return bool(tensor.is_meta or (is_wrapper and torch_private.is_fake(tensor)))


def need_library(values: Sequence[Any]) -> bool:
    """Whether a call with these arguments must go through `torch.library`, for PyTorch to see or to cast it."""
    items = (item for value in values for item in (value if type(value) is tuple else [value]))
    if not torch() or not (tensors := [item for item in items if is_tensor(item)]):
        return False
    if _is_being_traced() or any(is_recorded(tensor) or has_no_data(tensor) for tensor in tensors):
        return True
    return is_autocast(tensors) and len({t.dtype for t in tensors if t.is_floating_point()}) > 1


def is_autocast(tensors: Iterable[Any]) -> bool:
    return bool(torch().is_autocast_enabled("cuda" if any(map(is_on_gpu, tensors)) else "cpu"))


def checked_dtype(label: str, tensor: Any) -> DType:
    """The dtype of a tensor that an operator can take, be it one with data or not."""
    if not (tensor.is_cpu or tensor.is_cuda or tensor.is_meta):
        raise ArgumentError(f"{label} is on the device {tensor.device}. Move it with .cpu() or .cuda().")
    if not _is_strided(tensor, may_be_wrapped=is_transformed()):
        raise ArgumentTypeError(f"{label} is a sparse, nested, batched or wrapped tensor. Pass a plain dense one.")
    if torch().autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ArgumentError(f"{label} has a forward-mode tangent, which this operator would drop. Pass its primal.")
    if (dtype := dtypes.parse(tensor.dtype)) is None:
        raise ArgumentTypeError(f"{label} is {tensor.dtype}, which no operator takes. Convert it with .to().")
    return dtype


def view(label: str, tensor: Any, *, written: bool) -> Array:
    """A NumPy view of the tensor's memory. `Tensor.numpy` has no bfloat16, and would bar the tensor from resizing."""
    if tensor.is_cuda:
        raise ArgumentError(f"{label} is on the device {tensor.device}, and is needed on the host. Pass .cpu().")
    return _as_array(label, tensor, written=written)


class _Footprint(np.ndarray[Any, Any]):
    def __repr__(self) -> str:
        return f"<{self.dtype} of shape {self.shape} on a device>"

    __str__ = __repr__


def footprint(label: str, tensor: Any) -> Array:
    """An array with the address and layout of a tensor on any device. Its elements must never be touched."""
    return _as_array(label, tensor, written=True).view(_Footprint)


def _as_array(label: str, tensor: Any, *, written: bool) -> Array:
    if is_recorded(tensor):
        raise ArgumentError(
            f"{label} requires grad, but a call through .on(...) or .reference(...) records no gradients. "
            "Pass .detach(), or call it under torch.no_grad()."
        )
    if has_no_data(tensor) or _is_being_traced():
        raise ArgumentError(f"{label} is being traced or has no data, which only a plain call allows.")
    dtype = checked_dtype(label, tensor)
    if tensor.is_neg() and written:
        raise ArgumentError(f"{label} is a lazily negated view, which a kernel cannot use. Pass .resolve_neg().")
    tensor = tensor.resolve_neg()
    if tensor.numel() == 0:
        return np.empty(tuple(tensor.shape), dtype)
    if not tensor.untyped_storage().data_ptr():
        raise ArgumentError(f"{label} has no storage. Pass a tensor that holds data.")
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), False),
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * dtype.itemsize for stride in tensor.stride()),
        "typestr": f"|V{dtype.itemsize}",
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, tensor=tensor)).view(dtype)


def address(tensor: Any) -> int:
    """The address of the tensor's first element, or 0 if it is not simply strided memory."""
    try:
        return 0 if tensor.is_nested else int(tensor.data_ptr())
    except RuntimeError:
        return 0


def is_plain(tensor: Any) -> bool:
    """Whether the tensor is of no subclass but `Parameter`, and has memory."""
    return type(tensor) in (torch().Tensor, torch().nn.Parameter) and address(tensor) != 0


def values_of(tensor: Any) -> bytes:
    """A copy of the tensor's elements, which no tracer sees being made. It is empty unless they are plain data."""
    if has_no_data(tensor) or not _is_strided(tensor):
        return b""
    with torch_private.disable_dispatch_modes():
        dense = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
        return ctypes.string_at(dense.data_ptr(), dense.nbytes)


def from_array(array: Array) -> Any:
    """A tensor on the memory of a writable array in native byte order."""
    bits = array.view(np.int16) if array.dtype == dtypes.bfloat16 else array
    return importlib.import_module("torch").from_numpy(bits).view(torch_dtype(array.dtype))


def plain_shapes(shapes: Iterable[Dims]) -> tuple[Dims, ...]:
    """The shapes with each symbolic length replaced by its value in this call. That adds no guard."""
    return tuple(tuple(n if isinstance(n, int) else torch_private.hint_of(n) or 0 for n in dims) for dims in shapes)


def stand_in(value: Any) -> Any:
    """For a tensor on any device, an array of its dtype and shape that has no elements of its own."""
    if not is_tensor(value):
        return value
    return np.broadcast_to(np.zeros((), checked_dtype("a tensor", value)), plain_shapes([value.shape])[0])


def torch_dtype(dtype: DType) -> Any:
    return getattr(torch(), dtype.name)


def mark_written(tensor: Any) -> None:
    """Lets autograd notice that a tensor which it saved has changed."""
    torch().autograd.graph.increment_version(tensor)


def _is_being_traced() -> bool:
    return bool(torch().jit.is_tracing() or torch_private.dispatch_mode_count() or is_transformed())


def _is_strided(tensor: Any, *, may_be_wrapped: bool = False) -> bool:
    intercepted = type(tensor).__torch_dispatch__ is not torch().Tensor.__torch_dispatch__
    by_transform = not may_be_wrapped and torch_private.is_transform_wrapper(tensor)
    wrapped = (intercepted and not has_no_data(tensor)) or by_transform
    return tensor.layout == torch().strided and not tensor.is_nested and not wrapped
