"""A program as a `torch.library` operator, for the calls that autograd, autocast or a tracer must see.

That operator is functional. Its arguments are the tensors that are present, and then each number as a 0-D tensor.
"""

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import torch

from opwright import dtypes
from opwright.errors import ArgumentError, ArgumentTypeError, OpwrightError, RanksNeededError, brief
from opwright.ir.program import Program
from opwright.ir.shapes import Strided, dense_strides
from opwright.ir.signature import Attribute, Port, Role, Signature, Statics
from opwright.plan.accesses import memory_order
from opwright.runtime import arguments, arrays, on_device, torch_private, torch_tensors
from opwright.runtime.dispatch import Dispatcher
from opwright.runtime.operands import Operands
from opwright.runtime.torch_autograd import EagerCalls
from opwright.runtime.torch_export import exported
from opwright.runtime.torch_shapes import TorchShapes
from opwright.runtime.torch_transforms import transformable

_registered_names: set[str] = set()


class Differentiable(Protocol):
    @property
    def _dispatcher(self) -> Dispatcher: ...

    @property
    def _library(self) -> "Library": ...

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    def _gradient_of(
        self, inputs: Sequence[str], outputs: Sequence[str], call: tuple[Program, Statics]
    ) -> "Differentiable":
        """The operator for the gradients of `inputs`, from those of `outputs`."""


