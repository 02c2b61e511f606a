"""The machine code of a loop or of a guard. Graphs that differ only in their names share it."""

import ctypes
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from opwright.backends.cpu import loop_bodies
from opwright.backends.cpu.loops import Loop
from opwright.ir.node import Apply, Constant, Node
from opwright.ir.program import Program
from opwright.ir.walks import walk
from opwright.native import jit

_Cost = ctypes.CFUNCTYPE(ctypes.c_int64)


class CompiledLoop(NamedTuple):
    body: int  # an address
    fold: int  # an address, or 0 if the loop reduces nothing
    cost: int  # of an element, in instructions


@functools.lru_cache(maxsize=1024)
def compile_loop(loop: Loop, scalars: tuple[Node, ...]) -> CompiledLoop:
    roles = {"scalars": scalars, "reads": [read.node for read in loop.reads], "roots": loop.roots}
    reads = [(read.stored.name, read.pattern.name, read.is_counted) for read in loop.reads]
    facts = (
        reads,
        [reduction.op for reduction in loop.reductions],
        [output.dtype.name for output in loop.outputs],
        loop.across,
        loop.has_short_rows,
        loop.bypasses_cache,
        loop.prefetched,
        loop.scatter and loop.scatter.op,
    )
    recipe = f"loop {facts} {_recipe(loop.nodes, roles)}"
    found = jit.load(recipe, lambda target: loop_bodies.write_loop(target, loop, scalars), CompiledLoop._fields)
    return CompiledLoop(found["body"], found["fold"] if loop.reductions else 0, _Cost(found["cost"])())


@functools.lru_cache(maxsize=1024)
def compile_guard(program: Program) -> int:
    """The address of the function that tests the program's requirements, or 0 if it has none."""
    conditions = [requirement.condition for requirement in program.requirements]
    if not conditions:
        return 0
    recipe = f"guard {_recipe(walk(conditions), {'scalars': program.scalars, 'roots': conditions})}"
    return jit.load_function(
        recipe, lambda target: loop_bodies.write_guard(target, conditions, program.scalars), "guard"
    )


def _recipe(nodes: Sequence[Node], roles: Mapping[str, Sequence[Node]]) -> str:
    """A graph as text. A leaf is known by its dtype and by its place in one of the `roles`."""
    number = {node: place for place, node in enumerate(nodes)}

    def line(node: Node) -> object:
        if isinstance(node, Apply) and node not in roles.get("reads", ()):
            return node.op, [number[arg] for arg in node.args]
        if isinstance(node, Constant):
            return np.float64(node.value).tobytes().hex() + repr(node.value)
        return ""

    places = {role: [number.get(node) for node in members] for role, members in roles.items()}
    return f"{[(node.dtype.name, line(node)) for node in nodes]} {places}"
