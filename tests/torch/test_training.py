"""`opwright.torch`: the optimizer and the loss."""

import copy
import io
import itertools
import math

import pytest
import torch
from torch.nn import functional

import opwright as ow
from opwright import ops
from opwright.torch import KLDivLoss, ProximalAdagrad, kl_div

pytestmark = pytest.mark.filterwarnings("ignore:reduction. 'mean' divides")
TERMS = {"lr": 0.3, "l1": 0.05, "l2": 0.1}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def stepped(var, accum, grad, lr, l1, l2):
    """FOBOS, from PyTorch's own operations."""
    accum = accum + grad * grad
    eta = lr * accum.rsqrt()
    prox = var - eta * grad
    return prox.sign() * (prox.abs() - eta * l1).clamp(min=0) / (1 + eta * l2), accum


def parameter(*shape, dtype=torch.float32):
    made = torch.nn.Parameter(torch.randn(shape).to(dtype))
    made.grad = torch.randn(shape).to(dtype)
    return made


def test_without_its_terms_it_is_pytorchs_adagrad():
    ours = torch.nn.Linear(5, 3)
    theirs, x = copy.deepcopy(ours), torch.randn(8, 5)
    for model, optimizer in [
        (ours, ProximalAdagrad(ours.parameters(), 0.2)),
        (theirs, torch.optim.Adagrad(theirs.parameters(), 0.2, initial_accumulator_value=0.1, eps=0)),
    ]:

        def closure(model=model, optimizer=optimizer):
            optimizer.zero_grad()
            (loss := model(x).square().mean()).backward()
            return loss

        losses = [optimizer.step(closure) for _ in range(20)]
        assert losses[-1] < losses[0] / 10
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_groups_dtypes_and_layouts(dtype):
    plain, turned, single, empty, idle = (parameter(*shape, dtype=dtype) for shape in [(70,), (4, 5), (), (0, 2), (3,)])
    turned.data, idle.grad = turned.data.T.contiguous().T, None
    groups = [{"params": [plain, single, empty, idle]}, {"params": [turned], "l1": 2.0, "initial_accumulator_value": 1}]
    optimizer, before = ProximalAdagrad(groups, **TERMS), idle.clone()
    wanted = {p: stepped(p.double(), 0.1, p.grad.double(), **TERMS) for p in (plain, single, empty)}
    wanted[turned] = stepped(turned.double(), 1, turned.grad.double(), **TERMS | {"l1": 2.0})
    optimizer.step()
    for p, (var, accum) in wanted.items():
        torch.testing.assert_close(p, var.to(dtype))
        torch.testing.assert_close(optimizer.state[p]["accumulator"], accum.to(torch.promote_types(dtype, torch.float)))
    assert (turned == 0).any() and idle.equal(before) and idle not in optimizer.state


def test_a_scheduler_reaches_zero():
    p = parameter(9)
    optimizer = ProximalAdagrad([p], **TERMS)
    scheduler, seen = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, total_iters=2), []
    for _ in range(3):
        optimizer.step()
        scheduler.step()
        seen.append(p.clone())
    assert optimizer.param_groups[0]["lr"] == 0 and not seen[0].equal(seen[1]) and seen[1].equal(seen[2])
    torch.testing.assert_close(optimizer.state[p]["accumulator"], 0.1 + 3 * p.grad**2)


def test_an_accumulator_of_zero_gives_no_nan():
    p = torch.nn.Parameter(torch.ones(2))
    p.grad = torch.tensor([0.0, 2.0])
    ProximalAdagrad([p], 0.5, initial_accumulator_value=0).step()
    assert p.tolist() == [1, 0.5]


def reloaded(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


def test_the_state_of_a_bfloat16_parameter_is_float32_after_loading_too():
    p = torch.nn.Parameter(torch.ones(3, dtype=torch.bfloat16))
    p.grad = torch.full_like(p, 0.1)
    optimizer = ProximalAdagrad([p])
    for step in range(2000):
        optimizer.step()
        if step == 1000:
            saved, optimizer = reloaded(optimizer.state_dict()), ProximalAdagrad([p])
            optimizer.load_state_dict(saved)
    wanted = 0.1 + 2000 * p.grad.float() ** 2
    torch.testing.assert_close(optimizer.state[p]["accumulator"], wanted, rtol=1e-4, atol=0)
    assert round(wanted[0].item(), 1) == 20.1


halves = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])


@halves
@pytest.mark.parametrize("sparse", [False, True])
def test_small_steps_add_up_in_a_16_bit_parameter(dtype, sparse):
    p = torch.nn.Parameter(torch.ones(3, dtype=dtype))
    grad = torch.tensor([0.01, 0, 0.01], dtype=dtype)
    p.grad = grad.to_sparse() if sparse else grad
    optimizer, wanted, accum = ProximalAdagrad([p], lr=0.01), p.detach().double(), 0.1
    for _ in range(1000):
        optimizer.step()
        wanted, accum = stepped(wanted, accum, grad.double(), lr=0.01, l1=0, l2=0)
    assert p.tolist() == pytest.approx([0.738, 1, 0.738], abs=torch.finfo(dtype).eps / 2)
    torch.testing.assert_close(optimizer.state[p]["master"], wanted.float(), rtol=1e-5, atol=0)


