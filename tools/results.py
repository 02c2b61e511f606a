"""Prints the built-ins' results for docs/internals/results.md: `python -m tools.results REPORTS [TASKS]`.

`REPORTS` is a folder for the JSON reports of `opwright check`. One that is already there is used as it is. `TASKS` is
the folder of that name in cann-bench.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from tools.performance import MODEL_OPERATORS
from tools.tables import print_table

LIBRARY = [
    *("sinh", "sinh_custom", "asin", "asin_with_agent", "acosh_grad_v2", "acosh_grad"),
    *("apply_proximal_adagrad", "inplace_apply_proximal_adagrad", "kl_div_v2", "kl_div"),
]
BACK_ENDS = {"CPU": "cpu", "910B": "sim:ascend910b", "910_93": "sim:ascend910_93", "950": "sim:ascend950"}
DTYPES = "float32", "float16", "bfloat16"
SIZES = "2^10", "2^20", "2^24", "2^26"

Report = dict[str, Any]


def checked(folder: Path, operator: str, back_end: str, *options: str | Path) -> Report:
    path = folder / f"{operator}.{back_end}.json"
    if not path.exists():
        words = [sys.executable, "-m", "opwright", "check", operator, "--on", back_end, "--json", path, *options]
        subprocess.run(list(map(str, words)), stdout=sys.stderr, check=False)
    return json.loads(path.read_text())


def dtype_of(case: Report) -> str:
    return next(iter(case["inputs"].values()))["dtype"]


def passed(report: Report) -> str:
    return f"{report['counts']['passed']} of {len(report['cases'])}"


def worst(report: Report, dtype: str) -> str:
    errors = [error for case in report["cases"] if dtype_of(case) == dtype for error in case["errors"].values()]
    return " / ".join(f"{max(float(e[name]) for e in errors):.2g}" for name in ("max_ulp", "mere")) if errors else ""


def predicted(report: Report, size: str) -> str:
    found = {dtype_of(time): time["prediction"]["microseconds"] for time in report["times"] if time["name"] == size}
    return " / ".join(f"{found[dtype]:.1f}" if dtype in found else "-" for dtype in DTYPES[:2])


def library(folder: Path) -> None:
    reports = {op: {name: checked(folder, op, on) for name, on in BACK_ENDS.items()} for op in LIBRARY}
    print_table(["Operator", *BACK_ENDS], ([f"`{op}`", *map(passed, each.values())] for op, each in reports.items()))
    rows = ([f"`{op}`", d, *(worst(r, d) for r in each.values())] for op, each in reports.items() for d in DTYPES)
    print_table(["Operator", "Dtype", *BACK_ENDS], (row for row in rows if row[-1]))
    for op, dtype in (("sinh_custom", "float16"), ("acosh_grad", "float32")):
        far = [d for d in reports[op]["CPU"]["distances"] if d["dtype"] == dtype]
        print_table(
            [f"`{op}`, {dtype}", *(f"{d['low']:.2g} to {d['high']:.2g}" for d in far)],
            [["Largest relative error", *(f"{float(d['max_relative']):.2g}" for d in far)]],
        )
    columns = [(chip, size) for chip in ("910B", "950") for size in SIZES]
    print_table(
        ["Operator", *(f"{chip}, {size}" for chip, size in columns)],
        ([f"`{op}`", *(predicted(each[chip], size) for chip, size in columns)] for op, each in reports.items()),
    )


def models(folder: Path, tasks: Path) -> None:
    def counts(op: str) -> list[str]:
        (task,) = tasks.glob(f"level*/{op}")
        options = "--cases", task / "cases.csv", "--golden", task / "golden.py"
        return [passed(checked(folder, op, BACK_ENDS[name], *options)) for name in ("CPU", "910B")]

    for op in MODEL_OPERATORS:
        print("{} passes {} cases of its task on the CPU, and {} on the simulated 910B.".format(op, *counts(op)))


if __name__ == "__main__":
    reports, *outside = map(Path, sys.argv[1:])
    reports.mkdir(exist_ok=True)
    library(reports)
    if outside:
        models(reports, *outside)
