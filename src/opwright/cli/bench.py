"""`opwright bench`."""

import dataclasses
import functools
import importlib
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

import opwright as ow
from opwright import dtypes
from opwright.bench import measurement as benchmark
from opwright.bench import sides, workloads
from opwright.bench.measurement import Case, Timing
from opwright.cli import files, operators, settings
from opwright.cli.bench_cases import case_jobs
from opwright.errors import ArgumentError, listing
from opwright.ir.shapes import Dims
from opwright.ops import kl_div
from opwright.runtime.on_device import CUDA, device_of

_FORMAT_VERSION = 1
_LARGEST_SIZE = 2**26  # every side has its own copy of the data, and the check holds each step in float64
# The options that each of these takes beside it, apart from --rounds and --json.
_SUITES = {
    "--training": ("--size", "--dtype", "--peer"),
    "--graph": ("OP", "--size"),
    "--layouts": (),
    "--products": ("--peer",),
    "--cases": ("OP", "--golden", "--peer"),
}


def bench(
    ops: Annotated[list[str] | None, typer.Argument(metavar="[OP]...", help="By default, the headline five.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Time every built-in operator.")] = False,
    training: Annotated[bool, typer.Option("--training", help="Time backward passes and the optimizer.")] = False,
    graph: Annotated[bool, typer.Option("--graph", help="Time graphs, or MODEL NAME=FILE.npy...")] = False,
    layouts: Annotated[bool, typer.Option("--layouts", help="Time transposed, short and masked tensors.")] = False,
    products: Annotated[bool, typer.Option("--products", help="Time products, attention and convolutions.")] = False,
    cases: Annotated[Path | None, typer.Option(metavar="FILE", help="Time a PyTorch function's cases.")] = None,
    golden: Annotated[str | None, typer.Option(metavar="FILE.py:FUNCTION", help="The peer for --cases.")] = None,
    size: Annotated[list[str] | None, typer.Option(help="As 65536, 2^16 or 512x128. May be repeated.")] = None,
    dtype: Annotated[list[str] | None, typer.Option(help="The first tensor's dtype. May be repeated.")] = None,
    peer: Annotated[list[str] | None, typer.Option(help="By default, all that are installed. May be repeated.")] = None,
    attr: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An attribute or a scalar.")] = None,
    on: Annotated[str, typer.Option(metavar="cpu|cuda", help="Where to time the operators.")] = "cpu",
    rounds: Annotated[int, typer.Option(min=1, help="How many times each side is timed.")] = 7,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Also write the times here.")] = None,
) -> None:
    """Time operators beside NumPy, PyTorch, torch.compile and jax.jit, on this CPU or on a GPU."""
    suites = {"--training": training, "--graph": graph, "--layouts": layouts, "--products": products, "--cases": cases}
    others = {"OP": ops, "--all": every, "--attr": attr, "--size": size, "--dtype": dtype, "--peer": peer}
    _check_options([name for name, value in (suites | others | {"--golden": golden}).items() if value])
    cpu_alone = [name for name in suites if name != "--products"]
    if (device := on.lower()) not in ("cpu", CUDA) or (device == CUDA and any(suites[name] for name in cpu_alone)):
        raise ArgumentError(f"--on is {on!r}. Pass cpu or cuda. {listing(cpu_alone, 'and')} run on the CPU alone.")
    if device == CUDA:
        device_of(CUDA)
    sizes, peers = [_shape(text) for text in size or []], _peers(peer, device)
    guard = files.Guard()
    guard.writes("--json", json_file)
    if graph:
        with operators.users_errors():
            jobs, peers = _graph_jobs(sizes, ops or [], guard), [sides.ONNX_RUNTIME]
    elif cases:
        with operators.users_errors():
            jobs, peers = case_jobs(ops or [], cases, golden, guard), [name for name in peers if "torch" in name]
    elif layouts:
        jobs, peers = _suite("layouts").jobs(), ["torch"]
    elif products:
        jobs, peers = _suite("products").jobs(device), [name for name in peers if "torch" in name]
    elif training:
        jobs = _training_jobs(sizes, dtype)
    else:
        named = [operators.find(op, guard) for op in ops or []]
        chosen = [*named, *(operators.BUILT_IN if every else [])] or list(workloads.HEADLINE)
        usual_sizes = benchmark.SIZES if device == "cpu" else benchmark.GPU_SIZES
        calls = [
            Case(operator, types, shape, settings.attributes(operator._signature, attr or []), device)
            for shape in dict.fromkeys(sizes or map(workloads.shape_of, usual_sizes))
            for operator in dict.fromkeys(chosen)
            for types in _combinations(operator, dtype)
        ]
        jobs = [functools.partial(benchmark.measure, case) for case in calls]
    sides.use_threads(ow.get_num_threads())

    progress = Console(stderr=True)
    steps = track(
        jobs, "Timing", console=progress, transient=True, auto_refresh=False, disable=not progress.is_terminal
    )
    with operators.users_errors():
        timings = [job(peers, rounds) for job in steps]
    machine = benchmark.machine(peers, device)
    _show(timings, machine, by_size=not (layouts or products or cases))
    if json_file:
        report = {
            "version": _FORMAT_VERSION,
            "machine": machine,
            "cases": [dataclasses.asdict(t) | {"fastest_peer": t.fastest_peer, "ratios": t.ratios} for t in timings],
            "summary": benchmark.summary(timings),
            "overall": benchmark.overall(timings),
        }
        files.save_json(json_file, report)


