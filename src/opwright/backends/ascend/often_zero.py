"""`AscendOptions(often_zero=...)`: each flat kernel gets a second key, for calls in which a scalar is seen to be 0."""

from collections.abc import Sequence
from dataclasses import replace

from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Tensor
from opwright.backends.ascend.keys import KEY_ZERO, Key


def switches(interface: Interface) -> dict[str, str]:
    """The template parameter that is false under those keys, by the scalar's variable."""
    return {tensor.variable: f"HAS_{cpp.snake(tensor.variable).upper()}" for tensor in _scalars(interface)}


def zero_keys(interface: Interface, keys: Sequence[Key]) -> list[Key]:
    found = []
    for tensor in _scalars(interface):
        given = f"{tensor.variable}Input"
        is_zero = f"{given}.visible && {given}.value == 0.0f && !std::signbit({given}.value)"
        for key in keys:
            zero_key = replace(
                key,
                flags=key.flags + KEY_ZERO,
                title=f"{key.title}_NO_{cpp.snake(tensor.variable).upper()}",
                meaning=f"{key.meaning}, {tensor.name} known to be 0",
                tests=(("isZero", is_zero), *key.tests),
                zeros=(tensor,),
            )
            found.append(zero_key)
    return found


def _scalars(interface: Interface) -> list[Tensor]:
    return [tensor for tensor in interface.inputs if tensor.source == interface.signature.ascend.often_zero]
