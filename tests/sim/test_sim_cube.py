"""A kernel for a cube core and two vector cores, as it should be and with one fault planted at a time."""

import itertools

import numpy as np
import pytest
from support import TESTS

from opwright.sim import Simulator

X = np.random.default_rng(0).integers(-4, 5, (64, 64)).astype(np.float16)

# The finding of each, and the steps at one of which it may be reported. A race has two.
FAULTS = {
    "a row too many": ("global-bounds", "fetch"),
    "no flag before LoadData": ("race", "left"),
    "a load too few": ("uninitialised", "multiply"),
    "half a fractal": ("misaligned", "right"),
    "no flag before Mmad": ("race", "multiply"),
    "no first value": ("uninitialised", "multiply"),
    "swapped factors": ("bad-address", "multiply"),
    "no barrier in a small sum": ("race", "small"),
    "no flag before Fixpipe": ("race", "drain"),
    "rows too far apart": ("global-bounds", "drain"),
    "a unit flag that nothing sets": ("deadlock", "drain"),
    "a conversion of integers": ("bad-parameter", "drain"),
    "the end of L1": ("ub-overflow", "reserve"),
    "too much L0A": ("ub-overflow", "reserve"),
    "sums in 16 bits": ("local-bounds", "multiply"),
    "the flag on the wrong pipe": ("core-race", "take", "drain"),
    "no flag between the cores": ("core-race", "take", "drain"),
    "another flag": ("deadlock", "wait"),
    "a flag too many": ("leak", "tell"),
    "sixteen flags": ("flag-overflow", "tell"),
}


@pytest.fixture(scope="module")
def cube():
    return Simulator(TESTS / "operators" / "cube")


def run(cube, fault, **options):
    return cube.run({"x": X, "y": np.empty((64, 64), np.float32)}, {"fault": fault}, **options)


def test_the_sound_kernel_gives_the_product(cube):
    result = run(cube, "none")
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], X.astype(np.float64) @ X.T.astype(np.float64) + 1)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found_at_its_line(cube, fault):
    kind, *steps = FAULTS[fault]
    finding = run(cube, fault).findings[0]
    assert finding.kind == kind
    assert finding.source.rpartition("// ")[2] in steps


def test_the_timeline_follows_the_flags_from_pipe_to_pipe(cube):
    spans = list(run(cube, "none", timed=True).timing.spans())
    chain = [[span for span in spans if span.instruction == name] for name in ("LoadData", "Mmad", "Fixpipe", "Adds")]
    assert [{span.pipe for span in each} for each in chain[::2]] == [{"MTE1"}, {"FIX"}]
    for earlier, later in itertools.pairwise(chain):
        assert max(span.end for span in earlier) <= min(span.start for span in later) + 1e-9
