"""A test case as data: how each input is made, and the attributes. Its text form repeats it on a command line."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.check.ties import Ties
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, listing
from opwright.ir.shapes import Dims
from opwright.sim import tensor_types
from opwright.sim.definition import Expected, grouped

Values = tuple[str, tuple[float, ...]]  # a kind and its numbers

# What `numbers` are for each kind of values. Any after the first two are put among the elements as they are.
KINDS = {
    "uniform": "the bounds",
    "normal": "the mean and the deviation",
    "magnitudes": "the bounds of the size, which is spread by its logarithm and has either sign",
    "infinities": "the bounds, with the first 5% -inf and the last 5% inf",
    "nans": "the bounds, with half of the elements NaN",
    "values": "the elements themselves, however many",
}
COMPLEX = np.dtype(np.complex64), np.dtype(np.complex128)  # which only a folder of Ascend C can take
_TEXT = re.compile(r"(\w+):([\dxX]*)((?::[^:]+)*)")
_COMMA_OF_A_LIST = re.compile(r",(?!\s*\d*\s*(?:[,\])]|$))")  # and not of a shape
_CHUNK = 2**20


@dataclass(frozen=True)
class Given:
    """One input."""

    dtype: DType
    shape: Dims
    kind: str = "uniform"
    numbers: tuple[float, ...] = (-5, 5)
    stored: tuple[str, Array] | None = None  # the user's own file, and its elements

    def __str__(self) -> str:
        if self.stored:
            return self.stored[0]
        numbers = (str(int(n)) if math.isfinite(n) and n == int(n) and n else repr(float(n)) for n in self.numbers)
        return ":".join([self.dtype.name, "x".join(map(str, self.shape)), self.kind, *numbers])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def made(self, random: np.random.Generator) -> Array:
        if self.stored:
            return np.array(self.stored[1])
        if self.kind == "values":
            exact = [dtypes.convert(number, self.dtype) for number in self.numbers]  # no int goes through a float
            return np.array(exact, self.dtype).reshape(self.shape)
        if self.dtype not in dtypes.ALL:
            return self._in_another_dtype(random)
        flat = np.empty(self.size, self.dtype)
        with np.errstate(all="ignore"):
            for start in range(0, self.size, _CHUNK):
                flat[start : start + _CHUNK] = self._drawn(random, min(_CHUNK, self.size - start))
        if self.kind == "infinities" and self.dtype in dtypes.FLOATS:
            share = max(self.size // 20, 1)
            flat[:share], flat[-share:] = -np.inf, np.inf
        if extras := self.numbers[2:]:  # several times over, so that those of several inputs meet
            places = random.permutation(min(self.size, _CHUNK))[: max(min(self.size, _CHUNK) // 2, len(extras))]
            flat[places] = np.resize(dtypes.convert(extras, self.dtype), len(places))
        return flat.reshape(self.shape)

    def blank(self, random: np.random.Generator) -> Array:
        """What serves for tiling and timing. A large one has no memory behind it."""
        if self.size <= 4096 or self.kind == "values":
            return self.made(random)
        return np.broadcast_to(np.ones((), self.dtype), self.shape)

    def _in_another_dtype(self, random: np.random.Generator) -> Array:
        """Both parts of a complex number are drawn in the same way."""
        if self.dtype.names:
            raise ArgumentError(f"NumPy has no {self.dtype.names[0]}, so no values of it can be made. Pass a file.")
        if "complex" not in self.dtype.name:
            return replace(self, dtype=dtypes.float32).made(random).astype(self.dtype)
        parts = replace(self, dtype=np.dtype(f"f{self.dtype.itemsize // 2}"), shape=(self.size, 2))
        return parts.made(random).view(self.dtype).reshape(self.shape)

    def _drawn(self, random: np.random.Generator, count: int) -> Array:
        low, high = self.numbers[:2]
        if self.kind == "normal":
            values = low + high * random.standard_normal(count)
        elif self.kind == "magnitudes":
            shares = random.uniform(-1, 1, count)
            values = np.copysign(low * (high / low) ** abs(shares), shares)
        elif self.dtype not in dtypes.FLOATS:
            least, most = (0, 1) if self.dtype == dtypes.bool_ else (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
            low, high = (0 if bound != bound else int(max(min(bound, most), least)) for bound in (low, high))
            return random.integers(low, high, count, np.uint64 if high >= 2**63 else np.int64, endpoint=True)
        elif low == high or low != low:
            return np.full(count, low)
        else:
            largest = float(dtypes.finfo(self.dtype).max)
            low, high = (max(min(bound, largest), -largest) for bound in (low, high))
            shares = random.random(count)
            values = low * (1 - shares) + high * shares
        if self.dtype not in dtypes.FLOATS:
            return dtypes.convert(values, self.dtype)
        return np.where(random.random(count) < 0.5, np.nan, values) if self.kind == "nans" else values


def parse_given(name: str, text: str) -> Given | None:
    """The input that DTYPE:SHAPE[:KIND:NUMBERS] describes, or None if `text` is something else."""
    if not (match := _TEXT.fullmatch(text)) or (dtype := tensor_types.parse(match[1])) is None:
        return None
    values = parse_values(name, match[3].removeprefix(":") or "uniform:-5:5", text)
    given = Given(dtype, tuple(map(int, re.findall(r"\d+", match[2]))), *values)
    if given.kind == "values" and len(given.numbers) != given.size:
        raise ArgumentError(f"{name} is {text!r}, with {len(given.numbers)} values. Give {given.size}.")
    if given.kind == "values" and (unfit := unfit_elements(dtype, given.numbers)):
        raise ArgumentError(f"{name} is {text!r}, and {dtype} cannot hold {unfit[0]}. Give a value that it holds.")
    return given


def unfit_elements(dtype: DType, numbers: Sequence[float]) -> list[float]:
    """Those that an integer dtype cannot hold."""
    if "int" not in dtype.name:
        return []
    least, most = (-8, 7) if dtype.name == "int4" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return [number for number in numbers if not (least <= number <= most and number % 1 == 0)]


def members_of(name: str, text: str) -> dict[str, str]:
    """The texts of a list's members, which commas part, by the names NAME.0, NAME.1 and so on."""
    return {f"{name}.{place}": member for place, member in enumerate(_COMMA_OF_A_LIST.split(text))}


