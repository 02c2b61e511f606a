"""Builds and runs an operator's host code: its definition, its inference and its tiling."""

import json
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from opwright.chips import Chip
from opwright.errors import ArgumentError
from opwright.sim.build import compiler_errors, cpp_text, kernel, toolchain
from opwright.sim.build import folder as layout
from opwright.sim.build.errors import BuildError, CallError
from opwright.sim.build.source_trees import SourceTrees
from opwright.sim.build.toolchain import CompilerError, Unit
from opwright.sim.definition import UNDEFINED, Definition, Parameter, Tensors
from opwright.sim.run import process

_RUNTIME = toolchain.runtime("host_runtime.cpp", "host_shapes.cpp", "host_main.cpp", "legacy_library.cpp")
_KEY_DECLARATION = re.compile(r"^\s*ASCENDC_TPL_ARGS_DECL\b", re.MULTILINE)
_SECONDS = 20


def definitions_in(folder: Path, chip: Chip) -> list[dict[str, Any]]:
    """Each `OpDef` of an operator's folder. Only the sources that have one are built."""
    sources = [path for path in layout.host_sources(folder, chip) if b"OP_ADD" in path.read_bytes()]
    return Host(SourceTrees(folder.resolve(), (), None), chip, only=sources).definitions if sources else []


