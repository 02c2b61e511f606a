"""The benchmark of graph mode: chains of ONNX nodes or a model, beside ONNX Runtime on the same file."""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import opwright as ow
from opwright import graph
from opwright.bench.measurement import Benchmark, Timing, WrongResultError, difference, timed
from opwright.bench.sides import ON_ARRAYS, ONNX_RUNTIME, Side
from opwright.dtypes import Array
from opwright.errors import ArgumentError
from opwright.ir.shapes import Dims

SIZE = 2**22

_HEADER = """<ir_version: 10, opset_import: ["" : 18]>
chain (float[{dims}] x, float[{dims}] z) => (float[{result}] y) <float half = {{0.5}}, float one = {{1.0}}>"""
_ARITHMETIC = """a = Mul(x, z) b = Add(a, half) c = Relu(b) d = Sub(c, x) e = Abs(d) f = Mul(e, half) g = Max(f, z)
h = Neg(g) i = Add(h, one)"""
_CHAINS = {
    "10 nodes, arithmetic": f"{_ARITHMETIC} y = Mul(i, x)",
    "10 nodes, 4 functions": """a = Mul(x, z) b = Add(a, half) c = Tanh(b) d = Mul(c, x) e = Sigmoid(d) f = Sub(e, z)
        g = Exp(f) h = Add(g, one) i = Sqrt(h) y = Mul(i, half)""",
    "9 nodes and a sum": f"{_ARITHMETIC} y = ReduceSum<keepdims = 0>(i)",
}


def chains(shape: Dims) -> list[Benchmark]:
    """A benchmark for each chain of nodes."""
    return [functools.partial(_chain, name, shape) for name in _CHAINS]


def _chain(name: str, shape: Dims, peers: Sequence[str], rounds: int) -> Timing:
    dims = ", ".join(map(str, shape))
    header = _HEADER.format(dims=dims, result="" if "Reduce" in _CHAINS[name] else dims).replace("float[]", "float")
    model = onnx.parser.parse_model(f"{header} {{ {_CHAINS[name]} }}")
    random = np.random.default_rng(0)
    inputs = {name: 4 * random.random(shape, np.float32) - 2 for name in ("x", "z")}
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "chain.onnx"))
        return measure(name, path, graph.load(path), inputs, peers, rounds)


def measure(
    name: str, path: Path, ours: graph.Graph, inputs: Mapping[str, Array], peers: Sequence[str], rounds: int
) -> Timing:
    """Times `ours`, which is the graph of the ONNX file at `path`, beside ONNX Runtime on that file."""
    results = list(ours.run(inputs).values())
    options = onnxruntime.SessionOptions()  # all of its optimisations are on by default
    options.intra_op_num_threads = ow.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # so that it leaves the cores between runs
    copies = {key: array.copy() for key, array in inputs.items()}
    try:
        theirs = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        wanted = theirs.run(None, copies)
    except Exception as error:  # its errors share no other class
        raise ArgumentError(f"ONNX Runtime cannot run {path}: {error}") from None
    if problem := difference(results, wanted, [result.dtype for result in results], "ONNX Runtime"):
        raise WrongResultError(f"{name}: opwright {problem}.")
    ready = {
        ON_ARRAYS: Side(functools.partial(ours.run, inputs)),
        ONNX_RUNTIME: Side(functools.partial(theirs.run, None, copies)),
    }
    size = max((array.size for array in inputs.values()), default=0)
    return Timing(name, results[0].dtype.name, size, timed(ready, rounds), {})
