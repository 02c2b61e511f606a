"""The times in a report: predicted for a chip, measured on this CPU, or saved by a user on a card."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opwright.check.cases import Case
from opwright.check.faults import ignoring_case_errors
from opwright.check.generation import Generator
from opwright.check.operator_subject import OperatorSubject
from opwright.check.subjects import Subject, seconds_allowed
from opwright.dtypes import DType
from opwright.errors import FindingError
from opwright.sim import Timing

_POWERS = 10, 14, 17, 20, 22, 24, 26
_MOST_COMPUTED = 2**22  # elements of a call that is timed with its values
_MOST_ON_CPU = 2**22


@dataclass(frozen=True)
class Time:
    case: Case
    predicted: Timing | None = None
    cpu_us: float | None = None
    card_us: float | None = None


def by_size(subject: Subject, generator: Generator, row: Mapping[str, DType]) -> Iterator[Time]:
    """For rows of 1,024 elements. A call that should run on the chip, and does not, comes with no time."""
    for power in _POWERS if generator.usage.resizes else ():
        case = generator.case(row, (2**power // 1024, 1024), f"2^{power}")
        if subject.exclusion(case.blanks(), case.attributes):
            continue
        if subject.chip:
            yield Time(case, predicted(subject, case))
        elif subject.back_end == "cpu" and isinstance(subject, OperatorSubject) and case.size <= _MOST_ON_CPU:
            with ignoring_case_errors():
                yield Time(case, cpu_us=_measured(subject, case))


def _measured(subject: OperatorSubject, case: Case) -> float:
    values, seconds = {**case.tensors(0), **case.attributes}, []
    for _ in range(7):
        start = time.perf_counter()
        subject.operator(**values)
        seconds.append(time.perf_counter() - start)
    return min(seconds) * 1e6


def predicted(subject: Subject, case: Case) -> Timing | None:
    """None on the CPU, and for a call that does not run. Its verdict, or another's, says why."""
    with ignoring_case_errors():
        return _predicted(subject.within(case), case) if subject.chip else None
    return None


def _predicted(subject: Subject, case: Case) -> Timing | None:
    """A kernel that takes its addresses from the data must compute them, which is slower."""
    if not subject.follows_data(case.blanks(), case.attributes):
        with contextlib.suppress(FindingError):
            return subject.predict(case.blanks(), case.attributes)
    if case.size > _MOST_COMPUTED:
        return None
    tensors = subject.prepared(case.tensors(0), case.attributes)
    simulator, *call = subject.simulator(tensors, case.attributes)
    return simulator.run(*call, timeout=seconds_allowed(tensors), timed=True).timing
