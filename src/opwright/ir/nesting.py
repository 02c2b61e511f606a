"""Results that hold lists, or None in the place of an output that a call does not have."""

from collections.abc import Iterator
from typing import Any

PLACE = "a tensor"  # what stands for each tensor in a template


def leaves(value: Any) -> list[Any]:
    """What tuples and lists hold at any depth, without None."""
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def template_of(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return _like(value, list(map(template_of, value)))
    return None if value is None else PLACE


def filled(template: Any, tensors: Iterator[Any]) -> Any:
    if isinstance(template, tuple | list):
        return _like(template, [filled(item, tensors) for item in template])
    return None if template is None else next(tensors)


def _like(container: Any, items: list[Any]) -> Any:
    """A container of the same type with these items. A named tuple keeps the names of its fields."""
    return getattr(container, "_make", type(container))(items)
