"""Operators whose signature depends on the call, as when they take lists. Each call goes to a member that has one."""

import abc
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, ArgumentTypeError, EmitError, TraceError, brief
from opwright.ir.program import Program, Source
from opwright.ir.signature import MOST_CHIP_MEMBERS, Example, Port, Role, Signature, Statics, list_lengths
from opwright.language.member_wise import EACH, ListVariants, check, one_by_one, verified
from opwright.language.operator import Operator
from opwright.language.separate_members import with_separate_members
from opwright.language.tensor import Tensor
from opwright.language.trace import mistake
from opwright.language.tracer import AsGiven
from opwright.runtime import arguments, arrays, dispatch, torch_tensors

MAX_MEMBERS = 256  # of a list of tensors

_FROM_USUAL_MEMBER = {
    "_signature",
    "_versions",
    "_approximates",
    "_differentiated",
    "_code",
    "_open_trace",
    "_member_wise",
}

Call: TypeAlias = tuple[Operator, Sequence[Any], Mapping[str, Any]]


class Family(Operator, abc.ABC):
    """An operator that has a member for each signature.

    What needs one signature for all calls, such as `emit` and the commands, goes to its `_usual` member.
    """

    _lists: Sequence[str] = ()  # the parameters that are lists of tensors

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._name = name
        self._forward = None

    @abc.abstractmethod
    def _member(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call: ...

    @abc.abstractmethod
    def _with_lengths(self, lengths: Mapping[str, int]) -> Operator:
        """The member that has every parameter, but for the lists that have no length here."""

    def _for_values(self, lengths: Mapping[str, int], values: Mapping[str, Any]) -> Operator:
        """As `_with_lengths`, once it is known which inputs a call with these arguments updates."""
        return self._with_lengths(lengths)

    def _with_function(self, function: Callable[..., Any]) -> "Family":
        """A family like this one, for a function with the same parameters. Only one that takes lists is asked."""
        raise NotImplementedError

    def _for_calls(self, calls: Sequence[Mapping[str, Any]]) -> Operator:
        lengths = [self._lengths_in(call) for call in calls]
        values = [self._by_member(call) for call in calls]
        members = list(map(self._for_values, lengths, values))
        if not self._lists:
            return self._usual()
        if all(map(self._is_member_wise, members, values)):
            return self._each()
        return with_separate_members(self._with_lengths, lengths)

    def _lengths_in(self, call: Mapping[str, Any]) -> dict[str, int]:
        """The length of each list that the call has."""
        given = (name for name in self._lists if call.get(name) is not None)
        lengths = {name: len(checked_list(self._name, name, call[name])) for name in given}
        if empty := [name for name, length in lengths.items() if not length]:
            raise ArgumentError(f"{self._name}: {empty[0]} is empty, but a kernel takes at least one member. Pass one.")
        return lengths

    def _by_member(self, call: Mapping[str, Any]) -> dict[str, Any]:
        values = {name: value for name, value in call.items() if name not in self._lists}
        for name, length in self._lengths_in(call).items():
            values.update(zip(member_names(name, length), call[name], strict=True))
        return values

    def _is_member_wise(self, member: Operator, call: Mapping[str, Any]) -> bool:
        values = arguments.bind(member._signature, (), call)
        inputs = arrays.inputs(member._signature, values)
        statics = arguments.statics(member._signature, values)
        return bool(self._member_wise_for(member, arrays.dtypes_of(inputs), statics, arrays.shapes_of(inputs)))

    def _member_wise_for(
        self, member: Operator, types: tuple[DType, ...], statics: Statics, example: Example
    ) -> Source | None:
        """The operator for one member of each list, if that serves this call of `member`.

        It gives None unless the function treats the lists' members alike and apart.
        """
        lengths = list_lengths(port.name for port in member._signature.ports)
        for name, length in lengths.items():
            if length > MOST_CHIP_MEMBERS:
                raise ArgumentError(f"{name} has {length} members. On a chip, pass at most {MOST_CHIP_MEMBERS}.")
        if len(lengths) < len(self._lists) or len(set(lengths.values())) > 1:
            return None
        each = self._each()
        ports = member._signature.present(statics)
        firsts = [place for place, port in enumerate(ports) if port.name.partition(".")[2] in ("", "0")]
        try:
            check(self._variants(), max(lengths.values()), types, statics, example)
            each._dispatcher.trace(tuple(types[k] for k in firsts), statics, tuple(example[k] for k in firsts))
        except (EmitError, TraceError):  # as when one member alone is too few for the function
            return None
        return each._source

    def _variants(self) -> ListVariants:
        families = self, self._with_function(one_by_one(self._function, self._lists))
        return ListVariants(*(functools.partial(_of_length, family) for family in families))

    def _each(self) -> Operator:
        """The operator for one member of each list."""
        each = self._with_lengths(dict.fromkeys(self._lists, EACH))
        variants = self._variants()
        trace = verified(each._dispatcher.trace, each, variants)
        open_trace = verified(each._open_trace, each, variants) if each._open_trace else None
        return Operator(each._function, each._signature, trace=trace, open_trace=open_trace)

    def _with_member_wise(self, member: Operator) -> Operator:
        if any("." in port.name for port in member._signature.ports):
            member._member_wise = functools.partial(self._member_wise_for, member)
        return member

    def _usual(self) -> Operator:
        if self._lists:
            raise ArgumentError(
                f"{self._name} takes a list of tensors, so only a call can tell its inputs. "
                "Call it from Python, or give --cases."
            )
        return self._with_lengths({})

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_USUAL_MEMBER:
            raise AttributeError(f"an operator has no attribute {name!r}")
        return getattr(self._usual(), name)

    def _call_member(self, method: Callable[[Operator], Callable[..., Any]], /, *args: Any, **kwargs: Any) -> Any:
        member, own_args, own_kwargs = self._member(args, kwargs)
        return method(member)(*own_args, **own_kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call_member(_itself, *args, **kwargs)

    def on(self, back_end: str) -> Callable[..., Any]:
        name = dispatch.back_end(self._name, back_end)
        return self if name == "cpu" else _FamilyOn(self, name)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        return self._explain(kwargs.pop("on", None), *args, **kwargs)

    def _explain(self, back_end: object, /, *args: Any, **kwargs: Any) -> str:
        return str(self._call_member(lambda member: functools.partial(member._explain, back_end), *args, **kwargs))

    def reference(self, /, *args: Any, **kwargs: Any) -> dict[str, Array]:
        return dict(self._call_member(lambda member: member.reference, *args, **kwargs))

    def gradient(self, *inputs: str) -> Operator:
        return GradientFamily(self, inputs)

    def __repr__(self) -> str:
        try:
            parameters = inspect.signature(self._function).parameters.values()
        except ValueError:  # PyTorch's built-in functions do not say what they take
            return f"<operator {self._name}>"
        plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
        return f"<operator {self._name}{plain}>"


def _itself(member: Operator) -> Operator:
    return member


class _FamilyOn:
    def __init__(self, family: Family, back_end: str) -> None:
        self._family = family
        self._back_end = back_end

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._family._call_member(lambda member: member.on(self._back_end), *args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        return self._family._explain(self._back_end, *args, **kwargs)


def member_names(name: str, length: int) -> list[str]:
    return [name] if length == EACH else [f"{name}.{place}" for place in range(length)]


def _of_length(family: Family, length: int) -> Operator:
    return family._with_lengths(dict.fromkeys(family._lists, length))


def checked_list(operator: str, name: str, value: object) -> Sequence[Any]:
    if not isinstance(value, list | tuple) or len(value) > MAX_MEMBERS:
        raise ArgumentTypeError(f"{operator}: {name} is {brief(value)}. Pass a list of at most {MAX_MEMBERS} tensors.")
    return value


class ListFamily(Family):
    """It has a member for each choice of the lists' lengths, with the inputs NAME.0, NAME.1 and so on."""

    def __init__(self, function: Callable[..., Any], signature: Signature, lists: Sequence[str]) -> None:
        super().__init__(function, signature.name)
        self._signature = signature
        self._lists = tuple(lists)
        self._members = functools.lru_cache(maxsize=256)(self._new_member)

    def _member(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        values = arguments.bind(self._signature, args, kwargs)
        lengths: list[int | None] = []
        for name in self._lists:
            if (given := values.pop(name)) is None and self._signature.parameters[name].default is None:
                lengths.append(None)
                continue
            tensors = checked_list(self._name, name, given)
            lengths.append(len(tensors))
            values.update(zip(member_names(name, len(tensors)), tensors, strict=True))
        member = self._members(tuple(lengths))
        ports = [values.pop(port.name) for port in member._signature.ports]
        return member, ports, values | ({"out": kwargs["out"]} if "out" in kwargs else {})

    def _with_lengths(self, lengths: Mapping[str, int]) -> Operator:
        return self._members(tuple(map(lengths.get, self._lists)))

    def _new_member(self, lengths: tuple[int | None, ...]) -> Operator:
        signature = self._signature
        function = self._function
        counts = dict(zip(self._lists, lengths, strict=True))
        groups = {
            p: member_names(p.name, counts[p.name] or 0) if p.name in counts else [p.name] for p in signature.ports
        }
        ports = [
            Port(name, p.role, is_list=counts[p.name] == EACH) if p.name in counts else p
            for p, names in groups.items()
            for name in names
        ]
        if all(port.role is Role.SCALAR for port in ports):
            raise ArgumentError(f"{self._name}: {self._lists[0]} is empty, and there is no other tensor. Pass one.")
        rows = (
            tuple(dtype for port, dtype in zip(signature.tensors, row, strict=True) for _ in groups[port])
            for row in signature.dtypes
        )

        @functools.wraps(function)
        def regrouped(*tensors: Any, **attributes: Any) -> AsGiven:
            rest = iter(tensors)
            given = []
            for port, names in groups.items():
                own = [next(rest) for _ in names]
                if port.name not in counts:
                    given.append(own[0])
                else:
                    given.append(None if counts[port.name] is None else own)
            return AsGiven(function(*given, **attributes))

        own = replace(signature, ports=tuple(ports), dtypes=tuple(dict.fromkeys(rows)))
        return self._with_member_wise(Operator(regrouped, own))

    def _with_function(self, function: Callable[..., Any]) -> Family:
        return ListFamily(function, self._signature, self._lists)

    def _parts(self) -> tuple[Any, ...]:
        return ListFamily, self._function, self._signature, self._lists


class GradientFamily(Family):
    """The gradient of an operator whose outputs only a call can tell. Their gradients follow its own arguments."""

    def __init__(self, forward: Operator, names: Sequence[str]) -> None:
        super().__init__(forward._function, f"{getattr(forward, '_name', None) or forward._signature.name}_grad")
        self._forward = forward
        self._differentiated = tuple(names)
        self._for_call = functools.lru_cache(maxsize=256)(self._new_member)

    def _member(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        assert self._forward
        if any(isinstance(value, Tensor) for value in args):
            raise mistake(f"{self._name} cannot be called inside an operator.", "Call it on arrays.")
        count = self._positional_count(kwargs)
        out = {name: kwargs[name] for name in kwargs.keys() & {"out"}}
        keywords = {name: value for name, value in kwargs.items() if name not in out}
        forward, own_args, own_kwargs = self._forward._member(args[:count], keywords)
        signature = forward._signature
        values = arguments.bind(signature, own_args, own_kwargs)
        statics = arguments.statics(signature, values)
        blanks = {port.name: torch_tensors.stand_in(values[port.name]) for port in signature.tensors}
        program = forward._dispatcher.program_of(values, arrays.inputs(signature, blanks))
        ports = [values.pop(port.name) for port in signature.ports]
        return self._for_call(forward, program, statics), [*ports, *args[count:]], values | out

    def _positional_count(self, keywords: Mapping[str, Any]) -> int:
        """How many of a call's positional arguments are the forward function's.

        Its positional parameters come first, up to one that is given by name.
        """
        count = 0
        for parameter in inspect.signature(self._function).parameters.values():
            if parameter.kind > parameter.POSITIONAL_OR_KEYWORD or parameter.name in keywords:
                break
            count += 1
        return count

    def _new_member(self, forward: Operator, program: Program, statics: Statics) -> Operator:
        floats = [tensor.name for tensor in program.inputs if tensor.dtype in dtypes.FLOATS]
        ports = [port.name for port in forward._signature.ports]
        groups = ([port for port in ports if port.partition(".")[0] == name] or [name] for name in self._differentiated)
        return forward._gradient_of([port for group in groups for port in group] or floats, None, (program, statics))

    def __repr__(self) -> str:
        return f"<operator {self._name}>"  # only a call can tell its parameters

    def _with_lengths(self, lengths: Mapping[str, int]) -> Operator:
        raise ArgumentError(f"{self._name} depends on the dtypes and shapes of a call. Call it from Python.")
