"""The operators that make, copy or convert a tensor. What PyTorch leaves undefined is 0."""

from typing import Any

from opwright import dtypes
from opwright.language import creation
from opwright.language.marks import stop_gradient
from opwright.language.pytorch.rules.table import Step, rule
from opwright.language.tensor import Tensor, lift
from opwright.language.views import broadcast_to, reshape


def _filled(step: Step, value: Any) -> Tensor:
    return broadcast_to(lift(value).astype(step.dtype), step.shape)


@rule(
    "zero",
    "zeros",
    "zeros_like",
    "new_zeros",
    "empty",
    "empty_like",
    "new_empty",
    "empty_strided",
    "new_empty_strided",
    "empty_permuted",
)
def _zeros(step: Step, *args: Any, **options: Any) -> Tensor:
    return _filled(step, 0)


@rule("ones", "ones_like", "new_ones")
def _ones(step: Step, *args: Any, **options: Any) -> Tensor:
    return _filled(step, 1)


@rule("full", "full_like", "new_full", "fill", "scalar_tensor")
def _full(step: Step, *args: Any, **options: Any) -> Tensor:
    return _filled(step, args[-1])


@rule("copy")
def _copy(step: Step, x: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    extra = max(source.ndim - x.ndim, 0)
    return broadcast_to(_to_copy(step, reshape(source, source.shape[extra:]) if extra else source), step.shape)


@rule("arange")
def _arange(step: Step, *numbers: Any, **options: Any) -> Tensor:
    start = numbers[0] if len(numbers) > 1 else 0
    stride = numbers[2] if len(numbers) > 2 else 1
    counted = creation.arange(step.shape[0])
    if any(lift(number).dtype in dtypes.FLOATS for number in (start, stride)):
        counted = counted.astype(dtypes.float64)
    return (counted if len(numbers) == 1 else counted * stride + start).astype(step.dtype)


@rule("_to_copy")
def _to_copy(step: Step, x: Tensor, **options: Any) -> Tensor:
    return +x if x._value.dtype == step.dtype else x.astype(step.dtype)


@rule("clone", "alias", "lift_fresh", "lift_fresh_copy", "_conj", "resolve_conj", "resolve_neg", "conj_physical")
def _same(step: Step, x: Tensor, **options: Any) -> Tensor:
    return x


@rule("detach")
def _detach(step: Step, x: Tensor) -> Tensor:
    return stop_gradient(x)


@rule("view.dtype")
def _bits(step: Step, x: Tensor, dtype: object) -> Tensor:
    return x.view(step.dtype)


@rule("_local_scalar_dense")
def _item(step: Step, x: Tensor) -> Tensor:
    """The one element as a Python number would be: with no gradient, and in 64 bits."""
    wide = dtypes.float64 if x.dtype in dtypes.FLOATS else dtypes.int64
    return stop_gradient(reshape(x, ())).astype(x.dtype).astype(wide)
