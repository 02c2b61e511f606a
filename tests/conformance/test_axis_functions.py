"""Splitting, joining, transposing, indices and optional inputs, on every back end, against PyTorch."""

import numpy as np
import pytest
import torch
from support import axis_operators as operators
from support import within_tolerance

import opwright as ow


@pytest.fixture
def normal(rng):
    return lambda *shape: torch.from_numpy(rng.normal(size=shape).astype(np.float32))


def agrees(operator, on, *args, **kwargs):
    def wide(value):
        return value.double() if isinstance(value, torch.Tensor) and value.is_floating_point() else value

    wanted = operators.TWINS[operator](*map(wide, args), **{name: wide(value) for name, value in kwargs.items()})
    for _ in range(2 if on == "cpu" else 1):  # the second call takes a shortcut
        got = operator.on(on)(*args, **kwargs)
        for ours, theirs in zip(got if isinstance(got, tuple) else (got,), wanted, strict=True):
            assert ours.shape == theirs.shape
            within_tolerance(ours.numpy(), theirs)


def test_a_join_of_parts(on, normal):
    for shape, small in [((2,), (2,)), ((3, 50, 64), (50, 64)), ((700, 2), (1,)), ((2, 20002), (3, 1, 20002))]:
        agrees(operators.rotary, on, normal(*shape), normal(*small), normal(*small))


def test_parts_of_a_broadcast_along_any_axis(on, normal):
    for dim in (0, 1, -1):
        for bias in ((300,), (9, 1), ()):
            agrees(operators.gates, on, normal(6, 9, 300), normal(*bias), dim=dim)
    agrees(operators.gates, on, normal(4, 0), normal(1))


def test_parts_of_parts_and_of_a_reduction(on, normal):
    for shape in [(2, 2), (38, 3, 602)]:
        agrees(operators.quarters, on, normal(*shape))


@pytest.mark.long_on_chips
def test_a_join_of_unequal_tensors_is_used_again(on, normal):
    for a, b, dim in [((3, 70), (5, 70), 0), ((40, 1), (40, 333), -1), ((2, 0, 5), (2, 4, 5), 1)]:
        agrees(operators.stacked, on, normal(*a), normal(*b), dim=dim)


def test_parts_are_read_before_they_are_overwritten(on, normal):
    x = normal(3, 20002)
    wanted = x.roll(10001, -1)
    operators.swap_halves.on(on)(x)
    assert torch.equal(x, wanted)


def test_two_tensors_trade_places(on, normal):
    @ow.operator(dtypes=operators.F32)
    def trade(x: ow.InOut, y: ow.InOut):
        x[...], y[...] = x + ow.sum(y), y + ow.max(x) * ow.transpose(y, (1, 0))

    x, y = normal(3, 700), normal(90, 90)
    wanted = x.double() + y.double().sum(), y + x.max() * y.T.double()
    trade.on(on)(x, y)
    within_tolerance(x, wanted[0])
    within_tolerance(y, wanted[1])


def test_a_temporary_keeps_every_digit_of_an_integer(on):
    @ow.operator(dtypes=[ow.int32])
    def rolled(a, b):
        first, second = ow.split(ow.concatenate([a, b]), 2)
        return first - second

    a, b = np.arange(2**31 - 30, 2**31, dtype=np.int32), np.arange(2**30, 2**30 + 50, dtype=np.int32)
    np.testing.assert_array_equal(rolled.on(on)(a, b), np.subtract(*np.split(np.concatenate([a, b]), 2)))


@pytest.mark.long_on_chips
def test_the_first_extreme_of_a_join(on, normal):
    x = normal(3, 50)
    found = ow.operator(lambda x: ow.argmax(ow.concatenate([x, -x], 0), -1), dtypes=operators.F32).on(on)(x)
    assert torch.equal(found, torch.cat([x, -x]).argmax(-1))


def test_a_transpose_needs_its_rank(on, normal):
    swapped = ow.operator(lambda x: ow.transpose(x, (-1, 0)) + 1, dtypes=operators.F32).on(on)
    assert swapped(normal(0, 3)).shape == (3, 0)
    with pytest.raises(ow.ArgumentError, match=r"x has shape \(2, 3, 4\), but must have 2 dimensions"):
        swapped(normal(2, 3, 4))


