"""An operator on lists, as what it does to one member of each. A chip's kernel repeats that for any length."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from opwright.dtypes import DType
from opwright.errors import ArgumentError, EmitError, TraceError
from opwright.ir import nesting
from opwright.ir.program import Program, Tracer
from opwright.ir.signature import MOST_CHIP_MEMBERS, Example, Statics
from opwright.language.operator import Operator

EACH = -1  # as the length of a list: one member, which has the list's own name

_UNLIKE = (
    "it does not treat the members of its lists alike and apart, so no kernel serves every length. "
    "Say which calls to serve, with --cases or --call."
)


class ListVariants(NamedTuple):
    """Two forms of an operator that are compared. Each gives the operator for lists of one length."""

    whole: Callable[[int], Operator]
    one_by_one: Callable[[int], Operator]


def one_by_one(function: Callable[..., Any], lists: Sequence[str]) -> Callable[..., Any]:
    """A function that calls `function` with one member of each list at a time, and joins the results."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def repeated(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs)
        results = []
        wholes = {name: given.arguments[name] for name in lists}
        for members in zip(*wholes.values(), strict=True):
            given.arguments.update((name, [member]) for name, member in zip(wholes, members, strict=True))
            results.append(nesting.leaves(function(*given.args, **given.kwargs)))
        return [list(column) for column in zip(*results, strict=True)] or None

    return repeated


def check(
    variants: ListVariants, length: int, types: tuple[DType, ...], statics: Statics, example: Example | None
) -> None:
    """Raises unless, for lists of this length, taking the members one by one gives the same program."""
    apart = variants.one_by_one(length)._dispatcher.trace(types, statics, example)
    if _content(variants.whole(length)._dispatcher.trace(types, statics, example)) != _content(apart):
        raise EmitError(_UNLIKE)


def verified(trace: Tracer, each: Operator, variants: ListVariants) -> Tracer:
    """`trace`, which is that of `each`, made to raise unless some longer lists pass `check`."""
    lengths = [*range(2, 9), MOST_CHIP_MEMBERS]

    def checked(types: tuple[DType, ...], statics: Statics, example: Example | None = None, /) -> Program:
        program = trace(types, statics, example)
        ports = each._signature.present(statics)
        updates_others = any(store.in_place and not _is_list(each, store.name) for store in program.stores)
        if updates_others or not _gives_lists(program):
            raise EmitError(_UNLIKE)

        def longer(length: int, deeper: int | None = None) -> None:
            """Checks lists of this length. The member in the place `deeper` has a further axis."""
            members = [
                (k, place) for k, port in enumerate(ports) for place in (range(length) if port.is_list else [-1])
            ]
            shapes = example and tuple((1, *example[k]) if place == deeper else example[k] for k, place in members)
            check(variants, length, tuple(types[k] for k, _ in members), statics, shapes)

        for length in lengths:
            longer(length)
        for deeper in (0, 1) if example else ():
            with contextlib.suppress(TraceError, ArgumentError):  # the function may not take that rank
                longer(2, deeper)
        del lengths[1:]  # the long lists take seconds, and so are tried once
        return program

    return checked


def _is_list(operator: Operator, name: str) -> bool:
    return any(port.is_list for port in operator._signature.ports if port.name == name)


def _gives_lists(program: Program) -> bool:
    one = [nesting.PLACE]
    parts = program.template if isinstance(program.template, list | tuple) else [None]
    if not program.returns or list(parts) == one:
        return True
    return all(isinstance(part, list | tuple) and list(part) == one for part in parts)


def _content(program: Program) -> object:
    by_name: Mapping[str, object] = {store.name: (store.value, store.dtype) for store in program.stores}
    updates = {store.name: by_name[store.name] for store in program.stores if store.in_place}
    return [by_name[name] for name in program.returns], updates, {each.condition for each in program.requirements}
