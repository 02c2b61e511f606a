"""The timing model: when each logged instruction would start and end on a card.

Each pipe of each core takes its instructions in order, once what they wait for is complete. Copies that are under way
share the memory's bandwidth equally. All times are in microseconds.
"""

import heapq
from collections import defaultdict, deque

import numpy as np

from opwright.chips import Chip, costs
from opwright.dtypes import Array
from opwright.sim.run.findings import FIRST_CUBE
from opwright.sim.timing.log import CUBE, FIX, L0A, L0B, MTE1, MTE2, PIPES, SCALAR, VECTOR, Log, is_global_copy, placed

_FLAGS = ("CrossCoreSetFlag", "CrossCoreWaitFlag", "Matmul")  # or the messages of a Matmul


def schedule(log: Log, chip: Chip) -> tuple[Array, Array]:
    """Each instruction's start and end, from the end of the launch. A copy's latency comes after its end."""
    entries = log.entries
    if not len(entries):
        return np.zeros(0), np.zeros(0)
    own, shared = _durations(log, chip)
    # Blocks beyond the chip's cores follow each other on one of them.
    core, turn = placed(entries, chip)
    lanes = core * len(PIPES) + entries["pipe"]
    order = np.argsort(lanes, kind="stable")
    first = _starts_a_run(entries, order, lanes, shared)
    run_of = np.empty(len(entries), np.int64)
    run_of[order] = np.cumsum(first) - 1
    heads = order[first]
    awaited = np.column_stack([entries["waits"][heads], entries["peer"][heads]])
    waits = np.where(awaited > 0, run_of[awaited - 1], -1)
    runs = _Runs(lanes[heads], waits, np.bincount(run_of, own), shared[heads], chip.speeds.copy_latency_us)

    now = 0.0
    phases = entries["epoch"][heads].astype(np.int64) << 16 | turn[heads]
    by_phase = np.argsort(phases, kind="stable")
    for members in np.split(by_phase, np.flatnonzero(np.diff(phases[by_phase])) + 1):
        now = runs.play(members.tolist(), now) + chip.speeds.sync_all_us

    before = np.cumsum(own[order]) - own[order]
    starts = np.empty(len(entries))
    starts[order] = (np.array(runs.starts) - before[first])[run_of[order]] + before
    return starts, np.where(shared > 0, np.array(runs.ends)[run_of], starts + own)


def _durations(log: Log, chip: Chip) -> tuple[Array, Array]:
    """What each instruction takes of its own pipe, and what it would take of the memory system if it had all of it."""
    entries, speeds = log.entries, chip.speeds
    pipe = entries["pipe"]
    size = entries["bytes"].astype(float)
    kinds, kind_of = np.unique(entries["label"].astype(np.int64) << 16 | entries["width"], return_inverse=True)
    rates = np.array([costs.cycles_per_repeat(log.labels[kind >> 16][0], kind & 0xFFFF) for kind in kinds.tolist()])
    vector = np.flatnonzero(pipe == VECTOR)
    drains = np.zeros(len(entries), bool)
    drains[vector[1:]] = entries["waits"][vector[1:], VECTOR] > vector[:-1]
    repeats = np.where(entries["width"] > 0, entries["repeats"], np.ceil(size / 256))
    cycles = repeats * rates[kind_of] + speeds.issue_cycles + drains * speeds.barrier_cycles

    copies = is_global_copy(entries)
    on_cube = entries["core"] >= FIRST_CUBE
    bursts = np.maximum(size, entries["rows"] * np.where(on_cube, speeds.cube.burst_bytes, speeds.burst_bytes))
    copying = bursts / np.where(on_cube, speeds.cube.core_bytes_per_cycle, speeds.core_bytes_per_cycle)
    is_flag = (
        np.isin(entries["label"], [k for k, (name, _) in enumerate(log.labels) if name in _FLAGS])
        & (size == 0)
        & (pipe != CUBE)
    )
    cycles = np.select(
        [is_flag | (pipe == SCALAR), pipe == VECTOR, copies & (pipe != FIX)],
        [speeds.scalar_cycles, cycles, copying],
        np.maximum(_cube_cycles(entries, speeds.cube), copying * copies),
    )
    firsts = np.unique(entries["label"].astype(np.int64) << 32 | entries["core"], return_index=True)[1]
    firsts = firsts[~is_flag[firsts]]
    cycles[firsts] += np.where(on_cube[firsts], speeds.cube.first_use_us, speeds.first_use_us) * speeds.clock_mhz
    cycles[entries["is_idle"] != 0] = 0

    # Inputs start in memory, and what is written stays in the L2 up to a limit. A place that is used again is found
    # there as far as everything fits.
    read, written = size[copies & (pipe == MTE2)].sum(), size[copies & (pipe != MTE2)].sum()
    first_read, first_written = min(log.input_bytes, read), min(log.output_bytes, written)
    evicted = max(1 - speeds.l2_mb * 1e6 / max(first_read + first_written, 1), 0)
    read_misses = first_read + (read - first_read) * evicted
    write_misses = max(first_written - speeds.l2_kept_mb * 1e6, 0) + (written - first_written) * evicted
    misses = np.where(pipe == MTE2, read_misses / max(read, 1), write_misses / max(written, 1))
    nanoseconds = size * misses / speeds.memory_gb_s + (bursts - size * misses) / speeds.l2_gb_s
    return cycles / speeds.clock_mhz, np.where(copies, nanoseconds / 1000, 0)


