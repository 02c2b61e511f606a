"""Reads the `NAME=VALUE` words of a command."""

import contextlib
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from opwright.check.tables import literal
from opwright.errors import ArgumentError, listing
from opwright.ir.signature import Attribute, Signature
from opwright.spelling import identifier

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def pairs(words: Iterable[str], names: Collection[str], what: str, operator: object) -> dict[str, str]:
    """`name=value` words as a dict. Each name must be one of `names`, in any letter case."""
    found: dict[str, str] = {}
    for word in words:
        key, equals, value = (part.strip() for part in word.partition("="))
        name = key if key in names else next((name for name in names if identifier(name) == identifier(key)), None)
        if not equals or name is None:
            raise ArgumentError(
                f"{word!r} does not set {what} of {operator}. "
                + (f"Write NAME=VALUE, where NAME is {listing(list(names))}." if names else "It has none.")
            )
        if name in found:
            raise ArgumentError(f"{name} is given twice, as {found[name]!r} and as {value!r}. Give it once.")
        found[name] = value
    return found


def names_in(words: Iterable[str] | None) -> set[str]:
    return {word.partition("=")[0].strip() for word in words or ()}


def attributes(signature: Signature, words: Iterable[str]) -> dict[str, Any]:
    """The values of `--attr name=value` options, in the attributes' own types."""
    names = [a.name for a in signature.attributes] + [port.name for port in signature.scalars]
    declared = {attribute.name: attribute for attribute in signature.attributes}
    values = {}
    for name, text in pairs(words, names, "an attribute", signature).items():
        attribute = declared.get(name, Attribute(name, float, False))
        values[name] = _attribute_value(attribute, text)
    return values


def _attribute_value(attribute: Attribute, text: str) -> object:
    if text not in attribute.choices:
        for choice in attribute.choices:
            if str(choice).lower() == text.lower():
                return choice
    if text == "None" and (attribute.is_optional or attribute.takes_any):
        return None
    return typed(attribute.type, text)


def typed(kind: type, text: str) -> object:
    """`text` as a bool, int, float, str or list. What cannot be read stays text, for the operator to refuse."""
    if kind is list:
        return [typed(float if "." in item else int, item) for item in text.strip("[]()").replace(",", " ").split()]
    if kind is object:  # of a PyTorch function's parameter that has no annotation
        with contextlib.suppress(ValueError):
            return literal(text)
    if kind in (object, np.dtype):
        return text
    if kind is bool:
        return _TRUTH.get(text.lower(), text)
    with contextlib.suppress(ValueError):
        return kind(text)
    return text