def _check_options(given: Sequence[str]) -> None:
    suite = next((name for name in given if name in _SUITES), None)
    if suite and (extra := [name for name in given if name not in (suite, *_SUITES[suite])]):
        names = ["the operators" if name == "OP" else name for name in extra]
        raise ArgumentError(f"{suite} has its own cases. Leave out {listing(names, 'and')}.")
    if "--golden" in given and not suite:
        raise ArgumentError("--golden names the peer for --cases. Pass --cases FILE too.")


def _graph_jobs(sizes: Sequence[Dims], model: Sequence[str], guard: files.Guard) -> list[Callable[..., Timing]]:
    """`model` is empty, or has a file and then its inputs."""
    if not (sides.installed("onnx") and sides.installed("onnxruntime")):
        raise ArgumentError("--graph needs onnx and onnxruntime. Install opwright[bench].")
    from opwright.bench import graphs

    if not model:
        return [job for shape in sizes or [workloads.shape_of(graphs.SIZE)] for job in graphs.chains(shape)]
    if sizes:
        raise ArgumentError("a model's inputs have their own sizes. Leave out --size.")
    loaded = operators.load_graph(path := Path(model[0]), [], guard, fuse=True)
    given = settings.pairs(model[1:], list(loaded.inputs), "an input", path)
    inputs = {name: files.read_tensor(name, text, guard) for name, text in given.items()}
    return [functools.partial(graphs.measure, path.name, path, loaded, inputs)]


def _suite(name: str) -> Any:
    """The module of a benchmark that needs PyTorch."""
    if not sides.installed("torch"):
        raise ArgumentError(f"--{name} needs PyTorch. Install opwright[torch].")
    return importlib.import_module(f"opwright.bench.{name}")


def _training_jobs(sizes: Sequence[Dims], asked: Sequence[str] | None) -> list[Callable[..., Timing]]:
    training = _suite("training")
    types = [row[0] for row in _combinations(kl_div, asked or ["float32"])]
    losses = [job for shape in sizes or [training.LOGITS] for kind in types for job in training.losses(shape, kind)]
    blocks = [job for kind in types for job in training.blocks(kind)] if not sizes else []
    return [*losses, *blocks, *(functools.partial(training.optimizer, kind) for kind in types)]