@halves
@pytest.mark.parametrize("sparse", [False, True])
def test_a_parameter_that_the_user_changes_wins_over_its_master(dtype, sparse):
    p = parameter(50, dtype=dtype)
    grad = p.grad.double()
    p.grad = p.grad.to_sparse() if sparse else p.grad
    optimizer, (wanted, accum) = ProximalAdagrad([p], **TERMS), stepped(p.detach().double(), 0.1, grad, **TERMS)
    optimizer.step()
    p.data[:10], p.data[10:20] = 0, 7
    p.data[20:30] = (p.data[20:30].view(torch.int16) + 1).view(dtype)  # the least change that there is
    wanted[:30] = p.data[:30]
    optimizer.step()
    wanted, master = stepped(wanted, accum, grad, **TERMS)[0], optimizer.state[p]["master"]
    torch.testing.assert_close(master, wanted.float(), rtol=1e-6, atol=1e-6)
    assert p.equal(master.to(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_wide_parameter_has_no_master(dtype):
    half, p = parameter(3, dtype=torch.bfloat16), parameter(3, dtype=dtype)
    other, optimizer = ProximalAdagrad([half]), ProximalAdagrad([p])
    other.step()
    optimizer.step()
    assert list(optimizer.state[p]) == ["accumulator"]
    optimizer.load_state_dict(other.state_dict())
    assert list(optimizer.state[p]) == ["accumulator"]


@halves
def test_a_state_that_has_no_master_loads(dtype):
    """This is the form that commit 6da0787 saves."""
    accumulator = torch.tensor([0.1001, 2.0003, 30.007])
    group = {"lr": 0.3, "l1": 0.05, "l2": 0.1, "initial_accumulator_value": 0.1, "params": [0]}
    saved = {"state": {0: {"accumulator": accumulator}}, "param_groups": [group]}
    p = parameter(3, dtype=dtype)
    optimizer = ProximalAdagrad([p])
    optimizer.step()  # its master must not outlive the load
    optimizer.load_state_dict(reloaded(saved))
    wanted, accum = stepped(p.detach().float(), accumulator, p.grad.float(), **TERMS)
    optimizer.step()
    torch.testing.assert_close(optimizer.state[p], {"accumulator": accum, "master": wanted}, rtol=1e-6, atol=1e-6)
    torch.testing.assert_close(p.detach(), wanted.to(dtype))


def test_a_bad_master_changes_nothing():
    first, second = parameter(3, dtype=torch.float16), parameter(3, dtype=torch.float16)
    optimizer = ProximalAdagrad([first, second])
    optimizer.step()
    before, saved = copy.deepcopy((first, optimizer.state[first])), reloaded(optimizer.state_dict())
    saved["state"][0]["master"] += 1
    saved["state"][1]["master"] = torch.ones(4)
    with pytest.raises(ValueError, match=r"parameter 1 of group 0 needs a master copy of shape \(3,\)"):
        optimizer.load_state_dict(saved)
    for master in (torch.ones(4), torch.ones(3).half(), optimizer.state[second]["accumulator"]):
        optimizer.state[second]["master"] = master
        with pytest.raises(ow.OpwrightError, match=r"(?s)parameter 1 of group 0.*Nothing was updated"):
            optimizer.step()
    torch.testing.assert_close((first, optimizer.state[first]), before, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_resumed_training_has_the_same_bits(dtype):
    tokens, target = torch.randint(30, (12, 16)), torch.rand(16, 5).softmax(-1).to(dtype)

    def made(lr):
        model = torch.nn.Sequential(torch.nn.Embedding(30, 8, sparse=True), torch.nn.Linear(8, 5)).to(dtype)
        optimizer = ProximalAdagrad(model.parameters(), lr, l1=lr / 100)
        return model, optimizer, torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 12)

    def train(model, optimizer, scheduler, batches):
        for batch in batches:
            optimizer.zero_grad()
            kl_div(ops.gelu(model(batch)).log_softmax(-1), target, reduction="batchmean").backward()
            optimizer.step()
            scheduler.step()

    whole, resumed = made(0.3), made(0.01)
    train(*whole, tokens[:5])
    for first, second in zip(whole, resumed, strict=True):
        second.load_state_dict(reloaded(first.state_dict()))
    for parts in (whole, resumed):
        train(*parts, tokens[5:])
    torch.testing.assert_close(whole[0].state_dict(), resumed[0].state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(whole[1].state_dict()["state"], resumed[1].state_dict()["state"], rtol=0, atol=0)


def test_a_sparse_gradient_updates_its_rows_alone():
    table = torch.nn.Embedding(6, 3, sparse=True)
    table(torch.tensor([4, 1, 4])).mul(torch.randn(3, 3)).sum().backward()
    wanted, optimizer = table.weight.detach().clone(), ProximalAdagrad(table.parameters(), **TERMS)
    wanted[[1, 4]] = stepped(wanted, 0.1, table.weight.grad.to_dense(), **TERMS)[0][[1, 4]]
    optimizer.step()
    torch.testing.assert_close(table.weight, wanted)


@pytest.mark.parametrize("name", ["lr", "l1", "l2", "initial_accumulator_value"])
@pytest.mark.parametrize("value", [-1, math.nan, math.inf, "0.1", None])
def test_a_bad_hyperparameter_changes_nothing(name, value):
    first, second = parameter(3), parameter(3)
    with pytest.raises(ValueError, match=f"{name} is .*finite number from 0 up"):
        ProximalAdagrad([first], **{name: value})
    optimizer, before = ProximalAdagrad([{"params": [first]}, {"params": [second]}]), first.clone()
    optimizer.param_groups[1][name] = value
    with pytest.raises(ValueError, match=f"{name} of group 1"):
        optimizer.step()
    assert first.equal(before) and not optimizer.state


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: setattr(p.grad, "data", torch.ones(2)), r"\(2,\)"),
        (lambda p: setattr(p, "grad", p.data), "share memory"),
        (lambda p: setattr(p, "data", torch.ones(1, dtype=p.dtype).expand(3)), "broadcast"),
        (lambda p: setattr(p, "data", torch.ones(3, dtype=torch.complex64)), "complex64"),
        (lambda p: setattr(p, "grad", torch.sparse_coo_tensor([[7]], [1.0], [3], check_invariants=False)), "outside"),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_bad_gradient_changes_nothing(spoil, message, dtype):
    first, second = parameter(3, dtype=dtype), parameter(3, dtype=dtype)
    second.grad_dtype = None
    optimizer, before = ProximalAdagrad([first, second]), first.clone()
    spoil(second)
    with pytest.raises(ow.OpwrightError, match=f"parameter 1 of group 0.*{message}.*Nothing was updated"):
        optimizer.step()
    assert first.equal(before) and not optimizer.state


def test_another_optimizers_state_is_refused():
    p = parameter(3)
    ours, other = ProximalAdagrad([p]), ProximalAdagrad([parameter(4)], lr=7)
    other.step()
    with pytest.raises(ValueError, match=r"accumulator of shape \(3,\)"):
        ours.load_state_dict(other.state_dict())
    assert ours.param_groups[0]["lr"] == 0.01


@pytest.mark.parametrize("shapes", [[(3, 4), (3, 4)], [(3, 4), (4,)], [(1, 4), (2, 3, 1)], [(), (3,)], [(), ()]])
def test_kl_div_is_a_drop_in(shapes):
    options = itertools.product(["none", "sum", "mean", "batchmean"], [False, True], [torch.float32, torch.float64])
    for reduction, log_target, dtype in options:
        inputs = torch.randn(shapes[0], requires_grad=True), torch.rand(shapes[1], dtype=dtype, requires_grad=True)
        ours, theirs = (f(reduction=reduction, log_target=log_target)(*inputs) for f in (KLDivLoss, torch.nn.KLDivLoss))
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), inputs) for loss in (ours, theirs)))


