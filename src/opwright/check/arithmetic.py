"""How precise the steps of an implementation can be, from its program or from the instructions that it ran."""

from collections.abc import Collection, Iterable

from opwright import dtypes
from opwright.check import scaled
from opwright.check.scaled import Arithmetic
from opwright.chips import Chip
from opwright.dtypes import DType
from opwright.ir.node import Apply, Reduce
from opwright.ir.program import Program


def of_program(program: Program, least: float, *, is_goldens_formula: bool) -> Arithmetic:
    """`least` is the error of the back end's own approximations."""
    if is_goldens_formula:
        is_narrow = any(node.dtype in (dtypes.float32, *dtypes.HALVES) for node in program.nodes)
        return Arithmetic(max(least, scaled.FLOAT32_STEPS if is_narrow else scaled.FLOAT64_STEPS), True)
    steps = [n for n in program.nodes if isinstance(n, Reduce) or (isinstance(n, Apply) and n.op != "cast")]
    return _other_formula([node.dtype for node in steps], least)


def of_kernel(
    chip: Chip, types: Iterable[DType], instructions: Collection[str], *, is_goldens_formula: bool
) -> Arithmetic:
    """A kernel that someone wrote may compute in any dtype of its tensors in which the chip can add.

    One that computes a product's factor, as attention does, may also round that to any of those dtypes.
    """
    least = error_of_instructions(chip, instructions)
    if is_goldens_formula:
        return Arithmetic(max(least, scaled.FLOAT32_STEPS), True)
    rounds_factors = "Mmad" in instructions and not {"Cast", "Reg::Cast"}.isdisjoint(instructions)
    return _other_formula([d for d in types if rounds_factors or f"Add {d.name}" in chip.instructions], least)


def error_of_instructions(chip: Chip | None, instructions: Collection[str]) -> float:
    if chip and chip.approximate_reciprocals and {"Reciprocal", "Rsqrt"} & {*instructions}:
        return scaled.RECIPROCALS
    return 0.0


def _other_formula(step_dtypes: Collection[DType], least: float) -> Arithmetic:
    half = next((dtype for dtype in (dtypes.bfloat16, dtypes.float16) if dtype in step_dtypes), None)
    if half is None:
        return Arithmetic(max(least, scaled.APPROXIMATIONS))
    return Arithmetic(scaled.HALF_STEPS[half] + 2 * least, half=half)  # in 16 bits, a reciprocal keeps only 9
