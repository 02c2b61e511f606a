"""ONNX's matrix products, normalisations by channel, quantisation and recurrent layers."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import opwright as ow
from opwright import dtypes
from opwright.dtypes import FLOATS
from opwright.errors import ArgumentError
from opwright.graph import activations, formulas
from opwright.graph.model import ONNX_DTYPES
from opwright.graph.onnx_windows import by_channel
from opwright.graph.rules import BYTES, INDICES, NUMBERS, Rule, Words
from opwright.language.lengths import normalised_axis
from opwright.language.tensor import Tensor, Value

_QUANTISED = (*BYTES, dtypes.int16, dtypes.uint16)
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"Sigmoid": ow.sigmoid, "Tanh": ow.tanh, "Relu": activations.relu}
_Direction = Literal["forward", "reverse", "bidirectional"]


def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    left = ow.swapaxes(a, -1, -2) if transA and a.ndim > 1 else a
    product = left @ ow.transpose(b, (1, 0) if transB else (0, 1))
    scaled = product if alpha == 1 else formulas.times_number(product, alpha)
    return scaled if c is None or beta == 0 else scaled + (c if beta == 1 else formulas.times_number(c, beta))


def _einsum(*operands: Tensor, equation: str) -> Tensor:
    return ow.einsum(equation, *operands)


def _matmul_integer(a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None) -> Tensor:
    """A vector of zero points has one for each row of `a`, or for each column of `b`."""
    by_row = a_zero[:, None] if a_zero is not None and a_zero.ndim == 1 else a_zero
    return formulas.steps_from(by_row, a) @ formulas.steps_from(b_zero, b)


def _batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: Literal[1] = 1,
    training_mode: int = 0,
) -> Any:
    if not training_mode:
        factor = scale * ow.rsqrt(variance + epsilon)
        return ((x - by_channel(mean, x)) * by_channel(factor, x) + by_channel(bias, x)).astype(x.dtype)
    axes = (0, *range(2, x.ndim))
    y = formulas.standardised(x, axes, epsilon, False)[0] * by_channel(scale, x) + by_channel(bias, x)
    pairs = (mean, ow.mean(x, axes)), (variance, ow.var(x, axes))
    return y.astype(x.dtype), *((old * momentum + new * (1 - momentum)).astype(old.dtype) for old, new in pairs)


def _instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5, empty: bool) -> Tensor:
    y = formulas.standardised(x, tuple(range(2, x.ndim)), epsilon, empty)[0]
    return y * by_channel(scale, x) + by_channel(bias, x)


def _group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, empty: bool
) -> Tensor:
    grouped = ow.reshape(x, [x.shape[0], num_groups, x.shape[1] // num_groups, *x.shape[2:]])
    y = formulas.standardised(grouped, tuple(range(2, grouped.ndim)), epsilon, empty)[0]
    return ow.reshape(y, x.shape) * by_channel(scale, x) + by_channel(bias, x)


def _lp_norm(x: Tensor, *, axis: int = -1, p: Literal[1, 2] = 2) -> Tensor:
    norm = ow.norm(x, p, axis, True)
    return ow.where(norm == 0, 0, x / norm)


def _spread(values: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or zero point, shaped for `x`. It is one for all of `x`, or one for each index or block along `axis`."""
    if not values.ndim or (x.ndim < 2 and not block_size):
        return values
    place = normalised_axis(axis, x.ndim)
    if block_size:
        return ow.take(values, ow.arange(x.shape[place]) // block_size, place)
    return ow.expand_dims(values, tuple(range(place + 1 - x.ndim, 0)))


def _saturated(numbers: Tensor, zero: Value, dtype: dtypes.DType) -> Tensor:
    return (ow.round(numbers).astype(ow.float32) + zero).astype(dtype)


def _quantise(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: Literal[0, 2, 3, 4, 5] = 0,
) -> Tensor:
    dtype = zero.dtype if zero is not None else ONNX_DTYPES.get(output_dtype, dtypes.uint8)
    quotient = (x / _spread(scale, x, axis, block_size)).astype(scale.dtype)
    return _saturated(quotient, 0 if zero is None else _spread(zero, x, axis, block_size), dtype)


def _dequantise(x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int = 1, block_size: int = 0) -> Tensor:
    steps = x.astype(ow.int32) - (0 if zero is None else _spread(zero, x, axis, block_size))
    return (steps.astype(ow.float32) * _spread(scale, x, axis, block_size)).astype(scale.dtype)


def _dynamic_quantise(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low = ow.minimum(ow.min(x), 0)
    high = ow.maximum(ow.max(x), 0)
    scale = ow.where(high == low, 1, (high - low) / 255)
    zero = _saturated(-low / scale, 0, dtypes.uint8)
    return _saturated(x / scale, zero, dtypes.uint8), scale, zero


class _Recurrent:
    """What RNN, GRU and LSTM share. A cell takes the last state, the turn's input and the direction's number."""

    def __init__(self, x: Tensor, direction: str, layout: int, names: Words, usual: Words) -> None:
        self._reversals = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
        self._x = ow.swapaxes(x, 0, 1) if layout else x
        self._is_batch_first = bool(layout)
        names = names or usual * len(self._reversals)
        if len(names) < len(usual) * len(self._reversals) or not {*names} <= _ACTIVATIONS.keys():
            raise ArgumentError(f"activations is {names}. Pass {len(usual)} of {[*_ACTIVATIONS]} for each direction.")
        self.functions = [[_ACTIVATIONS[n] for n in names[k * len(usual) :]] for k in range(len(self._reversals))]

    def run(
        self,
        cell: Callable[[tuple[Tensor, ...], Tensor, int], tuple[Tensor, ...]],
        weights: tuple[Tensor, Tensor],
        lengths: Tensor | None,
        firsts: Sequence[Tensor | None],
    ) -> tuple[Tensor, ...]:
        """Every turn's output, and then the last states. A sequence that has ended keeps its state, and gives zeros."""
        x = self._x
        results = []
        for k, reverse in enumerate(self._reversals):

            def turn(state: tuple[Tensor, ...], item: tuple[Tensor, Tensor], k: int = k) -> Any:
                new = cell(state, item[0], k)
                if lengths is None:
                    return new, new[0]
                goes_on = item[1] < lengths[:, None]
                kept = tuple(ow.where(goes_on, *pair) for pair in zip(new, state, strict=True))
                return kept, ow.where(goes_on, new[0], 0)

            zeros = ow.zeros([x.shape[1], weights[1].shape[-1]], x.dtype)
            state = tuple(zeros if first is None else self._of_direction(first, k) for first in firsts)
            last, y = ow.loop(turn, state, (x @ weights[0][k].T, ow.arange(x.shape[0])), reverse=reverse)
            results.append((y, *last))
        outputs, *states = zip(*results, strict=True)
        y = ow.stack(outputs, 1)
        lasts = [ow.stack(parts, int(self._is_batch_first)) for parts in states]
        return ow.transpose(y, (2, 0, 1, 3)) if self._is_batch_first else y, *lasts

    def _of_direction(self, state: Tensor, k: int) -> Tensor:
        return state[:, k] if self._is_batch_first else state[k]


def _biases(b: Tensor | None, k: int) -> Sequence[Any]:
    """The biases of the input and of the state, for direction `k`."""
    return (0, 0) if b is None else ow.split(b[k], 2)


def _rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    *,
    activations: Words = (),
    direction: _Direction = "forward",
    layout: int = 0,
) -> tuple[Tensor, ...]:
    layer = _Recurrent(x, direction, layout, activations, ("Tanh",))

    def cell(state: tuple[Tensor, ...], inputs: Tensor, k: int) -> tuple[Tensor, ...]:
        return (layer.functions[k][0](inputs + state[0] @ r[k].T + sum(_biases(b, k))),)

    return layer.run(cell, (w, r), lengths, [h])


def _gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    *,
    activations: Words = (),
    direction: _Direction = "forward",
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Tensor, ...]:
    layer = _Recurrent(x, direction, layout, activations, ("Sigmoid", "Tanh"))

    def cell(state: tuple[Tensor, ...], inputs: Tensor, k: int) -> tuple[Tensor, ...]:
        f, g, *_ = layer.functions[k]
        input_bias, own_bias = _biases(b, k)
        (old,) = state
        xz, xr, xh = ow.split(inputs + input_bias, 3, -1)
        hz, hr, hh = ow.split(old @ r[k].T + own_bias, 3, -1)
        keep, reset = f(xz + hz), f(xr + hr)
        if linear_before_reset:
            hidden = reset * hh
        else:
            hidden = (reset * old) @ ow.split(r[k], 3)[2].T + (0 if b is None else ow.split(own_bias, 3)[2])
        return ((1 - keep) * g(xh + hidden) + keep * old,)

    return layer.run(cell, (w, r), lengths, [h])


