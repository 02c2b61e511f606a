"""Native code that repeats a call from its shortcut, with no Python in between.

It decides nothing. A shortcut exists only for arguments that the general path has accepted. If its guards fail, or
anything that depends on the data (an overlap, a requirement), the call goes back there before anything is written.
"""

import enum

from llvmlite import ir

from opwright.native.llvm_builder import WORD_BYTES, Code, Record, Variable, View, Word, words
from opwright.runtime.fingerprint import MAX_OBJECTS, Fingerprint, argument_at, host_of, write_fingerprint


class Reading(enum.IntEnum):
    """How native code reads a scalar's value."""

    FIXED = 0
    FLOAT = 1
    INTEGER = 2
    ITEM = 3  # a float, from a tensor of one element


class ScalarSource(Record):
    _fields_ = words("reading", "value")  # the value's bits if it is fixed, else the argument's place


class Allocation(Record):
    """A new output. Its strides are in the unit that the library takes, and an array in C order has none."""

    _fields_ = words("is_tensor", "dtype", "rank", "dims", "has_strides", "strides")


class DisjointPair(Record):
    """Two arguments that must not overlap."""

    _fields_ = words("first", "second", "may_coincide")


class Shortcut(Record):
    """All that `replay` needs to repeat one form of call.

    Its host program fills in a copy of the template. Each of its lists is an offset into that copy and a count.
    A place is an index among the call's arguments, which its new outputs follow.
    """

    _fields_ = words(
        *("template", "template_bytes", "instructions", "instruction_count", "interpret", "guard", "run", "plan"),
        *("scalars", "scalar_count", "pairs", "pair_count", "allocations", "allocation_count"),
        *("tensors", "tensor_count", "marked", "marked_count", "returns", "return_count"),
        "nest",  # an object to call with the result, if that is to hold lists or None
    )


def write_replay() -> ir.Module:
    """Two Python built-ins that take an operator's arguments: `replay` gives the result, and `key` the fingerprint.

    Their self is a tuple of the shortcuts by key, the static attributes' names, and what to call if they decline.
    """
    module = ir.Module()
    write_fingerprint(module)
    _write_read_scalars(Code(module, "read_scalars", 4))
    _write_allocate(Code(module, "allocate", 3))
    _write_attempt(Code(module, "attempt", 3))
    _write_replay(Code(module, "replay", 3))
    code = Code(module, "key", 3)
    call = _fingerprint(code)
    code.ret(_key(code, call))
    return module


def _decline_if(code: Code, condition: Word) -> None:
    with code.when(condition):
        state, args, kwargs = code.arguments
        code.ret(code.call("PyObject_Call", code.call("PyTuple_GetItem", state, 2), args, kwargs))


def _new_reference(code: Code, obj: Word) -> Word:
    code.call("Py_IncRef", obj)
    return obj


def _fingerprint(code: Code) -> View:
    state, args, kwargs = code.arguments
    call = code.local(Fingerprint)
    static_names = code.call("PyTuple_GetItem", state, 1)
    _decline_if(code, code.call("fingerprint", call.address, static_names, args, kwargs) == 0)
    return call


def _key(code: Code, call: View) -> Word:
    key = code.call("PyBytes_FromStringAndSize", call.field("key"), call.length * WORD_BYTES)
    code.ret_if(key == 0)
    return key


def _write_replay(code: Code) -> None:
    call = _fingerprint(code)
    key = _key(code, call)
    entries = code.call("PyDict_GetItem", code.call("PyTuple_GetItem", code.arguments[0], 0), key)
    code.call("Py_DecRef", key)
    _decline_if(code, entries == 0)
    _new_reference(code, entries)  # another thread may empty the table meanwhile
    result = code.stack(WORD_BYTES)
    with code.count(code.call("PyTuple_Size", entries)) as index:
        entry = code.call("PyTuple_GetItem", entries, index)  # the record's address, and what keeps it alive
        shortcut = code.call("PyLong_AsVoidPtr", code.call("PyTuple_GetItem", entry, 0))
        with code.when(code.call("attempt", shortcut, call.address, result)):
            code.call("Py_DecRef", entries)
            code.ret(result[0])
    code.call("Py_DecRef", entries)
    _decline_if(code, code.word(1))
    code.ret()


def _write_attempt(code: Code) -> None:
    """`attempt(shortcut, call, result)` gives 0 if the shortcut does not serve the call. A result of 0 is an error."""
    shortcut = Shortcut.at(code.arguments[0])
    call = Fingerprint.at(code.arguments[1])
    table = code.stack(shortcut.template_bytes)
    scalars = code.stack(shortcut.scalar_count * WORD_BYTES)
    code.copy(table, shortcut.template, shortcut.template_bytes)
    program = shortcut.instructions, shortcut.instruction_count
    code.ret_if(code.call(shortcut.interpret, *program, table, call.field("inputs")) == 0)
    with code.count(shortcut.pair_count) as index:
        pair = DisjointPair.at(table + shortcut.pairs, index)
        a, b = argument_at(call, pair.first), argument_at(call, pair.second)
        is_safe = (a.high <= b.low) | (b.high <= a.low) | (pair.may_coincide & (a.data == b.data))
        code.ret_if(is_safe == 0)
    code.ret_if(code.call("read_scalars", shortcut.address, table, call.address, scalars) == 0)
    with code.when(shortcut.guard):
        code.ret_if(code.call(shortcut.guard, scalars))

    argument_count = call.count
    result = code.variable(0)
    with code.when(code.call("allocate", shortcut.address, table, call.address)):
        addresses = code.stack(MAX_OBJECTS * WORD_BYTES)
        with code.count(shortcut.tensor_count) as index:
            addresses[index] = argument_at(call, (table + shortcut.tensors)[index]).data
        with code.when(code.call(shortcut.run, table, shortcut.plan, addresses, scalars)):
            _gather_result(code, shortcut, table, call, result)
            with code.when((shortcut.nest != 0) & (result != 0)):
                flat = code.word(result)
                result.set(code.call("PyObject_CallOneArg", shortcut.nest, flat))
                code.call("Py_DecRef", flat)
    with code.count(call.count, start=argument_count) as place:
        code.call("Py_DecRef", argument_at(call, place).object)
    code.arguments[2][0] = result
    code.ret(1)


