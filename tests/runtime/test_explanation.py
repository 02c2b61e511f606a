import numpy as np
import pytest
import torch
from support import axis_operators

import opwright as ow
from opwright import ops

X = np.zeros((8, 100), np.float32)


def test_it_names_the_program_the_kernels_and_their_tensors():
    lines = ops.softmax.explain(X).splitlines()
    assert lines[0] == "softmax on cpu"
    for line in [
        "  x: float32[8, 100]",
        "  %1: float32[8, 1] = max(x, axes=[1])",
        "kernel 1 of 1: rows of [8, 100], along the axes [1]",
        "  reads x: float32[8, 100], dense",
        "  writes y: float32[8, 100], dense",
    ]:
        assert line in lines


def test_the_direction_of_the_vectors_follows_the_strides():
    x = np.zeros((200, 300), np.float32)
    assert "along the rows" in ops.softmax.explain(x)
    assert "across the rows" in ops.softmax.explain(x.T)
    assert "across the rows" in ops.softmax.explain(x, dim=0)
    assert "reads x: float32[200, 150], strided" in ops.softmax.explain(x[:, ::2])


def test_a_temporary_is_written_by_one_kernel_and_read_by_the_next():
    text = ow.operator(lambda x: ops.softmax(x - ow.max(x, 0, keepdims=True))).explain(X)
    _, first, second = text.split("\nkernel ")
    assert "writes the temporary %1: float32[1, 100]" in first
    assert "reads the temporary %1: float32[1, 100], dense and broadcast" in second


def test_rows_that_the_ub_cannot_hold_take_more_kernels_on_a_chip():
    long = np.zeros((2, 500_000), np.float32)
    assert "kernel 1 of 1" in ops.softmax.explain(long)
    assert "kernel 3 of 3" in ops.softmax.explain(long, on="sim:ascend910b")


def test_another_back_end():
    assert ops.softmax.explain(X, on="triton-interpreter").startswith("softmax on triton-interpreter\n")


def test_copies_broadcasts_and_rare_sums_are_shown():
    assert "reads x: float32[8, 100], dense and broadcast" in ops.sinh.explain(np.broadcast_to(X[0], X.shape))
    assert "then copied to out" in ops.sinh.explain(X, out=X[::-1])
    assert ow.operator(lambda x: ow.mean(x)).explain(X).count("only after an overflow") == 1


def test_nothing_runs():
    assert "[1000000, 1000000]" in ops.maximum.explain(np.ones((10**6, 1), "f4"), np.ones(10**6, "f4"))
    x = torch.arange(6.0).reshape(1, 6)
    assert "the temporary" in axis_operators.swap_halves.explain(x)
    assert x.tolist() == [[0, 1, 2, 3, 4, 5]]
    assert "kernel 1 of 1" in ops.softmax.explain(x.requires_grad_())


def test_it_refuses_what_a_call_refuses():
    with pytest.raises(ow.ArgumentError, match="there is no axis 2"):
        ops.softmax.explain(X, dim=2)
    with pytest.raises(ow.ArgumentError, match="lr > 0 is required"):
        ops.apply_proximal_adagrad.explain(X.copy(), X.copy(), -1, 0, 0, X)
    with pytest.raises(ow.ArgumentError, match="more than 8 dimensions"):
        ops.softmax.on("sim:ascend910b").explain(np.zeros((1,) * 9, np.float32))
    with pytest.raises(ow.ArgumentError, match="tpu"):
        ops.softmax.explain(X, on="tpu")
