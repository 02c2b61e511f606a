"""Sends an operator's calls to a back end."""

import collections
import functools
from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opwright.chips import CHIPS
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, RanksNeededError, brief, listing
from opwright.ir import reference
from opwright.ir.program import Program, Tracer
from opwright.ir.signature import Example, Role, Signature, Statics
from opwright.plan.host import resolve
from opwright.runtime import arguments, arrays, torch_private, torch_tensors
from opwright.runtime.operands import Operands, as_count

if TYPE_CHECKING:
    from opwright.runtime.on_device import OnDevice

BACK_ENDS = ("cpu", "cuda", "triton-interpreter", *(f"sim:{soc}" for soc in CHIPS))
_MOST_TRACES = 256


def back_end(user: str, name: object) -> str:
    """The back end that `name` spells."""
    if (plain := str(name).lower()) not in BACK_ENDS:
        known = listing([repr(known) for known in BACK_ENDS])
        raise ArgumentError(f"{user}: there is no back end {brief(name)}. Pass {known}.")
    return plain


class Dispatcher:
    """Traces and runs one operator.

    Calls come in by `entry`, which replays a call that is like an earlier one and passes any other on to `general`.
    """

    def __init__(self, signature: Signature, trace: Tracer, general: Callable[..., Any]) -> None:
        self.signature = signature
        self._trace = trace
        cached = functools.lru_cache(maxsize=_MOST_TRACES)
        self._for_all_ranks = cached(lambda types, statics, _: trace(types, statics))
        self._for_ranks = cached(lambda *_: collections.deque[Program](maxlen=_MOST_TRACES))
        self._need_ranks: set[object] = set()
        self.entry = self._general = general
        self._shortcuts: Any = None
        self._on_device: dict[str, OnDevice] = {}

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Runs any call on arrays or tensors, and records a shortcut for the next one like it."""
        return torch_private.uncompiled(self._call)(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = arguments.bind(self.signature, args, kwargs)
        if self._gpu(values):
            return self.on_device("cuda")(*args, **kwargs)
        from opwright.native import jit  # the back end loads on first use
        from opwright.runtime.call import Call, counts_of
        from opwright.runtime.shortcuts import Shortcuts

        inputs = arrays.inputs(self.signature, values)
        if converted := self._converted(values, inputs, kwargs):  # as arrays, they may have a shortcut
            args = tuple(converted.get(port.name, arg) for port, arg in zip(self.signature.ports, args, strict=False))
            return self.entry(*args, **{name: converted.get(name, value) for name, value in kwargs.items()})
        numbers = arguments.run_time_numbers(self.signature, values)
        with jit.lock:  # so that a fork waits until tracing and planning hold no locks
            program = self.program_of(values, inputs)
        counts = counts_of(program, values, inputs, numbers)
        with jit.lock:
            call = Call(program, values, inputs, kwargs.get("out"), counts)
            self._shortcuts = self._shortcuts or Shortcuts(self.signature, self._general)
            self._shortcuts.record(call, args, kwargs, numbers)
            self.entry = self._shortcuts.replay
        return call.run(numbers)

    def on_device(self, back_end: str) -> "OnDevice":
        if back_end not in self._on_device:
            from opwright.runtime.on_device import OnDevice  # the back end loads on first use

            self._on_device[back_end] = OnDevice(self.signature, self.trace, back_end)
        return self._on_device[back_end]

    def trace(self, types: tuple[DType, ...], statics: Statics, example: Example | None = None, /) -> Program:
        """The program for these dtypes and static attributes. The `example` counts only if it asks for a rank."""
        text = repr(statics)  # -0.0 is not 0.0
        if example is None or (types, text) not in self._need_ranks:
            try:
                return self._for_all_ranks(types, statics, text)
            except RanksNeededError:
                if example is None:
                    raise
                self._need_ranks.add((types, text))
        programs = self._for_ranks(types, text, tuple(map(len, example)))
        program = next((program for program in programs if program.serves(example)), None)
        if program is None:
            program = self._trace(types, statics, torch_tensors.plain_shapes(example))
            programs.appendleft(program)
            program.serves(example)  # which makes a guard of each assumption, if the lengths are PyTorch's symbols
        return program

    def program(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Program:
        """The program that a call with these arguments runs."""
        values = arguments.bind(self.signature, args, kwargs)
        return self.program_of(values, arrays.inputs(self.signature, values))

    def check(self, /, *args: Any, **kwargs: Any) -> None:
        """Raises what a call would for its tensors, and writes nothing."""
        values = arguments.bind(self.signature, args, kwargs)
        if device := self._gpu(values):
            self.on_device("cuda").operands(values, kwargs.get("out"), device)
        else:
            inputs = arrays.inputs(self.signature, values)
            Operands(self.program_of(values, inputs), values, inputs, kwargs.get("out"))

    def reference(self, args: Sequence[Any], kwargs: Mapping[str, Any], **rounding: bool) -> dict[str, Array]:
        """The float64 golden of each tensor that this call writes. `rounding` is as for `reference.evaluate`."""
        values = arguments.bind(self.signature, args, kwargs)
        inputs = arrays.inputs(self.signature, values)
        program = self.program_of(values, inputs)
        numbers = arguments.run_time_numbers(self.signature, values)
        example = arrays.shapes_of(inputs)
        counts: tuple[int, ...] = ()
        for stage in program.counting:
            shapes = resolve(stage, example, counts)
            count = stage.stores[0].value
            counts += (as_count(program, reference.evaluate([count], inputs | numbers, shapes, narrow=True)[count]),)
        shapes = resolve(program, example, counts)
        arguments.check_requirements(program, numbers, shapes)
        roots = [store.value for store in program.stores]
        found = reference.evaluate(roots, inputs | numbers, shapes, only_roots=True, **rounding)
        return {s.name: np.broadcast_to(found[s.value], shapes[s.shape]).copy() for s in program.stores}

    def _gpu(self, values: Mapping[str, Any]) -> Any:
        return torch_tensors.first_gpu(values[port.name] for port in self.signature.tensors)

    def program_of(self, values: Mapping[str, Any], inputs: Mapping[str, Array]) -> Program:
        statics = arguments.statics(self.signature, values)
        return self.trace(arrays.dtypes_of(inputs), statics, arrays.shapes_of(inputs))

    def _converted(
        self, values: Mapping[str, Any], inputs: Mapping[str, Array], kwargs: Container[str]
    ) -> dict[str, Any]:
        """The arguments that a shortcut needs in another form.

        An input that is only read, and is neither a plain array nor a tensor, becomes an array. A list among the static
        attributes becomes its interned tuple.
        """
        read = [port.name for port in self.signature.tensors if port.role is Role.TENSOR and port.name in inputs]
        found = {n: inputs[n] for n in read if inputs[n] is not values[n] and not torch_tensors.is_tensor(values[n])}
        for attribute in self.signature.attributes:
            value = values[attribute.name]
            if attribute.static and isinstance(value, list | tuple | range | np.ndarray):
                interned = arguments.interned(arguments.attribute(self.signature, attribute, value))
                if attribute.name in kwargs and interned is not value:
                    found[attribute.name] = interned
        return found
