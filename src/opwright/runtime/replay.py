"""Native code that repeats a call from its shortcut, with no Python in between.

It decides nothing. A shortcut exists only for arguments that the general path has accepted, and whatever depends on
their data (an overlap, a failed requirement) sends the call back there, before anything is written.
"""

import enum

from llvmlite import ir

from opwright.native.llvm_builder import WORD_BYTES, Code, Record, Variable, View, Word, words
from opwright.runtime.fingerprint import MAX_OBJECTS, Print, Seen, host_of, seen_at, write_fingerprint

_HOLD_GIL_BELOW = 2048  # elements; for fewer, winning the GIL back could take far longer than the work


class Reading(enum.IntEnum):
    """How a scalar is got."""

    FIXED = 0
    FLOAT = 1
    INTEGER = 2
    ITEM = 3  # a float, from a tensor of one element


class ScalarSource(Record):
    _fields_ = words("reading", "value")  # the value's bits if it is fixed, else the argument's place


class Allocation(Record):
    """A new output. Without `dims` it is dense, and has the lead's shape."""

    _fields_ = words("is_tensor", "dtype", "rank", "dims", "strides")  # strides in the unit that the library takes


class Apart(Record):
    """Two arguments that must not overlap."""

    _fields_ = words("first", "second", "may_coincide")


class Shortcut(Record):
    """Places count the call's arguments, and then its new outputs. Each table has a count."""

    _fields_ = words(
        *("guard", "run", "plan"),
        "elements",  # 0 if the lead's size sets the plan's length
        *("scalars", "scalar_count", "aparts", "apart_count", "allocations", "allocation_count"),
        *("tensors", "tensor_count", "marked", "marked_count", "returns", "return_count"),
    )


def write_replay() -> ir.Module:
    """Two Python built-ins that take an operator's arguments: `replay` gives the result, and `key` the fingerprint.

    Their self is a tuple of the shortcuts by key, the static attributes' names, and what to call if they decline.
    """
    write_fingerprint(module := ir.Module())
    _write_read_scalars(Code(module, "read_scalars", 3))
    _write_allocate(Code(module, "allocate", 2))
    _write_replay(Code(module, "replay", 3))
    code = Code(module, "key", 3)
    call = _fingerprint(code)
    code.give(_key(code, call, call.length))
    return module


def _decline_if(code: Code, condition: Word) -> None:
    with code.when(condition):
        state, args, kwargs = code.arguments
        code.give(code.call("PyObject_Call", code.call("PyTuple_GetItem", state, 2), args, kwargs))


def _new_reference(code: Code, thing: Word) -> Word:
    code.call("Py_IncRef", thing)
    return thing


def _fingerprint(code: Code) -> View:
    (state, args, kwargs), call = code.arguments, code.local(Print)
    static_names = code.call("PyTuple_GetItem", state, 1)
    _decline_if(code, code.call("fingerprint", call.address, static_names, args, kwargs) == 0)
    return call


def _key(code: Code, call: View, length: Word) -> Word:
    key = code.call("PyBytes_FromStringAndSize", call.field("key"), length * WORD_BYTES)
    code.give_if(key == 0)
    return key


def _write_replay(code: Code) -> None:
    call, table = _fingerprint(code), code.call("PyTuple_GetItem", code.arguments[0], 0)
    entry = code.variable(0)  # a tuple of the record's address and of what keeps it alive
    for length in (call.general_length, call.length):
        with code.when(entry == 0):
            key = _key(code, call, length)
            entry.set(code.call("PyDict_GetItem", table, key))
            code.call("Py_DecRef", key)
    _decline_if(code, entry == 0)
    _new_reference(code, entry)  # another thread may empty the table meanwhile
    shortcut = Shortcut.at(code.call("PyLong_AsVoidPtr", code.call("PyTuple_GetItem", entry, 0)))

    scalars = code.stack(shortcut.scalar_count * WORD_BYTES)
    fit = code.variable(code.call("read_scalars", shortcut.address, call.address, scalars))
    with code.when(fit & (shortcut.guard != 0)):
        fit.set(code.call(shortcut.guard, scalars) == 0)
    with code.count(shortcut.apart_count) as index:
        pair = Apart.at(shortcut.aparts, index)
        a, b = seen_at(call, pair.first), seen_at(call, pair.second)
        fit.set(fit & ((a.high <= b.low) | (b.high <= a.low) | (pair.may_coincide & (a.data == b.data))))
    with code.when(fit == 0):
        code.call("Py_DecRef", entry)
    _decline_if(code, fit == 0)

    argument_count, result = call.count, code.variable(0)
    with code.when(code.call("allocate", shortcut.address, call.address)):
        _run(code, shortcut, call, scalars)
        _gather_result(code, shortcut, call, result)
    with code.count(call.count, start=argument_count) as place:
        code.call("Py_DecRef", seen_at(call, place).object)
    code.call("Py_DecRef", entry)
    code.give(result)


