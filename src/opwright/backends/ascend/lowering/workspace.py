"""Lets the temporaries of a plan's passes share memory in the workspace."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from opwright.backends.ascend.lowering.operands import Operand, Place
from opwright.backends.ascend.lowering.passes import Kind, Pass

_FEW_TEMPORARIES = 8  # up to so many each keep memory of their own, under their own name


def with_temporaries_shared(passes: list[Pass]) -> list[Pass]:
    """A temporary takes the place of an earlier one of its shape and dtype, once no pass needs that."""
    last = _last_uses(passes)
    if len(last) <= _FEW_TEMPORARIES:
        return passes
    homes = _homes(passes, last)
    parts: dict[object, Place] = {}  # reductions that are alike share the room for their parts too
    shared = []
    for each in passes:
        writes = tuple(_moved(operand, homes) for operand in each.writes)
        reads = tuple(_moved(operand, homes) for operand in each.reads)
        factors = tuple(_moved(operand, homes) for operand in each.factors)
        spares = each.spares
        if each.kind is Kind.REDUCTION:
            pairs = zip(writes, spares, strict=True)
            spares = tuple(parts.setdefault((write.place, each.domain, each.axes), spare) for write, spare in pairs)
        shared.append(replace(each, reads=reads, writes=writes, factors=factors, spares=spares))
    return shared


def _temporaries(each: Pass) -> list[Place]:
    return [place for place in each.needed if place.is_temporary and not place.is_result]


def _last_uses(passes: Sequence[Pass]) -> dict[Place, int]:
    """The number of the last pass that needs each temporary. What a loop uses is needed until the loop ends."""
    loop_ends = {each.turns: number for number, each in enumerate(passes) if each.turns}
    return {
        place: loop_ends[each.turns] if each.turns else number
        for number, each in enumerate(passes)
        for place in _temporaries(each)
    }


def _homes(passes: Sequence[Pass], last: Mapping[Place, int]) -> dict[Place, Place]:
    """The temporary whose memory each one uses."""
    homes: dict[Place, Place] = {}
    busy_until: dict[Place, int] = {}
    for number, each in enumerate(passes):
        for place in _temporaries(each):
            if place not in homes:
                free = (home for home, end in busy_until.items() if end < number)
                homes[place] = next((home for home in free if replace(home, name=place.name) == place), place)
                busy_until[homes[place]] = last[place]
    return homes


def _moved(operand: Operand, homes: Mapping[Place, Place]) -> Operand:
    lookup = operand.lookup and replace(operand.lookup, picks=_moved(operand.lookup.picks, homes))
    return replace(operand, place=homes.get(operand.place, operand.place), lookup=lookup)
