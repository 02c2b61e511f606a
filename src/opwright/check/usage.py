"""How an operator is meant to be called, as some calls show it: which shapes go together, and in what ranges."""

import collections
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from opwright import dtypes
from opwright.check.cases import Case, Given, Values, parse_given, parse_values
from opwright.errors import ArgumentError
from opwright.ir.shapes import Dims

Follower = Callable[[Dims], Dims]  # an input's shape, from that of the largest input

_AXIS = re.compile(r"(^|_)(dims?|ax[ie]s|dimensions?)($|_)")
_ORDINARY = 1e4  # a range beyond this tests extremes
_MOST_CALLS, _MOST_ELEMENTS = 12, 2**22


@dataclass(frozen=True)
class Usage:
    """What it does not say of an input or an attribute is left to the generator."""

    source: str = ""
    calls: Sequence[Case] = ()  # the most typical is first
    scalars: Mapping[str, Dims] = field(default_factory=dict)  # the inputs of one element
    followers: Mapping[str, Follower | None] = field(default_factory=dict)  # None if no relation is known
    values: Mapping[str, Values] = field(default_factory=dict)
    pinned: frozenset[str] = frozenset()  # the inputs that never leave their `values`
    attributes: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # those seen, with the typical one first

    @property
    def resizes(self) -> bool:
        """Whether shapes other than those of `calls` can be made up."""
        lists = [name for name, seen in self.attributes.items() if isinstance(seen[0], list) and not _AXIS.search(name)]
        return None not in self.followers.values() and not lists

    def shapes(self, largest: Dims, names: Sequence[str]) -> dict[str, Dims]:
        if not self.resizes:
            known = self.calls[0].inputs
            whole = max(known.values(), key=lambda given: given.size)
            return {name: known.get(name, whole).shape for name in names}
        axes = [axis for name, seen in self.attributes.items() if _AXIS.search(name) for axis in _integers(seen[0])]
        rank = max((axis + 1 if axis >= 0 else -axis for axis in axes), default=0)
        largest = (1,) * min(rank - len(largest), 8) + largest
        return {name: (self.followers.get(name) or _same)(largest) for name in names}


def of_calls(calls: Sequence[Case], source: str) -> Usage:
    calls = _typical_first([call for call in calls if call.inputs and call.size <= _MOST_ELEMENTS])
    if not calls:
        return Usage()
    typical = calls[0]
    main = max(typical.inputs, key=lambda name: typical.inputs[name].size)
    telling = [call for call in calls if main in call.inputs and call.inputs[main].size > 1]
    followers: dict[str, Follower | None] = {}
    scalars, values, pinned = {}, {}, set()
    for name, given in typical.inputs.items():
        pairs = [(call.inputs[name].shape, call.inputs[main].shape) for call in telling if name in call.inputs]
        is_index = given.dtype in dtypes.INTEGERS and given.dtype != typical.inputs[main].dtype
        if given.kind == "values":
            followers[name] = None
        elif pairs and all(math.prod(own) == 1 for own, _ in pairs):
            scalars[name] = given.shape
        elif not pairs or any(own == whole for own, whole in pairs):
            followers[name] = _same
        else:
            followers[name] = None if is_index else _follower(*pairs[0])
        found = (given.kind, given.numbers[:2]) if name in scalars or is_index else _varied(given)
        if given.kind == "values":
            found, is_index = (given.kind, given.numbers), True
        if found:
            values[name] = found
        if is_index:
            pinned.add(name)
    attributes: dict[str, list[Any]] = {}
    for call in calls:
        for name, value in call.attributes.items():
            if name in typical.attributes and value not in attributes.setdefault(name, []):
                attributes[name].append(value)
    by_shapes = {repr([g.shape for g in call.inputs.values()]): call for call in reversed(calls)}
    varied = [call for call in calls if any(call is other for other in by_shapes.values())][:_MOST_CALLS]
    kept = list({id(call): call for call in (*varied, *with_new_attributes(calls))}.values())
    return Usage(source, kept, scalars, followers, values, frozenset(pinned), attributes)


def with_new_attributes(calls: Sequence[Case]) -> list[Case]:
    """The first call, and each that is the first with some value of an attribute. Floats choose no path."""
    seen: set[str] = set()
    found: list[Case] = []
    for call in calls:
        values = {repr(pair) for pair in call.attributes.items() if not isinstance(pair[1], float)}
        if not found or values - seen:
            found.append(call)
        seen |= values
    return found


