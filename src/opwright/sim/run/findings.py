"""A finding: one cause, with its place, its repeats and its fix."""

import linecache
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opwright.sim.build.source_trees import SourceTrees
from opwright.sim.run import elements
from opwright.sim.run.sites import Sites

FIRST_CUBE = 2**20  # the number that the runtime gives the first cube core

FIXES = {
    "global-bounds": "Check the offset and length of the last core's last tile. DataCopyPad moves exact bytes.",
    "bad-address": "Pass memory that is allocated, not yet freed and large enough.",
    "bad-free": "Free each allocation once, by the address that it was given, with the call that goes with its kind.",
    "stream-race": "Call aclrtSynchronizeStream before the host, or another stream, uses or frees that memory.",
    "local-bounds": "Give InitBuffer more bytes, or lower the count.",
    "ub-overflow": "Make the tiles smaller, and count every queue's buffers and every TBuf in the tiling.",
    "misaligned": "Start at a multiple of 32 bytes, padding each row if need be.",
    "dropped-tail": "Use DataCopyPad, whose length is in bytes. For Compare, round the count up within the buffer.",
    "overlap": "Give the result and any scratch buffers of their own. "
    "Most basic instructions also take the very same bytes as the source.",
    "small-scratch": "Give it at least the size that its Get...MaxMinTmpSize function or its page gives. "
    "A call with no scratch tensor needs that much of the UB left free.",
    "uninitialised": "Write that memory first, or keep the padding out of the result.",
    "unwritten": "Check that the cores' ranges and their tails cover the whole output.",
    "race": "Pass the tensor through EnQue and DeQue, or put SetFlag and WaitFlag between the two. "
    "On one pipe, use PipeBarrier.",
    "core-race": "Give each core a range of its own, or put SyncAll or a flag between the two.",
    "missing-barrier": "Put LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD> between a store and a load, "
    "and one with VEC_STORE twice between two stores.",
    "thread-race": "Put asc_syncthreads between the two, use an atomic, or give each thread elements of its own.",
    "unsupported": "The simulator cannot tell what a card would do here. Write it in another way, or try it on a card.",
    "cache-line": "Write through DataCopyPad instead, or give each core whole 64-byte lines.",
    "stale-cache": "Call DataCacheCleanAndInvalid after the scalar write, and before SyncAll or a scalar read. "
    "Or move the data with DataCopyPad.",
    "use-after-free": "Call FreeTensor after the tensor's last use.",
    "queue-misuse": "Take each tensor through AllocTensor, EnQue, DeQue and FreeTensor of one queue, in that order.",
    "leak": "Pair each AllocTensor with FreeTensor, each SetFlag with WaitFlag, and each SetAtomic with SetAtomicNone.",
    "deadlock": "Make sure that what this call waits for happens first, on every path and on every core.",
    "flag-overflow": "Have the receiver set a flag of its own now and then, and make the sender wait for that.",
    "no-blocks": "Launch at least one block, for small and empty inputs too.",
    "bad-dtype": "Cast to a dtype that the instruction's page lists for this chip.",
    "bad-parameter": "Keep it within the range that the instruction's page gives.",
    "assertion": "Find out why the kernel's own check fails for these inputs.",
    "crash": "Run it under gdb to see the stack.",
    "endless-loop": "Check the loop's bounds, or raise the timeout if the input is just large.",
}
# A call that its page forbids, and that the chip computes correctly. Only a library may rely on that, as ATVOSS does.
_AGAINST_THE_PAGE = "against-the-page"
_DECLARATIONS = {
    "array": r"__ubuf__[^=(]*?(\w+)\s*\[",
    "buffer": r"InitBuffer\(\s*([^,]+),",
    "allocation": r"aclrtMalloc\([^,]*?(\w+)\)*,",
}


