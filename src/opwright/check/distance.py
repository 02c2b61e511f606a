"""How far an operator's fixed formula is from the function that it approximates."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from opwright import dtypes
from opwright.check.generation import Generator
from opwright.check.operator_subject import OperatorSubject
from opwright.check.ulp import ulp_error
from opwright.dtypes import DType

_EDGES = 2.0**-14, 2.0**-7, 2.0**-1, 1, 4, 8, 12, 20, 40
_SAMPLES = 2**14


@dataclass(frozen=True)
class Distance:
    """For inputs whose size is from `low` to `high`. Both results are rounded to the dtype's range."""

    dtype: str
    low: float
    high: float
    max_relative: float
    max_ulp: float


def distances(subject: OperatorSubject, generator: Generator, row: Mapping[str, DType]) -> Iterator[Distance]:
    true, first = subject.operator._approximates, row[subject.inputs[0]]
    if true is None or first not in dtypes.FLOATS:
        return
    for low, high in itertools.pairwise(_EDGES):
        case = generator.case(row, (_SAMPLES,), values=("magnitudes", (low, high)))
        values = {**case.tensors(0), **case.attributes}
        formula, exact = (next(iter(op.reference(**values).values())) for op in (subject.operator, true))
        with np.errstate(all="ignore"):
            kept = np.isfinite(exact.astype(first)) & (exact != 0)
            relative = np.nan_to_num(np.abs(formula / exact - 1)[kept], nan=np.inf, posinf=np.inf)
            ulps = ulp_error(dtypes.convert(formula, first), exact)[kept]
        if kept.sum() > _SAMPLES // 100:
            yield Distance(first.name, low, high, float(relative.max()), float(ulps.max()))
