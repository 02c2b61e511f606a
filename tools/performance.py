"""Runs `opwright bench`, and prints the tables of docs/internals/performance.md: `python -m tools.performance REPORTS`.

`REPORTS` is a folder for the JSON reports. One that is already there is used as it is. Use an otherwise idle machine.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from opwright.bench.sides import ON_ARRAYS, ON_TENSORS
from opwright.check.listed import Stated
from tools.cann_bench.tasks import CPU, Task, tasks_in
from tools.tables import print_table

RUNS = 3
MODEL_OPERATORS = [
    *("exp", "gelu", "mish", "sigmoid", "swi_glu", "masked_scale", "maximum", "softmax", "rms_norm"),
    *("dynamic_quant", "apply_adam_w"),
]
OWN_OPERATORS = "examples/activations.py:swish", "examples/activations.py:soft_shrink"
TOKENS = (1, 16), (1, 128), (32, 32), (8, 128), (1, 512)

_WITH_PRODUCTS = {"depthwise_conv_2d", "engram_gate_fusion"}  # beside the tasks for the cube unit
_MOST_ELEMENTS = 40_000_000
_CASES_OF_A_TASK = 3
_QUICK_CASES = {"roi_align": [4, 10, 16]}  # by index. PyTorch takes minutes for others.
_EAGER_ONLY = {"nms"}  # torch.compile would unroll its loop over the boxes

Timing = dict[str, Any]


def bench(folder: Path, name: str, *words: str | Path) -> list[Timing]:
    path = folder / f"{name}.json"
    if not path.exists():
        command = [sys.executable, "-m", "opwright", "bench", *words, "--json", path]
        subprocess.run(command, stdout=sys.stderr, check=True)
    return json.loads(path.read_text())["cases"]


def repeated(folder: Path, name: str, *words: str | Path) -> list[tuple[Timing, ...]]:
    """Each case's timings in several runs."""
    return list(zip(*(bench(folder, f"{name}.{run}", *words) for run in range(RUNS)), strict=True))


def ratio(timing: Timing) -> float:
    """On NumPy arrays, if the case has that side."""
    return timing["ratios"].get(ON_ARRAYS) or timing["ratios"][ON_TENSORS]


def grouped(timings: Iterable[Timing], key: str) -> dict[Any, list[Timing]]:
    groups: dict[Any, list[Timing]] = {}
    for timing in timings:
        groups.setdefault(timing[key], []).append(timing)
    return groups


def power(size: int) -> str:
    return f"2^{size.bit_length() - 1}"


def title(timing: Timing) -> str:
    return timing["operator"][0].upper() + timing["operator"][1:]


def print_by_size(heading: str, timings: Sequence[Timing]) -> None:
    """A cell has the ratio of each dtype."""
    rows = []
    for operator, own in grouped(timings, "operator").items():
        cells = [" / ".join(f"{ratio(each):.1f}" for each in cell) for cell in grouped(own, "size").values()]
        rows.append([f"`{operator}`", *cells])
    print_table([heading, *map(power, grouped(timings, "size"))], rows)


def print_medians(heading: str, cases: Sequence[Sequence[Timing]]) -> None:
    ratios = {title(runs[0]): [ratio(run) for run in runs] for runs in cases}
    ratios["Geometric mean"] = [geometric_mean(run) for run in zip(*ratios.values(), strict=True)]
    rows = ([name, f"{median(own):.2f}", f"{min(own):.2f}"] for name, own in ratios.items())
    print_table([heading, "Median", "Lowest"], rows)


def headline(folder: Path) -> None:
    timings, rows = bench(folder, "headline"), []
    for size, own in grouped(timings, "size").items():
        sides = [[timing["ratios"][side] for timing in own] for side in (ON_ARRAYS, ON_TENSORS)]
        rows.append([power(size), *(f"{summary(side):.2f}×" for side in sides for summary in (geometric_mean, min))])
    means = "Geometric mean, NumPy arrays", "Worst case", "Geometric mean, PyTorch tensors", "Worst case"
    print_table(["Elements", *means], rows)
    print_by_size("Operator", timings)


