"""Records a plain eager call for autograd directly, which takes a fraction of the time of a custom operator's call."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import torch

from opwright.ir.program import Program
from opwright.runtime import torch_private, torch_tensors
from opwright.runtime.dispatch import Dispatcher

_TENSORS = (torch.Tensor, torch.nn.Parameter)
_PLAIN = (float, int, bool, str, type(None))
_MOST_FORMS = 1024


class Differentiation(Protocol):
    program: Program

    def as_tensors(self, values: Mapping[str, Any]) -> list[Any]:
        """The tensor inputs, and then each number."""

    def expect_backward(self, wanted: tuple[str, ...]) -> None: ...

    def gradients(
        self, values: Mapping[str, Any], wanted: tuple[str, ...], seeds: Mapping[str, Any], *, is_eager: bool
    ) -> dict[str, Any]: ...


class _Form(NamedTuple):
    """What calls share whose arguments have the same names, types, dtypes, devices, ranks and static values."""

    dispatcher: Dispatcher
    differentiation: Differentiation
    names: tuple[str, ...]
    positional: int


class _Function(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, form: _Form, *values: Any) -> Any:
        keywords = dict(zip(form.names[form.positional :], values[form.positional :], strict=True))
        result = form.dispatcher.entry(*values[: form.positional], **keywords)
        named = dict(zip(form.names, values, strict=True))
        ctx.form = form
        ctx.numbers = {name: value for name, value in named.items() if type(value) not in _TENSORS}
        # The same as the custom operator saves, since a checkpoint may take this path once and that one the next time.
        ctx.save_for_backward(*form.differentiation.as_tensors(named))
        ctx.set_materialize_grads(False)  # 0 times the infinite slope of an unused output would be NaN
        if form.differentiation.program.has_gradient_rules:
            form.differentiation.expect_backward(_wanted(ctx))
        return result

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        form: _Form = ctx.form
        inputs = (tensor.name for tensor in form.differentiation.program.inputs)
        values = ctx.numbers | dict(zip(inputs, ctx.saved_tensors, strict=False))
        outputs = dict(zip(form.differentiation.program.returns, seeds, strict=True))
        found = form.differentiation.gradients(values, _wanted(ctx), outputs, is_eager=True)
        return None, *map(found.get, form.names)


def _wanted(ctx: Any) -> tuple[str, ...]:
    needed = dict(zip(ctx.form.names, ctx.needs_input_grad[1:], strict=True))
    return tuple(tensor.name for tensor in ctx.form.differentiation.program.inputs if needed[tensor.name])


class EagerCalls:
    """The direct path to autograd. It serves a form of call once that has passed a custom operator's checks."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._forms: dict[object, _Form] = {}
        self._statics = [attribute.name for attribute in dispatcher.signature.attributes if attribute.static]
        self._is_eager = torch_private.eagerness_test()

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """The result, or None if the call is not for this path."""
        if not self._forms or not self._is_eager():
            return None
        values = (*args, *kwargs.values())
        if (form := self._forms.get(self._key(values, kwargs))) is None:
            return None
        if (program := form.differentiation.program).assumptions:
            named = dict(zip(form.names, values, strict=True))
            if not program.serves(tuple(named[tensor.name].shape for tensor in program.inputs)):
                return None
        return _Function.apply(form, *values)

    def learn(self, differentiation: Differentiation, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        program = differentiation.program
        values = (*args, *kwargs.values())
        names = (*(port.name for port in program.signature.ports[: len(args)]), *kwargs)
        tensors = {name: value for name, value in zip(names, values, strict=True) if type(value) not in _PLAIN}
        is_simple = (
            tensors.keys() == {tensor.name for tensor in program.inputs}
            and all(map(torch_tensors.is_plain, tensors.values()))
            and any(tensor.requires_grad for tensor in tensors.values())
            and all(tensors[each.name].dtype == torch_tensors.torch_dtype(each.dtype) for each in program.inputs)
            and len({tensor.device for tensor in tensors.values()}) == 1
            and not any(store.in_place for store in program.stores)
            and "out" not in kwargs
            and program.template is None
        )
        if is_simple and self._is_eager():
            if len(self._forms) >= _MOST_FORMS:
                self._forms.clear()
            self._forms[self._key(values, kwargs)] = _Form(self._dispatcher, differentiation, names, len(args))

    def _key(self, values: Sequence[Any], kwargs: Mapping[str, Any]) -> object:
        kinds = [(v.dtype, v.device, v.ndim, v.requires_grad) if type(v) in _TENSORS else type(v) for v in values]
        return *kinds, *kwargs, *[repr(kwargs.get(name)) for name in self._statics]
