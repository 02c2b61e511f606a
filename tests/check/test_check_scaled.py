"""The scaled rule, on kernels that NumPy stands in for: wrong ones that the vendor's rule passes, and honest ones."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

import opwright as ow
from opwright import chips
from opwright.check import arithmetic, judging
from opwright.check.cases import Case, parse_given
from opwright.check.goldens import Golden
from opwright.check.rules import Rule
from opwright.check.subjects import Ran


def verdict(kernel, golden, *inputs, instructions=(), registered=False, rule="mixed+scaled"):
    """As for a hand-written folder on the 910B."""
    chip, golden = chips.chip("ascend910b"), Golden(golden, None, registered=registered)

    def run(tensors, attributes, on_device):
        first = next(iter(tensors.values()))
        with np.errstate(all="ignore"):
            return Ran({"y": np.asarray(kernel(*tensors.values())).astype(first.dtype)})

    def precision(tensors, attributes, ran):
        return arithmetic.of_kernel(chip, [a.dtype for a in tensors.values()], instructions, is_goldens_formula=False)

    subject = SimpleNamespace(golden=golden, expected=golden, unjudged="", run=run, arithmetic=precision)
    subject.broken_limit = subject.exclusion = lambda tensors, attributes: ""
    subject.within, subject.prepared = lambda case: subject, lambda tensors, attributes: tensors
    case = Case("", {f"x{place}": parse_given("", text) for place, text in enumerate(inputs)})
    return judging.judge(subject, case, Rule(rule), 0)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def gelu(x):
    return x * (1 + special.erf(x * 0.5**0.5).astype(x.dtype)) / 2


def wide(function):
    return lambda *arrays: function(*(array.astype(float) for array in arrays))


def times(function, places, factor):
    def changed(x):
        y = function(x.astype(float))
        y[places] *= factor
        return y

    return changed


def with_a_small_row(x):
    return x * np.where(np.arange(len(x)) == 3, 1e-9, 1)[:, None]


def twelve_bits(x):
    mantissa, exponent = np.frexp(x)
    return np.ldexp(np.rint(mantissa * 4096) / 4096, exponent)


@pytest.mark.parametrize(
    ("kernel", "golden", "given"),
    [
        (np.zeros_like, softmax, "bfloat16:8x1024:uniform:-1:1"),
        (np.zeros_like, softmax, "float16:8x4096:uniform:-1:1"),
        (np.zeros_like, lambda x: np.sinh(x), "float32:1000:uniform:-1e-5:1e-5"),
        (np.zeros_like, lambda x: np.sinh(x), "float32:1:uniform:1e-30:1e-30"),
        (np.zeros_like, lambda x: np.sinh(x), "float16:1000:uniform:-1e-5:1e-5"),
        (lambda x: x[::-1], lambda x: np.sinh(x), "float32:1000:uniform:-1e-6:1e-6"),
        (lambda x: np.maximum(x, 1e-6), lambda x: np.maximum(x, 0), "float32:1000"),
        (times(np.tanh, np.s_[::200], -1), lambda x: np.tanh(x), "float16:10000:uniform:-0.04:0.04"),
        (times(np.tanh, np.s_[::200], -1), lambda x: np.tanh(x), "bfloat16:10000:uniform:-0.4:0.4"),
        (times(np.tanh, -1, 1.005), lambda x: np.tanh(x), "float32:100000"),
        (times(np.tanh, -1, 0.97), lambda x: np.tanh(x), "float16:100000"),
        (times(np.tanh, ..., 1.0003), lambda x: np.tanh(x), "float32:1000"),
        (times(np.tanh, ..., 1.012), lambda x: np.tanh(x), "bfloat16:1000"),
        (lambda x: np.where(abs(x) < 2e-4, -x, x), lambda x: x, "float16:1000:magnitudes:1e-5:1"),
        (lambda x: np.where(abs(x) < 2e-4, 0, x), lambda x: x, "float16:1000:magnitudes:1e-5:1"),
        (times(with_a_small_row, 3, 1.01), with_a_small_row, "float32:8x64"),
    ],
)
def test_it_fails_what_the_vendors_rule_passes(kernel, golden, given):
    found = verdict(kernel, golden, given)
    assert (found.status, found.rules["mixed"]) == ("failed", "") and "rounding explains" in found.rules["scaled"]
    assert verdict(kernel, golden, given, rule="mixed").status == "passed"


@pytest.mark.parametrize(
    ("kernel", "golden", "given"),
    [
        (lambda x: x.cumsum(-1)[:, -1], lambda x: x.sum(-1), ["float32:200x20000"]),
        (lambda x: x[:, ::-1].cumsum(-1)[:, -1], lambda x: x.sum(-1), ["float32:20x100000:uniform:0:1"]),
        (lambda a, b, c: a * b - c, lambda a, b, c: a * b - c, ["float32:500000"] * 3),
        (lambda a, b, c: a * b - c, lambda a, b, c: a * b - c, ["float16:500000"] * 3),
        (lambda a, b: a * a - b * b, lambda a, b: (a - b) * (a + b), ["float32:100000"] * 2),
        (lambda x: np.exp(x) - 1, lambda x: np.exp(x) - 1, ["float32:10000:magnitudes:1e-9:1"]),
        (gelu, gelu, ["float32:100000:uniform:-12:12"]),
        (gelu, gelu, ["float16:100000:uniform:-12:12"]),
        (lambda x: x * special.ndtr(x.astype(float)), gelu, ["float32:100000:uniform:-12:12"]),
        (lambda x: 1 / (1 + np.exp(-x)), lambda x: special.expit(x), ["float16:100000:uniform:-20:20"]),
        (lambda x: 1 / (1 + np.exp(-x)), lambda x: special.expit(x), ["float32:100000:uniform:-120:120"]),
        (lambda x: x / (1 + np.exp(-x)), lambda x: x * special.expit(x), ["float16:100000:uniform:-20:20"]),
        (softmax, softmax, ["float16:100x1000"]),
        (softmax, softmax, ["float16:100x1000:uniform:-64:64"]),
        (wide(softmax), softmax, ["bfloat16:8x1024"]),
        (wide(np.exp), lambda x: np.exp(x), ["float16:1000:uniform:10:12:inf:nan:-inf"]),
    ],
)
def test_it_passes_honest_rounding(kernel, golden, given):
    found = verdict(kernel, golden, *given, rule="scaled")
    assert found.status == "passed", found.reason


def test_a_coarse_reciprocal_is_allowed_only_where_it_ran():
    call = lambda a, b: a * twelve_bits(1 / b) - 1, lambda a, b: a / b - 1, "float32:100000", "float32:100000"
    assert verdict(*call, instructions=["Reciprocal"], rule="scaled").status == "passed"
    assert verdict(*call, instructions=["Div"], rule="scaled").status == "failed"


def test_a_coarse_golden_neither_fails_the_right_nor_excuses_the_wrong():
    def in_steps(x, **_):
        return np.exp(x) - 1

    given = "float16:1000:magnitudes:1e-4:0.01"
    assert verdict(wide(np.expm1), in_steps, given, registered=True).status == "passed"
    assert verdict(lambda x: -x / 8, in_steps, given, registered=True).rules["scaled"]


@pytest.mark.parametrize("rule", ["mixed+scaled", "mere+scaled", "dual-l0"])
@pytest.mark.parametrize("only", [ow.float64, ow.float32, ow.float16])
def test_a_golden_may_take_one_dtype_alone(rule, only):
    def golden(x):
        assert x.dtype == only
        return np.tanh(x.astype(float))

    assert verdict(wide(np.tanh), golden, "float16:1000", rule=rule).status == "passed"
    assert verdict(times(np.tanh, ..., 1.1), golden, "float16:1000", rule=rule).status == "failed"


def test_attention_may_round_its_weights_for_the_cube_unit():
    def attention(q, k, v):
        return softmax(q @ k.T) @ v

    def flash(q, k, v, keys=slice(None)):
        weights = wide(lambda q, k: softmax(q @ k[keys].T))(q, k)
        return weights.astype(v.dtype).astype(float) @ v[keys].astype(float)

    inputs = [f"bfloat16:{shape}:uniform:-1:1" for shape in ("64x16", "200x16", "200x32")]
    assert verdict(flash, attention, *inputs, instructions={"Mmad", "Cast"}).status == "passed"
    assert verdict(flash, attention, *inputs, instructions={"Mmad"}).status == "failed"
    without_a_key = functools.partial(flash, keys=slice(-1))
    assert verdict(without_a_key, attention, *inputs, instructions={"Mmad", "Cast"}, rule="scaled").status == "failed"
