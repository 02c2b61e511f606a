"""ONNX models."""

import contextlib
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf import json_format, message, text_format

from opwright.errors import ArgumentError, listing
from opwright.graph.model import ONNX_DOMAIN, ONNX_DTYPES, Length, Model, Node, TensorType, lengths

_OWN_DOMAIN = ("", ONNX_DOMAIN)
_FORMS = {"protobuf": "binary ONNX", "textproto": "protobuf text", "json": "ONNX in JSON", "onnxtxt": "ONNX's own text"}
_LISTED = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}
_CONSTANT_KINDS = ("value", *_LISTED, "sparse_value", "value_string", "value_strings")

PARSE_ERRORS = (message.Error, text_format.Error, json_format.Error, onnx.parser.ParseError, RecursionError, ValueError)


def parse(content: bytes | str, form: str) -> onnx.ModelProto:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The onnxtxt format is experimental")
            return onnx.load_model_from_string(content, form)
    except PARSE_ERRORS as error:
        raise unreadable(_FORMS[form], error) from None


def unreadable(form: str, error: Exception) -> ArgumentError:
    cause = " ".join(str(error).split())
    cause = cause if len(cause) < 240 else f"{cause[:120]} ... {cause[-120:]}"
    return ArgumentError(f"it is truncated or damaged, or is no graph. Read as {form}: {cause}")


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    """A node's attributes, with strings left as bytes. Each is read by its type, since a 0 may have no field."""
    if untyped := [a.name for a in node.attribute if not a.type or a.ref_attr_name]:
        raise ArgumentError(f"node {node.name!r} ({node.op_type}): the attribute {untyped[0]} has no type. Add it.")
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def decoded(attributes: dict[str, Any]) -> dict[str, Any]:
    def text(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(text, value))
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return {name: text(value) for name, value in attributes.items()}


def model_of(proto: onnx.ModelProto, folder: Path) -> Model:
    opsets = [entry.version for entry in proto.opset_import if entry.domain in _OWN_DOMAIN and entry.version > 0]
    is_standard = any(node.domain in _OWN_DOMAIN for node in proto.graph.node)
    if not proto.graph.output or not proto.opset_import or (is_standard and not opsets):
        lacking = "opset" if proto.graph.output else "graph with an output"
        raise ArgumentError(f"it has no {lacking}, so it may be truncated. Copy or export it again.")
    model = Model(outputs={output.name: output.name for output in proto.graph.output})
    for tensor in proto.graph.initializer:
        _add_constant(model, tensor.name, tensor, folder)
    for value in proto.graph.input:
        _add_input(model, value)
    model.problems += [f"{s.values.name!r} is a sparse tensor. Make it dense." for s in proto.graph.sparse_initializer]
    for node in proto.graph.node:
        name = node.name or next(filter(None, node.output), "")
        attributes = attributes_of(node)
        domain = node.domain or ONNX_DOMAIN
        opset = opsets[0] if domain == ONNX_DOMAIN else None
        read = Node(name, node.op_type, (*node.input,), (*node.output,), decoded(attributes), opset, domain=domain)
        if node.op_type == "Constant" and domain == ONNX_DOMAIN and len(node.output) == 1:
            _add_constant_node(model, read, node.output[0], folder)
        else:
            model.nodes.append(replace(read, attributes={k: _as_array(v) for k, v in read.attributes.items()}))
    return model


def _as_array(attribute: Any) -> Any:
    """A tensor attribute as an array. One that cannot be read stays as it is, for its node to refuse."""
    if isinstance(attribute, onnx.TensorProto) and not attribute.external_data:
        with contextlib.suppress(ValueError, TypeError, KeyError):
            return onnx.numpy_helper.to_array(attribute)
    return attribute


def _add_constant_node(model: Model, node: Node, name: str, folder: Path) -> None:
    kinds = list(node.attributes)
    if len(kinds) != 1 or kinds[0] not in _CONSTANT_KINDS:
        has = listing([repr(kind) for kind in kinds], "and") or "no attribute"
        takes = listing(["value", *_LISTED])
        model.problems.append(f"{node}: it has {has}, but takes one of {takes}.")
        return
    ((kind, content),) = node.attributes.items()
    if kind in _LISTED and np.asarray(content).dtype.kind in "if":
        content = onnx.numpy_helper.from_array(np.array(content, _LISTED[kind]))
    _add_constant(model, name, content, folder)


def _add_input(model: Model, value: onnx.ValueInfoProto) -> None:
    tensor = value.type.tensor_type
    form = value.type.WhichOneof("value")
    if form not in ("tensor_type", None):
        model.problems.append(f"the input {value.name!r} is of {form}, and only tensors are supported.")
    elif tensor.elem_type:
        _check_dtype(model, value.name, tensor.elem_type)
    shape = lengths(map(_length, tensor.shape.dim)) if tensor.HasField("shape") else None
    model.inputs[value.name] = TensorType(ONNX_DTYPES.get(tensor.elem_type), shape)


def _length(dim: Any) -> Length:
    return dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None


def _add_constant(model: Model, name: str, tensor: object, folder: Path) -> None:
    if name in model.constants:
        model.problems.append(f"two constants are named {name!r}. Rename one of them.")
    elif not isinstance(tensor, onnx.TensorProto):
        model.problems.append(f"the constant {name!r} is not a dense tensor of numbers, so it is not supported.")
    elif _check_dtype(model, name, tensor.data_type):
        model.data_files += [folder / entry.value for entry in tensor.external_data if entry.key == "location"]
        try:
            model.constants[name] = onnx.numpy_helper.to_array(tensor, str(folder))  # it keeps within the folder
        except (onnx.checker.ValidationError, OSError, ValueError) as error:
            model.problems.append(f"the data of {name!r} is missing or truncated: {error}")


def _check_dtype(model: Model, name: str, code: int) -> bool:
    if code not in ONNX_DTYPES:
        known = onnx.TensorProto.DataType
        spelt = known.Name(code).lower() if code in known.values() else f"of the dtype {code}"
        model.problems.append(f"{name!r} is {spelt}, which is not supported.")
    return code in ONNX_DTYPES
