"""The training jobs in `examples`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


def output(name, *words):
    path = Path(__file__).parents[1] / "examples" / name
    return subprocess.run([sys.executable, path, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.exhaustive
def test_l1_drives_weights_to_zero():
    found = re.findall(r"(\d+) of 30 weights are exactly 0, and ([\d.]+)%", output("sparse_regression.py"))
    zeros, right = zip(*(map(float, pair) for pair in found), strict=True)
    assert 0 == zeros[0] < zeros[1] < zeros[2] and min(right) > 90


@pytest.mark.exhaustive
def test_distillation_learns():
    """It downloads the teacher, and itself compares each printed loss with PyTorch's."""
    pytest.importorskip("transformers")
    first, last = map(float, re.findall(r"loss ([\d.]+)\.", output("distil.py", "--steps", "10")))
    assert last < 0.7 * first
