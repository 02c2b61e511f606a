"""One call on the CPU, by the general path."""

from collections.abc import Mapping
from typing import Any

from opwright.backends import cpu
from opwright.dtypes import Array
from opwright.ir.program import Program
from opwright.runtime import aliasing, arguments, arrays
from opwright.runtime.operands import Operands


class Call(Operands):
    """A call that has its kernel."""

    def __init__(self, program: Program, values: Mapping[str, Any], inputs: Mapping[str, Array], out: Any) -> None:
        super().__init__(program, values, inputs, out)
        layouts = {
            name: cpu.Layout(array.shape, array.strides, not array.dtype.isnative, name in self._also_read)
            for name, array in self.arrays.items()
        }
        self.kernel = cpu.build(program, tuple(layouts.items()))

    def run(self, numbers: Mapping[str, float]) -> Any:
        if requirement := self.kernel.unmet(numbers):
            raise arguments.unmet(self.program.signature, requirement, numbers)
        return self.write(lambda: self.kernel([arrays.address(array) for array in self.arrays.values()], numbers))

    def may_coincide(self, written: str, other: str) -> bool:
        """Whether the kernel would also be right if an `out` began at the address of an input that is only read."""
        planned_for = written in self._also_read or self.program.is_elementwise
        return (
            planned_for
            and self._may_share(written, other)
            and aliasing.same_layout(*(self.arrays[n] for n in (written, other)))
        )