def test_out_may_be_an_input_whose_parts_move(normal):
    x, cos, sin = normal(5, 9000), normal(9000), normal(9000)
    wanted = operators.rotary(x, cos, sin)
    for _ in range(2):
        copy = x.clone()
        assert torch.equal(operators.rotary(copy, cos, sin, out=copy), wanted)


def test_parts_of_strided_tensors(normal):
    agrees(operators.rotary, "cpu", normal(600, 40).T, normal(1200)[::2], normal(40, 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
@pytest.mark.long_on_chips
def test_the_first_extreme_is_found(on, dtype, rng):
    for shape, dim in [((1,), 0), ((300, 5), -1), ((300, 70), 0), ((3, 40, 130), 1), ((2, 30011), 1)]:
        x = torch.from_numpy(rng.integers(-20, 20, shape) + (2**31 - 30) * (dtype == torch.int32)).to(dtype)
        agrees(operators.extremes, on, x, dim=dim)
        if dtype == torch.float32:
            x.view(-1)[[x.numel() // 2, -1]] = torch.nan
            agrees(operators.extremes, on, x, dim=dim)


@pytest.mark.long_on_chips
def test_optional_inputs(on, normal):
    x, weight, bias = normal(37, 130), normal(130), normal(130)
    for given in ({}, {"weight": weight}, {"bias": bias}, {"weight": weight, "bias": bias}):
        agrees(operators.layer_norm, on, x, **given)
    norm = operators.layer_norm.on(on)
    assert torch.equal(norm(x, None, bias), norm(x, bias=bias))


@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((1000, 3), 1),
        ((70, 64), 1),
        ((5, 3001), 1),
        ((2, 50001), 1),
        ((33, 700), 0),
        ((4, 200, 37), 1),
        ((9001, 20), 0),
    ],
    ids=str,
)
def test_rows_of_any_length_and_direction(on, shape, dim, normal):
    agrees(
        operators.layer_norm, on, normal(*shape), normal(shape[-1]), normal(shape[0], *[1] * len(shape[1:])), dim=dim
    )


def test_an_operator_passes_its_axis_and_absent_inputs_on(normal):
    @ow.operator
    def twice(x, bias=None, *, axis: ow.Axis = -1):
        return operators.layer_norm(x, bias=bias, dim=axis) * 2

    x = normal(6, 7)
    assert torch.equal(twice(x, axis=0), operators.layer_norm(x, dim=0) * 2)


@pytest.mark.parametrize(
    ("operator", "shapes", "options", "message"),
    [
        (operators.gates, [(4, 5), (5,)], {}, "axis 1 does not split into 3 equal parts"),
        (operators.gates, [(4, 6), (6,)], {"dim": 2}, "there is no axis 2"),
        (operators.quarters, [()], {}, "no axis to split or join along"),
        (
            operators.stacked,
            [(2, 3), (2, 4)],
            {},
            r"a has shape \(2, 3\) and b has shape \(2, 4\), which cannot be joined",
        ),
        (operators.extremes, [(2, 0)], {}, "of no elements is undefined"),
    ],
)
def test_shapes_that_do_not_fit(operator, shapes, options, message, normal):
    with pytest.raises(ow.ArgumentError, match=message):
        operator(*(normal(*shape) for shape in shapes), **options)


def _compares_its_axis(x, *, dim: ow.Axis = -1):
    return x if dim == 0 else -x


def _optional_update(x, state: ow.InOut = None):
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ow.split(x, 0), "cannot make 0 parts"),
        (lambda x: ow.concatenate(x), "Give a list"),
        (lambda x: ow.concatenate([x, 1.0]), "single number"),
        (lambda x: ow.transpose(x, (0, 0)), "Name each axis once"),
        (lambda x: ow.transpose(x, (0, 2)), "Name each axis once"),
        (lambda x: x << 1, "move an integer"),
        (lambda x=None: x, "needs a tensor input"),
        (_compares_its_axis, "dim is an ow.Axis"),
        (_optional_update, "only a tensor that is read may be left out"),
    ],
)
def test_mistakes(function, message, normal):
    with pytest.raises(ow.TraceError, match=message):
        ow.operator(function)(normal(4))
