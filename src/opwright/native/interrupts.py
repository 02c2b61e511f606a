"""Lets Ctrl-C stop native code that runs without the GIL.

Python runs a signal's handler only when its main thread asks. So the thread that made a long call takes the GIL back
now and then, and asks. If the handler raises, every thread drops its work at the next `poll`.
"""

from llvmlite import ir

from opwright.native.llvm_builder import WORD_BYTES, Code, Record, words

LONG_WORK = 2**21  # in elements × instructions. Less ends soon enough even if each element misses every cache.
_PERIOD_NS = 30_000_000
_CLOCK_REALTIME = 0  # the one clock that has the same number on every system


class Watch(Record):
    _fields_ = words(
        "caller",  # its pthread
        "thread_state",  # what the caller got when it released the GIL
        "stopped",
        *("_1", "_2", "_3", "_4", "_5", "_6", "_7"),  # only the caller uses what follows, in another cache line
        "credit",  # the work that it may do before it reads the clock again
        "last_look",
    )


def write_interrupts(module: ir.Module) -> None:
    _write_attend(Code(module, "attend", 1))
    _write_poll(Code(module, "poll_watch", 2))


def _write_attend(code: Code) -> None:
    """`attend(watch)` runs any handlers that are due, if the last look is long enough ago."""
    watch = Watch.at(code.arguments[0])
    time = code.stack(2 * WORD_BYTES)
    code.call("clock_gettime", _CLOCK_REALTIME, time)
    now = time[0] * 1_000_000_000 + time[1]
    with code.when((watch.last_look == 0) | (now < watch.last_look)):
        watch.last_look = now
    with code.when((now - watch.last_look > _PERIOD_NS) & (watch.stopped == 0)):
        code.call("PyEval_RestoreThread", watch.thread_state)
        watch.field("stopped").atomic("xchg", code.call("PyErr_CheckSignals", gives=ir.IntType(32)) != 0)
        watch.thread_state = code.call("PyEval_SaveThread")
        watch.last_look = 0
    code.ret()


def _write_poll(code: Code) -> None:
    """`poll_watch(watch, work)` is for any thread that is about to do that much. It gives whether to stop."""
    address, work = code.arguments
    watch = Watch.at(address)
    with code.when(code.call("pthread_self") == watch.caller):
        watch.credit -= work
        with code.when(watch.credit < 0):
            watch.credit = LONG_WORK // 2
            code.call("attend", watch.address)
    code.ret(watch.field("stopped").atomic_read())
