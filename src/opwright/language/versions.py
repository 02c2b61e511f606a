"""An operator's traces and kernels, kept apart for each state of what its function reads from outside."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from opwright.ir.program import Program
from opwright.ir.signature import Example, Statics
from opwright.language import tracer
from opwright.language.captures import Captures
from opwright.language.gradient import Row
from opwright.language.tensor import Tensor
from opwright.runtime import torch_tensors
from opwright.runtime.dispatch import Dispatcher

if TYPE_CHECKING:
    from opwright.language.operator import Operator
    from opwright.runtime.torch_library import Library

_MOST_KEPT = 16
_MOST_RETRACED = 64  # a version with more traces is replaced without a look at whether they still hold


class Version:
    """What an operator has traced and built while the values that its function reads from outside were the same."""

    def __init__(self, operator: "Operator") -> None:
        self._operator = operator
        self.dispatcher = Dispatcher(operator._signature, self._trace, self.call)
        self.gradients: dict[tuple[str, ...], Operator] = {}
        self._simulated: dict[str, Callable[..., Any]] = {}
        self._library: Library | None = None
        self._programs: dict[tuple[Row, str, Example | None], tuple[Statics, Program]] = {}

    def _trace(self, types: Row, statics: Statics, example: Example | None = None, /) -> Program:
        if (key := (types, repr(statics), example)) in self._programs:
            return self._programs[key][1]
        program = self._operator._trace(types, statics, example)
        if len(self._programs) <= _MOST_RETRACED:
            self._programs[key] = statics, program
        self._operator._has_traced(self)
        return program

    def renewed(self) -> "Version":
        """This version, if tracing again now gives the programs that it has. Otherwise a new one."""
        fresh = Version(self._operator)
        if len(self._programs) > _MOST_RETRACED:
            return fresh
        for key, (statics, before) in list(self._programs.items()):
            try:
                program = self._operator._trace(key[0], statics, key[2])
            except Exception:  # a call that needs this trace will raise it again
                return fresh
            fresh._programs[key] = statics, program
            if not program.is_same_as(before):
                return fresh
        return self

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._library and (result := self._library.eager.call(args, kwargs)) is not None:
            return result
        if any(isinstance(value, Tensor) for value in (*args, *kwargs.values())):
            return tracer.inline(self._operator._function, self._operator._signature, args, kwargs)
        if torch_tensors.need_library([*args, *kwargs.values()]):
            return self.library.call(args, kwargs)
        return self.dispatcher.call(args, kwargs)

    @property
    def library(self) -> "Library":
        if self._library is None:
            from opwright.runtime.torch_library import Library  # it imports PyTorch

            self._library = Library(self._operator, self.dispatcher)
        return self._library

    def on(self, back_end: str) -> Callable[..., Any]:
        if not back_end.startswith("sim:"):
            return self.dispatcher.on_device(back_end)
        if back_end not in self._simulated:
            from opwright.runtime.simulated import Simulated  # the back end loads on first use

            soc = back_end.removeprefix("sim:")
            self._simulated[back_end] = Simulated(self._operator._source, self.dispatcher, soc)
        return self._simulated[back_end]


class Versions:
    """The versions of one operator, by the state of what its function reads from outside."""

    def __init__(self, name: str, function: Callable[..., Any] | None, first: Callable[[], Version]) -> None:
        """`function` is None if nothing that changes can affect the traces."""
        self._name = name
        self._function = function
        self._first = first
        self._kept: OrderedDict[Hashable, tuple[Captures, Version]] = OrderedDict()
        self._latest: tuple[Captures, Version] | None = None
        self._made = 1
        self._is_renewing = False
        self._lock = threading.RLock()

    @property
    def is_settled(self) -> bool:
        """Whether the function reads nothing that can change, so that it will never have another version."""
        return self._latest is not None and not self._latest[0].can_change

    def current(self) -> Version:
        latest = self._latest
        if latest is not None and latest[0].is_unchanged():
            return latest[1]
        with self._lock:
            if self._latest and self._is_renewing:  # the function calls its own operator
                return self._latest[1]
            now = Captures(self._function)
            if now.key in self._kept:
                version = self._kept[now.key][1]
            elif self._latest:
                version = self._renewed(self._latest[1])
                now = Captures(self._function)
            else:
                version = self._first()
            self._keep(now, version)
            return version

    def has_traced(self, version: Version) -> None:
        """Notes that `version` has a new trace, which is known to hold only for the present state.

        That state includes what the function itself has changed meanwhile, such as a cache or a counter.
        """
        with self._lock:
            if self._latest is not None and self._latest[1] is version:
                self._kept = OrderedDict((key, pair) for key, pair in self._kept.items() if pair[1] is not version)
                self._keep(Captures(self._function), version)

    def _keep(self, captures: Captures, version: Version) -> None:
        self._latest = self._kept[captures.key] = captures, version
        self._kept.move_to_end(captures.key)
        if len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)

    def _renewed(self, old: Version) -> Version:
        self._is_renewing = True
        try:
            version = old.renewed()
        finally:
            self._is_renewing = False
        if version is not old:
            self._made += 1
            if self._made == _MOST_KEPT:
                warnings.warn(
                    f"{self._name} has been compiled {_MOST_KEPT} times, because a value that it reads from outside "
                    "keeps changing. Pass that value as an attribute or an ow.Scalar, which never recompiles.",
                    stacklevel=2,
                )
        return version