def _cube_cycles(entries: Array, speeds: costs.CubeSpeeds) -> Array:
    """The cycles that each entry takes if it is an instruction within a cube core."""
    pipe, width, size = entries["pipe"], entries["width"], entries["bytes"]
    bytes_per_cycle = np.select(
        [pipe != MTE1, width == L0A, width == L0B],
        [speeds.fixpipe_bytes_per_cycle, speeds.l0a_bytes_per_cycle, speeds.l0b_bytes_per_cycle],
        speeds.table_bytes_per_cycle,
    )
    moving = np.maximum(size / bytes_per_cycle, entries["repeats"] / speeds.fixpipe_elements_per_cycle)
    multiplying = entries["repeats"] * np.where(width == 32, speeds.float32_cycles, 1)
    return np.asarray(np.where(pipe == CUBE, multiplying, moving) + speeds.issue_cycles)


def _starts_a_run(entries: Array, order: Array, lanes: Array, shared: Array) -> Array:
    """Whether each entry, taken in `order`, starts a run.

    A run is a series of one pipe's instructions that nothing outside the pipe separates. It is scheduled as one.
    """
    others = np.where(np.arange(len(PIPES)) == entries["pipe"][:, None], 0, entries["waits"])
    others = np.column_stack([others, entries["peer"]])
    awaited = np.zeros(len(entries) + 1, bool)
    awaited[others] = True
    facts = np.column_stack([others, lanes, entries["core"], entries["epoch"]])[order]
    alone = shared[order] > 0
    differs = (facts[1:] != facts[:-1]).any(axis=1) | awaited[order[:-1] + 1] | alone[1:] | alone[:-1]
    return np.concatenate([[True], differs])


class _Runs:
    def __init__(self, lanes: Array, waits: Array, own: Array, shared: Array, latency: float) -> None:
        self._lanes = lanes.tolist()
        self._own = own.tolist()
        self._shared = shared.tolist()
        self._latency = latency
        self._waits = [
            [other for other in row if other >= 0 and other != run] for run, row in enumerate(waits.tolist())
        ]
        self.starts = [0.0] * len(own)
        self.ends = [0.0] * len(own)
        self._complete: list[float | None] = [None] * len(own)

    def play(self, runs: list[int], now: float) -> float:
        """Schedules `runs` from `now` on, and gives the time at which the last is complete."""
        queues: defaultdict[int, deque[int]] = defaultdict(deque)
        for run in runs:
            queues[self._lanes[run]].append(run)
        blocked: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
        free = [(lane, now) for lane in queues]
        due: list[tuple[float, int]] = []  # copies, by their start
        moving: list[tuple[float, int]] = []  # by how much each copy will have been served when they end
        served = 0.0
        last = now

        def finish(run: int, end: float, complete: float) -> None:
            nonlocal last
            self.ends[run] = end
            self._complete[run] = complete
            last = max(last, complete)
            free.extend([(self._lanes[run], end), *blocked.pop(run, ())])

        while free or due or moving:
            if free:
                lane, since = free.pop()
                if not queues[lane]:
                    continue
                run = queues[lane][0]
                start = since
                for other in self._waits[run]:
                    if (complete := self._complete[other]) is None:
                        blocked[other].append((lane, since))
                        break
                    start = max(start, complete)
                else:
                    self.starts[queues[lane].popleft()] = start
                    if self._shared[run]:
                        heapq.heappush(due, (start, run))
                    else:
                        finish(run, start + self._own[run], start + self._own[run])
                continue
            next_end = now + (moving[0][0] - served) * len(moving) if moving else np.inf
            if moving and (not due or next_end <= due[0][0]):
                now = next_end
                served, run = heapq.heappop(moving)
                end = max(now, self.starts[run] + self._own[run])
                finish(run, end, end + self._latency)
            else:
                start, run = heapq.heappop(due)
                served += (start - now) / max(len(moving), 1)
                now = start
                heapq.heappush(moving, (served + self._shared[run], run))
        return last
