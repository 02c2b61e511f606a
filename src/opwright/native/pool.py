"""The thread pool, in native code: `parallel(task, context, count, team, watch)` runs `task(context, i)` for each i.
It stops early if a task gives other than 0.

Each member of the team starts on its own range of tasks, so that it meets the same memory in every call, and then helps
the others. The caller is a member, and never waits for a worker that has not begun. Workers spin briefly, then sleep.

If the process has loaded an OpenMP runtime, as PyTorch does, its threads are borrowed instead. They spin for
milliseconds after each of PyTorch's calls, and a second pool would have to fight them for the cores.
"""

import ctypes

from llvmlite import ir

from opwright.native.interrupts import write_interrupts
from opwright.native.llvm_builder import CACHE_LINE, Code, Record, View, Word, words
from opwright.native.target import Target

MAX_THREADS = 256
_SPINS = 4000  # about 0.1 ms: enough to bridge back-to-back calls
_OPENMP_SEARCH_PERIOD = 64  # in turns of the epoch, since PyTorch may be imported at any time
_C_INT = ir.IntType(32)


class Member(Record):
    """One member's state, in a cache line of its own."""

    _fields_ = words("next", "end", "asleep", "lock", "_1", "_2", "_3", "_4")


class Pool(Record):
    _fields_ = (
        *words("epoch", "task", "context", "team", "watch", "_2", "_3", "_4"),  # the epoch is odd while a job is open
        # How many of our own workers are in the open job, and how many members of a watched one still have a task.
        *words("inside", "working", "_6", "_7", "_8", "_9", "_10", "_11"),
        *words("threads", "busy", "workers", "may_borrow", "gomp_parallel", "omp_threads", "omp_member", "_12"),
        ("members", Member * MAX_THREADS),
    )


def pool_of(code: Code) -> View:
    """The process's one `Pool`, which is linked in as `pool`."""
    return Pool.at(code.address_of("pool"))


def write_pool(module: ir.Module, target: Target) -> None:
    write_interrupts(module)
    _write_work(Code(module, "work", 1))
    _write_worker(Code(module, "worker", 1), target)
    _write_own_team(Code(module, "own_team", 0), target)
    _write_borrowed_member(Code(module, "borrowed_member", 1))
    _write_parallel(Code(module, "parallel", 5))


def _member_at(code: Code, member: Word) -> View:
    return Member.at(pool_of(code).field("members"), member)


def _pause(code: Code, target: Target) -> None:
    if target.is_x86:
        code.intrinsic("llvm.x86.sse2.pause", ir.VoidType())


def _write_work(code: Code) -> None:
    (member,) = code.arguments
    pool = pool_of(code)
    team, watch = pool.team, pool.watch
    with code.when(watch):
        pool.field("working").atomic("add", 1)
    with code.count(team) as turn:
        state = _member_at(code, (member + turn) % team)
        task = code.variable(0)

        def claim() -> Word:
            task.set(state.field("next").atomic("add", 1))
            return task < state.end

        with code.repeat(claim) as leave, code.when(code.call(pool.task, pool.context, task)):
            leave()
    with code.when(watch):
        pool.field("working").atomic("add", -1)
        with code.when(member == 0), code.repeat(pool.field("working").atomic_read):
            code.call("attend", watch)  # only the caller can run a signal's handler
            code.call("sched_yield")
    code.ret()


