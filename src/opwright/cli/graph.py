"""`opwright graph`."""

import contextlib
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from opwright.cli import files, operators, settings
from opwright.errors import ArgumentError
from opwright.graph import Graph
from opwright.language.operator import Operator

_LONGEST_STEM = 60  # in characters, which leaves room in a file's name even if each takes four bytes


def graph(
    model: Annotated[Path, typer.Argument(help="An ONNX file, or a ge_onnx or ge_proto dump.")],
    inputs: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=FILE.npy...", help="Each input and variable, or NAME=NUMBER.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUTDIR", help="The folder for the results.")
    ] = None,
    on: Annotated[str, typer.Option(metavar="BACKEND", help=operators.BACK_END_HELP)] = "cpu",
    ops: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.py", help="A file of your own operators. May be repeated.")
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Show the types, and what is fused.")] = False,
    fuse: Annotated[bool, typer.Option(help="Whether nodes may share a kernel.")] = True,
) -> None:
    """Run a graph, and write each output, variable and updated input to OUTDIR."""
    if output is None and not show:
        raise ArgumentError("there is nothing to do. Pass -o OUTDIR to run the graph, or --show to see its kernels.")
    guard, own = files.Guard(), list[Operator]()
    for path in dict.fromkeys(ops or []):
        own += operators.in_file(path, "an --ops file", guard).values()
    with operators.users_errors(), operators.warnings_shown():
        loaded = operators.load_graph(model, own, guard, fuse=fuse)
        names = [*loaded._model.inputs, *loaded._model.variables]
        given = settings.pairs(inputs or [], names, "an input", model)
        values = {name: _read(name, text, guard) for name, text in given.items()}
        if output is None:
            _show(loaded, values or None)
            return
        updated = loaded._updated(values)
        state = [*updated, *loaded._model.variables]
        labels = [*loaded.outputs, *state]
        paths = [output / f"{stem}.npy" for stem in _stems(labels)]
        written = loaded._written(values)
        for path, value in zip(paths, [*loaded._model.outputs.values(), *state], strict=True):
            guard.writes("-o", path, updates=value if value in written else None)
        if show:
            _show(loaded, values)
        results = [*loaded.run(values | updated, on=on).values(), *updated.values()]
    files.save_tensors(paths, [*results, *(loaded.variables[name] for name in loaded._model.variables)], labels)


def _read(name: str, text: str, guard: files.Guard) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return files.read_tensor(name, text, guard)


def _stems(names: Sequence[str]) -> list[str]:
    """A plain file name for each, which differs from the others on any file system. Plain names come first."""
    plain = [re.sub(r"[^\w.-]+", "_", name)[-_LONGEST_STEM:].lstrip("._-") or "output" for name in names]
    stems, counts = list(plain), dict[str, int]()
    for place in sorted(range(len(names)), key=lambda place: plain[place] != names[place]):
        while stems[place].casefold() in counts:
            key = plain[place].casefold()
            counts[key] += 1
            stems[place] = f"{plain[place]}_{counts[key]}"
        counts[stems[place].casefold()] = 1
    return stems


def _show(loaded: Graph, values: Mapping[str, Any] | None) -> None:
    types, groups = loaded.infer(values), loaded.groups(values)
    for kind, names in [("input", loaded.inputs), ("variable", loaded._model.variables)]:
        for name in names:
            print(f"{kind} {name!r}: {types[name]}")
    for name, value in loaded._model.outputs.items():
        print(f"output {name!r}: {types[value]}")
    unit = "group" if any(group._has_ranks for group in groups) else "kernel"
    print(f"{len(loaded._matches):,} nodes run as {len(groups):,} {unit if len(groups) == 1 else f'{unit}s'}.")
    for group in groups:
        print(f"\n{group.name}: {', '.join(map(repr, group.nodes))}")
        print(textwrap.indent(group.source, "    "), end="")
