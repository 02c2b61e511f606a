"""Emits an operator as an Ascend C project or as a Triton module, from a user's arguments."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opwright import dtypes
from opwright.backends.ascend import cpp, fixed_split
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.project import built_ins, folder, generated_names, package, torch_binding
from opwright.backends.ascend.project.contents import GRADIENT_FOLDER, LANGUAGES, Binding, Project
from opwright.backends.ascend.prototype import Prototype
from opwright.backends.ascend.rewrites import counts
from opwright.backends.ascend.traces import CallSpec
from opwright.backends.triton import module
from opwright.errors import ArgumentError, ArgumentTypeError, EmitError, brief, listing
from opwright.ir.program import Source
from opwright.ir.signature import AttributeValue, Signature, list_lengths
from opwright.runtime import arguments, arrays, prototypes, simulated

_LAYOUTS = {"in-tree": False, "standalone": True}


@dataclass(frozen=True)
class Emitted:
    projects: dict[Path, Project]  # by their folders
    paths: list[Path]


def emit(
    source: Source,
    path: str | os.PathLike[str],
    soc: str | Sequence[str],
    *,
    layout: str | None,
    matching: Prototype | str | os.PathLike[str] | None,
    attributes: Mapping[str, object],
    licence: str,
    force: bool,
    torch: bool,
    gradient: Source | None,
    language: str | None = None,
    calls: Sequence[Mapping[str, object]] = (),
    tuning: Mapping[str, object] | None = None,
    before_change: Callable[[Path], None] | None = None,
) -> Emitted:
    """The arguments are those of `Operator.emit`. `gradient` is the backward of the binding that `torch` asks for.

    `before_change` is as for `folder.write`.
    """
    signature = source.signature
    if layout is None:
        layout = "standalone" if fixed_split.is_chosen(signature.ascend) or torch else "in-tree"
    if (standalone := _LAYOUTS.get(str(layout).lower().replace("_", "-"))) is None:
        raise ArgumentError(f"layout is {brief(layout)}. Pass {listing(list(_LAYOUTS))}.")
    if torch and not standalone:
        raise ArgumentError(f"layout is {brief(layout)}, but the PyTorch binding needs standalone. Leave it out.")
    if language is None:
        language = "en" if standalone else "zh"
    language = _language(language)
    socs = list(soc) if isinstance(soc, list | tuple) and soc else [str(soc)]
    if isinstance(matching, str | os.PathLike):
        matching = prototypes.read(Path(matching), signature.op_type, socs[0], has_calls=bool(calls))
    if not isinstance(matching, Prototype | None) or not isinstance(licence, str):
        name, value = ("licence", licence) if isinstance(matching, Prototype | None) else ("prototype", matching)
        wanted = "its text" if name == "licence" else "an ow.Prototype, or the path of a file or a folder that has one"
        raise ArgumentTypeError(f"{name} is {brief(value)}. Pass {wanted}.")
    fixed = _fixed(signature, attributes)

    root, inner = Path(path).expanduser(), None
    matching, notes = matching or Prototype(), list[str]()
    specs = [each for call in calls for each in _call_specs(source, {**call, **attributes})]
    try:
        project = Project(_interface(source, matching, fixed, specs, notes), socs, standalone=standalone, tuning=tuning)
        if gradient:
            derived = torch_binding.gradient_prototype(project.lowered.interface, gradient)
            inner = Project(
                _interface(gradient, derived, fixed, seeded(source, gradient, specs), notes), socs, standalone=True
            )
        op_types = [each.lowered.interface.op_type for each in (project, inner) if each]
        if standalone:
            _check_shadowing(op_types, is_stated=bool(matching.op_type) or signature.stated_op_type)
        files = project.files(licence, Binding(project, inner) if torch else None, language)
    except EmitError as error:
        raise EmitError(f"{signature.name} cannot become Ascend C: {error}") from None
    projects = {root: project} | ({root / GRADIENT_FOLDER: inner} if inner else {})
    emitted = Emitted(projects, folder.write(root, files, force=force, before_change=before_change))
    for reason in project.lowered.interface.left_out:
        warnings.warn(f"{signature.name}'s project leaves out a combination of dtypes: {reason}", stacklevel=4)
    for note in dict.fromkeys(notes):
        warnings.warn(note, stacklevel=4)
    for op_type in filter(built_ins.has, op_types):
        warnings.warn(
            f"CANN has a built-in {op_type}, which installing this project would shadow. "
            "To keep both, give it another op type.",
            stacklevel=4,
        )
    return emitted


def emit_package(
    name: str,
    members: Sequence[tuple[Source, Sequence[Mapping[str, object]]]],
    path: Path,
    socs: Sequence[str],
    *,
    licence: str,
    force: bool,
    language: str,
    before_change: Callable[[Path], None],
) -> Emitted:
    """Each member is an operator with the calls that it is to serve."""
    name = package.checked_name(name)
    language = _language(language)
    root = path.expanduser()
    op_types = [cpp.snake(source.signature.op_type) for source, _ in members]
    names = [source.signature.name for source, _ in members]
    for own, op_type in zip(names, op_types, strict=True):
        if names.count(own) > 1 or op_types.count(op_type) > 1:
            raise ArgumentError(f"two operators of the package would be named {own}. Rename one, or leave it out.")
    projects, notes = list[Project](), list[str]()
    for source, calls in members:
        matching = Prototype(op_type=package.op_type_in(name, source.signature.op_type))
        try:
            specs = [each for call in calls for each in _call_specs(source, call)]
            projects.append(Project(_interface(source, matching, {}, specs, notes), socs, standalone=True))
            torch_binding.check(projects[-1].lowered.interface)
        except EmitError as error:
            raise EmitError(f"{source.signature.name} cannot be in a package: {error}") from None
        notes += [
            f"{source.signature.name} leaves out some dtypes: {why}" for why in projects[-1].lowered.interface.left_out
        ]
    if shadowed := [own for project in projects if built_ins.has(own := project.lowered.interface.op_type)]:
        raise ArgumentError(
            f"CANN has a built-in {shadowed[0]}, which the package would replace. Give it another name."
        )
    paths = folder.write(
        root, package.files(name, projects, licence, language), force=force, before_change=before_change
    )
    for note in dict.fromkeys(notes):
        warnings.warn(note, stacklevel=2)
    return Emitted({root / package.folder_of(project): project for project in projects}, paths)


def _language(spelling: object) -> str:
    language = str(spelling).lower().replace("_", "-").partition("-")[0]
    if language not in LANGUAGES:
        raise ArgumentError(f"language is {brief(spelling)}. Pass zh for Chinese, or en for English.")
    return language


def seeded(forward: Source, gradient: Source, calls: Sequence[CallSpec]) -> list[CallSpec]:
    """The gradient's calls, each of which also has a tensor like each float output."""
    found, seeds = [], [port.name for port in gradient.signature.ports[len(forward.signature.ports) :]]
    for call in calls:
        program = forward.trace(tuple(call.types.values()), call.statics, call.example)
        shapes = counts.shapes_at_capacity(program, dict(zip(call.types, call.example, strict=True)))
        stores = [store for store in program.stores if store.dtype in dtypes.FLOATS]
        types = {**call.types, **{seed: store.dtype for seed, store in zip(seeds, stores, strict=False)}}
        found.append(call._replace(types=types, example=(*call.example, *(shapes[store.shape] for store in stores))))
    return found