def model_operators(folder: Path) -> None:
    options = "--size=2^20", "--size=2^24", "--peer=torch", "--peer=torch.compile", "--peer=jax.jit", "--rounds=3"
    print_by_size("Operator for models", bench(folder, "models", *MODEL_OPERATORS, *options))
    print_by_size("Example", bench(folder, "examples", *OWN_OPERATORS, "--size=2^20"))


def training(folder: Path) -> None:
    timings, rows = bench(folder, "training", "--training", "--dtype=float32", "--dtype=bfloat16"), []
    for job, own in grouped(timings, "operator").items():
        cells = [f"{ratio(each):.1f}, against `{each['fastest_peer']}`" for each in own]
        rows.append([job, f"{own[0]['size']:,}", *cells])
    print_table(["Job", "Elements", "float32", "bfloat16"], rows)


def language_model(folder: Path, model: Path) -> None:
    ours, over_peer = [], []
    for batch, length in TOKENS:
        name, ids = f"tokens.{batch}x{length}", np.random.default_rng(0).integers(1000, 20000, (batch, length))
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        for key, array in inputs.items():
            np.save(folder / f"{key}.npy", array)
        (runs,) = repeated(folder, name, "--graph", model, *(f"{key}={folder / key}.npy" for key in inputs))
        ours.append(f"{median(run['seconds'][ON_ARRAYS] for run in runs) * 1e3:.1f}")
        over_peer.append(f"{median(1 / ratio(run) for run in runs):.2f}")
    header = ["Batch × tokens", *(f"{batch} × {length}" for batch, length in TOKENS)]
    print_table(header, [["Our time in milliseconds", *ours], ["Our time over ONNX Runtime's", *over_peer]])


def elements_of(tensor: Stated) -> int:
    if isinstance(tensor, list):
        return sum(member.size for member in tensor)
    return tensor.size if tensor else 0


def save_some_cases(task: Task, path: Path) -> None:
    """They are spread evenly over the task's cases that are not too large."""
    sizes = [sum(map(elements_of, case.tensors)) for case in task.case_file.cases]
    fitting = [place for place, size in enumerate(sizes) if size <= _MOST_ELEMENTS]
    spread = [fitting[int((part + 0.5) * len(fitting) / _CASES_OF_A_TASK)] for part in range(_CASES_OF_A_TASK)]
    with (task.folder / "cases.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *(rows[place] for place in _QUICK_CASES.get(task.name, spread))])


def pytorch_functions(folder: Path, tasks: Path) -> None:
    ratios = {}
    for name, task in tasks_in(tasks).items():
        if task.unit == "cube" or name in _WITH_PRODUCTS:
            continue
        save_some_cases(task, folder / "cases.csv")
        words = [f"{task.source(CPU)}:{name}", f"--cases={folder / 'cases.csv'}", "--rounds=3"]
        if task.source(CPU) != task.golden:
            words.append(f"--golden={task.golden}:{name}")
        if name in _EAGER_ONLY:
            words.append("--peer=torch")
        ratios[name] = [ratio(timing) for timing in bench(folder, f"task.{name}", *words)]
    ratios["Geometric mean"] = [each for own in ratios.values() for each in own]
    rows = ([name, f"{geometric_mean(own):.2f}", f"{min(own):.2f}"] for name, own in ratios.items())
    print_table(["Task", "Ratio", "Worst case"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path)
    parser.add_argument("--tasks", type=Path, help="the folder of that name in cann-bench")
    parser.add_argument("--model", type=Path, help="the ONNX file of all-MiniLM-L6-v2")
    options = parser.parse_args()
    folder = options.reports
    folder.mkdir(exist_ok=True)

    headline(folder)
    print_medians("Layout or mask", repeated(folder, "layouts", "--layouts"))
    model_operators(folder)
    print_medians("Product", repeated(folder, "products", "--products"))
    training(folder)
    print_medians("Chain", repeated(folder, "chains", "--graph"))
    if options.model:
        language_model(folder, options.model)
    if options.tasks:
        pytorch_functions(folder, options.tasks)


if __name__ == "__main__":
    main()
