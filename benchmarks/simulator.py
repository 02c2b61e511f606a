"""How long the simulator takes to build and to run operators with all checks on, and their memory."""

import os
import resource
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

import opwright as ow
from opwright.sim import Simulator, run_program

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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["OPWRIGHT_CACHE_DIR"] = cache
        print(f"first build: {seconds_for(8):.1f} s")
        for count in (10**6, 10**7, 10**8):
            seconds = seconds_for(count)
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
            print(f"{count:,} elements: {seconds:.2f} s; the largest child so far, compilers included: {peak:.0f} MiB")
        edited = shutil.copytree(EXAMPLES / "scale", Path(cache, "copy"))
        print(f"another operator's first build: {seconds_for(8, edited):.1f} s")
        print(f"first build for the 950: {seconds_on_registers(10**7):.1f} s, with a run")
        print(f"10,000,000 elements on registers: {seconds_on_registers(10**7):.2f} s")
        for soc in ("ascend910b", "ascend950"):
            print(f"a float16 product of 2048^3 on {soc}: {seconds_for_a_product(2048, soc):.1f} s")
