"""What a call costs besides its arithmetic: dispatch, start-up, memory, idle threads and PyTorch's company.

Run it on an otherwise idle Linux machine, with PyTorch installed.
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import opwright as ow
from opwright import ops

FIRST_CALL = """
import time, numpy as np
from opwright import ops
x = np.ones(100, np.float32)
start = time.perf_counter()
{call}
print(time.perf_counter() - start, time.time())
"""


def calls(x: np.ndarray) -> dict[str, Callable[[], object]]:
    var, accum = x.copy(), x.copy()
    return {
        "sinh": partial(ops.sinh, x),
        "acosh_grad_v2": partial(ops.acosh_grad_v2, x, x),
        "kl_div": partial(ops.kl_div, x, x, reduction="mean"),
        "inplace_apply_proximal_adagrad": partial(ops.inplace_apply_proximal_adagrad, var, accum, 0.1, 0.1, 0.1, x),
    }


def one_element() -> None:
    x = np.full(1, 0.5, np.float32)
    sides = {"np.sinh": partial(np.sinh, x)} | calls(x)
    rounds = [[timeit.timeit(call, number=2000) / 2000 for call in sides.values()] for _ in range(100)]
    medians = np.median(rounds, axis=0)
    for name, seconds in zip(sides, medians, strict=True):
        print(f"one element, {name}: {seconds * 1e6:.2f} µs, {seconds / medians[0]:.2f} of np.sinh's time")


def new_shapes() -> None:
    rng, times = np.random.default_rng(0), []
    shapes = [(rows, columns) for rows in range(1, 33) for columns in range(1, 101)]
    for shape in rng.permutation(shapes):
        x = np.ones(shape, np.float32)
        start = time.perf_counter()
        ops.softmax(x)
        times.append(time.perf_counter() - start)
    median, slow = statistics.median(times), sum(seconds > 100e-6 for seconds in times)
    print(f"softmax of a small shape not seen before: {median * 1e6:.1f} µs; {slow} of {len(times)} took over 100 µs")


def recording_a_gradient() -> None:
    import torch

    x, gamma = torch.randn(1, 4096, requires_grad=True), torch.randn(4096, requires_grad=True)
    sides = partial(ops.rms_norm, x, gamma), partial(torch.nn.functional.rms_norm, x, (4096,), gamma, 1e-6)
    ours, theirs = np.median([[timeit.timeit(call, number=500) / 500 for call in sides] for _ in range(40)], axis=0)
    print(
        f"rms_norm of one row that records a gradient: {ours * 1e6:.1f} µs, {theirs / ours:.2f} times PyTorch's speed"
    )


def ctrl_c() -> None:
    def interrupt() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    pairs = ow.operator(lambda a, b: ow.sum(ow.sin(a * b)))
    x, sent, delays = np.ones(2**20, np.float32), [], []
    pairs(x[:5000, None], x[:5000])
    for wait in np.linspace(0.2, 0.3, 20):
        threading.Timer(wait, interrupt).start()
        try:
            pairs(x[:, None], x)
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - sent[-1])
    print(f"from Ctrl-C to the end of a long call: at most {max(delays) * 1e3:.0f} ms")


def chains_of_reductions() -> None:
    def first_call(count: int) -> float:
        def chain(x: ow.Tensor) -> ow.Tensor:
            for link in range(count):  # the constants differ, so that no two links share their code
                x = x * (1 + count + link / count) - ow.max(x, -1, keepdims=True)
            return x

        return timeit.timeit(partial(ow.operator(chain), np.ones((8, 100), np.float32)), number=1)

    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, OPWRIGHT_CACHE_DIR=cache):
        _, few, many = map(first_call, (2, 6, 60))
    print(f"first call of a chain of 6 reductions {few:.2f} s, and of 60 {many:.2f} s: {many / few:.1f} times as long")


def start_up() -> None:
    def process(call: str, cache: str) -> tuple[float, float]:
        """The time in the call, and that from starting the process to its result."""
        command, begun = [sys.executable, "-c", FIRST_CALL.format(call=call)], time.time()
        inside, ended = subprocess.check_output(command, env=os.environ | {"OPWRIGHT_CACHE_DIR": cache}).split()
        return float(inside), float(ended) - begun

    for call in ("ops.sinh(x)", "ops.kl_div(x, x, reduction='mean')"):
        cold, warm = [], []
        for _ in range(7):
            with tempfile.TemporaryDirectory() as cache:
                cold.append(process(call, cache)[0])
                warm.append(process(call, cache)[1])
        print(f"{call}: first call with an empty cache {statistics.median(cold):.2f} s")
        print(f"{call}: process start to result with a warm cache {statistics.median(warm):.2f} s")


def kibibytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def memory_of_attention() -> None:
    """NumPy's arrays and a call's temporaries both come from allocators that `tracemalloc` follows."""

    @ow.operator
    def attend(q: ow.Tensor, k: ow.Tensor, v: ow.Tensor) -> ow.Tensor:
        return ops.softmax(q @ k.mT) @ v

    for length in (1024, 2048, 4096, 8192):
        x, peaks = np.ones((12, length, 64), np.float32), []
        for call in (partial(attend, x, x, x), partial(attend.gradient(), x, x, x, x)):
            call()
            tracemalloc.start()
            call()
            peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
            tracemalloc.stop()
        print(f"attention of 12 × {length} × 64, with its results: {peaks[0]:.1f} MiB, and {peaks[1]:.1f} backward")


def memory() -> None:
    @ow.operator
    def softmax(x: ow.Tensor) -> ow.Tensor:
        e = ow.exp(x - ow.max(x, axis=-1, keepdims=True))
        return e / ow.sum(e, axis=-1, keepdims=True)

    base = np.full((2**13, 2**12), 0.5, np.float32)
    for layout, x in {"dense": base, "strided": base[::-1, ::2], "rows of 4": base.reshape(-1, 4)}.items():
        for name, call in (calls(x) | {"softmax": partial(softmax, x)}).items():
            call()
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
            before = kibibytes("VmRSS")
            result = call()
            output = 0 if isinstance(result, tuple) else result.nbytes // 1024
            print(f"peak memory beyond the output, {name}, {layout}: {kibibytes('VmHWM') - before - output} KiB")
            del result


def idle(label: str) -> None:
    ops.sinh(np.ones(2**20, np.float32))
    time.sleep(0.1)
    before = time.process_time()
    time.sleep(1)
    print(f"CPU time in an idle second, {label}: {(time.process_time() - before) * 1e3:.2f} ms")


def alternating() -> None:
    import torch

    def times(sequence: list[Callable[[], object]]) -> list[float]:
        found = []
        for call in sequence:
            start = time.perf_counter()
            call()
            found.append(time.perf_counter() - start)
        return found

    for size in (2**16, 2**20):
        x = torch.rand(size)
        ours, theirs = partial(ops.sinh, x), partial(torch.sinh, x)
        rounds = []
        for _ in range(30):
            alone = [statistics.mean(times([call] * 40)[5:]) for call in (ours, theirs)]
            mixed = times([ours, theirs] * 40)[10:]
            rounds.append([statistics.mean(mixed[k::2]) / alone[k] for k in (0, 1)])
        slowed = np.median(rounds, axis=0)
        print(f"alternating at {size:,} elements: our time ×{slowed[0]:.2f}, PyTorch's ×{slowed[1]:.2f}")


if __name__ == "__main__":
    one_element()
    new_shapes()
    ctrl_c()
    chains_of_reductions()
    start_up()
    memory()
    memory_of_attention()
    idle("our workers")
    recording_a_gradient()
    alternating()
    idle("PyTorch's workers")
