"""Matrix products, normalisations, attention, losses and recurrent layers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from opwright import dtypes
from opwright.language import arranging, indices, reductions, statistics
from opwright.language.creation import arange
from opwright.language.functions import isinf, rsqrt, sigmoid, sqrt, tanh, where
from opwright.language.loops import loop
from opwright.language.marks import stop_gradient
from opwright.language.places import taken
from opwright.language.products import einsum, matmul
from opwright.language.pytorch.rules.reducing import safe_softmax
from opwright.language.pytorch.rules.table import RULES, Rule, Step, rule
from opwright.language.tensor import Tensor
from opwright.language.trace import mistake
from opwright.language.views import expand_dims, reshape, squeeze, swapaxes

State = tuple[Tensor, ...]


@rule("matmul", "mm", "bmm", "mv", "dot", "vdot", "_int_mm")
def _matmul(step: Step, a: Tensor, b: Tensor, *dtype: object) -> Tensor:
    return matmul(step.promoted(a), step.promoted(b))


@rule("linear")
def _linear(step: Step | None, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = matmul(x, swapaxes(weight, 0, -1))
    return product if bias is None else product + bias


@rule("addmm", "addmv", "baddbmm", "addbmm")
def _addmm(step: Step, x: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    product = matmul(a, b) if step.result.ndim == min(a.ndim, b.ndim) else einsum("bik,bkj->ij", a, b)
    scaled = product if alpha == 1 else product * alpha
    return scaled if beta == 0 else scaled + (x if beta == 1 else x * beta)


@rule("bilinear")
def _bilinear(step: Step, a: Tensor, b: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _affine(einsum("...i,oij,...j->...o", a, weight, b), None, bias)


@rule("einsum")
def _einsum(step: Step, equation: str, tensors: Sequence[Tensor], path: object = None) -> Tensor:
    return einsum(equation, *map(step.promoted, tensors))


def _normalised(x: Tensor, axes: tuple[int, ...], eps: Any) -> Tensor:
    centred = x - reductions.mean(x, axes, True)
    return centred * rsqrt(reductions.mean(centred * centred, axes, True) + eps)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias


@rule("layer_norm")
def _layer_norm(
    step: Step, x: Tensor, shape: Sequence[Any], weight: Any = None, bias: Any = None, eps: Any = 1e-5, *cudnn: bool
) -> Tensor:
    return _affine(_normalised(x, tuple(range(-len(shape), 0)), eps), weight, bias)


@rule("rms_norm")
def _rms_norm(step: Step, x: Tensor, shape: Sequence[Any], weight: Any = None, eps: Any = None) -> Tensor:
    least = float(dtypes.finfo(dtypes.widened(step.dtype)).eps) if eps is None else eps
    return _affine(x * rsqrt(reductions.mean(x * x, tuple(range(-len(shape), 0)), True) + least), weight, None)


@rule("group_norm")
def _group_norm(
    step: Step, x: Tensor, groups: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5, *cudnn: bool
) -> Tensor:
    each = [groups, x.shape[1] // groups]
    grouped = reshape(x, [x.shape[0], *each, math.prod(x.shape[2:])])
    weight, bias = (None if part is None else reshape(part, [*each, 1]) for part in (weight, bias))
    mean = reductions.mean(grouped, (-2, -1), True)
    scale = _affine(rsqrt(reductions.mean((grouped - mean) * (grouped - mean), (-2, -1), True) + eps), weight, None)
    is_infinite = isinf(scale)  # PyTorch scales the mean by itself, which differs only then
    shift = _affine(where(is_infinite, -mean * scale, 0), None, bias)
    return reshape((grouped - where(is_infinite, 0, mean)) * scale + shift, x.shape)


@rule("native_group_norm")
def _group_norm_and_statistics(
    step: Step, x: Tensor, weight: Any, bias: Any, batch: Any, channels: Any, places: Any, groups: Any, eps: Any
) -> list[Tensor]:
    rows = reshape(x, [batch, groups, channels // groups * places])
    statistics_of_rows = reductions.mean(rows, -1), rsqrt(statistics.var(rows, -1) + eps)
    return [_group_norm(step, x, groups, weight, bias, eps), *statistics_of_rows]


@rule("_cdist_forward")
def _distances(step: Step, a: Tensor, b: Tensor, order: float, mode: object) -> Any:
    return RULES["linalg_vector_norm"](step, expand_dims(a, -2) - expand_dims(b, -3), order, -1)


@rule("scaled_dot_product_attention")
def _attention(
    step: Step,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Tensor:
    if dropout_p:
        raise mistake("dropout is random, and an operator is not.", "Pass dropout_p=0.")
    if enable_gqa:
        key, value = (arranging.repeat(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = matmul(query, swapaxes(key, -1, -2)) * (1 / sqrt(query.shape[-1]) if scale is None else scale)
    if is_causal:
        scores = where(arange(key.shape[-2]) <= arange(query.shape[-2])[:, None], scores, -math.inf)
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype == dtypes.bool_ else scores + mask
    return matmul(safe_softmax(scores, -1), value)


@rule("cross_entropy_loss")
def _cross_entropy(
    step: Step,
    x: Tensor,
    target: Tensor,
    weight: Any = None,
    reduction: int = 1,
    ignore_index: Any = -100,
    smoothing: float = 0.0,
) -> Any:
    """Labels need only their own logarithms. `reduction` is 1 for the mean and 2 for the sum.

    With no reduction, PyTorch's tensors without data get the wrong shape from this operator, but not from its parts.
    """
    if target.dtype in dtypes.FLOATS or smoothing or x.ndim < 2 or not reduction:
        return NotImplemented
    counts = target != ignore_index
    label = where(counts, target, 0)
    top = stop_gradient(reductions.max(x, 1, True))
    chosen = taken(x, indices.along_axis(x, expand_dims(label, 1), 1, "strict"))
    losses = squeeze(statistics.logsumexp_of_shifted(x - top, 1, True) - (chosen - top), 1)
    weights = counts.astype(x.dtype) if weight is None else where(counts, indices.take(weight, label, mode="clip"), 0)
    total = reductions.sum(where(counts, losses * weights, 0))
    return total / reductions.sum(weights) if reduction == 1 else total


def _gru_cell(state: State, inputs: Tensor, hidden: Tensor) -> State:
    ir, iz, i = arranging.split(inputs, 3, -1)
    hr, hz, h = arranging.split(hidden, 3, -1)
    new = tanh(i + sigmoid(ir + hr) * h)
    return (new + sigmoid(iz + hz) * (state[0] - new),)


def _lstm_cell(state: State, inputs: Tensor, hidden: Tensor) -> State:
    enter, forget, new, leave = arranging.split(inputs + hidden, 4, -1)
    cell = sigmoid(forget) * state[1] + sigmoid(enter) * tanh(new)
    return sigmoid(leave) * tanh(cell), cell


def _recurrent(cell: Callable[[State, Tensor, Tensor], State]) -> Rule:
    def layer(
        x: Tensor, first: State, weights: Sequence[Tensor], has_biases: bool, reverse: bool
    ) -> tuple[State, Tensor]:
        biases = weights[2:4] if has_biases else (None, None)
        projections = weights[4 if has_biases else 2 :]

        def turn(state: State, inputs: Tensor) -> tuple[State, Tensor]:
            h, *others = cell(state, inputs, _linear(None, state[0], weights[1], biases[1]))
            h = _linear(None, h, *projections) if projections else h
            return (h, *others), h

        return loop(turn, first, _linear(None, x, weights[0], biases[0]), reverse=reverse)

    def network(
        step: Step,
        x: Tensor,
        firsts: Any,
        weights: Sequence[Tensor],
        has_biases: bool,
        layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> list[Tensor]:
        if dropout and train:
            raise mistake("dropout is random, and an operator is not.", "Call .eval() on the module.")
        directions = 2 if bidirectional else 1
        firsts = firsts if isinstance(firsts, list) else [firsts]
        each = len(weights) // (layers * directions)
        x = swapaxes(x, 0, 1) if batch_first else x
        lasts = []
        for level in range(layers):
            outputs = []
            for place in range(level * directions, (level + 1) * directions):
                own = weights[place * each : (place + 1) * each]
                last, y = layer(x, tuple(first[place] for first in firsts), own, has_biases, bool(place % directions))
                lasts.append(last)
                outputs.append(y)
            x = arranging.concatenate(outputs, -1) if bidirectional else outputs[0]
        y = swapaxes(x, 0, 1) if batch_first else x
        return [y, *(arranging.stack(parts) for parts in zip(*lasts, strict=True))]

    return network


RULES["gru.input"], RULES["lstm.input"] = _recurrent(_gru_cell), _recurrent(_lstm_cell)
RULES["rnn_tanh.input"] = _recurrent(lambda state, inputs, hidden: (tanh(inputs + hidden),))
RULES["rnn_relu.input"] = _recurrent(lambda state, inputs, hidden: (where(inputs + hidden <= 0, 0, inputs + hidden),))
