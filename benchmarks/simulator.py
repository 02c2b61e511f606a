"""How long the simulator takes to build and to run operators with all checks on: `python -m benchmarks.simulator`."""

import os
import resource
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import opwright as ow
from opwright.sim import Simulator, run_program
from tools.tables import print_table

EXAMPLES = Path(__file__).parents[1] / "examples"


def seconds_for(count: int, folder: Path = EXAMPLES / "scale") -> float:
    x = np.ones(count, np.float32)
    start = time.perf_counter()
    result = Simulator(folder).run({"x": x})
    elapsed = time.perf_counter() - start
    assert not result.findings and np.all(result.outputs["y"] == 2)
    return elapsed


def seconds_on_registers(count: int) -> float:
    start = time.perf_counter()
    outcome = run_program(EXAMPLES / "silu.asc", "ascend950", defines={"LENGTH": count})
    assert (outcome.status, outcome.findings) == (0, [])
    return time.perf_counter() - start


@ow.operator
def product(a: ow.Tensor, b: ow.Tensor) -> ow.Tensor:
    return a @ b


def seconds_for_a_product(side: int, soc: str) -> float:
    """Of the emitted kernel, once that is built."""
    simulated, x = product.on(f"sim:{soc}"), np.ones((side, side), np.float16)
    simulated(x[:2], x)
    start = time.perf_counter()
    result = simulated(x, x)
    elapsed = time.perf_counter() - start
    assert np.all(result == side)
    return elapsed


def figures(cache: Path) -> Iterator[tuple[str, str]]:
    yield "The first build, with an empty cache", f"{seconds_for(8):.1f} s"
    copy = shutil.copytree(EXAMPLES / "scale", cache / "copy")
    yield "The first build of another operator for the same chip", f"{seconds_for(8, copy):.1f} s"
    for count in (10**6, 10**7, 10**8):
        yield f"{count // 10**6} million float32 elements, once built", f"{seconds_for(count):.2f} s"
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    yield "The kernel's process for those, which are 0.75 GiB of tensors", f"{peak:.1f} GiB"
    seconds_on_registers(10**7)  # builds it
    yield "10 million float32 elements of SiLU in the 950's registers", f"{seconds_on_registers(10**7):.1f} s"
    for soc in ("ascend910b", "ascend950"):
        yield f"An emitted float16 product of 2048³ on `{soc}`", f"{seconds_for_a_product(2048, soc):.1f} s"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["OPWRIGHT_CACHE_DIR"] = cache
        print_table(["Work of the simulator", "Measured"], figures(Path(cache)))
