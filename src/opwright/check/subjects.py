"""What is checked: an Opwright operator on a back end, or a folder of Ascend C on a simulated chip."""

import abc
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opwright import chips
from opwright.check.cases import Case
from opwright.check.faults import REFUSALS, ignoring_case_errors
from opwright.check.goldens import Golden, Precision
from opwright.check.limits import Limit
from opwright.check.scaled import Arithmetic
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError
from opwright.ir.fitting import near
from opwright.ir.shapes import Dims
from opwright.sim import Finding, Simulator, Timing

Tensors = Mapping[str, Array]
Attributes = Mapping[str, Any]
Seen = Mapping[str, Sequence[Any]]  # the values that attributes have in some calls

_MOST_SETTINGS = 64


@dataclass(frozen=True)
class Ran:
    outputs: Tensors
    findings: Sequence[Finding] = field(default_factory=list)
    blocks: int | None = None
    tiling_key: int | None = None
    instructions: Collection[str] = ()  # the vector instructions that ran
    spoiled: Sequence[str] = ()  # the inputs that it changed, and should not have
    is_uninferred: bool = False  # its shape inference refuses the call, whose case states the outputs
    is_unlike_stated: bool = False  # it infers another shape than the case states


class Subject(abc.ABC):
    op_type: str
    back_end: str
    chip: chips.Chip | None  # None unless it is simulated
    inputs: list[str]
    outputs: Sequence[str] = ()  # by the names that a case file may use
    rows: list[dict[str, DType]]  # each combination of the inputs' dtypes
    kinds: dict[str, type]  # of the attributes
    defaults: Attributes
    golden: Golden | None
    optional: Sequence[str] = ()  # the inputs that may be left out
    lists: Sequence[str] = ()  # the inputs and outputs that are lists, whose members are NAME.0, NAME.1 and so on
    takes_layouts = False  # whether a case may state its outputs and its formats
    checks_shapes = True  # whether its definition states the shapes that it serves
    limits: Sequence[Limit] = ()  # those that the author has declared beside the definition
    unjudged = ""  # why its values cannot be judged, if they cannot

    @abc.abstractmethod
    def settings(self, fixed: Attributes, seen: Seen) -> list[dict[str, Any]]:
        """The values of the attributes to try, with the usual ones first."""

    @abc.abstractmethod
    def scalars(self, attributes: Attributes) -> dict[str, float]:
        """The inputs of one element, and a usual value for each."""

    @abc.abstractmethod
    def run(self, tensors: Tensors, attributes: Attributes, *, on_device: bool = False) -> Ran:
        """It leaves `tensors` as they are."""

    @abc.abstractmethod
    def expected(self, tensors: Tensors, attributes: Attributes, names: Sequence[str], precision: Precision) -> Tensors:
        """The golden of each output in `names`."""

    @abc.abstractmethod
    def arithmetic(self, tensors: Tensors, attributes: Attributes, ran: Ran) -> Arithmetic:
        """What is known of the precision with which it computed this call."""

    @abc.abstractmethod
    def simulator(self, tensors: Tensors, attributes: Attributes) -> tuple[Simulator, Tensors, Attributes]:
        """What runs this call on `chip`, and the call as that takes it."""

    @abc.abstractmethod
    def _check_definition(self, tensors: Tensors, attributes: Attributes) -> None:
        """Raises one of REFUSALS if its definition rules this call out."""

    def within(self, case: Case) -> "Subject":
        """What runs the calls of this case, with the outputs and formats that it states."""
        return self

    def prepared(self, tensors: Tensors, attributes: Attributes) -> Tensors:
        """The inputs after the golden's file has had its say."""
        return self.golden.prepared(tensors, attributes, {}) if self.golden else tensors

    def shapes_near(self, shape: Dims, names: Sequence[str], attributes: Attributes) -> list[dict[str, Dims]]:
        """Shapes to try for these inputs."""
        return list(near(shape, names, 2))

    def row_with(self, types: Mapping[str, DType]) -> dict[str, DType] | None:
        """The first combination that takes inputs of these dtypes."""
        return next((row for row in self.rows if types.items() <= row.items()), None)

    def broken_limit(self, tensors: Tensors, attributes: Attributes) -> str:
        """The first of `limits` that this call is outside of, if any."""
        broken = (limit.text for limit in self.limits if not limit.holds(tensors, {**self.defaults, **attributes}))
        return next((f"it is outside the limit {text}" for text in broken), "")

    def exclusion(self, tensors: Tensors, attributes: Attributes) -> str:
        """Why the author has ruled this call out, by a limit or in the definition. The tensors may be blanks."""
        if limit := self.broken_limit(tensors, attributes):
            return limit
        with ignoring_case_errors():
            try:
                self._check_definition(tensors, attributes)
            except REFUSALS as error:
                return str(error)
        return ""

    def refusal(self, tensors: Tensors, attributes: Attributes) -> str:
        """Why it does not take this call, whether the author has declared that or not."""
        return self.exclusion(tensors, attributes)

    def tiling(self, tensors: Tensors, attributes: Attributes) -> tuple[int, int]:
        simulator, *call = self.simulator(tensors, attributes)
        return simulator.tiling(*call)

    def follows_data(self, tensors: Tensors, attributes: Attributes) -> bool:
        """Whether the kernel's work is known to depend on the values."""
        return False

    def predict(self, tensors: Tensors, attributes: Attributes) -> Timing:
        simulator, *call = self.simulator(tensors, attributes)
        return simulator.predict(*call)


def combinations_of(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if missing := [name for name, values in choices.items() if not values]:
        raise ArgumentError(f"no value of the attribute {missing[0]} is known. Pass --attr {missing[0]}=VALUE.")
    distinct = [list({repr(value): value for value in values}.values()) for values in choices.values()]
    rows = list(itertools.islice(itertools.product(*distinct), _MOST_SETTINGS + 1))
    if len(rows) > _MOST_SETTINGS:
        raise ArgumentError(f"the attributes have more than {_MOST_SETTINGS} combinations. Fix some with --attr.")
    return [dict(zip(choices, row, strict=True)) for row in rows]


def seconds_allowed(tensors: Tensors, work: int = 0) -> float:
    """After which a kernel counts as endless. `work` is the elements that it computes, if that is known."""
    return 20 + (sum(array.size for array in tensors.values()) + work / 2) / 50_000
