"""`opwright tune`, and the options that it suggests."""

import re
import shutil

import numpy as np
import pytest
from support import ROOT
from typer.testing import CliRunner

from opwright import ops
from opwright.cli import app
from opwright.errors import ArgumentError
from opwright.sim import Simulator


def tune(*words):
    return CliRunner().invoke(app, ["tune", *map(str, words)], catch_exceptions=False)


def test_one_core_is_slower_and_is_not_suggested():
    printed = tune("sinh", "x=float32:262144", "--vary", "cores=1").stdout
    own, single = re.findall(r"^ *(as it is|1) +([\d.,]+) +[\d.]+ +(\d+)", printed, re.MULTILINE)
    assert (own[::2], single[::2]) == (("as it is", "48"), ("1", "1"))
    assert "No candidate is predicted to be faster" in printed


def test_a_tuned_project_keeps_to_its_settings(tmp_path):
    with pytest.warns(UserWarning, match="built-in"):
        ops.sinh.emit(tmp_path / "sinh", "ascend910b", tuning={"cores": 3, "ub_bytes": 20000, "buffers": 1})
    x = np.linspace(-3, 3, 50001, dtype=np.float32)
    result = Simulator(tmp_path / "sinh").run({"x": x}, timed=True)
    assert (result.findings, result.blocks) == ([], 3) and result.timing.ub_bytes <= 20000
    np.testing.assert_allclose(result.outputs["y"], np.sinh(x.astype(np.float64)), 1e-6)


@pytest.mark.parametrize(
    ("tuning", "message"),
    [
        ({"core": 3}, "names 'core'"),
        ({"cores": 49}, "from 1 to 48"),
        ({"buffers": "two"}, "from 1 to 2"),
        ({"product_tile": "256x256"}, "at most 32,768"),
        ({"product_tile": "128x128"}, "has no product"),
    ],
)
def test_settings_that_cannot_be(tmp_path, tuning, message):
    with pytest.raises(ArgumentError, match=message):
        ops.sinh.emit(tmp_path / "sinh", "ascend910b", tuning=tuning)
    assert not (tmp_path / "sinh").exists()


@pytest.fixture
def scale(tmp_path):
    """The example, with its tile as a macro, and a golden."""
    folder = shutil.copytree(ROOT / "examples" / "scale", tmp_path / "scale")
    kernel, macro = folder / "op_kernel" / "scale.cpp", "#ifndef TILE\n#define TILE 256\n#endif\n"
    kernel.write_text(macro + kernel.read_text().replace("TILE_LENGTH = 4096", "TILE_LENGTH = TILE"))
    (tmp_path / "golden.py").write_text("def scale(x, factor):\n    return x * factor\n")
    return [folder, "x=float32:1048576", "--attr", "factor=2", "--golden", tmp_path / "golden.py"]


def test_a_folder_keeps_only_the_candidates_that_pass(scale):
    printed = tune(*scale, "--vary", "TILE=4096,65536").stdout
    assert re.search(r"65536 +.*ub-overflow", printed)
    assert printed.endswith("To build it, pass -D TILE=4096\n")


def test_a_macro_that_no_build_can_set(scale):
    with pytest.raises(ArgumentError, match="#ifndef TILE_LENGTH"):
        tune(*scale, "--vary", "TILE_LENGTH=8,16")
