"""NumPy arrays of any layout, as inputs, as `out=` and as tensors that are updated."""

import gc
import mmap
import sys
import weakref

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import USUAL, run_python, same_bits, twice

import opwright as ow
from opwright import ops


@ow.operator
def axpy(x, y, *, a: float = 2):
    return a * x + y


@ow.operator
def swap_and_add(a: ow.InOut, b: ow.InOut, c):
    a[...], b[...] = b + c, a + c


def misaligned(x):
    moved = np.frombuffer(bytearray(x.nbytes + 1), x.dtype, offset=1).reshape(x.shape)
    moved[...] = x
    return moved


LAYOUTS = {
    "dense": np.copy,
    "fortran": np.asfortranarray,
    "permuted": lambda x: x.transpose(1, 2, 0).copy().transpose(2, 0, 1),
    "reversed": lambda x: x[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "every third": lambda x: np.repeat(x, 3, axis=-1)[..., ::3],
    "padded rows": lambda x: np.concatenate([x, x], axis=-1)[..., : x.shape[-1]],
    "misaligned": misaligned,
    "in records": lambda x: np.rec.fromarrays([np.zeros(x.shape, np.uint8), x]).f1,
    "swapped": lambda x: x.byteswap().view(x.dtype.newbyteorder()),
}


@pytest.mark.parametrize("dtype", [*USUAL, ow.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(2, 3, 5), (31, 50, 43)])
def test_any_layout(dtype, layout, shape, rng):
    x, y = (rng.integers(-30, 30, shape).astype(dtype) for _ in range(2))
    wanted, arranged = (2 * x.astype(float) + y.astype(float)).astype(dtype), LAYOUTS[layout]
    same_bits(twice(axpy, arranged(x), y), wanted)
    same_bits(twice(axpy, arranged(x), arranged(y)), wanted)
    for _ in range(2):
        out = arranged(np.zeros_like(x))
        assert axpy(x, y, out=out) is out
        assert out.astype(out.dtype).tobytes() == arranged(wanted).tobytes()


@pytest.mark.parametrize(
    "shapes", [((), ()), ((), (9,)), ((5000, 1), (3,)), ((3, 1), (1, 5000)), ((2, 1, 40), (70, 1)), ((0, 1), (4,))]
)
def test_broadcasting(shapes, rng):
    x, y = (np.array(rng.normal(size=shape)) for shape in shapes)
    same_bits(twice(axpy, x, y), 2 * x + y)


def test_results_keep_the_inputs_memory_order_and_own_their_data():
    x = np.asfortranarray(np.ones((3, 4), np.float32))
    for _ in range(2):
        y = ops.sinh(x)
        assert y.flags.f_contiguous and y.flags.owndata and y.flags.writeable


def test_lists_and_numbers():
    same_bits(twice(axpy, [[1, 2]], 0.5), [[2.5, 4.5]])
    same_bits(axpy(np.ones(2, np.float16), [1, 2]), np.array([3, 4], np.float16))
    same_bits(axpy(y=np.float32(1), x=2), np.float32(5))
    same_bits(ops.sinh([]), np.empty(0))
    assert ops.kl_div([0.0], [1.0], reduction="sum").dtype == np.float32
    assert ops.asin([0, 1]).dtype == np.float32


@pytest.mark.parametrize(
    ("x", "kind", "message"),
    [
        ("abc", TypeError, "x is 'abc'. Pass an array"),
        (None, TypeError, "x is None"),
        ([[1], [2, 3]], ValueError, "x is .*cannot make one array"),
        ([1j], TypeError, "x is complex128"),
        ([1.0, 1j], TypeError, "complex128"),
        ([1e9], ValueError, "x holds 1000000000.0, which does not fit in float16"),
        (np.ma.masked_array([1.0], [True]), TypeError, "mask would be lost"),
        ([np.ma.masked_array([1.0], [True])], TypeError, "mask would be lost"),
    ],
)
def test_what_is_no_tensor(x, kind, message):
    with pytest.raises(kind, match=message) as caught:
        ops.sinh_custom(x)
    assert isinstance(caught.value, ow.OpwrightError)


def test_wrong_calls():
    x = np.ones(3)
    for args, kwargs, message in [
        ((x,), {}, r"y must be given. Call it as axpy\(x, y, \*, a=2\)"),
        ((x, x, 3), {}, "3 positional arguments"),
        ((x, x), {"x": x}, "x was given twice"),
        ((x, x), {"b": 1}, "no argument named 'b'"),
        ((x, x), {"a": "2"}, "a is '2'. Pass a number"),
        ((x, x), {"a": 10**400}, "a is too large"),
        ((x, np.ones(2)), {}, r"x has shape \(3,\) and y has shape \(2,\), which do not broadcast"),
        ((x, x), {"out": np.ones(4)}, r"out has shape \(4,\), but the result has \(3,\)"),
        ((x, x), {"out": np.ones(3, np.float32)}, "out is float32, but the result is float64"),
        ((x, x), {"out": [0, 0, 0]}, "cannot be written"),
        ((x, x), {"out": (x, x)}, "Pass one array"),
    ]:
        axpy(x, x, a=1)
        with pytest.raises(ow.OpwrightError, match=message):
            axpy(*args, **kwargs)


@pytest.mark.parametrize("count", [10, 50_000])
@pytest.mark.parametrize(
    "out", [lambda b, n: b[1 : n + 1], lambda b, n: b[2 : n + 2], lambda b, n: b[:n], lambda b, n: b[n:0:-1]]
)
def test_out_may_overlap_an_input(count, out):
    axpy(np.ones(count), np.ones(count), out=np.ones(count))
    for _ in range(2):
        buffer = np.arange(count + 2.0)
        x = buffer[1 : count + 1]
        wanted = 3 * x
        same_bits(axpy(x, x, out=out(buffer, count)), wanted)


def test_out_may_hold_a_broadcast_input_or_be_its_transpose():
    x = np.arange(10_000.0).reshape(100, 100)
    wanted = 2 * x[0] + x.T
    same_bits(axpy(x[0], x.T, out=x), wanted)


def test_several_outs():
    both, x = ow.operator(lambda x: (x + 1, x - 1)), np.arange(5.0)
    for _ in range(2):
        high, low = np.empty((2, 5))
        assert both(x, out=(high, low))[1] is low
        same_bits([high, low], [x + 1, x - 1])
    with pytest.raises(ValueError, match=r"out\[0\] and out\[1\] share memory"):
        both(x, out=(low, low))


def test_updates_go_through_views_and_nowhere_else():
    for _ in range(2):
        buffer = np.arange(30.0).reshape(3, 10)
        wanted = buffer.copy()
        wanted[:2, 0:9:3], wanted[:2, 1:9:3] = buffer[:2, 1:9:3] + 1, buffer[:2, 0:9:3] + 1
        swap_and_add(buffer[:2, 0:9:3], buffer[:2, 1:9:3], 1)
        same_bits(buffer, wanted)


def test_updates_are_refused_before_anything_changes():
    buffer = np.arange(12.0)
    a, b, c = buffer.reshape(3, 4)
    frozen = b.view()
    frozen.flags.writeable = False
    swap_and_add(a.copy(), b.copy(), c)
    for args, message in [
        ((a, frozen, c), "b is read-only"),
        ((a, np.broadcast_to(b[0], 4), c), "b is broadcast"),
        ((np.ones((2, 2)), as_strided(b, (2, 2), (8, 8)), 1), "elements share memory"),
        ((a, a, c), "a and b share memory"),
        ((a, buffer[3:7], c), "a and b share memory"),
        ((a, b, a), "a and c share memory"),
        ((a, [1.0] * 4, c), "b is .*cannot be written"),
    ]:
        with pytest.raises(ow.OpwrightError, match=message):
            swap_and_add(*args)
        same_bits(buffer, np.arange(12.0))


def test_one_shortcut_serves_every_length():
    double = ow.operator(lambda x: (2 * x, ow.sum(x)))
    for shape in [(5, 2), (1, 2), (300, 1001), (1, 1), (0, 3), (7, 7)]:
        x = np.ones(shape)
        same_bits(double(x)[0], 2 * x)
        assert double(x)[1] == x.size
    table = double._dispatcher._shortcuts._table
    assert [len(entries) for entries in table.values()] == [1, 1, 1, 1]  # any size, one row, one element, and none


def test_shortcuts_keep_and_leak_nothing():
    x, out, a = np.ones(3), np.ones(3), np.array(2.0)
    watched = [x, out, a, x.dtype, axpy]

    def calls():
        return [axpy(x, x, a=a), axpy(x, x, out=out), swap_and_add(out, x.copy(), x)]

    calls()
    gc.collect()
    counts = [sys.getrefcount(thing) for thing in watched]
    for _ in range(100):
        result = weakref.ref(calls()[0])
    assert result() is None
    assert [sys.getrefcount(thing) for thing in watched] == counts
    first = weakref.ref(y := np.ones(3, np.float16))
    ow.operator(lambda x: x)(y, out=y)
    del y
    assert first() is None


def test_tails_stay_inside_their_tensors():
    """Each tensor ends where a page without access begins."""
    script = f"""
        import ctypes, mmap, numpy as np, opwright as ow
        from opwright import ops
        def at_the_edge(count, dtype):
            pages = np.frombuffer(mmap.mmap(-1, 2 * {mmap.PAGESIZE}), np.uint8)
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + {mmap.PAGESIZE}), 1, 0) == 0
            array = pages[{mmap.PAGESIZE} - count * dtype.itemsize : {mmap.PAGESIZE}].view(dtype)
            array[...] = 1
            return array
        for dtype in (ow.float32, ow.float16, ow.bfloat16):
            for count in range(1, 70):
                a, b, c = (at_the_edge(count, dtype) for _ in range(3))
                assert ops.kl_div(a, b, reduction="sum") == -count
                ops.sinh(a[::-1], out=b)
                ops.inplace_apply_proximal_adagrad(a, b, 1, 1, 1, c)
        print("inside")
    """
    assert run_python(script) == "inside"


def test_a_sum_of_more_than_2_to_the_32_elements():
    count = ow.operator(dtypes=[ow.bool_])(lambda x: ow.sum(x))
    assert count(np.broadcast_to(True, 2**32 + 5)) == 2**32 + 5


@pytest.mark.exhaustive
def test_an_array_of_more_than_2_to_the_32_elements():
    x = np.full(2**32 + 37, 0.5, np.float16)
    x[-1] = 2
    ops.sinh(x, out=x)
    assert x[-1] == np.float16(np.sinh(2))
    assert x[:-1].view(np.int16).min() == x[:-1].view(np.int16).max() == np.float16(np.sinh(0.5)).view(np.int16)
    ops.asin(x[::-1], out=x[::-1])
    assert np.isnan(x[-1]) and x[0] == x[-2] == np.float16(np.arcsin(float(np.float16(np.sinh(0.5)))))
