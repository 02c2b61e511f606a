"""`opwright emit`."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from opwright.backends.ascend.project import licence
from opwright.backends.ascend.prototype import Prototype
from opwright.check import case_files
from opwright.chips import CHIPS
from opwright.cli import emit_package, emitted_calls, files, operators, progress, settings
from opwright.dtypes import FLOATS
from opwright.errors import ArgumentError, listing
from opwright.language.operator import Operator
from opwright.plan import host
from opwright.runtime import prototypes

_FOR_PACKAGES = ("--soc", "--language", "--simulate", "--cases", "--package")


def emit(
    ops: Annotated[list[str], typer.Argument(metavar="OP...", help=f"{operators.OP_HELP} Several need --package.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The project's folder, or the Triton file.")
    ] = None,
    soc: Annotated[list[str] | None, typer.Option(help=f"{listing(list(CHIPS))}. May be repeated.")] = None,
    triton: Annotated[bool, typer.Option("--triton", help="Write a Triton module instead.")] = False,
    layout: Annotated[str | None, typer.Option(metavar="in-tree|standalone", help="How it is built.")] = None,
    prototype_file: Annotated[
        Path | None,
        typer.Option(
            "--prototype", metavar="PATH", help="A msopgen JSON file, a proto.yaml or an operator's folder to match."
        ),
    ] = None,
    op_type: Annotated[str | None, typer.Option(help="Another op type.")] = None,
    dtypes: Annotated[
        list[str] | None,
        typer.Option("--dtypes", metavar="DTYPE[,DTYPE...]", help="One combination of dtypes. May be repeated."),
    ] = None,
    attr: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Emit only this value of an attribute.")
    ] = None,
    cases_files: Annotated[
        list[Path] | None,
        typer.Option(
            "--cases", metavar="FILE", help="Serve the dtypes, ranks and attributes of these cases. One for each OP."
        ),
    ] = None,
    package: Annotated[
        str | None, typer.Option(metavar="NAME", help="Make one project and one wheel of all the operators.")
    ] = None,
    call: Annotated[
        list[str] | None,
        typer.Option(
            metavar="'NAME=VALUE...'", help="The same for one call, as 'x=float32:8x16 k=3'. May be repeated."
        ),
    ] = None,
    aclnn: Annotated[
        list[str] | None, typer.Option(metavar="inplace|scalar", help="A further aclnn form. May be repeated.")
    ] = None,
    licence_file: Annotated[
        Path | None, typer.Option("--licence", "--license", metavar="FILE", help="A header for each source file.")
    ] = None,
    language: Annotated[
        str | None, typer.Option(metavar="zh|en", help="Of the README and the aclnn page. In-tree the default is zh.")
    ] = None,
    grad: Annotated[bool, typer.Option("--grad", help="Emit the operator's gradient instead.")] = False,
    torch: Annotated[bool, typer.Option("--torch", help="Add a torch_npu binding, forward and backward.")] = False,
    wrt: Annotated[
        list[str] | None, typer.Option(metavar="INPUT", help="An input to differentiate by. May be repeated.")
    ] = None,
    tuning: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A choice that `tune` has found. May be repeated.")
    ] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Then try every kernel in the simulator.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that you have changed.")] = False,
) -> None:
    """Write an operator as a complete Ascend C project, or as a Triton module that stands alone."""
    for_ascend = {
        "--soc": soc,
        "--layout": layout,
        "--prototype": prototype_file,
        "--op-type": op_type,
        "--language": language,
        "--torch": torch,
        "--simulate": simulate,
        "--cases": cases_files,
        "--package": package,
        "--call": call,
        "--aclnn": aclnn,
        "--tuning": tuning,
    }
    if triton and (given := _given(for_ascend)):
        raise ArgumentError(f"--triton does not go with {listing(given)}, which is for Ascend C. Leave one out.")
    if not triton and not (soc and output):
        raise ArgumentError("an Ascend C project needs --soc SOC and -o DIR. Pass both, or --triton for a GPU.")
    guard = files.Guard()
    if prototype_file:
        guard.reads("the --prototype file", prototype_file.rglob("*") if prototype_file.is_dir() else [prototype_file])
    if licence_file:
        guard.reads("the --licence file", [licence_file])
    guard.reads("the --cases file", cases_files or [])
    if cases_files and len(cases_files) != len(ops):
        raise ArgumentError(
            f"there are {len(cases_files)} --cases for {len(ops)} operators. Give one for each, in order."
        )
    if package is not None:
        assert output and soc
        own = {flag: value for flag, value in for_ascend.items() if flag not in _FOR_PACKAGES}
        if given := _given(own | {"--dtypes": dtypes, "--attr": attr, "--grad": grad, "--wrt": wrt}):
            fix = "Give --cases for each operator instead." if call else "Leave one out."
            raise ArgumentError(f"--package does not go with {listing(given)}. {fix}")
        header = _read_licence(licence_file) if licence_file else ""
        options = {"licence": header, "force": force, "language": language or "en"}
        passed = emit_package.emit(package, ops, cases_files, output, _words(soc), guard, options, simulates=simulate)
        raise typer.Exit(0 if passed else 1)
    if len(ops) > 1:
        raise ArgumentError(f"{len(ops)} operators are named, and a project holds one. Add --package NAME.")
    op, cases = ops[0], cases_files[0] if cases_files else None
    listed = case_files.read(cases) if cases else case_files.CaseFile([])
    found = operators.find_any(op, guard, listed.numbers | settings.names_in(attr))
    names = _words(wrt or [])
    with operators.users_errors(), progress.working("tracing"):
        served = emitted_calls.served_cases(found, listed, call or [], attr or [], guard) if cases or call else []
        calls = emitted_calls.arguments_of(served)
        operator = found._for_calls(calls)
    if names and not (grad or torch):
        raise ArgumentError(f"--wrt is {listing(names, 'and')}, but no gradient is emitted. Add --grad or --torch.")
    if grad and operator._signature.has_lists:
        raise ArgumentError("--grad takes no operator on lists. Write the gradient as an operator, and emit that.")
    if grad:
        with operators.users_errors():
            gradient = operator.gradient(*names)
            calls = [own | _seeds(operator, gradient, own) for own in calls]
        operator, names = gradient, []
    rows = [words[0] if len(words) == 1 else tuple(words) for words in (text.split(",") for text in dtypes or [])]
    fixed = settings.attributes(operator._signature, attr or [])
    header = _read_licence(licence_file) if licence_file else ""
    if triton:
        with operators.users_errors():
            text = operator.triton(dtypes=rows, attributes=fixed, licence=header)
        _save_module(text, output or Path(), operator._signature.name, guard, force=force)
        return
    assert output and soc
    with operators.users_errors(), operators.warnings_shown(), progress.working("writing the project"):
        matching = Prototype()
        if prototype_file:
            matching = prototypes.read(
                prototype_file, op_type or operator.op_type, _words(soc)[0], has_calls=bool(calls)
            )
        matching = replace(
            matching, op_type=op_type or matching.op_type, dtypes=rows or matching.dtypes, aclnn=_words(aclnn or [])
        )
        emitted = operator._emit(
            output,
            _words(soc),
            layout=layout,
            matching=matching,
            attributes=fixed,
            licence=header,
            force=force,
            language=language,
            calls=calls,
            tuning={name: value for name, _, value in (word.partition("=") for word in _words(tuning or []))},
            torch=names or torch,
            before_change=functools.partial(guard.writes, "-o"),
        )
    for folder, project in emitted.projects.items():
        count = sum(path.is_relative_to(folder) for path in emitted.paths)
        typer.echo(f"{folder}: {project.lowered.interface.op_type} for {listing(project.socs, 'and')}, {count} files")

    if simulate:
        root = output.expanduser()
        if cases and not grad:
            passed = emitted_calls.passes_cases(found, emitted.projects[root], root, served, listed)
        else:
            passed = emitted_calls.passes_trials(emitted.projects, root)
        raise typer.Exit(0 if passed else 1)


def _given(options: Mapping[str, object]) -> list[str]:
    return [flag for flag, value in options.items() if value]


def _seeds(forward: Operator, gradient: Operator, call: Mapping[str, Any]) -> dict[str, Any]:
    """A tensor like each float output of the call."""
    program, own = forward._dispatcher.program((), call), len(forward._signature.ports)
    shapes = host.run(program, {tensor.name: call[tensor.name].shape for tensor in program.inputs})
    stores = (store for store in program.stores if store.dtype in FLOATS)
    blanks = (np.broadcast_to(np.zeros((), store.dtype), shapes[store.shape]) for store in stores)
    return {port.name: blank for port, blank in zip(gradient._signature.ports[own:], blanks, strict=False)}


def _save_module(text: str, output: Path, name: str, guard: files.Guard, *, force: bool) -> None:
    """`output` is the file if it ends in .py, and otherwise its folder."""
    path = (output if output.suffix.lower() == ".py" else output / f"{name}_triton.py").expanduser()
    guard.writes("-o", path)
    if not force and path.is_file() and path.read_bytes() != text.encode():
        raise ArgumentError(f"{path} exists, and has other content. Pass --force to overwrite it, or another -o.")
    files.save_text(path, text)
    typer.echo(f"{path}: {name} for Triton, {len(text.splitlines()):,} lines")


def _words(texts: list[str]) -> list[str]:
    return [word for text in texts for word in text.replace(",", " ").split()]


def _read_licence(path: Path) -> str:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            return file.read(licence.MOST_CHARACTERS + 1)
    except OSError as error:
        raise ArgumentError(f"--licence: cannot read {path}: {error.strerror}. Give the path of a text file.") from None
    except UnicodeDecodeError:
        raise ArgumentError(f"--licence: {path} is not UTF-8 text. Save it as UTF-8.") from None
