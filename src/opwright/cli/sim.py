"""`opwright sim`."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn

import typer

from opwright import chips
from opwright.check import sarif
from opwright.check.cases import Case, members_of, parse_given
from opwright.cli import building, files, progress, settings
from opwright.errors import ArgumentError, listing
from opwright.sim import Finding, Result, Simulator, run_program
from opwright.sim.build import sources
from opwright.sim.run import direct
from opwright.sim.run.process import Outcome

_FORMAT_VERSION = 1


class _Reports(NamedTuple):
    json: Path | None
    trace: Path | None
    sarif: Path | None
    target: Path  # the folder or the program


def sim(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR|FILE", help="An operator's folder, or a direct-launch program.")
    ],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=INPUT...",
            help="Each input: a file, or a recipe as `check` prints it. For a program, its further sources.",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUTDIR", help="The folder for the results.")
    ] = None,
    soc: Annotated[str, typer.Option(help=f"{listing(list(chips.CHIPS))}.")] = "ascend910b",
    attr: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An attribute. May be repeated.")] = None,
    json_file: Annotated[
        Path | None, typer.Option("--json", metavar="FILE", help="Also write the findings here.")
    ] = None,
    sarif_file: building.Sarif = None,
    example: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run this aclnn example of the operator.")
    ] = None,
    op_type: Annotated[str | None, typer.Option(help="Which operator, if the folder defines several.")] = None,
    libraries: building.Libraries = None,
    defines: building.Defines = None,
    formats: building.Formats = None,
    arg: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="An argument for a program. May be repeated.")
    ] = None,
    cores: Annotated[int | None, typer.Option(help="The number of vector cores, if your card's differs.")] = None,
    ub_bytes: Annotated[int | None, typer.Option(help="The size of each core's unified buffer.")] = None,
    auto_sync: Annotated[bool, typer.Option(help="Take the vendor compiler's synchronisation as given.")] = True,
    timeout: Annotated[float, typer.Option(help="Seconds that the kernel may take.")] = 120,
    gdb: Annotated[bool, typer.Option("--gdb", help="Run the kernel in gdb.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of the inputs that recipes make.")] = 0,
    tiling: Annotated[
        bool, typer.Option("--tiling", help="Also print the tiling data, and what each core reads and writes.")
    ] = False,
    timed: Annotated[bool, typer.Option("--time", help="Also predict the time on a card.")] = False,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the predicted timeline, for Perfetto.")
    ] = None,
) -> None:
    """Simulate an Ascend C operator, and report what would go wrong on a card. This runs the folder's code."""
    card: dict[str, Any] = {"cores": cores, "ub_bytes": ub_bytes, "auto_sync": auto_sync}
    libraries = libraries or []
    card |= {"libraries": libraries, "defines": building.macros(defines)}
    is_program = folder.is_file() or folder.suffix in direct.SUFFIXES
    soc, reports = chips.chip(soc).name, _Reports(json_file, trace, sarif_file, folder.expanduser())
    options: dict[str, Any] = {"timeout": timeout, "gdb": gdb, "timed": timed or bool(trace)}
    guard = files.Guard()
    guard.writes("--json", json_file)
    guard.writes("--trace", trace)
    guard.writes("--sarif", sarif_file)
    program = [folder, *(Path(word) for word in inputs or [] if is_program and word.endswith(direct.SUFFIXES))]
    used = sources.of_program(program, libraries) if is_program else sources.of_folder(folder, libraries)
    guard.reads(f"a source of {folder}", used)
    if arg and not is_program:
        raise ArgumentError(f"--arg is for a direct-launch program, and {folder} is none. Leave it out.")
    if example:
        guard.reads("a source of --example", sources.of_example(example, folder, libraries))
    if not (example or is_program):
        simulator = Simulator(folder, soc, op_type=op_type, **card)
        simulator = simulator.in_formats(_pairs(simulator, formats or []))
        tensors = _tensors(simulator, inputs or [], seed, guard)
        _call(simulator, soc, tensors, attr or [], output, reports, options | {"division": tiling}, guard)

    if len(inputs or []) >= len(program) or output or attr or tiling or seed or formats:
        raise ArgumentError(
            f"{example or folder} makes its own calls. Leave out the inputs, -o, --attr, --format, --seed and --tiling."
        )
    if example and (gdb or options["timed"]):
        raise ArgumentError("--gdb, --time and --trace serve one call. Pass inputs instead of --example.")
    with _simulating(has_debugger=gdb):
        if example:
            outcome = Simulator(folder, soc, op_type=op_type, **card).run_example(example, timeout=timeout)
        else:
            outcome = run_program(program, soc, arguments=arg or [], **options, **card)
    _report_program(example or folder, soc, outcome, reports)


