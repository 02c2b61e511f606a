"""How many wrong kernels `opwright check` fails: `python benchmarks/mutants.py [MUTANTS OF EACH KIND]`.

Each mutant is an emitted kernel with one change. One that passes counts as missed if it has a finding, or differs from
the original in any bit, on inputs that `check` does not use.
"""

import collections
import random
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import opwright as ow
from opwright import ops
from opwright.sim import Simulator

SUBJECTS = [
    (ops.sinh_custom, "ascend910b", ow.float16, {}),
    (ops.asin_with_agent, "ascend910b", ow.float32, {}),
    (ops.acosh_grad, "ascend910b", ow.float16, {}),
    (ops.inplace_apply_proximal_adagrad, "ascend950", ow.float32, {}),
    (ops.kl_div, "ascend950", ow.float32, {"reduction": "batchmean"}),
]
CHANGES = {
    "constant": [(r"\b\d+\.\d+(?:e-?\d+)?f\b", lambda m: f"{2 * float(m[0][:-1]) or 1.0}f")],
    "operand": [
        (r"^( +[A-Z]\w+\(\w+, )(\w+), (\w+)(, count\);)", r"\1\3, \2\4"),
        (r"^( +[A-Z]\w+\(\w+, )(\w+), (\w+)(, count\);)", r"\1\2, \2\4"),
        (r"^( +[A-Z]\w+\()(\w+), (\w+)(, .*count\);)", r"\1\2, \2\4"),
    ],
    "tail length": [
        (r"(?<=, )(count_?|tile\.count)(?=\);| \* sizeof)", change) for change in (r"(\1 - 1)", r"(\1 + 1)")
    ]
    + [(r"(?<=[.:?] )(lastTileLength_|tiling\.(?:tail)?(?:[lL]astTile|Block)Length)\b", r"(\1 - 1)")],
    "offset": [
        (r"\[offset\]", "[offset + 1]"),
        (r"\[offset\]", "[0]"),
        (r" \+ start\)", ")"),
        (r"(start|offset|firstTile) = ", r"\1 = 8 + "),
    ],
    "missing sync": [(r"^ +(Await<.*>\(\)|SyncAll\(\)|SetFlag<.*|WaitFlag<.*|\w+\.(?:EnQue|FreeTensor)\(.*\));$", "")],
}


def mutants(folder: Path, kind: str) -> Iterator[tuple[Path, str, int]]:
    for path in sorted(folder.glob("op_kernel/**/*.h")):
        text = path.read_text()
        for pattern, change in CHANGES[kind]:
            for match in re.finditer(pattern, text, re.MULTILINE):
                new = change(match) if callable(change) else match.expand(change)
                if new != match[0] and "//" not in text[text.rfind("\n", 0, match.start()) : match.start()]:
                    yield path, text[: match.start()] + new + text[match.end() :], text.count("\n", 0, match.start())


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
            result = simulator.run(tensors, attributes, on_device=on_device)
            seen.append(([array.tobytes() for array in result.outputs.values()], len(result.findings)))
    return seen


def status_of_check(folder: Path) -> int:
    command = [sys.executable, "-m", "opwright", "check", str(folder), "--fail-fast"]
    return subprocess.run(command, capture_output=True).returncode


def main(each: int) -> None:
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    warnings.simplefilter("ignore")
    for operator, soc, dtype, attributes in SUBJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            operator.emit(folder, soc, prototype=ow.Prototype(dtypes=[dtype]), attributes=attributes)
            assert status_of_check(folder) == 0
            original = behaviour(folder, soc, operator, dtype, attributes)
            for kind in CHANGES:
                found = list(mutants(folder, kind))
                for path, text, line in random.Random(0).sample(found, min(each, len(found))):
                    before = path.read_text()
                    path.write_text(text)
                    outcome = {1: "caught", 2: "does not compile"}.get(status_of_check(folder))
                    if not outcome:
                        same = behaviour(folder, soc, operator, dtype, attributes) == original
                        outcome = "changes nothing" if same else "missed"
                        print(f"{outcome}: {path.name}: {text.splitlines()[line].strip()}", flush=True)
                    counts[kind][outcome] += 1
                    path.write_text(before)
    for kind, count in [*counts.items(), ("all", sum(counts.values(), collections.Counter()))]:
        print(f"{kind}: {count['caught']} of {count['caught'] + count['missed']} caught; {dict(count)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 6)
