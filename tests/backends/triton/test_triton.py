"""The GPU back end: in Triton's interpreter, compiled for sm_90, and on a GPU if there is one."""

import numpy as np
import pytest
import torch
from support import SPECIALS, as_array, as_tensor, random_bits, same_bits, within_tolerance

import opwright as ow
from opwright import dtypes, ops
from opwright.bench import sm90, workloads
from opwright.bench.model_workloads import MODELS
from opwright.check.acceptance import Acceptance
from opwright.check.generation import Generator
from opwright.check.operator_subject import OperatorSubject
from opwright.check.rules import Rule

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
BUILT_IN = pytest.mark.parametrize("operator", [getattr(ops, name) for name in ops.__all__], ids=ops.__all__)


@pytest.fixture(params=["triton-interpreter", pytest.param("cuda", marks=needs_gpu)])
def back_end(request):
    return request.param


def sample(operator, row, shape):
    workload = (workloads.HEADLINE | MODELS).get(operator, workloads.Workload())
    return workloads.arguments(operator, workload, row, shape, {})


def agrees(operator, back_end, *args, compiles=True, **kwargs):
    """With the float64 reference. Every kernel that it launches also compiles for an H100."""
    wanted, program = operator.reference(*args, **kwargs), operator._dispatcher.program(args, kwargs)
    named = dict(zip((port.name for port in operator._signature.ports), args, strict=False)) | kwargs
    if compiles:
        tensors = {name: as_tensor(v) if isinstance(v, np.ndarray) else v for name, v in named.items()}
        assert all(kernel.asm["cubin"] for kernel in sm90.compiled(operator, **tensors))
    for got, (name, exact) in zip(program.written(named, operator.on(back_end)(**named)), wanted.items(), strict=True):
        within_tolerance(got, exact, name)


@BUILT_IN
@pytest.mark.parametrize(
    "rows", [slice(2), pytest.param(slice(2, None), marks=pytest.mark.exhaustive)], ids=["usual", "rest"]
)
def test_built_ins_compile_for_sm_90(operator, rows):
    for row in operator._signature.dtypes[rows]:
        tensors, numbers = sample(operator, row, (5, 48))
        kernels = sm90.compiled(operator, **{name: as_tensor(x) for name, x in tensors.items()}, **numbers)
        assert kernels and all(".target sm_90" in kernel.asm["ptx"] and kernel.asm["cubin"] for kernel in kernels)
        assert not any(word in kernel.asm["ptx"] for kernel in kernels for word in ("atom.", "\tred."))


@pytest.mark.exhaustive
@BUILT_IN
def test_built_ins_pass_check_in_every_dtype(operator, back_end):
    assert_passes_check(operator, back_end, [])


@BUILT_IN
@pytest.mark.exhaustive
def test_built_ins_pass_check(operator, back_end):
    assert_passes_check(operator, back_end, [operator._signature.dtypes[0][0]], lambda case: case.size < 5000)


def assert_passes_check(operator, back_end, types, keeps=lambda case: True):
    subject = OperatorSubject(operator, back_end)
    generator = Generator(subject, {}, types)
    cases = [case for case in generator.cases(generator.rows[0]) if keeps(case)] if types else None
    acceptance = Acceptance(subject, Rule("mixed", {}, None))
    report = acceptance.listed(cases, []) if types else acceptance.generated(generator, [])
    assert report.passed, [(verdict.case.name, verdict.reason) for verdict in report.failures]


@BUILT_IN
def test_gradients_of_built_ins(operator, back_end, rng):
    tensors, numbers = sample(operator, operator._signature.dtypes[0], (5, 48))
    gradient, written = operator.gradient(), operator.reference(**tensors, **numbers)
    stores = [s for s in operator._dispatcher.program((), tensors | numbers).stores if s.dtype in dtypes.FLOATS]
    seeds = gradient._signature.ports[len(operator._signature.ports) :]
    for port, store in zip(seeds, stores, strict=True):
        tensors[port.name] = rng.uniform(-1, 1, written[store.name].shape).astype(store.dtype)
    agrees(gradient, back_end, **tensors, **numbers)


