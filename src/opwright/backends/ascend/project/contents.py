"""The files of an operator's project, as text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from opwright import chips
from opwright.backends.ascend import cpp, fixed_split
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.project import binary_config, formatting, licence, packaging_context, torch_binding
from opwright.backends.ascend.project.context import context_of
from opwright.backends.ascend.project.rendering import render
from opwright.backends.ascend.tuning import tuning_from
from opwright.backends.ascend.variants import Lowered
from opwright.errors import ArgumentError

GRADIENT_FOLDER = "grad"
LANGUAGES = ("zh", "en")


class Project:
    """One source serves all of `socs`, so it uses only what they all have."""

    def __init__(
        self,
        interface: Interface,
        socs: Sequence[str],
        *,
        standalone: bool = False,
        tuning: Mapping[str, object] | None = None,
    ) -> None:
        targets = [chips.chip(soc) for soc in socs]
        (tuned,) = {tuning_from({} if tuning is None else tuning, target) for target in targets}
        self.socs = list(dict.fromkeys(target.name for target in targets))
        self.lowered = Lowered(interface, chips.common(targets))
        self._context: dict[str, Any] = context_of(self.lowered, self.socs, standalone=standalone) | {"tuning": tuned}
        if tuning and self._context["overrides"]:
            raise ArgumentError("tuning is given, but the operator has a fixed split. Leave one of them out.")
        if tuned.product_tile and not self.has_products:
            raise ArgumentError("tuning has product_tile, but the operator has no product that it tiles. Leave it out.")

    @property
    def has_products(self) -> bool:
        return bool(self._context["has"].products)

    @property
    def first_release(self) -> str:
        """Of CANN, that can build it."""
        return str(self._context["first_release"])

    def files(self, header: str = "", binding: "Binding | None" = None, language: str = "en") -> dict[str, str]:
        """All of them, formatted, with `header` as their licence. `language` is that of the README and aclnn page."""
        interface, lines = self.lowered.interface, licence.lines_of(header)
        context = self._context | packaging_context.context_of(self.lowered, self.socs) | {"package": None}
        templates, inner = list(_other_templates(context, language)), {}
        if binding:
            forward, gradient = binding
            context |= torch_binding.cpp_context(interface, forward.lowered.interface)
            templates.append(("torch_ops/binding.cpp", "torch_ops/binding.cpp"))
            if self is forward:
                context |= torch_binding.python_context(interface, gradient.lowered.interface if gradient else None)
                templates.append(("torch_ops/setup.py", "torch_ops/setup.py"))
                templates.append(("torch_ops/package.py", f"torch_ops/{context['package']}/__init__.py"))
                inner = gradient.files(header, binding, language) if gradient else {}
        files = self.operator_files() | _rendered(templates, context) | binary_config.files(interface, self.socs)
        if context["standalone"]:  # a repository has its own
            files[".clang-format"] = formatting.CPP_STYLE_FILE
        files = formatting.formatted({path: licence.headed(path, text, lines) for path, text in files.items()})
        files[f"tests/st/{context['kernel_folder']}ttk_kernel_{interface.name}_st.csv"] = str(context["ttk_cases"])
        return files | {f"{GRADIENT_FOLDER}/{path}": text for path, text in inner.items()}

    def binding_in(self, package: str, function: str) -> tuple[str, str]:
        """The C++ and the Python module that make it a function of a package."""
        interface = self.lowered.interface
        context = self._context | packaging_context.context_of(self.lowered, self.socs)
        context |= torch_binding.cpp_context(interface, interface) | torch_binding.python_context(interface, None)
        context |= {"package": f"{package}_{function}", "function": function}
        source, module = _rendered(
            [(f"torch_ops/{part}", part) for part in ("binding.cpp", "package.py")], context
        ).values()
        return source, module

    def operator_files(self) -> dict[str, str]:
        """The host and the kernel, which are all that a simulated call needs."""
        templates = _operator_templates(self._context)
        return _rendered(fixed_split.templates(templates) if self._context["overrides"] else templates, self._context)


class Binding(NamedTuple):
    """The projects that PyTorch calls."""

    forward: Project
    gradient: Project | None


def _rendered(templates: Iterable[tuple[str, str]], context: Mapping[str, Any]) -> dict[str, str]:
    files = {}
    for template, path in templates:
        guard = re.sub(r"\W", "_", PurePosixPath(path).name).upper()
        text = render(context["overrides"] or template, {**context, "guard": guard, "base": f"{template}.j2"})
        files[path] = cpp.with_short_comments(text) if path.endswith((".h", ".cpp")) else text
    return files


def _operator_templates(context: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each template, and the file that it gives."""
    name, arch = context["name"], context["kernel_folder"]
    for part in ("def.cpp", "infershape.cpp", "context.h", "call.h", "shapes.h"):
        yield f"op_host/{part}", f"op_host/{name}_{part}"
    has = context["has"]
    for_tiling = {"tiling.cpp": True, "division.h": True, "walks.h": has.passes, "products.h": has.cubes}
    for part in (part for part, is_needed in for_tiling.items() if is_needed):
        yield f"op_host/{part}", f"op_host/{arch}{name}_{part}"
    yield "op_kernel/entry.cpp", f"op_kernel/{name}.cpp"
    yield "op_kernel/kernel.h", f"op_kernel/{arch}{name}.h"
    needed = {"operands.h": has.walks, "passes.h": has.walks, "sort.h": has.sorts, "scatter.h": has.scatters}
    needed |= {"cube.h": has.cubes, "product.h": has.products, "attention.h": has.attention, "softmax.h": has.attention}
    optional = [part for part, is_needed in needed.items() if is_needed]
    for part in ("formula.h", "tiles.h", "buffers.h", "tiling_data.h", "tiling_key.h", *optional):
        yield f"op_kernel/{part}", f"op_kernel/{arch}{name}_{part}"
    for part in ("proto.h", "graph_infer.cpp"):
        yield f"op_graph/{part}", f"op_graph/{name}_{part}"


