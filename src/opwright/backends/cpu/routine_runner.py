"""The native code that runs a `RoutineRecord`: it shares the tasks among threads, or calls Python."""

from llvmlite import ir

from opwright.backends.cpu.records import KernelRecord, OperandRecord, RoutineRecord
from opwright.backends.cpu.tasks import address_of, default_float_mode, team_for, watch_for, write_with_memory
from opwright.native.interrupts import Watch
from opwright.native.llvm_builder import WORD_BYTES, Code, Record, View, Word, words
from opwright.native.target import Target


class _Job(Record):
    _fields_ = words("table", "routine", "pointers", "watch")


def write_routine_runner(module: ir.Module, target: Target) -> None:
    """Adds `routine(table, kernel, addresses, workspace, watch)`. If that raises, it stops the watch."""
    _write_task(Code(module, "task_in", 3), target)
    write_with_memory(Code(module, "task", 2), "task_in", _task_bytes)

    code = Code(module, "routine", 5)
    table, kernel_address, addresses, workspace, watch_address = code.arguments
    kernel, watch = KernelRecord.at(kernel_address), Watch.at(watch_address)
    routine = RoutineRecord.at(table + kernel.routine)
    pointers = code.stack(routine.operand_count * WORD_BYTES)
    with code.count(routine.operand_count) as index:
        operand = OperandRecord.at(table + routine.operands, index)
        pointers[index] = address_of(code, operand.source, addresses, workspace) + operand.offset

    work = routine.tasks * routine.cost
    job = code.local(_Job, table=table, routine=routine.address, pointers=pointers)
    job.watch = watch_for(code, kernel, watch, work)
    code.call("parallel", code.address_of("task"), job.address, routine.tasks, team_for(code, work), job.watch)
    code.ret_if(routine.python == 0)
    with code.when(routine.is_needed):
        code.ret_if(code.call(routine.is_needed, table + routine.words, pointers) == 0)
    _call_python(code, routine.python, [table + routine.words, pointers], watch)
    code.ret()


def _task_bytes(job_address: Word) -> Word:
    return RoutineRecord.at(_Job.at(job_address).routine).scratch_bytes


def _write_task(code: Code, target: Target) -> None:
    job_address, number, scratch = code.arguments
    job = _Job.at(job_address)
    routine = RoutineRecord.at(job.routine)
    with code.when(job.watch):
        code.ret_if(code.call("poll_watch", job.watch, routine.cost), 1)
    with default_float_mode(code, target):
        code.call(routine.task, job.table, job.table + routine.words, job.pointers, number, scratch)
    code.ret()


def _call_python(code: Code, function: Word, numbers: list[Word], watch: View) -> None:
    with code.when(watch.thread_state):
        code.call("PyEval_RestoreThread", watch.thread_state)
    arguments = code.stack(len(numbers) * WORD_BYTES)
    for place, number in enumerate(numbers):
        arguments[place] = code.call("PyLong_FromLongLong", number)
    result = code.call("PyObject_Vectorcall", function, arguments, len(numbers), 0)
    for thing in (result, *(arguments[place] for place in range(len(numbers)))):
        code.call("Py_DecRef", thing)
    watch.stopped = result == 0
    with code.when(watch.thread_state):
        watch.thread_state = code.call("PyEval_SaveThread")
