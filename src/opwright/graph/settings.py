"""The keywords of a rule that follow from a node's inputs: from their values, their dtypes or their shapes."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

from opwright.dtypes import Array
from opwright.errors import ArgumentError
from opwright.graph.model import Node, TensorType, is_known
from opwright.graph.rules import FREE, Rule, Sizes

_LONGEST_FREE = 2**31 - 2  # a larger number is how files say "to the end"
_LARGEST_CARRIER = 2**62  # the product of its lengths, which NumPy limits even in an empty array


class Values(Protocol):
    types: dict[str, TensorType]

    def value(self, name: str) -> Array | None: ...

    def is_fixed(self, name: str) -> bool: ...

    def shape_carrier(self, name: str, lengths: tuple[int | None, ...]) -> str: ...


class NodeSettings:
    """Works out those keywords for one node, and adds them to `attributes`.

    Attributes:
        inputs: The tensors that the rule is called with.
        lacking: What is not known yet, if anything. A stand-in serves for it.
        can_trace: False if there is no stand-in.
    """

    def __init__(
        self, rule: Rule, node: Node, inputs: Sequence[str], attributes: dict[str, Any], known: Values
    ) -> None:
        self._rule = rule
        self._attributes = attributes
        self._known = known
        self.lacking = ""
        self.can_trace = True
        self.inputs = tuple(name for place, name in enumerate(inputs) if place not in rule.settings)
        for place, keyword in rule.settings.items():
            if rule.takes_dtype_of(place):
                attributes[keyword] = str(known.types[inputs[place]].dtype)
            elif place < len(inputs) and inputs[place]:
                self._add_setting(keyword, inputs[place])
        if "outputs" in rule.parameters:
            attributes["outputs"] = len(node.outputs or ())
        if "width" in rule.parameters:
            attributes["width"] = width = (known.types[inputs[1]].shape or (None,))[-1]
            if not isinstance(width, int):
                self.lacking = f"the last length of {inputs[1]!r}"
                self.can_trace = False
        self._add_shape(inputs[0], known.types[inputs[0]])

    def _add_setting(self, keyword: str, name: str) -> None:
        value = self._known.value(name)
        shape = self._known.types[name].shape
        are_sizes = self._rule.attributes[keyword].annotation == Sizes
        if value is None:
            self.lacking = f"the value of {name!r}"
            if are_sizes and is_known(shape):
                self._add_sizes(keyword, name, (None,) * math.prod(shape))  # type: ignore[arg-type]
            elif "empty" in self._rule.parameters:  # a reduction, whose dtype and rank do not depend on which axes
                self._attributes[keyword] = (0,)
            else:
                self.can_trace = False
            return
        self._attributes[keyword] = sizes = self._rule.attribute(keyword, value.ravel())
        if are_sizes and not self._known.is_fixed(name):
            self._add_sizes(keyword, name, sizes)

    def _add_sizes(self, keyword: str, name: str, sizes: Sequence[int | None]) -> None:
        """Leaves the sizes open. 0, 1 and negative numbers stay fixed, since they may have special meanings."""
        are_free = [size is None or 1 < size <= _LONGEST_FREE for size in sizes]
        lengths = tuple(size for size, is_free in zip(sizes, are_free, strict=True) if is_free)
        if math.prod(filter(None, lengths)) <= _LARGEST_CARRIER:
            self._attributes[keyword] = tuple(
                FREE if free else size for size, free in zip(sizes, are_free, strict=True)
            )
            if lengths:
                self.inputs += (self._known.shape_carrier(name, lengths),)

    def _add_shape(self, name: str, kind: TensorType) -> None:
        rule = self._rule
        attributes = self._attributes
        shape = kind.shape
        if "empty" in rule.parameters:
            attributes["empty"] = shape is not None and 0 in shape
        if "dims" in rule.parameters and rule.needs_dims(attributes):
            attributes["dims"] = shape
            if not is_known(shape):
                self.lacking = f"the shape of {name!r}"
                self.can_trace = False
        if rule.from_end and shape is None and attributes["axis"] >= 0:
            attributes["axis"] = -1
            self.lacking = f"the rank of {name!r}"
        elif rule.from_end and shape is not None:
            if not -len(shape) <= attributes["axis"] < len(shape):
                raise ArgumentError(f"axis is {attributes['axis']}, but its input has {len(shape)} dimensions.")
            attributes["axis"] = attributes["axis"] % len(shape) - len(shape)