def _other_templates(context: Mapping[str, Any], language: str) -> Iterator[tuple[str, str]]:
    """The same for what builds, calls, tests and describes the operator."""
    name = context["name"]
    yield f"cmake/{'standalone' if context['standalone'] else 'in_tree'}.cmake", "CMakeLists.txt"
    yield "cmake/build.sh", "build.sh"
    if context["interface"].has_layer:
        for ending in ("h", "cpp"):
            yield f"op_api/aclnn.{ending}", f"op_api/aclnn_{name}.{ending}"
            yield f"op_api/launch.{ending}", f"op_api/{name}.{ending}"
    for interface in ("aclnn", "geir"):
        yield f"examples/{interface}.cpp", f"examples/test_{interface}_{name}.cpp"
    yield "tests/call.h", f"tests/ut/{name}_test_call.h"
    for part in ("infershape.cpp", "tiling.cpp"):
        yield f"tests/{part}", f"tests/ut/op_host/test_{name}_{part}"
    yield "tests/kernel.cpp", f"tests/ut/op_kernel/test_{name}.cpp"
    if not context["standalone"]:
        yield "cmake/tests.cmake", "tests/CMakeLists.txt"
        yield "cmake/kernel_test.cmake", "tests/ut/op_kernel/CMakeLists.txt"
    for folder, parts in {
        f"ut/op_kernel/{name}_data": ("gen_data.py", "compare_data.py"),
        "assets": ("golden.py", "cases.py"),
        "st": ("run.py", "runner.cpp"),
    }.items():
        yield from ((f"tests/{part}", f"tests/{folder}/{part}") for part in parts)
    yield f"docs/{language}/README.md", "README.md"
    yield "docs/en/design.md", "docs/design.md"
    yield f"docs/{language}/aclnn.md", f"docs/aclnn{context['op_type']}.md"
