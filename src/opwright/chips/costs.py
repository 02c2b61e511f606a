"""What instructions and memory cost. `tools/fit_timing.py` finds the figures that are marked as fitted."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Speeds:
    clock_mhz: float
    launch_us: float  # fitted
    first_use_us: float  # fitted: for a core to fetch the code of an instruction that it has not yet run
    memory_gb_s: float  # fitted: what all cores get from memory together
    l2_gb_s: float  # fitted: the same from the L2 cache
    l2_kept_mb: float  # fitted: how much written data stays in the L2, and so costs no memory time
    error: float  # the median relative error of predictions, on operators that were not in the fit
    card: str  # on which that was measured
    l2_mb: float = 201
    # No figures are published for the rest, and the timings do not separate them. They are estimates.
    core_bytes_per_cycle: float = 64  # of one copy pipe
    burst_bytes: float = 128  # the least that a row of a copy costs
    copy_latency_us: float = 0.5
    issue_cycles: float = 2  # for each vector instruction
    barrier_cycles: float = 20  # for the vector pipeline to drain
    scalar_cycles: float = 10  # for GetValue or SetValue
    sync_all_us: float = 1.5

    @property
    def caveat(self) -> str:
        return f"by a model whose median error on the {self.card} is {self.error:.0%}"


SPEEDS_910 = Speeds(1800, 2.5, 0.1, 1300, 4000, 100, 0.25, "910B2")
SPEEDS_950 = replace(SPEEDS_910, card="950PR")  # its clock and the size of its L2 are not published

# From 附录/Vector指令理论性能汇总.md. Any other instruction takes one cycle for each repeat of 256 bytes.
_ELEMENTS_PER_CYCLE = {"Exp": 32, "Ln": 32, "Sqrt": 32, "Div": 32, "Divs": 32, "Gather": 5}
_CYCLES = {"MulAddDst GatherMask": 2, "WholeReduce ReduceSum ReduceMax ReduceMin Sum Mean": 7}
# The high-level functions are sequences of instructions, whose lengths are estimates.
_CYCLES |= {
    "Floor Ceil Round Trunc Frac Xor Sign ClampMax ClampMin": 4,
    "Sigmoid Silu Swish Tanh Sinh Cosh Log Log2 Log10 Gelu FasterGelu Fmod": 10,
    "Sin Cos Tan Asin Acos Atan Asinh Acosh Atanh Erf Erfc Lgamma Power": 40,
}
_BY_NAME = {name: cycles for names, cycles in _CYCLES.items() for name in names.split()}


def cycles_per_repeat(instruction: str, lanes: int) -> float:
    if instruction in _ELEMENTS_PER_CYCLE:
        return lanes / _ELEMENTS_PER_CYCLE[instruction]
    if instruction == "BlockReduce" and lanes == 128:
        return 7
    return _BY_NAME.get(instruction.removesuffix("<pattern>"), 1)