def _call_specs(source: Source, call: Mapping[str, Any]) -> Iterator[CallSpec]:
    """One for each member of the call's lists."""
    signature = source.signature
    lists = {port.name: call[port.name] for port in signature.ports if port.is_list}
    apart = list_lengths(port.name for port in signature.ports)  # the lists whose members are inputs of their own
    members_apart = {f"{name}.{place}": member for name in apart for place, member in enumerate(call.get(name) or ())}
    call = {name: value for name, value in call.items() if name not in apart} | members_apart
    for members in zip(*lists.values(), strict=False) if lists else [()]:
        values = arguments.bind(signature, (), {**call, **dict(zip(lists, members, strict=True))})
        yield simulated.call_spec(signature, values, arrays.inputs(signature, values))


def _interface(
    source: Source,
    matching: Prototype,
    fixed: Mapping[str, AttributeValue],
    calls: Sequence[CallSpec],
    notes: list[str],
) -> Interface:
    """One that CANN's build can generate code from. `notes` gains each way in which it departs from the definition."""
    interface = Interface(source, matching, fixed, calls)
    usable, renamed = generated_names.usable(interface, matching)
    if renamed:
        interface = Interface(source, usable, fixed, calls)
    for old, new in renamed.items():
        notes.append(f"CANN will know {old} as {new}, because that name would break the code that its build generates.")
    for name in list_lengths(tensor.source for tensor in interface.inputs):
        own = [tensor.name for tensor in interface.inputs if tensor.source.startswith(f"{name}.")]
        notes.append(f"CANN will know the list {name} as {listing(own, 'and')}, because the formula combines members.")
    for setting in interface.attributes:
        if not setting.is_required and not setting.declares_default:
            notes.append(
                f"CANN will require the attribute {setting.name}, because the code that its build generates would not "
                f"keep the default {brief(setting.default)}."
            )
    return interface