def amended(usage: Usage, texts: Mapping[str, str], first: str) -> Usage:
    """With what the user says of some inputs: a number, KIND:A:B, or DTYPE:SHAPE[:KIND:A:B]."""
    if not texts:
        return usage
    shaped: dict[str, Given] = {}
    scalars: dict[str, Dims] = {}
    values: dict[str, Values] = {}
    for name, text in texts.items():
        if given := parse_given(name, text):
            if given.size == 1:
                scalars[name] = given.shape
            else:
                shaped[name] = given
            if text.count(":") > 1:
                values[name] = given.kind, given.numbers
        elif ":" in text:
            values[name] = parse_values(name, text)
        else:
            scalars[name], values[name] = (1,), ("uniform", (_number(name, text),) * 2)
    if shaped and first not in texts.keys() & {*shaped, *scalars}:
        raise ArgumentError(f"--like gives a shape for {min(shaped)}. Give the shape of {first} that goes with it too.")
    if shaped:
        own = of_calls([Case("the call of --like", shaped)], "")
        usage = replace(usage, calls=own.calls, followers=own.followers, values={**own.values, **usage.values})
    return replace(
        usage,
        source=" and ".join(filter(None, ["what you declared", usage.source])),
        calls=[_with_values(call, values) for call in usage.calls],
        scalars={name: shape for name, shape in {**usage.scalars, **scalars}.items() if name not in shaped},
        followers={name: follower for name, follower in usage.followers.items() if name not in scalars},
        values={**usage.values, **values},
        pinned=usage.pinned | values.keys(),
    )


def _with_values(call: Case, values: Mapping[str, Values]) -> Case:
    inputs = {n: Given(g.dtype, g.shape, *values[n]) if n in values else g for n, g in call.inputs.items()}
    return replace(call, inputs=inputs)


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentError(
            f"--like gives {text!r} for {name}. Write a number, KIND:A:B such as uniform:0:1, or DTYPE:SHAPE."
        ) from None


def _typical_first(calls: Sequence[Case]) -> list[Case]:
    """That is one in floats, of several elements, with the most common of the ordinary ranges."""

    def ranges(call: Case) -> str:
        return repr([(given.kind, given.numbers) for given in call.inputs.values()])

    counts = collections.Counter(map(ranges, calls))

    def merit(call: Case) -> tuple[int, ...]:
        inputs = list(call.inputs.values())
        is_ordinary = all(
            given.kind in ("uniform", "normal") and all(abs(number) <= _ORDINARY for number in given.numbers)
            for given in inputs
        )
        return call.size > 1, is_ordinary, inputs[0].dtype in dtypes.FLOATS, len(inputs), counts[ranges(call)]

    return sorted(calls, key=merit, reverse=True)


def _varied(given: Given) -> Values | None:
    """A tensor of one value would hide an element that is in the wrong place."""
    low, high = given.numbers[:2]
    if given.kind not in ("uniform", "normal") or not (abs(low) <= _ORDINARY and abs(high) <= _ORDINARY):
        return None
    if (low != high) if given.kind == "uniform" else high:
        return given.kind, (low, high)
    return ("uniform", (min(low, low / 2), max(low, low / 2))) if low and given.dtype in dtypes.FLOATS else None


def _same(largest: Dims) -> Dims:
    return largest


def _follower(own: Dims, whole: Dims) -> Follower | None:
    """For an input that broadcasts to the largest, or that has its leading axes."""
    pairs = list(zip(reversed(own), reversed(whole), strict=False))
    if 0 < len(own) <= len(whole) and all(mine in (1, theirs) for mine, theirs in pairs):
        follows = [mine == theirs for mine, theirs in pairs]

        def broadcast(largest: Dims) -> Dims:
            lengths = largest[::-1] if len(own) == len(whole) else largest[::-1][: len(own)]
            return tuple(n if follows[min(k, len(follows) - 1)] else 1 for k, n in enumerate(lengths))[::-1]

        return broadcast
    if own == whole[: len(own)]:
        return lambda largest: largest[: len(own) - len(whole)]
    return None


def _integers(value: Any) -> list[int]:
    return [item for item in (value if isinstance(value, list) else [value]) if type(item) is int]
