"""Prints the tables of docs/internals/cann-bench.md: `python -m tools.cann_bench.tables TASKS RESULTS`.

`RESULTS` is the folder that `tools.cann_bench.run` has filled. A task that lacks runs there keeps the page's row.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tools.cann_bench.run import Record, records_in
from tools.cann_bench.tasks import CARDS, CPU, Task, tasks_in
from tools.tables import print_table, rows_of

TARGETS = CPU, *CARDS
NEAR = 1.5  # times the vendor's time
CHIP_TITLES = {"ascend910b": "910B", "ascend950": "950"}
TASKS_HEADER = "Task", "Unit", "Lines", "CPU", "910B", "950", "910B, µs", "Ratio", "950, µs", "Ratio"
SUMMARY_HEADER = "Over the tasks that have a ratio", *CHIP_TITLES.values()


class Times(NamedTuple):
    """Of one case, in microseconds."""

    ours: float
    vendors: float | None
    bound: float


class Results:
    def __init__(self, task: Task, folder: Path) -> None:
        self.task, self._records = task, records_in(folder / f"{task.name}.jsonl")
        self.is_complete = len(self._records) == len(TARGETS) * len(task.case_file.cases)

    def on(self, target: str) -> list[Record]:
        return [record for record in self._records if record["target"] == target]

    def times(self, soc: str) -> list[Times]:
        vendors, bounds = self.task.vendors_times(soc), self.task.hardware_bounds(soc)
        predicted = (record for record in self.on(soc) if "microseconds" in record)
        return [Times(each["microseconds"], vendors.get(each["case"]), bounds[each["case"]]) for each in predicted]

    def ratio(self, soc: str) -> float | None:
        ratios = [times.ours / times.vendors for times in self.times(soc) if times.vendors]
        return median(ratios) if ratios else None


def lines_of(task: Task) -> int:
    """The operator and the functions that it calls, without comments, docstrings and blank lines."""
    text = task.source(next(iter(CARDS))).read_text(encoding="utf-8")
    functions = {node.name: node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}
    used = [task.name]
    numbers: set[int] = set()
    for name in used:  # which grows
        function = functions[name]
        numbers |= _line_numbers(function)
        for node in ast.walk(function):
            if isinstance(node, ast.Name) and node.id in functions and node.id not in used:
                used.append(node.id)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                numbers -= _line_numbers(node)
    lines = [line.strip() for number, line in enumerate(text.split("\n"), 1) if number in numbers]
    return sum(1 for line in lines if line and not line.startswith("#"))


def _line_numbers(node: ast.stmt) -> set[int]:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return set(range(first, (node.end_lineno or first) + 1))


def passes(records: Sequence[Record]) -> str:
    passed = sum(record["status"] == "passed" for record in records)
    reduced = sum(record["is_reduced"] for record in records)
    return f"{passed} ({reduced})" if reduced else str(passed)


def time_cells(results: Results, soc: str) -> list[str]:
    def typical(values: Sequence[float]) -> str:
        if not values:
            return "-"
        return f"{median(values):,.0f}" if median(values) >= 10 else f"{median(values):.1f}"

    times, ratio = results.times(soc), results.ratio(soc)
    ours, vendors = [each.ours for each in times], [each.vendors for each in times if each.vendors]
    return [f"{typical(ours)} / {typical(vendors)}" if ours else "-", f"{ratio:.2f} ({len(vendors)})" if ratio else "-"]


def task_row(results: Results) -> list[str]:
    task = results.task
    counts = [passes(results.on(target)) for target in TARGETS]
    times = [cell for soc in CARDS for cell in time_cells(results, soc)]
    return [f"`{task.name}`", task.unit, str(lines_of(task)), *counts, *times]


def median_ratios(rows: Iterable[Sequence[str]], soc: str) -> Iterator[tuple[str, str]]:
    """From the table of tasks."""
    column = TASKS_HEADER.index(f"{CHIP_TITLES[soc]}, µs") + 1
    ratios = defaultdict(list)
    for row in rows:
        if row[column] != "-":
            ratios[row[TASKS_HEADER.index("Unit")]].append(float(row[column].split()[0]))
    yield "Median ratio, all tasks", f"{median(ratios['vector'] + ratios['cube']):.2f}"
    for unit in ("vector", "cube"):
        yield f"Median ratio, {unit} tasks", f"{median(ratios[unit]):.2f}"
    for unit in ("vector", "cube"):
        near = sum(ratio <= NEAR for ratio in ratios[unit])
        yield f"{unit.title()} tasks within {NEAR} times the vendor's time", f"{near} of {len(ratios[unit])}"


def over_the_bound(vector_tasks: Sequence[Results], soc: str) -> Iterator[tuple[str, str]]:
    timed = [[times for times in results.times(soc) if times.vendors] for results in vector_tasks]
    ours = (median(times.ours / times.bound for times in task) for task in timed if task)
    vendors = (median(times.vendors / times.bound for times in task) for task in timed if task)
    yield "Vector tasks: our time over cann-bench's hardware bound, `t_hw_us`", f"{median(ours):.1f}"
    yield "Vector tasks: the vendor's time over that bound", f"{median(vendors):.1f}"


def print_summary(rows: Sequence[Sequence[str]], vector_tasks: Sequence[Results]) -> None:
    figures = defaultdict(list)
    for soc in CARDS:
        for title, figure in median_ratios(rows, soc):
            figures[title].append(figure)
        if all(results.is_complete for results in vector_tasks):
            for title, figure in over_the_bound(vector_tasks, soc):
                figures[title].append(figure)
    new = {title: [title, *cells] for title, cells in figures.items()}
    print_table(SUMMARY_HEADER, (rows_of(SUMMARY_HEADER) | new).values())


def main(tasks: Path, folder: Path) -> None:
    every = [Results(task, folder) for task in tasks_in(tasks).values()]
    new = [task_row(results) for results in every if results.is_complete]
    rows = list((rows_of(TASKS_HEADER) | {row[0]: row for row in new}).values())
    print_table(TASKS_HEADER, rows)
    print_summary(rows, [results for results in every if results.task.unit == "vector"])
    for results in every:
        if not results.is_complete:
            print(f"{folder} lacks runs of {results.task.name}, so its row stays as it is.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
