"""Native code that sums up a call's arguments as a key, and as the inputs of a host program.

It reads the arrays' own headers: NumPy's `PyArrayObject_fields` and `PyArray_Descr` as of NumPy 2, and for PyTorch the
`DLTensor` that DLPack's exchange API fills in.

The key has each array's dtype and rank, which of its lengths are 0 or 1, and whether it is dense in C order. The inputs
are the lengths of each array in turn, each followed by its strides in bytes unless it is dense.
"""

import ctypes

from llvmlite import ir

from opwright.native.llvm_builder import WORD_BYTES, Code, Record, View, Word, words
from opwright.runtime.numpy_private import ARRAY_FIELDS, DESCR_FIELDS, WRITEABLE

MAX_OBJECTS = 160  # arguments and outputs
MAX_KEY = 1024  # words
_KEY_RESERVE = 8  # words that may be added between two checks
C_INT = ir.IntType(32)

_HEAD = object.__basicsize__  # which ends with the type
_DLTENSOR = {"data": 0, "device": 8, "ndim": 16, "dtype": 20, "bits": 21, "shape": 24, "strides": 32, "offset": 40}


class Host(Record):
    """What native code needs of this process. It is linked in as `host`."""

    _fields_ = words(
        *("ndarray", "new_from_descr", "item"),
        *("tensor", "parameter", "to_dltensor", "empty_strided", "is_ordinary", "mark_written"),
    )


class Argument(Record):
    """An argument or an output. The fields after `kind` are for arrays and tensors."""

    _fields_ = words("object", "kind", "data", "itemsize", "rank", "dims", "strides", "stride_unit", "low", "high")


class Fingerprint(Record):
    """A call's key, as it is being built."""

    _fields_ = (
        *words("count", "length", "input_count"),
        ("arguments", Argument * MAX_OBJECTS),
        ("key", ctypes.c_int64 * MAX_KEY),
        ("inputs", ctypes.c_int64 * (2 * MAX_KEY)),
    )


def host_of(code: Code) -> View:
    return Host.at(code.address_of("host"))


def argument_at(call: View, index: Word) -> View:
    return Argument.at(call.field("arguments"), index)


def write_fingerprint(module: ir.Module) -> None:
    """Adds `fingerprint(call, static names, args, kwargs)`, which gives 0 if the call can have no shortcut."""
    _write_describe(Code(module, "describe", 2))
    _write_add(Code(module, "add", 2))
    code = Code(module, "fingerprint", 4)
    address, static_names, args, kwargs = code.arguments
    call = Fingerprint.at(address)
    call.count = call.length = call.input_count = 0

    def add_all(items: Word) -> None:
        size = code.call("PyTuple_Size", items)
        _append(call, size)
        with code.count(size) as index:
            code.ret_if(code.call("add", address, code.call("PyTuple_GetItem", items, index)) == 0)

    add_all(args)
    keywords = code.variable(0)
    cursor = code.stack(3 * WORD_BYTES)
    with code.when(kwargs):
        keywords.set(code.call("PyDict_Size", kwargs))
    _append(call, keywords)
    cursor[0] = 0
    with code.count(keywords):
        code.call("PyDict_Next", kwargs, cursor, cursor + WORD_BYTES, cursor + 2 * WORD_BYTES)
        name, value = cursor[1], cursor[2]
        _append(call, name)
        with code.when(code.call("PySet_Contains", static_names, name, gives=C_INT)):
            _append(call, value)  # by identity; the shortcut keeps it alive
        with code.either(_type_of(value) == code.address_of("PyTuple_Type")) as (several, one):
            with several:
                add_all(value)
            with one:
                code.ret_if(code.call("add", address, value) == 0)
        code.ret_if(call.length > MAX_KEY - _KEY_RESERVE)
    code.ret(1)


def _type_of(obj: Word) -> Word:
    return (obj + _HEAD)[-1]


def _append(call: View, word: Word | int) -> None:
    call.field("key")[call.length] = word
    call.length += 1


