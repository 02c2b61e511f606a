"""An operator that asks for a rank is traced once for each, wherever it is used."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import opwright as ow
from opwright.graph import Graph


@ow.operator
def differences(x):
    return (x[..., 1:] - x[..., :-1]).reshape(-1) * x.ndim


def twin(x):
    return x.diff().flatten() * x.ndim


def test_each_rank_is_traced_once():
    last = ow.operator(lambda x: x[..., -1] * x.ndim)
    for shape in [(3,), (2, 3), (5, 4), (7,), (2, 2, 2)]:
        np.testing.assert_array_equal(last(np.ones(shape)), np.full(shape[:-1], len(shape)))
    assert len(last._versions.current()._programs) == 3


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: torch.compile(f, dynamic=True, backend="aot_eager")])
def test_autograd_and_torch_compile(wrap):
    call = wrap(lambda x: differences(x))
    for shape in [(4,), (3, 5), (3, 5), (6, 2), (2, 3, 4), (4,)]:
        x = torch.arange(float(np.prod(shape))).square().reshape(shape).requires_grad_()
        ours, theirs = ((y, *torch.autograd.grad(y.square().sum(), x)) for y in (call(x), twin(x)))
        torch.testing.assert_close(ours, theirs)


def test_second_derivatives():
    operator = ow.operator(lambda x: ow.pad(x[::2, 1:] ** 3, 1).reshape(-1) * x[0, 0])
    assert torch.autograd.gradgradcheck(operator, [torch.rand(3, 4, dtype=torch.float64, requires_grad=True)])


def test_an_element_that_is_left_out_or_replaced_passes_on_no_nan():
    def roots(x):
        y = ow.sqrt(x)
        y[0] = 0
        return y + ow.log(x)[1:].sum()

    assert ow.operator(roots).gradient()(np.array([0.0, 4.0]), np.ones(2)).tolist() == [0, 0.75]


def test_a_graph_needs_only_the_rank():
    graph = Graph()
    graph.output("y", graph.add("Neg", graph.add(differences, graph.input("x", "float32", ["rows", 3]))))
    assert graph.run({"x": np.float32([[1, 2, 4], [0, 5, 5]])})["y"].tolist() == [-2, -4, -10, 0]


def test_it_is_checked_and_timed_but_emitted_only_for_calls(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "import opwright as ow\n@ow.operator\ndef inner(x):\n    return ow.pad(x[:, 1:, None], 1).reshape(-1)\n"
    )
    for words in ("check --dtype float32", "bench --size 8x9 --rounds 1 --peer numpy --peer torch"):
        done = subprocess.run([sys.executable, "-m", "opwright", *words.split(), f"{path}:inner"], capture_output=True)
        assert (done.returncode, b"not timed" in done.stdout) == (0, False), done
    for emit in (lambda: differences.emit(tmp_path / "project", "ascend910b"), differences.triton):
        with pytest.raises(
            ow.EmitError, match=r"depends on the ranks(.|\n)*test_ranks.py:\d+ +return \(x\[\.\.\., 1:\]"
        ):
            emit()
    assert not (tmp_path / "project").exists()


def test_a_reshape_is_copied_only_where_strides_cannot_express_it():
    heads = ow.operator(lambda x: ow.sum(x.reshape(x.shape[0], -1, 4), -1))
    whole = ow.operator(lambda x: x.reshape(-1) * 2)
    back = ow.operator(lambda x: (x - x.max(-1, keepdims=True)).reshape(-1))
    x = np.zeros((6, 8))
    for operator, given, kernels in [(heads, x.copy("F"), 1), (whole, x, 1), (whole, x.T, 2), (back, x, 1)]:
        for on in ("cpu", "triton-interpreter"):
            assert f"kernel {kernels} of {kernels}" in operator.explain(given, on=on)


@pytest.mark.parametrize(
    ("formula", "good", "bad", "message"),
    [
        (lambda x: x.reshape(-1, 4), (2, 4), (2, 5), r"x has shape \(2, 5\), which cannot be reshaped to \(2, 4\)"),
        (lambda x: x.reshape(x.shape[0], -1), (2, 4), (0, 4), "could stand for anything"),
        (lambda x: x[:, 3], (2, 4), (2, 3), r"the index 3 is outside axis 1, because x has shape \(2, 3\)"),
        (lambda x: x[-3], (3, 4), (2, 4), "the index -3 is outside axis 0"),
        (lambda x: x.squeeze(1), (2, 1), (2, 2), "axis 1 cannot be dropped"),
        (lambda x: ow.zeros(x.shape[0] - 3), (4,), (2,), "No length may be below 0"),
        (lambda x: ow.broadcast_to(x, (3, 4)), (3, 4), (2, 4), "do not broadcast"),
        (lambda x: ow.broadcast_to(x, (1, 4)), (1, 4), (2, 4), "the shape to broadcast to has shape"),
        (lambda x: ow.pad(x, 3, "reflect"), (4,), (3,), "is required"),
        (lambda x: x[:, :, 0], (2, 2, 2), (2, 2), "2 dimensions is indexed along 3(.|\n)*x has 2"),
        (lambda x: x / (lambda n, c: c)(*x.shape), (2, 2), (2,), "missing 1 required"),
    ],
)
def test_shapes_that_do_not_fit(formula, good, bad, message):
    operator = ow.operator(formula)
    for _ in range(2):
        operator(np.ones(good))
    with pytest.raises(ow.OpwrightError, match=message):
        operator(np.ones(bad))
