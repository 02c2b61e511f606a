"""CANN's own op types that are accepted beside the built-in operators, each with the attributes of its prototype."""

import math
import operator
from collections.abc import Callable
from typing import Annotated, Any, Literal

import opwright as ow
from opwright import dtypes, ops
from opwright.chips.data_types import BY_NUMBER
from opwright.dtypes import ALL
from opwright.graph import activations, formulas, onnx_ops
from opwright.graph.formulas import Reduction
from opwright.graph.rules import NUMBERS, Ints, Rule
from opwright.language.tensor import Tensor


def _cast(x: Tensor, *, dst_type: Annotated[str, BY_NUMBER]) -> Tensor:
    return x.astype(dst_type)


def _log(x: Tensor, *, base: float = -1.0, scale: float = 1.0, shift: float = 0.0) -> Tensor:
    argument = x if (scale, shift) == (1, 0) else scale * x + shift
    if base == 2:
        return ow.log2(argument)
    return ow.log(argument) / math.log(base) if base > 0 else ow.log(argument)


def _with_number(combine: Callable[[Any, Any], Tensor]) -> Rule:
    def node(x: Tensor, *, value: float) -> Tensor:
        return combine(x, value)

    return Rule(node, NUMBERS)


def _round(x: Tensor, *, decimals: Literal[0] = 0) -> Tensor:
    return ow.round(x)


def _leaky_relu(x: Tensor, *, negative_slope: float = 0.0) -> Tensor:
    return activations.leaky_relu(x, alpha=negative_slope)


def _masked_scale(x: Tensor, mask: Tensor, *, value: float) -> Any:
    return ops.masked_scale(x, mask, scale=value)


def _dynamic_quant(x: Tensor, *, dst_type: Literal[2] = 2) -> Any:
    return ops.dynamic_quant(x)


def _softmax(formula: Callable[[Tensor, Ints, bool], Tensor]) -> Rule:
    def node(x: Tensor, *, axes: Ints = (-1,), half_to_float: int = 0, empty: bool) -> Tensor:
        return formula(x.astype(ow.float32) if half_to_float else x, axes, empty)

    return Rule(node)


def _reductions(name: str, reduction: Reduction) -> dict[str, Rule]:
    """The op type that has its axes as an input, and the one that ends in D, which has them as an attribute."""

    def by_input(x: Tensor, *, axes: Ints, keep_dims: int = 0, noop_with_empty_axes: int = 1, empty: bool) -> Tensor:
        return formulas.reduced(reduction, x, axes, keep_dims, noop_with_empty_axes, empty)

    def fixed(x: Tensor, *, axes: Ints, keep_dims: int = 0, noop_with_empty_axes: int = 0, empty: bool) -> Tensor:
        return formulas.reduced(reduction, x, axes, keep_dims, noop_with_empty_axes, empty)

    return {name: Rule(by_input, NUMBERS, settings={1: "axes"}), f"{name}D": Rule(fixed, NUMBERS)}


_AS_IN_ONNX = """Abs Acos Acosh Add Asinh Atan Atanh Ceil Cos Cosh Div Equal Erf Expm1 Floor Greater Identity Less Log1p
Mul Neg Pow Reciprocal Relu Sign Sin Softplus Sqrt Sub Tan Tanh"""
_ONNX_CALLS_IT = {
    "AddN": "Sum",
    "AddV2": "Add",
    "ClipByValue": "Clip",
    "GeluV2": "Gelu",
    "GreaterEqual": "GreaterOrEqual",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "Minimum": "Min",
    "ReadVariableOp": "Identity",
    "SelectV2": "Where",
}

RULES: dict[str, Rule] = {
    **{name: onnx_ops.RULES[name] for name in _AS_IN_ONNX.split()},
    **{name: onnx_ops.RULES[other] for name, other in _ONNX_CALLS_IT.items()},
    "Cast": Rule(_cast, ALL),
    "RealDiv": Rule(formulas.divide),
    "FloorDiv": Rule(operator.floordiv, NUMBERS),
    "FloorMod": Rule(operator.mod, NUMBERS),
    "NotEqual": Rule(operator.ne, ALL),
    "Adds": _with_number(formulas.plus_number),
    "Muls": _with_number(formulas.times_number),
    "Log": Rule(_log),
    "Round": Rule(_round, NUMBERS),
    "Rsqrt": Rule(ow.rsqrt),
    "Square": Rule(lambda x: x * x, NUMBERS),
    "SquaredDifference": Rule(lambda a, b: (a - b) * (a - b), NUMBERS),
    "Relu6": Rule(lambda x: activations.saturated(x, 0, 6), NUMBERS),
    "LeakyRelu": Rule(_leaky_relu),
    "SoftmaxV2": _softmax(formulas.softmax),
    "LogSoftmaxV2": _softmax(formulas.log_softmax),
    **_reductions("ReduceSum", formulas.total),
    **_reductions("ReduceMean", formulas.mean),
    **_reductions("ReduceMax", formulas.largest),
    **_reductions("ReduceMin", formulas.smallest),
    # The vendor's nodes of these op types differ from the built-in operators in their attributes.
    "Gelu": Rule(lambda x: ops.gelu(x, approximate="tanh")),
    "MaskedScale": Rule(_masked_scale, (ow.float32, *dtypes.HALVES), apart={1: ALL}),
    "DynamicQuant": Rule(_dynamic_quant, (ow.float32, *dtypes.HALVES)),
}
