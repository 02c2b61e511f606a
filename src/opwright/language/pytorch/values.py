"""The value that each of PyTorch's tensors has in the language, as views of it are taken and it is updated in place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from opwright.errors import TraceError
from opwright.ir.symbols import Indexing
from opwright.language.creation import arange
from opwright.language.marks import differentiated_as
from opwright.language.tensor import Tensor
from opwright.language.trace import mistake
from opwright.language.views import ravel, reshape


@dataclass(eq=False)
class Slot:
    """One tensor. If it is a view, `shown` gives its value from that of `whole`."""

    value: Tensor | TraceError  # the error is raised if the value is ever needed, as that of a random fill may not be
    whole: "Slot | None" = None
    shown: Callable[[Tensor], Tensor] = lambda whole: whole
    kind: Literal["part", "reshaped", "detached"] = "part"
    version: int = 0  # of the root, at which `value` held
    before_error: Tensor | None = None

    @property
    def root(self) -> "Slot":
        return self.whole.root if self.whole else self

    def read(self) -> Tensor:
        if self.whole and (self.version != self.root.version or isinstance(self.value, TraceError)):
            self.value = self.shown(self.whole.read())
            self.version = self.root.version
        if isinstance(self.value, TraceError):
            raise self.value
        return self.value

    def write(self, value: Tensor | TraceError) -> None:
        if not self.whole:
            self.before_error = self.value if isinstance(self.value, Tensor) else self.before_error
            self.value = value
            self.version = self.version + 1
        elif isinstance(value, TraceError):
            self.root.write(value)
        elif self.kind == "detached":  # autograd does not see the update
            self.whole.write(differentiated_as(value, self.whole.read()))
        elif self.kind == "reshaped":
            self.whole.write(reshape(value, self.whole.read().shape))
        else:
            self.whole.write(self._with_part(+self.whole.read(), value))

    def _with_part(self, whole: Tensor, value: Tensor) -> Tensor:
        part = link = self.shown(whole)
        if part._value.dtype != whole._value.dtype:
            raise mistake("from_torch cannot update a tensor through a view of another dtype.", "Assign a new tensor.")
        while isinstance(link._view, Indexing) and link._whole is not None:
            link = link._whole
        if link is whole:
            part[...] = value
            return +whole
        flat = +ravel(whole)
        flat[self.shown(reshape(arange(whole.size), whole.shape))] = value
        return +reshape(flat, whole.shape)
