"""An author's mistake gets an error that shows their line and says what to write."""

import math

import numpy as np
import pytest
import torch

import opwright as ow
from opwright import ops

X = np.ones(3, np.float32)


def test_the_whole_message():
    @ow.operator
    def leaky(x):
        if x > 0:
            return x
        return x / 10

    with pytest.raises(TypeError) as caught:
        leaky(X)
    problem, place, fix = str(caught.value).splitlines()
    assert isinstance(caught.value, ow.OpwrightError)
    assert problem.startswith("leaky: `if`") and problem.endswith("each element of x.")
    assert place == f"  test_mistakes.py:{leaky.__wrapped__.__code__.co_firstlineno + 2}    if x > 0:"
    assert "ow.where(condition, if_true, if_false)" in fix


IN_THE_BODY = [
    (lambda x: math.exp(x), r"Write ow\.exp\("),
    (lambda x: math.asin(x) * math.sqrt(2), r"Write ow\.asin\("),
    (lambda x: math.gamma(x), "functions of ow: abs, asin"),
    (lambda x: torch.exp(x), r"Write ow\.exp\("),
    (lambda x: torch.split(x, 2), "Its number is the size of a part"),
    (lambda x: x.split(2), "Its number is the size of a part"),
    (lambda x: torch.chunk(x, 2), r"Write ow\.split\("),
    (lambda x: torch.max(x, 0), r"ow\.argmax\(x, axis\) for their indices, or ow\.maximum"),
    (lambda x: np.subtract.accumulate(x), "Build it from"),
    (lambda x: ow.sum(x, 0, np.float32), "keepdims is"),
    (lambda x: x.float(), "astype"),
    (lambda x: float(x), "astype"),
    (lambda x: max(x, 0), r"ow\.maximum"),
    (lambda x: 0 < x < 1, "& and |"),
    (lambda x: x > 0 & x, r"\(x > 0\) & \(x < 1\)"),
    (lambda x: x.astype("float17"), "'float17' is not a dtype"),
    (lambda x: x.astype(np.complex64), r"ow\.float32"),
    (lambda x: x[x], "an index must be an integer"),
    (lambda x: x[0.5], "cannot be a length or an index"),
    (lambda x: x[::0], "step is 0"),
    (lambda x: x[..., 0, ...], "more than one"),
    (lambda x: x[: x.shape[0] / 2], "must be a whole number"),
    (lambda x, *, n=2: x[:n], r"n: ow\.Static\[int\]"),
    (lambda x: x.reshape(-1, -1), "at most one -1"),
    (lambda x: x.squeeze(), "Name the axes"),
    (lambda x: x.transpose(0, 1), "swapaxes"),
    (lambda x: x.unsqueeze(0), r"Write ow\.expand_dims\("),
    (lambda x: np.arange(x.shape[0]), r"Write ow\.arange\("),
    (lambda x: np.zeros(x.shape), r"Write ow\.zeros\("),
    (lambda x: np.exp(x, out=x), "cannot take out="),
    (lambda x: x[...].__setitem__(0, 1), "is a copy here"),
    (lambda x: x.reshape(3, order="F"), "cannot take order="),
    (lambda x: np.full_like(x, 300, np.int8), "300 does not fit"),
    (lambda x: np.median(x), "Build it from"),
    (lambda x: np.linalg.norm(x[None], 2), "needs an axis"),
    (lambda x: np.pad(x, -1), "use a slice"),
    (lambda x: x / len(x), r"x\.shape\[0\]"),
    (lambda x: sum(x), r"ow\.sum"),
    (lambda x: x + np.ones(2**20 + 1), "Pass it to the operator as an input"),
    (lambda x: x + "1", "neither a traced tensor nor a number"),
    (lambda x: divmod(x, x), "unsupported operand"),
    (lambda x: x @ 2, "write \\*"),
    (lambda x: np.dot(x, x[None, None]), "a @ b"),
    (lambda x: ow.einsum("i,i", x), "not for 1 operands"),
    (lambda x: ow.einsum("ij->j", x), "not for 1 dimensions"),
    (lambda x: ow.einsum("i->k", x), "a new one"),
    (lambda x: ow.einsum("i.", x), "cannot be a term"),
    (lambda x: ow.nonesuch(x), "nonesuch"),
    (lambda x: ow.sum(x, dim=0), "dim"),
    (lambda x: ow.where(x, 1, 0), "x != 0"),
    (lambda x: (x > 0) + (x > 1), "astype"),
    (lambda x: x.astype(ow.int8) + 300, "300 does not fit in int8"),
    (lambda x: ow.require(x > 0), r"ow\.Scalar"),
    (lambda x: ow.sum(x, axis="last"), "not an axis"),
    (lambda x: ops.sinh_custom(x), "x is float32, but it takes float16"),
    (lambda x: ops.apply_proximal_adagrad(x, x, 1, 0, 0, x), r"ow\.InOut"),
    (lambda x: x if x.shape == x.shape else -x, "broadcast=False"),
    (lambda x: x if x.shape != (3,) else -x, "broadcast=False"),
    (lambda x: ow.max(x, x), r"ow\.maximum"),
    (lambda x: ow.operator(lambda y, *, n=1: y * n)(x, n=x), "n must be one int"),
    (lambda x: None, "returns nothing"),
    (lambda x: 1.0, "Return a tensor"),
    (lambda x, *, a=1.0: x if a > 0 else -x, r"depends on a, (.|\n)*ow\.Static"),
    (lambda x, *, axis=0: ow.sum(x, axis), r"ow\.Static\[int\]"),
]


