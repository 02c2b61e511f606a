"""Reads a `Signature` from a function's parameters and the decorator's options."""

import inspect
import linecache
import typing
from collections.abc import Callable, Sequence
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import OpwrightError, TraceError, brief, listing
from opwright.ir.options import AscendOptions
from opwright.ir.program import Origin
from opwright.ir.signature import REQUIRED, Attribute, Port, Role, Signature
from opwright.language.tensor import InOut, Scalar, Tensor
from opwright.language.trace import authors_frame, mistake, origin_of
from opwright.runtime import arguments

MAX_PARAMETERS = 32
PLAIN_TYPES = (bool, int, float, str)

_T = TypeVar("_T")
_STATIC = "opwright.Static"
Static: TypeAlias = Annotated[_T, _STATIC]
"""Annotates a number attribute that is a plain Python number in the function, which is traced for each value."""
Axis: TypeAlias = Annotated[int, "opwright.Axis"]
"""Annotates an attribute that names an axis. An emitted project then serves each of its values."""

_ROLES = {inspect.Parameter.empty: Role.TENSOR, Tensor: Role.TENSOR, InOut: Role.IN_OUT, Scalar: Role.SCALAR}


def definition_of(function: Callable[..., Any]) -> Origin:
    """The line of a function's `def`."""
    if (code := getattr(inspect.unwrap(function), "__code__", None)) is None:  # as for a built-in
        return origin_of(authors_frame())
    below = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    decorators = next((k for k, line in enumerate(below) if line.lstrip().startswith(f"def {code.co_name}(")), 0)
    return Origin(code.co_filename, code.co_firstlineno + decorators)


def without_none(annotation: Any) -> tuple[Any, bool]:
    """The X of an annotation `X | None`, or else the annotation itself, and whether it allows None."""
    choices = typing.get_args(annotation) if typing.get_origin(annotation) in (typing.Union, UnionType) else ()
    others = [choice for choice in choices if choice is not type(None)]
    return others[0] if len(others) == 1 else annotation, len(others) < len(choices)


def is_list(annotation: Any) -> bool:
    return (typing.get_origin(annotation) or annotation) in (list, tuple, Sequence)


def _kind_of_items(default: object) -> type:
    items = default if isinstance(default, list | tuple) else ()
    if any(isinstance(item, float) for item in items):
        return float
    return type(items[0]) if items else int


def default_op_type(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))


