"""Reads a graph's file. Its content says which format it has, since both of GE's dumps are often renamed to .txt."""

import importlib.util
import os
import re
from collections.abc import Iterable
from pathlib import Path

from opwright.errors import ArgumentError, ArgumentTypeError, OpwrightError, brief
from opwright.graph.graph import Graph
from opwright.graph.model import MOST_NODES, Model
from opwright.language.operator import Operator

_LARGEST_FILE = 2**31 - 1  # protobuf's own limit
_IR_VERSION = b"\x08"  # the tag of the field with which a binary ONNX model begins
_GE_GRAPH = re.compile(r"\bop\s*:?\s*\{")
_ONNX_GRAPH = re.compile(r"\b(op_type|ir_version|opset_import)\b")


def load(path: str | os.PathLike[str], operators: Iterable[Operator] = (), *, fuse: bool = True) -> Graph:
    """The graph in an ONNX file, binary or text, or in one of GE's ge_onnx and ge_proto dumps.

    `operators` and `fuse` are as for `Graph`.
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"path is {brief(path)}. Pass the path of a file. Write a model to one with onnx.save.")
    if importlib.util.find_spec("onnx") is None:
        raise ArgumentError("reading a graph needs the onnx package. Install opwright[onnx].")
    graph = Graph(operators, fuse=fuse)
    try:
        model = _read(Path(path).expanduser())
        if len(model.nodes) > MOST_NODES:
            raise ArgumentError(f"it has {len(model.nodes):,} nodes, and the limit is {MOST_NODES:,}. Split the graph.")
        return graph._adopt(model)
    except OpwrightError as error:
        raise type(error)(f"{path}: {error}") from None


def _read(path: Path) -> Model:
    from opwright.graph import ge_dumps, onnx_files  # they import onnx

    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ArgumentError("it is larger than 2 GiB. Save it with its tensors as external data.")
        content = path.read_bytes()
    except OSError as error:
        raise ArgumentError(f"cannot read it: {error.strerror}. Give the path of a graph's file.") from None
    if content.startswith(_IR_VERSION):
        proto = onnx_files.parse(content, "protobuf")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ArgumentError("it is neither a binary ONNX model nor UTF-8 text. Save it as one of those.") from None
        first = re.sub(r"(?m)^\s*#.*", "", text[:65536]).lstrip()[:1]
        if not first:
            raise ArgumentError("it is empty. Copy or export it again.")
        if first not in "<{" and _is_ge_proto(text):
            return ge_dumps.from_ge_proto(text)
        proto = onnx_files.parse(text, {"<": "onnxtxt", "{": "json"}.get(first, "textproto"))
    return ge_dumps.from_ge_onnx(proto) if ge_dumps.is_ge_onnx(proto) else onnx_files.model_of(proto, path.parent)


def _is_ge_proto(text: str) -> bool:
    """Whether text is a ge_proto dump. The first field decides, since a string further on may hold anything."""
    ge = _GE_GRAPH.search(text)
    return ge is not None and not _ONNX_GRAPH.search(text, 0, ge.start())
