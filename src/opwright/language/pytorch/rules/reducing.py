"""The reductions and scans."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from opwright import dtypes
from opwright.language import composed, indices, reductions, scans, statistics
from opwright.language.creation import full
from opwright.language.functions import exp, where
from opwright.language.loops import loop
from opwright.language.marks import differentiated_as, stop_gradient
from opwright.language.places import taken
from opwright.language.pytorch.rules.table import RULES, Rule, Step, rule, with_an_axis
from opwright.language.reductions import AxisChoice
from opwright.language.tensor import Tensor
from opwright.language.views import moveaxis, squeeze

Dims = int | Sequence[int] | None


def _axes(dim: Dims) -> AxisChoice:
    """PyTorch's `dim` as our `axis`. An empty list stands for all axes."""
    return dim if dim is None or isinstance(dim, int) else tuple(dim) or None


def _in_result_dtype(step: Step, x: Tensor) -> Tensor:
    return with_an_axis(x if x.dtype == step.dtype else x.astype(step.dtype))


def _promoting(function: Callable[..., Tensor]) -> Rule:
    def reduced(step: Step, x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: object = None) -> Tensor:
        return function(_in_result_dtype(step, x), _axes(dim), keepdims=keepdim)

    return reduced


def _plain(function: Callable[..., Tensor]) -> Rule:
    return lambda step, x, dim=None, keepdim=False: function(with_an_axis(x), _axes(dim), keepdims=keepdim)


def _truth(function: Callable[..., Tensor]) -> Rule:
    """The rule for `any` or `all`, for which an empty list of axes stands for none."""
    return lambda step, x, dim=None, keepdim=False: x != 0 if dim == [] else _plain(function)(step, x, dim, keepdim)


def _with_indices(extreme: Callable[..., Tensor], first: Callable[..., Tensor]) -> Rule:
    def both(step: Step, x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
        x = with_an_axis(x)
        chosen = taken(x, indices.along_axis(x, first(x, dim, True), dim, "clip"))
        values = differentiated_as(extreme(x, dim, keepdim), chosen if keepdim else squeeze(chosen, dim))
        return values, first(x, dim, keepdim)

    return both


def _scanning(function: Callable[..., Tensor]) -> Rule:
    return lambda step, x, dim, dtype=None: function(_in_result_dtype(step, x), dim)


def _running(op: str) -> Rule:
    return lambda step, x, dim: scans.running_extreme(op, with_an_axis(x), dim % max(x.ndim, 1))


RULES.update(
    {
        "sum": _promoting(reductions.sum),
        "mean": _promoting(reductions.mean),
        "prod": _promoting(scans.prod),
        "logsumexp": _promoting(statistics.logsumexp),
        "amax": _plain(reductions.max),
        "amin": _plain(reductions.min),
        "max.default": _plain(reductions.max),
        "min.default": _plain(reductions.min),
        "argmax": _plain(reductions.argmax),
        "argmin": _plain(reductions.argmin),
        "any": _truth(statistics.any),
        "all": _truth(statistics.all),
        "max.dim": _with_indices(reductions.max, reductions.argmax),
        "min.dim": _with_indices(reductions.min, reductions.argmin),
        "cumsum": _scanning(scans.cumsum),
        "cumprod": _scanning(scans.cumprod),
        "cummax": _running("maximum"),
        "cummin": _running("minimum"),
    }
)


@rule("logcumsumexp")
def _logcumsumexp(step: Step, x: Tensor, dim: int) -> Tensor:
    """A loop, since no one shift would keep all the exponentials of a row in range."""

    def turn(total: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        total = composed.logaddexp(total, item)
        return total, total

    items = moveaxis(with_an_axis(x).astype(dtypes.widened(x.dtype)), dim, 0)
    return moveaxis(loop(turn, full(items.shape[1:], -math.inf, items.dtype), items)[1], 0, dim)


def _spread(function: Callable[..., Tensor], *, with_mean: bool) -> Rule:
    def spread(step: Step, x: Tensor, dim: Dims = None, correction: Any = None, keepdim: bool = False) -> Any:
        found = function(x, _axes(dim), ddof=1 if correction is None else correction, keepdims=keepdim)
        return (found, reductions.mean(x, _axes(dim), keepdim)) if with_mean else found

    return spread


for _name, _function in ("var", statistics.var), ("std", statistics.std):
    RULES[f"{_name}.correction"] = _spread(_function, with_mean=False)
    RULES[f"{_name}_mean.correction"] = _spread(_function, with_mean=True)


@rule("linalg_vector_norm")
def _norm(step: Step, x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, dtype: object = None) -> Any:
    size = abs(step.promoted(x))
    axes = _axes(dim)
    if ord == 2:
        return statistics.norm(step.promoted(x), None, axes, keepdim)
    if math.isinf(ord):
        return (reductions.max if ord > 0 else reductions.min)(size, axes, keepdim)
    if ord in (0, 1):
        return reductions.sum(size if ord else size != 0, axes, keepdim)
    total = reductions.sum(differentiated_as(size**ord, where(size == 0, 0, size**ord)), axes, keepdim)
    return differentiated_as(total ** (1 / ord), where(total == 0, 0, total ** (1 / ord)))


def _shifted(x: Tensor, dim: int) -> Tensor:
    """`x` less the largest element of each row."""
    return x - stop_gradient(reductions.max(x, dim, True))


@rule("softmax.int", "_softmax")
def _softmax(step: Step, x: Tensor, dim: int, *dtype: object) -> Tensor:
    e = exp(_shifted(step.promoted(x), dim))
    return e * (1 / reductions.sum(e, dim, True))


@rule("log_softmax.int", "_log_softmax")
def _log_softmax(step: Step, x: Tensor, dim: int, *dtype: object) -> Tensor:
    below = _shifted(step.promoted(x), dim)
    return below - statistics.logsumexp_of_shifted(below, dim, True)


def safe_softmax(x: Tensor, dim: int) -> Tensor:
    """A softmax in which a row that is all -inf gives zeros."""
    top = stop_gradient(reductions.max(x, dim, True))
    e = exp(x - where(top == -math.inf, 0, top))
    total = reductions.sum(e, dim, True)
    return e * (1 / where(total == 0, 1, total))


rule("_safe_softmax")(lambda step, x, dim, dtype=None: safe_softmax(step.promoted(x), dim))
