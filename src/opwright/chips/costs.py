"""What instructions and memory cost. `tools/fit_timing.py` finds the figures that are marked as fitted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CubeSpeeds:
    error: float  # as `Speeds.error`, for matrix products
    # Fitted.
    core_bytes_per_cycle: float  # of a cube core's copies from and to global memory
    burst_bytes: float
    first_use_us: float
    issue_cycles: float  # for each instruction within a cube core
    # From 附录/Cube指令理论性能汇总.md. A product of two fractals takes one cycle, except in float32.
    float32_cycles: float
    l0b_bytes_per_cycle: float
    l0a_bytes_per_cycle: float = 256
    table_bytes_per_cycle: float = 32
    fixpipe_bytes_per_cycle: float = 128
    fixpipe_elements_per_cycle: float = 64


@dataclass(frozen=True)
class Speeds:
    card: str  # the card whose timings were fitted
    error: float  # the median relative error of predictions there, each from a fit without its own operator
    # Fitted.
    launch_us: float
    first_use_us: float  # for a core to fetch the code of an instruction that it has not yet run
    issue_cycles: float  # for each vector instruction
    copy_latency_us: float
    burst_bytes: float  # the least that a row of a copy costs
    memory_gb_s: float  # what all cores get from memory together
    l2_gb_s: float  # the same from the L2 cache
    l2_kept_mb: float  # how much written data stays in the L2, and so costs no memory time
    cube: CubeSpeeds
    # The 910B2's. Those of the 950 are not published.
    clock_mhz: float = 1800
    l2_mb: float = 201
    # No figures are published for the rest, and the timings do not separate them. They are estimates.
    core_bytes_per_cycle: float = 64  # of one copy pipe
    barrier_cycles: float = 20  # for the vector pipeline to drain
    scalar_cycles: float = 10  # for GetValue or SetValue
    sync_all_us: float = 1.5

    def caveat(self, error: float | None = None) -> str:
        median = self.error if error is None else error
        return f"by a model whose median error on the {self.card} is {median:.0%}"


SPEEDS_910 = Speeds(
    card="910B2",
    error=0.222,
    launch_us=0.5,
    first_use_us=0.474,
    issue_cycles=15.1,
    copy_latency_us=0.144,
    burst_bytes=1024,
    memory_gb_s=1170,
    l2_gb_s=8000,
    l2_kept_mb=139,
    cube=CubeSpeeds(
        error=0.116,
        core_bytes_per_cycle=68.7,
        burst_bytes=52.5,
        first_use_us=1.69,
        issue_cycles=65.1,
        float32_cycles=2,
        l0b_bytes_per_cycle=128,
    ),
)
SPEEDS_950 = Speeds(
    card="950PR",
    error=0.092,
    launch_us=0.5,
    first_use_us=0.0838,
    issue_cycles=21.3,
    copy_latency_us=0.528,
    burst_bytes=299,
    memory_gb_s=1380,
    l2_gb_s=8000,
    l2_kept_mb=51.5,
    cube=CubeSpeeds(
        error=0.146,
        core_bytes_per_cycle=256,
        burst_bytes=36.5,
        first_use_us=1.04,
        issue_cycles=23.2,
        float32_cycles=8,
        l0b_bytes_per_cycle=256,
    ),
)

# From 附录/Vector指令理论性能汇总.md. Any other instruction takes one cycle for each repeat of 256 bytes.
_ELEMENTS_PER_CYCLE = {"Exp": 32, "Ln": 32, "Sqrt": 32, "Div": 32, "Divs": 32, "Gather": 5}
_CYCLES = {"MulAddDst GatherMask": 2, "WholeReduce ReduceSum ReduceMax ReduceMin Sum Mean": 7}
# The high-level functions are sequences of instructions, whose lengths are estimates.
_CYCLES |= {
    "Floor Ceil Round Trunc Frac Xor Sign ClampMax ClampMin": 4,
    "Sigmoid Silu Swish Tanh Sinh Cosh Log Log2 Log10 Gelu FasterGelu Fmod": 10,
    "Sort32 MrgSort PhiloxRandom": 20,
    "GeGLU SwiGLU SoftMax SimpleSoftMax LogSoftMax SoftmaxFlashV2 LayerNorm DeepNorm LayerNormGrad CumSum": 12,
    "ReGlu Clamp SoftmaxGrad RmsNorm Normalize LayerNormGradBeta WelfordUpdate WelfordFinalize DropOut": 4,
    "SelectWithBytesMask AscendQuant AscendDequant AscendAntiQuant Pad UnPad": 4,
    "Sort TopK": 100,
    "Sin Cos Tan Asin Acos Atan Asinh Acosh Atanh Erf Erfc Lgamma Power": 40,
}
_BY_NAME = {name: cycles for names, cycles in _CYCLES.items() for name in names.split()}

# On the 950 a configuration turns one instruction into a sequence on registers. Here are the slow instructions in
# each, and about how many others the vendor's implementation has.
_SEQUENCES = {
    "Exp<1ULP_FTZ_FALSE>": (("Exp", "Div", "Exp"), 4),
    "Ln<1ULP_FTZ_FALSE>": (("Ln",), 5),
    "Sqrt<1ULP_FTZ_FALSE>": (("Sqrt",), 5),
    "Sqrt<0ULP_FTZ_FALSE>": (("Sqrt", "Div"), 24),
    "Rsqrt<1ULP_FTZ_FALSE>": (("Sqrt", "Div"), 100),
    "Rsqrt<0ULP_FTZ_FALSE>": (("Sqrt", "Div"), 42),
    "Div<0ULP_FTZ_TRUE>": (("Div",), 37),
    "Div<1ULP_FTZ_FALSE>": (("Div",), 100),
    "Div<0ULP_FTZ_FALSE>": (("Div",), 137),
    "Reciprocal<1ULP_FTZ_FALSE>": (("Div",), 100),
}


# From 附录/Reg矢量计算接口理论性能汇总.md. Two register instructions start in a cycle, unless they move lanes about.
_SLOW_ON_REGISTERS = {f"Reg::{name}" for name in ("Exp", "ExpSub", "Sqrt", "Ln", "Log", "Log2", "Log10", "Div")}
_ALONE_ON_REGISTERS = "Reduce ReduceDataBlock PairReduce Interleave Pack Squeeze Unsqueeze Histograms"
_BY_NAME |= {f"Reg::{name}": 1 for name in _ALONE_ON_REGISTERS.split()} | {"Reg::Gather": 2, "Reg::Scatter": 2}
# For each access of a warp, with its arithmetic. It suits the one SIMT kernel whose timings are published.
_BY_NAME["a SIMT function"] = 8


def cycles_per_repeat(instruction: str, lanes: int) -> float:
    if instruction.startswith("Reg::"):
        return lanes / 32 if instruction in _SLOW_ON_REGISTERS else _BY_NAME.get(instruction, 0.5)
    if instruction in _SEQUENCES:
        slow, others = _SEQUENCES[instruction]
        return sum(cycles_per_repeat(part, lanes) for part in slow) + others
    if instruction in _ELEMENTS_PER_CYCLE:
        return lanes / _ELEMENTS_PER_CYCLE[instruction]
    if instruction == "BlockReduce" and lanes == 128:
        return 7
    return _BY_NAME.get(instruction.removesuffix("<pattern>"), 1)
