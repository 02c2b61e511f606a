"""The text of a Triton kernel."""

import copy
import keyword
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opwright import dtypes
from opwright.backends.triton.expressions import Functions, Lines, number, type_of
from opwright.generated import Names
from opwright.ir.indexed import Table
from opwright.ir.node import Extent, Input, Join, Node, Parameter, Position, Reduce, cast
from opwright.ir.printer import REDUCTIONS
from opwright.ir.program import Origin, Store
from opwright.ir.walks import TENSORS, beneath, walk
from opwright.plan.kernels import Kernel, Phase, Write

_RESERVED = """tl triton float range len BLOCK INDEX ROWS COLUMNS count sizes index mask row column rows columns
row_sizes column_sizes trips parts part first program"""
_SUFFIXES = "_ptr", "_strides", "_row_strides", "_column_strides", "_row", "_tile"
_RESULT_TITLES = {"add": "total", "maximum": "largest", "minimum": "smallest"}


@dataclass(frozen=True)
class Text:
    """A kernel without its name. It takes its tensors, then any spilled results, and then `numbers_of` the kernel."""

    parameters: tuple[str, ...]
    unspecialised: tuple[str, ...]
    body: tuple[str, ...]

    def named(self, name: str) -> str:
        options = f"(do_not_specialize={list(self.unspecialised)})".replace("'", '"') if self.unspecialised else ""
        head = "".join(f"    {line},\n" for line in self.parameters)
        return f"@triton.jit{options}\ndef {name}(\n{head}):\n" + textwrap.indent("\n".join(self.body), "    ")


def numbers_of(kernel: Kernel) -> list[Parameter | Extent]:
    nodes = walk((root for phase in kernel.phases for root in phase.roots), stop=TENSORS)
    return [node for node in nodes if isinstance(node, Parameter | Extent)]


def title_of(tensor: Node | Store | Write, origins: Mapping[Node, Origin]) -> str:
    """What to call a tensor."""
    if isinstance(tensor, Write):
        return title_of(tensor.target, origins)
    if isinstance(tensor, Store | Input):
        return tensor.name
    origin = origins.get(tensor)
    if origin and origin.variable:
        return origin.variable
    under, _ = beneath(tensor)
    if under is not tensor:
        return f"{title_of(under, origins)}_part"
    if isinstance(tensor, Reduce):
        return _RESULT_TITLES[tensor.op]
    if isinstance(tensor, Position):
        return "position"
    return "joined" if isinstance(tensor, Join) else "kept"


def combining(kernel: Kernel) -> Kernel:
    """The kernel that joins the results of the parts of each row."""
    parts = [Input(result.dtype, f"partial {place}", "partial") for place, result in enumerate(kernel.spilled)]
    results = tuple(Reduce(r.dtype, r.op, part, (1,), False) for r, part in zip(kernel.spilled, parts, strict=True))
    return Kernel((Phase(parts[0].shape, (1,), results),), results)


def _is_update(write: Write) -> bool:
    return isinstance(write.target, Store) and write.target.in_place


