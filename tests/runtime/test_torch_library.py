"""Operators under autograd, autocast, tracers and torch.compile."""

import math

import pytest
import torch
from support import run_python, twice
from torch.fx.experimental.proxy_tensor import make_fx

import opwright as ow
from opwright import ops

ADAM = {"lr": 0.1, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.1, "step": 2}
PAIR, STEP = [(2, 4)] * 2, [(2, 4), (2, 4), (), (), (), (2, 4)]
CALLS = dict.fromkeys(ops.__all__, ([(2, 4)], {})) | {
    "acosh_grad": (PAIR, {}),
    "acosh_grad_v2": (PAIR, {}),
    "apply_adam_w": (PAIR * 2, ADAM),
    "apply_proximal_adagrad": (STEP, {}),
    "distillation_loss": ([*PAIR, ()], {}),
    "exp": ([(2, 4)], {"base": 2.0, "scale": 1.5}),
    "inplace_apply_proximal_adagrad": (STEP, {}),
    "kl_div": (PAIR, {"reduction": "none"}),
    "kl_div_v2": (PAIR, {"reduction": "batchmean", "log_target": True}),
    "masked_scale": ([(2, 4), (2, 1)], {"scale": 3.0}),
    "maximum": ([(2, 4), (4,)], {}),
    "rms_norm": ([(2, 4), (4,)], {}),
    "softmax": ([(2, 4)], {"dim": 0}),
}
# These compute in float32, which a smaller change of x would move in steps.
STEPPED = {"dynamic_quant": 1e-3, "asin_with_agent": 1e-3}


def leaves(shapes, dtype):
    random = torch.Generator().manual_seed(0)
    return [(torch.rand(shape, generator=random) * 0.8 + 0.1).to(dtype).requires_grad_() for shape in shapes]


def in_float64(operator):
    """The same formula, for an operator whose prototype has no float64."""
    rows = operator._signature.dtypes
    return operator if any(ow.float64 in row for row in rows) else ow.operator(operator._function)


@pytest.mark.parametrize("name", CALLS)
def test_opcheck(name):
    operator, (shapes, attributes) = getattr(ops, name), CALLS[name]
    dtype = getattr(torch, operator._signature.dtypes[0][0].name)
    custom, tensors = operator._library.prepare(leaves(shapes, dtype), attributes)
    tensors = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in tensors]
    assert set(torch.library.opcheck(custom.op, tuple(tensors)).values()) == {"SUCCESS"}


@pytest.mark.filterwarnings("ignore:Input #")
@pytest.mark.parametrize("name", CALLS)
def test_gradcheck(name):
    operator, (shapes, attributes) = in_float64(getattr(ops, name)), CALLS[name]

    def call(*tensors):
        results = operator(*(tensor.clone() for tensor in tensors), **attributes)
        return tuple(y for y in results if y.is_floating_point()) if isinstance(results, tuple) else results

    assert torch.autograd.gradcheck(call, leaves(shapes, torch.float64), eps=STEPPED.get(name, 1e-6))


@pytest.mark.parametrize("name", ["asin", "gelu", "kl_div_v2", "maximum", "rms_norm", "softmax", "swi_glu"])
def test_double_backward(name):
    operator, (shapes, attributes) = in_float64(getattr(ops, name)), CALLS[name]
    assert torch.autograd.gradgradcheck(lambda *x: operator(*x, **attributes), leaves(shapes, torch.float64))


def test_a_call_that_needs_no_record_has_none():
    parameter = torch.nn.Parameter(torch.ones(3))
    for _ in range(2):
        with torch.no_grad():
            assert not twice(ops.sinh, parameter).requires_grad
        assert ops.sinh(parameter).grad_fn is not None
    with torch.profiler.profile() as profile:
        ops.sinh(parameter.detach())
        ops.asin(parameter)
    assert [event.name[:14] for event in profile.events() if "opwright::" in event.name] == ["opwright::asin"]


