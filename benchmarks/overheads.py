"""What a call costs besides its arithmetic: dispatch, start-up, memory, idle threads and PyTorch's company.

Run it as `python -m benchmarks.overheads` on an otherwise idle Linux machine, with PyTorch installed.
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
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import opwright as ow
from opwright import ops
from tools.tables import print_table

Rows = Iterator[tuple[str, str]]  # what was measured, and its figure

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


def one_element() -> Rows:
    x = np.full(1, 0.5, np.float32)
    sides = {"np.sinh": partial(np.sinh, x)} | calls(x)
    rounds = [[timeit.timeit(call, number=2000) / 2000 for call in sides.values()] for _ in range(100)]
    numpys, *ours = np.median(rounds, axis=0) * 1e6
    yield "A call of a built-in on one element", f"{min(ours):.2f} to {max(ours):.2f} µs"
    yield "The same for `np.sinh`", f"{numpys:.2f} µs"


def new_shapes() -> Rows:
    rng, times = np.random.default_rng(0), []
    shapes = [(rows, columns) for rows in range(1, 33) for columns in range(1, 101)]
    for shape in rng.permutation(shapes):
        x = np.ones(shape, np.float32)
        start = time.perf_counter()
        ops.softmax(x)
        times.append(time.perf_counter() - start)
    median, slow = statistics.median(times), sum(seconds > 100e-6 for seconds in times)
    yield "`softmax` of a small shape that it has not seen, in the median", f"{median * 1e6:.1f} µs"
    yield "The new shapes that took over 100 µs", f"{slow} of {len(times):,}"


def recording_a_gradient() -> Rows:
    import torch

    x, gamma = torch.randn(1, 4096, requires_grad=True), torch.randn(4096, requires_grad=True)
    sides = partial(ops.rms_norm, x, gamma), partial(torch.nn.functional.rms_norm, x, (4096,), gamma, 1e-6)
    ours, theirs = np.median([[timeit.timeit(call, number=500) / 500 for call in sides] for _ in range(40)], axis=0)
    yield "`rms_norm` of one row of 4,096 that records a gradient", f"{ours * 1e6:.0f} µs"
    yield "The same in PyTorch", f"{theirs * 1e6:.0f} µs"


def ctrl_c() -> Rows:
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
    yield "From Ctrl-C to the end of a long call", f"At most {max(delays) * 1e3:.0f} ms"


def chains_of_reductions() -> Rows:
    def first_call(count: int) -> float:
        def chain(x: ow.Tensor) -> ow.Tensor:
            for link in range(count):  # the constants differ, so that no two links share their code
                x = x * (1 + count + link / count) - ow.max(x, -1, keepdims=True)
            return x

        return timeit.timeit(partial(ow.operator(chain), np.ones((8, 100), np.float32)), number=1)

    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, OPWRIGHT_CACHE_DIR=cache):
        _, few, many = map(first_call, (2, 6, 60))
    yield "The first call of a chain of 6 reductions, and of 60", f"{few:.2f} s and {many:.2f} s"


def start_up() -> Rows:
    def process(call: str, cache: str) -> tuple[float, float]:
        """The time in the call, and that from starting the process to its result."""
        command, begun = [sys.executable, "-c", FIRST_CALL.format(call=call)], time.time()
        inside, ended = subprocess.check_output(command, env=os.environ | {"OPWRIGHT_CACHE_DIR": cache}).split()
        return float(inside), float(ended) - begun

    for name, call in {"sinh": "ops.sinh(x)", "kl_div": "ops.kl_div(x, x, reduction='mean')"}.items():
        cold, warm = [], []
        for _ in range(7):
            with tempfile.TemporaryDirectory() as cache:
                cold.append(process(call, cache)[0])
                warm.append(process(call, cache)[1])
        yield f"A process's first call of `{name}`, with an empty cache", f"{statistics.median(cold):.2f} s"
        yield "From starting a process to that result, with a warm cache", f"{statistics.median(warm):.2f} s"


def kibibytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def memory_of_attention() -> Iterator[list[str]]:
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
        yield [f"{length:,}", *(f"{peak:.0f}" for peak in peaks)]


def memory() -> Rows:
    @ow.operator
    def softmax(x: ow.Tensor) -> ow.Tensor:
        e = ow.exp(x - ow.max(x, axis=-1, keepdims=True))
        return e / ow.sum(e, axis=-1, keepdims=True)

    base = np.full((2**13, 2**12), 0.5, np.float32)
    peaks = []
    for x in (base, base[::-1, ::2], base.reshape(-1, 4)):
        for call in (*calls(x).values(), partial(softmax, x)):
            call()
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
            before = kibibytes("VmRSS")
            result = call()
            output = 0 if isinstance(result, tuple) else result.nbytes // 1024
            peaks.append(kibibytes("VmHWM") - before - output)
            del result
    yield "Peak memory beyond the output, for dense and strided input of 64 to 128 MiB", f"At most {max(peaks):,} KiB"


def idle(label: str) -> Rows:
    ops.sinh(np.ones(2**20, np.float32))
    time.sleep(0.1)
    before = time.process_time()
    time.sleep(1)
    yield f"CPU time in an idle second after a call, {label}", f"{(time.process_time() - before) * 1e3:.1f} ms"


def alternating() -> Rows:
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
        figure = f"Ours take {slowed[0]:.2f} times as long, and PyTorch's {slowed[1]:.2f} times"
        yield f"Alternating our calls with PyTorch's, at {size:,} elements", figure


if __name__ == "__main__":
    without_torch = [*one_element(), *new_shapes(), *ctrl_c(), *chains_of_reductions(), *start_up(), *memory()]
    without_torch += idle("on our threads")
    with_torch = [*recording_a_gradient(), *alternating(), *idle("on PyTorch's threads")]
    print_table(["Overhead", "Measured"], [*without_torch, *with_torch])
    print_table(["Length", "Forward, in MiB", "Backward, in MiB"], memory_of_attention())
