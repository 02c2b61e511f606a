"""Emits an operator as an Ascend C project or as a Triton module, from a user's arguments."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from opwright import dtypes
from opwright.ascend import folder, prototype, torch_binding
from opwright.ascend.interface import Interface
from opwright.ascend.project import GRADIENT_FOLDER, Binding, Project
from opwright.ascend.prototype import Prototype
from opwright.errors import ArgumentError, ArgumentTypeError, EmitError, brief, listing
from opwright.gpu import module
from opwright.ir.program import Source
from opwright.ir.signature import AttributeValue, Signature
from opwright.runtime import arguments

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
    before_change: Callable[[Path], None] | None = None,
) -> Emitted:
    """The arguments are those of `Operator.emit`. `gradient` is the backward of the binding that `torch` asks for.

    `before_change` is as for `folder.write`.
    """
    signature = source.signature
    if layout is None:
        layout = "standalone" if signature.ascend.fixed_split or torch else "in-tree"
    if (standalone := _LAYOUTS.get(str(layout).lower().replace("_", "-"))) is None:
        raise ArgumentError(f"layout is {brief(layout)}. Pass {listing(list(_LAYOUTS))}.")
    if torch and not standalone:
        raise ArgumentError(f"layout is {brief(layout)}, but the PyTorch binding needs standalone. Leave it out.")
    if isinstance(matching, str | os.PathLike):
        matching = prototype.read(Path(matching), signature.op_type)
    if not isinstance(matching, Prototype | None) or not isinstance(licence, str):
        name, value = ("licence", licence) if isinstance(matching, Prototype | None) else ("prototype", matching)
        wanted = "its text" if name == "licence" else "an ow.Prototype, or the path of a msopgen JSON file"
        raise ArgumentTypeError(f"{name} is {brief(value)}. Pass {wanted}.")
    fixed = _fixed(signature, attributes)
    socs = list(soc) if isinstance(soc, list | tuple) and soc else [str(soc)]

    root, inner = Path(path).expanduser(), None
    try:
        project = Project(Interface(source, matching or Prototype(), fixed), socs, standalone=standalone)
        if gradient:
            derived = torch_binding.gradient_prototype(project.plan.interface, gradient)
            inner = Project(Interface(gradient, derived, fixed), socs, standalone=True)
        files = project.files(licence, Binding(project, inner) if torch else None)
    except EmitError as error:
        raise EmitError(f"{signature.name} cannot become Ascend C: {error}") from None
    projects = {root: project} | ({root / GRADIENT_FOLDER: inner} if inner else {})
    emitted = Emitted(projects, folder.write(root, files, force=force, before_change=before_change))
    for reason in project.plan.interface.left_out:
        warnings.warn(f"{signature.name}'s project leaves out a combination of dtypes: {reason}", stacklevel=4)
    for op_type in (each.plan.interface.op_type for each in projects.values()):
        if op_type in _built_in_types():
            warnings.warn(
                f"CANN has a built-in {op_type}, which installing this project would shadow. "
                "To keep both, give it another op type.",
                stacklevel=4,
            )
    return emitted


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


def _built_in_types() -> set[str]:
    lines = resources.files("opwright.ascend").joinpath("built_in_types.txt").read_text().splitlines()
    return {word for line in lines if not line.startswith("#") for word in line.split()}
