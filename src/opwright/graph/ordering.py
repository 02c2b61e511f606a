"""Puts nodes in an order in which they can run."""

import heapq
from collections.abc import Sequence

from opwright.errors import ArgumentError
from opwright.graph.model import Model

_MOST_SHOWN = 12  # of the nodes of a cycle


def order(model: Model) -> list[int]:
    """The places of the nodes, in topological order. Where no edge decides, the one listed first goes first.

    Two updates of one variable are such a case.
    """
    needs = _needs(model)
    first = len(model.waypoints)
    users: list[list[int]] = [[] for _ in needs]
    for place, earlier in enumerate(needs):
        for other in earlier:
            users[other].append(place)
    waiting = [len(earlier) for earlier in needs]
    ready = [place for place, count in enumerate(waiting) if not count]
    done = []
    while ready:
        done.append(heapq.heappop(ready))
        for user in users[done[-1]]:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, user)
    if len(done) < len(needs):
        every = [*model.waypoints, *(node.name for node in model.nodes)]
        names = [repr(every[place]) for place in _cycle(needs, waiting)]
        path = [*names, names[0]] if len(names) <= _MOST_SHOWN else [*names[:_MOST_SHOWN], "..."]
        raise ArgumentError(f"the graph has a cycle: {' -> '.join(path)}. Remove one of those edges.")
    return [place - first for place in done if place >= first]


def _needs(model: Model) -> list[list[int]]:
    """For each waypoint and then each node, the places that it waits for. Waypoints go first, so they delay no node."""
    places = {name: place for place, name in enumerate(model.waypoints)}
    makers = {name: places.get(name) for name in (*model.inputs, *model.constants, *model.variables)}
    for place, node in enumerate(model.nodes, len(places)):
        places[node.name] = place
        for name in filter(None, node.outputs or ()):
            if name in makers:
                raise ArgumentError(f"{node} gives {name!r}, which the graph already has. Rename one of them.")
            makers[name] = place
    readers = [(str(node), node.inputs) for node in model.nodes] + [("an output", tuple(model.outputs.values()))]
    for reader, names in readers:
        if missing := [name for name in names if name and name not in makers]:
            raise ArgumentError(f"{reader} reads {missing[0]!r}, which nothing gives. Is a part of the graph missing?")
    edges = [list(map(places.get, after)) for after in model.waypoints.values()]
    edges += [[*map(makers.get, node.inputs), *map(places.get, node.after)] for node in model.nodes]
    return [[place for place in found if place is not None] for found in edges]


def _cycle(needs: Sequence[Sequence[int]], waiting: Sequence[int]) -> list[int]:
    """The places along one cycle. Each node that still waits does so for another such node, so going back finds one."""
    path: dict[int, int] = {}
    place = next(place for place, count in enumerate(waiting) if count)
    while place not in path:
        path[place] = len(path)
        place = next(other for other in needs[place] if waiting[other])
    return [place, *reversed(list(path)[path[place] + 1 :])]
