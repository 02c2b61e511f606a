"""How many wrong operators `opwright check` fails: `python -m benchmarks.mutants [MUTANTS OF EACH KIND]`.

Each mutant is an emitted or a hand-written operator with one change. One that passes counts as missed if its kind is
always wrong, or if it has a finding or differs from the original in any bit, on inputs that `check` does not use.
"""

import collections
import functools
import random
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import opwright as ow
from benchmarks.mutations import KINDS
from opwright import ops
from opwright.sim import Simulator
from tools.tables import print_table

EMITTED = [
    (ops.sinh_custom, "ascend910b", ow.float16, {}),
    (ops.asin_with_agent, "ascend910b", ow.float32, {}),
    (ops.acosh_grad, "ascend910b", ow.float16, {}),
    (ops.inplace_apply_proximal_adagrad, "ascend950", ow.float32, {}),
    (ops.kl_div, "ascend950", ow.float32, {"reduction": "batchmean"}),
]
HAND_WRITTEN = Path(__file__).parent / "sinh_peak"
PASSED, FAILED, REFUSED = 0, 1, 2  # the exit statuses of `check`

Counts = dict[str, collections.Counter[str]]


def behaviour(folder: Path, soc: str, operator: ow.Operator, dtype: np.dtype, attributes: dict[str, str]) -> list:
    simulator, values, seen = Simulator(folder, soc), np.random.default_rng(99), []
    for length in (5, 1000, 4096, 77_777, 2_000_003):
        for low, high, scalar, on_device in ((0.01, 1, 0.3, False), (-12, 12, 0, False), (0.01, 1, 0, True)):
            tensors = {
                port.name: np.array([scalar or 0.7 * (port.name == "lr")], ow.float32)
                if port in operator._signature.scalars
                else values.uniform(low, high, length).astype(dtype)
                for port in operator._signature.ports
            }
            if length == 1000:
                for array in (array for array in tensors.values() if array.size > 1):
                    array[values.integers(0, length, 100)] = values.integers(0, 2, 100)
            result = simulator.run(tensors, attributes, on_device=on_device)
            seen.append(([array.tobytes() for array in result.outputs.values()], len(result.findings)))
    return seen


def subjects(scratch: Path) -> Iterator[tuple[Path, Callable[[], list]]]:
    """Each folder, and a function that shows how it behaves. The hand-written one has only mutants that are wrong."""
    yield shutil.copytree(HAND_WRITTEN, scratch / HAND_WRITTEN.name), list
    for operator, soc, dtype, attributes in EMITTED:
        folder = scratch / operator.op_type
        operator.emit(folder, soc, prototype=ow.Prototype(dtypes=[dtype]), attributes=attributes)
        yield folder, functools.partial(behaviour, folder, soc, operator, dtype, attributes)


def status_of_check(folder: Path) -> int:
    command = [sys.executable, "-m", "opwright", "check", str(folder), "--fail-fast"]
    return subprocess.run(command, capture_output=True).returncode


def mutate(folder: Path, observe: Callable[[], list], each: int, counts: Counts) -> None:
    assert status_of_check(folder) == PASSED, f"{folder.name} does not pass as it is"
    original = observe()
    for name, kind in KINDS.items():
        found = list(kind.mutants(folder))
        for mutant in random.Random(0).sample(found, min(each, len(found))):
            before = mutant.path.read_text()
            mutant.path.write_text(mutant.text)
            outcome = {FAILED: "caught", REFUSED: "does not compile"}.get(status_of_check(folder))
            outcome = outcome or ("missed" if kind.always_wrong or observe() != original else "changes nothing")
            print(f"{outcome}: {mutant.path.name}: {mutant.text.splitlines()[mutant.line].strip()}", flush=True)
            counts[name][outcome] += 1
            mutant.path.write_text(before)


def main(each: int) -> None:
    counts: Counts = collections.defaultdict(collections.Counter)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for folder, observe in subjects(Path(scratch)):
            mutate(folder, observe, each, counts)
    counts["All"] = sum(counts.values(), collections.Counter())
    rows = ([kind, f"{count['caught']} of {count['caught'] + count['missed']}"] for kind, count in counts.items())
    print_table(["Change", "Caught"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 6)
