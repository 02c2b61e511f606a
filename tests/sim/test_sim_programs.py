"""Direct-launch programs."""

import subprocess
import sys

import pytest
from support import ROOT, TESTS

from opwright.sim import run_program
from opwright.sim.tensor_types import FORMATS

ADD = ROOT / "examples" / "add.asc"


def changed(tmp_path, old, new):
    assert old in ADD.read_text()
    (path := tmp_path / "add.asc").write_text(ADD.read_text().replace(old, new))
    return path


@pytest.mark.parametrize(("new", "status"), [("== 3.0f", 0), ("== 4.0f", 1)])
def test_the_command_gives_the_programs_own_verdict(tmp_path, new, status):
    command = [sys.executable, "-m", "opwright", "sim", changed(tmp_path, "== 3.0f", new)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status
    assert done.stdout == f"the last sum is 3.0\nadd.asc on a simulated ascend910b, exit status {status}: no findings\n"


@pytest.mark.parametrize(
    ("old", "new", "kind", "source", "tensor"),
    [
        ("PipeBarrier<PIPE_ALL>();", "", "race", "Add(", "the buffer of line 16"),
        ("<<<blocks,", "<<<blocks - 1,", "unwritten", "aclrtMemcpy(host", "allocation z"),
        ("<<<blocks,", "<<<blocks + 1,", "global-bounds", "DataCopy(xLocal", "allocation x"),
        ("<<<blocks,", "<<<0,", "no-blocks", "add<length>", None),
        ("aclrtMemcpy(x, bytes,", "if (0) aclrtMemcpy(x, bytes,", "uninitialised", "DataCopy(", "allocation z"),
        ("&z, bytes,", "&z, bytes / 2,", "global-bounds", "DataCopy(zGm", "allocation z"),
    ],
)
def test_findings(tmp_path, old, new, kind, source, tensor):
    finding = run_program(changed(tmp_path, old, new)).findings[0]
    assert (finding.kind, finding.file, finding.tensor) == (kind, "add.asc", tensor)
    assert finding.source.startswith(source)


def test_a_program_that_is_stopped_has_no_status(tmp_path):
    outcome = run_program(changed(tmp_path, "    add<length>", "aclrtFree(x); add<length>"))
    assert (outcome.status, [finding.kind for finding in outcome.findings]) == (None, ["bad-address"])


def test_one_vector_core_has_a_cube_core_and_each_format_has_its_macro(tmp_path):
    macros = "".join(f"static_assert(FORMAT_{name} == {number});\n" for name, number in FORMATS.items())
    (tmp_path / "cores.asc").write_text(f"""#include "opwright/type_macros.h"
{macros}
int main()
{{
    int64_t cores = 0;
    aclrtGetDeviceInfo(0, ACL_DEV_ATTR_CUBE_CORE_NUM, &cores);
    printf("%d", int(cores));
}}
""")
    assert run_program(tmp_path / "cores.asc", cores=1).printed == "1"


HOST_FAULTS = TESTS / "operators" / "host_faults.asc"


def findings_of(monkeypatch, fault):
    monkeypatch.setenv("FAULT", fault)
    outcome = run_program(HOST_FAULTS)
    assert outcome.printed == "it starts once\n"
    return outcome.findings


@pytest.mark.parametrize("harmless", ["", "one stream", "unused scalar", "wrong direction"])
def test_what_is_no_fault_of_a_program(monkeypatch, harmless):
    assert findings_of(monkeypatch, harmless) == []


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("read too early", "stream-race"),
        ("refilled too early", "stream-race"),
        ("freed too early", "stream-race"),
        ("two streams", "stream-race"),
        ("freed twice", "bad-free"),
        ("freed inside", "bad-free"),
        ("host freed twice", "bad-free"),
        ("host pointer", "bad-address"),
        ("undefined scalar", "uninitialised"),
        ("undefined flag", "uninitialised"),
        ("host overrun", "bad-address"),
        ("pointer past", "global-bounds"),
    ],
)
def test_faults_of_a_program(monkeypatch, fault, kind):
    (finding,) = findings_of(monkeypatch, fault)
    assert finding.kind == kind and finding.source.endswith(f"// {fault}")


def test_the_example_on_registers():
    outcome = run_program(ADD.with_name("silu.asc"), "ascend950")
    assert (outcome.status, outcome.findings) == (0, [])


LAUNCHES = {  # y, and the finding of the planted fault
    "handover": (range(110, 118), "core-race"),
    "unanswered": (range(8), "deadlock"),
    "in_turn": ([10] * 8, "core-race"),
    "counter": ([20, *[0] * 7], "core-race"),
    "pointers": (range(0, 16, 2), "race"),
    "array_end": ([3] * 8, "local-bounds"),
    "registers": ([n * n for n in range(8)], "local-bounds"),
    "reversed": ([3, 2, 1, 0, 7, 6, 5, 4], "thread-race"),
    "dynamic": ([20] * 8, "local-bounds"),
    "variables": ([16321] * 8, "thread-race"),
    "fenced": ([5, 5, 10, *[0] * 5], "core-race"),
    "one_store": ([7, *[0] * 7], "core-race"),
    "odd_atomic": ([1, *[0] * 7], "misaligned"),
    "halves": ([2**n for n in range(8)], "global-bounds"),
    "long_view": ([4] * 8, "local-bounds"),
    "asserting": ([1, *[0] * 7], "assertion"),
}


@pytest.mark.parametrize("name", LAUNCHES)
def test_flags_between_cores_the_c_api_and_whole_simt_kernels(name):
    (values, kind), program = LAUNCHES[name], HOST_FAULTS.with_name("launches.asc")
    outcome = run_program(program, "ascend950", arguments=[name])
    assert (outcome.findings, list(map(int, outcome.printed.split()))) == ([], list(values))
    assert run_program(program, "ascend950", arguments=[name, "bad"]).findings[0].kind == kind
