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
from opwright.ir.program import Origin, Store
from opwright.ir.walks import TENSORS, beneath, walk
from opwright.plan.kernels import Kernel, Phase, Write

_OWN = """tl triton float range len BLOCK INDEX ROWS COLUMNS count sizes index mask row column rows columns row_sizes
column_sizes trips parts part first program"""
_SUFFIXES = "_ptr", "_strides", "_row_strides", "_column_strides", "_row", "_tile"
_RESULT_TITLES = {"add": "total", "maximum": "largest", "minimum": "smallest"}


@dataclass(frozen=True)
class Text:
    """A kernel but for its name. It takes `tensors`, then any spilled results, then `numbers`."""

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
    if (origin := origins.get(tensor)) and origin.variable:
        return origin.variable
    if (under := beneath(tensor)[0]) is not tensor:
        return f"{title_of(under, origins)}_part"
    if isinstance(tensor, Reduce):
        return _RESULT_TITLES[tensor.op]
    return "position" if isinstance(tensor, Position) else "joined" if isinstance(tensor, Join) else "kept"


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
        self._kernel, self._functions, self._origins, self._quick = kernel, functions, origins, quick
        self._names = Names([*keyword.kwlist, *_OWN.split()])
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
            lines.append(f"{name}: {wide}" + f", {name}_ptr" * (node in self._scalars))
            value = f"_scalar({name}, {name}_ptr, " if node in self._scalars else f"tl.full((), {name}, "
            if node.dtype == dtypes.bfloat16:  # Triton's interpreter makes one only from a float32
                start.append(f"{name} = {value}tl.float32).to(tl.bfloat16)")
            else:
                start.append(f"{name} = {value}{type_of(node.dtype)})")
        whole = tuple(name for node, name in self._numbers.items() if node.dtype not in dtypes.FLOATS)
        if not self._kernel.results:
            lines.append("count, sizes, BLOCK: tl.constexpr, INDEX: tl.constexpr")
            start += ["index = tl.program_id(0).to(INDEX) * BLOCK + tl.arange(0, BLOCK)", "mask = index < count"]
            return Text(tuple(lines), whole, (*start, *self._phase(self._kernel.phases[0])))
        lines.append("rows, columns, row_sizes, column_sizes, trips, parts")
        lines.append("ROWS: tl.constexpr, COLUMNS: tl.constexpr, INDEX: tl.constexpr")
        return Text(tuple(lines), whole, (*start, *self._along_rows()))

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
            lines += [
                "",
                *(self._begun(result) for result in phase.reductions),
                "column = first",
                "for _ in range(trips):",
            ]
            loop = ["mask = (row < rows) & (column < columns)", *self._phase(phase), "column += COLUMNS"]
            lines += [f"    {line}" for line in loop]
            lines += [f"{self._held[result]} = {self._finished(result)}" for result in phase.reductions]
        spilled = (self._held[result] for result in self._kernel.spilled)
        return lines + [f"tl.store({name}_ptr + row * parts + part, {name}, row < rows)" for name in spilled]

    def _phase(self, phase: Phase) -> list[str]:
        """All that a phase reads is loaded before anything is stored."""
        needed = set(walk(phase.roots, stop=TENSORS))
        given: dict[Node, str] = dict([*self._numbers.items(), *self._held.items()])
        values, loads = list(phase.roots), []
        for node, name in ((node, name) for node, name in self._reads.items() if node in needed):
            if isinstance(node, Table):
                given[node] = f"{name}_ptr"
                continue
            if isinstance(node, Position):
                loads.append(f"{name} = ({self._place(name, pointer=False)}).to(tl.int64)")
            else:
                loads.append(
                    f"{name} = tl.load({self._place(name)}, mask)" if node.shape else f"{name} = tl.load({name}_ptr)"
                )
            wide = cast(node, dtypes.widened(node.dtype))
            if wide is not node and node not in values and all(n is wide for n in needed if node in n.sources):
                loads[-1], node = f"{loads[-1]}.to(tl.float32)", wide
            given[node] = name
        # A store rounds a float32 to its tensor's 16 bits by itself, so that one text serves both such dtypes.
        for place, store in enumerate(phase.writes, len(phase.reductions)):
            if not (values[place].dtype == dtypes.float32 and store.dtype in dtypes.HALVES):
                values[place] = cast(values[place], store.dtype)
        lines = Lines(self._functions, copy.deepcopy(self._names), quick=self._quick)
        texts = iter(lines.values(values, given, lambda node: getattr(self._origins.get(node), "variable", None)))
        ending = [self._gathered(result, next(texts)) for result in phase.reductions]
        for name in (self._writes[write] for write in phase.writes):
            address, mask = (f"{name}_row", "row < rows") if phase.per_row else (self._place(name), "mask")
            ending.append(f"tl.store({address}, {next(texts)}, {mask})")
        return [*loads, *lines.statements, *ending]

    def _place(self, name: str, *, pointer: bool = True) -> str:
        if self._kernel.results:
            return f"{name}_row + _offset(column, column_sizes, {name}_column_strides)"
        return f"{name}_ptr + " * pointer + f"_offset(index, sizes, {name}_strides)"

    def _begun(self, result: Reduce) -> str:
        identity = number(result.identity, result.dtype)
        return f"{self._held[result]}_tile = tl.full((ROWS, COLUMNS), {identity}, {type_of(result.dtype)})"

    def _gathered(self, result: Reduce, term: str) -> str:
        tile = f"{self._held[result]}_tile"
        if result.op == "add":
            return f"{tile} += tl.where(mask, {term}, 0)"
        return f"{tile} = tl.where(mask, tl.{result.op}({tile}, {term}, tl.PropagateNan.ALL), {tile})"

    def _finished(self, result: Reduce) -> str:
        tile = f"{self._held[result]}_tile"
        text = f"tl.{'sum' if result.op == 'add' else result.op[:3]}({tile}, 1, keep_dims=True)"
        if result.dtype not in dtypes.FLOATS:
            return f"{text}.to({type_of(result.dtype)})"
        return text if result.op == "add" else f"_keeping_nan({text}, {tile})"

    def _new(self, title: str) -> str:
        return self._names.new(title, _SUFFIXES)
