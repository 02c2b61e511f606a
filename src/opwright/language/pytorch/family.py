"""The operator that `from_torch` makes, and how it tells a function's tensors from its attributes."""

import functools
import importlib.util
import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from opwright import dtypes
from opwright.errors import ArgumentError, ArgumentTypeError, TraceError, brief
from opwright.ir.options import AscendOptions
from opwright.ir.shapes import Dims
from opwright.ir.signature import REQUIRED, Attribute, Port, Role, Signature
from opwright.language.declaration import PLAIN_TYPES, default_op_type, is_list, without_none
from opwright.language.families import Call, Family, checked_list, member_names
from opwright.language.member_wise import EACH
from opwright.language.operator import Operator
from opwright.language.pytorch.opening import Opening, OpenTracer
from opwright.language.tensor import Tensor
from opwright.language.tracer import AsGiven
from opwright.runtime import arguments, torch_tensors

TENSOR, ATTRIBUTE, LIST = "tensor", "attribute", "list"
_OUT = "out"
_MOST_VALUES = 1024

# In annotations
_IGNORED_WORDS = {"torch", "typing", "collections", "abc", "Optional", "Union", "None", "NoneType"}
_LIST_WORDS = {"list", "List", "tuple", "Tuple", "Sequence"}
_ATTRIBUTE_WORDS = {"bool", "int", "float", "str", "dtype"}


class UpdatesInputsError(TraceError):
    """The function updates inputs in place that its signature does not mark as updated."""

    def __init__(self, names: Collection[str]) -> None:
        super().__init__(
            f"the function updates {min(names)} in place. Call the operator from Python, or clone it first."
        )
        self.names = names


class Argument(NamedTuple):
    """One of the function's arguments."""

    name: str
    kind: str | int  # TENSOR, ATTRIBUTE, or the length of a list of tensors
    is_positional: bool = False
    default: Any = REQUIRED

    @property
    def ports(self) -> list[str]:
        if isinstance(self.kind, int):
            return member_names(self.name, self.kind)
        return [self.name] if self.kind == TENSOR else []


Form: TypeAlias = tuple[Argument, ...]


class _Updates(NamedTuple):
    """The inputs that a call updates, and the strides of those that are not dense.

    Whether `x.contiguous()` or `x.flatten()` is `x` itself depends on those.
    """

    names: frozenset[str] = frozenset()
    strides: tuple[tuple[str, Dims], ...] = ()


def from_torch(function: Callable[..., Any]) -> Operator:
    """Makes an operator of a PyTorch function, which is called as that function is.

    An annotation says whether a parameter is a tensor, and otherwise each call's value does. The function is traced for
    each choice of dtypes, ranks and other arguments. Lengths stay open, as far as the function allows.
    """
    if not callable(function) or isinstance(function, Operator | type):
        raise ArgumentTypeError(f"from_torch: function is {brief(function)}. Pass a function of PyTorch's tensors.")
    if not importlib.util.find_spec("torch"):
        raise ArgumentError("from_torch needs PyTorch. Install opwright[torch].")
    return TorchFamily(function)


