"""`AscendOptions(fixed_split=...)`: always the same blocks and tiles, written as in the vendor's tutorials.

Such a project has one kernel and no tiling keys. `templates/fixed_split.j2` has all of its text that differs.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from opwright.backends.ascend.keys import Key
from opwright.errors import EmitError
from opwright.ir.options import AscendOptions

OVERRIDES = "fixed_split"  # the template whose blocks replace those of any other


def is_chosen(options: AscendOptions) -> bool:
    return options.fixed_split is not None


def check(options: AscendOptions, keys: Sequence[Key]) -> None:
    if is_chosen(options) and len(keys) > 1:
        raise EmitError("fixed_split serves one element-wise kernel that does not broadcast. Leave it out.")


def templates(usual: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each template and its file. The tiling data is declared on the host's side, by the vendor's macros."""
    for template, path in usual:
        if template == "op_host/tiling.cpp":
            yield "op_host/tiling.h", str(PurePosixPath(path).with_suffix(".h"))
        if template not in ("op_kernel/tiling_data.h", "op_kernel/tiling_key.h"):
            yield template, path
