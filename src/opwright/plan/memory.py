"""What the fuser knows of where the tensors of one call lie."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Protocol

from opwright.ir.node import Input, Position
from opwright.ir.program import Store
from opwright.ir.shapes import Dims, NeedsCopyError, Shapes, Strided, dense_strides
from opwright.plan.accesses import Access


class Placing(Protocol):
    """What the passes that place reshapes and routines' arguments need to know about memory."""

    def is_view(self, access: Access) -> bool: ...

    def is_dense(self, access: Access) -> bool: ...


@dataclass(frozen=True)
class Memory:
    """The strides of one call's tensors. Temporaries are in C order."""

    shapes: Shapes
    strides: Mapping[str, Dims]  # of the call's own tensors
    in_bytes: bool = False  # or else strides count elements
    swapped: Container[str] = ()  # the tensors whose bytes are not in this machine's order
    is_slower_than_doubles: bool = False  # a product of a few rows waits for memory even if it is summed in float64

    def seen(self, access: Access) -> Strided:
        """Where the elements of `access` lie. It raises `NeedsCopyError` if no strides express that."""
        tensor = access.tensor
        dims = self.shapes[tensor.shape]
        if isinstance(tensor, Position):
            whole = self.shapes.positions(tensor.of, tensor.axes)
        elif isinstance(tensor, Input | Store):
            whole = Strided(dims, self.strides[tensor.name])
        else:
            whole = Strided(dims, dense_strides(dims, 1))
        return self.shapes.seen(whole, access.views)

    def is_view(self, access: Access) -> bool:
        try:
            self.seen(access)
        except NeedsCopyError:
            return False
        return True

    def is_plain(self, access: Access) -> bool:
        """Whether code can load the tensor's elements as they are."""
        tensor = access.tensor
        if isinstance(tensor, Input | Store):
            return tensor.name not in self.swapped
        return not isinstance(tensor, Position)

    def is_dense(self, access: Access) -> bool:
        """Whether the tensor is plain, and its elements lie end to end in C order."""
        if not self.is_plain(access):
            return False
        dims, strides, _ = self.seen(access)
        unit = access.tensor.dtype.itemsize if self.in_bytes and isinstance(access.tensor, Input | Store) else 1
        axes = zip(dims, strides, dense_strides(dims, unit), strict=True)
        return 0 in dims or all(length == 1 or stride == dense for length, stride, dense in axes)
