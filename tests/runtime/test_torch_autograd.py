"""From its second call on, an eager call records its gradient without a custom operator. It must behave the same."""

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import opwright as ow
from opwright import ops

CALLS = range(3)


@pytest.fixture
def normal():
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator, dtype=torch.float64).requires_grad_()


@pytest.mark.parametrize("wanted", [(True, True), (True, False), (False, True)])
def test_gradients_follow_each_call_s_own_shapes_and_attributes(wanted, normal):
    for call in CALLS:
        x, gamma = normal(call + 2, 5 + call).requires_grad_(wanted[0]), normal(5 + call).requires_grad_(wanted[1])
        leaves, seed = [leaf for leaf in (x, gamma) if leaf.requires_grad], normal(*x.shape)
        ours = torch.autograd.grad(ops.rms_norm(x, gamma=gamma, epsilon=call / 4), leaves, seed)
        theirs = torch.autograd.grad(functional.rms_norm(x, gamma.shape, gamma, call / 4), leaves, seed)
        torch.testing.assert_close(ours, theirs)


def test_each_axis_has_its_own_gradient(normal):
    x, seed = normal(4, 4), normal(4, 4)
    for dim in (0, 0, 1, 1, 0):
        ours, theirs = (torch.autograd.grad(softmax(x, dim=dim), x, seed) for softmax in (ops.softmax, torch.softmax))
        torch.testing.assert_close(ours, theirs)


def test_second_derivatives(normal):
    assert torch.autograd.gradgradcheck(ops.softmax, [normal(2, 3)])


def test_an_input_that_changes_before_the_backward_pass_is_refused(normal):
    for _ in CALLS:
        x = normal(3) * 1
        y = ops.sinh(x)
        x.add_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()


def test_an_unused_output_adds_nothing_and_nothing_is_recorded_without_grad():
    both = ow.operator(lambda x: (x * 2, ow.sqrt(x)))
    for _ in CALLS:
        x = torch.zeros(2, requires_grad=True)
        both(x)[0].sum().backward()
        assert x.grad.tolist() == [2, 2]
        with torch.no_grad():
            assert not both(x)[0].requires_grad


def test_a_checkpoint_may_compute_again_by_the_other_path():
    scaled = ow.operator(lambda x, w, *, a=1.0, n=1: x * x * w * a * n)
    for _ in CALLS:
        x, w = torch.tensor([1.0, 2.0], requires_grad=True), torch.tensor([3.0, 4.0], requires_grad=True)
        checkpoint(lambda x, w: scaled(n=2, w=w, x=x), x, w, use_reentrant=False).sum().backward()
        assert (x.grad.tolist(), w.grad.tolist()) == ([12, 32], [2, 8])
