"""The object that `@operator` makes."""

import contextlib
import functools
import inspect
import os
import pickle
import sys
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opwright.backends.ascend.prototype import Prototype
from opwright.dtypes import Array
from opwright.errors import ArgumentError, ArgumentTypeError, TraceError, brief
from opwright.ir.program import Program, Source, Tracer
from opwright.ir.signature import Example, Role, Signature, Statics
from opwright.language import tracer
from opwright.language.gradient import Gradient, Row, UnknownOutputsError
from opwright.language.versions import Version, Versions
from opwright.runtime import dispatch, torch_private
from opwright.runtime.dispatch import Dispatcher

if TYPE_CHECKING:
    from opwright.runtime.emission import Emitted
    from opwright.runtime.torch_library import Library


class _CurrentDispatcher:
    """Stands for the dispatcher of an operator that may have several versions, and finds the current one."""

    def __init__(self, versions: Versions) -> None:
        self._current = versions.current

    @property
    def entry(self) -> Callable[..., Any]:
        return self._current().dispatcher.entry


class _OnBackEnd:
    def __init__(self, operator: "Operator", back_end: str) -> None:
        self._current = operator._versions.current
        self._back_end = back_end
        self._operator = operator
        self.explain = functools.partial(operator._explain, back_end)

    def __reduce__(self) -> tuple[Any, ...]:
        return Operator.on, (self._operator, self._back_end)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._current().on(self._back_end)(*args, **kwargs)

    def __repr__(self) -> str:
        return repr(self._current().on(self._back_end))