FUNCTIONS = [
    *("exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "rsqrt", "reciprocal", "sigmoid", "sinh", "cosh", "tanh"),
    *(
        "asinh",
        "acosh",
        "atanh",
        "asin",
        "acos",
        "atan",
        "erf",
        "ndtr",
        "floor",
        "ceil",
        "trunc",
        "round",
        "sign",
        "abs",
    ),
]


@pytest.mark.parametrize("dtype", [ow.float32, ow.float64])
def test_wide_floats_have_the_bits_of_the_cpu(dtype, back_end, rng):
    """So the CPU's bounds, which mpmath has confirmed, hold here too."""
    every = ow.operator(
        lambda x: [getattr(ow, name)(x) for name in FUNCTIONS] + [-x, ow.atan2(x, 2), ow.copysign(2, x)]
    )
    x = np.concatenate(
        [SPECIALS, rng.normal(size=500), rng.normal(size=500) * 50, random_bits(rng, dtype, 1000)], dtype=dtype
    )
    if back_end != "cuda" and not hasattr(pytest.importorskip("triton._C.libtriton").interpreter, "fma_fp32"):
        pytest.skip("this release's interpreter rounds a fused multiply-add twice")
    for got, wanted in zip(every.on(back_end)(x), every(x), strict=True):
        same_bits(got, wanted)
    assert sm90.compiled(every, as_tensor(x))


@pytest.mark.parametrize("dtype", [ow.float16, ow.bfloat16])
def test_16_bit_floats_on_every_seventh_value(dtype, back_end):
    every = ow.operator(lambda x: [getattr(ow, name)(x) for name in (*FUNCTIONS, "sin", "cos", "tan")] + [x**1.5])
    agrees(every, back_end, np.concatenate([np.arange(0, 2**16, 7, np.uint16).view(dtype), np.array(SPECIALS, dtype)]))


@pytest.mark.parametrize("dtype", [ow.int8, ow.uint8, ow.int32, ow.int64, ow.uint32])
def test_integers_follow_numpy(dtype, back_end):
    def formulas(xp, a, b):
        return [a + b, a * b, a // b, a % b, -a, ~a, abs(a), a >> 2, a << 3, a ^ 5, xp.maximum(a, b), a < b, a > 100]

    values = np.array([0, 1, -1, 7, -7, np.iinfo(dtype).min, np.iinfo(dtype).max]).astype(dtype)
    a, b, every = values[:, None], values, ow.operator(dtypes=[dtype])(lambda a, b: formulas(ow, a, b))
    for got, wanted in zip(every.on(back_end)(a, b), formulas(np, a, b), strict=True):
        same_bits(got, wanted)
    assert sm90.compiled(every, as_tensor(a), as_tensor(b))


@pytest.mark.parametrize("source", [ow.float32, ow.bfloat16, ow.float64, ow.int16, ow.bool_])
def test_casts_round_and_saturate(source, back_end):
    x = np.array([*SPECIALS, 1.005859375, 127.5, -200.5, 4e4, 2.0**31, -3e9, 1e19, 1e30]).astype(source)
    casts = ow.operator(dtypes=[source])(lambda x: [x.astype(goal) for goal in dtypes.ALL])
    for got, wanted in zip(casts.on(back_end)(x), casts(x), strict=True):
        same_bits(got, wanted)
    assert sm90.compiled(casts, as_tensor(x))


@ow.operator(dtypes=[ow.float32, ow.float16, ow.int32, ow.bool_])
def reductions(x, *, axis: ow.Axis):
    return ow.sum(x, axis), ow.max(x, axis, keepdims=True), ow.min(x), ow.argmax(x, axis)


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((), 0, ow.float32),
        ((3, 1, 70), -1, ow.int32),
        ((300, 3), 0, ow.bool_),
        ((4, 33, 130), 1, ow.float16),
        ((2, 70_001), 1, ow.float32),
        ((2500, 70), 0, ow.float32),
    ],
)
def test_reductions(shape, axis, dtype, back_end, rng):
    x = np.asarray(rng.normal(size=shape) * 3 + 1).astype(dtype)
    agrees(reductions, back_end, x, axis=axis)
    if dtype == ow.float32:
        x.flat[x.size // 2] = np.nan
        agrees(reductions, back_end, np.asfortranarray(x).reshape(shape), axis=axis, compiles=False)


def test_empty_tensors(back_end):
    for shape in [(0,), (0, 5), (5, 0)]:
        x = np.ones(shape, np.float32)
        for reduction in ("none", "sum", "mean", "batchmean"):
            agrees(ops.kl_div, back_end, x, x, reduction=reduction, compiles=False)


@ow.operator
def swapping(a: ow.InOut, b: ow.InOut, c):
    before = a + c
    a[...], b[...] = a * 2 + ow.sum(b), b - ow.max(a)
    return before, ow.concatenate([*ow.split(b, 2, -1)[::-1], b], -1) + 1, ow.sum(ow.concatenate([a, a]))


@pytest.mark.parametrize("shapes", [[(4, 6)] * 3, [(6,), (3, 2), (5, 1)]])
def test_all_reads_precede_all_writes(shapes, back_end, rng):
    agrees(swapping, back_end, *(rng.normal(size=shape).astype(np.float32) for shape in shapes))


@pytest.fixture
def device(back_end):
    return "cuda" if back_end == "cuda" else "cpu"


def test_views_broadcasting_and_out(back_end, device):
    call, whole = ops.maximum.on(back_end), torch.randn(6, 8, 10, generator=torch.manual_seed(0)).to(device)
    for a, b in [(whole.permute(2, 0, 1), whole[0, :, 0]), (whole[::2, 1:, 3::3], whole[0, 0, 0]), (whole, 0.5)]:
        torch.testing.assert_close(call(a, b), torch.maximum(a, torch.as_tensor(b).to(device)), rtol=0, atol=0)
    assert call(whole.permute(2, 0, 1), 0).stride() == (1, 80, 10)
    for place in (slice(0, -1), slice(1, None)):  # the input itself, and what overlaps it
        x = torch.arange(5000.0, device=device)
        assert call(x[:-1], 7, out=(out := x[place])) is out
        assert torch.equal(out, torch.arange(4999.0, device=device).clamp(min=7))


def test_refusals_come_before_any_write(back_end, device):
    step, var, grad = ops.apply_proximal_adagrad.on(back_end), *torch.ones(2, 4, device=device)
    for args, words in [
        ((var, var, 1, 0, 0, grad), "var and accum share memory"),
        ((var, grad[:1].expand(4), 1, 0, 0, grad), "accum is broadcast"),
        ((var, grad.clone(), -1, 0, 0, grad), "lr is -1"),
        ((var, grad.clone(), 1, 0, 0, grad[:3]), "does not broadcast"),
        ((var, grad.clone(), 1, 0, 0, grad.half()), "grad is float16"),
        ((var, [1.0] * 4, 1, 0, 0, grad), "accum is"),
    ]:
        with pytest.raises(ow.OpwrightError, match=words):
            step(*args)
    assert var.tolist() == [1] * 4


def test_a_repeated_call_is_still_checked(back_end, device):
    step, memory = ops.apply_proximal_adagrad.on(back_end), torch.ones(12, device=device)
    var, accum, grad = memory.view(3, 4)
    for _ in range(2):
        version = var._version
        assert step(var, accum, 1, 0, 0, grad) is var and var._version > version
    for args, words in [
        ((var, memory[3:7], 1, 0, 0, grad), "var and accum share memory"),
        ((memory[5:9], var, 1, 0, 0, grad), "var and grad share memory"),
        ((var, accum, 1, -1, 0, grad), "l1 is -1"),
        ((var, accum, 1, 0, 0, grad.clone().requires_grad_()), "requires grad"),
        ((var, accum, 1, 0, 0, grad.to_sparse()), "sparse"),
    ]:
        with pytest.raises(ow.OpwrightError, match=words):
            step(*args)
    torch.testing.assert_close(memory[::4].cpu(), torch.tensor([1 - 2**-0.5 - 3**-0.5, 3, 1]))
    first, second = (ops.softmax.on(back_end)(memory.view(3, 4), dim=dim) for dim in (0, 0))
    assert first.data_ptr() != second.data_ptr() and torch.equal(first, second)
    assert ops.softmax.on(back_end)(memory.view(3, 4), dim=1).unique().tolist() == [0.25]


def test_offsets_have_64_bits_when_they_must(back_end, device):
    sparse = torch.empty(2**32 + 1, dtype=torch.int8, device=device)[:: 2**30]  # only five pages are ever mapped
    sparse.copy_(torch.arange(5))
    assert ops.maximum.on(back_end)(sparse, 1).tolist() == [1, 1, 2, 3, 4]
    assert ow.operator(dtypes=[ow.int8])(lambda x: ow.sum(x)).on(back_end)(sparse) == 10
    for size, kind in [(2**30, "int32"), (2**31, "int64")]:
        (kernel,) = sm90.compiled(ops.maximum, torch.empty(size, dtype=torch.int8), 1)
        assert kind in map(str, kernel.src.constants.values())


def test_a_row_is_read_once_and_in_wide_loads():
    (kernel,) = sm90.compiled(ops.softmax, torch.empty(64, 4096, dtype=torch.bfloat16))
    counts = sm90.instructions(kernel)
    each_thread = 4096 * 2 // (32 * kernel.metadata.num_warps)
    assert {name: n for name, n in counts.items() if name.startswith("LDG")} == {"LDG.E.128": each_thread // 16}


def test_numbers_never_cause_a_new_kernel():
    x = torch.empty(64)
    calls = [
        {"lr": lr, "beta1": 0.9, "beta2": 0.9, "weight_decay": lr, "step": step} for lr, step in [(1, 1), (0.5, 16)]
    ]
    assert len({sm90.compiled(ops.apply_adam_w, x, x, x, x, **numbers)[0].hash for numbers in calls}) == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu():
    with pytest.raises(ow.ArgumentError, match=r"no CUDA device.*triton-interpreter"):
        ops.sinh.on("cuda")(np.ones(2, np.float32))


@needs_gpu
def test_calls_never_wait_and_can_be_captured():
    x, target = torch.rand(2, 3000, 1000, device="cuda")
    var, accum, lr = torch.zeros_like(x), torch.ones_like(x), torch.full((), 0.1, device="cuda")

    def step():
        ops.apply_proximal_adagrad(var, accum, lr, 0, 0, x)
        return ops.kl_div(x, target, reduction="sum")

    first, graph = step(), torch.cuda.CUDAGraph()
    torch.cuda.set_sync_debug_mode("error")
    try:
        second = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    with torch.cuda.graph(graph):  # which is on a stream of its own
        third = step()
    graph.replay()
    assert first == second == third
    within_tolerance(accum.cpu(), as_array(1 + 3 * x.cpu().double() ** 2))


def test_products_and_indices_compile_for_sm_90():
    layer = ow.operator(lambda table, ids, weight: np.sort(table[ids] @ weight))
    kernels = sm90.compiled(layer, torch.ones(50, 64).half(), torch.arange(70), torch.ones(64, 80).half())
    assert all(kernel.asm["cubin"] for kernel in kernels)
    assert sum("mma" in kernel.asm["ptx"] for kernel in kernels) == 1
