"""The steps that random programs are made of."""

# Each step is well conditioned and keeps values near 1, so that rounding errors stay small along any graph.
STEPS = [
    lambda xp, a, b: (a + b) * 0.5,
    lambda xp, a, b: (a - b) * 0.5,
    lambda xp, a, b: xp.tanh(a * b),
    lambda xp, a, b: a / (1 + abs(b)),
    lambda xp, a, b: a / xp.sinh(1 + abs(b)),
    lambda xp, a, b: xp.maximum(a, b) - xp.minimum(a, 0.25),
    lambda xp, a, b: xp.where(a > b, a, b * 1.0),
    lambda xp, a, b: xp.exp(-a * a),
    lambda xp, a, b: xp.log(1 + a * a) - xp.log1p(abs(b)),
    lambda xp, a, b: xp.sqrt(a * a + 1) / xp.cosh(b),
    lambda xp, a, b: xp.asin(xp.tanh(a) * 0.9),
    lambda xp, a, b: xp.expm1(-abs(a)) ** 2,
    lambda xp, a, b: a - xp.max(a, axis=-1, keepdims=True),
    lambda xp, a, b: b * xp.mean(a, axis=-1, keepdims=True),
    lambda xp, a, b: xp.min(a, axis=0, keepdims=True) * 0.5,
    lambda xp, a, b: b - xp.mean(a),
]
