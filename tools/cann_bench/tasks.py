"""The tasks of the vendor's benchmark, read from its folder `tasks`."""

import csv
import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from opwright.check import case_files
from opwright.check.cases import Case, parse_given

CPU = "cpu"
CARDS = {"ascend910b": "910b2", "ascend950": "950pr"}  # the card on which the vendor timed each chip

_EXAMPLES = Path(__file__).parents[2] / "examples" / "cann_bench"
_EXAMPLES_ON_CPU = {"nms", "moe_re_routing"}  # the chips take every example
_CUBE_TASKS = {
    *("conv_2d", "conv_3d_backprop_filter", "grouped_matmul", "grouped_matmul_swiglu_quant", "quant_matmul"),
    *("weight_quant_batch_matmul", "gqa", "mha", "mla", "mla_prolog", "sparse_flash_attention", "gru", "lstm"),
}
_REDUCED = Path(__file__).with_name("reduced.csv")


@dataclass(frozen=True)
class Task:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def unit(self) -> str:
        return "cube" if self.name in _CUBE_TASKS else "vector"

    @property
    def golden(self) -> Path:
        return self.folder / "golden.py"

    @cached_property
    def case_file(self) -> case_files.CaseFile:
        return case_files.read(self.folder / "cases.csv")

    def source(self, target: str) -> Path:
        """The file that has the operator for the CPU or for a chip."""
        example = _EXAMPLES / f"{self.name}.py"
        is_example = self.name in _EXAMPLES_ON_CPU if target == CPU else example.is_file()
        return example if is_example else self.golden

    def as_run(self, case: Case, target: str) -> Case:
        """The case itself, or the smaller one that `reduced.csv` gives for it."""
        with _REDUCED.open(newline="") as file:
            for row in csv.DictReader(file):
                if (row["task"], row["case"]) == (self.name, number_of(case)) and target in row["targets"].split():
                    return _with_inputs(case, row["inputs"])
        return case

    def vendors_times(self, soc: str) -> dict[str, float]:
        """Microseconds by case. A published time that is just ten times the hardware bound was not measured."""
        return {
            number: times["baseline_perf_us"]
            for number, times in self._metadata(soc).items()
            if not math.isclose(times["baseline_perf_us"], max(10 * times["t_hw_us"], 10), rel_tol=0.02)
        }

    def hardware_bounds(self, soc: str) -> dict[str, float]:
        return {number: times["t_hw_us"] for number, times in self._metadata(soc).items()}

    def _metadata(self, soc: str) -> dict[str, dict[str, float]]:
        level = self.folder.parent
        return json.loads((level.parent / "metadata" / f"{CARDS[soc]}.json").read_text())[level.name][self.name]


def tasks_in(folder: Path) -> dict[str, Task]:
    tasks = [Task(golden.parent) for golden in folder.glob("level*/*/golden.py")]
    return {task.name: task for task in sorted(tasks, key=lambda task: task.name)}


def number_of(case: Case) -> str:
    return case.name.split()[1]


def _with_inputs(case: Case, words: str) -> Case:
    """`words` are inputs as `opwright check` takes them. A bare shape keeps the input's dtype and values."""
    inputs = dict(case.inputs)
    for name, _, text in (word.partition("=") for word in words.split()):
        inputs[name] = parse_given(name, text) or replace(inputs[name], shape=tuple(map(int, text.split("x"))))
    return replace(case, inputs=inputs)
