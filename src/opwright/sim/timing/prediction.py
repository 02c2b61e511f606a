"""A prediction of a call's time on a card: its total, where it goes, and what would shorten it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from opwright.chips import Chip
from opwright.dtypes import Array
from opwright.sim.run.findings import FIRST_CUBE
from opwright.sim.timing.log import CUBE, MTE2, MTE3, PIPES, SCALAR, VECTOR, Log, is_global_copy, placed
from opwright.sim.timing.schedule import schedule

_WORTH_SAYING = 0.05  # of the time
_SMALL_COPY_BYTES = 512
_MOST_TRACE_EVENTS = 500_000
_VECTOR_PIPES = PIPES[: MTE3 + 1]
_CUBE_PIPES = tuple(pipe for pipe in PIPES if pipe != PIPES[VECTOR])


class Span(NamedTuple):
    core: int
    pipe: str
    instruction: str
    place: str  # "file:line"
    start: float  # in microseconds from the launch
    end: float
    is_on_cube_core: bool = False


class Timing:
    """Every figure here is predicted by a model. `error` is its median relative error against timings on a card."""

    def __init__(self, log: Log, chip: Chip) -> None:
        self._log = log
        self._chip = chip
        self.blocks = log.blocks
        self.ub_bytes = log.ub_bytes
        self._has_cube_cores = bool((log.entries["core"] >= FIRST_CUBE).any())
        self.error = chip.speeds.cube.error if self._has_cube_cores else chip.speeds.error
        self._pipes = PIPES if self._has_cube_cores else _VECTOR_PIPES

    @property
    def copies_out(self) -> int:
        """The most copies out of the UB that one block makes, which is a count of its tiles."""
        entries = self._log.entries
        return int(np.bincount(entries["core"][entries["pipe"] == MTE3], minlength=1).max())

    @cached_property
    def microseconds(self) -> float:
        copies = is_global_copy(self._log.entries)
        last = (self._times[1] + copies * self._chip.speeds.copy_latency_us).max(initial=0)
        return max(float(last), self._chip.speeds.launch_us)

    @cached_property
    def shares(self) -> dict[str, float]:
        """For how much of the time each pipe is busy, on the core where it is most so."""
        entries = self._log.entries
        starts, ends = self._times
        busy = np.zeros((self._chip.vector_cores + self._chip.cube_cores, len(PIPES)))
        np.add.at(busy, (placed(entries, self._chip)[0], entries["pipe"]), ends - starts)
        return dict(zip(self._pipes, (busy.max(axis=0) / self.microseconds).tolist(), strict=False))

    @property
    def bottleneck(self) -> str:
        """The busiest pipe, or "launch", or "waiting" if no pipe is busy for half of the rest of the time."""
        launch = self._launch_share
        busiest = max(self.shares, key=self.shares.__getitem__)
        if launch >= 0.5:
            return "launch"
        return busiest if self.shares[busiest] >= 0.5 * (1 - launch) else "waiting"

    @cached_property
    def advice(self) -> list[str]:
        return list(self._advice())

    def __str__(self) -> str:
        lines = [
            f"predicted: {self.microseconds:,.1f} µs, {self._chip.speeds.caveat(self.error)}",
            f"  busy   {', '.join(f'{pipe} {share:.0%}' for pipe, share in self.shares.items())}",
            f"  limit  {self.bottleneck}",
            f"  UB     {self.ub_bytes:,} of {self._chip.ub_bytes:,} bytes",
        ]
        return "\n".join([*lines, *(f"  advice {text}" for text in self.advice)])

    def record(self) -> dict[str, Any]:
        """The figures, for JSON."""
        names = "microseconds", "error", "shares", "bottleneck", "blocks", "ub_bytes", "advice"
        return {"predicted": True} | {name: getattr(self, name) for name in names}

    def spans(self, cores: int | None = None) -> Iterator[Span]:
        """Each instruction of the first `cores` blocks, or of all."""
        entries = self._log.entries
        kept = (self._block_of < (cores or np.inf)) & (entries["is_idle"] == 0)
        columns = (
            column[kept].tolist() for column in (entries["core"], entries["pipe"], entries["label"], *self._times)
        )
        for core, pipe, label, start, end in zip(*columns, strict=True):
            name, place = self._log.labels[label]
            yield Span(core % FIRST_CUBE, PIPES[pipe], name, place, start, end, core >= FIRST_CUBE)

    def trace(self) -> dict[str, Any]:
        """The timeline in the Chrome trace format. It has as many whole blocks as fit in 500,000 events."""
        counts = np.cumsum(np.bincount(self._block_of, minlength=1))
        cores = max(int(np.searchsorted(counts, _MOST_TRACE_EVENTS, "right")), 1)
        titles = self._core_titles(cores)
        processes = {core: number for number, core in enumerate(titles, 1)}
        events: list[dict[str, Any]] = []
        for (core, is_cube), pid in processes.items():
            events += _naming_events(pid, titles[core, is_cube], _CUBE_PIPES if is_cube else _VECTOR_PIPES)
        events += [_span_event(span, processes[span.core, span.is_on_cube_core]) for span in self.spans(cores)]
        facts = {"version": 1, "soc": self._chip.name, "blocks_shown": cores, **self.record()}
        return {"traceEvents": events, "displayTimeUnit": "ns", "metadata": facts}

    def _core_titles(self, blocks: int) -> dict[tuple[int, bool], str]:
        """The title of each core of the first `blocks`, by its number and whether it is a cube core."""
        if not self._has_cube_cores:
            return {(core, False): f"block {core} of {self.blocks}" for core in range(blocks)}
        titles = {}
        for index in np.unique(self._log.entries["core"][self._block_of < blocks]).tolist():
            core = index % FIRST_CUBE
            is_cube = index >= FIRST_CUBE
            titles[core, is_cube] = f"cube core {core}" if is_cube else f"vector core {core}"
        return titles

    @cached_property
    def _block_of(self) -> Array:
        cores = self._log.entries["core"]
        vectors_in_a_block = 2 if self._has_cube_cores else 1
        return np.asarray(np.where(cores >= FIRST_CUBE, cores - FIRST_CUBE, cores // vectors_in_a_block))

    @cached_property
    def _times(self) -> tuple[Array, Array]:
        starts, ends = schedule(self._log, self._chip)
        return starts + self._chip.speeds.launch_us, ends + self._chip.speeds.launch_us

    @property
    def _launch_share(self) -> float:
        return self._chip.speeds.launch_us / self.microseconds

    def _advice(self) -> Iterator[str]:
        log, chip, shares = self._log, self._chip, self.shares
        entries = log.entries
        working = 1 - self._launch_share
        most, kind = (chip.cube_cores, "cube cores") if self._has_cube_cores else (chip.vector_cores, "cores")
        cores = min(len(np.unique(self._block_of)), most)
        if 0 < cores < most and max(shares.values()) * (1 - cores / most) > 0.25:
            yield f"Only {cores} of the {most} {kind} work. Launch more blocks, with less for each."
        overlap = working - max(shares.values()) > 2 * _WORTH_SAYING
        if log.lone_buffers and overlap:
            yield "A queue has one buffer, so its copies and the arithmetic take turns. Give InitBuffer two."
        phases = int(entries["epoch"].max(initial=0)) + 1
        if log.full_barriers > log.blocks * phases and overlap:
            yield "PipeBarrier<PIPE_ALL> in a loop keeps the pipes from overlapping. Use queues or flags."
        for pipe in (MTE2, MTE3):
            copies = entries[(entries["pipe"] == pipe) & (entries["rows"] > 0)]
            small = copies[copies["bytes"] < _SMALL_COPY_BYTES * copies["rows"]]
            if small["bytes"].sum() > copies["bytes"].sum() / 2 and small["rows"].sum() > 16 * cores:
                name, place = log.labels[np.bincount(small["label"]).argmax()]
                size = small["bytes"].sum() / small["rows"].sum()
                yield f"{name} at {place} moves {size:,.0f} bytes at a time. Move {_SMALL_COPY_BYTES} or more."
        wasted = log.needless_barriers / max(cores, 1) * chip.speeds.barrier_cycles / chip.speeds.clock_mhz
        if self.bottleneck == PIPES[VECTOR] and wasted > _WORTH_SAYING * self.microseconds:
            yield f"{log.needless_barriers:,} vector barriers separate independent instructions. Remove them."
        if shares.get(PIPES[CUBE]) and self.bottleneck == PIPES[MTE2]:
            yield "The cube waits for its loads. Larger tiles in L0C load less for each product."
        if self.bottleneck == PIPES[SCALAR]:
            yield "GetValue and SetValue take most of the time. Use vector instructions."


def _naming_events(pid: int, title: str, pipes: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A trace shows a core as a process, and each of its pipes as a thread."""
    yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": f"{title}, predicted"}}
    for pipe in pipes:
        yield {"ph": "M", "name": "thread_name", **_thread(pid, pipe), "args": {"name": pipe}}


def _span_event(span: Span, pid: int) -> dict[str, Any]:
    start, end = round(span.start, 3), round(span.end, 3)  # whole nanoseconds, so that neighbours do not overlap
    times = {"ts": start, "dur": round(end - start, 3)}
    return {"ph": "X", "name": span.instruction, **_thread(pid, span.pipe), **times, "args": {"line": span.place}}


def _thread(pid: int, pipe: str) -> dict[str, int]:
    return {"pid": pid, "tid": pid * 10 + PIPES.index(pipe) + 1}
