"""Runs a PyTorch function on tensors without data, and repeats each ATen operator that it calls in the language.

An operator that has no rule here is taken apart by PyTorch's own decomposition.
"""

import contextlib
import functools
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from opwright import dtypes
from opwright.errors import OpwrightError, RankError, RanksNeededError, TraceError, brief
from opwright.ir import nesting
from opwright.ir.node import Marked
from opwright.ir.program import Origin
from opwright.ir.shapes import Dims, Shapes
from opwright.language import creation, views
from opwright.language.lengths import as_lengths, ranked
from opwright.language.marks import differentiated_as, stop_gradient
from opwright.language.promotion import retyped
from opwright.language.pytorch.family import UpdatesInputsError
from opwright.language.pytorch.isolation import isolated
from opwright.language.pytorch.open_symbols import OpenSymbols
from opwright.language.pytorch.opening import OWN_RULE, Opening
from opwright.language.pytorch.rules import RULES, Step
from opwright.language.pytorch.symbols import SYMBOLIC, Symbols
from opwright.language.pytorch.values import Slot
from opwright.language.tensor import InOut, Tensor, lift, typed
from opwright.language.trace import current, is_authors, mistake
from opwright.runtime import torch_private, torch_tensors
from opwright.runtime.torch_private import (
    FakeTensor,
    is_composite,
    op_name,
    op_parameters,
    storage_id,
    tree_leaves,
    tree_map,
)

_VIEWS = {
    **dict.fromkeys(("view", "reshape", "_unsafe_view", "_reshape_alias"), "reshaped"),
    "detach": "detached",
}
_CHECKS_OF_METADATA = {"_assert_tensor_metadata", "sym_constrain_range", "sym_constrain_range_for_size"}
_REPLACING = {"copy", "fill", "zero"}  # which do not read the elements that they replace
_FUNCTIONAL_NAMES = {  # of the operators that work in place, where those do not just end in an underscore
    **{f"__i{name}__": f"bitwise_{name}" for name in ("and", "or", "xor")},
    **{f"__i{name}__": f"__{name}__" for name in ("lshift", "rshift")},
}
_RECURRENT = ("gru", "lstm", "rnn_relu", "rnn_tanh")
_MOST_DEPTH = 24  # of decompositions

Called = Callable[[Mapping[str, Any], Symbols], Any]  # with PyTorch's tensors, and what gives its attributes


def recorded(
    function: Called,
    inputs: Mapping[str, Tensor],
    strides: Mapping[str, Dims],
    outside: Callable[..., Any],
    opening: Opening | None = None,
) -> Any:
    """What `function` gives for the named inputs, which are dense unless they have `strides`.

    `outside` is the user's own function, which `function` calls.
    """
    state = current()
    if state.ranks is None:
        raise RanksNeededError(f"{state.operator} is a PyTorch function, whose formula depends on its tensors' shapes.")
    if opening:
        try:
            with isolated(outside):
                return _Recorder(OpenSymbols(opening)).run(function, inputs, None)
        except _TorchError as error:
            raise _explained(error.cause, inputs) from error.cause
    rules = len(state.shape_rules)
    requirements = len(state.requirements)
    counts = len(state.counts)
    if not strides:
        with contextlib.suppress(_TorchError), isolated(outside):
            return _Recorder(Symbols()).run(function, inputs, None)
    del state.shape_rules[rules:], state.requirements[requirements:], state.counts[counts:]
    try:  # some of PyTorch's operators work only with fixed lengths
        with isolated(outside):
            return _Recorder(Symbols()).run(function, inputs, strides)
    except _TorchError as error:
        raise _explained(error.cause, inputs) from error.cause


class _TorchError(Exception):
    def __init__(self, cause: Exception) -> None:
        self.cause = cause


def _explained(error: Exception, inputs: Mapping[str, Tensor]) -> TraceError:
    places = [Origin(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__) if is_authors(f)]
    where = places[-1] if places else None
    if isinstance(error, torch_private.GuardOnDataDependentSymNode):
        fix = "Choose for each element with torch.where, or write the operator with @ow.operator and ow.loop."
        return mistake(
            "Python's control flow depends on a tensor's elements here, which a trace cannot know.", fix, where
        )
    shapes = ", ".join(f"{name} is {x._value.dtype}{list(_example(x))}" for name, x in inputs.items())
    first_line = str(error).strip().partition("\n")[0]
    problem = f"the function raises {type(error).__name__}: {first_line}"
    return RankError(*mistake(problem, f"Check its arguments: {shapes}.", where).args)


