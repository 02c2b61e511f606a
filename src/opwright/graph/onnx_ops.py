"""The op types of ONNX's own domain that are accepted, each as ONNX's operator specification defines it."""

import operator
from collections.abc import Callable
from typing import Annotated, Literal

import opwright as ow
from opwright import dtypes, ops
from opwright.dtypes import ALL, FLOATS, INTEGERS
from opwright.graph import activations, formulas, onnx_indices, onnx_layers, onnx_views, onnx_windows
from opwright.graph.formulas import Reduction, fold
from opwright.graph.model import ONNX_DTYPES
from opwright.graph.rules import BOOLS, NUMBERS, Ints, Rule
from opwright.language.statistics import safe_scale
from opwright.language.tensor import Tensor, elementwise

NEWEST_OPSET = 29
# Before opset 7 a node had to ask for broadcasting. One that also has `axis` broadcasts by other rules, and is refused.
RETIRED_ATTRIBUTES = ("broadcast", "consumed_inputs")

_DType = Annotated[str, ONNX_DTYPES]


def _cast(x: Tensor, *, to: _DType) -> Tensor:
    return x.astype(to)


def _mod(a: Tensor, b: Tensor, *, fmod: Literal[0, 1] = 0) -> Tensor:
    return elementwise("fmod", a, b) if fmod else a % b


