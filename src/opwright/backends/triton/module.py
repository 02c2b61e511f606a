"""A whole Triton module: the one that a call runs, or a file that stands alone. Both have the same kernels."""

import builtins
import itertools
import textwrap
from collections.abc import Sequence

import numpy as np

from opwright.backends.triton import kernels, library
from opwright.backends.triton.expressions import Functions, may_approximate
from opwright.backends.triton.launchers import Launcher, non_tensors_of
from opwright.dtypes import DType
from opwright.generated import Names
from opwright.ir.program import Program, Source
from opwright.ir.signature import REQUIRED, Signature, Statics
from opwright.ir.symbols import Axes, Shape
from opwright.plan.fusion import fuse
from opwright.plan.kernels import Kernel, Plan
from opwright.plan.speculation import speculate
from opwright.python_text import one_line, tuple_of

_TAKEN = {*library.IMPORTS, "torch", "triton", "tl", *dir(builtins)}


def for_call(plan: Plan) -> str:
    """The module for one call. Its `launch` takes the values of `launchers.parameters_of`, and then each new output."""
    module = _Module()
    return module.text("", ["def launch" + Launcher(plan.program, module.kernel).into_outputs(plan)])


def standing_alone(source: Source, rows: Sequence[tuple[DType, ...]], traces: Sequence[Statics], licence: str) -> str:
    """The module as a file. It has one public function, with the operator's own name and parameters."""
    signature = source.signature
    module = _Module()
    launchers: dict[str, str] = {}
    variants: dict[str, str] = {}
    for statics, row in itertools.product(traces, rows):
        types = {port.name: dtype for port, dtype in zip(signature.tensors, row, strict=True)}
        program = source.trace(tuple(types[port.name] for port in signature.present(statics)), statics)
        usual = speculate(program, _holds_rows)
        general = fuse(program, lambda a, b: False, _holds_rows)
        text = Launcher(program, module.kernel).standing_alone(usual, general)
        name = launchers.setdefault(text, f"_launcher_{len(launchers) + 1}")
        key = [f"torch.{dtype.name}" if (port, None) not in statics else "None" for port, dtype in types.items()]
        key += [one_line(dict(statics)[a.name]) for a in signature.attributes if a.static and not a.is_axis]
        variants[tuple_of(key)] = name
    table = "".join(f"    {key}: {name},\n" for key, name in variants.items())
    parts = [*(f"def {name}{text}" for text, name in launchers.items()), f"_VARIANTS = {{\n{table}}}", _entry(source)]
    return module.text(_heading(source, licence), parts)


def _heading(source: Source, licence: str) -> str:
    """The comment at the top of a file: the licence, and the operator's own source."""
    signature = source.signature
    lines = [line.lstrip("#").removeprefix(" ") for line in licence.strip().splitlines()]
    if lines:
        lines.append("")
    lines.append(f"{signature.name} for Triton. It needs PyTorch and Triton, and nothing else. Opwright wrote it from:")
    lines.append("")
    lines += textwrap.indent(source.code or str(signature), "    ").splitlines()
    return "\n".join(_printable(f"# {line.expandtabs(4)}").rstrip() for line in lines) + "\n\n"


def _printable(line: str) -> str:
    return "".join(filter(str.isprintable, line))


def _holds_rows(domain: Shape, axes: Axes) -> bool:
    """With no lengths to go by, rows along named axes are taken to be many, and any others to be few and long."""
    return isinstance(axes, tuple)


def _entry(source: Source) -> str:
    """The public function, which picks a launcher and calls it."""
    signature = source.signature
    is_taken = signature.name in _TAKEN or signature.name == "lambda" or signature.name.startswith("_")
    name = f"{signature.name.strip('_')}_op" if is_taken else signature.name
    tensors = ", ".join(port.name for port in signature.tensors)
    statics = ", ".join(a.name for a in signature.attributes if a.static and not a.is_axis)
    present = tensors
    if any(port.is_optional for port in signature.tensors):
        present = f"*(_t for _t in [{tensors}] if _t is not None)"
    body = f"return _variant(_VARIANTS, [{tensors}], [{statics}])({', '.join([present, *non_tensors_of(signature)])})"
    escaped = source.doc.replace("\\", "\\\\").replace('"', '\\"')
    doc = "\n".join(map(_printable, escaped.splitlines()))
    if doc:
        body = f'"""{doc}"""\n{body}'
    return f"def {name}({', '.join(_parameters(signature))}):\n" + textwrap.indent(body, "    ")


def _parameters(signature: Signature) -> list[str]:
    """Python allows no default before a positional parameter that is required, so such defaults are left out."""
    last_required = max((place for place, port in enumerate(signature.ports) if port.default is REQUIRED), default=0)
    words = []
    for place, parameter in enumerate(signature.parameters.values()):
        if parameter.default is REQUIRED or place < last_required:
            words.append(parameter.name)
        else:
            words.append(f"{parameter.name}={one_line(_plain(parameter.default))}")
    if signature.attributes:
        words.insert(len(signature.ports), "*")
    return words


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


class _Module:
    def __init__(self) -> None:
        self._functions = Functions()
        self._names = Names()
        self._kernels: dict[kernels.Text, str] = {}

    def kernel(self, kernel: Kernel, program: Program) -> str:
        quick = may_approximate(program)
        scalars = [port.name for port in program.signature.scalars]
        text = kernels.Writer(kernel, self._functions, program.origins, scalars, quick=quick).text()
        if text not in self._kernels:
            self._kernels[text] = self._names.new(f"{Names().new(program.signature.name)}_kernel")
        return self._kernels[text]

    def text(self, heading: str, launching: Sequence[str]) -> str:
        own = [*(text.named(name) for text, name in self._kernels.items()), *self._functions.texts.values(), *launching]
        imports, constants, functions = library.needed_by(own)
        top = "\n".join([*imports, "", "import torch", "import triton", "import triton.language as tl", "", *constants])
        return heading + "\n\n\n".join([top, *own, *functions]) + "\n"
