"""How the time to load, plan and run a graph grows with its nodes. Run it as `python -m benchmarks.graphs`."""

import gc
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from opwright import graph
from tools.tables import print_table

SIZES = (1_000, 10_000)
ROUNDS = 3
GRAPHS = {
    "A chain": (0, "protobuf"),
    "The same as protobuf text": (0, "textproto"),
    "With edges that skip 97 nodes": (97, "protobuf"),
}
_KINDS = ("Mul", "Add", "Tanh", "Sub", "Relu")


def model(count: int, reach: int) -> onnx.ModelProto:
    """Each node reads the one before it, and one with two inputs also the one `reach` before that."""
    nodes = []
    for k in range(count):
        kind = _KINDS[k % len(_KINDS)]
        inputs = [f"v{k}"] if kind in ("Tanh", "Relu") else [f"v{k}", f"v{max(k - reach, 0)}"]
        nodes.append(helper.make_node(kind, inputs, [f"v{k + 1}"], f"node{k}"))
    first, last = (helper.make_tensor_value_info(f"v{k}", onnx.TensorProto.FLOAT, ["n", 64]) for k in (0, count))
    return helper.make_model(helper.make_graph(nodes, "chain", [first], [last]))


def timed(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    gc.collect()  # the graphs of earlier rounds
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def seconds(path: Path) -> list[float]:
    loaded, loading = timed(graph.load, path)
    inputs = {"v0": np.full((4, 64), 0.5, np.float32)}
    return [loading, timed(loaded.groups)[1], timed(loaded.run, inputs)[1], timed(loaded.run, inputs)[1]]


def row(label: str, reach: int, form: str, path: Path) -> list[str]:
    """Each cell has the least milliseconds for each of the sizes."""
    least = []
    for count in SIZES:
        onnx.save(model(count, reach), path, form)
        least.append(1e3 * np.min([seconds(path) for _ in range(ROUNDS)], axis=0))
    return [label, *(" / ".join(f"{each:,.1f}" for each in step) for step in zip(*least, strict=True))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OPWRIGHT_CACHE_DIR"] = folder
        header = "Graph", "Load", "Plan", "First run, with a warm cache", "Later run, on 256 elements"
        print_table(header, [row(label, *graph_kind, Path(folder, "graph")) for label, graph_kind in GRAPHS.items()])
