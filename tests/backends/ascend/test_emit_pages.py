"""The README and the aclnn page of an emitted project, and their formulas."""

import re

import pytest
from support.emitting import SOC, blend, command

import opwright as ow
from opwright import ops
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.project import latex

pytestmark = pytest.mark.filterwarnings("ignore:CANN has a built-in")


def headings(page):
    return re.findall(r"^## (.*)", page.read_text(), re.MULTILINE)


def test_in_tree_pages_are_chinese_unless_english_is_asked_for(tmp_path):
    blend.emit(tmp_path, SOC)
    readme, aclnn = tmp_path / "README.md", tmp_path / "docs/aclnnBlend.md"
    assert headings(readme) == [
        "产品支持情况",
        "功能说明",
        "参数说明",
        "约束说明",
        "调用说明",
        "编译与测试",
        "贡献说明",
    ]
    phases = ["aclnnBlendGetWorkspaceSize", "aclnnBlend"]
    assert headings(aclnn) == ["产品支持情况", "功能说明", "函数原型", *phases, "约束说明", "调用示例"]
    assert re.findall(r"<term>(\w+ \w+).*√", readme.read_text()) == ["Atlas A2"]
    assert "const aclTensor* b,\n    double weight,\n    const aclTensor* out,\n" in aclnn.read_text()
    formula = r"y = a + \mathrm{weight} \cdot \left(b - a\right)"
    assert all(f"  $$\n  {formula}\n  $$\n" in page.read_text() for page in (readme, aclnn))

    assert command("sinh", "--soc", SOC, "--language", "en", "-o", tmp_path).returncode == 0
    assert readme.read_text().isascii() and "$$\ny = \\sinh\\left(x\\right)\n$$" in readme.read_text()


def formulas(operator):
    """Without LaTeX's marks for the size of a bracket and for upright names."""
    found = latex.formulas(Interface(operator._source, ow.Prototype(), {}))
    texts = ["; ".join(formula.equations) for formula in found]
    return [re.sub(r"\\left|\\right|\\(?:mathrm|operatorname)\{(\w+)\}", r"\1", text) for text in texts]


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda a, b: a - (b - 1) - (a + b) * -2, r"y = a - (b - 1) - (a + b) \cdot (-2)"),
        (
            lambda a, b: -(a + b) / ow.sqrt(abs(b) + 1e-8),
            r"y = \frac{-(a + b)}{\sqrt{\lvert b \rvert + 1 \times 10^{-8}}}",
        ),
        (lambda a, b: (a / b) ** (a + b), r"y = {(\frac{a}{b})}^{a + b}"),
        (lambda a, b: (a > 0) & ((b < a) | (b == 2)), r"y = (a \gt 0 \land (b \lt a \lor b = 2))"),
        (lambda a, b: ow.where(a <= b, a, 0), r"y = \begin{cases} a, & a \le b \\ 0, & \text{otherwise} \end{cases}"),
        (lambda a, b: ow.exp(a) / ow.sum(ow.exp(a), 0), r"t_{1} = \exp(a); y = \frac{t_{1}}{\sum_{axis=0}(t_{1})}"),
        (lambda a, b: ow.mean(a * b), r"y = \frac{\sum(a \cdot b)}{size(a, b)}"),
        (lambda a, b: (a * 3).astype(ow.int32), r"y = int32(a \cdot 3)"),
    ],
)
def test_the_formula_is_the_programs(function, wanted):
    assert formulas(ow.operator(op_type="Example", dtypes=[ow.float32])(function)) == [wanted]


def test_updates_choices_and_long_programs():
    (adagrad,) = formulas(ops.apply_proximal_adagrad)  # use_locking changes nothing
    assert adagrad.startswith(r"accum' = accum + grad \cdot grad; eta = \frac{lr}{\sqrt{accum'}};")
    assert len(formulas(ops.kl_div)) == 4

    @ow.operator
    def iterated(x):
        for _ in range(2 * latex.MOST_EQUATIONS):
            x = x * x + 1
        return x

    assert formulas(iterated) == [""]


def test_a_threshold_is_shown_as_its_number():
    @ow.operator
    def above(x, *, limit: float = 0.5):
        return ow.where(x > limit, x, 0)

    (formula,) = latex.formulas(Interface(above._source, ow.Prototype(), {}))
    assert r"x, & \mathrm{limit} \lt x \\" in formula.equations[0]