def _lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    activations: Words = (),
    direction: _Direction = "forward",
    input_forget: Literal[0] = 0,
    layout: int = 0,
) -> tuple[Tensor, ...]:
    layer = _Recurrent(x, direction, layout, activations, ("Sigmoid", "Tanh", "Tanh"))

    def cell(state: tuple[Tensor, ...], inputs: Tensor, k: int) -> tuple[Tensor, ...]:
        f, g, squash, *_ = layer.functions[k]
        enter, leave, forget, new = ow.split(inputs + state[0] @ r[k].T + sum(_biases(b, k)), 4, -1)
        if peepholes is not None:
            by_enter, by_leave, by_forget = ow.split(peepholes[k], 3)
            enter = enter + by_enter * state[1]
            forget = forget + by_forget * state[1]
        memory = f(forget) * state[1] + f(enter) * g(new)
        return f(leave if peepholes is None else leave + by_leave * memory) * squash(memory), memory

    return layer.run(cell, (w, r), lengths, [h, c])


def _layer(function: Callable[..., Any], outputs: int) -> Rule:
    return Rule(function, apart={4: INDICES}, ignores=("hidden_size",), gives=(0,) * outputs)


RULES: dict[str, Rule] = {
    "MatMul": Rule(ow.matmul, NUMBERS),
    "Gemm": Rule(_gemm, NUMBERS),
    "Einsum": Rule(_einsum, NUMBERS),
    "MatMulInteger": Rule(_matmul_integer, BYTES, {1: BYTES, 3: BYTES}, gives=(dtypes.int32,)),
    "BatchNormalization": Rule(_batch_norm, apart=dict.fromkeys(range(1, 5), FLOATS), gives=(0, 3, 4)),
    "InstanceNormalization": Rule(_instance_norm),
    "GroupNormalization": Rule(_group_norm, ignores=("stash_type",)),
    "LpNormalization": Rule(_lp_norm),
    "QuantizeLinear": Rule(_quantise, apart={1: FLOATS, 2: _QUANTISED}, ignores=("saturate",), gives=(2,)),
    "DequantizeLinear": Rule(_dequantise, (*_QUANTISED, dtypes.int32), {1: FLOATS}, gives=(1,)),
    "DynamicQuantizeLinear": Rule(_dynamic_quantise, (dtypes.float32,)),
    "RNN": _layer(_rnn, 2),
    "GRU": _layer(_gru, 2),
    "LSTM": _layer(_lstm, 3),
}
