"""An operator that takes headers and sources from its repository and from libraries."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, edit
from typer.testing import CliRunner

from opwright.cli import app
from opwright.sim import BuildError, Simulator, run_program

EXAMPLES = ROOT / "examples"
X = np.arange(8, dtype=np.float32)
FILES = {
    "repo/CMakeLists.txt": "",
    "repo/math/offset/op_kernel/arch35/offset.h": "constexpr float OFFSET = 1;",
    "repo/math/offset/op_host/cores.h": "namespace shared { struct Cores { static int Count(); }; }",
    "repo/math/offset/op_host/arch22/anything.cpp": """#include "../cores.h"
#include "kit/figures.h"
int shared::Cores::Count() { return kit::Three(); }""",
    "repo/math/offset/op_host/arch35/cores.cpp": '#include "../cores.h"\nint shared::Cores::Count() { return 5; }',
    "library/include/deep/kit/figures.h": "namespace kit { int Three(); }",
    "library/include/deep/kit/caller.cpp": '#include "figures.h"\nvoid Use() { if (!kit::Three()) { Absent(); } }',
    "library/src/numbers.cpp": "namespace kit {\nint Three()\n{\n    return 3;\n}\n}",
    "library/tests/figures.cpp": "namespace kit {\nint Three() { return 7; }\n}",
}
GRAPH = """#include "ge_api.h"
namespace ge {
REG_OP(Scale).INPUT(x, TensorType({DT_FLOAT})).OUTPUT(y, TensorType({DT_FLOAT})).OP_END_FACTORY_REG(Scale)
}
int main()
{
    const float values[8] = {3};
    const ge::Tensor x(ge::TensorDesc(ge::Shape({8})), reinterpret_cast<const uint8_t*>(values), sizeof(values));
    ge::op::Data data;
    ge::op::Scale scale;
    scale.set_input_x(data);
    const std::map<ge::AscendString, ge::AscendString> options;
    ge::Session session(options);
    session.AddGraph(0, ge::Graph().SetInputs({data}).SetOutputs({scale}));
    std::vector<ge::Tensor> results;
    if (session.RunGraph(0, {x}, results) != ge::SUCCESS) return 1;
    return *reinterpret_cast<float*>(results[0].GetData()) == 6 ? 0 : 2;
}
"""


@pytest.fixture
def scale(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    folder = shutil.copytree(EXAMPLES / "scale", tmp_path / "repo/nn/scale")
    host, kernel = folder / "op_host/scale.cpp", folder / "op_kernel/scale.cpp"
    edit(host, "namespace optiling {", '#include "offset/op_host/cores.h"\nnamespace optiling {')
    edit(host, "SetBlockDim(8)", "SetBlockDim(shared::Cores::Count())")
    edit(kernel, "using namespace", '#include "../offset/arch35/offset.h"\nusing namespace')
    edit(kernel, "(data.factor)", "(data.factor + OFFSET * TIMES)")
    return folder


def test_siblings_libraries_and_macros_and_a_change_in_one(scale, tmp_path):
    def run():
        return Simulator(scale, libraries=[tmp_path / "library"], defines={"TIMES": 10}).run({"x": X})

    result = run()
    assert (result.findings, result.blocks, result.outputs["y"][1]) == ([], 3, 12)
    edit(tmp_path / "repo/math/offset/op_kernel/arch35/offset.h", "1", "2")
    assert run().outputs["y"][1] == 22

    words = [str(scale), "x=float32:8", "--with", str(tmp_path / "library"), "-DTIMES=10"]
    assert CliRunner().invoke(app, ["sim", *words], catch_exceptions=False).exit_code == 0
    failed = CliRunner().invoke(app, ["check", *words, "--golden", "numpy.sinh"], catch_exceptions=False)
    assert failed.exit_code == 1 and f"--with {tmp_path / 'library'} -D TIMES=10" in failed.stdout


def test_private_attributes_appended_tiling_data_and_checked_arithmetic(tmp_path):
    folder = shutil.copytree(EXAMPLES / "scale", tmp_path / "scale")
    host = folder / "op_host/scale.cpp"
    report = """([&] {
        const auto* attributes = context->GetAttrs();
        auto* data = context->GetRawTilingData();
        data->SetDataSize(0);
        data->Append(*attributes->GetInt(1));
        data->Append(attributes->GetListInt(2)->GetData(), attributes->GetListInt(2)->GetCapacity());
        const gert::Tensor axes({{1}, {1}}, {ge::FORMAT_ND, ge::FORMAT_ND, {}}, gert::kOnHost, ge::DT_INT64,
                                data->GetData());
        gert::Shape whole{2, 3, 4}, rest;
        Ops::Base::ReduceDims<int64_t>(&whole, &axes, 1, false, &rest);
        int8_t small;
        OP_LOGE(context, "%zu bytes, last %ld, shape %s, overflows %d %d, full %d", data->GetDataSize(),
                static_cast<int64_t*>(data->GetData())[2], Ops::Base::ToString(rest).c_str(),
                ge::AddOverflow(100, 27, small), ge::MulOverflow(64, 2, small),
                data->Append(&small, data->GetCapacity()) == ge::GRAPH_ADD_OVERFLOW);
    })();
    return ge::GRAPH_FAILED;
    """
    edit(host, "context->SetBlockDim(8)", report + "context->SetBlockDim(8)")
    edit(host, "namespace optiling {", '#include "utils/extern_math_util.h"\nnamespace optiling {')
    private = 'IMPL_OP(Scale).PrivateAttr("_axis", int64_t{1}).PrivateAttr("_list", std::vector<int64_t>{5, 6});'
    host.write_text(host.read_text() + private)
    with pytest.raises(ValueError, match=r"24 bytes, last 6, shape \[2, 4\], overflows 0 1, full 1"):
        Simulator(folder).run({"x": X})


def test_an_element_of_halves_is_cast_to_float(tmp_path):
    (tmp_path / "cast.asc").write_text("""#include "kernel_operator.h"
