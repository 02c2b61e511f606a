"""Each kind of finding, on a small faulty kernel and on its corrected twin."""

from pathlib import Path

import numpy as np
import pytest
from support import same_bits

from opwright.sim import Simulator
from opwright.sim.findings import FIXES

PROBE = Path(__file__).parent / "operators" / "probe"

# Each kernel's one finding, and its size and blocks if they are not 64 and 1.
FAULTS = {
    "read past": ("global-bounds",),
    "write past": ("global-bounds",),
    "past a buffer": ("local-bounds",),
    "too much UB": ("ub-overflow",),
    "no room for Select": ("ub-overflow",),
    "element 1": ("misaligned",),
    "tail": ("dropped-tail",),
    "short Compare": ("dropped-tail",),
    "unset sum": ("uninitialised",),
    "unset scalar": ("uninitialised",),
    "padding lanes": ("uninitialised", 61),
    "rows of 9": ("uninitialised", 36),
    "stale tail": ("uninitialised",),
    "no address": ("bad-address",),
    "left out": ("unwritten",),
    "no flag": ("race",),
    "flag too early": ("race",),
    "refill": ("race",),
    "two loads": ("race",),
    "wrong queue kind": ("race",),
    "shared bytes": ("core-race", 64, 2),
    "no SyncAll": ("core-race", 64, 2),
    "rows of 126": ("cache-line", 378, 3),
    "never freed": ("leak",),
    "other queue": ("queue-misuse",),
    "empty queue": ("deadlock",),
    "unset flag": ("deadlock",),
    "lonely SyncAll": ("deadlock", 64, 2),
    "bfloat16 Add": ("bad-dtype",),
    "wide mask": ("bad-parameter",),
    "widened in place": ("overlap",),
    "one block of scratch": ("small-scratch",),
    "into the next": ("local-bounds",),
    "read by both": ("core-race", 64, 2),
    "small pool": ("ub-overflow",),
    "block sums": ("misaligned",),
    "half an element": ("bad-parameter",),
    "unset register": ("uninitialised",),
    "five queues": ("queue-misuse",),
    "false check": ("assertion",),
    "null pointer": ("crash",),
    "for ever": ("endless-loop",),
}


@pytest.fixture(scope="module")
def probe():
    return Simulator(PROBE)


def run(simulator, name, faulty):
    _, size, blocks = (*FAULTS[name], *(64, 1)[len(FAULTS[name]) - 1 :])
    x = np.arange(size, dtype=np.float16 if name == "rows of 9" else np.float32)
    attributes = {"kernel": name, "variant": int(faulty), "blocks": blocks}
    return x, simulator.run({"x": x}, attributes, timeout=1 if name == "for ever" and faulty else 60)


def test_every_kind_has_a_kernel():
    assert {kind for kind, *_ in FAULTS.values()} == FIXES.keys() - {"no-blocks"}


@pytest.mark.parametrize("name", FAULTS)
def test_the_faulty_kernel_gets_one_finding_at_its_line(probe, name):
    (finding,) = run(probe, name, True)[1].findings
    assert finding.kind == FAULTS[name][0]
    if finding.kind not in ("unwritten", "crash", "endless-loop"):
        assert finding.file == "op_kernel/faults.h" and finding.source.endswith(f"// {name}")


@pytest.mark.parametrize("name", FAULTS)
def test_its_twin_gets_none(probe, name):
    x, result = run(probe, name, False)
    assert result.findings == []
    same_bits(result.outputs["y"], x)


def test_a_finding_names_the_core_the_tensor_and_the_elements(probe):
    (finding,) = run(probe, "shared bytes", True)[1].findings
    assert (finding.cores, finding.tensor, finding.elements) == ((1,), "output y", (24, 39))
    (finding,) = run(probe, "element 1", True)[1].findings
    assert (finding.cores, finding.tensor, finding.elements) == ((0,), "buffer second", (1, 1))


def test_no_blocks(probe):
    result = probe.run({"x": np.ones(64, np.float32)}, {"kernel": "tail", "blocks": 0})
    assert [finding.kind for finding in result.findings] == ["no-blocks"] and not result.outputs


def test_without_the_compilers_synchronisation_vector_instructions_race():
    findings = run(Simulator(PROBE, auto_sync=False), "no room for Select", False)[1].findings
    assert [finding.kind for finding in findings] == ["race"]


def test_rules_are_the_chips_own():
    assert run(Simulator(PROBE, "ascend950"), "bfloat16 Add", True)[1].findings == []
    assert run(Simulator(PROBE, "ascend950"), "one block of scratch", True)[1].findings == []
    assert run(Simulator(PROBE, ub_bytes=256 * 1024), "too much UB", True)[1].findings == []
