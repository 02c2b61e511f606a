"""Keeps the trace of a PyTorch function apart from the program around it, so that neither changes the other."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from opwright.ir.node import Input
from opwright.ir.walks import walk
from opwright.language.pytorch.snapshots import Snapshot
from opwright.language.pytorch.symbols import SYMBOLIC
from opwright.language.pytorch.values import Slot
from opwright.language.tensor import Tensor, lift
from opwright.language.trace import mistake
from opwright.runtime import torch_private
from opwright.runtime.torch_private import FakeTensor, tree_leaves


@contextlib.contextmanager
def isolated(function: Callable[..., Any]) -> Iterator[None]:
    with _default_modes(), _leaving_no_fakes(function):
        yield


@contextlib.contextmanager
def _default_modes() -> Iterator[None]:
    """Resets whatever the caller has switched on or off, and hides these calls from the caller's tracers."""
    log = torch_private.fake_tensor_logger()  # which would print each error that we raise again
    was_disabled = log.disabled
    log.disabled = True
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # on which a whole transformer layer is one operator
    modes = [torch_private.pop_function_mode() for _ in range(torch_private.function_mode_count())]
    try:
        with (
            torch_private.disable_dispatch_modes(),
            torch_private.disable_transforms(),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch_private.set_forward_grad_enabled(True),
            torch.autocast("cpu", enabled=False),
        ):
            yield
    finally:
        log.disabled = was_disabled
        torch.backends.mha.set_fastpath_enabled(had_fast_path)
        for mode in reversed(modes):
            torch_private.push_function_mode(mode)


@contextlib.contextmanager
def _leaving_no_fakes(function: Callable[..., Any]) -> Iterator[None]:
    """Undoes what a function caches outside itself while it is traced, such as a table of positions."""
    snapshot = Snapshot(function)
    try:
        yield
    finally:
        left = [leaf for leaf in tree_leaves(snapshot.new_values()) if isinstance(leaf, (FakeTensor, *SYMBOLIC))]
        snapshot.clear_caches()
        if left:
            snapshot.restore()
    values = (getattr(fake, "opwright_slot", (None, Slot(lift(0))))[1].root.value for fake in left)
    if any(isinstance(node, Input) for node in walk(value._node for value in values if isinstance(value, Tensor))):
        raise mistake(
            "the function keeps a tensor outside itself that it has computed from its arguments.",
            "Return that tensor, or update an argument in place.",
        )
