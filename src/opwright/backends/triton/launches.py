"""The lines of a launcher that allocate a plan's temporaries and launch its kernels."""

from collections.abc import Callable, Mapping, Sequence

from opwright import dtypes
from opwright.backends.triton import kernels
from opwright.backends.triton.host_program import HostLines
from opwright.dtypes import DType
from opwright.generated import Names
from opwright.ir.indexed import Data, InRange
from opwright.ir.node import Extent, Input, Node, Parameter, Position, Temporary, cast, stretched
from opwright.ir.program import Program, Store
from opwright.ir.routines import Contract, Order, Scan
from opwright.ir.symbols import Turns
from opwright.plan.accesses import Access, access_of, accesses_written, per_row_access
from opwright.plan.kernels import Blocks, Kernel, Phase, Plan, Write
from opwright.python_text import enclosed, one_line

LOOP_VARIABLES = ("turn", "row", "rows")


class Launches:
    """Adds a plan's launches to the lines of `host`. Whatever a loop needs is made before that loop."""

    def __init__(
        self,
        program: Program,
        host: HostLines,
        variables: Mapping[str, str],
        names: Names,
        define: Callable[[Kernel, Program], str],
    ) -> None:
        self._program = program
        self._host = host
        self._variables = variables
        self._names = names
        self._define = define
        self._first = variables[program.inputs[0].name]
        self._temporaries: dict[Node, str] = {}

    def add(self, plan: Plan) -> None:
        for repeats, span in plan.with_split_reductions().spans:
            if repeats:
                head = self._loop_head(repeats)
                body = [line for kernel in span for line in self._launch(kernel)]
                self._host.lines.extend(block(head, body))
            else:
                for kernel in span:
                    self._host.lines.extend(self._launch(kernel))

    def number(self, node: Parameter | Extent) -> str:
        if isinstance(node, Extent):
            return self._host.count(node.of, node.axes)
        name = self._variables[node.name]
        if any(port.name == node.name for port in self._program.signature.scalars):
            return f"*_number({name})"
        return f"float({name})" if node.dtype in dtypes.FLOATS else name

    def _loop_head(self, repeats: Turns | Blocks) -> str:
        if isinstance(repeats, Blocks):
            return f"for row, rows in {self._blocks(repeats)}:"
        turns = f"range({self._host.shape(repeats.count)}[0])"
        return f"for turn in {turns}[::-1]:" if repeats.is_reversed else f"for turn in {turns}:"

    def _blocks(self, blocks: Blocks) -> str:
        name = self._names.new("blocks")
        shape = self._host.shape
        words = shape(blocks.domain), blocks.axes, shape(blocks.local[0].shape), blocks.most_elements
        self._host.lines.append(f"{name} = _blocks({', '.join(map(str, words))})")
        for node in blocks.local:
            self._declare(node, f"_local({self._first}, {shape(node.shape)}, {_dtype(node.dtype)}, {name})")
        return name

    def _launch(self, kernel: Kernel) -> list[str]:
        if kernel.routine:
            return self._routine(kernel)
        if kernel.phases[0].stands_alone:
            return self._scatter(*kernel.writes)
        accesses = [access_of(node) for node in kernel.reads]
        for phase in kernel.phases:
            accesses += [per_row_access(kernel, w) if phase.per_row else access_of(w) for w in phase.writes]
        arguments = [self._define(kernel, self._program), self._domain(kernel)]
        if kernel.results:
            arguments.append(self._host.axes(kernel.domain, kernel.axes))
        arguments.append(self._tensors(accesses, kernel))
        if kernel.results:
            results = (per_row_access(kernel, r) if kernel.blocks else Access(r) for r in kernel.spilled)
            arguments.append(self._tensors(list(results), kernel))
        if numbers := list(map(self.number, kernels.numbers_of(kernel))):
            arguments.append(listed(numbers))
        if kernel.results and not kernel.holds_rows and not kernel.blocks:
            arguments.append(f"combine={self._define(kernels.combining(kernel), self._program)}")
        return call("_reduce" if kernel.results else "_map", arguments)

    def _scatter(self, write: Write) -> list[str]:
        assert write.offset
        values = write.offset, stretched(cast(write.value, write.dtype), write.shape)
        stored = [Temporary(value.dtype, value) for value in values]
        lines = self._launch(Kernel((Phase(write.shape, writes=tuple(map(Write, stored, values))),)))
        tensors = (self._tensor(Access(tensor)) for tensor in (write.target, *stored))
        return [*lines, *call("_scatter", [*tensors, one_line(write.op)])]

    def _routine(self, kernel: Kernel) -> list[str]:
        routine = kernel.routine
        assert routine
        accesses = [*map(access_of, routine.args), *accesses_written(kernel)]
        if isinstance(routine, Contract):
            summed = self._host.axes(kernel.domain, kernel.axes)
            adds = f"not set({summed}).isdisjoint({kernel.row_axes})" if kernel.blocks else "False"
            return call("_contract", [self._domain(kernel), summed, self._tensors(accesses, kernel), adds])
        *args, result = map(self._tensor, accesses)
        if isinstance(routine, Scan):
            return call("_scan", [*args, result, one_line(routine.op), str(routine.axis), str(routine.is_reversed)])
        if isinstance(routine, Order):
            return call("_order", [*args, result, str(routine.is_descending)])
        assert isinstance(routine, InRange)
        length = self.number(routine.axis)
        least = f"-{length}" if routine.counts_from_end else "0"
        return call("_check_indices", [listed(args), result, least, length, one_line(routine.complaint)])

    def _domain(self, kernel: Kernel) -> str:
        whole = self._host.shape(kernel.domain)
        return f"_narrowed({whole}, {kernel.row_axes}, rows)" if kernel.blocks else whole

    def _tensors(self, accesses: Sequence[Access], kernel: Kernel) -> str:
        texts = []
        for access in accesses:
            text = self._tensor(access)
            is_bare = access.is_table or (isinstance(access.tensor, Position) and not access.views)
            if kernel.blocks and access.tensor not in kernel.blocks.local and not is_bare:
                text = f"_from_row({text}, {self._host.shape(kernel.domain)}, {kernel.row_axes}, row)"
            texts.append(text)
        return listed(texts)

    def _tensor(self, access: Access) -> str:
        tensor = access.tensor
        if isinstance(tensor, Input | Store):
            text = self._variables[tensor.name]
        elif isinstance(tensor, Position):
            text = f"_positions({self._host.shape(tensor.of)}, {self._host.axes(tensor.of, tensor.axes)})"
            if access.views:  # a view would lose where it begins
                text = self._declare(tensor, f"_numbered({text}, {self._first})")
        elif isinstance(tensor, Data):
            words = f'"{tensor.content.hex()}", {_dtype(tensor.dtype)}, {tensor.dims}, {self._first}.device'
            text = self._declare(tensor, f"_constant({words})")
        else:
            shape = self._host.shape(tensor.shape)
            text = self._declare(tensor, f"{self._first}.new_empty({shape}, dtype={_dtype(tensor.dtype)})")
        for view in access.views:
            text = self._host.seen(text, view)
        return f"_table({text})" if access.is_table else text

    def _declare(self, tensor: Node, value: str) -> str:
        if tensor not in self._temporaries:
            self._temporaries[tensor] = self._names.new(kernels.title_of(tensor, self._program.origins))
            self._host.lines.append(f"{self._temporaries[tensor]} = {value}")
        return self._temporaries[tensor]


def call(function: str, words: Sequence[str]) -> list[str]:
    return enclosed(f"{function}(", words, ")", indent=8).replace("\n" + " " * 8, "\n").splitlines()


def block(head: str, body: Sequence[str]) -> list[str]:
    return [head, *(f"    {line}" for line in body)]


def listed(words: Sequence[str]) -> str:
    return f"[{', '.join(words)}]"


def _dtype(dtype: DType) -> str:
    return f"torch.{dtype.name}"
