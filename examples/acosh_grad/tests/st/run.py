#!/usr/bin/env python3
"""Builds the operator, runs its cases on a card, and saves its values and times with two reports."""

import argparse
import hashlib
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "assets"))
import cases
import golden

OP_TYPE = "AcoshGrad"
SOCS = ["ascend910b", "ascend910_93"]
HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
RESULTS_VERSION = 1
TIMED_CALLS = 21
MOST_SAVED_BYTES = (
    2**19
)  # of a tensor. The values of a case with a larger one are saved only if it fails.
SIMULATOR_SECONDS = 7200
ACL_TYPES = {"float32": 0, "float16": 1, "bfloat16": 27}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soc", choices=SOCS, default=SOCS[0])
    parser.add_argument(
        "--repository",
        type=Path,
        help="a checkout of ops-math or ops-nn, in which to build",
    )
    parser.add_argument(
        "--simulate",
        action="store_true",
        help="use Opwright's simulator, and record no times",
    )
    parser.add_argument(
        "--case",
        action="append",
        choices=cases.CASES,
        metavar="NAME",
        help="only this case",
    )
    parser.add_argument(
        "--dtype",
        action="append",
        choices=ACL_TYPES,
        help="only where the first input has this",
    )
    parser.add_argument(
        "--max-elements",
        type=int,
        default=math.inf,
        help="leave out cases with larger tensors",
    )
    arguments = parser.parse_args()
    if not arguments.simulate and not arguments.repository:
        parser.error("pass --repository to build for a card, or --simulate")
    return arguments


def choose(arguments):
    """Each run's folder, with its case and its combination of dtypes."""
    return {
        f"{name}-{combination}": (name, combination)
        for combination, dtypes in enumerate(golden.COMBINATIONS)
        for name, case in cases.CASES.items()
        if name in (arguments.case or [name])
        and dtypes[0] in (arguments.dtype or dtypes)
        and combination in case.get("combinations", [combination])
        and max(map(math.prod, case["shapes"])) <= arguments.max_elements
    }


def prepare(runs, work):
    """Writes what runner.cpp reads."""
    lines = []
    for folder, (name, combination) in runs.items():
        cases.generate(name, combination, work / folder)
        words = [folder]
        for place, shape in enumerate(cases.CASES[name]["shapes"]):
            words += [
                ACL_TYPES[golden.COMBINATIONS[combination][place]],
                len(shape),
                *shape,
            ]
        lines.append(" ".join(map(str, words)) + "\n")
    (work / "cases.txt").write_text("".join(lines))


def build(arguments, work):
    """The runner's command and environment. The operator is installed under `work`, and the toolkit stays as it is."""
    options = [
        "--soc",
        arguments.soc,
        "--install-path",
        work / "installed",
        arguments.repository.resolve(),
    ]
    if subprocess.run(["bash", PROJECT / "build.sh", *options], check=False).returncode:
        sys.exit("run.py: build.sh failed")
    toolkit, package = (
        Path(os.environ["ASCEND_HOME_PATH"]),
        next(work.glob("installed/vendors/*/op_api"), None),
    )
    if package is None:
        sys.exit("run.py: the package installed no op_api folder")
    command = [
        os.environ.get("CXX", "g++"),
        "-std=c++17",
        "-O2",
        f"-DTIMED_CALLS={TIMED_CALLS}",
        HERE / "runner.cpp",
    ]
    command += [
        f"-I{package}/include",
        f"-I{package}/include/aclnnop",
        f"-I{toolkit}/include",
    ]
    command += [
        f"-L{package}/lib",
        f"-L{toolkit}/lib64",
        "-lcust_opapi",
        "-lascendcl",
        "-lnnopbase",
    ]
    if subprocess.run([*command, "-o", work / "runner"], check=False).returncode:
        sys.exit("run.py: runner.cpp did not compile")
    libraries = os.pathsep.join(
        filter(None, [str(package / "lib"), os.environ.get("LD_LIBRARY_PATH")])
    )
    paths = {
        "ASCEND_CUSTOM_OPP_PATH": str(package.parent),
        "LD_LIBRARY_PATH": libraries,
    }
    return [work / "runner"], {**os.environ, **paths}


def simulator(soc):
    """The same for the simulator."""
    installed = shutil.which("opwright")
    command = [installed] if installed else [sys.executable, "-m", "opwright"]
    command += [
        "sim",
        PROJECT,
        "--soc",
        soc,
        "--example",
        HERE / "runner.cpp",
        "--timeout",
        str(SIMULATOR_SECONDS),
    ]
    return command, os.environ


