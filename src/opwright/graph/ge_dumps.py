"""The two forms in which CANN's Graph Engine dumps a graph. Only the main graph of a dump is read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from google.protobuf import text_format

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import ArgumentError
from opwright.graph import ge_schema, onnx_files
from opwright.graph.model import CANN_DOMAINS, Dropped, Model, Node, TensorType, lengths, port_name
from opwright.language.declaration import MAX_PARAMETERS

_PREFIX = "ge:"
_INPUTS = ("Data", "RefData", "PlaceHolder")
_OUTPUTS = ("NetOutput", "End")
_CONSTANTS = ("Const", "Constant")
_VARIABLES = ("Variable", "VariableV2")
_IDLE = (*_INPUTS, *_OUTPUTS, *_CONSTANTS, *_VARIABLES, "NoOp")  # the op types that compute nothing


@dataclass(frozen=True)
class _Tensor:
    dtype: str  # as DT_FLOAT
    dims: Sequence[int]
    data: bytes | None = None


@dataclass(frozen=True)
class _Op:
    name: str
    type: str
    edges: Sequence[str]  # node:port, node:-1 for a control edge, and "" for an input that is left out
    attributes: dict[str, Any]
    result: _Tensor | None  # what its first output is said to be
    value: _Tensor | None
    ports: int
    dropped: Dropped | None = None


def is_ge_onnx(proto: onnx.ModelProto) -> bool:
    return any(node.op_type.startswith(_PREFIX) for node in proto.graph.node)


def from_ge_onnx(proto: onnx.ModelProto) -> Model:
    ops = []
    for node in proto.graph.node:
        if node.op_type != "subgraph":  # the node that would run it is refused by its own op type
            found = {name.removesuffix(":"): value for name, value in onnx_files.attributes_of(node).items()}
            result = _flat(found, "output_desc_{}:0")
            value = _flat(found, "value_desc_{}", found.get("value_data"))
            ports = found.get("output_desc_nums", 1)
            dropped = Dropped.STRINGS if found else Dropped.ALL
            op_type = node.op_type.removeprefix(_PREFIX)
            ops.append(_Op(node.name, op_type, node.input, found, result, value, ports, dropped))
    ports = {op.name: min(op.ports, MAX_PARAMETERS) if isinstance(op.ports, int) else 1 for op in ops}
    return _model(ops, [f"{o.name}:{port}" for o in proto.graph.output for port in range(ports.get(o.name, 1))])


def _flat(attributes: dict[str, Any], pattern: str, data: Any = None) -> _Tensor | None:
    """A tensor that is spread over several attributes."""
    dtype = attributes.get(pattern.format("dtype"))
    dims = attributes.get(pattern.format("shape"), [])
    if not (isinstance(dtype, bytes) and isinstance(dims, list) and isinstance(data, bytes | None)):
        return None
    return _Tensor(dtype.decode(errors="replace"), dims, data)


def from_ge_proto(text: str) -> Model:
    try:
        proto = text_format.Parse(text, ge_schema.ModelDef(), allow_unknown_field=True)
    except onnx_files.PARSE_ERRORS as error:
        raise onnx_files.unreadable("a ge_proto dump", error) from None
    if not proto.graph:
        raise ArgumentError("it has no `graph`, so it is not a whole ge_proto dump. Copy it again.")
    ops = []
    for op in proto.graph[0].op:
        found: dict[str, Any] = {entry.key: None for entry in op.attr}  # None stays for a kind that the schema lacks
        found |= {entry.key: value for entry in op.attr for _, value in entry.value.ListFields()}
        found |= {name: [*v.s, *v.i, *v.f, *v.b] for name, v in found.items() if hasattr(v, "b")}
        value = _described(found["value"].desc, found["value"].data) if hasattr(found.get("value"), "desc") else None
        result = _described(op.output_desc[0]) if op.output_desc else None
        ops.append(_Op(op.name, op.type, op.input, found, result, value, len(op.output_desc)))
    return _model(ops, proto.graph[0].output)


def _described(description: Any, data: bytes | None = None) -> _Tensor:
    return _Tensor(ge_schema.dtype_name(description), list(description.shape.dim), data)


def _model(ops: Sequence[_Op], listed_outputs: Sequence[str]) -> Model:
    model = Model()
    by_name = {op.name: op for op in ops}
    if len(by_name) < len(ops):
        twice = next(op.name for op in ops if by_name[op.name] is not op)
        raise ArgumentError(f"two nodes are named {twice!r}. Rename one of them.")
    edges = {op.name: [_edge(edge, f"node {op.name!r}", by_name) for edge in op.edges] for op in ops}
    if any(op.type in _OUTPUTS for op in ops):
        ends = [edge for op in ops if op.type in _OUTPUTS for edge in edges[op.name]]
    else:
        read = {node for found in edges.values() for node, _ in found}
        unread = [(op.name, 0) for op in ops if op.name not in read and op.type not in _IDLE]
        ends = [_edge(edge, "an output", by_name) for edge in listed_outputs] or unread
    model.outputs = {port_name(node, port): port_name(node, port) for node, port in ends if node and port >= 0}
    ports = dict.fromkeys(by_name, 1)
    for node, port in (*ends, *(edge for found in edges.values() for edge in found)):
        ports[node] = max(ports.get(node, 1), port + 1)

    valueless: list[str] = []
    for op in ops:
        inputs = tuple(port_name(node, port) for node, port in edges[op.name] if port >= 0)
        after = tuple(node for node, port in edges[op.name] if port < 0)
        if op.type in _IDLE:
            _add_source(model, op, valueless)
            model.waypoints[op.name] = (*after, *(node for node, port in edges[op.name] if node and port >= 0))
        else:
            outputs = tuple(port_name(op.name, port) for port in range(ports[op.name]))
            model.nodes.append(
                Node(
                    op.name,
                    op.type,
                    inputs,
                    outputs,
                    onnx_files.decoded(op.attributes),
                    after=after,
                    dropped=op.dropped,
                    domain=CANN_DOMAINS[0],
                    is_dumped=True,
                )
            )
    if valueless:
        others = f", nor have {len(valueless) - 1:,} others" if len(valueless) > 1 else ""
        model.problems.append(
            f"{valueless[0]} has no value{others}: only a dump made with DUMP_GE_GRAPH=1 keeps constants."
        )
    return model


def _edge(text: str, reader: str, ops: dict[str, _Op]) -> tuple[str, int]:
    node, _, port = text.rpartition(":")
    if text and (node not in ops or not (port == "-1" or (port.isdecimal() and len(port) < 3))):
        raise ArgumentError(f"{reader} reads {text!r}, which nothing gives. Is a part of the dump missing?")
    return node, int(port or 0)


def _add_source(model: Model, op: _Op, valueless: list[str]) -> None:
    label = f"node {op.name!r} ({op.type})"
    described = (op.value if op.type in _CONSTANTS else None) or op.result
    dtype = _dtype(described.dtype) if described else None
    if op.type in (*_OUTPUTS, "NoOp"):
        return
    if described and dtype is None and described.dtype != "DT_UNDEFINED":
        model.problems.append(f"{label} is {described.dtype}, which is not supported.")
    elif op.type not in _CONSTANTS:
        # Until GE has inferred shapes, one that nobody stated is empty, just as that of a 0-D tensor is.
        shape = lengths(described.dims) if described and described.dims else None
        (model.inputs if op.type in _INPUTS else model.variables)[op.name] = TensorType(dtype, shape)
    elif dtype is None or not op.value or op.value.data is None:
        valueless.append(label)
    elif min(op.value.dims, default=0) < 0 or len(op.value.data) != math.prod(op.value.dims) * dtype.itemsize:
        model.problems.append(f"{label} has {len(op.value.data):,} bytes, which is not {dtype}{list(op.value.dims)}.")
    else:
        model.constants[op.name] = np.frombuffer(op.value.data, dtype).reshape(op.value.dims)


def _dtype(name: str) -> DType | None:
    return dtypes.parse(name.removeprefix("DT_"))