class Host:
    """An operator's host code, built as a program.

    With `in_graph`, it has the sources in `op_graph` too, and leaves the outputs' dtypes to inference as GE does.
    The units in `meanwhile` are compiled alongside, for a later program. `only` replaces the folder's sources.
    """

    def __init__(
        self,
        trees: SourceTrees,
        chip: Chip,
        meanwhile: Sequence[Unit] = (),
        *,
        in_graph: bool = False,
        only: Sequence[Path] = (),
    ) -> None:
        self._trees = trees
        self._chip = chip
        self._in_graph = in_graph
        # An absent input has an index in the generated aclnn functions, and none in GE or in an operator's own layer.
        self._closes_gaps = in_graph or layout.has_own_launcher(trees.folder)
        sources = layout.host_sources(trees.folder, chip)
        if in_graph:
            sources += sorted(trees.folder.glob("op_graph/*_infer.cpp"))
        self.units = [self._unit(path) for path in only or sources]
        self._program = self._linked(meanwhile)
        self.definitions = self._described()

    def record_of(self, op_type: str) -> dict[str, Any]:
        return next(record for record in self.definitions if record["op_type"] == op_type)

    def find_tiling(self, op_type: str) -> None:
        """If the operator's folder registers no tiling function, adds the sources of another folder that does."""
        if self.record_of(op_type)["is_tiled"]:
            return
        if sources := self._trees.registering_sources(op_type, self._chip):
            self.units += [unit for unit in map(self._unit, sources) if unit not in self.units]
            self._program = self._linked(())
            self.definitions = self._described()

    def learn_keys(self, entry: Path) -> None:
        """Takes the declaration of the template keys from the kernel's header, if the host's sources include none."""
        if any(map(_key_headers, self.units)):
            return
        if headers := _key_headers(kernel.listing_unit(entry, self._chip, {}, self._trees.search(entry))):
            header = max(headers, key=lambda path: path.parent.name in self._chip.folders)
            self.units.append(self._unit(header))
            self._program = toolchain.program([_RUNTIME, *self.units])

    def plan(
        self,
        definition: Definition,
        tensors: Tensors,
        rows: Sequence[Mapping[str, int]],
        attributes: Sequence[bytes],
        scratch: Path,
        on_device: bool,
        *,
        settled: bool = False,
    ) -> dict[str, Any]:
        """Runs inference and tiling, and leaves `tiling.bin`. Each given tensor is in `scratch` as NAME.tensor.

        The answer has its outputs by name. With `settled`, the outputs' dtypes come from `rows` in a graph too.
        """
        chip = self._chip
        lines = [f"{chip.figures} {int(on_device)} {int(self._closes_gaps)}"]
        lines += _tensor_lines(definition, tensors, rows, infers_dtypes=self._in_graph and not settled)
        for number, (attribute, value) in enumerate(zip(definition.attributes, attributes, strict=True)):
            (scratch / f"{number}.attribute").write_bytes(value + bytes(8))
            count = len(value) // (8 if attribute.type == "list_int" else 4)
            lines.append(f"{'list' if attribute.type.startswith('list_') else 'attribute'} {number}.attribute {count}")
        (scratch / "call.txt").write_text("\n".join(lines))

        answer: dict[str, Any] = self._ask(scratch, definition.op_type)
        if answer["failed"] == "ambiguous":  # nothing infers the dtypes, so take the first combination
            return self.plan(definition, tensors, rows[:1], attributes, scratch, on_device, settled=True)
        if answer["failed"] == "untiled":
            raise BuildError(
                f"{definition.op_type} has no tiling function for {chip.name}. "
                f"Register one with IMPL_OP_OPTILING({definition.op_type}), or check the soc."
            )
        if answer["failed"] == "unsupported":
            raise CallError(
                f"{definition.op_type}: for these arguments its tiling calls {answer['errors'][0]}, "
                "which is unsupported by the simulator."
            )
        if answer["failed"]:
            log = "".join(f"\n  {line}" for line in answer["errors"])
            raise ArgumentError(
                f"{definition.op_type}: its host code fails in {answer['failed']} for these arguments.{log}"
            )
        names = [name for p in definition.outputs for name in p.names(tensors.names)]
        return answer | {"outputs": dict(zip(names, answer["outputs"], strict=True))}

    def _linked(self, meanwhile: Sequence[Unit]) -> bytes:
        """Links the program, adding sources from the trees around the operator until every symbol is defined."""
        while True:
            try:
                return toolchain.program([_RUNTIME, *self.units], meanwhile)
            except CompilerError as error:
                if not (symbols := compiler_errors.undefined_symbols(error.log)):
                    raise
                headers = {path for unit in self.units for path in unit.sources()}
                found = map(self._unit, self._trees.defining_sources(symbols, headers, self._chip))
                if not (more := [unit for unit in found if unit not in self.units]):
                    raise
                self.units += more

    def _described(self) -> list[dict[str, Any]]:
        with tempfile.TemporaryDirectory() as scratch:
            return list(self._ask(Path(scratch)))

    def _unit(self, source: Path) -> Unit:
        return Unit(toolchain.include(source), (), self._trees.search(source), '#include "opwright/host/host.h"\n')

    def _ask(self, scratch: Path, *arguments: str) -> Any:
        try:
            done = process.run(
                [process.install(self._program, scratch / "host"), *arguments],
                cwd=scratch,
                capture_output=True,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise CallError(f"the operator's host code did not end in {_SECONDS} s. Check its loops.") from None
        if done.returncode:
            cause = signal.strsignal(-done.returncode) if done.returncode < 0 else f"exit status {done.returncode}"
            raise CallError(
                f"the operator's host code crashed ({cause}). Check its divisions and pointers for these arguments."
            )
        return json.loads((scratch / "answer.json").read_text(errors="replace"))


def _tensor_lines(
    definition: Definition, tensors: Tensors, rows: Sequence[Mapping[str, int]], *, infers_dtypes: bool
) -> Iterator[str]:
    """The lines of `call.txt` for the inputs and outputs, as `ReadCall` in `host_main.cpp` reads them."""
    shapes = {name: known.shape for each in (tensors.arrays, tensors.expected) for name, known in each.items()}
    # An output starts in the first input's shape, for operators whose callers, not their inference, set it.
    leading = next((p.names(shapes) for p in definition.inputs if p.names(shapes)[0] in shapes), [""])
    for side, parameters in (("input", definition.inputs), ("output", definition.outputs)):
        for p in parameters:
            dtype = UNDEFINED if infers_dtypes and side == "output" else _agreed_dtype(p, rows)
            for place, name in enumerate(p.names(tensors.names)):
                shape = shapes.get(name, shapes.get(leading[place % len(leading)], ()))
                is_present = side == "output" or name in shapes
                yield _line(side, f"{name}.tensor", place, int(is_present), dtype, p.format, len(shape), *shape)
                if p.original and is_present:
                    yield _line("original", side, p.original.format, len(p.original.shape), *p.original.shape)
                if name in tensors.expected:
                    yield _line("expected", name)


def _agreed_dtype(parameter: Parameter, rows: Sequence[Mapping[str, int]]) -> int:
    """The dtype that all the combinations give a parameter, or UNDEFINED if they differ."""
    dtypes = {row[parameter.name] for row in rows}
    return dtypes.pop() if len(dtypes) == 1 else UNDEFINED


def _line(*words: object) -> str:
    return " ".join(map(str, words))


def _key_headers(unit: Unit) -> list[Path]:
    return [path for path in unit.sources() if _KEY_DECLARATION.search(cpp_text.read(path))]
