"""The calls that an author has declared to be outside what the operator serves."""

import ast
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array
from opwright.errors import ArgumentError, brief, listing

_FUNCTIONS = {function.__name__: function for function in (abs, all, any, len, max, min, sum)}
_PROPERTIES = ("shape", "ndim", "size", "dtype")


class Limit:
    """A condition in Python on the inputs and the attributes, which holds for every call that is served."""

    def __init__(self, text: str, names: Collection[str]) -> None:
        self.text = text.strip()
        try:
            tree = ast.parse(self.text, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._error("is no Python expression") from None
        words = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        local = {word.id for word in words if isinstance(word.ctx, ast.Store)}
        self._names = {word.id for word in words} - local - (_FUNCTIONS.keys() - {*names})
        if unknown := self._names - {*names}:
            raise self._error(f"names {min(unknown)}, but the operator has {listing(list(names), 'and')}")
        if not self._names:
            raise self._error("names no input or attribute")
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and node.attr not in _PROPERTIES:
                raise self._error(f"asks for .{node.attr}, but an input has {listing(list(_PROPERTIES), 'and')}")
            if isinstance(node, ast.Compare):
                self._spell_dtypes(node)
        self._code = compile(tree, "<limit>", "eval")

    def _spell_dtypes(self, comparison: ast.Compare) -> None:
        """Text that is compared with a dtype gets NumPy's spelling."""
        nodes = list(ast.walk(comparison))
        if any(isinstance(node, ast.Attribute) and node.attr == "dtype" for node in nodes):
            for node in nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    if (dtype := dtypes.parse(node.value)) is None:
                        raise self._error(f"has {node.value!r}, which is no dtype")
                    node.value = dtype.name

    def holds(self, tensors: Mapping[str, Array], attributes: Mapping[str, Any]) -> bool:
        """It says nothing of a call that leaves out one of its names. An axis that is not there breaks it."""
        values = {**attributes, **tensors}
        if not self._names <= values.keys():
            return True
        try:
            found = eval(self._code, {"__builtins__": _FUNCTIONS, **values})
        except IndexError:
            return False
        except Exception as error:  # it is the user's code
            raise self._error(f"raises {type(error).__name__}: {error}") from None
        if np.size(found) != 1:
            raise self._error("compares the elements of a tensor, which only --like can bound")
        return bool(found)

    def _error(self, reason: str) -> "LimitError":
        return LimitError(f'the limit {brief(self.text)} {reason}. Write a condition such as "x.size % 8 == 0".')


class LimitError(ArgumentError):
    """A limit is badly written, so no case can be judged."""
