"""The body of a formula: selects a tile's instructions, orders them, gives them scratch, and has them written."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opwright.backends.ascend.lowering import chains
from opwright.backends.ascend.lowering.allocation import Allocator
from opwright.backends.ascend.lowering.barriers import barriers
from opwright.backends.ascend.lowering.hoisting import hoisted
from opwright.backends.ascend.lowering.loop_rerolling import Kind, Line
from opwright.backends.ascend.lowering.selection import Selection
from opwright.backends.ascend.lowering.statements import (
    Statement,
    ordered,
)
from opwright.backends.ascend.lowering.tile_code import Context, TileWriter
from opwright.ir.node import Node
from opwright.ir.program import Origin


@dataclass(frozen=True)
class Body:
    lines: tuple[str, ...]
    tiles: int
    masks: int
    needs_spare_ub: bool
    uses: frozenset[str]
    functions: tuple[str, ...] = ()  # the lines of the vector functions that it calls


def body(
    results: Mapping[str, Node], origins: Mapping[Node, Origin], modes: Sequence[Mapping[str, int]], context: Context
) -> Body:
    """The lines that compute `results`, which are legal. Every tensor goes by the name of its C++ parameter.

    Each of `modes` is one combination of dtypes, as the casts that each tensor needs to or from float32.
    """
    selection = Selection(list(results.values()), context.chip, context.intact)
    casts = {name: max(mode[name] for mode in modes) for name in modes[0]}
    statements = ordered(selection, results, casts)
    if context.chip.has_registers:
        if not chains.may_branch(statements):
            statements = ordered(selection, results, casts, branches=False)
        statements = chains.chained(statements, selection.per_row)
        modes = [dict.fromkeys(casts, 0)]
    cast = list(dict.fromkeys(frozenset(name for name in mode if mode[name]) for mode in modes))
    waits = functools.partial(barriers, modes=cast, kept=context.kept)

    def written(order: Sequence[Statement]) -> tuple[list[Line], TileWriter]:
        writer = TileWriter(order, origins, modes[0], selection.per_row, context)
        found = waits(order)
        early = _moved_up(order, statements)
        for place, statement in enumerate(order):
            writer.write(statement, found.get(place), is_early=place in early)
        return writer.finished(), writer

    allocator = Allocator(statements, results, context.intact)
    scratch = allocator.allocate(statements)
    lines, writer = written(statements)
    if not context.chip.has_registers and (order := hoisted(statements, allocator, scratch, waits)):
        hoisted_lines, hoisted_writer = written(order)
        if _calls(hoisted_lines) <= _calls(lines):  # or else the new order has unrolled a loop
            lines, writer = hoisted_lines, hoisted_writer
    uses = frozenset(writer.uses)
    spare = ("Select" in uses and context.chip.select_needs_spare_ub) or "TakeWords" in uses  # GatherMask's page
    return Body(tuple(map(str, lines)), scratch.tiles, scratch.masks, spare, uses, tuple(writer.functions))


def _moved_up(order: Sequence[Statement], usual: Sequence[Statement]) -> set[int]:
    """The places in `order` of the statements that have passed another."""
    turns = {id(statement): turn for turn, statement in enumerate(usual)}
    found = set()
    least = len(usual)
    for place in reversed(range(len(order))):
        if turns[id(order[place])] > least:
            found.add(place)
        least = min(least, turns[id(order[place])])
    return found


def _calls(lines: Sequence[Line]) -> int:
    return sum(line.kind is Kind.INSTRUCTION for line in lines)