def test_what_autograd_cannot_record_is_refused():
    x, parameter = torch.ones(3), torch.nn.Parameter(torch.ones(3))
    for call, message in [
        (lambda: ops.sinh(x, out=parameter), "out is given, and a tensor requires grad"),
        (lambda: ops.sinh(parameter, out=x), "out is given, and a tensor requires grad"),
        (lambda: ops.sinh([parameter[0]]), "requires grad"),
        (lambda: ops.exp(x, scale=parameter[0]), "scale requires grad, but an attribute has none"),
        (lambda: ops.apply_proximal_adagrad(x, parameter, 0.1, 0, 0, x + 1), "accum is a leaf.*Nothing was updated"),
        (lambda: ops.apply_proximal_adagrad(x, parameter * 1, -1, 0, 0, x + 1), "lr"),
        (lambda: ops.sinh.on("sim:ascend910b")(parameter), "records no gradients"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert x.tolist() == parameter.tolist() == [1, 1, 1]


def test_an_update_in_place_is_recorded_and_bumps_the_version():
    @ow.operator
    def scale_(x: ow.InOut, factor):
        x *= x * factor

    start, factor = leaves([(2, 3), (3,)], torch.float64)
    x = start * 1
    version = x._version
    scale_(x[1], factor)
    wanted = torch.stack([start[0], start[1] ** 2 * factor])
    assert x._version > version
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), [start, factor]) for y in (x, wanted)))


def test_autocast_promotes_what_an_operator_would_refuse():
    layer, gamma = torch.nn.Linear(4, 4), torch.nn.Parameter(torch.ones(4))
    with torch.autocast("cpu", torch.bfloat16):
        hidden = layer(torch.rand(3, 4))
        assert ops.gelu(hidden).dtype == torch.bfloat16
        y = ops.rms_norm(hidden, gamma)
        torch.testing.assert_close(ops.rms_norm(hidden.detach(), gamma.detach()), y)
    wanted = torch.nn.functional.rms_norm(hidden.float(), [4], gamma, 1e-6)
    torch.testing.assert_close(y, wanted)
    found = [torch.autograd.grad(z[:, 0].sum(), [layer.weight, gamma], retain_graph=True) for z in (y, wanted)]
    torch.testing.assert_close(*found, rtol=0.02, atol=0.01)
    with pytest.raises(TypeError, match="x is bfloat16 and gamma is float32"):
        ops.rms_norm(hidden, gamma)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_tracers_see_the_call():
    x, other = torch.zeros(3), torch.rand(3)
    twice(ops.sinh, x)
    for trace in (lambda f: torch.jit.trace(f, x), lambda f: make_fx(f)(x)):
        torch.testing.assert_close(trace(lambda a: ops.sinh(a) + a)(other), other.sinh() + other)
    y, scale = ops.dynamic_quant(torch.empty(2, 5, device="meta"))
    assert (y.is_meta, y.dtype, y.shape, scale.shape) == (True, torch.int8, (2, 5), (2,))


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile_makes_one_graph(dynamic):
    def ours(x, gamma, scale):
        return ops.softmax(ops.exp(ops.rms_norm(x * 2, gamma), scale=scale), dim=0)

    def theirs(x, gamma, scale):
        return (torch.nn.functional.rms_norm(x * 2, gamma.shape, gamma, 1e-6) * scale).exp().softmax(0)

    torch.compiler.reset()
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager", dynamic=dynamic)
    for rows, columns, scale in [(3, 4, 0.5), (5, 6, 0.25), (7, 2, 1.5)]:
        inputs = leaves([(rows, columns), (columns,)], torch.float64)
        results = [f(*inputs, scale) for f in (compiled, theirs)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(y[0].sum(), inputs) for y in results))


@pytest.mark.exhaustive
def test_inductor_keeps_layouts_and_updates_in_a_new_process():
    script = """
        from opwright import ops
        import torch
        from opwright.torch import kl_div

        def step(x, var, accum):
            ops.inplace_apply_proximal_adagrad(var, accum, 0.5, 0.0, 0.0, x)
            return ops.sinh(x.T) + 1, kl_div(x, accum, reduction="sum")

        x, var, accum = torch.full((3, 5), 3.0), torch.ones(3, 5), torch.full((3, 5), 16.0)
        y, loss = torch.compile(step, fullgraph=True)(x, var, accum)
        torch.testing.assert_close(y, x.T.sinh() + 1)
        print(round(var.mean().item(), 5), accum.mean().item(), round(loss.item(), 2))
    """
    assert run_python(script) == f"0.7 25.0 {15 * 25 * (math.log(25) - 3):.2f}"
