"""What a call costs besides its arithmetic: dispatch, start-up, memory, idle threads and PyTorch's company.

Run it on an otherwise idle Linux machine, with PyTorch installed.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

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


def memory() -> None:
    def kibibytes(field: str) -> int:
        return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])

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
    start_up()
    memory()
    idle("our workers")
    alternating()
    idle("PyTorch's workers")
