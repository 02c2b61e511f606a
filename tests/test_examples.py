"""The programs in `examples`."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opwright as ow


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


def test_roi_align_samples_a_plane_exactly():
    """The mean of bilinear samples of a plane is its value at the bin's centre."""
    roi_align = runpy.run_path(Path(__file__).parents[1] / "examples/cann_bench/roi_align.py")["roi_align"]
    x = np.float32(10 * np.arange(16)[:, None] + np.arange(20))[None, None]
    options = {"outputHeight": 2, "outputWidth": 3, "spatial_scale": 1.0}
    for ratio in (2, -1):
        found = roi_align(x, np.float32([[0, 2, 1, 11, 9]]), sampling_ratio=ratio, **options)
        np.testing.assert_allclose(found[0, 0], np.add.outer([30, 70], [3.5, 6.5, 9.5]), rtol=1e-6)
    with pytest.raises(ow.ArgumentError, match="index"):
        roi_align(x, np.float32([[0, 0, 0, 100, 9]]), **options)


def test_quant_matmul_adds_an_integer_bias_before_it_scales():
    torch = pytest.importorskip("torch")
    function = runpy.run_path(Path(__file__).parents[1] / "examples/cann_bench/quant_matmul.py")["quant_matmul"]
    x1, x2 = torch.full((2, 3), 100, dtype=torch.int8), torch.full((3, 2), -100, dtype=torch.int8)
    bias, scale = torch.tensor([30_001, 29_996], dtype=torch.int32), torch.tensor([0.5, 2])
    assert ow.from_torch(function)(x1, x2, scale, bias=bias).tolist() == [[0.5, -8], [0.5, -8]]
