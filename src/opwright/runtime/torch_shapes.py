"""The shapes of a program in a call whose lengths may be PyTorch's symbolic ones."""

from collections.abc import Mapping
from typing import Any

import torch

from opwright.ir import sizes
from opwright.ir.program import Program
from opwright.ir.shapes import Shapes
from opwright.plan import host


class TorchShapes(Shapes):
    """Runs the host program, with all of its checks. A length that depends on the data is unknown, and so negative."""

    operations = {**sizes.OPERATIONS, "min": torch.sym_min, "max": torch.sym_max}  # noqa: RUF012

    def __init__(self, program: Program, tensors: Mapping[str, Any]) -> None:
        inputs = {tensor.name: tuple(tensors[tensor.name].shape) for tensor in program.inputs}
        super().__init__(program.signature.name, program.with_counts(inputs))
        host.check(program, self)
