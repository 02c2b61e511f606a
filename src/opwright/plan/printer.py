"""A plan as text: its program, and what each kernel reads, does and writes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from opwright.ir.indexed import Table
from opwright.ir.node import Input, Node, Position
from opwright.ir.printer import Printer
from opwright.ir.program import Store
from opwright.ir.shapes import Shapes, Strided, broadcast_strides, dense_strides
from opwright.plan.accesses import access_of
from opwright.plan.axes import by_stride, merged
from opwright.plan.kernels import Kernel, Phase, Plan, Write


class PlanPrinter:
    def __init__(
        self, plan: Plan, shapes: Shapes, layouts: Mapping[str, Strided], notes: Mapping[Node, str] | None = None
    ) -> None:
        """`layouts` are in elements, and a tensor that has none is dense. `notes` follow some reductions."""
        self._plan = plan
        self._shapes = shapes
        self._layouts = layouts
        self._notes = notes or {}
        self._printer = Printer(plan.program, shapes)

    def text(self, remarks: Callable[[Kernel], Sequence[str]]) -> str:
        """`remarks` say how a back end runs a kernel."""
        lines = ["program", *(f"  {line}" for line in self._printer.lines())]
        for number, kernel in enumerate(self._plan.kernels, 1):
            lines += ["", f"kernel {number} of {len(self._plan.kernels)}: {self._kind(kernel)}"]
            if kernel.repeats:
                lines[-1] += ", for each block of rows" if kernel.blocks else ", in each turn of a loop"
            lines += [f"  {line}" for line in (*self._body(kernel), *remarks(kernel))]
        return "\n".join(lines)

    def _kind(self, kernel: Kernel) -> str:
        dims = self._printer.dims(kernel.domain)
        if kernel.routine:
            return self._printer.expression(kernel.routine)
        if not kernel.results:
            return f"a {'scatter' if kernel.phases[0].stands_alone else 'map'} over {dims}"
        return f"rows of {dims}, along the axes {list(self._shapes.axes(kernel.domain, kernel.axes))}"

    def _body(self, kernel: Kernel) -> Iterator[str]:
        for node in kernel.reads:
            if not isinstance(access_of(node).tensor, Position):
                yield f"reads {self._operand(node, kernel)}"
        if kernel.results:
            for number, phase in enumerate(kernel.phases, 1):
                yield f"phase {number}{', once for each row' if phase.per_row else ''}: {self._work(phase)}"
        for phase in kernel.phases:
            covers_domain = not phase.per_row and not phase.stands_alone
            for write in phase.writes:
                yield f"writes {self._operand(write, kernel if covers_domain else None)}"
        yield from (f"writes {self._operand(result, None)}" for result in kernel.spilled)

    def _work(self, phase: Phase) -> str:
        names = self._printer.names
        reductions = [
            f"{names[node]} = {self._printer.expression(node)}{self._notes.get(node, '')}" for node in phase.reductions
        ]
        writes = [f"{self._name(write.target)} = {names[write.value]}" for write in phase.writes]
        return "; ".join(reductions + writes)

    def _operand(self, operand: Node | Write, kernel: Kernel | None) -> str:
        access = access_of(operand)
        tensor = access.tensor
        dims = self._shapes[tensor.shape]
        is_given = isinstance(tensor, Input | Store)
        whole = self._layouts.get(self._name(tensor)) if is_given else None
        seen = self._shapes.seen(whole or Strided(dims, dense_strides(dims, 1)), access.views)
        own = tuple(
            length if stride else min(length, 1) for length, stride in zip(seen.dims, seen.strides, strict=True)
        )
        kinds = ["dense" if _is_dense(seen._replace(dims=own)) else "strided"]
        if kernel and not isinstance(operand, Table) and math.prod(own) < math.prod(self._shapes[kernel.domain]):
            kinds.append("broadcast")
        title = self._name(tensor) if is_given else f"the temporary {self._name(tensor)}"
        if access.views:
            title = f"a view of {title}"
        return f"{title}: {tensor.dtype.name}{list(seen.dims)}, {' and '.join(kinds)}"

    def _name(self, tensor: Node | Store) -> str:
        return tensor.name if isinstance(tensor, Store) else self._printer.names[tensor]


def _is_dense(tensor: Strided) -> bool:
    """Whether the elements lie end to end in some order of the axes."""
    strides = broadcast_strides(tensor, len(tensor.dims))
    axes = merged(tensor.dims, [strides], by_stride(tensor.dims, strides))
    return 0 in tensor.dims or [steps for _, steps in axes] in ([], [(1,)])
