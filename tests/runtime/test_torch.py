import numpy as np
import pytest
import torch
from support import USUAL, as_array, as_tensor, run_python, same_bits, twice

import opwright as ow
from opwright import ops


@pytest.mark.parametrize("dtype", [*USUAL, ow.float64])
@pytest.mark.parametrize(
    "view", [lambda t: t, lambda t: t.mT, lambda t: t[1:, ::2], lambda t: t[0, 0], lambda t: t[:0]]
)
def test_tensors_give_tensors_with_the_same_bits(dtype, view, rng):
    x = view(as_tensor(rng.normal(size=(9, 40)).astype(dtype)))
    y = twice(ops.sinh, x)
    assert type(y) is torch.Tensor and y.stride() == torch.sinh(x).stride()
    same_bits(as_array(y), ops.sinh(as_array(x)))


def test_outputs_are_ordinary_tensors():
    for shape in [(2, 3, 4, 5), (3, 2, 1, 4), (2, 3, 4, 5)]:
        x = torch.rand(shape)
        assert ops.sinh(x).is_contiguous() and ops.sinh(x).resize_(1000).numel() == 1000
        assert ops.sinh(x.to(memory_format=torch.channels_last)).is_contiguous(memory_format=torch.channels_last)
    assert x.resize_(1000).numel() == 1000


def test_arrays_and_tensors_mix():
    y, dy = np.ones(3, np.float32), torch.ones(3)
    assert isinstance(twice(ops.acosh_grad_v2, y, dy), torch.Tensor)
    assert twice(ops.sinh, dy, out=y) is y


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_forward_tangent_is_never_dropped():
    x = torch.ones(3)
    ops.sinh(x)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="tangent"):
        ops.sinh(torch.autograd.forward_ad.make_dual(x, x))


def test_autograd_notices_an_update():
    for _ in range(2):
        weight, saved = torch.ones(3, requires_grad=True), torch.ones(3)
        loss = (weight * saved).sum()
        ops.inplace_apply_proximal_adagrad(saved, torch.ones(3), 0.1, 0, 0, torch.ones(3))
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_lazily_negated_view():
    plain = torch.tensor([1 + 2j, 3 + 4j]).imag
    negated = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    torch.testing.assert_close(twice(ops.sinh, plain), -twice(ops.sinh, negated))


def test_tensors_without_plain_memory_are_refused():
    x = torch.ones(2, 2)
    ops.sinh(x)
    freed = x.clone()
    freed.untyped_storage().resize_(0)
    for tensor, message in [
        (x.to_sparse(), "sparse"),
        (x.to(torch.complex64), "torch.complex64"),
        (freed, "no storage"),
    ]:
        with pytest.raises(ow.OpwrightError, match=message):
            ops.sinh(tensor)
    with pytest.raises(ValueError, match="out is broadcast"):
        ops.sinh(x, out=torch.ones(2).expand(2, 2))


def test_subnormals_survive_pytorchs_flush_mode():
    tiny = np.full(100, 1e-42, np.float32)
    torch.set_flush_denormal(True)
    try:
        y = ops.sinh(tiny)
        assert (torch.from_numpy(tiny) * 1).view(torch.int32)[0] == 0  # and the mode is left as it was
    finally:
        torch.set_flush_denormal(False)
    same_bits(y, tiny)


def test_importing_opwright_loads_no_extra():
    script = (
        "import sys; from opwright import ops; ops.sinh([1.0]); print({'torch', 'jax', 'typer'} & set(sys.modules))"
    )
    assert run_python(script) == "set()"
