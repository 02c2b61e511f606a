"""Proximal Adagrad as an optimizer of PyTorch's."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

import opwright as ow
from opwright.errors import ArgumentError, ArgumentTypeError, OpwrightError, brief
from opwright.ops._proximal_adagrad import proximal_step

_NUMBERS = "lr", "l1", "l2", "initial_accumulator_value"
_HALVES = torch.float16, torch.bfloat16
# The dtype of a parameter's state, by its own.
_STATE = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.float32: torch.float32,
    torch.float64: torch.float64,
}
_ROWS = [(own, own, grad) for own in (torch.float32, torch.float64) for grad in _STATE]
_ROWS_WITH_MASTER = [(own, torch.float32, torch.float32, grad) for own in _HALVES for grad in _STATE]
_FLOAT32_MAX = torch.finfo(torch.float32).max


def _stepped(
    var: ow.Tensor, accum: ow.Tensor, grad: ow.Tensor, lr: ow.Tensor, l1: ow.Tensor, l2: ow.Tensor
) -> tuple[ow.Tensor, ow.Tensor]:
    """The new `var` and `accum`. An element whose accumulator is still 0 has had no gradient, and stays."""
    grad = grad.astype(accum.dtype)
    total = accum + grad * grad
    return ow.where(total == 0, var, proximal_step(var, total, lr, l1, l2, grad)), total


@ow.operator(dtypes=_ROWS, broadcast=False)
def _step(var: ow.InOut, accum: ow.InOut, grad: ow.Tensor, lr: ow.Scalar, l1: ow.Scalar, l2: ow.Scalar) -> None:
    var[...], accum[...] = _stepped(var, accum, grad, lr, l1, l2)


@ow.operator(dtypes=_ROWS_WITH_MASTER, broadcast=False)
def _step_with_master(
    var: ow.InOut, accum: ow.InOut, master: ow.InOut, grad: ow.Tensor, lr: ow.Scalar, l1: ow.Scalar, l2: ow.Scalar
) -> None:
    """Steps a float32 copy of `var`, in which steps too small for 16 bits add up.

    Where the copy no longer rounds to `var`, the user has changed `var` since the last step, and `var` wins.
    """
    is_current = master.astype(var.dtype) == var
    start = ow.where(is_current, master, var.astype(ow.float32))
    moved, total = _stepped(start, accum, grad, lr, l1, l2)
    var[...], accum[...], master[...] = moved, total, moved


class _Update(NamedTuple):
    parameter: torch.Tensor
    state: dict[str, torch.Tensor]
    kernel: ow.Operator
    tensors: tuple[torch.Tensor, ...]  # those of `kernel`: whole, a shard, or some rows
    numbers: tuple[float, ...]
    rows: tuple[torch.Tensor, ...] | None


class ProximalAdagrad(torch.optim.Optimizer):  # type: ignore[misc]
    """Adagrad with L1 and L2 proximal terms, which drive weights to exactly 0.

    A float16 or bfloat16 parameter has a float32 copy in the state, so that small steps are not rounded away.

    Args:
        params: Tensors or parameter groups.
        lr: The learning rate. At 0 the accumulators still grow, and no parameter moves.
        l1: The strength of the L1 term.
        l2: The strength of the L2 term.
        initial_accumulator_value: Where each element's sum of squared gradients starts.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 0.01,
        l1: float = 0.0,
        l2: float = 0.0,
        initial_accumulator_value: float = 0.1,
    ) -> None:
        defaults = dict(zip(_NUMBERS, (lr, l1, l2, initial_accumulator_value), strict=True))
        _numbers(defaults, "")
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if isinstance(param_group, dict):
            _numbers(self.defaults | param_group, f" of group {len(self.param_groups)}")
        super().add_param_group(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates each parameter that has a gradient. If one is refused, none is changed."""
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for parameter, state, kernel, tensors, numbers, rows in list(self._updates()):
                kernel(*tensors, *numbers)
                self._keep(parameter, state)
                if rows is not None:
                    for whole, part in zip((parameter, *state.values()), tensors[:-1], strict=True):
                        whole[rows] = part
        return loss

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """As PyTorch's, but the state keeps its precision. PyTorch would round it to its parameter's dtype."""
        states: dict[torch.Tensor, dict[str, torch.Tensor]] = {}

        def read(_: object, saved: Mapping[str, Any]) -> None:
            for place, (group, ours) in enumerate(zip(saved["param_groups"], self.param_groups, strict=False)):
                _numbers(group, f" of the saved group {place}")
                for number, (key, parameter) in enumerate(zip(group["params"], ours["params"], strict=False)):
                    if state := saved["state"].get(key):
                        states[parameter] = _restored(state, parameter, _label(place, number))

        def restore(_: object) -> None:
            for parameter, state in states.items():
                self._keep(parameter, state)

        with self.register_load_state_dict_pre_hook(read), self.register_load_state_dict_post_hook(restore, True):
            super().load_state_dict(state_dict)

    def _keep(self, parameter: torch.Tensor, state: Mapping[str, torch.Tensor]) -> None:
        kept = self.state[parameter]
        kept.pop("master", None)  # a parameter that has been widened needs it no longer
        kept.update(state)

    def _updates(self) -> Iterator[_Update]:
        """The update of each parameter that has a gradient, once it has passed every check."""
        for place, group in enumerate(self.param_groups):
            *numbers, start = _numbers(group, f" of group {place}")
            for number, parameter in enumerate(group["params"]):
                if (grad := parameter.grad) is None:
                    continue
                try:
                    state = _state(parameter, self.state.get(parameter, {}), start)
                    yield _update(parameter, state, grad, tuple(numbers))
                except OpwrightError as error:
                    reason = str(error).removeprefix("_step: ").removeprefix("_step_with_master: ")
                    reason = reason.removesuffix(" Nothing was updated.")
                    raise type(error)(
                        f"ProximalAdagrad: for {_label(place, number)}, {reason} Nothing was updated."
                    ) from None


def _state(parameter: torch.Tensor, kept: Mapping[str, torch.Tensor], start: float) -> dict[str, torch.Tensor]:
    """What a step updates beside the parameter, in the kernel's order. Whatever is not `kept` yet is made."""
    accumulator = kept.get("accumulator")
    if accumulator is None:
        accumulator = torch.full_like(parameter, start, dtype=_state_dtype(parameter))
    if parameter.dtype not in _HALVES:
        return {"accumulator": accumulator}
    master = kept.get("master")
    if master is None:
        master = parameter.detach().float()
    return {"accumulator": accumulator, "master": master}


def _update(parameter: Any, state: dict[str, Any], grad: Any, numbers: tuple[float, ...]) -> _Update:
    kernel = _step_with_master if "master" in state else _step
    tensors = (parameter, *state.values(), grad)
    rows = None
    if not _are_plain(tensors):
        written = tensors[:-1]
        if grad.is_sparse and parameter.layout == torch.strided and all(t.shape == grad.shape for t in written):
            kernel._dispatcher.check(*written, torch.empty((), dtype=parameter.dtype).expand(grad.shape), *numbers)
            grad = grad.to(state["accumulator"].dtype).coalesce()  # rows that came twice are summed, then squared
            rows = tuple(grad.indices())
            if any(((index < 0) | (index >= length)).any() for index, length in zip(rows, grad.shape, strict=False)):
                raise ArgumentError(f"the sparse gradient has an index outside {tuple(grad.shape)}. Mend it.")
            tensors = (*(tensor[rows] for tensor in written), grad.values())
        elif _is_distributed(parameter):
            placements = parameter.placements
            if any(getattr(tensor, "placements", None) != placements for tensor in tensors):
                raise ArgumentError(f"the gradient or the state is not laid out as {placements}. Redistribute it.")
            tensors = tuple(tensor.to_local() for tensor in tensors)
        if not _are_plain(tensors):
            kernel._dispatcher.check(*tensors, *numbers)
    return _Update(parameter, state, kernel, tensors, numbers, rows)


def _is_distributed(tensor: object) -> bool:
    return isinstance(tensor, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ()))


