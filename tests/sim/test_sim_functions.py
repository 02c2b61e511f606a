"""The 950's vector functions, on registers and in SIMT threads, and its own instructions on tensors."""

import numpy as np
import pytest
from support import TESTS

from opwright.sim import Simulator

X = np.random.default_rng(0).integers(-2000, 2000, 256).astype(np.float32) / 8
R, S = X[:64], X[64:128]
FIVE = np.arange(64) < 5

FAULTS = {
    "local-bounds": ["a store past the end", "a scatter past the end"],
    "global-bounds": ["a thread past the end"],
    "misaligned": ["an odd load", "an odd store"],
    "bad-address": ["a global address"],
    "bad-dtype": ["a product of bytes"],
    "uninitialised": [
        *("a tail that is kept", "an unwritten buffer", "an unwritten register", "an unwritten mask", "merged garbage"),
        *("a sum of garbage", "no LoadUnAlignPre", "a gather past the end", "a thread's garbage"),
        *("old bytes under a remainder", "an absent lane"),
    ],
    "missing-barrier": ["a load of a store", "a load into another register", "a store over a store"],
    "race": ["a wrong mutex"],
    "thread-race": [
        *("one place for all", "a neighbour's value", "a write under a reader"),
        *("a sum with no atomic", "a store among atomics"),
    ],
    "unsupported": ["a warp that parts in a loop"],
    "deadlock": ["a barrier in a branch", "a mutex that stays locked"],
}
SHOWN_IN_A_HELPER = {
    "a load before its copy": "race",
    "a load after FreeTensor": "use-after-free",
    "no StoreUnAlignPost": "uninitialised",
    "a load in another helper": "missing-barrier",
    "too many threads": "bad-parameter",
}
KINDS = {name: kind for kind, names in FAULTS.items() for name in names} | SHOWN_IN_A_HELPER


def padded(array, length):
    return np.pad(array, (0, length - len(array)))


def ranking(values, falls):
    order = np.argsort(-values if falls else values, kind="stable")
    return [padded(values[order], 128), order.astype(np.uint32)]


# The start of y, in parts. The rest is zeros.
VALUES = {
    "two functions": [R],
    "zeroing and merging": [np.where(FIVE, R + S, 0), np.where(FIVE, R + S, R)],
    "fused forms": [S * S + R, R * S + S],
    "a choice": [np.where(R > 0, S, R)],
    "halves": [R.astype(np.float16)],
    "odd shorts": [np.stack([0 * R, np.floor(R)], 1).astype(np.int16)],
    "longs": [np.rint(R).astype(np.int64) << 33],
    "pairs": [X[:128:2], X[1:128:2], X[:128].reshape(-1, 2)[:, ::-1]],
    "a block for each": [X[:8].repeat(8)],
    "the largest": [R.max(), np.uint32(R.argmax())],
    "unaligned": [np.zeros(3, np.float32), X[5:15], X[5:8]],
    "the positive ones": [R[R > 0]],
    "subnormals": [padded(np.full(5, value, np.float32), 8) for value in (-np.inf, np.log(float(np.float32(1e-40))))],
    "a function pointer": [R + S],
    "one value from all": [np.float32(1)],
    "a tree of sums": [np.full(128, X.sum())],
    "warps": [
        padded(X[:48].reshape(-1, 2)[:, ::-1].ravel(), 64),
        padded(np.repeat([X[:32].max(), X[32:48].max()], [32, 16]), 64),
        np.float32(np.repeat([(X[1:32:2] > 0).sum(), (X[33:48:2] > 0).sum()], [32, 16]) * (np.arange(48) % 2)),
    ],
    "one helper in two branches": [np.float32([16, -1600]).repeat(16)],
    "flushing": [np.float32([0, -6, 0])],
    "a histogram": [np.float32([(X <= 0).sum(), (X > 0).sum()])],
    "quick division": [np.float32(1000003 // np.arange(1, 257))],
    "a padded transpose": [np.pad(X[:12].reshape(4, 3).T, ((0, 0), (1, 1)), constant_values=7)],
    "a loop of copies": [X.reshape(4, 4, 16)[:3, :2, :8]],
    "a middle axis": [X[:16].reshape(2, 1, 8).repeat(4, 1)],
    "sixteen blocks": [X[:128].reshape(16, 8).T],
    "a whole sort": ranking(X[:100], falls=False),
    "merged runs": ranking(R, falls=True),
    "a sort in scratch that SetSize shrank": ranking(R, falls=True),
    "Philox": [np.uint32([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])],  # the known answer of Random123
}


@pytest.fixture(scope="module")
def simulator():
    return Simulator(TESTS / "operators" / "functions", "ascend950")


@pytest.mark.parametrize("name", KINDS)
def test_a_planted_fault_is_found_at_its_line_and_its_twin_is_clean(simulator, name):
    assert simulator.run({"x": X}, {"kernel": name}).findings == []
    finding = simulator.run({"x": X}, {"kernel": name, "faulty": True}).findings[0]
    assert (finding.kind, finding.file) == (KINDS[name], "op_kernel/functions.cpp")
    assert name in SHOWN_IN_A_HELPER or f'("{name}"' in finding.source


@pytest.mark.parametrize("name", VALUES)
def test_values(simulator, name):
    result = simulator.run({"x": X}, {"kernel": name})
    assert result.findings == []
    expected = np.frombuffer(b"".join(part.tobytes() for part in VALUES[name]), np.uint32)
    np.testing.assert_array_equal(result.outputs["y"].view(np.uint32), padded(expected, 256))


def test_a_function_is_timed_by_its_instructions(simulator):
    plain, slow = (simulator.run({"x": X}, {"kernel": name}, timed=True) for name in ("", "subnormals"))
    assert slow.repeats["Reg::Ln"] == 2 and slow.timing.microseconds > plain.timing.microseconds
    assert simulator.predict({"x": X}, {"kernel": "subnormals"}).microseconds == slow.timing.microseconds
