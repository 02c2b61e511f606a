"""Has the kernel find each threshold from its template's type, so that one formula serves every dtype."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from opwright.backends.ascend.lowering.doubles import known_to_host
from opwright.chips.data_types import cpp_type
from opwright.dtypes import DType, float32
from opwright.ir.node import Apply, Constant, Node, Parameter
from opwright.ir.program import Program
from opwright.ir.thresholds import Kind, Threshold
from opwright.ir.walks import walk

TYPE = "typename "  # a parameter whose name begins so stands for the C++ type that follows
FUNCTIONS = {Kind.NEAREST: "NearestIn", Kind.LEAST: "LeastAlike", Kind.GREATEST: "GreatestAlike"}

_PLAIN_ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative")


def by_type(programs: Sequence[Program], columns: Mapping[str, Sequence[DType]]) -> list[Program]:
    """`programs`, with each threshold found from a template parameter.

    They are one trace, in each row of dtypes. `columns` has each template parameter's dtype in each row.
    """
    seen: defaultdict[tuple[Kind, Node], list[tuple[int, DType]]] = defaultdict(list)
    for row, program in enumerate(programs):
        for threshold in filter(None, map(Threshold.of, program.nodes)):
            seen[threshold.kind, threshold.number].append((row, threshold.dtype))

    def call(threshold: Threshold, value: Node) -> Node:
        uses = seen[threshold.kind, threshold.number]
        if len({dtype for _, dtype in uses}) == 1 and (threshold.dtype == float32 or isinstance(value, Constant)):
            return value
        names = (name for name, column in columns.items() if all(column[row] == dtype for row, dtype in uses))
        kind = Parameter(float32, TYPE + next(names, cpp_type(threshold.dtype)))
        return Apply(float32, FUNCTIONS[threshold.kind], (threshold.number, kind))

    def rewritten(program: Program) -> Program:
        new: dict[Node, Node] = {}
        known = known_to_host(program)
        for node in program.nodes:
            new[node] = node.with_sources(new[source] for source in node.sources)
            if threshold := Threshold.of(node):
                value = new[node].sources[0]
                new[node] = call(threshold, value) if _is_on_scalar_unit(threshold.number, known) else value
        return replace(program.with_nodes(new), origins={new.get(n, n): place for n, place in program.origins.items()})

    return [rewritten(program) for program in programs] if seen else list(programs)


def _is_on_scalar_unit(number: Node, known: Container[Node]) -> bool:
    """Whether the scalar unit has the number, or can compute it."""
    rest = (node for node in walk([number], stop=known) if node not in known and not isinstance(node, Parameter))
    return all(isinstance(node, Apply) and node.op in _PLAIN_ARITHMETIC and not node.shape for node in rest)
