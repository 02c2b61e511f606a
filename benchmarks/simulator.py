"""How long the simulator takes to build and to run an element-wise operator with all checks on, and its memory."""

import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from opwright.sim import Simulator

FOLDER = Path(__file__).parents[1] / "examples" / "scale"


def seconds_for(count: int) -> float:
    x = np.ones(count, np.float32)
    start = time.perf_counter()
    result = Simulator(FOLDER).run({"x": x})
    elapsed = time.perf_counter() - start
    assert not result.findings and np.all(result.outputs["y"] == 2)
    return elapsed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["OPWRIGHT_CACHE_DIR"] = cache
        print(f"first build: {seconds_for(8):.1f} s")
        for count in (10**6, 10**7, 10**8):
            seconds = seconds_for(count)
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
            print(f"{count:,} elements: {seconds:.2f} s; the largest child so far, compilers included: {peak:.0f} MiB")
