"""The changes that mutants.py makes to an operator's source, by kind."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

Change = tuple[str, str | Callable[[re.Match[str]], str]]  # a pattern, and what replaces one match


@dataclass(frozen=True)
class Mutant:
    path: Path
    text: str
    line: int


@dataclass(frozen=True)
class Kind:
    changes: Sequence[Change]
    files: Sequence[str] = ("op_kernel/**/*.h",)
    always_wrong: bool = False  # even where the simulator shows no difference

    def mutants(self, folder: Path) -> Iterator[Mutant]:
        for path in sorted(path for files in self.files for path in folder.glob(files)):
            text = path.read_text()
            for pattern, change in self.changes:
                for match in re.finditer(pattern, text, re.MULTILINE):
                    new = change(match) if callable(change) else match.expand(change)
                    before, after = text[: match.start()], text[match.end() :]
                    if new != match[0] and "//" not in before.rpartition("\n")[2]:
                        yield Mutant(path, before + new + after, before.count("\n"))


def _spoiling(elements: str, value: str) -> Change:
    """Changes the results of a tile, where `v` is the one at `i`, just after they are computed."""
    loop = (
        r" for (uint32_t i = 0; i < \2; ++i) {"
        r" const float v = static_cast<float>(\1.GetValue(i));"
        rf" if ({elements}) \1.SetValue(i, static_cast<T>({value})); }}"
    )
    return r"Formula::Compute\((\w+Out), .*, (count_?)\);", rf"\g<0>{loop}"


def _refusing(condition: str) -> Change:
    return (
        r"ge::graphStatus Tiling\(gert::TilingContext\* context\)\n\{",
        r"\g<0> if (const auto& shape = context->GetInputShape(0)->GetStorageShape(); "
        f"{condition}) return ge::GRAPH_FAILED;",
    )


_KERNEL, _HOST = ("op_kernel/**/*.h", "op_kernel/*.cpp"), ("op_host/**/*.cpp",)

KINDS = {
    "A constant": Kind([(r"\b\d+\.\d+(?:e-?\d+)?f\b", lambda m: f"{2 * float(m[0][:-1]) or 1.0}f")]),
    "An operand": Kind(
        [
            (r"^( +[A-Z]\w+\(\w+, )(\w+), (\w+)(, count\);)", r"\1\3, \2\4"),
            (r"^( +[A-Z]\w+\(\w+, )(\w+), (\w+)(, count\);)", r"\1\2, \2\4"),
            (r"^( +[A-Z]\w+\()(\w+), (\w+)(, .*count\);)", r"\1\2, \2\4"),
        ]
    ),
    "A tail's length": Kind(
        [
            (r"(?<=, )(count_?|tile\.count)(?=\);| \* sizeof)", r"(\1 - 1)"),
            (r"(?<=, )(count_?|tile\.count)(?=\);| \* sizeof)", r"(\1 + 1)"),
            (r"(?<=[.:?] )(lastTileLength_|tiling\.(?:tail)?(?:[lL]astTile|Block)Length)\b", r"(\1 - 1)"),
        ]
    ),
    "An offset": Kind(
        [
            (r"\[offset\]", "[offset + 1]"),
            (r"\[offset\]", "[0]"),
            (r" \+ start\)", ")"),
            (r"(start|offset|firstTile) = ", r"\1 = 8 + "),
        ]
    ),
    "A synchronisation is removed": Kind(
        [(r"^ +(Await<.*>\(\)|SyncAll\(\)|SetFlag<.*|WaitFlag<.*|\w+\.(?:EnQue|FreeTensor)\(.*\));$", "")]
    ),
    "A few results, or the small ones, are wrong": Kind(
        [_spoiling("i % 256 == 100", "-v"), _spoiling("v * v < 1e-8f", "0.0f")]
    ),
    "Tiling rejects some shapes": Kind(
        [_refusing("shape.GetShapeSize() % 8 != 0"), _refusing("shape.GetDimNum() > 4")], _HOST, always_wrong=True
    ),
    "`FreeTensor` is called too early": Kind(
        [(r"((\w+) = (\w+)\.DeQue<\w+>\(\);)((?:.*\n)+? +)(\3\.FreeTensor\(\2\);)", r"\1 \5\4")],
        _KERNEL,
        always_wrong=True,
    ),
    "A scratch buffer is too small": Kind(
        [(r"(InitBuffer\(\w+Scratch, )(.*)\);", rf"\1(\2) {less});") for less in ("/ 2", "- 32")],
        _KERNEL,
        always_wrong=True,
    ),
    "The workspace is too small": Kind(
        [(r"platform\.GetLibApiWorkSpaceSize\(\) \+ ", ""), (r"(?<=Size\(\) \+ )[\w.]+", r"\g<0> / 2")],
        _HOST,
        always_wrong=True,
    ),
    "A raw pointer writes past an output": Kind(
        [
            (
                r"CopyTileOut\((\w+_)(\[offset\]|), \w+, (count_?)\);",
                r"\g<0> ((__gm__ T*)\1\2.GetPhyAddr())[\3] = T{};",
            ),
            (r"(\(\(__gm__ float\*\)\w+\))\[0\] = .*;", r"\g<0> \1[1] = 0;"),
        ],
        _KERNEL,
        always_wrong=True,
    ),
    "The data cache is misused": Kind(
        [
            (r"DataCacheCleanAndInvalid<.*;", ""),
            (r"(DataCacheCleanAndInvalid<.*;)(\s+)(SyncAll\(\);)", r"\3\2\1"),
            (r"(?<=LINE_ELEMENTS = )16", "8"),
        ],
        _KERNEL,
        always_wrong=True,
    ),
    "A call breaks a documented API rule": Kind(
        [
            (r"\bSinh\(\w+, (\w+),(.*)", r"Sinh(\1, \1,\2 Adds(yLocal, \1, 0.0f, count);"),
            (r"ReduceMax\((\w+), (.*, count)\);", r"ReduceMax(\1[1], \2, true); \g<0>"),
            (r"\bSinh\(", r"WholeReduceSum(yLocal, xLocal, 1, 256, 1, 1, 0); \g<0>"),
            (r"\bSinh\(", r"Brcb(yLocal, yLocal, 1, {1, 8}); \g<0>"),
            (r"\bSinh\(", r"Add(yLocal[8], yLocal, yLocal, 64, 1, {1, 1, 1, 8, 8, 8}); \g<0>"),
        ],
        _KERNEL,
        always_wrong=True,
    ),
}
