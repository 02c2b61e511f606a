"""Gathers a formula's statements into chains, each of which keeps its values in the 950's registers.

What works across lanes, or on 64 bits, stays an instruction on tiles. Such instructions divide the chains.
"""

import itertools
from collections.abc import Container, Mapping, Sequence

from opwright import dtypes
from opwright.backends.ascend.lowering.selection import Count
from opwright.backends.ascend.lowering.statements import (
    Branch,
    Chain,
    Compute,
    Narrow,
    Statement,
    Unit,
    Value,
    Widen,
    read_by,
    units_of,
    values_in,
    values_of,
)
from opwright.ir.node import Node

_MOST_CONDITIONS = 2


def may_branch(statements: Sequence[Statement]) -> bool:
    """Whether the `if`s may stay. A loop on registers holds none, so each condition doubles a chain's functions."""
    branching = [unit for unit in units_of(statements) if isinstance(unit[0], Branch)]
    conditions = {each.condition for unit in branching for each in unit if isinstance(each, Branch)} - {None}
    return len(conditions) <= _MOST_CONDITIONS and all(map(_fits_registers, branching))


def chained(statements: Sequence[Statement], per_row: Container[Node]) -> list[Statement]:
    """The statements, gathered into chains. Afterwards only a value within a chain is staged or continues another."""
    on_tiles = {v for unit in units_of(statements) if not _fits_registers(unit) for v in read_by(unit)}
    widened = {each.result: str(each.result.tensor) for each in statements if isinstance(each, Widen)}
    units = units_of([each for each in statements if not isinstance(each, Widen) or each.result in on_tiles])
    levels = _levels(units, widened)

    def group(place: int) -> tuple[int, bool]:
        return levels[place], _fits_registers(units[place]) and _node_of(units[place][0]) in per_row

    order = sorted(range(len(units)), key=group)
    groups = [(key, [units[place] for place in places]) for key, places in itertools.groupby(order, group)]
    tiles = _Tiles(widened)
    found: list[Statement] = []
    for number, ((level, is_per_row), own) in enumerate(groups):
        if level % 2:
            found += [statement for unit in own for statement in unit]
        else:
            later = {value for _, others in groups[number + 1 :] for unit in others for value in read_by(unit)}
            found.append(tiles.chain(own, later, is_per_row=is_per_row))
    for value in values_in(statements):
        if value.staged:
            value.tensor = None
        value.staged = False
        value.continues = None
    return found


def _fits_registers(unit: Unit) -> bool:
    computes = [statement for statement in unit if isinstance(statement, Compute)]
    values = [value for statement in computes for value in (statement.result, *statement.sources)]
    is_across = any(statement.instruction.count in (Count.ROWS, Count.LANES) for statement in computes)
    is_copy = all(value.tensor and not value.staged for value in values) and len(unit) == 1
    if is_copy and computes and computes[0].instruction.name == "DataCopy":
        return False
    return not is_across and all(value.dtype != dtypes.int64 for value in values)


def _node_of(statement: Statement) -> Node | None:
    match statement:
        case Compute():
            return statement.node or statement.result.node
        case Branch():
            return statement.node
    return statement.source.node if isinstance(statement, Narrow) else None


def _levels(units: Sequence[Unit], widened: Container[Value]) -> list[int]:
    """A level for each unit: even on registers, and odd on tiles.

    There are as few levels as can be, and a chain's work is put off if it can be.
    """
    makers = {value: place for place, unit in enumerate(units) for each in unit for value in values_of(each)[1]}
    parities = [0 if _fits_registers(unit) else 1 for unit in units]
    users: list[list[int]] = [[] for _ in units]
    levels: list[int] = []
    for place, unit in enumerate(units):
        needed = (value for value in read_by(unit) if value in makers and (parities[place] or value not in widened))
        before = {makers[value] for value in needed} - {place}
        least = max((levels[other] for other in before), default=0)
        levels.append(least + (least + parities[place]) % 2)
        for other in before:
            users[other].append(place)
    for place in reversed(range(len(units))):
        if users[place] and not parities[place]:
            levels[place] = min(levels[user] for user in users[place]) // 2 * 2
    return levels


class _Tiles:
    """Where the values lie that pass between chains."""

    def __init__(self, widened: Mapping[Value, str]) -> None:
        self._widened = widened
        self._masks: dict[Value, Value] = {}

    def chain(self, units: Sequence[Unit], needed_later: Container[Value], *, is_per_row: bool) -> Chain:
        statements = [statement for unit in units for statement in unit]
        made = dict.fromkeys(each.result for each in statements if isinstance(each, Compute | Widen))
        given = [value for value in read_by(statements) if value not in made]
        kept = (value for value in made if value in needed_later or (value.tensor and not value.staged))
        return Chain(
            tuple(statements),
            {value: self._tile(value) for value in given if value not in self._widened},
            {value: self._tile(value) for value in kept},
            {value: name for value, name in self._widened.items() if value in made or value in given},
            {each.source: str(each.source.tensor) for each in statements if isinstance(each, Narrow)},
            {value: value.continues for value in made if value.continues},
            is_per_row,
        )

    def _tile(self, value: Value) -> Value:
        """The tile that holds a value. A register's mask has a bit for each byte, too many for a tile's mask."""
        return self._masks.setdefault(value, Value(dtypes.int32)) if value.is_mask else value