class Writer:
    def __init__(
        self,
        kernel: Kernel,
        functions: Functions,
        origins: Mapping[Node, Origin],
        scalars: Sequence[str],
        *,
        quick: bool,
    ) -> None:
        """`scalars` name the numbers that may lie on the device."""
        self._kernel = kernel
        self._functions = functions
        self._origins = origins
        self._quick = quick
        self._names = Names([*keyword.kwlist, *_RESERVED.split()])
        self._reads = {node: self._new(title_of(node, origins)) for node in kernel.reads}
        self._writes = {
            write: self._new(title_of(write, origins) + ("_new" if _is_update(write) else ""))
            for write in kernel.writes
        }
        self._held = {result: self._new(title_of(result, origins)) for result in kernel.results}
        self._numbers = {node: self._new(getattr(node, "name", "size")) for node in numbers_of(kernel)}
        self._scalars = [node for node in self._numbers if isinstance(node, Parameter) and node.name in scalars]

    def text(self) -> Text:
        endings = ["ptr", "row_strides", "column_strides"] if self._kernel.results else ["ptr", "strides"]
        lines = [", ".join(f"{name}_{e}" for e in endings) for name in (*self._reads.values(), *self._writes.values())]
        lines += [f"{self._held[result]}_ptr" for result in self._kernel.spilled]
        start = []
        for node, name in self._numbers.items():
            wide = "tl.float64" if node.dtype in dtypes.FLOATS else "tl.int64"
            if node in self._scalars:
                lines.append(f"{name}: {wide}, {name}_ptr")
                value = f"_scalar({name}, {name}_ptr, "
            else:
                lines.append(f"{name}: {wide}")
                value = f"tl.full((), {name}, "
            if node.dtype == dtypes.bfloat16:  # Triton's interpreter makes one only from a float32
                start.append(f"{name} = {value}tl.float32).to(tl.bfloat16)")
            else:
                start.append(f"{name} = {value}{type_of(node.dtype)})")
        integers = tuple(name for node, name in self._numbers.items() if node.dtype not in dtypes.FLOATS)
        if not self._kernel.results:
            lines.append("count, sizes, BLOCK: tl.constexpr, INDEX: tl.constexpr")
            start += ["index = tl.program_id(0).to(INDEX) * BLOCK + tl.arange(0, BLOCK)", "mask = index < count"]
            return Text(tuple(lines), integers, (*start, *self._phase(self._kernel.phases[0])))
        lines.append("rows, columns, row_sizes, column_sizes, trips, parts")
        lines.append("ROWS: tl.constexpr, COLUMNS: tl.constexpr, INDEX: tl.constexpr")
        return Text(tuple(lines), integers, (*start, *self._along_rows()))

    def _along_rows(self) -> list[str]:
        lines = [
            "program = tl.program_id(0).to(INDEX)",
            "row, part = program // parts * ROWS + tl.arange(0, ROWS)[:, None], program % parts",
            "first = part * trips * COLUMNS + tl.arange(0, COLUMNS)[None, :]",
        ]
        operands: list[tuple[Node | Write, str]] = [*self._reads.items(), *self._writes.items()]
        for tensor, name in operands:
            if tensor.shape or isinstance(tensor, Write):
                start = "" if isinstance(tensor, Position) else f"{name}_ptr + "
                lines.append(f"{name}_row = {start}_offset(row, row_sizes, {name}_row_strides)")
        for phase in self._kernel.phases:
            if phase.per_row:
                lines += ["", *self._phase(phase)]
                continue
            lines.append("")
            lines += [self._start_tile(result) for result in phase.reductions]
            lines += ["column = first", "for _ in range(trips):"]
            loop = ["mask = (row < rows) & (column < columns)", *self._phase(phase), "column += COLUMNS"]
            lines += [f"    {line}" for line in loop]
            lines += [f"{self._held[result]} = {self._reduce_tile(result)}" for result in phase.reductions]
        spilled = (self._held[result] for result in self._kernel.spilled)
        return lines + [f"tl.store({name}_ptr + row * parts + part, {name}, row < rows)" for name in spilled]

    def _phase(self, phase: Phase) -> list[str]:
        """All that a phase reads is loaded before anything is stored."""
        loads, loaded = self._loads(phase)
        given: dict[Node, str] = dict([*self._numbers.items(), *self._held.items(), *loaded.items()])
        values = list(phase.roots)
        # A store rounds a float32 to its tensor's 16 bits by itself, so that one text serves both such dtypes.
        for place, store in enumerate(phase.writes, len(phase.reductions)):
            if not (values[place].dtype == dtypes.float32 and store.dtype in dtypes.HALVES):
                values[place] = cast(values[place], store.dtype)
        lines = Lines(self._functions, copy.deepcopy(self._names), quick=self._quick)
        texts = iter(lines.values(values, given, lambda node: getattr(self._origins.get(node), "variable", None)))
        ending = [self._accumulate(result, next(texts)) for result in phase.reductions]
        for name in (self._writes[write] for write in phase.writes):
            address, mask = (f"{name}_row", "row < rows") if phase.per_row else (self._address(name), "mask")
            ending.append(f"tl.store({address}, {next(texts)}, {mask})")
        return [*loads, *lines.statements, *ending]

    def _loads(self, phase: Phase) -> tuple[list[str], dict[Node, str]]:
        """The lines that load what a phase reads, and the variable that then holds each value."""
        needed = set(walk(phase.roots, stop=TENSORS))
        lines = []
        variables: dict[Node, str] = {}
        for node, name in self._reads.items():
            if node not in needed:
                continue
            if isinstance(node, Table):
                variables[node] = f"{name}_ptr"
                continue
            if isinstance(node, Position):
                value = f"({self._address(name, pointer=False)}).to(tl.int64)"
            elif node.shape:
                value = f"tl.load({self._address(name)}, mask)"
            else:
                value = f"tl.load({name}_ptr)"
            wide = cast(node, dtypes.widened(node.dtype))
            users = (user for user in needed if node in user.sources)
            if wide is not node and node not in phase.roots and all(user is wide for user in users):
                lines.append(f"{name} = {value}.to(tl.float32)")
                variables[wide] = name
            else:
                lines.append(f"{name} = {value}")
                variables[node] = name
        return lines, variables

    def _address(self, name: str, *, pointer: bool = True) -> str:
        if self._kernel.results:
            return f"{name}_row + _offset(column, column_sizes, {name}_column_strides)"
        offset = f"_offset(index, sizes, {name}_strides)"
        return f"{name}_ptr + {offset}" if pointer else offset

    def _start_tile(self, result: Reduce) -> str:
        identity = number(result.identity, result.dtype)
        return f"{self._held[result]}_tile = tl.full((ROWS, COLUMNS), {identity}, {type_of(result.dtype)})"

    def _accumulate(self, result: Reduce, term: str) -> str:
        tile = f"{self._held[result]}_tile"
        if result.op == "add":
            return f"{tile} += tl.where(mask, {term}, 0)"
        return f"{tile} = tl.where(mask, tl.{result.op}({tile}, {term}, tl.PropagateNan.ALL), {tile})"

    def _reduce_tile(self, result: Reduce) -> str:
        tile = f"{self._held[result]}_tile"
        text = f"tl.{REDUCTIONS[result.op]}({tile}, 1, keep_dims=True)"
        if result.dtype not in dtypes.FLOATS:
            return f"{text}.to({type_of(result.dtype)})"
        return text if result.op == "add" else f"_keeping_nan({text}, {tile})"

    def _new(self, title: str) -> str:
        return self._names.new(title, _SUFFIXES)
