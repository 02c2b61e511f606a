"""A golden in PyTorch, such as the function that `from_torch` has made an operator of."""

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from opwright import dtypes
from opwright.check.goldens import Golden
from opwright.dtypes import Array
from opwright.language.pytorch.family import dtype_parameters, torch_dtype


class WideGolden(Golden):
    """It keeps the float64 that stands for narrower inputs, though the function may ask for float32."""

    _has_widened = False

    def __call__(self, tensors: Mapping[str, Array | None], *others: Any, **options: Any) -> dict[str, Array]:
        self._has_widened = all(array is None or array.dtype != dtypes.float64 for array in tensors.values())
        return super().__call__(tensors, *others, **options)

    def _results(self, arrays: Mapping[str, Array | None], attributes: Mapping[str, Any]) -> Any:
        if self._has_widened and any(a is not None and a.dtype == dtypes.float64 for a in arrays.values()):
            before = {name: array.copy() for name, array in arrays.items() if array is not None}
            with contextlib.suppress(RuntimeError), _StayingWide():
                return super()._results(arrays, attributes)
            for name, array in before.items():  # which the function may have updated
                np.copyto(arrays[name], array)  # type: ignore[arg-type]
        return super()._results(arrays, attributes)


class TorchGolden(WideGolden):
    is_its_function = True

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, inspect.getmodule(function))
        self._uses_torch, self._rewrite = True, getattr(self.module, "get_input", None)
        self._dtypes = dtype_parameters(function)

    def _results(self, arrays: Mapping[str, Array | None], attributes: Mapping[str, Any]) -> Any:
        named = {name: torch_dtype(attributes[name]) for name in self._dtypes & attributes.keys()}
        with _StableTies():
            return super()._results(arrays, {**attributes, **named})


class _StableTies(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """PyTorch leaves the order of equal elements open. Here it is the language's."""

    def __torch_function__(self, function: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name in ("sort", "argsort", "topk") and "out" not in kwargs and args and args[0].ndim:
            return _top_k(*args, **kwargs) if name == "topk" else _stably(function, *args, **kwargs)
        return function(*args, **kwargs)


def _stably(sort: Any, x: Any, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Any:
    return sort(x, dim=dim, descending=descending, stable=True)


def _top_k(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return torch.return_types.topk([each.narrow(dim, 0, k) for each in _stably(torch.sort, x, dim, largest)])


class _StayingWide(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """`x.float()` is written to widen 16 bits. It must not narrow the float64 that stands for them here.

    A function that then mixes dtypes or reads bits raises a RuntimeError, and is run again as it is written.
    """

    def __torch_function__(self, function: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **(kwargs or {})), getattr(function, "__name__", "")
        if args and getattr(args[0], "dtype", None) == torch.float64 and isinstance(result, torch.Tensor):
            if name in ("float", "to", "type") and result.dtype == torch.float32:
                return args[0].clone()
            if name == "view" and result.dtype != torch.float64:
                raise RuntimeError("these are not the bits of a float32")
        return result