def _write_worker(code: Code, target: Target) -> None:
    (member,) = code.arguments
    pool = pool_of(code)
    state = _member_at(code, member)
    served = code.variable(0)  # the epoch of its last job
    spins = code.variable(0)
    with code.repeat(lambda: code.word(1)):
        epoch = pool.field("epoch").atomic_read()
        with code.when((epoch % 2) & (epoch != served) & (member < pool.field("team").atomic_read())):
            pool.field("inside").atomic("add", 1)
            with code.when(pool.field("epoch").atomic_read() == epoch):
                code.call("work", member)
            pool.field("inside").atomic("add", -1)
            served.set(epoch)
            spins.set(0)
        _pause(code, target)
        spins.set(spins + 1)
        with code.when(spins > _SPINS):
            # Whoever clears `asleep` decides: the caller then releases the lock, while the worker then skips it.
            state.field("asleep").atomic("xchg", 1)
            sleep = code.variable(pool.field("epoch").atomic_read() == epoch)
            with code.when(sleep == 0):
                sleep.set(state.field("asleep").atomic("xchg", 0) == 0)
            with code.when(sleep):
                code.call("PyThread_acquire_lock", state.lock, 1)
            spins.set(0)
    code.ret()


def _write_own_team(code: Code, target: Target) -> None:
    pool = pool_of(code)
    with code.count(pool.team, start=pool.workers + 1) as member:
        state = _member_at(code, member)
        state.lock = code.call("PyThread_allocate_lock")
        code.call("PyThread_acquire_lock", state.lock, 1)
        # If the thread fails to start, the others do its share.
        code.call("PyThread_start_new_thread", code.address_of("worker"), member)
        pool.workers = member
    pool.field("epoch").atomic("add", 1)
    with code.count(pool.team, start=1) as member:
        state = _member_at(code, member)
        with code.when(state.field("asleep").atomic("xchg", 0)):
            code.call("PyThread_release_lock", state.lock)
    code.call("work", 0)
    pool.field("epoch").atomic("add", 1)
    spins = code.variable(0)
    with code.repeat(pool.field("inside").atomic_read):
        _pause(code, target)
        spins.set(spins + 1)
        with code.when(spins > _SPINS):
            code.call("sched_yield")
    code.ret()


def _write_borrowed_member(code: Code) -> None:
    pool = pool_of(code)
    member = code.call(pool.omp_member, gives=_C_INT)
    with code.when(member < pool.team):
        code.call("work", member)
    code.ret()


def _write_parallel(code: Code) -> None:
    task, context, count, wanted, watch = code.arguments
    pool = pool_of(code)
    team = code.min(wanted, count)
    alone = code.variable(team <= 1)
    with code.when(alone == 0):
        alone.set(pool.field("busy").atomic("xchg", 1))  # another Python thread has the pool, so the cores are in use
    with code.when(alone):
        with code.count(count) as index:
            code.ret_if(code.call(task, context, index))
        code.ret()

    pool.task = task
    pool.context = context
    pool.team = team
    pool.watch = watch
    with code.count(team) as member:
        state = _member_at(code, member)
        state.next, state.end = member * count // team, (member + 1) * count // team
    with code.when(pool.may_borrow & (pool.gomp_parallel == 0) & (pool.epoch % _OPENMP_SEARCH_PERIOD == 0)):
        for field, name in [
            ("omp_threads", "omp_get_max_threads"),
            ("omp_member", "omp_get_thread_num"),
            ("gomp_parallel", "GOMP_parallel"),
        ]:
            setattr(pool, field, code.call("dlsym", 0, code.text(name)))
    borrow = code.variable(pool.gomp_parallel)
    with code.when(borrow):
        borrow.set(team <= code.call(pool.omp_threads, gives=_C_INT))
    with code.either(borrow) as (borrowed, own):
        with borrowed:  # always the full team, because OpenMP ends the threads that a smaller one leaves out
            code.call(pool.gomp_parallel, code.address_of("borrowed_member"), 0, 0, 0)
        with own:
            code.call("own_team")
    pool.field("busy").atomic("xchg", 0)
    code.ret()


def allocate() -> Pool:
    """A `Pool` on a cache-line boundary."""
    space = (ctypes.c_char * (ctypes.sizeof(Pool) + CACHE_LINE))()
    return Pool.from_buffer(space, -ctypes.addressof(space) % CACHE_LINE)
