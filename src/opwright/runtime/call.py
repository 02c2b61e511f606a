"""One call on the CPU, by the general path."""

from collections.abc import Mapping
from typing import Any

from opwright.backends.cpu import launch
from opwright.backends.cpu.placement import Layout
from opwright.dtypes import Array
from opwright.ir.program import Program
from opwright.ir.shapes import Dims
from opwright.runtime import arguments, arrays
from opwright.runtime.operands import Operands, as_count


class Call(Operands):
    """The operands of a call, and the CPU kernels that have been built for them."""

    def __init__(
        self, program: Program, values: Mapping[str, Any], inputs: Mapping[str, Array], out: Any, counts: Dims = ()
    ) -> None:
        super().__init__(program, values, inputs, out, counts)
        self.launch = launch.build(program, tuple(layouts_of(self).items()), self.aliases, counts)

    def run(self, numbers: Mapping[str, float]) -> Any:
        if requirement := self.launch.unmet(numbers):
            raise arguments.unmet(self.program.signature, requirement, numbers)
        return self.write(lambda: self.launch([arrays.address(array) for array in self.arrays.values()], numbers))


def layouts_of(operands: Operands) -> dict[str, Layout]:
    return {name: Layout(a.shape, a.strides, not a.dtype.isnative) for name, a in operands.arrays.items()}


def counts_of(
    program: Program, values: Mapping[str, Any], inputs: Mapping[str, Array], numbers: Mapping[str, float]
) -> Dims:
    """The lengths that depend on the data."""
    counts: Dims = ()
    for stage in program.counting:
        counts += (as_count(program, Call(stage, values, inputs, None, counts).run(numbers)),)
    return counts