def parse_values(name: str, text: str, whole: str = "") -> Values:
    """Those that KIND:NUMBERS describes. It may be the end of the `whole` text of an input."""
    kind, *words = text.split(":")
    try:
        numbers = tuple(int(word) if re.fullmatch(r"-?[1-9]\d*", word) else float(word) for word in words)
    except ValueError:
        numbers = ()
    if kind == "values" and whole and len(numbers) == len(words):
        return kind, numbers
    if kind not in KINDS.keys() - {"values"} or len(numbers) < 2 or not is_possible(kind, *numbers[:2]):
        form = "DTYPE:SHAPE:KIND:A:B, such as float16:8x100:uniform:-1:1" if whole else "KIND:A:B, such as uniform:0:1"
        raise ArgumentError(
            f"{name} is {whole or text!r}. Write {form}, where KIND is {listing(list(KINDS))}. "
            "Give bounds in rising order, and those of magnitudes above 0."
        )
    return kind, numbers


def is_possible(kind: str, first: float, second: float) -> bool:
    return kind == "normal" or not (first > second or (kind == "magnitudes" and first <= 0))


@dataclass(frozen=True)
class Case:
    name: str
    inputs: Mapping[str, Given]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    skipped: str = ""  # why it cannot be run, if it cannot
    on_device: bool = False  # the host code cannot see the values of the inputs
    outputs: Mapping[str, Expected] = field(default_factory=dict)  # as far as the case states them
    formats: Mapping[str, str] = field(default_factory=dict)  # of the tensors that are not in ND
    ignored: tuple[str, ...] = ()  # the attributes that its file gives, and the operator lacks
    ties: Mapping[int, Ties] = field(default_factory=dict)  # by the place of each output that may have some

    def tensors(self, seed: int) -> dict[str, Array]:
        return {name: given.made(_random(seed, name)) for name, given in self.inputs.items()}

    def blanks(self) -> dict[str, Array]:
        return {name: given.blank(_random(0, name)) for name, given in self.inputs.items()}

    @property
    def size(self) -> int:
        return max((given.size for given in self.inputs.values()), default=0)

    @property
    def dtypes(self) -> str:
        return ", ".join(dict.fromkeys(given.dtype.name for given in self.inputs.values()))

    def words(self) -> list[str]:
        """The arguments of `opwright check` that make this case."""
        texts = {name: f"{out.dtype.name}:{'x'.join(map(str, out.shape))}" for name, out in self.outputs.items()}
        texts = {name: str(given) for name, given in self.inputs.items()} | texts
        words = [f"{name}={each if isinstance(each, str) else ','.join(each)}" for name, each in grouped(texts).items()]
        for name, spelling in self.formats.items():
            words += ["--format", f"{name}={spelling}"]
        for name, value in self.attributes.items():
            words += ["--attr", f"{name}={value}"]
        return [*words, "--on-device"] if self.on_device else words


def _random(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, *name.encode()])
