"""Each case of `support.cases` on each back end, against PyTorch in float64."""

import itertools
import re

import pytest
import torch
from support import within_tolerance
from support.back_ends import TRITON
from support.cases import CASES

EVERY_CASE = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
COUNTED_GRADIENTS = [case for case in CASES if case.gradient_kernels]
QUICK_VALUES = ["masked softmax", "softmax of columns", "batch norm", "cross entropy", "a sum with a transpose"]
ALL_BACK_ENDS = ["cpu", *TRITON, "sim:ascend910b", "sim:ascend950"]


def on_each_back_end(quick_on_a_chip):
    """Each case on a chip is a build of several seconds, so the default run has only some, and one chip."""

    def marks(case, on):
        is_quick = not on.startswith("sim:") or (on == "sim:ascend910b" and case in quick_on_a_chip)
        return () if is_quick else pytest.mark.exhaustive

    pairs = itertools.product(CASES, ALL_BACK_ENDS)
    return pytest.mark.parametrize(
        ("case", "on"), [pytest.param(c, on, id=f"{c.name}-{on}", marks=marks(c, on)) for c, on in pairs]
    )


def kernel_counts(operator, *args, **kwargs):
    texts = {on: operator.explain(*args, **kwargs, on=on) for on in ALL_BACK_ENDS}
    return {on: len(re.findall(r"^kernel \d+ of", text, re.MULTILINE)) for on, text in texts.items()}


@on_each_back_end([case for case in CASES if case.name in QUICK_VALUES])
def test_values(case, on, rng):
    inputs = case.inputs(rng)
    wanted = case.twin(*(x.double() for x in inputs), **case.attributes)
    within_tolerance(case.operator.on(on)(*inputs, **case.attributes), wanted)


@on_each_back_end(COUNTED_GRADIENTS)
@pytest.mark.long_on_chips
def test_gradients(case, on, rng):
    inputs = case.inputs(rng)
    wide = [x.double().requires_grad_() for x in inputs]
    y = case.twin(*wide, **case.attributes)
    seed = torch.from_numpy(rng.normal(size=y.shape).astype("f4"))
    got = case.gradient.on(on)(*inputs, seed, **case.attributes)
    for ours, theirs in zip(
        got if len(inputs) > 1 else [got],
        torch.autograd.grad(y, wide, seed.double(), materialize_grads=True),
        strict=True,
    ):
        within_tolerance(ours, theirs)


@EVERY_CASE
def test_the_number_of_kernels(case, rng):
    found = kernel_counts(case.operator, *case.inputs(rng), **case.attributes)
    assert found == dict.fromkeys(ALL_BACK_ENDS, case.kernels)


@pytest.mark.parametrize("case", COUNTED_GRADIENTS, ids=lambda case: case.name)
def test_the_number_of_kernels_of_a_gradient(case, rng):
    inputs = case.inputs(rng)
    seed = case.twin(*inputs, **case.attributes)
    found = kernel_counts(case.gradient, *inputs, seed, **case.attributes)
    assert found == dict.fromkeys(ALL_BACK_ENDS, case.gradient_kernels)
