"""An operator that combines the members of its lists, as one that has an input for each member."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from opwright.dtypes import DType
from opwright.ir.program import Program, Tracer
from opwright.ir.signature import Example, Statics, list_lengths
from opwright.language.operator import Operator


def with_separate_members(
    member: Callable[[Mapping[str, int]], Operator], calls: Sequence[Mapping[str, int]]
) -> Operator:
    """`member` gives the operator for lists of some lengths, and `calls` has those of each call that is to be served.

    A member that only some of the calls have is an optional input.
    """
    longest = member({name: max(call.get(name, 0) for call in calls) for lengths in calls for name in lengths})
    in_every_call = set.intersection(*({port.name for port in member(call)._signature.ports} for call in calls))
    ports = [port if port.name in in_every_call else replace(port, default=None) for port in longest._signature.ports]
    signature = replace(longest._signature, ports=tuple(ports))

    def by_lengths(tracer_of: Callable[[Operator], Tracer | None]) -> Tracer:
        def trace(types: tuple[DType, ...], statics: Statics, example: Example | None = None, /) -> Program:
            own = member(list_lengths(port.name for port in signature.present(statics)))
            kept = tuple((name, value) for name, value in statics if name in own._signature.parameters)
            return (tracer_of(own) or own._dispatcher.trace)(types, kept, example)

        return trace

    open_trace = by_lengths(lambda own: own._open_trace) if longest._open_trace else None
    return Operator(longest._function, signature, trace=by_lengths(lambda _: None), open_trace=open_trace)