def _check_shadowing(op_types: Sequence[str], *, is_stated: bool) -> None:
    """For a package and then its gradient's. Who chooses to replace a built-in also replaces that one's gradient."""
    op_type, shadowed = op_types[0], list(filter(built_ins.has, op_types))
    if not shadowed or (is_stated and built_ins.has(op_type)):
        return
    on_purpose = f", or name {op_type} in the same way to replace the built-in" if built_ins.has(op_type) else ""
    raise ArgumentError(
        f"CANN has a built-in {shadowed[0]}, which this package would replace for every program once it is installed. "
        f"Give another op type, as with --op-type My{op_type} or op_type= in @operator or ow.Prototype{on_purpose}. "
        "Nothing was written."
    )


def triton_module(source: Source, types: Sequence[object], attributes: Mapping[str, object], licence: str) -> str:
    """The arguments are those of `Operator.triton`."""
    signature, rows = source.signature, []
    for entry in [types] if isinstance(types, str) else types:
        words = entry if isinstance(entry, list | tuple) else [entry] * len(signature.tensors)
        names = [str(dtypes.parse(word)) for word in words]
        rows += (found := [row for row in signature.dtypes if [dtype.name for dtype in row] == names])
        if not found:
            taken = listing([",".join(dict.fromkeys(dtype.name for dtype in row)) for row in signature.dtypes])
            raise ArgumentError(f"dtypes holds {brief(entry)}, but {signature.name} takes {taken}.")
    try:
        traces = signature.traces_to_emit({name: [value] for name, value in _fixed(signature, attributes).items()})
    except EmitError as error:
        raise EmitError(f"{signature.name} cannot become a Triton module: {error}") from None
    return module.standing_alone(source, rows or signature.off_cpu().dtypes, traces, licence)


def _fixed(signature: Signature, attributes: Mapping[str, object]) -> dict[str, AttributeValue]:
    static = {attribute.name: attribute for attribute in signature.attributes if attribute.static}
    if others := [name for name in attributes if name not in static]:
        raise ArgumentError(
            f"attributes: {others[0]!r} selects no kernel of {signature.name}, so it cannot be fixed. "
            + (f"Fix {listing(list(static))}." if static else "Leave it out.")
        )
    return {name: arguments.attribute(signature, static[name], value) for name, value in attributes.items()}