def _are_plain(tensors: Sequence[Any]) -> bool:
    """A quick test that the kernel would take these: a parameter, its state and its gradient."""
    var, *state, grad = tensors
    device = var.device
    shape = var.shape
    for tensor in tensors:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
            return False
        if not tensor.is_contiguous() or tensor.is_neg() or tensor.device != device or tensor.shape != shape:
            return False
    if not (var.is_cpu or var.is_cuda) or grad.dtype not in _STATE:
        return False
    for tensor in state:
        if tensor.dtype != _STATE.get(var.dtype):
            return False
    span = max(state[0].nbytes, grad.nbytes)
    free = 1  # the address 0 stands for no memory
    for address in sorted([tensor.data_ptr() for tensor in tensors]):
        if address < free:
            return False
        free = address + span
    return True


def _numbers(group: Mapping[str, Any], where: str) -> list[float]:
    found = []
    for name in _NUMBERS:
        value = group.get(name)
        try:
            number = math.nan if isinstance(value, bool | str) else float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError, RuntimeError, OverflowError):
            number = math.nan
        if not 0 <= number <= _FLOAT32_MAX:
            raise ArgumentError(f"ProximalAdagrad: {name}{where} is {brief(value)}. Pass a finite number from 0 up.")
        found.append(number)
    return found


def _state_dtype(parameter: torch.Tensor) -> torch.dtype:
    if parameter.dtype not in _STATE or parameter.layout != torch.strided:
        raise ArgumentTypeError(
            f"it is {parameter.dtype} and {parameter.layout}. Pass dense, real floats of 16 bits or more."
        )
    return _STATE[parameter.dtype]


def _restored(state: Mapping[str, Any], parameter: torch.Tensor, label: str) -> dict[str, torch.Tensor]:
    """A copy of a saved state. It may lack the master copy, as a float32 parameter's does. A step then makes one."""
    wanted = {"accumulator": "an accumulator"}
    if parameter.dtype in _HALVES and "master" in state:
        wanted["master"] = "a master copy"
    restored = {}
    for name, words in wanted.items():
        saved = state.get(name)
        if not isinstance(saved, torch.Tensor) or saved.shape != parameter.shape:
            have = f"one of shape {tuple(saved.shape)}" if isinstance(saved, torch.Tensor) else "none"
            raise ArgumentError(
                f"ProximalAdagrad: {label} needs {words} of shape {tuple(parameter.shape)}, and the state has "
                f"{have}. Load one that ProximalAdagrad saved for this model."
            )
        restored[name] = saved.detach().to(parameter.device, _state_dtype(parameter), copy=True)
    return restored


def _label(group: int, number: int) -> str:
    return f"parameter {number} of group {group}"
