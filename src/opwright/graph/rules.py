"""A rule: how the nodes of one standard op type become a function of the language."""

import enum
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import ArgumentError, ArgumentTypeError, brief, listing

NUMBERS = (*dtypes.FLOATS, *dtypes.INTEGERS)
BOOLS = (dtypes.bool_,)
BYTES = (dtypes.int8, dtypes.uint8)
INDICES = (dtypes.int32, dtypes.int64)

Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Words: TypeAlias = tuple[str, ...]
Sizes: TypeAlias = tuple[Any, ...]  # ints, of which a rule may be given some as run-time lengths

_LISTS: dict[object, tuple[type, str]] = {
    Ints: (int, "ints"),
    Sizes: (int, "ints"),
    Floats: (float, "numbers"),
    Words: (str, "strings"),
}
_FROM_CONTEXT = ("empty", "dims", "width", "outputs")


class Number(NamedTuple):
    """An attribute that is a tensor of one element."""

    dtype: DType
    value: float


class _Free(enum.Enum):
    LENGTH = enum.auto()

    def __repr__(self) -> str:
        return "_"


# Among `Sizes`, it stands for a length that changes with the graph's inputs. For each such attribute, a call has a
# further input of the shape (0, *lengths), so that one kernel serves them all.
FREE = _Free.LENGTH


@dataclass(frozen=True, eq=False)
class Rule:
    """How to compute an op type. Its `function` takes the inputs by position, and the attributes by keyword.

    An attribute is a float, an int, a str, a `Literal`, a list such as `Ints`, or a dtype's name, annotated with the
    table of its codes. Four keywords are no attributes. `empty` says whether the first input has no elements, and
    `dims` is its shape. `width` is the last length of the second input, and `outputs` is how many the node has.
    """

    function: Callable[..., Any]
    takes: Sequence[DType] = dtypes.FLOATS
    apart: Mapping[int, Sequence[DType]] = field(default_factory=dict)  # inputs that need not share the others' dtype
    settings: Mapping[int, str] = field(default_factory=dict)  # inputs whose value, or dtype, is passed as a keyword
    from_end: bool = False  # `axis` is passed as a negative number
    ignores: tuple[str, ...] = ()  # attributes that change nothing here
    gives: tuple[DType | int, ...] = ()  # where there can be no trace: dtypes, or the places of inputs that have them
    needs_dims: Callable[[Mapping[str, Any]], bool] = lambda _: True  # given the other keywords
    on_host: bool = False  # `function` takes and gives arrays, before any kernel runs

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @cached_property
    def attributes(self) -> dict[str, inspect.Parameter]:
        return {
            name: p for name, p in self.parameters.items() if p.kind is p.KEYWORD_ONLY and name not in _FROM_CONTEXT
        }

    @cached_property
    def ports(self) -> list[inspect.Parameter]:
        return [p for p in self.parameters.values() if p.kind is not p.KEYWORD_ONLY]

    @property
    def is_variadic(self) -> bool:
        return self.ports[-1].kind is inspect.Parameter.VAR_POSITIONAL

    def takes_dtype_of(self, place: int) -> bool:
        """Whether the input in this place gives only its dtype, as the second of CastLike does."""
        if place not in self.settings:
            return False
        return typing.get_origin(self.attributes[self.settings[place]].annotation) is Annotated

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        free = [name for name, value in attributes.items() if isinstance(value, tuple) and FREE in value]
        count = len(inputs) - len(free)
        for name, carrier in zip(free, inputs[count:], strict=True):
            lengths = iter(carrier.shape[1:])
            attributes[name] = tuple(next(lengths) if size is FREE else size for size in attributes[name])
        return self.function(*inputs[:count], **attributes)

    def attribute(self, name: str, value: Any) -> Any:
        """`value` as the attribute's own type."""
        kind = self.attributes[name].annotation
        plain = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if typing.get_origin(kind) is Annotated:
            (codes,) = kind.__metadata__
            if (dtype := codes.get(plain) if isinstance(plain, int) else dtypes.parse(plain)) is not None:
                return dtype.name
            wanted = listing([f"{code} ({dtype.name})" for code, dtype in codes.items()])
        elif typing.get_origin(kind) is Literal:
            if plain in typing.get_args(kind):
                return plain
            wanted = listing([repr(choice) for choice in typing.get_args(kind)])
        elif kind in _LISTS:
            items = plain if isinstance(plain, list | tuple) else [plain]
            each, words = _LISTS[kind]
            if all(type(item) is each or (type(item) is int and each is float) for item in items):
                return tuple(map(each, items))
            wanted = f"a list of {words}"
        elif kind is Number:
            if isinstance(value, np.generic | np.ndarray) and value.size == 1 and value.dtype in dtypes.ALL:
                return Number(value.dtype, value.item())
            wanted = "an array of one element"
        else:
            single = plain[0] if isinstance(plain, list) and len(plain) == 1 else plain
            if isinstance(single, kind if kind is str else int | kind):
                return kind(single)
            wanted = {int: "an int", float: "a number", str: "a string"}[kind]
        raise ArgumentError(f"{name} is {brief(value)}. Pass {wanted}.")

    def check_dtypes(self, inputs: Mapping[int, tuple[str, DType]]) -> None:
        """Refuses dtypes that the rule does not take. `inputs` has the name and dtype of each tensor, by place."""
        first = next(pair for place, pair in inputs.items() if place not in self.apart)
        for place, (name, dtype) in inputs.items():
            if dtype not in (taken := self.apart.get(place, self.takes)):
                raise ArgumentTypeError(
                    f"{name!r} is {dtype}, but it takes {listing([d.name for d in taken])} there. Add a Cast."
                )
            if place not in self.apart and dtype != first[1]:
                raise ArgumentTypeError(
                    f"{first[0]!r} is {first[1]} and {name!r} is {dtype}, but it takes one dtype. Add a Cast."
                )
