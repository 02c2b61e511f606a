"""Each kind of finding, on a small faulty kernel and on its corrected twin."""

import json

import numpy as np
import pytest
from support import TESTS, same_bits

from opwright.sim import Simulator
from opwright.sim.run.findings import FIXES

PROBE = TESTS / "operators" / "probe"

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
    "freed early": ("use-after-free",),
    "pointer past": ("global-bounds",),
    "pointer to the UB": ("uninitialised",),
    "unset bound": ("uninitialised",),
    "cached write": ("stale-cache", 64, 2),
    "flushed too late": ("stale-cache", 64, 2),
    "cached read": ("stale-cache",),
    "written back over": ("stale-cache",),
    "soft sync, count": ("bad-parameter", 96, 3),
    "soft sync, absent": ("deadlock", 96, 3),
    "soft sync, small": ("local-bounds", 96, 3),
    "soft sync, unset": ("uninitialised", 96, 3),
    "soft sync, outsider": ("core-race", 96, 3),
    "every eighth": ("unwritten",),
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
    of_launches = {"no-blocks", "bad-free", "stream-race"}  # test_sim_programs.py has those
    of_vector_functions = {"missing-barrier", "thread-race", "unsupported"}  # and test_sim_functions.py these
    of_cube_cores = {"flag-overflow"}  # and test_sim_cube.py this
    assert {kind for kind, *_ in FAULTS.values()} == FIXES.keys() - of_launches - of_vector_functions - of_cube_cores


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


def test_scattered_elements_are_a_count_and_a_pattern(probe):
    (finding,) = run(probe, "every eighth", True)[1].findings
    assert finding.elements == (7, 63)
    assert "output y, elements 7 to 63, 1 in every 8 (8 in all)" in str(finding)


def test_dumps_follow_their_shapes_and_offsets(probe):
    result = probe.run({"x": np.arange(64, dtype=np.float32)}, {"kernel": "dumps"})
    rows = [line for line in result.printed.splitlines() if not line.startswith("DumpTensor")]
    assert (result.findings, rows) == ([], ["[[0, 1, 2],", "[?, ?, -]]", "[8, 9]", "[0, 1]"])


def test_the_system_has_the_first_16_mib_of_any_workspace(probe):
    x = np.arange(64, dtype=np.float32)
    for asked in (1024, 2**24):
        result = probe.run({"x": x}, {"kernel": "no SyncAll", "blocks": 2, "workspace": asked})
        finding = result.findings[0]
        assert (finding.kind, finding.tensor) == ("global-bounds", "workspace")
        assert f"tiling asks for {asked}, and the first 16777216" in finding.message


def test_a_kernel_with_pointers_can_be_timed():
    timing = Simulator(PROBE).predict({"x": np.ones(64, np.float32)}, {"kernel": "pointer past"})
    assert "faults.h:" in json.dumps(timing.trace())


def test_the_910s_host_is_told_of_256_bytes_less(probe):
    with pytest.raises(ValueError, match="196352 bytes"):
        probe.run({"x": np.ones(8, np.float32)}, {"kernel": "the host's UB"})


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
