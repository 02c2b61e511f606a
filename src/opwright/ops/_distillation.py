"""The loss of knowledge distillation, from both models' logits."""

import math

import opwright as ow


@ow.operator(dtypes="floats", broadcast=False)
def distillation_loss(student_logits: ow.Tensor, teacher_logits: ow.Tensor, temperature: ow.Scalar) -> ow.Tensor:
    """temperature² · KL(teacher ‖ student) of the softmaxes along the last axis, as a mean over the rows.

    A class whose logit is -inf has probability 0. If only the student masks it, the loss is infinite.
    """
    ow.require(temperature > 0, temperature < math.inf)
    s, _, sum_s = _softened(student_logits, temperature)
    t, e_t, sum_t = _softened(teacher_logits, temperature)
    is_missed = (student_logits == -math.inf) & (teacher_logits > -math.inf)
    terms = ow.where(is_missed, math.inf, ow.where(e_t == 0, 0, e_t * (t - s)))
    log_ratio = ow.log(ow.where(sum_s == 0, 1, sum_s) / sum_t)
    rows = ow.sum(terms, -1, keepdims=True) / sum_t + temperature * log_ratio
    return ow.mean(ow.where(sum_t == 0, 0, rows)) * temperature


def _softened(logits: ow.Tensor, temperature: ow.Tensor) -> tuple[ow.Tensor, ow.Tensor, ow.Tensor]:
    """The logits less their largest, the exponentials of those over the temperature, and their sum."""
    masked = logits == -math.inf
    shifted = ow.where(masked, 0, logits - ow.stop_gradient(ow.max(logits, -1, keepdims=True)))
    e = ow.where(masked, 0, ow.exp(shifted * (1 / temperature)))
    return shifted, e, ow.sum(e, -1, keepdims=True)
