"""An operator that takes lists of tensors, or a PyTorch function, as a subject of `check`."""

import collections

from opwright.check.cases import Case
from opwright.check.faults import ignoring_case_errors
from opwright.check.operator_subject import OperatorSubject
from opwright.check.subjects import Subject
from opwright.language.families import Family
from opwright.language.operator import Operator
from opwright.language.pytorch.family import TorchFamily
from opwright.sim.definition import parameter_of


def subject_of(operator: Operator, back_end: str) -> OperatorSubject:
    return FamilySubject(operator, back_end) if isinstance(operator, Family) else OperatorSubject(operator, back_end)


class FamilySubject(OperatorSubject):
    """Each case goes to the member for its lists' lengths. A PyTorch function is its own golden."""

    def __init__(self, family: Family, back_end: str) -> None:
        super().__init__(family._with_lengths(dict.fromkeys(family._lists, 1)), back_end)
        self._family, self.lists = family, family._lists
        self.inputs = list(map(parameter_of, self.inputs))
        self.rows = [{parameter_of(name): dtype for name, dtype in row.items()} for row in self.rows]
        if isinstance(family, TorchFamily):
            from opwright.check.torch_golden import TorchGolden  # it imports PyTorch

            self.golden = TorchGolden(family._function)

    def within(self, case: Case) -> Subject:
        lengths = collections.Counter(name for name in map(parameter_of, case.inputs) if name in self.lists)
        with ignoring_case_errors():
            self._family._for_values(lengths, {**case.blanks(), **case.attributes})
        member = OperatorSubject(self._family._with_lengths(lengths), self.back_end)
        member.golden, member.limits, member.delivered = self.golden, self.limits, self.delivered
        return member
