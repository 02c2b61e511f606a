"""The state of a trace: where the author's code is, what it has named, and what it requires."""

import contextlib
import contextvars
import dataclasses
import functools
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from types import FrameType

from opwright import dtypes
from opwright.errors import RankError, RanksNeededError, TraceError, listing
from opwright.ir.cuts import pushed_in
from opwright.ir.node import Join, Marked, Node, Reduce, Update
from opwright.ir.program import Origin, Program, Requirement, ShapeRule
from opwright.ir.shapes import Dims
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Shape, Turns, count_name, rank_of
from opwright.ir.walks import walk
from opwright.language.captures import Captures

MAX_OPERATIONS = 5_000
MAX_REDUCTIONS = 64
MAX_RANKED_OPERATIONS, MAX_RANKED_REDUCTIONS = 20_000, 512
MAX_NESTING = 32

_NOT_THE_AUTHOR = (
    "opwright.language",
    "opwright.ir",
    "opwright.runtime",
    "opwright.graph",
    "numpy",
    "torch",
    "contextlib",
)

_current: contextvars.ContextVar["Trace"] = contextvars.ContextVar("trace")


class Trace:
    def __init__(self, operator: str, example: Mapping[str, Dims] | None = None) -> None:
        """Without an `example` of the inputs' shapes, it is a trace for all ranks."""
        self.operator = operator
        self.example = example or {}
        self.ranks = None if example is None else {name: len(dims) for name, dims in example.items()}
        self.assumptions: dict[Expression, None] = {}  # as in `Program`
        self.premises: dict[Node, None] = {}  # likewise
        self.counts: list[Node] = []
        self.loops: list[Turns] = []  # each that has begun
        self.is_in_loop = False
        # These two are those of the operator whose body is running.
        self.widen = True
        self.float_dtype = dtypes.float32
        self.origins: dict[Node, Origin] = {}
        self.requirements: list[Requirement] = []
        self.shape_rules: list[ShapeRule] = []
        self.reachable: Callable[[], Sequence[object]] = tuple  # gives the objects that the running function can read
        self.frame_origins: dict[FrameType, Origin] = {}
        self._frames: dict[FrameType, None] = {}
        self._reductions = self._nesting = 0
        self._most_operations = MAX_OPERATIONS if example is None else MAX_RANKED_OPERATIONS
        self._most_reductions = MAX_REDUCTIONS if example is None else MAX_RANKED_REDUCTIONS

    @contextlib.contextmanager
    def body(self, *, widen: bool, float_dtype: dtypes.DType) -> Iterator[None]:
        """Runs the body of the operator, or of one that it calls."""
        if self._nesting == MAX_NESTING:
            raise mistake(f"operators call each other more than {MAX_NESTING} deep.", "Write the recursion as a loop.")
        token = _current.set(self)
        outer = (self.widen, self.float_dtype)
        self.widen = widen
        self.float_dtype = float_dtype
        self._nesting += 1
        try:
            yield
        finally:
            self.widen, self.float_dtype = outer
            self._nesting -= 1
            _current.reset(token)
            if not self._nesting:
                self._frames.clear()  # they lead back to the caller's arrays

    @contextlib.contextmanager
    def running(self, function: Callable[..., object], attributes: Mapping[str, object]) -> Iterator[None]:
        outer = self.reachable
        self.reachable = functools.cache(lambda: [*Captures(function).objects, *attributes.values()])
        try:
            yield
        finally:
            self.reachable = outer

    @contextlib.contextmanager
    def written_at(self, frame: FrameType, origin: Origin) -> Iterator[None]:
        """Credits the nodes that our own `frame` builds to `origin`, where the author wrote something not in Python."""
        self.frame_origins[frame] = origin
        try:
            yield
        finally:
            del self.frame_origins[frame]

    def rank(self, shape: Shape) -> int:
        """The rank of a shape. Asking for one ends a trace for all ranks, and each call then traces for its own."""
        if self.ranks is None:
            raise RanksNeededError(
                f"{self.operator} depends on the ranks of its inputs.\n  {origin_of(authors_frame())}"
            )
        return rank_of(shape, self.ranks | {count_name(place): 1 for place in range(len(self.counts))})

    def require_one_shape(self, user: str, *tensors: tuple[str, Shape]) -> None:
        """Refuses a call in which these differ. `user` and each tensor's title are for the message."""
        self.shape_rules.append(ShapeRule(user, tensors, equal=True, non_empty=False))

    def continues(self, forward: Program) -> None:
        """Takes over the lines, names and requirements of a program whose nodes this trace goes on from."""
        self.origins |= forward.traced.origins
        self.requirements += forward.requirements
        self.assumptions |= dict.fromkeys(forward.assumptions)
        self.counts += forward.counts

    def note(self, node: Node) -> None:
        """Records the author's line that made `node`."""
        if node in self.origins:
            return
        frame = authors_frame()
        if frame not in self.frame_origins:
            self._frames[frame] = None
        self.origins[node] = origin_of(frame)
        if isinstance(node, Reduce | Join | Update):
            self._reductions += 1
        if len(self.origins) > self._most_operations or self._reductions > self._most_reductions:
            raise mistake(
                f"an operator may have at most {self._most_operations:,} operations and {self._most_reductions} "
                "reductions or joins.",
                "Split it into several, and call them in turn.",
            )

    def credit(self, source: Node, made: Iterable[Node]) -> None:
        """Gives the nodes that are new in `made` the line of `source`."""
        if origin := self.origins.get(source):
            line = dataclasses.replace(origin, variable=None)
            self.origins |= {node: line for node in walk(made, stop=self.origins) if node not in self.origins}

    def unmarked(self, roots: Sequence[Node], marks: Container[Node] | None = None) -> list[Node]:
        """`roots` without these marks, or without any. Each new node has the origin of the one that it stands for."""
        new: dict[Node, Node] = {}
        for node in walk(roots):
            if isinstance(node, Marked) and (marks is None or node in marks):
                new[node] = new[node.value]
            else:
                new[node] = pushed_in(node.with_sources(new[source] for source in node.sources))
            if (origin := self.origins.get(node)) and (origin.variable or new[node] not in self.origins):
                self.origins[new[node]] = origin
        return [new[root] for root in roots]

    def credit_all_to(self, origin: Origin) -> None:
        """Gives all nodes so far this line. They are parameters, which would otherwise have the caller's line."""
        self.origins = dict.fromkeys(self.origins, origin)
        self._frames.clear()

    def variables(self) -> Iterator[tuple[str, object]]:
        """The local variables of the author's functions, as each was left. The outermost come last."""
        for frame in reversed(self._frames):
            yield from frame.f_locals.items()

    def name(self, node: Node, variable: str) -> None:
        self.origins[node] = dataclasses.replace(self.origins[node], variable=variable)


