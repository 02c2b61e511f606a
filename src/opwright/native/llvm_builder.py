"""A small structured language for native control code, in which every value and address is a 64-bit word.

Python that uses it reads as the C would: `with code.when(a < b):`, `with code.count(n) as i:`, `table[i] = a + b`.
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from llvmlite import ir

WORD = ir.IntType(64)
POINTER = ir.PointerType()
WORD_BYTES = 8
CACHE_LINE = 64  # bytes

Term: TypeAlias = "Word | int"


def _arithmetic(instruction: str, *, swapped: bool = False) -> Callable[[Word, Term], Word]:
    def method(a: Word, b: Term) -> Word:
        if instruction == "add" and isinstance(b, int) and b == 0:
            return a.code.word(a)
        operands = [a.value, a.code.value(b)]
        if swapped:
            operands.reverse()
        return Word(a.code, getattr(a.code.builder, instruction)(*operands))

    return method


def _comparison(sign: str) -> Callable[[Word, Any], Word]:
    def method(a: Word, b: Term) -> Word:
        builder = a.code.builder
        return Word(a.code, builder.zext(builder.icmp_signed(sign, a.value, a.code.value(b)), WORD))

    return method


class Word:
    """A signed integer or an address. A comparison gives 0 or 1, and `address[i]` is the i-th word there."""

    def __init__(self, code: Code, value: ir.Value) -> None:
        self.code = code
        self._value = value

    @property
    def value(self) -> ir.Value:
        return self._value

    @property
    def pointer(self) -> ir.Value:
        return self.code.builder.inttoptr(self.value, POINTER)

    __add__ = __radd__ = _arithmetic("add")
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", swapped=True)
    __mul__ = __rmul__ = _arithmetic("mul")
    __floordiv__, __rfloordiv__ = _arithmetic("udiv"), _arithmetic("udiv", swapped=True)  # of non-negative numbers
    __mod__ = _arithmetic("urem")
    __and__, __or__, __lshift__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("shl")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __bool__(self) -> bool:
        raise TypeError("a word has no value until the code runs; use `Code.when`")

    def __getitem__(self, index: Term) -> Word:
        return (self + index * WORD_BYTES).read(WORD_BYTES)

    def __setitem__(self, index: Term, word: Term) -> None:
        self.code.builder.store(self.code.value(word), (self + index * WORD_BYTES).pointer)

    def read(self, size: int) -> Word:
        """The unsigned integer of `size` bytes at this address."""
        builder = self.code.builder
        return Word(self.code, builder.zext(builder.load(self.pointer, typ=ir.IntType(8 * size), align=size), WORD))

    def atomic_read(self) -> Word:
        return Word(self.code, self.code.builder.load_atomic(self.pointer, "seq_cst", WORD_BYTES, typ=WORD))

    def atomic(self, operation: str, word: Term) -> Word:
        """Applies "add" or "xchg" to the word at this address, and gives what it held before."""
        return Word(self.code, self.code.builder.atomic_rmw(operation, self.pointer, self.code.value(word), "seq_cst"))


class Variable(Word):
    """A word that can be set. Each use reads what it holds at that point."""

    @property
    def value(self) -> ir.Value:
        return self.code.builder.load(self._value)

    def set(self, word: Term) -> None:
        self.code.builder.store(self.code.value(word), self._value)


class View:
    """A `Record` in memory, whose fields are read and assigned by name."""

    _record: type[Record]
    address: Word

    def __init__(self, record: type[Record], address: Word) -> None:
        self.__dict__.update(_record=record, address=address)

    def field(self, name: str) -> Word:
        """The address of a field."""
        return self.address + int(getattr(self._record, name).offset)

    def __getattr__(self, name: str) -> Word:
        return self.field(name)[0]

    def __setattr__(self, name: str, word: Term) -> None:
        self.field(name)[0] = word


class Record(ctypes.Structure):
    """A structure of words that Python and native code share. A subclass lists its fields with `words`."""

    @classmethod
    def at(cls, address: Word, index: Term = 0) -> View:
        """The `index`-th record of an array."""
        return View(cls, address + index * ctypes.sizeof(cls))


def words(*names: str) -> list[tuple[str, type[ctypes.c_int64]]]:
    return [(name, ctypes.c_int64) for name in names]


class Arena:
    """Owns the memory that records point to."""

    def __init__(self) -> None:
        self._kept: list[object] = []

    def array(self, items: Sequence[Record] | Sequence[int]) -> int:
        """The address of a copy of `items`."""
        kind: Any = type(items[0]) if items and isinstance(items[0], Record) else ctypes.c_int64
        array = (kind * len(items))(*items)
        self._kept.append(array)
        return ctypes.addressof(array)

    def reference(self, thing: object) -> int:
        """The address of a Python object."""
        self._kept.append(thing)
        return id(thing)


class Code:
    """A function that is being written. It takes words and gives one."""

    def __init__(self, module: ir.Module, name: str, arity: int) -> None:
        self.function = _declared(module, name, ir.FunctionType(WORD, [WORD] * arity))
        self.function.attributes.add("nounwind")
        self._entry = ir.IRBuilder(self.function.append_basic_block())
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self._entry.position_before(self._entry.branch(self.builder.block))
        self.arguments = [Word(self, argument) for argument in self.function.args]

    def value(self, term: Term) -> ir.Value:
        return term.value if isinstance(term, Word) else WORD(int(term))

    def word(self, term: Term) -> Word:
        """The value that `term` has now."""
        return Word(self, self.value(term))

    def slot(self, kind: ir.Type) -> ir.Value:
        """Stack space for one LLVM value."""
        return self._entry.alloca(kind)

    def variable(self, initial: Term) -> Variable:
        variable = Variable(self, self.slot(WORD))
        variable.set(initial)
        return variable

    def stack(self, size: Term) -> Word:
        """The address of `size` bytes of stack. A size that is not constant must not be asked for in a loop."""
        builder = self.builder if isinstance(size, Word) else self._entry
        space = builder.alloca(ir.IntType(8), self.value(size))
        space.align = CACHE_LINE
        return Word(self, self.builder.ptrtoint(space, WORD))

    def local(self, record: type[Record], **fields: Term) -> View:
        view = View(record, self.stack(ctypes.sizeof(record)))
        for name, term in fields.items():
            setattr(view, name, term)
        return view

    def address_of(self, name: str) -> Word:
        """The address of a function of this module, or of data that is linked in."""
        module = self.function.module
        symbol = module.globals.get(name) or ir.GlobalVariable(module, ir.IntType(8), name)
        return Word(self, self.builder.ptrtoint(symbol, WORD))

    def text(self, content: str) -> Word:
        """The address of a C string."""
        data = bytearray(content.encode() + b"\0")
        kind = ir.ArrayType(ir.IntType(8), len(data))
        symbol = ir.GlobalVariable(self.function.module, kind, self.function.module.get_unique_name("text"))
        symbol.initializer = kind(data)
        symbol.global_constant = True
        symbol.linkage = "private"
        return Word(self, self.builder.ptrtoint(symbol, WORD))

    def call(self, callee: str | Word, *terms: Term, gives: ir.Type = WORD) -> Word:
        """Calls a function by name or address. A C int is widened, and a double gives its bits."""
        kind = ir.FunctionType(gives, [WORD] * len(terms))
        if isinstance(callee, str):
            function = _declared(self.function.module, callee, kind)
        else:
            function = self.builder.inttoptr(callee.value, kind.as_pointer())
        result = self.builder.call(function, [self.value(term) for term in terms])
        to_word = self.builder.sext if isinstance(gives, ir.IntType) else self.builder.bitcast
        return Word(self, to_word(result, WORD))

    def intrinsic(self, name: str, gives: ir.Type, *values: ir.Value) -> ir.Value:
        function = _declared(self.function.module, name, ir.FunctionType(gives, [value.type for value in values]))
        return self.builder.call(function, values)

    def copy(self, destination: Word, source: Word, size: Term) -> None:
        arguments = destination.pointer, source.pointer, self.value(size), ir.IntType(1)(0)
        self.intrinsic("llvm.memcpy.p0.p0.i64", ir.VoidType(), *arguments)

    def choose(self, condition: Word, if_true: Term, if_false: Term) -> Word:
        return Word(self, self.builder.select(self._truth(condition), self.value(if_true), self.value(if_false)))

    def min(self, a: Word, b: Term) -> Word:
        return self.choose(a < b, a, b)

    def max(self, a: Word, b: Term) -> Word:
        return self.choose(a > b, a, b)

    def ceil_div(self, total: Word, size: Term) -> Word:
        """The quotient, rounded up."""
        return (total + size - 1) // size

    def ret(self, term: Term = 0) -> None:
        """Returns from the function."""
        self.builder.ret(self.value(term))

    def ret_if(self, condition: Word, term: Term = 0) -> None:
        with self.when(condition):
            self.ret(term)

    def when(self, condition: Word) -> contextlib.AbstractContextManager[Any]:
        return self.builder.if_then(self._truth(condition))  # type: ignore[no-any-return]

    def either(self, condition: Word) -> contextlib.AbstractContextManager[Any]:
        """Gives two blocks: `with code.either(c) as (yes, no):`."""
        return self.builder.if_else(self._truth(condition))  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def switch(self, word: Word) -> Iterator[Callable[[int], contextlib.AbstractContextManager[None]]]:
        """Gives a block for each value: `with code.switch(w) as case:`, and in it `with case(1):`."""
        after = self.function.append_basic_block()
        jump = self.builder.switch(word.value, after)

        @contextlib.contextmanager
        def case(value: int) -> Iterator[None]:
            block = self.function.append_basic_block()
            jump.add_case(WORD(int(value)), block)
            self.builder.position_at_end(block)
            yield
            self.builder.branch(after)

        yield case
        self.builder.position_at_end(after)

    @contextlib.contextmanager
    def repeat(self, condition: Callable[[], Word]) -> Iterator[Callable[[], object]]:
        """A `while` loop. It gives its `break`."""
        test, body, after = (self.function.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(self._truth(condition()), body, after)
        self.builder.position_at_end(body)
        yield lambda: self.builder.branch(after)
        self.builder.branch(test)
        self.builder.position_at_end(after)

    @contextlib.contextmanager
    def count(self, stop: Term, *, start: Term = 0, step: Term = 1) -> Iterator[Word]:
        """A `for` loop over a rising range."""
        index = self.variable(start)
        with self.repeat(lambda: index < stop):
            yield self.word(index)
            index.set(index + step)

    def _truth(self, condition: Word) -> ir.Value:
        return self.builder.icmp_signed("!=", condition.value, WORD(0))


def _declared(module: ir.Module, name: str, kind: ir.FunctionType) -> ir.Function:
    return module.globals.get(name) or ir.Function(module, kind, name)
