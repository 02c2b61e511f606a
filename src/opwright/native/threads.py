"""How many threads calls use, and what becomes of the pool at a fork."""

import contextlib
import ctypes
import operator
import os
from pathlib import Path

from opwright.errors import ArgumentError, ArgumentTypeError, brief
from opwright.native import jit
from opwright.native.pool import MAX_THREADS, allocate

_PF_FORKNOEXEC = 0x40  # in the flags of /proc/self/stat
_OMP_PAUSE_SOFT = 1

pool = jit.forever(allocate())


def get_num_threads() -> int:
    return int(pool.threads)


def set_num_threads(count: int) -> None:
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise ArgumentTypeError(f"set_num_threads: count is {brief(count)}. Pass an int.")
    if not 1 <= count <= MAX_THREADS:
        raise ArgumentError(f"set_num_threads: count is {count}. Pass a number from 1 to {MAX_THREADS}.")
    pool.threads = operator.index(count)


def _default_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        count = int(asked)
    elif hasattr(os, "sched_getaffinity"):
        count = len(os.sched_getaffinity(0))
    else:
        count = os.cpu_count() or 1
    return min(count, MAX_THREADS)


def _openmp_is_safe() -> bool:
    """An OpenMP runtime hangs in a forked process. Linux tells of a fork even if it came before this import."""
    with contextlib.suppress(OSError):
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        return not flags & _PF_FORKNOEXEC
    return False


def _dismiss_borrowed_threads() -> None:
    """Threads that we made OpenMP start would otherwise hang the child's own use of it."""
    if pool.gomp_parallel and (pause := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)):
        pause(_OMP_PAUSE_SOFT)


def _forget_workers() -> None:
    count = pool.threads
    ctypes.memset(ctypes.addressof(pool), 0, ctypes.sizeof(pool))
    pool.threads = count


pool.threads = _default_count()
pool.may_borrow = _openmp_is_safe()
os.register_at_fork(before=_dismiss_borrowed_threads, after_in_child=_forget_workers)
