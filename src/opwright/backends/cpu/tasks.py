"""What a thread needs for its share of any kernel: memory of its own, and the default treatment of floats."""

import contextlib
from collections.abc import Callable, Iterator

from llvmlite import ir

from opwright.backends.cpu.records import BUFFER_SLACK, Space
from opwright.native.interrupts import LONG_WORK
from opwright.native.llvm_builder import WORD_BYTES, Code, View, Word
from opwright.native.pool import pool_of
from opwright.native.target import Target

WORK_PER_THREAD = 200_000  # in elements × instructions: some microseconds, which pay for waking a thread
_MOST_STACK = 40 * 1024  # bytes, for a block and again for a piece
_DEFAULT_MXCSR = 0x1F80


def team_for(code: Code, work: Word) -> Word:
    return code.min(work // WORK_PER_THREAD, pool_of(code).threads)


def watch_for(code: Code, kernel: View, watch: View, work: Word) -> Word:
    """The address of the watch that the kernel's threads must poll, or 0 if the kernel is short or must not stop."""
    return code.choose(kernel.interruptible & (watch.thread_state != 0) & (work > LONG_WORK), watch.address, 0)


def address_of(code: Code, source: Word, addresses: Word, workspace: Word) -> Word:
    """The address of one of the call's tensors or of the workspace, or 0 for any other source."""
    address = code.variable(code.choose(source == Space.WORKSPACE, workspace, 0))
    with code.when(source >= 0):
        address.set(addresses[source])
    return code.word(address)


def write_with_memory(code: Code, task: str, bytes_of: Callable[[Word], Word]) -> None:
    """Calls `task` with memory of its own as a third argument. A Python thread's stack may be small."""
    context, number = code.arguments
    size = bytes_of(context)
    heap = code.variable(0)
    with code.when(size > _MOST_STACK):
        heap.set(code.call("malloc", size + BUFFER_SLACK))
    aligned = code.ceil_div(heap, BUFFER_SLACK) * BUFFER_SLACK
    stack = code.stack(code.choose(heap, 0, size))
    stopped = code.call(task, context, number, code.choose(heap, aligned, stack))
    with code.when(heap):
        code.call("free", heap)
    code.ret(stopped)


@contextlib.contextmanager
def default_float_mode(code: Code, target: Target) -> Iterator[None]:
    """Other libraries make single threads flush subnormals to 0. Our results must not depend on the thread."""
    if not target.is_x86:
        yield
        return
    saved, default = code.stack(WORD_BYTES), code.stack(WORD_BYTES)
    code.intrinsic("llvm.x86.sse.stmxcsr", ir.VoidType(), saved.pointer)
    changed = (saved.read(4) & ~0x3F) != _DEFAULT_MXCSR  # the low bits only record exceptions
    with code.when(changed):
        default[0] = _DEFAULT_MXCSR
        code.intrinsic("llvm.x86.sse.ldmxcsr", ir.VoidType(), default.pointer)
    yield
    with code.when(changed):
        code.intrinsic("llvm.x86.sse.ldmxcsr", ir.VoidType(), saved.pointer)
