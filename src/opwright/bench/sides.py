"""The sides of a benchmark: Opwright, its peers and a plain copy, each with its own copy of the data."""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import opwright as ow
from opwright.bench.workloads import Formula
from opwright.dtypes import Array
from opwright.ir.program import Program
from opwright.runtime import torch_tensors

ON_ARRAYS, ON_TENSORS, COPY = "opwright (arrays)", "opwright (tensors)", "copy"
ONNX_RUNTIME = "onnxruntime"  # the peer for graphs, and for nothing else
# The package of each.
PEERS = {"numpy": "numpy", "torch": "torch", "torch.compile": "torch", "jax.jit": "jax", ONNX_RUNTIME: "onnxruntime"}


@dataclass(frozen=True)
class Job:
    """One computation, in the terms that every side needs."""

    operator: ow.Operator
    program: Program
    tensors: Mapping[str, Array]
    numbers: Mapping[str, Any]
    formula: Formula
    native: Mapping[str, Formula]
    device: str = "cpu"

    @property
    def updated(self) -> list[int]:
        """The places of the tensors that are updated in place."""
        return [list(self.tensors).index(store.name) for store in self.program.stores if store.in_place]

    def tensor(self, array: Array) -> Any:
        """A copy of the array, as a tensor on the job's device."""
        return torch_tensors.from_array(array).to(self.device, copy=True)


@dataclass(frozen=True)
class Side:
    call: Callable[[], Any]  # what is timed
    written: Callable[[Any], Sequence[Any]] = lambda result: result  # from what `call` gave to all that it wrote


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def torch_compiled(function: Callable[..., Any], *, fullgraph: bool = False) -> Any:
    import torch

    torch.compiler.reset()  # each case gets its own code, so none counts toward the limit on recompiling
    options = {"compile_threads": 1}  # no pool of compilers beside the timing
    return torch.compile(function, fullgraph=fullgraph, dynamic=False, options=options)


def use_threads(count: int) -> None:
    """Sets the threads of Opwright and PyTorch. JAX has no such setting, and takes every core that it may run on."""
    ow.set_num_threads(count)
    if installed("torch"):
        importlib.import_module("torch").set_num_threads(count)


def makers(job: Job, peers: Sequence[str]) -> Iterator[tuple[str, Callable[[], Side]]]:
    if job.device == "cpu":
        yield ON_ARRAYS, lambda: _opwright(job, np.copy)
    if installed("torch"):
        yield ON_TENSORS, lambda: _opwright(job, job.tensor)
    for name in peers:
        yield name, functools.partial(_PEER_SIDES[name], job)


def copy(job: Job, traffic: int) -> Side:
    """Reads and writes `traffic` bytes in all, with the same threads, into memory that is already mapped."""
    source = np.ones(max(traffic // 8, 1), np.float32)
    if job.device != "cpu":
        return Side(functools.partial(job.tensor(source).copy_, job.tensor(source)))
    return Side(functools.partial(_identity, source, out=source.copy()))


def as_float64(value: Any) -> Array:
    return np.asarray(value.cpu().double() if hasattr(value, "double") else value).astype(np.float64)


@ow.operator
def _identity(x: ow.Tensor) -> ow.Tensor:
    return x


def _opwright(job: Job, convert: Callable[[Array], Any]) -> Side:
    tensors = {name: convert(array) for name, array in job.tensors.items()}
    rest = tensors | dict(job.numbers)
    args = [rest.pop(port.name, port.default) for port in job.program.signature.ports]
    return Side(functools.partial(job.operator, *args, **rest), functools.partial(job.program.written, tensors))


def _in_place(formula: Formula, xp: Any, updated: Sequence[int]) -> Callable[..., Any]:
    def step(*tensors: Any) -> Any:
        results = formula(xp, *tensors)
        for place, result in zip(updated, results, strict=False):
            if result is not tensors[place]:
                tensors[place][...] = result
        return (*[tensors[place] for place in updated], *results[len(updated) :])

    return step if updated else functools.partial(formula, xp)


def _numpy(job: Job) -> Side:
    return Side(functools.partial(_in_place(job.formula, np, job.updated), *map(np.copy, job.tensors.values())))


def _torch(job: Job) -> Side:
    import torch

    step = _in_place(job.native.get("torch eager") or job.native.get("torch", job.formula), torch, job.updated)
    return Side(functools.partial(step, *map(job.tensor, job.tensors.values())))


def _torch_compile(job: Job) -> Side:
    import torch

    formula = job.native.get("torch", job.formula)
    step = torch_compiled(_in_place(formula, torch, job.updated), fullgraph=True)
    return Side(functools.partial(step, *map(job.tensor, job.tensors.values())))


def _jax(job: Job) -> Side:
    import jax

    updated = job.updated
    formula = functools.partial(job.native.get("jax", job.formula), jax.numpy)
    step = jax.jit(formula, donate_argnums=updated)  # donating a buffer is JAX's way to update it in place
    arrays = [jax.numpy.array(array) for array in job.tensors.values()]

    def call() -> Any:
        results = step(*arrays)
        for place, result in zip(updated, results, strict=False):
            arrays[place] = result
        results[0].block_until_ready()
        return results

    return Side(call)


_PEER_SIDES = {"numpy": _numpy, "torch": _torch, "torch.compile": _torch_compile, "jax.jit": _jax}
