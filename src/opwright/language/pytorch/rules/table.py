"""The table of rules. A rule takes a `Step`, and then the operator's arguments as tensors and scalars of the language.

Its results get PyTorch's dtypes and ranks afterwards. It may give `NotImplemented`, to leave a call to a decomposition.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from opwright.dtypes import DType
from opwright.ir import nesting
from opwright.language.promotion import retyped
from opwright.language.tensor import Tensor, typed
from opwright.language.views import reshape
from opwright.runtime import torch_tensors

Rule: TypeAlias = Callable[..., Any]

RULES: dict[str, Rule] = {}  # by an operator's name, or by that and an overload's, as in "max.dim"


@dataclass(frozen=True)
class Step:
    """A call as PyTorch sees it. To compare one of its lengths is to assume the outcome for the whole trace."""

    result: Any
    args: Sequence[Any]
    scalar: Callable[[Any], Any]  # from one of its numbers to ours
    is_for_all_lengths: bool  # the trace cannot be repeated for another call, so it should assume little

    @property
    def dtype(self) -> DType:
        """The dtype of the first result."""
        return torch_tensors.checked_dtype("a result", nesting.leaves(self.result)[0])

    @property
    def shape(self) -> list[Any]:
        """The shape of the first result."""
        return list(map(self.scalar, nesting.leaves(self.result)[0].shape))

    def promoted(self, value: Any) -> Any:
        """A tensor in the result's dtype. A Python number stays as it is, and so keeps its digits."""
        return as_dtype(value, self.dtype) if isinstance(value, Tensor) else value


def rule(*names: str) -> Callable[[Rule], Rule]:
    def enter(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return enter


def as_dtype(value: Any, dtype: DType) -> Tensor:
    return Tensor(retyped(typed(value), dtype))


def with_an_axis(x: Tensor) -> Tensor:
    """`x` with at least one axis, since PyTorch lets a call name an axis of a 0-D tensor."""
    return x if x.ndim else reshape(x, 1)


def along(axis: int, rank: int, item: Any) -> tuple[Any, ...]:
    """The key that has `item` for one axis."""
    return (*[slice(None)] * (axis % rank), item, ...)
