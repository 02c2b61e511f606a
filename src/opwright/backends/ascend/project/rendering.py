"""Fills the templates. Every filter that puts a user's text into a file makes it inert there."""

import ast
import contextlib
import functools
import operator
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jinja2

from opwright import dtypes, python_text
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Row, Tensor
from opwright.backends.ascend.keys import KEY_PADDED
from opwright.backends.ascend.project import markdown
from opwright.chips import CHIPS
from opwright.chips.data_types import cann_name, cpp_type, ge_type
from opwright.dtypes import DType
from opwright.errors import listing


def render(template: str, context: Mapping[str, Any]) -> str:
    return _environment().get_template(f"{template}.j2").render(context)


def _column(rows: Sequence[Row], tensor: Tensor) -> list[DType]:
    return [row[tensor.source] for row in rows]


def _braced(items: Iterable[object]) -> str:
    """A C++ initialiser of numbers or of code, or of sequences of them."""
    return cpp.braced(_braced(item) if isinstance(item, tuple | list) else str(item) for item in items)


def _long_string(text: str, indent: int) -> str:
    """Adjacent literals, on lines of their own if there are several."""
    pieces = textwrap.wrap(text, 70, drop_whitespace=False, replace_whitespace=False, expand_tabs=False)
    lead = f"\n{' ' * indent}" if len(pieces) > 1 else " "
    return "".join(lead + cpp.string(piece) for piece in pieces)


def _literal_text(value: object) -> str:
    """An attribute's value as a page shows it."""
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def _code_comment(code: str) -> str:
    """An operator's source as C++ comments. A long docstring is left out, since the README has it."""
    lines = [line.expandtabs() for line in code.splitlines()]
    with contextlib.suppress(SyntaxError):  # a lambda's lines may be part of a statement
        match ast.parse(code).body:
            case [ast.FunctionDef(body=[ast.Expr(ast.Constant(str())) as text, _, *_])] if (
                text.end_lineno != text.lineno
            ):
                del lines[text.lineno - 1 : text.end_lineno]
    return "\n".join(cpp.comment_line(f"  {line}") for line in lines)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("opwright.backends.ascend"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "braced": _braced,
        "cann_name": cann_name,
        "code_comment": _code_comment,
        "column": _column,
        "comment": lambda text: "\n".join(cpp.comment(text, cpp.WIDTH - 3)),
        "cpp_type": cpp_type,
        "double_literal": lambda value: cpp.literal(value, dtypes.float64),
        "fenced": markdown.fenced,
        "float_literal": lambda value: cpp.literal(value, dtypes.float32),
        "ge_type": ge_type,
        "is_type": lambda name: f"std::is_same_v<T, {name}>",
        "listing": listing,
        "literal_text": _literal_text,
        "long_string": _long_string,
        "lookup": lambda key, table: table[key],
        "markdown": markdown.text,
        "pascal": cpp.pascal,
        "python": python_text.literal,
        "string_literal": cpp.string,
        "upper_snake": lambda name: cpp.snake(name).upper(),
    }
    environment.tests["flagged"] = lambda flags, flag: bool(flags & flag)
    environment.tests["contains"] = operator.contains
    environment.globals |= {
        "CHIPS": CHIPS,
        "KEY_PADDED": KEY_PADDED,
    }
    return environment