def _run(code: Code, shortcut: View, call: View, scalars: Word) -> None:
    addresses = code.stack(MAX_OBJECTS * WORD_BYTES)
    with code.count(shortcut.tensor_count) as index:
        addresses[index] = seen_at(call, shortcut.tensors[index]).data
    length, thread = code.choose(shortcut.elements, 0, call.lead_size), code.variable(0)
    with code.when(shortcut.elements + length >= _HOLD_GIL_BELOW):
        thread.set(code.call("PyEval_SaveThread"))
    code.call(shortcut.run, shortcut.plan, addresses, scalars, length)
    with code.when(thread):
        code.call("PyEval_RestoreThread", thread)


def _gather_result(code: Code, shortcut: View, call: View, result: Variable) -> None:
    def returned(index: Word | int) -> Word:
        return _new_reference(code, seen_at(call, shortcut.returns[index]).object)

    with code.when(shortcut.return_count == 0):
        result.set(_new_reference(code, code.address_of("_Py_NoneStruct")))
    with code.when(shortcut.return_count == 1):
        result.set(returned(0))
    with code.when(shortcut.return_count > 1):
        result.set(code.call("PyTuple_New", shortcut.return_count))
        with code.when(result), code.count(shortcut.return_count) as index:
            code.call("PyTuple_SetItem", result, index, returned(index))


def _write_read_scalars(code: Code) -> None:
    """`read_scalars(shortcut, print, scalars)` gives 0 if one cannot be read."""
    shortcut, call, scalars = Shortcut.at(code.arguments[0]), Print.at(code.arguments[1]), code.arguments[2]
    with code.count(shortcut.scalar_count) as index:
        source = ScalarSource.at(shortcut.scalars, index)
        scalars[index] = source.value
        with code.when(source.reading != Reading.FIXED):
            thing = seen_at(call, source.value).object
            with code.when(source.reading == Reading.FLOAT):
                scalars[index] = code.call("PyFloat_AsDouble", thing, gives=ir.DoubleType())
            with code.when(source.reading == Reading.INTEGER):
                scalars[index] = code.call("PyLong_AsLongLong", thing)
            with code.when(source.reading == Reading.ITEM):
                item = code.call("PyObject_VectorcallMethod", host_of(code).item, _one(code, thing), 1, 0)
                with code.when(item):
                    scalars[index] = code.call("PyFloat_AsDouble", item, gives=ir.DoubleType())
                    code.call("Py_DecRef", item)
            with code.when(code.call("PyErr_Occurred")):
                code.call("PyErr_Clear")
                code.give(0)
    code.give(1)


def _one(code: Code, thing: Word) -> Word:
    array = code.stack(WORD_BYTES)
    array[0] = thing
    return array


def _new_tensor(code: Code, wanted: View, dims: Word) -> Word:
    arguments = code.stack(3 * WORD_BYTES)
    shape, strides = (code.call("PyTuple_New", wanted.rank) for _ in range(2))
    code.give_if((shape == 0) | (strides == 0))
    stride = code.variable(1)
    with code.count(wanted.rank) as from_last:
        axis = wanted.rank - 1 - from_last
        with code.when(wanted.strides):
            stride.set(wanted.strides[axis])
        code.call("PyTuple_SetItem", shape, axis, code.call("PyLong_FromLongLong", dims[axis]))
        code.call("PyTuple_SetItem", strides, axis, code.call("PyLong_FromLongLong", stride))
        stride.set(stride * dims[axis])
    arguments[0], arguments[1], arguments[2] = shape, strides, wanted.dtype
    tensor = code.call("PyObject_Vectorcall", host_of(code).empty_strided, arguments, 3, 0)
    for temporary in (shape, strides):
        code.call("Py_DecRef", temporary)
    return tensor


def _write_allocate(code: Code) -> None:
    """`allocate(shortcut, print)` adds the new outputs and marks written tensors. It gives 0 if that raises."""
    shortcut, call, host = Shortcut.at(code.arguments[0]), Print.at(code.arguments[1]), host_of(code)
    with code.count(shortcut.allocation_count) as index:
        wanted, made = Allocation.at(shortcut.allocations, index), code.variable(0)
        dims = code.variable(wanted.dims)
        with code.when((dims == 0) & (wanted.rank > 0)):
            dims.set(Seen.at(call.lead).dims)
        with code.either(wanted.is_tensor) as (tensor, array):
            with tensor:
                made.set(_new_tensor(code, wanted, dims))
            with array:
                arguments = host.ndarray, _new_reference(code, wanted.dtype), wanted.rank, dims, wanted.strides
                made.set(code.call(host.new_from_descr, *arguments, 0, 0, 0))  # this takes the reference over
        code.give_if(made == 0)
        code.call("describe", seen_at(call, call.count).address, made)
        call.count += 1
    with code.count(shortcut.marked_count) as index:
        outcome = code.call("PyObject_CallOneArg", host.mark_written, seen_at(call, shortcut.marked[index]).object)
        code.give_if(outcome == 0)
        code.call("Py_DecRef", outcome)
    code.give(1)