class Library:
    """The custom operators of one version of an operator, which is the one that `dispatcher` serves."""

    def __init__(self, operator: Differentiable, dispatcher: Dispatcher) -> None:
        self._operator = operator
        self._dispatcher = dispatcher
        self._signature = dispatcher.signature
        self._custom_ops: dict[object, _CustomOp] = {}
        self.eager = EagerCalls(dispatcher)

    def prepare(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple["_CustomOp", list[Any]]:
        """The custom operator of a call, and its arguments."""
        signature = self._signature
        values = arguments.bind(signature, args, kwargs)
        statics = arguments.statics(signature, values)
        tensors = _tensors(signature, values)
        types = tuple(torch_tensors.checked_dtype(signature.name, tensor) for tensor in tensors)
        program = self._dispatcher.trace(types, statics, tuple(tuple(tensor.shape) for tensor in tensors))
        if (key := (types, repr(statics), program.ranks, program.assumptions)) not in self._custom_ops:
            self._custom_ops[key] = _CustomOp(self._operator, self._dispatcher, program, statics)
        numbers = [_number(signature, parameter, values[parameter.name]) for parameter in _numbers(signature)]
        return self._custom_ops[key], [*tensors, *numbers]

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        custom, tensors = self.prepare(args, kwargs)
        self.eager.learn(custom, args, kwargs)
        program = custom.program
        given = dict(zip(custom.names, tensors, strict=True))
        records = torch.is_grad_enabled() and any(map(torch_tensors.requires_grad, tensors))
        destinations = {store.name: given[store.name] for store in program.stores if store.in_place}
        if destinations or kwargs.get("out") is not None:
            destinations = _destinations(program, given, kwargs.get("out"), records=records)
        kept = (t.clone() if records and name in destinations else t for name, t in given.items())  # for the backward
        results = dict(zip((store.name for store in custom.stores), custom.call(list(kept)), strict=True))
        for name in destinations:  # such as running statistics, which must not come to require grad
            if not any(torch_tensors.requires_grad(given[source]) for source in program.slopes[name]):
                results[name] = results[name].detach()
        results |= {name: tensor.copy_(results[name]) for name, tensor in destinations.items()}
        return program.returned(results)


class _CustomOp:
    """One program, registered with `torch.library`."""

    def __init__(self, operator: Differentiable, dispatcher: Dispatcher, program: Program, statics: Statics) -> None:
        self.program = program
        self._operator = operator
        self._dispatcher = dispatcher
        self._statics = statics
        self._numbers = _numbers(program.signature)
        self.names = [parameter.name for parameter in (*program.inputs, *self._numbers)]
        self.stores = sorted(program.stores, key=lambda store: store.dtype not in dtypes.FLOATS)  # as opcheck needs
        self._gradients: dict[object, Differentiable] = {}
        inputs = ", ".join(f"Tensor input{place}" for place in range(len(self.names)))
        schema = f"({inputs}) -> ({', '.join(['Tensor'] * len(program.stores))})"
        self.op = torch.library.custom_op(self._name(), self._run, mutates_args=(), schema=schema)
        self.op.register_fake(self._fake)
        self.op.register_autograd(self.backward, setup_context=self.save)
        self._transformable = transformable(self)

    def call(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        """The tensor of each of `stores`."""
        if torch.compiler.is_exporting():
            results = exported(self.program, dict(zip(self.names, tensors, strict=True)))
            return tuple(results[store.name] for store in self.stores)
        return _as_tuple((self._transformable if torch_tensors.is_transformed() else self.op)(*tensors))

    def _name(self) -> str:
        """A name that no other custom operator has. It is the same in every process that defines the same ones."""
        program = self.program
        facts: list[object] = [program.signature.op_type, [t.dtype.name for t in program.inputs], self._statics]
        if program.ranks:
            facts.append(program.ranks)
        digest = hashlib.sha256(repr((*facts, self.names, program.returns)).encode()).hexdigest()[:8]
        stem = f"opwright::{program.signature.name.encode('ascii', 'ignore').decode()}_{digest}"
        candidates = itertools.chain([stem], (f"{stem}_{k}" for k in itertools.count(1)))
        name = next(name for name in candidates if name not in _registered_names)
        _registered_names.add(name)
        return name

    def _run(self, *tensors: Any) -> Any:
        if self._operator._dispatcher is not self._dispatcher:
            raise ArgumentError(
                f"{self.program.signature.name}: a value that it reads from outside has changed since PyTorch traced "
                "this call. Pass that value as an argument, or trace again: for torch.compile, torch.compiler.reset()."
            )
        values = dict(zip(self.names, tensors, strict=True))
        count = len(self.program.inputs)
        values |= {
            name: values[name].item() for name in self.names[count:] if not torch_tensors.is_on_gpu(values[name])
        }
        for store in self.program.stores:
            if store.in_place:
                original = values[store.name]
                values[store.name] = self._empty(store.dtype, original.shape, tensors).copy_(original)
        written = self.program.written(values, self._dispatcher.entry(**values, **dict(self._statics)))
        results = [written[self.program.stores.index(store)] for store in self.stores]
        if self.program.counts:  # `_fake` gives dense results, since it cannot compare lengths from the data
            results = [result.contiguous() for result in results]
        return results[0] if len(results) == 1 else tuple(results)

    def _fake(self, *tensors: Any) -> Any:
        shapes = TorchShapes(self.program, dict(zip(self.names, tensors, strict=True)))
        results = []
        for store in self.stores:
            if self.program.counts:
                dims = [n if n >= 0 else torch.library.get_ctx().new_dynamic_size() for n in shapes[store.shape]]
                results.append(tensors[0].new_empty(dims, dtype=torch_tensors.torch_dtype(store.dtype)))
            else:
                results.append(self._empty(store.dtype, shapes[store.shape], tensors))
        return results[0] if len(results) == 1 else tuple(results)

    def _empty(self, dtype: dtypes.DType, shape: Any, tensors: Sequence[Any]) -> Any:
        inputs = (Strided(tuple(tensor.shape), tensor.stride()) for tensor in tensors[: len(self.program.inputs)])
        strides = dense_strides(shape, 1, memory_order(tuple(shape), inputs))
        return tensors[0].new_empty_strided(shape, strides, dtype=torch_tensors.torch_dtype(dtype))

    def _gradient(self, wanted: tuple[str, ...], outputs: tuple[str, ...]) -> Differentiable:
        """The gradient operator. It is traced at once, since a gradient rule may read values that will change."""
        if (wanted, outputs) not in self._gradients:
            if self.program.has_gradient_rules and self._operator._dispatcher is not self._dispatcher:
                raise ArgumentError(
                    f"{self.program.signature.name}: a value that it reads from outside has changed since the forward "
                    "call, and its gradient rule would see the new one. Pass that value as an argument."
                )
            made = self._operator._gradient_of(wanted, outputs, (self.program, self._statics))
            signature = made._dispatcher.signature
            present = signature.present(self._statics)
            row = zip(signature.dtypes[0], signature.tensors, strict=True)
            with contextlib.suppress(RanksNeededError):  # it is then traced in the backward pass
                made._dispatcher.trace(tuple(dtype for dtype, port in row if port in present), self._statics)
            self._gradients[wanted, outputs] = made
        return self._gradients[wanted, outputs]

    def as_tensors(self, values: Mapping[str, Any]) -> list[Any]:
        """The custom operator's arguments, for a call that has passed its checks and whose numbers are Python's."""
        tensors = [values[tensor.name] for tensor in self.program.inputs]
        for parameter in self._numbers:
            value = values.get(parameter.name, parameter.default)
            dtype = _number_dtype(parameter)
            number = value if dtype == torch.int64 else float(value)
            tensors.append(torch.scalar_tensor(number, dtype=dtype, device="cpu"))
        return tensors

    def expect_backward(self, wanted: tuple[str, ...]) -> None:
        if self.program.has_gradient_rules:
            with contextlib.suppress(OpwrightError):  # the backward raises it, if there is one
                self._gradient(wanted, tuple(store.name for store in self.stores if store.dtype in dtypes.FLOATS))

    def gradients(
        self, values: Mapping[str, Any], wanted: tuple[str, ...], seeds: Mapping[str, Any], *, is_eager: bool = False
    ) -> dict[str, Any]:
        """The gradients of the `wanted` arguments, from the `seeds` of the outputs, which may be None."""
        given = {s.name: seeds[s.name] for s in self.stores if seeds[s.name] is not None and s.dtype in dtypes.FLOATS}
        if not given:
            return {}
        operator = self._gradient(wanted, tuple(given))
        ports = operator._dispatcher.signature.ports[len(self.program.signature.ports) :]
        keywords = {**values, **dict(self._statics)} | {p.name: s for p, s in zip(ports, given.values(), strict=True)}
        are_plain = all(map(torch_tensors.is_plain, given.values()))
        found = operator(**keywords) if is_eager and are_plain else operator._library.call((), keywords)
        return dict(zip(wanted, _as_tuple(found), strict=True))

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.save_for_backward(*inputs)
        ctx.set_materialize_grads(False)  # 0 times the infinite slope of an unused output would be NaN
        self.expect_backward(
            tuple(name for name, tensor in zip(self.names, inputs, strict=True) if tensor.requires_grad)
        )

    def backward(self, ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        wanted = tuple(name for name, needed in zip(self.names, ctx.needs_input_grad, strict=True) if needed)
        values = dict(zip(self.names, ctx.saved_tensors, strict=True))
        by_name = {store.name: seed for store, seed in zip(self.stores, seeds, strict=True)}
        found = self.gradients(values, wanted, by_name)
        return tuple(
            found[name].to(values[name].device, values[name].dtype) if name in found else None for name in self.names
        )


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _numbers(signature: Signature) -> list[Port | Attribute]:
    return [*signature.scalars, *(attribute for attribute in signature.attributes if not attribute.static)]


def _tensors(signature: Signature, values: Mapping[str, Any]) -> list[Any]:
    """The tensor inputs as PyTorch's, in dtypes that the signature takes."""
    tensors = {p.name: values[p.name] for p in signature.tensors if torch_tensors.is_tensor(values[p.name])}
    types = {name: torch_tensors.checked_dtype(f"{signature.name}: {name}", t) for name, t in tensors.items()}
    if torch_tensors.is_autocast(tensors.values()):
        types = _promoted(signature, types)
        tensors = {name: tensor.to(torch_tensors.torch_dtype(types[name])) for name, tensor in tensors.items()}
    for port in signature.tensors:
        if port.role is Role.IN_OUT and port.name not in tensors:
            raise ArgumentTypeError(
                f"{signature.name}: {port.name} is {brief(values[port.name])}, whose update PyTorch cannot record. "
                "Pass a tensor."
            )
    if device := torch_tensors.first_gpu(tensors.values()):
        near = {n: t.to(device, non_blocking=True) if t.is_cpu and not t.ndim else t for n, t in tensors.items()}
        return list(on_device.moved(signature, {**values, **near}, device).values())
    found = arrays.inputs(signature, {**values, **{name: np.empty(0, dtype) for name, dtype in types.items()}})
    return [
        tensors[n] if n in tensors else torch_tensors.from_array(arrays.copied(array)) for n, array in found.items()
    ]


def _promoted(signature: Signature, types: dict[str, dtypes.DType]) -> dict[str, dtypes.DType]:
    """Under autocast, floats that the operator does not take together get the dtype that holds them all."""
    floats = {name: dtype for name, dtype in types.items() if dtype in dtypes.FLOATS}
    if not floats or signature.rows_with(types):
        return types
    read = [port.name for port in signature.tensors if port.role is Role.TENSOR and port.name in floats]
    return types | dict.fromkeys(read, functools.reduce(dtypes.promote, floats.values()))


def _number_dtype(parameter: Port | Attribute) -> Any:
    return torch.int64 if getattr(parameter, "type", float) is int else torch.float64


def _number(signature: Signature, parameter: Port | Attribute, value: Any) -> Any:
    label = f"{signature.name}: {parameter.name}"
    dtype = _number_dtype(parameter)
    is_whole = dtype == torch.int64
    if isinstance(value, torch.SymInt) or (isinstance(value, torch.SymFloat) and not is_whole):
        return torch.scalar_tensor(value, dtype=dtype)
    if not torch_tensors.is_tensor(value) or (is_whole and value.dtype != dtype):
        if isinstance(parameter, Attribute):
            number = arguments.attribute(signature, parameter, value)
        else:
            number = arguments.number(signature, parameter.name, value)
        return torch.scalar_tensor(number, dtype=dtype, device="cpu")
    if torch_tensors.checked_dtype(label, value) == dtypes.bool_ or value.numel() != 1:
        raise ArgumentError(f"{label} is {value.dtype} of shape {tuple(value.shape)}. Pass one number.")
    if isinstance(parameter, Attribute) and value.requires_grad and torch.is_grad_enabled():
        raise ArgumentError(f"{label} requires grad, but an attribute has none. Detach it, or declare an ow.Scalar.")
    return (value.reshape(()) if value.ndim else value).to(dtype)


def _destinations(program: Program, given: Mapping[str, Any], out: Any, *, records: bool) -> dict[str, Any]:
    """The user's tensors that the call writes, once it is sure that each copy into them will succeed."""
    name = program.signature.name
    inputs = {tensor.name: given[tensor.name] for tensor in program.inputs}
    outs = () if out is None else _as_tuple(out)
    if outs and (records or any(torch_tensors.is_recorded(tensor) for tensor in outs)):
        raise ArgumentError(f"{name}: out is given, and a tensor requires grad. Leave it out, or use torch.no_grad().")
    if not all(map(torch_tensors.is_tensor, outs)):
        raise ArgumentTypeError(f"{name}: out is {brief(out)}, which PyTorch cannot record. Pass a tensor.")
    updated = {store.name: given[store.name] for store in program.stores if store.in_place}
    for port, tensor in updated.items():
        if torch_tensors.is_recorded(tensor) and torch_private.base_of(tensor).is_leaf:
            raise ArgumentError(
                f"{name}: {port} is a leaf that requires grad, which autograd cannot update in place. "
                "Pass a clone, or call it under torch.no_grad(). Nothing was updated."
            )
        if others := [other for other in inputs if other != port and inputs[other] is tensor]:
            raise ArgumentError(f"{name}: {port} is also passed as {others[0]}, but is written. Pass a copy.")
    if torch_tensors.is_transformed() or any(map(torch_tensors.has_no_data, (*inputs.values(), *outs))):
        wanted = [(TorchShapes(program, inputs)[s.shape], s.dtype) for s in program.stores if not s.in_place]
        if outs and [(tuple(tensor.shape), dtypes.parse(tensor.dtype)) for tensor in outs] != wanted:
            raise ArgumentError(f"{name}: out does not fit the results. Pass the shapes and dtypes {wanted}.")
    else:
        with torch.no_grad(), torch_private.disable_dispatch_modes():
            if any(map(torch_tensors.is_on_gpu, inputs.values())):
                on_device.DeviceOperands(program, inputs, out)
            else:
                values = dict.fromkeys(program.signature.parameters) | inputs
                Operands(program, values, arrays.inputs(program.signature, values), out)
    return updated | dict(zip((store.name for store in program.stores if not store.in_place), outs, strict=False))