def _simulating(*, has_debugger: bool) -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext() if has_debugger else progress.working("building and simulating")


def _report_program(file: Path, soc: str, outcome: Outcome, reports: _Reports) -> NoReturn:
    _show(outcome.printed, outcome.findings)
    ending = "stopped early" if outcome.status is None else f"exit status {outcome.status}"
    title, facts = f"{file.name} on a simulated {soc}, {ending}", {"soc": soc, "status": outcome.status}
    _conclude(title, outcome, facts, reports, failed_program=file if outcome.status else None)


def _call(
    simulator: Simulator,
    soc: str,
    tensors: dict[str, Any],
    attr: list[str],
    output: Path | None,
    reports: _Reports,
    options: dict[str, Any],
    guard: files.Guard,
) -> NoReturn:
    """Runs an operator on the tensors and attributes of the command line."""
    definition = simulator._definition
    if soc not in simulator.declared_socs:
        typer.echo(
            f"note: {definition.op_type} is declared for {listing(simulator.declared_socs, 'and')}, not for {soc}.",
            err=True,
        )
    kinds = {attribute.name: attribute.type for attribute in definition.attributes}
    texts = settings.pairs(attr, kinds, "an attribute", definition.op_type)
    names = definition.tensors(tensors).names
    paths = [output / f"{name}.npy" for p in definition.outputs for name in p.names(names)] if output else []
    for path in paths:
        guard.writes("-o", path, updates=path.stem)  # a tensor of an output's name is updated, or only gives its shape

    with _simulating(has_debugger=options["gdb"]):
        result = simulator.run(tensors, {name: _value(kinds[name], text) for name, text in texts.items()}, **options)

    if result.division:
        typer.echo(f"tiling key {result.tiling_key}\n{result.division}\n")
    _show(result.printed, result.findings)
    for name in result.changed:
        typer.echo(f"note: the kernel writes to the input {name}, which is no output.", err=True)
    if paths and result.outputs:
        files.save_tensors(paths, list(result.outputs.values()))
    facts = {"soc": soc, "op_type": definition.op_type, "blocks": result.blocks, "tiling_key": result.tiling_key}
    if result.division:
        facts["division"] = result.division.record()
    _conclude(f"{definition.op_type} on a simulated {soc}, {result.blocks} blocks", result, facts, reports)


def _show(printed: str, findings: list[Finding]) -> None:
    typer.echo(printed + "".join(f"{finding}\n\n" for finding in findings), nl=False)


def _conclude(
    title: str, run: Result | Outcome, facts: dict[str, Any], reports: _Reports, *, failed_program: Path | None = None
) -> NoReturn:
    findings = run.findings
    if run.timing:
        typer.echo(str(run.timing))
        facts["timing"] = run.timing.record()
        if reports.trace:
            files.save_text(reports.trace, json.dumps(run.timing.trace()))
    if reports.json:
        records = [dataclasses.asdict(finding) | {"fix": finding.fix} for finding in findings]
        files.save_json(reports.json, {"version": _FORMAT_VERSION, "simulated": True, **facts, "findings": records})
    if reports.sarif:
        files.save_json(reports.sarif, sarif.of_run(findings, reports.target, failed_program))
    typer.echo(f"{title}: {len(findings) or 'no'} {'finding' if len(findings) == 1 else 'findings'}")
    raise typer.Exit(1 if findings or failed_program else 0)


def _pairs(simulator: Simulator, words: list[str]) -> dict[str, str]:
    definition = simulator._definition
    names = dict.fromkeys(p.name for p in (*definition.inputs, *definition.outputs))
    return settings.pairs(words, names, "a tensor", definition.op_type)


def _tensors(simulator: Simulator, inputs: list[str], seed: int, guard: files.Guard) -> dict[str, Any]:
    def tensor(name: str, text: str) -> Any:
        given = parse_given(name, text)
        return files.read_tensor(name, text, guard) if given is None else Case("", {name: given}).tensors(seed)[name]

    tensors: dict[str, Any] = {}
    for name, text in _pairs(simulator, inputs).items():
        if name not in simulator._definition.lists:
            tensors[name] = tensor(name, text)
        elif text.isdecimal():
            tensors[name] = int(text)
        else:
            tensors[name] = [tensor(*member) for member in members_of(name, text).items()]
    return tensors


def _value(kind: str, text: str) -> Any:
    if kind.startswith("list_"):
        return [_value(kind.removeprefix("list_"), item) for item in text.strip("[]()").replace(",", " ").split()]
    return settings.typed({"bool": bool, "int": int, "float": float}.get(kind, str), text)
