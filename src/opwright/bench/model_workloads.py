"""The workloads of cann-bench's operators and of the distillation loss. PyTorch and JAX use their own functions."""

import importlib
from typing import Any

from opwright import ops
from opwright.bench.workloads import Formula, Workload, special
from opwright.language.operator import Operator

_WIDE = {"x": (-5, 5)}
_ADAM = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.01}
TEMPERATURE = 2.0


def _from_nn(name: str, *args: Any, **jax_options: Any) -> dict[str, Formula]:
    return {
        "torch": lambda torch, x: (getattr(torch.nn.functional, name)(x, *args),),
        "jax": lambda xp, x: (getattr(importlib.import_module("jax.nn"), name)(x, *args, **jax_options),),
    }


def _single(xp: Any, x: Any) -> Any:
    return x.float() if xp.__name__ == "torch" else x.astype(xp.float32)


def _like(xp: Any, y: Any, dtype: Any) -> Any:
    return y.to(dtype) if xp.__name__ == "torch" else y.astype(dtype)


def _swi_glu_torch(torch: Any, x: Any) -> tuple[Any]:
    gate, value = x.chunk(2, -1)
    return (torch.nn.functional.silu(gate) * value,)


def _swi_glu(xp: Any, x: Any) -> tuple[Any]:
    gate, value = xp.split(x, 2, -1)
    return (gate * special(xp).expit(gate) * value,)


def _rms_norm(xp: Any, x: Any, gamma: Any) -> tuple[Any]:
    wide = _single(xp, x)
    return (_like(xp, wide * (1 / xp.sqrt(xp.mean(wide * wide, -1, keepdims=True) + 1e-6)) * gamma, x.dtype),)


def _dynamic_quant(xp: Any, x: Any) -> tuple[Any, Any]:
    scale = xp.clip(_single(xp, xp.amax(abs(x), -1)), 1e-12, None) / 127
    return _like(xp, xp.round(x / scale[..., None]), xp.int8), scale


def _adam_w(xp: Any, var: Any, grad: Any, m: Any, v: Any) -> tuple[Any]:
    lr, beta1, beta2, decay = _ADAM.values()
    m_hat = beta1 / (1 - beta1) * m + grad
    v_hat = beta2 / (1 - beta2) * v + grad * grad
    return (var - lr * (m_hat / (xp.sqrt(v_hat) + 1e-8) + decay * var),)


def _log_softmax(xp: Any, x: Any) -> Any:
    return x.log_softmax(-1) if xp.__name__ == "torch" else special(xp).log_softmax(x, axis=-1)


def _distillation(xp: Any, student: Any, teacher: Any) -> tuple[Any]:
    log_q, log_p = (_log_softmax(xp, _single(xp, x) / TEMPERATURE) for x in (student, teacher))
    return ((xp.exp(log_p) * (log_p - log_q)).sum(-1).mean() * TEMPERATURE**2,)


MODELS: dict[Operator, Workload] = {
    ops.exp: Workload(_WIDE, {"scale": 1.5, "shift": 0.5}, lambda xp, x: (xp.exp(1.5 * x + 0.5),)),
    ops.gelu: Workload(_WIDE, {}, lambda xp, x: (x * special(xp).ndtr(x),), _from_nn("gelu", approximate=False)),
    ops.mish: Workload(_WIDE, {}, lambda xp, x: (x * xp.tanh(xp.log1p(xp.exp(x))),), _from_nn("mish")),
    ops.sigmoid: Workload(_WIDE, {}, lambda xp, x: (special(xp).expit(x),), _from_nn("sigmoid")),
    ops.swi_glu: Workload({"input": (-5, 5)}, {}, _swi_glu, {"torch": _swi_glu_torch}),
    ops.masked_scale: Workload(_WIDE, {"scale": 1.25}, lambda xp, x, mask: (_like(xp, x * mask * 1.25, x.dtype),)),
    ops.maximum: Workload({"x1": (-5, 5), "x2": (-5, 5)}, {}, lambda xp, x1, x2: (xp.maximum(x1, x2),)),
    ops.softmax: Workload(_WIDE, {}, lambda xp, x: (special(xp).softmax(x, -1),), _from_nn("softmax", -1)),
    ops.rms_norm: Workload(
        _WIDE,
        {},
        _rms_norm,
        {"torch": lambda torch, x, gamma: (torch.nn.functional.rms_norm(x, gamma.shape, gamma, 1e-6),)},
        rows=["gamma"],
    ),
    ops.dynamic_quant: Workload(_WIDE, {}, _dynamic_quant),
    ops.apply_adam_w: Workload({"var": (-1, 1), "grad": (-1, 1), "m": (-0.1, 0.1), "v": (0, 0.1)}, _ADAM, _adam_w),
    ops.distillation_loss: Workload(
        {"student_logits": (-5, 5), "teacher_logits": (-5, 5)}, {"temperature": TEMPERATURE}, _distillation
    ),
}
