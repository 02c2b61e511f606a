"""Helpers that several test files use."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import mpmath
import numpy as np
import torch

import opwright as ow
from opwright.check.ulp import ulp_error

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent
HALVES = [ow.float16, ow.bfloat16]
USUAL = [ow.float32, *HALVES]
SPECIALS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, np.inf, -np.inf, np.nan]


def every_value(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def random_bits(rng, dtype, count):
    return np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()


def same_bits(actual, expected):
    """Equal in dtype, shape and every bit, except that any NaN will do for any other."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual.astype(np.longdouble), expected.astype(np.longdouble))
    a, e = actual.astype(float), expected.astype(float)
    np.testing.assert_array_equal(np.signbit(a) & ~np.isnan(a), np.signbit(e) & ~np.isnan(e))


def within_tolerance(actual, exact, what=""):
    """Every element is inside the vendor's mixed tolerance. Integers and bools are equal."""
    actual, exact = np.asarray(as_array(actual)), np.asarray(exact)
    assert actual.shape == exact.shape, what
    powers = {ow.float32: (10, 16), ow.float16: (9, 9), ow.bfloat16: (6, 6)}.get(actual.dtype)
    if actual.dtype == ow.float64:
        np.testing.assert_allclose(actual, exact, rtol=1e-4, atol=1e-4, err_msg=what)
    elif powers:
        rounded = exact.astype(actual.dtype).astype(float)
        exact = np.where(np.isinf(rounded), rounded, exact)
        np.testing.assert_allclose(actual.astype(float), exact, 2.0 ** -powers[0], 2.0 ** -powers[1], err_msg=what)
    else:
        np.testing.assert_array_equal(actual, exact, err_msg=what)


def twice(operator, *args, **kwargs):
    """A call's result, which must be the same by the general path and by the shortcut that it leaves."""
    first, second = operator(*args, **kwargs), operator(*args, **kwargs)
    assert type(first) is type(second)
    for a, b in zip(*((r if isinstance(r, tuple) else (r,)) for r in (first, second)), strict=True):
        same_bits(as_array(a), as_array(b))
    return second


def worst_ulp(actual, exact):
    return ulp_error(np.asarray(actual), np.asarray(exact, np.float64)).max(initial=0)


def worst_ulp_by_mpmath(actual, function, *inputs):
    """For float64 results, which NumPy cannot judge."""
    worst = 0
    with mpmath.workprec(120):
        for got, *point in zip(actual.tolist(), *(x.tolist() for x in inputs), strict=True):
            exact = function(*map(mpmath.mpf, point))
            rounded = actual.dtype.type(float(exact))
            if np.isinf(rounded) or not np.isfinite(got):
                worst = max(worst, 0 if got == rounded else np.inf)
            else:
                worst = max(worst, float(abs(got - exact) / float(np.spacing(abs(rounded)))))
    return worst


def as_tensor(array):
    if array.dtype == ow.bfloat16:
        return torch.from_numpy(array.view(np.int16).copy()).view(torch.bfloat16)
    return torch.from_numpy(array.copy())


def as_array(value):
    if not isinstance(value, torch.Tensor):
        return value
    if value.dtype == torch.bfloat16:
        return value.detach().view(torch.int16).numpy().view(ow.bfloat16)
    return value.detach().numpy()


def start_python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)


def run_python(code, **environment):
    """What a script prints in a process of its own, which must succeed."""
    with start_python(code, **environment) as process:
        try:
            output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    return output.strip()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