def _gather_result(code: Code, shortcut: View, table: Word, call: View, result: Variable) -> None:
    def returned(index: Word | int) -> Word:
        return _new_reference(code, argument_at(call, (table + shortcut.returns)[index]).object)

    with code.when(shortcut.return_count == 0):
        result.set(_new_reference(code, code.address_of("_Py_NoneStruct")))
    with code.when(shortcut.return_count == 1):
        result.set(returned(0))
    with code.when(shortcut.return_count > 1):
        result.set(code.call("PyTuple_New", shortcut.return_count))
        with code.when(result), code.count(shortcut.return_count) as index:
            code.call("PyTuple_SetItem", result, index, returned(index))


def _write_read_scalars(code: Code) -> None:
    """`read_scalars(shortcut, table, call, scalars)` gives 0 if one cannot be read."""
    address, table, call_address, scalars = code.arguments
    shortcut = Shortcut.at(address)
    call = Fingerprint.at(call_address)
    with code.count(shortcut.scalar_count) as index:
        source = ScalarSource.at(table + shortcut.scalars, index)
        scalars[index] = source.value
        with code.when(source.reading != Reading.FIXED):
            obj = argument_at(call, source.value).object
            with code.when(source.reading == Reading.FLOAT):
                scalars[index] = code.call("PyFloat_AsDouble", obj, gives=ir.DoubleType())
            with code.when(source.reading == Reading.INTEGER):
                scalars[index] = code.call("PyLong_AsLongLong", obj)
            with code.when(source.reading == Reading.ITEM):
                item = code.call("PyObject_VectorcallMethod", host_of(code).item, _array_of_one(code, obj), 1, 0)
                with code.when(item):
                    scalars[index] = code.call("PyFloat_AsDouble", item, gives=ir.DoubleType())
                    code.call("Py_DecRef", item)
            with code.when(code.call("PyErr_Occurred")):
                code.call("PyErr_Clear")
                code.ret(0)
    code.ret(1)


def _array_of_one(code: Code, obj: Word) -> Word:
    array = code.stack(WORD_BYTES)
    array[0] = obj
    return array


def _new_tensor(code: Code, wanted: View, dims: Word, steps: Word) -> Word:
    arguments = code.stack(3 * WORD_BYTES)
    shape, strides = (code.call("PyTuple_New", wanted.rank) for _ in range(2))
    code.ret_if((shape == 0) | (strides == 0))
    with code.count(wanted.rank) as axis:
        code.call("PyTuple_SetItem", shape, axis, code.call("PyLong_FromLongLong", dims[axis]))
        code.call("PyTuple_SetItem", strides, axis, code.call("PyLong_FromLongLong", steps[axis]))
    arguments[0] = shape
    arguments[1] = strides
    arguments[2] = wanted.dtype
    tensor = code.call("PyObject_Vectorcall", host_of(code).empty_strided, arguments, 3, 0)
    for temporary in (shape, strides):
        code.call("Py_DecRef", temporary)
    return tensor


def _write_allocate(code: Code) -> None:
    """`allocate(shortcut, table, call)` adds the new outputs and marks written tensors. It gives 0 if that raises."""
    address, table, call_address = code.arguments
    shortcut = Shortcut.at(address)
    call = Fingerprint.at(call_address)
    host = host_of(code)
    with code.count(shortcut.allocation_count) as index:
        wanted = Allocation.at(table + shortcut.allocations, index)
        made = code.variable(0)
        dims = table + wanted.dims
        strides = code.choose(wanted.has_strides, table + wanted.strides, 0)
        with code.either(wanted.is_tensor) as (tensor, array):
            with tensor:
                made.set(_new_tensor(code, wanted, dims, strides))
            with array:
                arguments = host.ndarray, _new_reference(code, wanted.dtype), wanted.rank, dims, strides
                made.set(code.call(host.new_from_descr, *arguments, 0, 0, 0))  # this takes the reference over
        code.ret_if(made == 0)
        code.call("describe", argument_at(call, call.count).address, made)
        call.count += 1
    with code.count(shortcut.marked_count) as index:
        written = argument_at(call, (table + shortcut.marked)[index]).object
        outcome = code.call("PyObject_CallOneArg", host.mark_written, written)
        code.ret_if(outcome == 0)
        code.call("Py_DecRef", outcome)
    code.ret(1)
