"""The simulator's functions on rows, such as softmax and the norms, against PyTorch."""

import numpy as np
import pytest
import torch
from support import TESTS
from torch.nn import functional

from opwright.sim import Simulator

X = np.random.default_rng(0).normal(0, 3, 256).astype(np.float32)
ALL = torch.tensor(X, dtype=torch.float64)
A, OTHER, GAMMA, BETA = ALL[:64].view(4, 16), ALL[64:128].view(4, 16), ALL[128:144], ALL[144:160]
MOST, MOST_OF_BOTH = A.amax(1, True), torch.cat([A, OTHER], 1).amax(1, True)
LARGEST = A.view(2, 32)[:, :30].topk(8)


def blocks(column):
    return column.expand(4, 8)


def padded(row, length=8):
    return functional.pad(row, (0, length - row.shape[-1]))


def layer_norm(x=A, gamma=GAMMA, beta=BETA):
    return functional.layer_norm(x, [16], gamma, beta, 0.5)


def gradients(function, *inputs):
    return torch.func.vjp(function, *inputs)[1](OTHER)


def as_complex(matrix):
    return torch.view_as_complex(matrix.view(32, 2))


# The start of y, in parts. The rest is zeros.
VALUES = {
    "SoftMax": [A.softmax(1), blocks((A - MOST).exp().sum(1, True)), blocks(MOST)],
    "SoftMax of ragged rows": [padded(A[:, :13].softmax(1), 16)],
    "LogSoftMax": [A.softmax(1).log10()],  # as its page says
    "SimpleSoftMax": [A.softmax(1)],
    "SoftmaxFlashV2": [
        (OTHER - MOST_OF_BOTH).exp(),
        blocks((torch.cat([A, OTHER], 1) - MOST_OF_BOTH).exp().sum(1, True)),
        blocks(MOST_OF_BOTH),
        blocks((MOST - MOST_OF_BOTH).exp()),
    ],
    "SoftmaxGrad": gradients(lambda x: x.softmax(1), A),
    "LayerNorm": [layer_norm(), padded(A.mean(1)), A.var(1, correction=0)],
    "LayerNorm with rstd": [layer_norm(), padded(A.mean(1)), (A.var(1, correction=0) + 0.5).rsqrt()],
    "DeepNorm": [layer_norm(3 * A + OTHER)],
    "RmsNorm": [functional.rms_norm(A, [16], GAMMA, 0.5)],
    "LayerNormGrad": gradients(layer_norm, A, GAMMA, BETA),
    "Welford": [padded(A.mean()[None]), A.var(correction=0)],
    "TopK": [LARGEST.values, LARGEST.indices],
    "the smallest with a NaN": [torch.tensor(5)],
    "CumSum": [A.cumsum(1)],
    "AscendQuant": [(8 * A + 1).round().clamp(-128, 127)],
    "AscendDequant of one long row": [A.round() * GAMMA],
    "masks that are added": [(ALL * (ALL.abs() > 1))[:20]],
    "DropOut": [4 * A * (OTHER > 0)],
    "gates": [A * functional.gelu(OTHER, approximate="tanh"), A * functional.silu(OTHER), A * OTHER.relu()],
    "Clamp and Hypot": [A.clamp(min=-1).minimum(OTHER), A.hypot(OTHER), A * OTHER + A],
    "Interleave": [torch.stack([A, OTHER], -1), ALL[:128:2], ALL[1:128:2]],
    "complex numbers": [torch.view_as_real(as_complex(A) * as_complex(OTHER)), as_complex(A).abs()],
}
FAULTS = {
    "a softmax of garbage": "uninitialised",
    "a carry out of garbage": "uninitialised",
    "a softmax past the end": "local-bounds",
    "rows that are not whole blocks": "bad-parameter",
    "a norm before its copy": "race",
    "a softmax one row on": "overlap",
    "TopK in place": "overlap",
    "more than a row has": "bad-parameter",
}


@pytest.fixture(scope="module")
def simulator():
    return Simulator(TESTS / "operators" / "rows", "ascend950")


@pytest.mark.parametrize("name", VALUES)
def test_values(simulator, name):
    result = simulator.run({"x": X}, {"kernel": name})
    assert result.findings == []
    expected = padded(torch.cat([part.reshape(-1).double() for part in VALUES[name]]), 256)
    np.testing.assert_allclose(result.outputs["y"], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_at_its_line_and_its_twin_is_clean(simulator, name):
    assert simulator.run({"x": X}, {"kernel": name}).findings == []
    finding = simulator.run({"x": X}, {"kernel": name, "faulty": True}).findings[0]
    assert finding.kind == FAULTS[name] and f'("{name}"' in finding.source