class Operator:
    """An operator. Call it with NumPy arrays or PyTorch tensors, or from the body of another operator."""

    def __init__(
        self,
        function: Callable[..., Any],
        signature: Signature,
        approximates: "Operator | None" = None,
        *,
        trace: Tracer | None = None,
        open_trace: Tracer | None = None,
        differentiated: Sequence[str] = (),
        drops_zero_seeds: bool = False,
        is_frozen: bool = False,
        code: str | None = None,
    ) -> None:
        """An operator that `is_frozen` keeps its traces, whatever changes outside its function.

        `code` is shown as its definition, in place of the function's source.
        """
        functools.update_wrapper(self, function)
        self._function = function
        self._signature = signature
        self._approximates = approximates
        self._trace = trace or functools.partial(tracer.trace, function, signature)
        self._open_trace = open_trace
        self._differentiated = tuple(differentiated)
        self._drops_zero_seeds = drops_zero_seeds
        self._code = code
        self._versions = Versions(signature.name, None if is_frozen else function, functools.partial(Version, self))
        self._forward: Operator | None = None  # the one whose gradient it is
        self._member_wise: Callable[..., Source | None] | None = None
        self._front: Dispatcher | _CurrentDispatcher = _CurrentDispatcher(self._versions)

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    else:  # straight to native code: a Python frame would double the cost of a small call
        __call__ = property(attrgetter("_front.entry"))

    def _member(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple["Operator", Sequence[Any], Mapping[str, Any]]:
        """The operator with a fixed signature that serves a call, and the arguments that it takes."""
        return self, args, kwargs

    def _has_traced(self, version: Version) -> None:
        self._versions.has_traced(version)
        if self._versions.is_settled:
            self._front = self._dispatcher

    @property
    def _dispatcher(self) -> Dispatcher:
        return self._versions.current().dispatcher

    @property
    def _library(self) -> "Library":
        return self._versions.current().library

    def _current_trace(self, types: Row, statics: Statics, example: Example | None = None, /) -> Program:
        return self._dispatcher.trace(types, statics, example)

    @functools.cached_property
    def _as_node(self) -> "Operator":
        """This operator as a node of a graph. An element whose gradient is 0 passes on 0, as it would if fused."""
        return Operator(self._function, self._signature, trace=self._current_trace, drops_zero_seeds=True)

    def __hash__(self) -> int:
        """Also tells torch.compile of this operator. It hashes what is called first, and gives no other notice."""
        torch_private.allow_in_graph(self)
        return id(self)

    def gradient(self, *inputs: str) -> "Operator":
        """The operator that gives the gradients of these inputs, or else of each required float tensor.

        It takes this one's inputs, then a gradient for each float output, then the attributes.
        """
        if not all(isinstance(name, str) for name in inputs):
            raise ArgumentTypeError(
                f"{self._signature.name}.gradient takes the names of inputs, not {brief(inputs)}. "
                "Pass the tensors to the operator that it gives."
            )
        made = self._versions.current().gradients
        if inputs not in made:
            try:
                made[inputs] = self._gradient_of(inputs)
            except (TraceError, UnknownOutputsError):
                from opwright.language.families import GradientFamily  # which is built on this class

                if not self._signature.takes_any_dtypes:
                    raise
                made[inputs] = GradientFamily(self, inputs)
            made[inputs]._forward = self
        return made[inputs]

    def _gradient_of(
        self, inputs: Sequence[str], outputs: Sequence[str] | None = None, call: tuple[Program, Statics] | None = None
    ) -> "Operator":
        made = Gradient(
            self._function, self._signature, self._current_trace, inputs, call, outputs, self._drops_zero_seeds
        )
        return Operator(
            made.function,
            made.signature,
            trace=made.trace,
            differentiated=made.names,
            is_frozen=bool(call),
            code=self._code,
        )

    @property
    def op_type(self) -> str:
        """The name that CANN and graphs know it by."""
        return self._signature.op_type

    def on(self, back_end: str) -> Callable[..., Any]:
        """This operator on a back end: "cpu", "cuda", "triton-interpreter", or "sim:SOC" for a simulated chip."""
        if (name := dispatch.back_end(self._signature.name, back_end)) == "cpu":
            return self
        self._versions.current().on(name)  # it raises if the back end cannot be had
        return _OnBackEnd(self, name)

    def emit(
        self,
        folder: str | os.PathLike[str],
        soc: str | Sequence[str],
        *,
        layout: str | None = None,
        prototype: Prototype | str | os.PathLike[str] | None = None,
        attributes: Mapping[str, object] | None = None,
        licence: str = "",
        force: bool = False,
        torch: bool | Sequence[str] = False,
        language: str | None = None,
        calls: Sequence[Mapping[str, object]] = (),
        tuning: Mapping[str, object] | None = None,
    ) -> list[Path]:
        """Writes this operator as an Ascend C project, and gives its files.

        Args:
            folder: The project's folder.
            soc: ascend910b, ascend910_93 or ascend950, or a list of them.
            layout: "in-tree", for the vendor's ops-math or ops-nn, or "standalone".
            prototype: The op type, names and dtypes to match, or the path of a file or a folder that has them.
            attributes: The one value to emit for attributes that select a trace.
            licence: The text of a header for each source file.
            force: Whether to overwrite files that have been changed since they were emitted.
            torch: Whether to add a binding for torch_npu, or the inputs whose gradients its backward is to give.
            language: "zh" or "en", for the README and the aclnn page. By default "zh" in-tree, and otherwise "en".
            calls: The arguments of some calls, by name. The project serves their dtypes, ranks and attributes.
            tuning: Values for `cores`, `ub_bytes`, `buffers` or `product_tile`, as `opwright tune` suggests them.
        """
        if not isinstance(calls, list | tuple) or not all(isinstance(call, Mapping) for call in calls):
            raise ArgumentTypeError(f"calls is {brief(calls)}. Pass a list that has a dict of arguments for each call.")
        emitted = self._for_calls(calls)._emit(
            folder,
            soc,
            layout=layout,
            matching=prototype,
            attributes=attributes or {},
            licence=licence,
            force=force,
            torch=torch,
            language=language,
            calls=calls,
            tuning=tuning,
        )
        return emitted.paths

    def _for_calls(self, calls: Sequence[Mapping[str, Any]]) -> "Operator":
        """The operator with a fixed signature that serves all of these."""
        return self

    def triton(
        self, *, dtypes: Sequence[object] = (), attributes: Mapping[str, object] | None = None, licence: str = ""
    ) -> str:
        """This operator as the text of a Triton module that stands alone.

        Args:
            dtypes: The combinations to keep, written as for `@operator`. By default those that Ascend C gets.
            attributes: The one value to keep for attributes that select a trace.
            licence: The text of a header.
        """
        from opwright.runtime.emission import triton_module  # the back end loads on first use

        return triton_module(self._source, dtypes, attributes or {}, licence)

    def _emit(self, *args: Any, torch: bool | Sequence[str], **options: Any) -> "Emitted":
        from opwright.runtime.emission import emit  # the back end loads on first use

        if not isinstance(torch, bool | list | tuple):
            raise ArgumentTypeError(f"torch is {brief(torch)}. Pass True, or a list of the inputs to differentiate.")
        names = () if isinstance(torch, bool) else torch
        gradient = None
        if any(port.role is Role.IN_OUT for port in self._signature.ports):
            if names:
                raise ArgumentError(f"{self._signature.name} updates in place, so its binding has no backward.")
        elif self._signature.has_lists:
            if names:
                raise ArgumentError(f"{self._signature.name} takes a list, so its binding has no backward.")
        elif torch:
            try:
                gradient = self.gradient(*names)._source
            except ArgumentError as error:
                if names:
                    raise
                warnings.warn(f"The binding has no backward. {error}", stacklevel=3)
        return emit(self._source, *args, torch=bool(torch), gradient=gradient, **options)

    @property
    def _source(self) -> Source:
        try:
            code = self._code or textwrap.dedent(inspect.getsource(self._function))
        except (OSError, TypeError):  # as when it was typed at a prompt, or is a built-in
            code = ""
        doc = inspect.getdoc(self._function) or ""
        return Source(
            self._signature,
            self._dispatcher.trace,
            doc,
            code,
            self._differentiated,
            self._open_trace,
            self._member_wise,
        )

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The program of this call, its kernels, and what each reads and writes. Nothing runs.

        It takes the arguments of a call, and `on=` for a back end other than the one that would run it.
        """
        back_end = None if "on" in self._signature.parameters else kwargs.pop("on", None)
        return self._explain(back_end, *args, **kwargs)

    def _explain(self, back_end: object, /, *args: Any, **kwargs: Any) -> str:
        from opwright.runtime.explanation import explain  # the back ends load on first use

        return explain(self._source, self._dispatcher, args, kwargs, back_end)

    def reference(self, /, *args: Any, **kwargs: Any) -> dict[str, Array]:
        """Each tensor that this call would write, by name, computed with NumPy in float64. Nothing is written."""
        return self._dispatcher.reference(args, kwargs)

    def __repr__(self) -> str:
        return f"<operator {self._signature}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickles by name if it has one, as a function is pickled, and otherwise by what it is made of."""
        name = getattr(self._function, "__qualname__", "")
        with contextlib.suppress(AttributeError):
            if attrgetter(name)(sys.modules.get(self.__module__)) is self:
                return name
        if self._forward:
            return type(self._forward).gradient, (self._forward, *self._differentiated)
        import cloudpickle  # only this needs it

        return _unpickled, (cloudpickle.dumps(self._parts()),)

    def _parts(self) -> tuple[Any, ...]:
        """A function that makes this operator again, followed by that function's arguments."""
        return functools.partial(Operator, code=self._code), self._function, self._signature, self._approximates


def _unpickled(parts: bytes) -> Operator:
    make, *arguments = pickle.loads(parts)
    return make(*arguments)  # type: ignore[no-any-return]
