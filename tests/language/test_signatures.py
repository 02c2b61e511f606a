"""Lists of tensors, attributes that are lists, dtypes or optional, optional outputs, and any dtypes."""

import pickle

import numpy as np
import pytest
import torch
from support.oracles import BACK_ENDS

import opwright as ow


@ow.operator
def clip_all(grads: list[ow.InOut], *, limit: float):
    norm = np.sqrt(sum((grad * grad).sum() for grad in grads))
    for grad in grads:
        grad *= np.minimum(limit / norm, 1)
    return norm


@ow.operator
def summarise(
    x, weights=None, *, axes: list[int] = (0,), dtype: np.dtype = ow.float32, least: float | None = None, count=False
):
    y = (x if weights is None else x * weights).sum(tuple(axes))
    return (y if least is None else np.maximum(y, least)).astype(dtype), (x > 0).sum() if count else None


@pytest.mark.parametrize("on", BACK_ENDS)
def test_a_list_is_updated(on):
    grads = [np.float32([3]), np.float32([[0, 4]])]
    assert clip_all.on(on)(grads, limit=2.5) == 5
    assert [grad.tolist() for grad in grads] == [[1.5], [[0, 2]]]


def test_lists_have_gradients_and_pickle():
    @ow.operator
    def scale(tensors: list[ow.Tensor], by):
        return [x * by for x in tensors]

    tensors = [torch.randn(size, dtype=torch.float64, requires_grad=True) for size in ((2,), (3, 1), ())]
    assert torch.autograd.gradcheck(lambda a, b, by: tuple(scale([a, b], by)), tensors)
    assert pickle.loads(pickle.dumps(scale))([np.ones(1)], np.float64(3))[0].tolist() == [3]
    for bad in (np.ones(2), [np.ones(1)] * 257):
        with pytest.raises(ow.ArgumentTypeError, match="Pass a list of at most 256 tensors"):
            scale(bad, 1.0)


def test_attributes_and_optional_outputs():
    x = np.float32([[1, -2], [3, -4]])
    y, count = summarise(x)
    assert (y.tolist(), y.dtype, count) == ([4, -6], ow.float32, None)
    y, count = summarise(x, x, axes=[1], dtype=torch.int8, least=6, count=True)
    assert (y.tolist(), y.dtype, count) == ([6, 25], ow.int8, 2)
    for name, value in [("axes", [0.5]), ("dtype", "complex64"), ("least", "none")]:
        with pytest.raises(ow.OpwrightError, match=f"summarise: {name}.* is"):
            summarise(x, **{name: value})


def test_masks_labels_and_mixed_floats_need_no_declaration():
    def picked(x, scale, labels, mask):
        return x[labels] * scale * mask

    tensors = torch.randn(5).half(), torch.randn(3), torch.tensor([4, 0, 0]), torch.tensor([True, False, True])
    torch.testing.assert_close(ow.operator(picked)(*tensors), picked(*tensors))
    with pytest.raises(ow.ArgumentTypeError, match="int64"):
        ow.operator(dtypes="floats")(lambda x: x)(tensors[2])