class TorchFamily(Family):
    def __init__(self, function: Callable[..., Any], attributes: Collection[str] = ()) -> None:
        """The parameters among `attributes` are no tensors, unless their annotations say so."""
        title = getattr(function, "__name__", type(function).__name__)
        super().__init__(function, re.sub(r"\W", "", title) or "function")
        self._attribute_names = tuple(attributes)
        self._declared = _signature_of(function)
        self._members: dict[object, Operator] = {}
        parameters = self._declared.parameters.values() if self._declared else ()
        self._named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        self._positional = [name for name, p in self._named.items() if p.kind is not p.KEYWORD_ONLY]
        self._kinds = {
            name: _kind_of(p.annotation) or (ATTRIBUTE if name in attributes else None)
            for name, p in self._named.items()
        }
        self._lists = [name for name, kind in self._kinds.items() if kind == LIST]
        self._default_dtype = importlib.import_module("torch").get_default_dtype
        self._values: dict[str, object] = {}
        self._updates: dict[object, _Updates] = {}  # by all that a trace depends on, but for lengths
        self._usual_updates = _Updates()  # in any call that a command has made

    def _call_member(self, method: Callable[[Operator], Callable[..., Any]], /, *args: Any, **kwargs: Any) -> Any:
        while True:
            try:
                return super()._call_member(method, *args, **kwargs)
            except UpdatesInputsError as error:
                self._learn(error.names, *self._split_arguments(args, kwargs))

    def _learn(self, names: Collection[str], form: Any, ports: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        """Notes that calls like this one update the named inputs.

        An input that is not dense is first traced again with its strides, and may then turn out not to be updated.
        """
        key = _trace_key(form, ports, keywords)
        known = self._updates.get(key, _Updates())
        named = (n for each in form for n in Argument(*each).ports)
        laid_out = ((_keyword(name), _strides(port)) for name, port in zip(named, ports, strict=True))
        new = tuple(
            (n, strides) for n, strides in laid_out if n in names and strides and (n, strides) not in known.strides
        )
        if len(self._updates) >= _MOST_VALUES:
            self._updates.clear()
        self._updates[key] = _Updates(known.names.union(() if new else names), known.strides + new)

    def _for_values(self, lengths: Mapping[str, int], values: Mapping[str, Any]) -> Operator:
        while True:
            member = self._with_lengths(lengths)
            try:
                member._dispatcher.program((), values)
            except UpdatesInputsError as error:
                self._usual_updates = _Updates(self._usual_updates.names.union(error.names))
            else:
                return member

    def _member(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        form, ports, keywords = self._split_arguments(args, kwargs)
        updates = self._updates.get(_trace_key(form, ports, keywords)) if self._updates else None
        if (key := (form, updates, self._default_dtype())) not in self._members:
            self._check_call(args, keywords.keys() & {_OUT}, kwargs)
            self._members[key] = self._new_member(tuple(Argument(*each) for each in form), updates or _Updates())
        return self._members[key], ports, keywords

    def _split_arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, list[Any], dict[str, Any]]:
        """The fields of each argument's `Argument`, the tensors, and the other arguments."""
        names = self._positional
        if len(args) > len(names):
            names = [*names, *(f"argument{place}" for place in range(len(names), len(args)))]
        form = []
        ports: list[Any] = []
        keywords = {}
        for place, (name, value) in enumerate((*zip(names, args, strict=False), *kwargs.items())):
            if name == _OUT and name not in self._named:
                keywords[name] = value
                continue
            kind: str | int = ATTRIBUTE if value is None else self._kinds.get(name) or _kind_of_value(value)
            if kind == LIST:
                ports += checked_list(self._name, name, value)
                kind = len(value)
            elif kind == TENSOR:
                ports.append(value)
            else:
                keywords[_keyword(name)] = self._interned(name, value)
            form.append((name, kind, place < len(args)))
        return tuple(form), ports, keywords

    def _interned(self, name: str, value: object) -> object:
        """One object for equal values, so that the call finds its shortcut."""
        if type(value) not in (list, tuple, float, int, str):
            return value
        text = repr(value)
        if (found := self._values.get(text)) is None:
            if len(self._values) >= _MOST_VALUES:
                self._values.clear()
            found = self._values[text] = arguments.interned(arguments.frozen(f"{self._name}: {name}", value))
        return found

    def _check_call(self, args: Sequence[Any], own: Collection[str], kwargs: Mapping[str, Any]) -> None:
        try:
            if self._declared:
                self._declared.bind(*args, **{name: value for name, value in kwargs.items() if name not in own})
        except TypeError as error:
            raise ArgumentTypeError(f"{self._name}: {error}. Call it as the function is called.") from None

    def _with_lengths(self, lengths: Mapping[str, int]) -> Operator:
        """The member with every parameter. One with no annotation is a tensor, unless its default is another value."""
        form = []
        for name, parameter in self._named.items():
            default = parameter.default
            kind = self._kinds[name] or (TENSOR if default is REQUIRED or default is None else ATTRIBUTE)
            is_positional = parameter.kind is parameter.POSITIONAL_ONLY
            if kind != LIST:
                if default is not REQUIRED:
                    default = arguments.frozen(f"{self._name}: the default of {name}", default)
                form.append(Argument(name, kind, is_positional, default))
            elif name in lengths:
                form.append(Argument(name, lengths[name], is_positional))
        if (key := (tuple(form), self._usual_updates)) not in self._members:
            self._members[key] = self._new_member(*key)
        return self._members[key]

    def _new_member(self, form: Form, updates: _Updates) -> Operator:
        ports = tuple(
            Port(
                _keyword(name),
                Role.IN_OUT if updates.names & {_keyword(name), argument.name} else Role.TENSOR,
                None if argument.default is None else REQUIRED,
                is_list=argument.kind == EACH,
            )
            for argument in form
            for name in argument.ports
        )
        if not ports:
            raise ArgumentTypeError(f"{self._name}: no argument is a tensor or an array. Pass at least one.")
        attributes = tuple(self._attribute(argument) for argument in form if argument.kind == ATTRIBUTE)
        signature = Signature(
            self._name,
            default_op_type(self._name),
            ports,
            attributes,
            dtypes=tuple((dtype,) * len(ports) for dtype in dtypes.FLOATS),
            outputs=(),
            broadcast=True,
            allow_empty=True,
            widen=True,
            stated_dtypes=False,
            ascend=AscendOptions(),
            takes_any_dtypes=True,
        )
        body = functools.partial(_body, self._function, signature, form, dict(updates.strides))
        return self._with_member_wise(
            Operator(body(None), signature, open_trace=OpenTracer(self._function, signature, body))
        )

    def _with_function(self, function: Callable[..., Any]) -> Family:
        family = TorchFamily(function, self._attribute_names)
        family._usual_updates = self._usual_updates
        return family

    def _attribute(self, argument: Argument) -> Attribute:
        hint = without_none(self._named[argument.name].annotation)[0] if argument.name in self._named else None
        if hint not in PLAIN_TYPES and not is_list(hint):
            hint = type(argument.default)
        if argument.name in dtype_parameters(self._function):
            kind: type = np.dtype
        elif is_list(hint) or hint is arguments.FrozenList:
            kind = list
        else:
            kind = hint if hint in PLAIN_TYPES else object
        return Attribute(_keyword(argument.name), kind, True, argument.default, takes_any=True)

    def _parts(self) -> tuple[Any, ...]:
        return TorchFamily, self._function, self._attribute_names


def _body(
    function: Callable[..., Any], signature: Signature, form: Form, strides: Mapping[str, Dims], opening: Opening | None
) -> Callable[..., Any]:
    """The function of the language that does what `function` does."""

    typed = [attribute.name for attribute in signature.attributes if attribute.type is np.dtype]

    @functools.wraps(function, updated=())
    def body(*tensors: Tensor | None, **attributes: Any) -> AsGiven:
        from opwright.language.pytorch.recording import recorded  # it imports PyTorch

        def call(fakes: Mapping[str, Any], symbols: Any) -> Any:
            values = {}
            for argument in form:
                name = _keyword(argument.name)
                members = [fakes.get(_keyword(port)) for port in argument.ports]
                if name in typed:
                    values[argument] = torch_dtype(attributes[name])
                elif argument.kind == ATTRIBUTE:
                    values[argument] = symbols.number(name, arguments.thawed(attributes[name]))
                else:
                    values[argument] = members[0] if argument.kind == TENSOR else members
            keywords = {argument.name: value for argument, value in values.items() if not argument.is_positional}
            return function(*(value for argument, value in values.items() if argument.is_positional), **keywords)

        inputs = {port.name: x for port, x in zip(signature.ports, tensors, strict=True) if x is not None}
        return AsGiven(recorded(call, inputs, strides, function, opening))

    return body


def dtype_parameters(function: Callable[..., Any]) -> set[str]:
    """The parameters whose annotation or default says that they take a dtype."""
    parameters = declared.parameters.values() if (declared := _signature_of(function)) else ()
    return {p.name for p in parameters if "torch.dtype" in f"{p.annotation} {type(p.default)}"}


def torch_dtype(value: object) -> object:
    """PyTorch's dtype for the name by which a command or a case file gives one. Any other value stays as it is."""
    return getattr(importlib.import_module("torch"), dtype.name) if (dtype := dtypes.parse(value)) else value


def _trace_key(form: object, ports: Sequence[Any], keywords: Mapping[str, Any]) -> object:
    tensors = tuple((getattr(port, "dtype", None), getattr(port, "ndim", None), _strides(port)) for port in ports)
    return form, tensors, repr([value for name, value in keywords.items() if name != _OUT])


def _strides(value: Any) -> Dims:
    """The strides in elements, or none if the value is dense or is no array or tensor."""
    if torch_tensors.is_tensor(value) and not value.is_contiguous():
        return torch_tensors.plain_shapes([value.stride()])[0]
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        return tuple(abs(stride) // value.itemsize for stride in value.strides)
    return ()


def _keyword(name: str) -> str:
    """The operator's name for a parameter. `out` is renamed, since callers use that for output arrays."""
    return f"{name}_" if name == _OUT else name


def _signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(getattr(function, "forward", function))
    except ValueError:  # PyTorch's built-in functions do not say what they take
        return None


def _kind_of(annotation: Any) -> str | None:
    """What an annotation makes a parameter, or None if it leaves that open. It may be a string."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    words = set(re.findall(r"\w+", text)) - _IGNORED_WORDS
    items = words - _LIST_WORDS
    if items == {"Tensor"}:
        return LIST if words & _LIST_WORDS else TENSOR
    return ATTRIBUTE if items and items <= _ATTRIBUTE_WORDS else None


def _kind_of_value(value: object) -> str:
    def is_tensor(item: object) -> bool:
        return isinstance(item, np.ndarray | Tensor) or torch_tensors.is_tensor(item)

    if isinstance(value, list | tuple) and value and all(map(is_tensor, value)):
        return LIST
    return TENSOR if is_tensor(value) else ATTRIBUTE
