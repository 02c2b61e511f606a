"""A graph as a file or a user states it, before its nodes are matched or put in order. Values go by their names."""

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from opwright import dtypes
from opwright.dtypes import Array, DType

Length: TypeAlias = int | str | None  # a name, or None, stands for one that is not known
Lengths: TypeAlias = tuple[Length, ...] | None  # None if even the rank is not known

MOST_NODES = 1_000_000

ONNX_DOMAIN = "ai.onnx"
CANN_DOMAINS = ("cann", "npu")  # the first is also that of a dump's nodes, and the vendor's ONNX plugins use the second

ONNX_DTYPES = {
    1: dtypes.float32,
    2: dtypes.uint8,
    3: dtypes.int8,
    4: dtypes.uint16,
    5: dtypes.int16,
    6: dtypes.int32,
    7: dtypes.int64,
    9: dtypes.bool_,
    10: dtypes.float16,
    11: dtypes.float64,
    12: dtypes.uint32,
    13: dtypes.uint64,
    16: dtypes.bfloat16,
}


@dataclass(frozen=True)
class TensorType:
    """What is known of a tensor. None stands for an unknown dtype, rank or length, and a string names a length."""

    dtype: DType | None
    shape: Lengths

    def admits(self, dims: tuple[int, ...]) -> bool:
        if self.shape is None:
            return True
        pairs = zip(self.shape, dims, strict=False)
        return len(dims) == len(self.shape) and all(want == n for want, n in pairs if isinstance(want, int))

    def __str__(self) -> str:
        return f"{self.dtype.name if self.dtype is not None else '?'}{shown(self.shape)}"


class Dropped(enum.Enum):
    """The attributes that a node's file may have lost, and how."""

    STRINGS = "a ge_onnx dump keeps string attributes only at DUMP_GE_GRAPH=1"
    ALL = "a dump made with DUMP_GE_GRAPH=3 has no attributes"


@dataclass(frozen=True)
class Node:
    name: str
    op_type: str
    inputs: tuple[str, ...]  # "" for one that is left out
    outputs: tuple[str, ...] | None  # "" for one that is not used. None has each named by `port_name`.
    attributes: Mapping[str, Any]
    opset: int | None = None  # if it is in ONNX's own domain
    after: tuple[str, ...] = ()  # the nodes that must run first
    dropped: Dropped | None = None
    domain: str = ONNX_DOMAIN  # which says what its op type means
    is_dumped: bool = False  # by GE, whose bookkeeping is then among its attributes

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.op_type})"


@dataclass
class Model:
    inputs: dict[str, TensorType] = field(default_factory=dict)  # one that is also a constant may be left out
    constants: dict[str, Array] = field(default_factory=dict)
    variables: dict[str, TensorType] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    # For each node that computes nothing, the nodes that it follows. Its own successors must follow those too.
    waypoints: dict[str, tuple[str, ...]] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)  # from the name of each to its value
    problems: list[str] = field(default_factory=list)  # which the reader met, to be told with the unsupported nodes
    data_files: list[Path] = field(default_factory=list)  # those beside its own file, from which constants were read


def port_name(node: str, port: int) -> str:
    return f"{node}:{port}" if port else node


def lengths(dims: Iterable[Length]) -> Lengths:
    """A shape from dimensions, also in CANN's spelling, where -1 is an unknown length and [-2] an unknown rank."""
    dims = tuple(dims)
    return None if dims == (-2,) else tuple(None if isinstance(n, int) and n < 0 else n for n in dims)


def is_known(shape: Lengths) -> bool:
    return shape is not None and all(isinstance(length, int) for length in shape)


def shown(shape: Lengths) -> str:
    return "[...]" if shape is None else f"[{', '.join('?' if n is None else str(n) for n in shape)}]"
