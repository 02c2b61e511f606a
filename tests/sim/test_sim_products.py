"""What whole operators on the cube unit need: their keys, two builds, callbacks, formats and packed loads."""

import ml_dtypes
import numpy as np
import pytest
from support import TESTS

from opwright.check.folder_subject import FolderSubject
from opwright.errors import ArgumentError
from opwright.sim import BuildError, Simulator, run_program
from opwright.sim.build import key_selections

RANDOM = np.random.default_rng(0)
X, W = RANDOM.integers(-4, 5, (64, 48)), RANDOM.integers(-4, 5, (48, 40))
W_AS_NZ = np.pad(W, [(0, 0), (0, 8)]).reshape(3, 16, 3, 16).transpose(2, 0, 1, 3)
FORMATS = {"w": "FRACTAL_NZ:ND:48x40"}


@pytest.fixture(scope="module")
def product():
    return Simulator(TESTS / "operators" / "product", formats=FORMATS)


def run(product, way):
    outputs = {"y": np.empty((64, 40), np.float32), "cores": np.empty((2, 16), np.int32)}
    return product.run({"x": X.astype(np.float16), "w": W_AS_NZ.astype(np.float16), **outputs}, {"way": way})


def test_the_host_sees_the_original_shape_and_each_kind_of_core_runs_its_own_build(product):
    result = run(product, "plain")
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], X @ W)


def test_the_key_selects_one_vector_core_for_a_block_and_each_has_its_own_variables(product):
    assert run(product, "plain").outputs["cores"][:, :2].tolist() == [[11, 1], [12, 1]]


def test_a_matmul_copies_in_and_out_with_the_kernels_callbacks(product):
    result = run(product, "callbacks")
    assert result.findings == []
    upside_down = X.reshape(4, 16, 48)[:, ::-1].reshape(64, 48)
    np.testing.assert_array_equal(result.outputs["y"], np.maximum(upside_down @ W, 0))


@pytest.mark.parametrize(
    ("way", "message"),
    [("the closed library", "calls GenTiling.*unsupported"), ("an unlisted key", "selects no kernel")],
)
def test_a_call_that_cannot_be_simulated_is_refused(product, way, message):
    with pytest.raises(BuildError, match=message):
        run(product, way)


def test_check_takes_a_call_that_leaves_out_an_input_of_a_dtype_that_it_lacks(product):
    subject, half = FolderSubject(TESTS / "operators" / "product", "ascend910b"), np.dtype(np.float16)
    assert subject.row_with({"x": half, "w": half})
    assert not subject.row_with({"x": half, "absent": half, "w": half})


@pytest.mark.parametrize("spelling", ["FRACTAL_NZ:ND", "FRACTAL_NZ:ND:4x", "FRACTAL_NZ:DN:4x4"])
def test_an_original_format_needs_its_name_and_shape(product, spelling):
    with pytest.raises(ArgumentError, match="the format of w"):
        product.in_formats({"w": spelling})


@pytest.mark.parametrize(("value", "kind"), [(2, "AIC_ONLY"), (4, "AIC_ONLY"), (9, "AIC_ONLY"), (5, "AIV_ONLY")])
def test_a_selection_may_list_ranges(value, kind):
    text = """ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(),
        ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIC_ONLY),
                             ASCENDC_TPL_UINT_SEL(A, ASCENDC_TPL_UI_MIX, 1, 2, 4, 9U)),
        ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIV_ONLY),
                             ASCENDC_TPL_UINT_SEL(A, ASCENDC_TPL_UI_RANGE, 1, 5, 8)));"""
    assert key_selections.selected(text, 0, {"A": value}).kernel_type == f"KERNEL_TYPE_{kind}"


@pytest.mark.parametrize("listed", ["A", "A, ASCENDC_TPL_UI_RANGE"])
def test_a_selection_with_no_values_takes_no_key(listed):
    with pytest.raises(BuildError, match="selects no kernel"):
        key_selections.selected(f"ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL({listed}));", 0, {"A": 1})


@pytest.mark.exhaustive
@pytest.mark.parametrize(("macro", "name"), [("OWN_MODULE", "its own CopyCubeInB"), ("TRAIT", "TensorTrait")])
def test_a_type_that_is_not_modelled_is_refused(macro, name):
    with pytest.raises(BuildError, match=f"unsupported: .*{name}"):
        run(Simulator(TESTS / "operators" / "product", formats=FORMATS, defines={macro: "1"}), "plain")


@pytest.fixture(scope="module")
def on_the_950():
    return Simulator(TESTS / "operators" / "windows", "ascend950")


@pytest.mark.parametrize("on_the_right", [False, True])
def test_the_950_loads_the_windows_of_an_image(on_the_950, on_the_right):
    x, w = RANDOM.integers(-4, 5, (16, 4, 4)).astype(np.float32), RANDOM.integers(-4, 5, (16, 16)).astype(np.float32)
    result = on_the_950.run({"x": x, "w": w, "y": np.empty_like(w)}, {"way": int(on_the_right)})
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x[:3], [(0, 1)] * 3), (2, 2), (1, 2))
    expected = w @ x.reshape(16, 16).T if on_the_right else windows.transpose(1, 2, 3, 4, 0).reshape(16, 16) @ w.T
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], expected)


def test_mmad_applies_the_scales_of_scaled_types(on_the_950):
    x, w = RANDOM.integers(-4, 5, (2, 16, 64))
    tensors = {name: each.astype(ml_dtypes.float8_e4m3fn).view(np.float32) for name, each in [("x", x), ("w", w)]}
    result = on_the_950.run({**tensors, "y": np.empty((16, 16), np.float32)}, {"way": 2})
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], (2 * x) @ (4 * w).T)


def test_a_qualifier_gives_a_kernel_its_kinds_of_core(tmp_path):
    (tmp_path / "kinds.asc").write_text("""#include "kernel_operator.h"
__global__ __cube__ void Cube();
__aicore__ void Show() { if constexpr (g_coreType == AIC) printf("C"); else printf("V"); }
__global__ __cube__ void Cube() { Show(); }
__global__ __vector__ void Vector() { Show(); }
__global__ __mix__(1, 2) void Mixed() { Show(); }
int main()
{
    Cube<<<2, nullptr, nullptr>>>();
    Vector<<<1, nullptr, nullptr>>>();
    Mixed<<<1, nullptr, nullptr>>>();
}
""")
    outcome = run_program(tmp_path / "kinds.asc")
    assert (outcome.findings, outcome.printed) == ([], "CC" + "V" + "CVV")
