"""What is timed: inputs for an operator, and the same computation as users of other libraries write it."""

import importlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opwright import dtypes, ops
from opwright.dtypes import Array, DType
from opwright.ir.shapes import Dims
from opwright.ir.signature import REQUIRED, Attribute, Port, Role
from opwright.language.operator import Operator

# From an array module and the tensor inputs to every tensor that is written: the updated inputs, then the new outputs.
Formula = Callable[..., tuple[Any, ...]]

_ROW = 1024
LR, L1, L2 = 0.01, 0.001, 0.001


@dataclass(frozen=True)
class Workload:
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    numbers: Mapping[str, Any] = field(default_factory=dict)  # scalar inputs and attributes
    formula: Formula | None = None  # None: translate the operator's program
    # By peer or by library, where that has a way of its own. An eager one may work in place.
    native: Mapping[str, Formula] = field(default_factory=dict)
    rows: Collection[str] = ()  # the inputs that are one row


def special(xp: Any) -> Any:
    """The module that has a library's special functions."""
    if xp.__name__ == "torch":
        return xp.special
    return importlib.import_module("scipy.special" if xp is np else "jax.scipy.special")


def _adagrad(xp: Any, var: Any, accum: Any, grad: Any) -> tuple[Any, Any]:
    accum = accum + grad * grad
    eta = LR / xp.sqrt(accum)
    prox = var - eta * grad
    return xp.sign(prox) * xp.clip(abs(prox) - eta * L1, 0, None) / (1 + eta * L2), accum


def _adagrad_torch(torch: Any, var: Any, accum: Any, grad: Any) -> tuple[Any, Any]:
    eta = accum.addcmul_(grad, grad).rsqrt().mul_(LR)
    size = var.addcmul_(eta, grad, value=-1).abs().sub_(eta, alpha=L1).clamp_min_(0)
    return var.sign_().mul_(size).div_(eta.mul_(L2).add_(1)), accum


def _kl_sum(xp: Any, x: Any, target: Any) -> tuple[Any]:
    return (xp.sum(xp.where(target == 0, 0, target * (xp.log(target) - x)), dtype=xp.float32),)


HEADLINE: dict[Operator, Workload] = {
    ops.sinh: Workload({"x": (-5, 5)}, formula=lambda xp, x: (xp.sinh(x),)),
    ops.asin: Workload({"x": (-1, 1)}, formula=lambda xp, x: (xp.asin(x),)),
    ops.acosh_grad_v2: Workload({"y": (0.1, 5), "dy": (-1, 1)}, formula=lambda xp, y, dy: (dy / xp.sinh(y),)),
    ops.inplace_apply_proximal_adagrad: Workload(
        {"var": (-1, 1), "accum": (0.1, 1), "grad": (-1, 1)},
        {"lr": LR, "l1": L1, "l2": L2},
        _adagrad,
        {"torch eager": _adagrad_torch},
    ),
    ops.kl_div: Workload(
        {"x": (-9, -7), "target": (0.0005, 0.002)},  # small enough for the sum to stay finite in float16
        {"reduction": "sum"},
        _kl_sum,
        {"torch eager": lambda torch, x, target: (torch.nn.functional.kl_div(x, target, reduction="sum"),)},
    ),
}


def shape_of(size: int) -> Dims:
    """In rows of 1,024, if that divides it."""
    return (size // _ROW, _ROW) if size > _ROW and size % _ROW == 0 else (size,)


def arguments(
    operator: Operator, workload: Workload, types: tuple[DType, ...], shape: Dims, numbers: Mapping[str, Any]
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Seeded tensors, and the scalars and attributes."""
    signature = operator._signature
    random = np.random.default_rng(0)
    tensors = {}
    for port, dtype in zip(signature.tensors, types, strict=True):
        low, high = workload.ranges.get(port.name, (0.1, 0.9) if dtype in dtypes.FLOATS else (0, 2))
        values = low + (high - low) * random.random(shape[-1:] if port.name in workload.rows else shape, np.float32)
        tensors[port.name] = (values if dtype in dtypes.FLOATS else np.floor(values)).astype(dtype)
    rest = (p for p in signature.parameters.values() if isinstance(p, Attribute) or p.role is Role.SCALAR)
    return tensors, {p.name: _some_value(p) for p in rest if p.default is REQUIRED} | {**workload.numbers, **numbers}


def _some_value(parameter: Port | Attribute) -> Any:
    if isinstance(parameter, Attribute) and parameter.choices:
        return parameter.choices[0]
    return {int: 1, bool: False, str: ""}.get(getattr(parameter, "type", float), 0.1)