@pytest.mark.parametrize(("function", "advice"), IN_THE_BODY)
def test_mistakes_in_the_body(function, advice):
    with pytest.raises(ow.TraceError, match=advice) as caught:
        ow.operator(function)(X)
    assert f"test_mistakes.py:{function.__code__.co_firstlineno}    (lambda x" in str(caught.value)


@pytest.mark.parametrize(
    ("options", "function", "advice"),
    [
        ({"dtypes": ["float17"]}, lambda x: x, "'float17'.*\n.*\nUse float32"),
        ({"dtypes": [(ow.float32,)]}, lambda x, y: x, "each of the 2 tensors"),
        ({"dtypes": []}, lambda x: x, "neither a dtype"),
        ({"op_type": "a; b"}, lambda x: x, "cannot be a name"),
        ({"outputs": "x"}, lambda x: x, "used twice"),
        ({}, lambda x, out: x, "`out`"),
        ({}, lambda x, alpha=0.5: x, r"put a bare \* before it"),
        ({}, lambda *xs: xs[0], r"no \*args"),
        ({}, lambda: 1, "needs a tensor input"),
        ({}, lambda x, *, alpha: x, "alpha: float"),
    ],
)
def test_mistakes_in_the_declaration(options, function, advice):
    with pytest.raises(ow.TraceError, match=advice) as caught:
        ow.operator(**options)(function)
    assert f"test_mistakes.py:{function.__code__.co_firstlineno} " in str(caught.value)


def test_mistakes_with_updates():
    def renames(x: ow.InOut):
        x = x + 1

    def assigns(x):
        x[...] = 1

    for function, advice in [(renames, r"x\[...\] = value"), (assigns, r"ow\.InOut")]:
        with pytest.raises(ow.TraceError, match=advice):
            ow.operator(function)(X)


def test_limits():
    @ow.operator
    def endless(x):
        while True:
            x = x + 1

    @ow.operator
    def recursive(x):
        return recursive(x)

    with pytest.raises(ow.TraceError, match="at most 5,000 operations"):
        endless(X)
    with pytest.raises(ow.TraceError, match="more than 32 deep"):
        recursive(X)


def test_tensors_belong_to_one_trace():
    kept = []
    ow.operator(lambda x: kept.append(x) or x)(X)
    with pytest.raises(ow.TraceError, match="another trace"):
        ow.operator(lambda x: x + kept[0])(X)
    with pytest.raises(ow.TraceError, match=r"@ow.operator"):
        ow.exp(X)