class Declaration:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not inspect.isfunction(function):
            raise mistake(
                f"@ow.operator takes a Python function, not {brief(function)}.",
                "Give options by name, as in @ow.operator(dtypes=[ow.float32]).",
            )
        self._function = function

    def signature(
        self,
        *,
        op_type: str | None,
        types: Sequence[object] | None,
        outputs: str | Sequence[str],
        broadcast: bool,
        allow_empty: bool,
        widen: bool,
        ascend: AscendOptions | None,
    ) -> Signature:
        name = self._function.__name__.strip("<>")
        parameters = self._parameters()
        ports = tuple(self._port(p) for p in parameters if p.kind is not p.KEYWORD_ONLY)
        attributes = tuple(self._attribute(p) for p in parameters if p.kind is p.KEYWORD_ONLY)
        tensors = sum(port.role is not Role.SCALAR for port in ports)
        if all(port.role is Role.SCALAR or port.is_optional for port in ports):
            raise self._mistake("an operator needs a tensor input.", "Add a positional parameter with no default.")
        is_stated = bool(op_type)
        op_type = op_type or default_op_type(name)
        outputs = (outputs,) if isinstance(outputs, str) else tuple(outputs)
        for word in (op_type, *outputs):
            if not isinstance(word, str) or not word.isidentifier():
                raise self._mistake(f"{brief(word)} cannot be a name.", "Use letters, digits and underscores.")
        if len({*outputs, "out", *(p.name for p in parameters)}) <= len(outputs) + len(parameters):
            raise self._mistake(
                "a name is used twice, or is `out`, which callers use for output arrays.",
                "Give each parameter and output a name of its own.",
            )
        are_stated = types is not None and not (isinstance(types, str) and types == "floats")
        rows = self._rows(types if types is not None and are_stated else dtypes.FLOATS, tensors)
        signature = Signature(
            name=name,
            op_type=op_type,
            ports=ports,
            attributes=attributes,
            dtypes=rows,
            outputs=outputs,
            broadcast=broadcast,
            allow_empty=allow_empty,
            widen=widen,
            stated_dtypes=are_stated,
            ascend=ascend or AscendOptions(),
            stated_op_type=is_stated,
            takes_any_dtypes=types is None,
        )
        self._check_defaults(signature)
        self._check_ascend(signature)
        return signature

    def lists(self) -> list[str]:
        """The positional parameters that are lists of tensors."""
        positional = (p for p in self._parameters() if p.kind is not p.KEYWORD_ONLY)
        return [p.name for p in positional if is_list(without_none(p.annotation)[0])]

    def _parameters(self) -> list[inspect.Parameter]:
        try:
            parameters = list(inspect.signature(self._function, eval_str=True).parameters.values())
        except NameError as error:
            raise self._mistake(f"in an annotation, {error}.", "Import it at the top of the file.") from None
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters) or len(parameters) > MAX_PARAMETERS:
            raise self._mistake(
                f"an operator has at most {MAX_PARAMETERS} parameters, and no *args or **kwargs.",
                "Name each tensor, then write a bare *, then name each attribute.",
            )
        return parameters

    def _port(self, parameter: inspect.Parameter) -> Port:
        kind = without_none(parameter.annotation)[0]
        item = next(iter(typing.get_args(kind)), kind)
        role = _ROLES.get(item, Role.TENSOR)
        if is_list(kind) and (role is Role.SCALAR or item in PLAIN_TYPES):
            raise self._mistake(
                f"{parameter.name} is positional, which makes it a list of tensors.",
                "For a list of numbers, put a bare * before it.",
            )
        if parameter.default is None and role is not Role.TENSOR:
            raise self._mistake(
                f"{parameter.name} is an ow.{role.value}, and only a tensor that is read may be left out.",
                "Give a scalar a number as its default, and an ow.InOut none.",
            )
        if parameter.annotation in PLAIN_TYPES or (
            role is not Role.SCALAR and parameter.default is not REQUIRED and parameter.default is not None
        ):
            raise self._mistake(
                f"{parameter.name} is positional, which makes it a tensor, and a tensor has no plain type or default.",
                f"For an attribute, put a bare * before it. For one number, write {parameter.name}: ow.Scalar.",
            )
        return Port(parameter.name, role, parameter.default)

    def _attribute(self, parameter: inspect.Parameter) -> Attribute:
        kind, is_optional = without_none(parameter.annotation)
        is_optional = is_optional or parameter.default is None
        static = False
        choices: tuple[Any, ...] = ()
        if kind == Axis and not is_optional:
            return Attribute(parameter.name, int, True, parameter.default, is_axis=True)
        if typing.get_origin(kind) is Annotated:
            kind, *marks = typing.get_args(kind)
            static = _STATIC in marks
        if typing.get_origin(kind) is Literal:
            choices = typing.get_args(kind)
            kind = type(choices[0]) if len(set(map(type, choices))) == 1 else None
        if kind is inspect.Parameter.empty:
            kind = type(parameter.default)
        if is_list(kind):
            items = next(iter(typing.get_args(kind)), None) or _kind_of_items(parameter.default)
            if items in PLAIN_TYPES:
                return Attribute(parameter.name, list, True, parameter.default, is_optional=is_optional, items=items)
        kind = typing.get_origin(kind) or kind
        if isinstance(kind, type) and issubclass(kind, np.dtype):
            return Attribute(parameter.name, np.dtype, True, parameter.default, is_optional=is_optional)
        if kind not in PLAIN_TYPES:
            raise self._mistake(
                f"the attribute {parameter.name} is not a bool, an int, a float, a str, a list of those or a dtype.",
                f"Annotate it, as in {parameter.name}: float, or put a tensor before the *.",
            )
        static = static or is_optional or bool(choices) or kind in (bool, str)
        return Attribute(parameter.name, kind, static, parameter.default, choices, is_optional=is_optional)

    def _rows(self, types: Sequence[object], tensors: int) -> tuple[tuple[DType, ...], ...]:
        rows = []
        for entry in types if isinstance(types, list | tuple) and types else [types]:
            row = tuple(map(dtypes.parse, entry if isinstance(entry, list | tuple) else [entry] * tensors))
            if len(row) != tensors or any(dtype is None for dtype in row):
                raise self._mistake(
                    f"dtypes holds {brief(entry)}, which is neither a dtype nor one for each of the {tensors} tensors.",
                    f"Use {listing([dtype.name for dtype in dtypes.ALL])}.",
                )
            rows.append(typing.cast("tuple[DType, ...]", row))
        return tuple(dict.fromkeys(rows))

    def _check_defaults(self, signature: Signature) -> None:
        try:
            for port in signature.scalars:
                if port.default is not REQUIRED:
                    arguments.number(signature, port.name, port.default)
            for attribute in signature.attributes:
                if attribute.default is not REQUIRED:
                    arguments.attribute(signature, attribute, attribute.default)
        except OpwrightError as error:
            raise self._mistake("a default is not valid.", str(error).removeprefix(f"{signature.name}: ")) from None

    def _check_ascend(self, signature: Signature) -> None:
        if not isinstance(options := signature.ascend, AscendOptions):
            raise self._mistake(f"ascend is {brief(options)}.", "Pass an ow.AscendOptions.")
        for option, given, ports in [
            ("pad", list(options.pad), signature.tensors),
            ("often_zero", [options.often_zero] if options.often_zero else [], signature.scalars),
        ]:
            names = [port.name for port in ports]
            if unknown := [name for name in given if name not in names]:
                fix = f"Name {listing(names)}." if names else "Leave it out, since there is no ow.Scalar input."
                raise self._mistake(f"AscendOptions' {option} names {brief(unknown[0])}.", fix)

    def _mistake(self, problem: str, fix: str) -> TraceError:
        return mistake(problem, fix, definition_of(self._function), self._function.__name__)
