"""Times an operator beside the PyTorch function that it stands for, eager and compiled, on given arguments."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import opwright as ow
from opwright.bench.measurement import Timing, WrongResultError, not_timed, timed
from opwright.bench.sides import ON_TENSORS, Side, torch_compiled
from opwright.ir import nesting
from opwright.runtime import torch_tensors


def measure(
    name: str,
    operator: ow.Operator,
    function: Callable[..., Any],
    arguments: Callable[[], Mapping[str, Any]],
    peers: Sequence[str],
    rounds: int,
) -> Timing:
    """Times each side. Only shapes and dtypes are compared here, since `check` judges the values.

    `arguments` gives the call's arrays, lists of arrays and attributes.
    """
    given = arguments()
    notes = {}
    arrays = [value for value in nesting.leaves(list(given.values())) if isinstance(value, np.ndarray)]
    calls = {ON_TENSORS: operator, "torch": function, "torch.compile": torch_compiled(function)}
    ready = {}
    shapes = {}
    for side in (side for side in calls if side == ON_TENSORS or side in peers):
        call = functools.partial(calls[side], **{key: _as_tensors(value) for key, value in given.items()})
        try:
            shapes[side] = [(tuple(result.shape), result.dtype) for result in nesting.leaves(call())]
        except Exception as error:
            if side == ON_TENSORS:
                raise
            notes[side] = not_timed(error)
            continue
        ready[side] = Side(call)
    if shapes.get("torch", shapes[ON_TENSORS]) != shapes[ON_TENSORS]:
        raise WrongResultError(f"{name}: opwright gives {shapes[ON_TENSORS]}, and PyTorch {shapes['torch']}.")
    types = ", ".join(dict.fromkeys(array.dtype.name for array in arrays))
    return Timing(name, types, max(array.size for array in arrays), timed(ready, rounds), notes)


def _as_tensors(value: Any) -> Any:
    """An argument with a new tensor for each array, so that each side has its own copy."""
    if isinstance(value, list):
        return list(map(_as_tensors, value))
    return torch_tensors.from_array(value).clone() if isinstance(value, np.ndarray) else value
