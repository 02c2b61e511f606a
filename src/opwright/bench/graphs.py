"""The benchmark of graph mode: chains of ONNX nodes, beside ONNX Runtime on the same file."""

import functools
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import opwright as ow
from opwright import graph
from opwright.bench.measurement import Timing, WrongResultError, difference, timed
from opwright.bench.sides import ON_ARRAYS, ONNX_RUNTIME, Side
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


def chains(shape: Dims) -> list[Callable[[Sequence[str], int], Timing]]:
    """Each takes the peers and the number of rounds."""
    return [functools.partial(_chain, name, shape) for name in _CHAINS]


def _chain(name: str, shape: Dims, peers: Sequence[str], rounds: int) -> Timing:
    dims = ", ".join(map(str, shape))
    header = _HEADER.format(dims=dims, result="" if "Reduce" in _CHAINS[name] else dims).replace("float[]", "float")
    model = onnx.parser.parse_model(f"{header} {{ {_CHAINS[name]} }}")
    options = onnxruntime.SessionOptions()  # all of its optimisations are on by default
    options.intra_op_num_threads = ow.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # so that it leaves the cores between runs
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "chain.onnx"))
        ours, theirs = graph.load(path), onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    inputs = {name: 4 * random.random(shape, np.float32) - 2 for name in ("x", "z")}
    ready = {
        ON_ARRAYS: Side(functools.partial(ours.run, inputs)),
        ONNX_RUNTIME: Side(functools.partial(theirs.run, None, {name: array.copy() for name, array in inputs.items()})),
    }
    if problem := difference([ready[ON_ARRAYS].call()["y"]], ready[ONNX_RUNTIME].call(), [ow.float32], "ONNX Runtime"):
        raise WrongResultError(f"{name}: opwright {problem}.")
    return Timing(name, "float32", math.prod(shape), timed(ready, rounds), {})
