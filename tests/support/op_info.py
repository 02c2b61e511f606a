"""Runs the samples of PyTorch's own OpInfo database through `from_torch`, and compares with eager PyTorch."""

import itertools
import warnings

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import opwright as ow

_MOST_POOLS = 24  # the samples of a max pool are over a thousand, and each is compiled by itself


def database():
    """By name. Importing it takes several seconds."""
    from torch.testing._internal.common_methods_invocations import op_db

    return {".".join(filter(None, (info.name, info.variant_test_name))): info for info in op_db}


def samples_of(info, most=None):
    """In float32, or else in the first dtype that the operator takes. `most` spreads that many over all."""
    dtype = next(d for d in (torch.float32, torch.int64, torch.bool, *info.dtypes) if d in info.dtypes)
    torch.manual_seed(0)
    found = list(info.sample_inputs("cpu", dtype, requires_grad=info.supports_autograd and dtype.is_floating_point))
    most = most or (_MOST_POOLS if "max_pool" in info.name else len(found) or 1)
    return found[:: -(-len(found) // most) or 1]


def compare(info, sample):
    """It raises unless the values agree, and the gradients too if PyTorch has any."""
    leaves, structure = tree_flatten(((sample.input, *sample.args), sample.kwargs))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def function(*tensors):
        filled = dict(enumerate(leaves)) | dict(zip(places, tensors, strict=True))
        args, kwargs = tree_unflatten(list(filled.values()), structure)
        return info.op(*args, **kwargs)

    def outcome(function):
        tensors = [leaves[place].detach().clone().requires_grad_(leaves[place].requires_grad) for place in places]
        results = tree_leaves(function(*tensors))
        outputs, inputs = (
            [x for x in side if isinstance(x, torch.Tensor) and x.requires_grad] for side in (results, tensors)
        )
        return results, outputs, inputs

    with warnings.catch_warnings(action="ignore"):
        wanted, outputs, inputs = outcome(function)
        found, _, our_inputs = outcome(ow.from_torch(function))
        torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-4, equal_nan=True)
        if outputs and inputs:
            seeds = [torch.randn_like(output) for output in outputs]
            ours = itertools.compress(found, (any(each is output for output in outputs) for each in wanted))
            torch.testing.assert_close(
                torch.autograd.grad(list(ours), our_inputs, seeds, materialize_grads=True),
                torch.autograd.grad(outputs, inputs, seeds, materialize_grads=True),
                rtol=1e-3,
                atol=1e-4,
                equal_nan=True,
            )