def _example(tensor: Tensor) -> tuple[int, ...]:
    state = current()
    return Shapes(state.operator, state.example)[tensor._node.shape]


class _Recorder(torch_private.TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, symbols: Symbols) -> None:
        super().__init__()
        self._symbols = symbols
        self._fakes = torch_private.FakeTensorMode(shape_env=self._symbols.environment, allow_non_fake_inputs=True)
        self._depth = 0

    def run(self, function: Called, inputs: Mapping[str, Tensor], strides: Mapping[str, Dims] | None) -> Any:
        """The lengths stay open only if `strides` is None."""
        fakes = {name: self._input(x, strides is None, (strides or {}).get(name)) for name, x in inputs.items()}
        roots = {name: self._slot(fake) for name, fake in fakes.items()}
        try:  # below autograd, an operator such as `matmul` arrives whole
            with (
                torch_private.below_autograd(),
                torch_private.enable_python_dispatcher(),
                self._fakes,
                self,
                self._symbols.watching(),
            ):
                result = function(fakes, self._symbols)
        except OpwrightError:
            raise
        except Exception as error:  # it is the user's code
            raise _TorchError(error) from None

        if unmarked := [name for name, root in roots.items() if root.version and not isinstance(inputs[name], InOut)]:
            raise UpdatesInputsError(unmarked)
        updated = {root: inputs[name] for name, root in roots.items() if isinstance(inputs[name], InOut)}
        outputs = [self._output(leaf, updated) for leaf in nesting.leaves(result)]
        for root, port in updated.items():
            port[...] = root.read()
        self._symbols.hand_over()
        return nesting.filled(nesting.template_of(result), iter(outputs))

    def _input(self, tensor: Tensor, is_open: bool, strides: Dims | None) -> Any:
        pairs = zip(tensor.shape, _example(tensor), strict=True)
        shape = [self._symbols.length(length, example, is_open=is_open) for length, example in pairs]
        with self._fakes:
            fake = torch.empty(shape, dtype=torch_tensors.torch_dtype(tensor._value.dtype), device="cpu")
            fake = fake if strides is None else fake.new_empty_strided(shape, strides)
        self._assign(fake, Slot(+tensor))
        return fake

    def _output(self, fake: Any, updated: Mapping[Slot, Tensor]) -> Tensor:
        if not isinstance(fake, torch.Tensor):
            raise mistake(
                f"the function returns {'a number' if isinstance(fake, SYMBOLIC) else brief(fake)}.",
                "Return tensors, in tuples or lists, or None.",
            )
        if (slot := self._slot(fake)) in updated:
            return updated[slot]
        value = +slot.read()
        shape = ranked(frozenset(), as_lengths(self._ours(list(fake.shape))))
        current().require_one_shape(OWN_RULE, ("its result", shape), ("ours", value._node.shape))
        return value

    def __torch_dispatch__(self, op: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        args, kwargs = self._symbols.restored((args, kwargs or {}))
        name = op_name(op)
        asks_for_metadata = name.startswith(("sym_", "is_")) and name != "is_nonzero"
        if asks_for_metadata or name in _CHECKS_OF_METADATA or op.namespace == "prim":
            return op(*args, **kwargs)
        if torch.Tag.nondeterministic_seeded in op.tags and not _rule_of(op) and not is_composite(op):
            return self._random(op, args, kwargs)
        written = [k for k, own in enumerate(op_parameters(op)) if own.alias_info and own.alias_info.is_write]
        result = NotImplemented
        if written:
            result = self._in_place(op, written, args, kwargs)
        elif rule := _rule_of(op):
            result = self._by_rule(op, rule, args, kwargs)
        return self._decomposed(op, args, kwargs) if result is NotImplemented else result

    def _by_rule(self, op: Any, rule: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        with self._symbols.for_shapes_alone(op):
            result = _fake_result(op, args, kwargs)
        torch_private.forget_converted_tensors(self._fakes)  # `Module.to` fails on a tensor that has a weak reference
        fakes = nesting.leaves(result)
        step = Step(result, args, self._symbols.scalar, self._symbols.is_open)
        for fake in fakes:
            if isinstance(fake, torch.Tensor) and dtypes.parse(fake.dtype) is None:
                raise mistake(
                    f"{op} gives {fake.dtype}, which no operator takes.", "Use real numbers of 8 bits or more."
                )

        def shown(place: int, whole: Tensor) -> Tensor:
            found = rule(step, whole, *self._ours(args[1:]), **self._ours(dict(kwargs)))
            return self._in_rank(nesting.leaves(found)[place], fakes[place])

        slots = (self._slot(x) for x in tree_leaves((args, kwargs)) if isinstance(x, FakeTensor))
        if error := next((slot.root.value for slot in slots if isinstance(slot.root.value, TraceError)), None):
            values = [error] * len(fakes)
        else:
            with self._symbols.in_rule():
                found = rule(step, *self._ours(args), **self._ours(dict(kwargs)))
            if found is NotImplemented:
                return NotImplemented
            values = list(map(self._conformed, nesting.leaves(found), fakes))

        first = args[0] if args and isinstance(args[0], FakeTensor) else None
        for place, (fake, value) in enumerate(zip(fakes, values, strict=True)):
            if not isinstance(fake, torch.Tensor) or fake is first:
                continue
            if first is not None and storage_id(fake) == storage_id(first):
                whole = self._slot(first)
                kind: Any = _VIEWS.get(op_name(op), "part") if fake.dtype == first.dtype else "part"
                self._assign(fake, Slot(value, whole, functools.partial(shown, place), kind, whole.root.version))
            elif isinstance(value, TraceError):  # it may yet be overwritten whole
                blank = creation.zeros(self._ours(list(fake.shape)), dtypes.parse(fake.dtype))
                self._assign(fake, Slot(value, before_error=blank))
            else:
                self._assign(fake, Slot(_as_autograd_sees(value)))
        return result

    def _in_rank(self, tensor: Tensor, fake: Any) -> Tensor:
        return tensor if tensor.ndim == fake.ndim else views.reshape(tensor, self._ours(list(fake.shape)))

    def _conformed(self, value: Any, fake: Any) -> Any:
        """A rule's result, in the dtype and the rank that PyTorch gives."""
        if not isinstance(fake, torch.Tensor):
            self._symbols.bind(fake, lambda: value)
            return value
        tensor = lift(value)
        dtype = torch_tensors.checked_dtype("a result", fake)
        if tensor._value.weak or tensor._value.dtype != dtype:
            tensor = Tensor(retyped(typed(tensor), dtype))
        tensor = self._in_rank(tensor, fake)
        for axis, length in enumerate(fake.shape):
            self._symbols.bind(length, functools.partial(tensor.shape.__getitem__, axis))
        self._symbols.agree(fake, tensor)
        return tensor

    def _in_place(self, op: Any, written: Sequence[int], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Runs an operator that writes to its arguments as its functional form, whose result then replaces them."""
        names = [own.name for own in op_parameters(op)]
        outs = {names[k]: kwargs[names[k]] for k in written if op_parameters(op)[k].kwarg_only}
        name = op_name(op) if outs else _FUNCTIONAL_NAMES.get(op_name(op), op_name(op).removesuffix("_"))
        if not outs and (
            written != [0]
            or name == op_name(op)
            or not isinstance(args[0], torch.Tensor)
            or not hasattr(torch.ops.aten, name)
        ):
            return NotImplemented
        targets = list(outs.values()) or [args[0]]
        if not all(isinstance(target, FakeTensor) for target in targets):
            raise mistake("this updates a tensor from outside the function.", "Pass that tensor as an argument.")
        if name in _REPLACING:
            self._forget_error(targets[0])
        with self:
            options = {keyword: value for keyword, value in kwargs.items() if keyword not in outs}
            results = tree_leaves(getattr(torch.ops.aten, name)(*args, **options))
        slots = list(map(self._slot, targets))
        result = op(*args, **kwargs)
        for target, slot, new in zip(targets, slots, results, strict=True):
            if torch.Tag.inplace_view in op.tags:
                self._assign(target, self._slot(new))
                continue
            own = self._slot(new)
            value = own.value if isinstance(own.value, TraceError) else self._conformed(own.read(), target)
            if isinstance(value, Tensor) and isinstance(slot.value, Tensor) and not torch.is_grad_enabled():
                value = differentiated_as(value, slot.read())  # autograd does not see the update
            slot.write(value)
            self._assign(target, slot)
        return result

    def _forget_error(self, target: Any) -> None:
        """`target` is about to be overwritten. If it is all of its storage, an error there will never be read."""
        root = self._slot(target).root
        if isinstance(root.value, TraceError):
            is_all = target.is_contiguous() and target.nbytes == target.untyped_storage().nbytes()
            if is_all and root.before_error is not None:
                root.value = root.before_error

    def _random(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Gives results that are errors once they are read. A module may fill weights at random and replace them."""
        result = op(*args, **kwargs)
        error = mistake(f"{op} is random, and an operator is not.", "Pass random numbers as an input.")
        for fake in tree_leaves(result):
            if args and fake is args[0]:
                self._slot(fake).write(error)
            else:
                self._assign(fake, Slot(error))
        return result

    def _decomposed(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        statistics = [
            self._slot(x)
            for own, x in zip(op_parameters(op), args, strict=False)
            if own.name.startswith("running_") and x is not None
        ]
        before = [(slot.root.version, slot.read()) for slot in statistics]
        result = self._taken_apart(op, args, kwargs)
        for slot, (version, old) in zip(statistics, before, strict=True):
            if slot.root.version != version:  # nor does autograd see a batch norm update its running statistics
                slot.write(differentiated_as(slot.read(), old))
        return result

    def _taken_apart(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        ways = [op.decompose, torch_private.decomposition_table.get(op), getattr(op, "impl_aten", None)]
        if is_composite(op):
            self._symbols.for_native_code((args, kwargs))
        self._depth += 1
        try:
            for way in filter(None, ways if self._depth < _MOST_DEPTH else []):
                with self:
                    if (result := way(*args, **kwargs)) is not NotImplemented:
                        return result
        finally:
            self._depth -= 1
        raise mistake(
            f"from_torch cannot take {op}.",
            "Build it from other functions, or see the list in docs/reference/pytorch.md.",
        )

    def _ours(self, value: Any) -> Any:
        """`value`, with the language's tensors and scalars in the place of PyTorch's."""

        def converted(leaf: Any) -> Any:
            return self._slot(leaf).read() if isinstance(leaf, torch.Tensor) else self._symbols.scalar(leaf)

        return tree_map(converted, value)

    def _assign(self, fake: Any, slot: Slot) -> None:
        fake.opwright_slot = storage_id(fake), slot

    def _slot(self, tensor: Any) -> Slot:
        if not isinstance(tensor, FakeTensor):
            return Slot(_constant(tensor))
        memory, slot = getattr(tensor, "opwright_slot", (None, None))
        if not isinstance(slot, Slot) or memory != storage_id(tensor):
            return Slot(mistake("from_torch has lost track of this tensor.", "Leave out any assignment to its .data."))
        return slot


def _fake_result(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """PyTorch's own result of an operator on tensors without data.

    A recurrent network gets one step. PyTorch would go through all, which is slow and fixes the sequence's length.
    """
    if op_name(op) not in _RECURRENT:
        return op(*args, **kwargs)
    x = args[0]
    time = int(args[-1])  # the last says whether the batch comes first
    y, *states = op(x.narrow(time, 0, 1), *args[1:], **kwargs)
    return y.new_empty(x.shape[time], x.shape[1 - time], y.shape[2]).transpose(0, time), *states


def _rule_of(op: Any) -> Callable[..., Any] | None:
    if op.namespace != "aten":
        return None
    return RULES.get(f"{op_name(op)}.{torch_private.overload_name(op)}") or RULES.get(op_name(op))


def _constant(tensor: Any) -> Tensor:
    if tensor.requires_grad:
        raise mistake(
            "this reads a tensor from outside that requires grad, and it would get none.",
            "Pass it as an argument, or freeze it with .requires_grad_(False).",
        )
    dtype = torch_tensors.checked_dtype("a tensor from outside the function", tensor)
    with torch_private.disable_dispatch_modes():
        values = np.frombuffer(torch_tensors.values_of(tensor), dtype).reshape(tuple(tensor.shape))
    return creation.array(values) if values.ndim or dtype == dtypes.uint64 else creation.full((), values.item(), dtype)


def _as_autograd_sees(value: Tensor) -> Tensor:
    """The value, with no gradient if autograd is off, and with an error for one in an `autograd.Function`.

    In the `forward` of such a function, both of PyTorch's modes of differentiation are off.
    """
    if torch.is_grad_enabled():
        return value
    if torch_private.is_forward_grad_enabled():
        return stop_gradient(value)
    error = mistake("from_torch cannot see the backward of an autograd.Function.", "Use @ow.operator(gradient=...).")

    def refuse(*_: object) -> Any:
        raise error

    return Tensor(value._value.mapped(lambda node: Marked(node.dtype, node, (node,), refuse, None)))