def _write_describe(code: Code) -> None:
    """`describe(argument, object)` fills in the `Argument`.

    It gives 1 for an array, 2 for a tensor, -1 for a tensor that DLPack cannot describe, and 0 for anything else.
    """
    argument = Argument.at(code.arguments[0])
    obj = code.arguments[1]
    host = host_of(code)
    kind = _type_of(obj)
    argument.object = obj
    argument.kind = kind
    with code.when(kind == host.ndarray):
        descr = (obj + ARRAY_FIELDS["descr"])[0]
        dtype = (descr + DESCR_FIELDS["type_num"]).read(4) << 8 | (descr + DESCR_FIELDS["byteorder"]).read(1)
        argument.kind = (
            dtype << 16 | (obj + ARRAY_FIELDS["flags"]).read(4) & WRITEABLE | 1
        )  # odd, unlike a type's address
        argument.data = (obj + ARRAY_FIELDS["data"])[0]
        argument.rank = (obj + ARRAY_FIELDS["nd"]).read(4)
        argument.dims = (obj + ARRAY_FIELDS["dims"])[0]
        argument.strides = (obj + ARRAY_FIELDS["strides"])[0]
        argument.itemsize = (descr + DESCR_FIELDS["elsize"])[0]
        argument.stride_unit = 1
        code.ret(1)
    code.ret_if((kind != host.tensor) & (kind != host.parameter), 0)
    tensor = code.stack(6 * WORD_BYTES)
    with code.when(code.call(host.to_dltensor, obj, tensor, gives=C_INT)):
        code.call("PyErr_Clear")
        code.ret(-1)
    argument.kind = (tensor + _DLTENSOR["dtype"]).read(4) << 16 | (tensor + _DLTENSOR["device"]).read(1) << 8 | 3
    argument.data = (tensor + _DLTENSOR["data"])[0] + (tensor + _DLTENSOR["offset"])[0]
    argument.rank = (tensor + _DLTENSOR["ndim"]).read(4)
    argument.dims = (tensor + _DLTENSOR["shape"])[0]
    argument.strides = (tensor + _DLTENSOR["strides"])[0]
    argument.itemsize = argument.stride_unit = (tensor + _DLTENSOR["bits"]).read(1) // 8
    code.ret(2)


def _write_add(code: Code) -> None:
    """`add(call, object)` takes in one argument, and gives 0 if there can be no shortcut."""
    call = Fingerprint.at(code.arguments[0])
    obj = code.arguments[1]
    code.ret_if((call.count >= MAX_OBJECTS // 2) | (call.length > MAX_KEY - _KEY_RESERVE))
    argument = argument_at(call, call.count)
    call.count += 1
    found = code.call("describe", argument.address, obj)
    _append(call, argument.kind)
    code.ret_if(found <= 0, found == 0)
    code.ret_if(call.length + argument.rank > MAX_KEY - _KEY_RESERVE)
    with code.when(found == 2):
        verdict = code.call("PyObject_CallOneArg", host_of(code).is_ordinary, obj)
        code.call("Py_DecRef", verdict)  # True and False outlive this
        with code.when((verdict != code.address_of("_Py_TrueStruct")) | (argument.data == 0)):
            code.call("PyErr_Clear")
            code.ret()

    size, dense = code.variable(1), code.variable(1)
    low = code.variable(argument.data)
    high = code.variable(argument.data + argument.itemsize)
    with code.count(argument.rank) as from_last:
        axis = argument.rank - 1 - from_last
        extent = argument.dims[axis]
        stride = argument.strides[axis] * argument.stride_unit
        dense.set(dense & ((extent == 1) | (stride == size * argument.itemsize)))
        size.set(size * extent)
        low.set(low + code.min((extent - 1) * stride, 0))
        high.set(high + code.max((extent - 1) * stride, 0))
    argument.low = low
    argument.high = code.choose(size, high, low)

    _append(call, argument.rank)
    dense.set(dense & (size > 0))
    _append(call, dense)
    inputs = call.field("inputs") + call.input_count * WORD_BYTES
    with code.count(argument.rank) as axis:
        _append(call, code.min(argument.dims[axis], 2))
        inputs[axis] = argument.dims[axis]
        inputs[argument.rank + axis] = argument.strides[axis] * argument.stride_unit
    call.input_count += argument.rank * code.choose(dense, 1, 2)
    code.ret(1)
