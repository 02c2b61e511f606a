"""The functions and constants of our own source that a Triton module has copies of."""

import ast
import functools
import io
import tokenize
from collections.abc import Container, Iterable, Mapping
from importlib import resources
from typing import NamedTuple

IMPORTS = {
    "functools": "import functools",
    "itertools": "import itertools",
    "math": "import math",
    "Sequence": "from collections.abc import Sequence",
    "Any": "from typing import Any",
}
_FILES = (
    "plan/axes.py",
    "ir/shape_rules.py",
    "backends/triton/device_functions.py",
    "backends/triton/host_functions.py",
    "backends/triton/routines.py",
)


class _Definition(NamedTuple):
    text: str  # with the comment just above it
    uses: frozenset[str]
    is_constant: bool


def needed_by(code: Iterable[str]) -> tuple[list[str], list[str], list[str]]:
    """The imports, the constants and the functions that these pieces of Python lead to."""
    definitions = _definitions()
    used = {name for text in code for name in _names_in(ast.parse(text))}
    pending = list(used & definitions.keys())
    while pending:
        more = definitions[pending.pop()].uses - used
        used |= more
        pending += more & definitions.keys()
    copied = [definition for name, definition in definitions.items() if name in used]
    return (
        [line for name, line in IMPORTS.items() if name in used],
        [each.text for each in copied if each.is_constant],
        [each.text for each in copied if not each.is_constant],
    )


@functools.cache
def _definitions() -> Mapping[str, _Definition]:
    found = {}
    for file in _FILES:
        source = resources.files("opwright").joinpath(file).read_text("utf-8")
        source = _made_private(source, {name for name in map(_defined, ast.parse(source).body) if name})
        lines = source.splitlines()
        for node in ast.parse(source).body:
            if name := _defined(node):
                start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
                if lines[start - 1].startswith("#"):
                    start -= 1
                text = "\n".join(lines[start : node.end_lineno])
                found[name] = _Definition(text, _names_in(node), isinstance(node, ast.Assign))
    return found


def _defined(node: ast.stmt) -> str | None:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else None


def _names_in(tree: ast.AST) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def _made_private(source: str, names: Container[str]) -> str:
    """`source` with a leading underscore on each of `names`, so that no name of the user's can hide it."""
    lines = source.splitlines(keepends=True)
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(source).readline))):
        if token.type == tokenize.NAME and token.string in names and not token.string.startswith("_"):
            row, column = token.start
            lines[row - 1] = f"{lines[row - 1][:column]}_{lines[row - 1][column:]}"
    return "".join(lines)