def is_tracing() -> bool:
    return _current.get(None) is not None


def current() -> Trace:
    if (trace := _current.get(None)) is None:
        raise mistake(
            "the language's functions describe an operator, and compute nothing by themselves.",
            "Use them in a function that has @ow.operator, and call that with arrays.",
        )
    return trace


def mistake(problem: str, fix: str, where: Origin | None = None, operator: str | None = None) -> TraceError:
    """An error that shows the author's line: `where`, or else the one that is running."""
    where = where or origin_of(authors_frame())
    operator = operator or getattr(_current.get(None), "operator", None)
    return TraceError(f"{operator + ': ' if operator else ''}{problem}\n  {where}\n{fix}")


def rank_error(problem: str, where: Origin | None = None) -> RankError:
    """An error that inputs of other ranks might not meet."""
    ranks = listing([f"{name} has {rank}" for name, rank in (current().ranks or {}).items()], "and")
    return RankError(*mistake(problem, f"Check the inputs' numbers of dimensions: {ranks}.", where).args)


def is_authors(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return not any(module == package or module.startswith(f"{package}.") for package in _NOT_THE_AUTHOR)


def authors_frame() -> FrameType:
    frame = sys._getframe(1)
    frame_origins = getattr(_current.get(None), "frame_origins", ())
    while frame.f_back and not is_authors(frame) and frame not in frame_origins:
        frame = frame.f_back
    return frame


def origin_of(frame: FrameType) -> Origin:
    frame_origins: Mapping[FrameType, Origin] = getattr(_current.get(None), "frame_origins", {})
    return frame_origins.get(frame) or Origin(frame.f_code.co_filename, frame.f_lineno)
