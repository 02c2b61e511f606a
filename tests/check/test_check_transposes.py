"""Cases are made in the rank that a formula needs, and in shapes that it does not blow up."""

import math

import pytest
from support.emitting import command

import opwright as ow
from opwright.check.generation import Generator
from opwright.check.operator_subject import OperatorSubject

operator = ow.operator(dtypes=[ow.float32])


@operator
def symmetric(x):
    return x + ow.transpose(x, (1, 0))


@operator
def crossed(x, y):
    return ow.transpose(x, (1, 0)) + y


@operator
def channels_last(x):
    return ow.max(ow.transpose(x, (0, 2, 3, 1)), -1)


@operator
def outer(x, y):
    return x[:, None] * y.reshape(1, y.shape[0])


@pytest.mark.parametrize("op", [symmetric, crossed, channels_last, outer], ids=lambda op: op.__name__)
def test_cases(op):
    generator = Generator(OperatorSubject(op, "cpu"), {})
    cases = generator.cases(generator.rows[0])
    assert len(cases) > 25
    for case in cases:
        last_line = op.explain(**case.blanks()).split("writes ")[-1]
        assert math.prod(eval(last_line[last_line.index("[") : last_line.index("]") + 1])) < 2**25


@pytest.mark.exhaustive
def test_a_project_is_tried_in_shapes_that_fit(tmp_path):
    done = command(f"{__file__}:symmetric", "--soc", "ascend910b", "-o", tmp_path / "project", "--simulate")
    assert done.returncode == 0 and "passed" in done.stdout, done.stderr
