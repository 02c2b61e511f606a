"""Several operators as one standalone project, with one installer and one wheel."""

import keyword
import re
import sys
from collections.abc import Sequence

from opwright.backends.ascend import cpp
from opwright.backends.ascend.project import formatting, licence
from opwright.backends.ascend.project.contents import Project
from opwright.backends.ascend.project.rendering import render
from opwright.backends.ascend.project.torch_binding import function_name
from opwright.errors import ArgumentError, brief

# cann-bench's evaluator installs a submission, and then looks for it under this vendor's name.
_VENDORS = {"cann_bench": "custom_ops"}
_TAKEN = {"build", "dist", "operators", "setup", "setuptools", "torch", "torch_npu", *sys.stdlib_module_names}


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z](_?[a-z0-9]){0,31}", name) or keyword.iskeyword(name) or name in _TAKEN:
        raise ArgumentError(
            f"the package's name is {brief(name)}. Give one of up to 32 small letters, digits and single underscores, "
            "which neither Python nor the project's build has a use for."
        )
    return name


def op_type_in(package: str, own: str) -> str:
    """An operator's op type in a package. With the package's name in front, it replaces no built-in."""
    return cpp.pascal(package) + own


def folder_of(project: Project) -> str:
    return f"operators/{project.lowered.interface.name}"


def files(name: str, projects: Sequence[Project], header: str, language: str) -> dict[str, str]:
    """The files of a package, in which each operator's folder is also a project of its own."""
    interfaces = [project.lowered.interface for project in projects]
    lines = licence.lines_of(header)
    functions = [function_name(interface.signature.name) for interface in interfaces]
    context = {
        "package": name,
        "name": name,
        "first_release": projects[0].first_release,
        "folders": {f"{folder_of(project)}/": project.lowered.interface for project in projects},
        "vendor": _VENDORS.get(name, name),
        "socs": projects[0].socs,
        "interfaces": interfaces,
        "functions": dict(zip(functions, interfaces, strict=True)),
    }
    paths = {f"package/{part}": part for part in ("build.sh", "setup.py", "README.md")}
    paths |= {"cmake/standalone.cmake": "CMakeLists.txt", "package/__init__.py": f"{name}/__init__.py"}
    own = {path: render(template, context) for template, path in paths.items()}
    inner: dict[str, str] = {}
    for project, function in zip(projects, functions, strict=True):
        source, module = project.binding_in(name, function)
        own |= {f"{folder_of(project)}/torch_ops/binding.cpp": source, f"{name}/_{function}_op.py": module}
        inner |= {f"{folder_of(project)}/{path}": text for path, text in project.files(header, None, language).items()}
    return formatting.formatted({path: licence.headed(path, text, lines) for path, text in own.items()}) | inner
