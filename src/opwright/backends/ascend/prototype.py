"""The prototype that an emitted operator must match."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Prototype:
    """What CANN is to know an operator by. Whatever is left out comes from the operator's definition.

    Args:
        op_type: The op type.
        inputs: The inputs' names, in order. A name stands for the parameter that has it, and the others are paired in
            order. Or a dict from each name, in order, to the parameter that it stands for.
        outputs: The outputs' names, likewise.
        dtypes: The combinations. Each is one dtype for all tensors, or a tuple with one for each input in the order of
            `inputs`, which may go on with one for each output. A scalar input is float32 unless a tuple says otherwise.
        attributes: The attributes' names, likewise.
        defaults: A default for an attribute, by its name here. None makes it required.
        optional: The inputs that a caller may leave out, by their names here.
        lists: The inputs that must be lists of tensors, by their names here.
        aclnn: The further aclnn functions to write: "inplace", "scalar" or both.
    """

    op_type: str | None = None
    inputs: Sequence[str] | Mapping[str, str] | None = None
    outputs: Sequence[str] | Mapping[str, str] | None = None
    dtypes: Sequence[object] | None = None
    attributes: Sequence[str] | Mapping[str, str] | None = None
    defaults: Mapping[str, object] | None = None
    optional: Sequence[str] = ()
    lists: Sequence[str] | None = None
    aclnn: Sequence[str] = ()