def _bit_shift(x: Tensor, bits: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    """A shift by each power of two in `bits` in turn, since the language shifts only by constants."""
    shift = operator.lshift if direction == "LEFT" else operator.rshift
    width = 8 * x.dtype.itemsize
    for step in (1 << power for power in range(width.bit_length() - 1)):
        x = ow.where(bits & step != 0, shift(x, step), x)
    return ow.where((bits < 0) | (bits >= width), shift(shift(x, width - 1), 1), x)


def _is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    return ow.isinf(x) & ow.where(x < 0, bool(detect_negative), bool(detect_positive))


def _clip_by_attributes(x: Tensor, *, min: float = -3.402823e38, max: float = 3.402823e38) -> Tensor:
    return ow.clip(x, min, max)


def _softmaxes(formula: Callable[[Tensor, Ints, bool], Tensor]) -> tuple[Rule, Rule]:
    """The rule of today, and the one before opset 13, which takes all the axes from `axis` on."""

    def along(x: Tensor, *, axis: int = -1, empty: bool) -> Tensor:
        return formula(x, (axis,), empty)

    def flattened(x: Tensor, *, axis: int = 1, empty: bool) -> Tensor:
        return formula(x, tuple(range(axis, 0)), empty)

    return Rule(along), Rule(flattened, from_end=True)


def _layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: _DType = "float32",
    empty: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    y, mean, inverse = formulas.standardised(x, tuple(range(axis, 0)), epsilon, empty)
    return y * scale if bias is None else y * scale + bias, mean.astype(stash_type), inverse.astype(stash_type)


def _rms_norm(x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, empty: bool) -> Tensor:
    axes = tuple(range(axis, 0))
    factor = safe_scale(ow.maximum(formulas.largest(abs(x), axes, True, empty), ow.sqrt(abs(epsilon))))
    return (formulas.rms_normalised(x * factor, axes, epsilon, factor)[0] * scale).astype(scale.dtype)


def _reduce(reduction: Reduction, takes: tuple[dtypes.DType, ...] = NUMBERS) -> Rule:
    def node(x: Tensor, *, axes: Ints = (), keepdims: int = 1, noop_with_empty_axes: int = 0, empty: bool) -> Tensor:
        return formulas.reduced(reduction, x, axes, keepdims, noop_with_empty_axes, empty)

    return Rule(node, takes, settings={1: "axes"})


def _index(first: Callable[..., Tensor], extreme: Callable[..., Tensor]) -> Rule:
    def node(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        if select_last_index:
            return formulas.last_index(x, extreme(x, axis, keepdims=True), axis, bool(keepdims))
        return first(x, axis, bool(keepdims))

    return Rule(node, NUMBERS)


_SOFTMAX, _OLD_SOFTMAX = _softmaxes(formulas.softmax)
_LOG_SOFTMAX, _OLD_LOG_SOFTMAX = _softmaxes(formulas.log_softmax)
_CAST = Rule(_cast, ALL, ignores=("saturate", "round_mode"))  # those are about 8-bit floats
_SAME_NAME = """Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p Reciprocal Round Sigmoid
Sin Sinh Sqrt Tan Tanh"""

RULES: dict[str, Rule] = {
    **{name: Rule(getattr(ow, name.lower())) for name in _SAME_NAME.split()},
    "Abs": Rule(ow.abs, NUMBERS),
    "Neg": Rule(operator.neg, NUMBERS),
    "Sign": Rule(ow.sign, NUMBERS),
    "Add": Rule(operator.add, NUMBERS),
    "Sub": Rule(operator.sub, NUMBERS),
    "Mul": Rule(operator.mul, NUMBERS),
    "Div": Rule(formulas.divide, NUMBERS),
    "Mod": Rule(_mod, NUMBERS),
    "Pow": Rule(formulas.power, NUMBERS, apart={1: NUMBERS}),
    "Sum": Rule(formulas.added, NUMBERS),
    "Max": Rule(fold(ow.maximum), NUMBERS),
    "Min": Rule(fold(ow.minimum), NUMBERS),
    "Mean": Rule(formulas.average),
    "Equal": Rule(operator.eq, ALL),
    "Less": Rule(operator.lt, NUMBERS),
    "LessOrEqual": Rule(operator.le, NUMBERS),
    "Greater": Rule(operator.gt, NUMBERS),
    "GreaterOrEqual": Rule(operator.ge, NUMBERS),
    "IsNaN": Rule(ow.isnan),
    "IsInf": Rule(_is_inf),
    "Not": Rule(operator.invert, BOOLS),
    "And": Rule(operator.and_, BOOLS),
    "Or": Rule(operator.or_, BOOLS),
    "Xor": Rule(operator.xor, BOOLS),
    "BitwiseNot": Rule(operator.invert, INTEGERS),
    "BitwiseAnd": Rule(operator.and_, INTEGERS),
    "BitwiseOr": Rule(operator.or_, INTEGERS),
    "BitwiseXor": Rule(operator.xor, INTEGERS),
    "BitShift": Rule(_bit_shift, INTEGERS),
    "Where": Rule(ow.where, ALL, apart={0: BOOLS}),
    "Clip": Rule(ow.clip, NUMBERS),
    "Identity": Rule(operator.pos, ALL),
    "Cast": _CAST,
    "CastLike": Rule(_cast, ALL, settings={1: "to"}, ignores=_CAST.ignores),
    "Relu": Rule(activations.relu, NUMBERS),
    "LeakyRelu": Rule(activations.leaky_relu),
    "PRelu": Rule(activations.parametric_relu, NUMBERS),
    "ThresholdedRelu": Rule(activations.thresholded_relu),
    "Elu": Rule(activations.elu),
    "Celu": Rule(activations.celu),
    "Selu": Rule(activations.selu),
    "Gelu": Rule(activations.gelu),
    "HardSigmoid": Rule(activations.hard_sigmoid),
    "HardSwish": Rule(activations.hard_swish),
    "Mish": Rule(lambda x: ops.mish(x)),
    "Shrink": Rule(activations.shrink, NUMBERS),
    "Softplus": Rule(activations.softplus),
    "Softsign": Rule(activations.softsign),
    "Swish": Rule(activations.swish),
    "SwiGLU": Rule(activations.swi_glu),
    "Softmax": _SOFTMAX,
    "LogSoftmax": _LOG_SOFTMAX,
    "LayerNormalization": Rule(_layer_norm, from_end=True),
    "RMSNormalization": Rule(_rms_norm, apart={1: FLOATS}, from_end=True, ignores=("stash_type",)),
    "ReduceSum": _reduce(formulas.total),
    "ReduceMean": _reduce(formulas.mean),
    "ReduceMax": _reduce(formulas.largest, ALL),
    "ReduceMin": _reduce(formulas.smallest, ALL),
    "ReduceL1": _reduce(lambda x, axes, keepdims, _: ow.sum(abs(x), axes, keepdims)),
    "ReduceL2": _reduce(formulas.norm),
    "ReduceSumSquare": _reduce(lambda x, axes, keepdims, _: ow.sum(x * x, axes, keepdims)),
    "ReduceLogSum": _reduce(formulas.log_sum, FLOATS),
    "ReduceLogSumExp": _reduce(formulas.log_sum_exp, FLOATS),
    "ArgMax": _index(ow.argmax, ow.max),
    "ArgMin": _index(ow.argmin, ow.min),
    **onnx_views.RULES,
    **onnx_indices.RULES,
    **onnx_windows.RULES,
    **onnx_layers.RULES,
}

# The opset that changed an op type's meaning, and the rule until then, if there is one.
_OLDER = {
    "Clip": (11, Rule(_clip_by_attributes)),
    "BatchNormalization": (7, None),
    "Dropout": (7, None),
    "GroupNormalization": (21, None),
    "Hardmax": (13, None),
    "Resize": (11, None),
    "Tile": (6, None),
    "LogSoftmax": (13, _OLD_LOG_SOFTMAX),
    "PRelu": (7, None),
    "Selu": (6, None),
    "Softmax": (13, _OLD_SOFTMAX),
}


def rule(op_type: str, opset: int) -> Rule | None:
    changed, older = _OLDER.get(op_type, (0, None))
    return older if opset < changed else RULES.get(op_type)
