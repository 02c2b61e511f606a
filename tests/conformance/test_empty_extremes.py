"""The maximum of no elements is refused where a result would depend on it, and nowhere else."""

import numpy as np
import pytest
import torch
from support.back_ends import TRITON

import opwright as ow
from opwright import ops
from opwright.sim import Simulator

EVERYWHERE = pytest.mark.parametrize("back_end", ["cpu", *TRITON, "sim:ascend910b", "sim:ascend950"])


@ow.operator(dtypes=[ow.float32])
def total_below_the_top(x):
    return ow.sum(x - ow.max(x, -1, keepdims=True), -1)


@ow.operator(dtypes=[ow.float32])
def top_and_rest(x):
    return ow.max(x, -1), x - ow.max(x, -1, keepdims=True)


@EVERYWHERE
@pytest.mark.long_on_chips
def test_the_softmax_of_empty_rows_and_its_gradient_are_empty(back_end):
    for shape, dim in [((2, 0), -1), ((0,), 0), ((0, 3), 0), ((2, 0, 3), 1)]:
        x = np.zeros(shape, ow.float32)
        assert ops.softmax.on(back_end)(x, dim=dim).shape == shape
        assert ops.softmax.gradient().on(back_end)(x, x, dim=dim).shape == shape


def test_autograd_and_the_reference_take_empty_rows():
    x = torch.zeros(2, 0, requires_grad=True)
    assert torch.autograd.grad(ops.softmax(x).sum(), x)[0].shape == (2, 0)
    assert ops.softmax.reference(np.zeros((2, 0)))["y"].shape == (2, 0)


@EVERYWHERE
@pytest.mark.long_on_chips
def test_a_sum_of_no_terms_needs_no_maximum(back_end):
    assert total_below_the_top.on(back_end)(np.zeros((2, 0), ow.float32)).tolist() == [0, 0]


@EVERYWHERE
def test_a_maximum_that_would_be_written_is_refused(back_end):
    with pytest.raises(ow.ArgumentError, match=r"maximum of no elements is undefined, and x has shape \(2, 0\)"):
        top_and_rest.on(back_end)(np.zeros((2, 0), ow.float32))


def test_an_emitted_host_refuses_it_too(tmp_path):
    top_and_rest.emit(tmp_path, "ascend910b")
    simulator = Simulator(tmp_path)
    with pytest.raises(ow.ArgumentError, match=r"x has shape \[2, 0\], but at least one element is needed"):
        simulator.tiling({"x": np.zeros((2, 0), ow.float32)})
    assert simulator.tiling({"x": np.zeros((0, 0), ow.float32)})[0] == 1
