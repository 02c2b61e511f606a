"""What a thread needs for its share of any kernel: memory of its own, and the default treatment of floats."""

import contextlib
from collections.abc import Callable, Iterator

from llvmlite import ir

from opwright.backends.cpu.records import BUFFER_SLACK, Space
from opwright.native.llvm_builder import WORD_BYTES, Code, Word
from opwright.native.pool import pool_of
from opwright.native.target import Target

WORK_PER_THREAD = 200_000  # in elements × instructions: some microseconds, which pay for waking a thread
_MOST_STACK = 40 * 1024  # bytes, for a block and again for a piece
_DEFAULT_MXCSR = 0x1F80


def team_for(code: Code, work: Word) -> Word:
    return code.min(work // WORK_PER_THREAD, pool_of(code).threads)


def address_of(code: Code, source: Word, addresses: Word, workspace: Word) -> Word:
    """Of one of the call's tensors, of the workspace, or 0."""
    address = code.variable(code.choose(source == Space.WORKSPACE, workspace, 0))
    with code.when(source >= 0):
        address.set(addresses[source])
    return code.word(address)


def write_with_memory(code: Code, task: str, bytes_of: Callable[[Word], Word]) -> None:
    """Calls `task` with memory of its own as a third argument. A Python thread's stack may be small."""
    context, number = code.arguments
    size, taken = bytes_of(context), code.variable(0)
    with code.when(size > _MOST_STACK):
        taken.set(code.call("malloc", size + BUFFER_SLACK))
    aligned = code.parts(taken, BUFFER_SLACK) * BUFFER_SLACK
    stopped = code.call(task, context, number, code.choose(taken, aligned, code.stack(code.choose(taken, 0, size))))
    with code.when(taken):
        code.call("free", taken)
    code.give(stopped)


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