__global__ __aicore__ void Show()
{
    AscendC::LocalTensor<half> halves(AscendC::TPosition::VECCALC, 0, 16);
    halves(0) = half(1.5f);
    AscendC::printf("%f", static_cast<float>(halves(0)));
}
int main() { Show<<<1, nullptr, nullptr>>>(); }
""")
    outcome = run_program(tmp_path / "cast.asc", "ascend910b")
    assert (outcome.findings, float(outcome.printed)) == ([], 1.5)


def test_what_is_missing_is_named_with_the_option(scale, tmp_path):
    with pytest.raises(BuildError, match=r"Not found: kit/figures\.h\. .* --with"):
        Simulator(scale)
    with pytest.raises(BuildError, match=r"No source defines kit::Three\. .* --with"):
        Simulator(scale, libraries=[tmp_path / "library/include"])


def test_a_common_header_that_needs_an_absent_library_matters_only_if_it_is_used(tmp_path):
    folder = shutil.copytree(EXAMPLES / "scale", tmp_path / "math/scale")
    (common := tmp_path / "common/inc/op_host").mkdir(parents=True)
    (common / "tiling_templates_registry.h").write_text('#include "op_host/base_class.h"\nconstexpr int CORES = 2;\n')
    host = folder / "op_host/scale.cpp"
    edit(host, "namespace optiling {", '#include "op_host/tiling_templates_registry.h"\nnamespace optiling {')
    edit(folder / "op_kernel/scale.cpp", "using namespace", "using complex64 = uint64_t;\nusing namespace")
    assert Simulator(folder).run({"x": X}).outputs["y"][1] == 2
    edit(host, "SetBlockDim(8)", "SetBlockDim(CORES)")
    with pytest.raises(BuildError, match=r"Not found: op_host/base_class\.h\. .* --with"):
        Simulator(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"libraries": ["nowhere"]}, "'nowhere' is not a folder"),
        ({"libraries": "a string"}, "Pass a list"),
        ({"defines": {"A B": 1}}, "Give a C"),
        ({"defines": {"A": "1\n#include <x>"}}, "on one line"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Simulator(EXAMPLES / "scale", **options)


def test_a_program_of_several_files(tmp_path):
    main, other = shutil.copy(EXAMPLES / "add.asc", tmp_path), tmp_path / "other.cpp"
    edit(Path(main), "int main()", "float Value();\nint main()")
    edit(Path(main), "1.5f", "Value()")
    other.write_text("float Value() { return VALUE; }\n")
    assert run_program([main, other], defines={"VALUE": "1.5f"}).status == 0
    result = CliRunner().invoke(app, ["sim", main, str(other), "-D", "VALUE"], catch_exceptions=False)
    assert result.exit_code == 1 and "the last sum is 2.0" in result.stdout


def test_a_far_namesake_of_a_source_is_not_taken(scale, tmp_path):
    (rival := tmp_path / "repo/trial/offset/op_host/cores.cpp").parent.mkdir(parents=True)
    rival.write_text("namespace shared {\nstruct Cores { static int Count(); };\nint Cores::Count() { return 7; }\n}")
    (tmp_path / "repo/math/offset/op_host/arch35/cores.cpp").unlink()
    assert Simulator(scale, libraries=[tmp_path / "library"], defines={"TIMES": 1}).run({"x": X}).blocks == 3


def test_a_tiling_that_another_folder_registers_and_the_platforms_tables(tmp_path):
    (tmp_path / "CMakeLists.txt").touch()
    host = shutil.copytree(EXAMPLES / "scale", tmp_path / "scale") / "op_host/scale.cpp"
    tiling = host.read_text().partition("namespace ops {")[0] + "IMPL_OP_OPTILING(Scale).Tiling(optiling::Tiling);\n"
    host.write_text("namespace ops {" + host.read_text().partition("namespace ops {")[2])
    edit(host, "SetTiling(optiling::Tiling).", "")
    blocks = """std::string cores;
    context->GetPlatformInfo()->GetPlatformRes("SoCInfo", "ai_core_cnt", cores);
    context->SetBlockDim(std::stoi(cores))"""
    sources = {"a_namesake": tiling + "OP_ADD(Scale);\n", "utils": tiling.replace("context->SetBlockDim(8)", blocks)}
    for name, text in sources.items():
        (tmp_path / name / "op_host").mkdir(parents=True)
        (tmp_path / name / "op_host/tiling.cpp").write_text(text)
    result = Simulator(tmp_path / "scale").run({"x": X})
    assert (result.findings, result.blocks, result.outputs["y"][1]) == ([], 24, 2)

    (tmp_path / "graph.cpp").write_text(GRAPH)
    outcome = Simulator(tmp_path / "scale").run_example(tmp_path / "graph.cpp")
    assert (outcome.findings, outcome.status) == ([], 0)
