"""An author's Python loop is a loop again in the kernel."""

import numpy as np
import pytest

import opwright as ow
from opwright.backends.ascend.lowering.loop_rerolling import Kind, Line, rerolled

A, B, C = (Line(f"{name}();", 1, Kind.INSTRUCTION) for name in "ABC")


@ow.operator(dtypes=[ow.float32, ow.float16])
def newton_root(x):
    turn = x + 1
    for _ in range(7):
        turn = (turn + x / turn) * 0.5
    return turn * x


def test_a_loop_stays_one_and_takes_every_turn(tmp_path, rng):
    newton_root.emit(tmp_path, "ascend910b")
    formula = (tmp_path / "op_kernel/newton_root_formula.h").read_text()
    assert formula.count("for (") == 1 and formula.count("Div(") <= 2
    x = rng.uniform(1e4, 1e5, 1000).astype(np.float32)  # far from converged, so that each turn counts
    root = x + 1
    for _ in range(7):
        root = (root + x / root) * np.float32(0.5)
    np.testing.assert_array_equal(newton_root.on("sim:ascend910b")(x), root * x)


@pytest.mark.parametrize("other", ["const int a = F();", "// Text();", "if (A()) {", ""])
def test_only_calls_are_rolled(other):
    lines = [A, B, Line(other, 1)] * 5
    assert list(rerolled(lines, lambda _: "n")) == lines


def test_a_part_of_a_turn_stays_outside():
    loop = ["    for (uint32_t n = 0; n < 4; ++n) {", "        A();", "        B();", "    }"]
    assert list(map(str, rerolled([C, *[A, B] * 4, A], lambda _: "n"))) == ["    C();", *loop, "    A();"]