def test_kl_div_under_autocast_and_with_bad_input():
    x, target = torch.randn(3, 4).bfloat16(), torch.rand(3, 4).bfloat16()
    with torch.autocast("cpu"):
        torch.testing.assert_close(kl_div(x, target), functional.kl_div(x, target))
    with pytest.raises(ValueError, match=r"\(3, 4\) and target \(3,\)"):
        kl_div(x, target[:, 0])
    with pytest.raises(TypeError, match=r"target is torch\.int64"):
        kl_div(x, target.long())


@pytest.mark.parametrize(("target", "log_target"), [([1.0, 0], False), ([0, -math.inf], True)])
def test_a_class_of_probability_zero_costs_nothing(target, log_target):
    inputs = torch.tensor([0, -math.inf], requires_grad=True), torch.tensor(target, requires_grad=True)
    loss = kl_div(*inputs, reduction="sum", log_target=log_target)
    assert loss == 0 and [g.tolist() for g in torch.autograd.grad(loss, inputs)] == [[-1, 0], [1, 0]]


def test_the_target_has_a_gradient():
    target = torch.tensor([0.25, 0.75], requires_grad=True)
    kl_div(torch.tensor([0.5, 0.5]).log(), target, reduction="sum").backward()
    assert target.grad.tolist() == pytest.approx([0.3069, 1.4055], abs=5e-5)


def test_masked_logits_have_the_gradients_of_the_classes_that_remain():
    student, teacher = torch.randn(2, 4, 9, dtype=torch.float64)
    student[:, 6:], teacher[:, 6:], teacher[0, 0] = -math.inf, -math.inf, -math.inf
    loss = ops.distillation_loss(student.requires_grad_(), teacher.requires_grad_(), 2.0)
    ours = torch.autograd.grad(loss, [student, teacher])
    kept = (student[:, :6] / 2).log_softmax(-1), (teacher[:, :6].clamp(min=-1e4) / 2).log_softmax(-1)
    wanted = functional.kl_div(*kept, reduction="batchmean", log_target=True) * 4
    torch.testing.assert_close((loss, ours), (wanted, torch.autograd.grad(wanted, [student, teacher])))
