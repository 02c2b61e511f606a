"""Looks for a smaller case that fails in the same way."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from opwright.check.cases import Case
from opwright.check.judging import FAILED, FINDING, WRONG, Verdict

_MOST_RUNS = 40
_ALIKE = {FINDING, WRONG}  # one fault of a kernel may show as either


def shrunk(verdict: Verdict, judge: Callable[[Case], Verdict]) -> Verdict:
    """`verdict` itself, if there is none."""
    if any(given.stored or given.kind == "values" for given in verdict.case.inputs.values()):
        return verdict
    if verdict.case.outputs:  # smaller inputs would need other outputs, so these must be what is inferred anyway
        inferred = judge(replace(verdict.case, outputs={}))
        if (inferred.status, inferred.reason) != (FAILED, verdict.reason):
            return verdict
        verdict = inferred
    tried = {str(verdict.case.words())}
    while len(tried) <= _MOST_RUNS:
        for case in _smaller(verdict):
            if (key := str(case.words())) in tried or len(tried) > _MOST_RUNS:
                continue
            tried.add(key)
            found = judge(case)
            if found.status == FAILED and (found.cause == verdict.cause or {found.cause, verdict.cause} <= _ALIKE):
                verdict = found
                break
        else:
            break
    return verdict


def _smaller(verdict: Verdict) -> Iterator[Case]:
    """The most promising first. Inputs that have one length along an axis keep to one."""
    case, inputs = verdict.case, verdict.case.inputs
    if verdict.worst:
        single = {n: replace(g, shape=(1,), kind="uniform", numbers=(verdict.worst[n],) * 2) for n, g in inputs.items()}
        yield replace(case, inputs=single)
    shapes = {given.shape for given in inputs.values() if given.size != 1}
    if len(shapes) == 1 and len(min(shapes)) > 1:
        yield replace(case, inputs={name: replace(given, shape=(given.size,)) for name, given in inputs.items()})
    longest = sorted({(shape[axis], axis) for shape in shapes for axis in range(-len(shape), 0)}, reverse=True)
    for length, axis in longest:
        for less in dict.fromkeys(
            n for n in (1, 2, 9, 65, length // 16, length // 2, length * 3 // 4) if 0 < n < length
        ):
            cut = {
                name: replace(g, shape=tuple(less if k == axis else n for k, n in enumerate(g.shape, -len(g.shape))))
                for name, g in inputs.items()
                if len(g.shape) >= -axis and g.shape[axis] == length
            }
            yield replace(case, inputs={**inputs, **cut})
