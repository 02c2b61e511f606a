"""The template parameters that stand for the dtypes of a kernel's tensors."""

from collections.abc import Container, Sequence

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.chips.data_types import cpp_type
from opwright.dtypes import DType
from opwright.ir.signature import Role

_STORED_AS_OTHERS = (dtypes.bool_, *dtypes.WIDE_UNSIGNED)


class Types:
    """Tensors whose dtypes are always the same share a parameter, and a scalar input has none.

    `first` has the first tensor of each parameter.
    """

    def __init__(self, interface: Interface) -> None:
        self._rows = interface.rows
        tensors = [tensor for tensor in interface.tensors if tensor.role is not Role.SCALAR]
        self._required = [tensor for tensor in tensors if not tensor.is_optional]
        in_order = dict.fromkeys([*self._required, *tensors])
        columns = {self._column(tensor): tensor for tensor in reversed(in_order)}
        self.first = [tensor for tensor in tensors if tensor in columns.values()]
        self._names = {self._column(t): "T" if len(columns) == 1 else f"T{cpp.pascal(t.variable)}" for t in self.first}
        self.arguments = ", ".join(self._names.values())
        self.parameters = ", ".join(f"typename {name}" for name in self._names.values())
        self.macros = ", ".join(f"DTYPE_{tensor.name.upper()}" for tensor in self.first)

    @property
    def columns(self) -> dict[str, list[DType]]:
        """Each parameter's dtype in each row, but for those of optional inputs, which are not always known."""
        required = (tensor for tensor in self.first if not tensor.is_optional)
        return {self._names[self._column(t)]: [row[t.source] for row in self._rows] for t in required}

    def element(self, tensor: Tensor) -> str:
        """What a tensor's elements are moved as."""
        name = self._names[self._column(tensor)]
        return f"Stored<{name}>" if any(row[tensor.source] in _STORED_AS_OTHERS for row in self._rows) else name

    def condition(self, rows: Sequence[Row], absent: Container[str]) -> str:
        """The C++ test that the parameters have the dtypes of one of `rows`."""
        tested = [tensor for tensor in self.first if tensor.source not in absent]
        tests = dict.fromkeys(
            " && ".join(f"std::is_same_v<{self._names[self._column(t)]}, {cpp_type(row[t.source])}>" for t in tested)
            for row in rows
        )
        return " || ".join(f"({test})" if len(tests) > 1 and len(tested) > 1 else test for test in tests)

    def _column(self, tensor: Tensor) -> tuple[object, ...]:
        """A tensor's dtype in each row.

        An optional input's dtype is not known when it is left out, so it stands for no other tensor's.
        """
        column = tuple(row[tensor.source] for row in self._rows)
        shared = not tensor.is_optional or column in map(self._column, self._required)
        return column if shared else (*column, tensor)
