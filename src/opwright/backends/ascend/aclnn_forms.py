"""The further aclnn functions that a project may have: in place, with a scalar, and both."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from opwright.dtypes import DType
from opwright.errors import ArgumentError, EmitError, brief
from opwright.ir.lengths import lengths_in
from opwright.ir.program import Program
from opwright.ir.signature import Role
from opwright.spelling import plain


class Tensor(Protocol):
    @property
    def source(self) -> str: ...

    @property
    def role(self) -> Role: ...

    @property
    def is_optional(self) -> bool: ...


class Form(NamedTuple):
    is_in_place: bool  # the first input takes the result
    has_scalar: bool  # the last tensor input is an aclScalar

    def name(self, op_type: str) -> str:
        prefix = "Inplace" if self.is_in_place else ""
        suffix = "Scalar" if self.has_scalar else ""
        return f"aclnn{prefix}{op_type}{suffix}"


def checked(
    words: Sequence[str],
    tensors: Sequence[Tensor],
    outputs: Sequence[Tensor],
    rows: Sequence[Mapping[str, DType]],
    programs: Sequence[Program],
) -> list[Form]:
    """The forms that `words` ask for. A form that the operator cannot have is an error."""
    asked = {plain(word) for word in ([words] if isinstance(words, str) else words)}
    if not asked <= {"inplace", "scalar"}:
        raise ArgumentError(f"aclnn is {brief(words)}. Pass inplace, scalar or both.")
    inputs = [tensor for tensor in tensors if tensor not in outputs and tensor.role is Role.TENSOR]
    if asked and (any(t.role is Role.IN_OUT or t.is_optional for t in tensors) or len(outputs) != 1):
        raise EmitError("the further aclnn forms need one output, no optional input and no update. Leave them out.")
    if "inplace" in asked and not any(row[inputs[0].source] == row[outputs[0].source] for row in rows):
        raise EmitError("its result never has the dtype of its first input, so no aclnn form can be in place.")
    if "inplace" in asked and not any(_may_keep_shape(program, inputs[0].source) for program in programs):
        raise EmitError("its result does not have the shape of its first input, so no aclnn form can be in place.")
    if "scalar" in asked and (len(inputs) < 2 or not programs[0].signature.broadcast):
        raise EmitError("an aclnn form with a scalar needs two tensor inputs that broadcast. Leave it out.")
    forms = []
    if "inplace" in asked:
        forms.append(Form(is_in_place=True, has_scalar=False))
    if "scalar" in asked:
        forms.append(Form(is_in_place=False, has_scalar=True))
    if asked == {"inplace", "scalar"}:
        forms.append(Form(is_in_place=True, has_scalar=True))
    return forms


def _may_keep_shape(program: Program, first: str) -> bool:
    """Whether the result may have the shape of the input `first`. The aclnn layer compares the two in each call."""
    own = next(tensor.shape for tensor in program.inputs if tensor.name == first)
    result = program.stores[0].shape
    return own <= result or lengths_in(program).are_equal(own, result)
