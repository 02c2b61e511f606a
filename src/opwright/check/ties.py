"""Outputs of indices, of which several may be right where elements tie. cann-bench's `proto.yaml` names them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from opwright.dtypes import Array


@dataclass(frozen=True)
class Ties:
    """The indices point into `source`, along the axis that an attribute names. With no source, they are not judged."""

    source: str = ""
    axis: str = ""

    def settled(
        self, actual: Array, golden: Array, tensors: Mapping[str, Array], attributes: Mapping[str, Any]
    ) -> Array:
        """The golden, with each of the actual indices that picks an equal element and is no more often repeated."""
        if not self.source:
            return actual
        source, axis = tensors.get(self.source), attributes.get(self.axis, -1)
        if source is None or actual.ndim != source.ndim or ((actual < 0) | (actual >= source.shape[axis])).any():
            return golden
        ours, theirs = (np.take_along_axis(source, indices.astype(np.intp), axis) for indices in (actual, golden))
        if _repeats(actual, axis) and not _repeats(golden, axis):
            return golden
        return np.where((ours == theirs) | ((ours != ours) & (theirs != theirs)), actual, golden)


def _repeats(indices: Array, axis: int) -> bool:
    return not np.diff(np.sort(indices, axis), axis=axis).all()


def ties_in(operator: Mapping[str, Any]) -> dict[int, Ties]:
    """By the place of each such output."""
    found, outputs = {}, operator.get("outputs")
    for place, output in enumerate(outputs if isinstance(outputs, list) else ()):
        if isinstance(output, dict) and str(output.get("compare")).lower() == "false":
            gather = output.get("index_gather")
            found[place] = (
                Ties(str(gather.get("input", "")), str(gather.get("dim_attr", "")))
                if isinstance(gather, dict)
                else Ties()
            )
    return found
