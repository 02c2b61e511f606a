"""`x += y` does in an operator what it does in NumPy, or is refused."""

import numpy as np
import pytest

import opwright as ow


def test_an_update_of_an_input_that_is_only_read_is_refused():
    @ow.operator
    def step(p: ow.InOut, m, g):
        m *= 0.9
        m += g
        p -= 0.1 * m

    p, m, g = np.ones((3, 2))
    with pytest.raises(ow.TraceError, match=r"m \*= 0.9\nMark m as ow.InOut"):
        step(p, m, g)
    assert p.tolist() == [1, 1]


@ow.operator
def _doubled_in_place(y):
    y *= 2
    return y


def _by_another_name(x):
    y = x
    y //= 2
    return y


def _of_a_part(x):
    first, _ = ow.split(x, 2)
    first += 1
    return first


@pytest.mark.parametrize("function", [_by_another_name, _of_a_part, lambda x: _doubled_in_place(x + 1)])
def test_so_is_one_that_is_less_plain_to_see(function):
    with pytest.raises(ow.TraceError, match=r"Mark . as ow.InOut"):
        ow.operator(function)(np.ones(2))


def test_every_name_of_a_computed_tensor_sees_its_update():
    def halve(y):
        y /= 2

    def formula(x, scale: ow.Scalar):
        y = x + 1
        alias, copy, before = y, +y, scale
        halve(y)
        scale *= 3
        return alias * scale, copy * before

    x = np.array([1.0, 3.0])
    np.testing.assert_array_equal(ow.operator(formula)(x, 2.0), formula(x, 2.0))


def test_what_an_inner_operator_returns_may_be_updated():
    same = ow.operator(lambda x: x)

    @ow.operator
    def outer(x):
        y = same(x)
        y += 1
        return y - x

    assert outer(np.ones(1)) == 1


def test_parts_and_their_whole_are_never_out_of_step():
    def parts_alone(x, split=ow.split):
        first, second = split(x * 2, 2)
        first += second
        return first * second

    @ow.operator
    def whole_after_part(x):
        y = x * 2
        first, _ = ow.split(y, 2)
        first += 1
        return y

    @ow.operator
    def part_after_whole(x: ow.InOut):
        first, _ = ow.split(x, 2)
        x += 1
        return first

    x = np.arange(4.0)
    np.testing.assert_array_equal(ow.operator(lambda x: parts_alone(x))(x), parts_alone(x, np.split))
    for operator in (whole_after_part, part_after_whole):
        with pytest.raises(ow.TraceError, match=r"shares elements, as a part or a view"):
            operator(x)