@dataclass(frozen=True)
class Finding:
    kind: str  # a key of FIXES
    message: str
    file: str | None = None  # relative to the operator's folder
    line: int | None = None
    source: str | None = None
    other: str | None = None  # the second line of a race, as "file:line"
    tensor: str | None = None
    elements: tuple[int, int] | None = None  # the first and the last
    cores: tuple[int, ...] = ()
    count: int = 1
    pattern: str | None = None  # which of `elements` are meant, if not all
    cube_cores: tuple[int, ...] = ()

    @property
    def fix(self) -> str:
        return FIXES[self.kind]

    @property
    def where(self) -> str:
        """Its cores, its tensor and its elements, as far as they are known."""
        cores = [*(f"cube core {core}" for core in self.cube_cores), *(f"core {core}" for core in self.cores)]
        others = f" (and {len(cores) - 1} more)" if len(cores) > 1 else ""
        unit = "bytes" if str(self.tensor).startswith("allocation ") else "elements"
        parts = []
        if cores:
            parts.append(cores[0] + others)
        if self.tensor:
            parts.append(self.tensor)
        if self.elements:
            first, last = self.elements
            parts.append(f"{unit} {self.pattern}" if self.pattern else f"{unit} {first:,} to {last:,}")
        if self.count > 1:
            parts.append(f"{self.count:,} times")
        return ", ".join(parts)

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        lines = [f"{place}{self.kind}: {self.message}"]
        if self.source:
            lines.append(f"  {self.line:>4} | {self.source}")
        if self.where:
            lines.append(f"  where  {self.where}")
        if self.other:
            lines.append(f"  with   {self.other}")
        lines.append(f"  fix    {self.fix}")
        return "\n".join(lines)


def from_records(records: Iterable[dict[str, Any]], trees: SourceTrees, sites: Sites) -> list[Finding]:
    """The runtime's findings, merged by line, since it counts each of a line's accesses through pointers apart."""
    causes: dict[tuple[object, ...], Finding] = {}
    for finding in (_from_record(record, trees.folder, sites) for record in records):
        if finding.kind == _AGAINST_THE_PAGE:
            if finding.file and trees.is_in_a_library(trees.folder / finding.file):
                continue
            finding = replace(finding, kind="bad-parameter")
        cause = (finding.kind, finding.file, finding.line, finding.tensor)
        if first := causes.get(cause):
            cores = tuple(sorted({*first.cores, *finding.cores}))
            cube_cores = tuple(sorted({*first.cube_cores, *finding.cube_cores}))
            causes[cause] = replace(first, cores=cores, cube_cores=cube_cores, count=first.count + finding.count)
        else:
            causes[cause] = finding
    return list(causes.values())


def _from_record(record: dict[str, Any], folder: Path, sites: Sites) -> Finding:
    def relative(file: str) -> str:
        path = Path(file).resolve()
        return str(path.relative_to(folder) if path.is_relative_to(folder) else path)

    def text(file: str, line: int) -> str:
        linecache.checkcache(file)
        return linecache.getline(file, line).strip()

    file, line = sites.resolved(*record["site"])
    other_file, other_line = sites.resolved(*record["other"])
    first, last = record["elements"]
    pattern = record["pattern"]
    tensor = record["tensor"]
    if record["declared"][1]:
        declaration = text(*record["declared"])
        tensor = f"the buffer of line {record['declared'][1]}"
        for what, form in _DECLARATIONS.items():
            if named := re.search(form, declaration):
                tensor = f"{what} {named[1]}"
    return Finding(
        kind=record["kind"],
        message=record["text"],
        file=relative(file) if line else None,
        line=line or None,
        source=text(file, line) or None,
        other=f"{relative(other_file)}:{other_line}" if other_line else None,
        tensor=tensor or None,
        elements=None if first == last == -1 else (first, last),
        cores=tuple(core for core in record["cores"] if core < FIRST_CUBE),
        cube_cores=tuple(core - FIRST_CUBE for core in record["cores"] if core >= FIRST_CUBE),
        count=record["count"],
        pattern=elements.in_words(pattern) if pattern and pattern["runs"] > 1 else None,
    )