def _shape(text: str) -> Dims:
    words = re.sub(r"[ ,_]", "", text).lower().split("x")
    matches = [match for word in words if (match := re.fullmatch(r"(2\^|2\*\*)?(\d{1,12})", word))]
    dims = tuple(1 << min(int(match[2]), 64) if match[1] else int(match[2]) for match in matches)
    if len(dims) != len(words) or len(dims) > 8 or not 1 <= math.prod(dims) <= _LARGEST_SIZE:
        raise ArgumentError(f"--size is {text!r}. Give a number from 1 to 2^26, as in 65536, 2^16 or 512x128.")
    return dims if len(dims) > 1 else workloads.shape_of(dims[0])


def _peers(asked: Sequence[str] | None, device: str) -> list[str]:
    fitting = sides.PEERS.keys() - {sides.ONNX_RUNTIME} if device == "cpu" else {"torch", "torch.compile"}
    present = [name for name, package in sides.PEERS.items() if name in fitting and sides.installed(package)]
    for name in asked or []:
        if name not in present:
            raise ArgumentError(f"--peer is {name!r}. Give one that is installed: {listing(present)}.")
    return [name for name in present if not asked or name in asked]


def _combinations(operator: ow.Operator, asked: Sequence[str] | None) -> list[tuple[dtypes.DType, ...]]:
    """The first combination for each dtype of the first tensor."""
    firsts: dict[dtypes.DType, tuple[dtypes.DType, ...]] = {}
    for row in operator._signature.dtypes:
        firsts.setdefault(row[0], row)
    rows = list(firsts.values())
    if not asked:
        return [row for row in rows if row[0] in benchmark.DTYPES] or [rows[0]]
    offered = list(dict.fromkeys(row[0].name for row in rows))
    for name in asked:
        if str(dtypes.parse(name)) not in offered:
            raise ArgumentError(f"--dtype is {name!r}, but {operator._signature.name} takes {listing(offered)}.")
    return [row for row in rows if row[0].name in {str(dtypes.parse(name)) for name in asked}]


def _show(timings: Sequence[Timing], machine: dict[str, object], *, by_size: bool) -> None:
    console = Console(markup=False, highlight=False)
    console.width = max(console.width, 160)  # a table is of no use with its figures cut off
    place = machine.get("gpu") or f"this CPU ({machine['cpu']}) with {machine['threads']} threads"
    console.print(f"Measured on {place}. Times are in µs per call.")
    console.print("A ratio is the fastest peer's time over Opwright's, on NumPy arrays or on PyTorch tensors.")
    groups: dict[str, list[Timing]] = {}
    for timing in timings:
        groups.setdefault(f"\n{timing.size:,} elements" if by_size else "", []).append(timing)
    for title, group in groups.items():
        console.print(_table(title, group, with_bandwidth="gpu" in machine and by_size))
        for timing in group:
            for peer, note in timing.notes.items():
                console.print(f"{timing.operator}, {timing.dtype}: {peer} {note}")


def _table(title: str, group: Sequence[Timing], *, with_bandwidth: bool) -> Table:
    summary = benchmark.overall(group)
    timed = list(dict.fromkeys(side for timing in group for side in timing.seconds))
    table = Table("operator", "dtype", title=title, title_justify="left", box=box.SIMPLE_HEAD)
    headings = [*timed, *(side.replace("opwright", "ratio") for side in summary)]
    if with_bandwidth:
        headings.append("bandwidth of_copy")
    for heading in headings:
        table.add_column(heading.replace(" ", "\n").replace("_", " "), justify="right")
    for timing in group:
        times = [f"{timing.seconds[side] * 1e6:,.1f}" if side in timing.seconds else "-" for side in timed]
        ratios = [f"{timing.ratios[side]:.2f}×" if side in timing.ratios else "-" for side in summary]
        shares = [f"{timing.seconds[sides.COPY] / timing.seconds[sides.ON_TENSORS]:.0%}"] if with_bandwidth else []
        table.add_row(timing.operator, timing.dtype, *times, *ratios, *shares)
    for key in ("geometric_mean", "worst"):
        figures = [f"{entry[key]:.2f}×" for entry in summary.values()]
        table.add_row(key.replace("_", " "), *[""] * (1 + len(timed)), *figures, style="bold")
    return table
