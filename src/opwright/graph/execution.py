"""The groups of a graph for one set of input types, and a run through them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from opwright.errors import ArgumentError, OpwrightError, listing
from opwright.graph import partition
from opwright.graph.groups import Group
from opwright.graph.inference import Call, Inference
from opwright.graph.rules import Rule
from opwright.ir.signature import Role
from opwright.language.operator import Operator
from opwright.runtime import torch_tensors
from opwright.runtime.arrays import copied
from opwright.runtime.on_device import CUDA


class Execution:
    def __init__(
        self, inference: Inference, kept: Iterable[str], operators: dict[object, Operator], fuse: bool
    ) -> None:
        """`kept` are the values that a run is to give. `operators` is where groups keep theirs from plan to plan."""
        if inference.open:
            raise ArgumentError(
                f"the kernels depend on {inference.open[0]}, which is not known. "
                "Pass the inputs. "
                "A setting, such as axes or a shape, must follow from constants, shapes and small inputs."
            )
        self.inference = inference
        self._kept = set(kept)
        calls = partition.needed(inference.calls, self._kept)
        literals = {call: _literals(call, inference) for call in calls}
        uses = Counter([*self._kept, *(name for call in calls for name in call.inputs)])
        parts = partition.partition(calls, uses, literals) if fuse else [[call] for call in calls]
        self.groups = []
        for number, part in enumerate(parts, 1):
            inside = Counter(name for call in part for name in call.inputs)
            outputs = [name for call in part for name in call.gives if uses[name] > inside[name]]
            self.groups.append(Group(f"fused_{number}", part, inference, literals, outputs, operators))
        self._last_readers = {name: group for group in self.groups for name in group.inputs}

    def run(self, given: Mapping[str, Any], back_end: str, placed: Callable[[str, Any], Any]) -> dict[str, Any]:
        """Runs the groups, and gives the values that they have made and that are kept. Nothing in `given` is written.

        `placed` gives a tensor that the run begins with as the back end needs it.
        """
        made: dict[str, Any] = {}

        def argument(group: Group, place: int, name: str) -> Any:
            if name in made:
                needs_copy = place in group._updates and not is_last_use(group, name)
                return copied(made[name]) if needs_copy else made[name]
            value = given[name] if name in given else self.inference.constants[name]
            value = value if place in group._scalars else placed(name, value)
            return copied(value) if place in group._updates else value

        def is_last_use(group: Group, name: str) -> bool:
            return self._last_readers.get(name, group) is group and name not in self._kept

        for group in self.groups:
            args = [argument(group, place, name) if name else None for place, name in enumerate(group.inputs)]
            try:
                result = _call(group, back_end, args)
            except OpwrightError as error:
                nodes = listing([repr(name) for name in group.nodes], "and")
                raise type(error)(f"{'nodes' if len(group.nodes) > 1 else 'node'} {nodes}: {error}") from None
            made |= zip(group.outputs, result if isinstance(result, tuple) else [result], strict=False)
            made |= {name: args[place] for place, name in group._updates.items()}
            for name in (*group.inputs, *group.outputs):
                if is_last_use(group, name):
                    made.pop(name, None)
            del args, result
        return made


def _call(group: Group, back_end: str, args: list[Any]) -> Any:
    ports = group.operator._signature.ports
    call = group.operator.on(back_end)
    if back_end in ("cpu", CUDA):  # the tensors are there already, and a plain call records gradients
        call = group.operator._as_node if torch_tensors.need_library(args) else group.operator
    if any(arg is None for arg in args):  # by name, so that a scalar that is left out has its default
        named = {port.name: arg for port, arg in zip(ports, args, strict=False) if arg is not None}
        return call(**named, **group.attributes)
    return call(*args, **group.attributes)


def _literals(call: Call, inference: Inference) -> set[str]:
    """The constants of one element that can be written into a kernel without changing the shape of a result."""
    constants = inference.constants
    single = {name for name in call.inputs if inference.is_fixed(name) and constants[name].size == 1}
    if not isinstance(call.matched.by, Rule):
        scalars, tensors = ({call.inputs[k] for k in call.matched.places(role)} for role in (Role.SCALAR, Role.TENSOR))
        return (single & scalars) - tensors
    if call.program.ranks is not None or call.program.moves_elements:
        return set()
    rank = max((len(inference.types[name].shape or ()) for name in {*call.inputs} - single - {""}), default=-1)
    if not call.program.is_elementwise:
        rank = min(rank, 0)
    return {name for name in single if constants[name].ndim <= rank}
