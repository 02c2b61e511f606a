"""The timing model, on kernels whose times can be worked out by hand."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT

from opwright import chips
from opwright.sim import Simulator, run_program

SPEEDS = chips.chip("ascend910b").speeds
PROGRAM = """
#include "kernel_operator.h"
#include "acl/acl.h"
using namespace AscendC;
__global__ __aicore__ void work(GM_ADDR data, int buffers, int length, int steps, int barriers)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TBuf<TPosition::VECCALC> results;
    pipe.InitBuffer(in, buffers, length * 4);
    pipe.InitBuffer(results, 2 * length * 4);
    GlobalTensor<float> x;
    x.SetGlobalBuffer((__gm__ float*)data + GetBlockIdx() * 64 * length);
    for (int tile = 0; tile < 64; ++tile) {
        LocalTensor<float> local = in.AllocTensor<float>();
        DataCopy(local, x[tile * length], length);
        in.EnQue(local);
        local = in.DeQue<float>();
        for (int step = 0; step < steps; ++step) {
            Exp(results.Get<float>()[step % 2 * length], local, length);
            if (barriers == 1) PipeBarrier<PIPE_V>();
        }
        in.FreeTensor(local);
        if (barriers == 2) PipeBarrier<PIPE_ALL>();
    }
}
int main()
{
    int blocks, buffers, length, steps, barriers;
    std::sscanf(getenv("SHAPE"), "%d %d %d %d %d", &blocks, &buffers, &length, &steps, &barriers);
    uint8_t* data;
    aclrtMalloc((void**)&data, blocks * 256 * length, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(data, blocks * 256 * length, 0, blocks * 256 * length);
    work<<<blocks, nullptr, nullptr>>>(data, buffers, length, steps, barriers);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    (path := tmp_path_factory.mktemp("timing") / "work.asc").write_text(PROGRAM)
    return path


@pytest.fixture
def timed(program, monkeypatch):
    def run(blocks=1, buffers=2, length=4096, steps=4, barriers=0):
        monkeypatch.setenv("SHAPE", f"{blocks} {buffers} {length} {steps} {barriers}")
        outcome = run_program(program, timed=True)
        assert outcome.findings == []
        return outcome.timing

    return run


def advises(timing, words):
    return any(words in text for text in timing.advice)


def test_arithmetic_takes_the_documented_cycles(timed):
    timing = timed(steps=16, length=8192)
    cycles = 64 * 16 * (8192 / 32 + SPEEDS.issue_cycles)
    assert timing.microseconds - SPEEDS.launch_us == pytest.approx(cycles / 1800, rel=0.08)
    assert (timing.bottleneck, timing.ub_bytes) == ("vector", 4 * 8192 * 4)
    assert advises(timing, "Only 1 of the 48 cores") and len(timing.advice) == 1


def test_the_cores_share_the_memorys_bandwidth(timed):
    timing = timed(blocks=48, steps=0, length=8192)
    assert timing.microseconds - SPEEDS.launch_us == pytest.approx(48 * 64 * 32768 / SPEEDS.memory_gb_s / 1e3, rel=0.03)
    assert (timing.bottleneck, timing.advice) == ("MTE2", [])


def test_blocks_beyond_the_cores_take_turns(timed):
    few, many = (timed(blocks=blocks, length=256, steps=32).microseconds - SPEEDS.launch_us for blocks in (48, 96))
    assert many == pytest.approx(2 * few, rel=0.1)


def test_pipes_overlap_only_as_the_kernel_lets_them(timed):
    double, single, stalled = timed(steps=8), timed(steps=8, buffers=1), timed(steps=8, barriers=2)
    copy = 4096 * 4 / SPEEDS.core_bytes_per_cycle / 1800 + SPEEDS.copy_latency_us
    arithmetic = 8 * (4096 / 32 + SPEEDS.issue_cycles) / 1800
    for slower in (single, stalled):
        assert slower.microseconds == pytest.approx(SPEEDS.launch_us + 64 * (copy + arithmetic), rel=0.08)
    assert double.microseconds == pytest.approx(SPEEDS.launch_us + 64 * arithmetic, rel=0.1)
    assert [advises(timing, "one buffer") for timing in (double, single, stalled)] == [False, True, False]
    assert [advises(timing, "PIPE_ALL") for timing in (double, single, stalled)] == [False, False, True]


def test_tiny_copies_and_needless_barriers(timed):
    assert advises(timed(length=16), "DataCopy at work.asc:16 moves 64 bytes")
    assert [advises(timed(length=128, steps=200, barriers=n), "independent") for n in (0, 1)] == [False, True]


def test_a_run_that_only_times_predicts_what_a_whole_run_does():
    simulator, x = Simulator(ROOT / "examples/acosh_grad"), np.ones(900_001, np.float16)
    whole = simulator.run({"y": x, "dy": x}, timed=True).timing
    assert simulator.predict({"y": x, "dy": x}).microseconds == pytest.approx(whole.microseconds, rel=1e-3)
    huge = np.broadcast_to(x[0], 2**26)
    reading = 2 * huge.nbytes / SPEEDS.memory_gb_s / 1e3
    assert reading < simulator.predict({"y": huge, "dy": huge}).microseconds < whole.microseconds * 2**26 / x.size


def test_the_trace_is_in_chromes_format(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(100_000 * 8, np.float32))
    words = ["sim", ROOT / "examples/scale", "x=x.npy", "--trace", "trace.json"]
    done = subprocess.run([sys.executable, "-m", "opwright", *words], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "predicted: " in done.stdout and "median error" in done.stdout
    ends = {}
    for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]:
        if event["ph"] == "X":
            assert event["ts"] >= ends.get(event["tid"], 0) - 1e-6 and event["args"]["line"].startswith("op_kernel/")
            ends[event["tid"]] = event["ts"] + event["dur"]
    assert len(ends) == 8 * 3