def judge(name, combination, folder):
    case, errors, times = (
        cases.CASES[name],
        cases.compare(combination, folder),
        folder / "times.txt",
    )
    measured = (
        [float(word) for word in times.read_text().split()] if times.is_file() else []
    )
    numbers = {**case["scalars"], **case["attributes"]}
    plain = {
        key: str(n) if isinstance(n, float) and not math.isfinite(n) else n
        for key, n in numbers.items()
    }
    passed = all(found["passed"] for found in errors.values())
    is_small = all(
        path.stat().st_size <= MOST_SAVED_BYTES for path in folder.glob("*.bin")
    )
    return {
        "name": name,
        "dtypes": {
            tensor: golden.COMBINATIONS[combination][place]
            for place, tensor in enumerate(cases.TENSORS)
        },
        "shapes": {
            tensor: case["shapes"][place] for place, tensor in enumerate(cases.TENSORS)
        },
        "scalars": {key: plain[key] for key in case["scalars"]},
        "attributes": {key: plain[key] for key in case["attributes"]},
        "errors": errors,
        "verdict": "passed" if passed else "failed",
        "time_us": statistics.median(measured) if measured else None,
        "values": folder.name if is_small or not passed else None,
    }


def save_values(records, work):
    """Writes the tensors before and after each call, for `opwright check --measured`. Gives the file's digest."""
    path = HERE / "values.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for folder in filter(None, (record["values"] for record in records)):
            for file in sorted((work / folder).glob("*.bin")):
                archive.write(file, f"{folder}/{file.name}")
    return hashlib.sha256(path.read_bytes()).hexdigest()


def code_digest():
    """Tells `opwright check` whether the results are those of the code that it is given."""
    digest = hashlib.sha256()
    paths = [
        path for path in PROJECT.glob("op_*/**/*") if path.suffix in (".h", ".cpp")
    ]
    for path in sorted(paths, key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def table(headings, records, cells):
    """A Markdown table, with a row for each list of `cells(record)`."""
    rows = [["Case", "Dtypes", "First input", *headings], ["---"] * (3 + len(headings))]
    for record in records:
        dtypes = ", ".join(dict.fromkeys(record["dtypes"].values()))
        start = [record["name"], dtypes, record["shapes"][cases.TENSORS[0]]]
        rows += [[*start, *rest] for rest in cells(record)]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def precision_cells(record):
    for tensor, found in record["errors"].items():
        if "fault" in found:
            yield [tensor, "", "", "", "", f"failed: {found['fault']}"]
        else:
            largest = [f"{found[key]:.3g}" for key in ("max_absolute", "max_relative")]
            counts = [found["outside_tolerance"], found["outside_scale"]]
            yield [tensor, *largest, *counts, "passed" if found["passed"] else "failed"]


def save(results):
    """Writes the three files, and gives a summary."""
    records, simulated = results["cases"], results["simulated"]
    place = (
        f"a simulated {results['soc']}, not on a card"
        if simulated
        else f"an {results['soc']} card"
    )
    summary = f"{sum(record['verdict'] == 'passed' for record in records)} of {len(records)} cases passed on {place}."
    if results["runner_status"]:
        summary += (
            f" The run itself failed, with exit status {results['runner_status']}."
        )
    headings = ["Tensor", "Largest absolute error", "Largest relative error"]
    headings += [
        "Elements outside the mixed tolerance",
        "Elements outside the rule of scale",
        "Verdict",
    ]
    rules = "A tensor must pass the vendor's mixed tolerance and the rule of scale, which tests/assets/cases.py states."
    precision = [summary, rules, table(headings, records, precision_cells)]
    performance = [f"The cases ran on {place}, so there are no times."]
    if not simulated:
        timed = [record for record in records if record["time_us"] is not None]
        method = f"Each time is the median of {TIMED_CALLS} calls on {place}, between events around the second phase."
        performance = [
            method,
            table(
                ["Microseconds"], timed, lambda record: [[f"{record['time_us']:.1f}"]]
            ),
        ]
    (HERE / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    for topic, paragraphs in (("precision", precision), ("performance", performance)):
        (HERE / f"{topic}_report.md").write_text(
            "\n\n".join([f"# {OP_TYPE}: {topic}", *paragraphs]) + "\n"
        )
    return summary


def main():
    arguments = parse_arguments()
    runs = choose(arguments)
    if not runs:
        sys.exit("run.py: these options leave no case to run")
    digests = {"code_sha256": code_digest()}
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        command, environment = (
            simulator(arguments.soc) if arguments.simulate else build(arguments, work)
        )
        prepare(runs, work)
        status = subprocess.run(
            command, cwd=work, env=environment, check=False
        ).returncode
        records = [judge(*run, work / folder) for folder, run in runs.items()]
        digests["values_sha256"] = save_values(records, work)
    facts = {
        "op_type": OP_TYPE,
        "soc": arguments.soc,
        "simulated": arguments.simulate,
        "runner_status": status,
    }
    print(
        save({"version": RESULTS_VERSION, **facts, **digests, "cases": records}),
        f"The reports are in {HERE}.",
    )
    sys.exit(
        1 if status or any(record["verdict"] != "passed" for record in records) else 0
    )


if __name__ == "__main__":
    main()
