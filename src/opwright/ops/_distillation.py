"""The loss of knowledge distillation, from both models' logits."""

import math

import opwright as ow


@ow.operator(broadcast=False)
def distillation_loss(student_logits: ow.Tensor, teacher_logits: ow.Tensor, temperature: ow.Scalar) -> ow.Tensor:
    """temperature² · KL(teacher ‖ student) of the softmaxes along the last axis, as a mean over the rows.

    A class whose logit is -inf in either model is left out of the teacher's distribution.
    """
    ow.require(temperature > 0, temperature < math.inf)
    teacher_logits = ow.where(student_logits == -math.inf, -math.inf, teacher_logits)
    s, _, sum_s = _softened(student_logits, temperature)
    t, e_t, sum_t = _softened(teacher_logits, temperature)
    rows = ow.sum(e_t * (t - s), -1, keepdims=True) / sum_t + ow.log(sum_s / sum_t)
    return ow.mean(ow.where(sum_t == 0, 0, rows)) * (temperature * temperature)


def _softened(logits: ow.Tensor, temperature: ow.Tensor) -> tuple[ow.Tensor, ow.Tensor, ow.Tensor]:
    """The logits less their largest and over the temperature, their exponentials, and the sum of those."""
    masked = logits == -math.inf
    largest = ow.stop_gradient(ow.max(logits, -1, keepdims=True))
    shifted = ow.where(masked, 0, (logits - largest) * (1 / temperature))
    e = ow.where(masked, 0, ow.exp(shifted))
    return shifted, e, ow.sum(e, -1, keepdims=True)
