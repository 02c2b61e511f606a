"""A table of words that depend on a call's lengths and strides, and the native interpreter that fills it in.

Interpreting a few dozen instructions costs far less than a call's other checks, and spares a compilation.
"""

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from opwright.ir import sizes
from opwright.ir.sizes import Expression
from opwright.native.llvm_builder import WORD, WORD_BYTES, Code, Record, Word, words
from opwright.plan.host_tracing import HostTrace, Traced


class Opcode(enum.IntEnum):
    LOAD = 0  # the word of the inputs that `left` numbers
    ADD = 1
    MULTIPLY = 2
    DIVIDE = 3
    REMAINDER = 4
    MINIMUM = 5
    MAXIMUM = 6
    AT_LEAST_0 = 7  # this and the next two are guards
    IS_0 = 8
    IS_NOT_0 = 9


_OPERATIONS = {"//": Opcode.DIVIDE, "%": Opcode.REMAINDER, "min": Opcode.MINIMUM, "max": Opcode.MAXIMUM}
_GUARDS = {">=": Opcode.AT_LEAST_0, "==": Opcode.IS_0, "!=": Opcode.IS_NOT_0}


class Instruction(Record):
    _fields_ = words("opcode", "result", "left", "right")  # each is a place in the table


class Table:
    """A list of words. Each is an int, or a traced number whose variables have the places of the inputs as keys."""

    def __init__(self) -> None:
        self.words: list[Any] = []

    def array(self, items: Iterable[int]) -> int:
        """Adds these words, and gives their offset in bytes."""
        offset = len(self.words) * WORD_BYTES
        self.words.extend(items)
        return offset

    def records(self, kind: type[Record], rows: Iterable[Mapping[str, int]]) -> int:
        """The same for records. A field that is left out is 0."""
        names = [name for name, *_ in kind._fields_]
        found = []
        for row in rows:
            assert row.keys() <= set(names)
            found += [row.get(name, 0) for name in names]
        return self.array(found)


class Assembled(NamedTuple):
    template: Sequence[int]
    instructions: Sequence[Instruction]


def assemble(table: Table, trace: HostTrace) -> Assembled:
    """The instructions test each guard in turn, and then complete a copy of the template."""
    assembler = _Assembler([0 if isinstance(word, Traced) else word for word in table.words])
    for sign, expression in trace.guards:
        assembler.instructions.append(Instruction(_GUARDS[sign], 0, assembler.place_of(expression), 0))
    for place, word in enumerate(table.words):
        if isinstance(word, Traced):
            source = assembler.place_of(word.expression)
            assembler.instructions.append(Instruction(Opcode.ADD, place, source, assembler.place_of(0)))
    return Assembled(assembler.template, assembler.instructions)


class _Assembler:
    def __init__(self, template: list[int]) -> None:
        self.template = template
        self.instructions: list[Instruction] = []
        self._places: dict[object, int] = {}

    def place_of(self, size: Expression) -> int:
        if size not in self._places:
            if isinstance(size, int):
                self._places[size] = self._new(size)
            else:
                self._places[size] = self._chain(Opcode.ADD, [self._term(*term) for term in size.terms])
        return self._places[size]

    def _term(self, product: sizes.Product, coefficient: int) -> int:
        factors = sorted(map(self._atom, sizes.factors(product)), reverse=True)
        if coefficient != 1 or not factors:
            factors.append(self.place_of(coefficient))
        return self._chain(Opcode.MULTIPLY, factors)

    def _atom(self, atom: sizes.Atom) -> int:
        if isinstance(atom, sizes.Variable):
            assert isinstance(atom.key, int)
            return self._result(Opcode.LOAD, atom.key, 0)
        return self._result(_OPERATIONS[atom.name], self.place_of(atom.left), self.place_of(atom.right))

    def _chain(self, opcode: Opcode, places: Sequence[int]) -> int:
        result, *others = places
        for other in others:
            result = self._result(opcode, result, other)
        return result

    def _result(self, opcode: Opcode, left: int, right: int) -> int:
        key = opcode, left, right
        if key not in self._places:
            self._places[key] = self._new(0)
            self.instructions.append(Instruction(opcode, self._places[key], left, right))
        return self._places[key]

    def _new(self, word: int) -> int:
        self.template.append(word)
        return len(self.template) - 1


def write_interpreter(module: ir.Module) -> None:
    """Adds `interpret(instructions, count, table, inputs)`, which gives 0 if a guard fails or a number overflows."""
    code = Code(module, "interpret", 4)
    instructions, count, table, inputs = code.arguments
    with code.count(count) as index:
        instruction = Instruction.at(instructions, index)
        with code.switch(instruction.opcode) as case:
            with case(Opcode.LOAD):
                table[instruction.result] = inputs[instruction.left]
            for opcode in (Opcode.ADD, Opcode.MULTIPLY, *_OPERATIONS.values()):
                with case(opcode):
                    left, right = table[instruction.left], table[instruction.right]
                    table[instruction.result] = _execute(code, opcode, left, right)
            with case(Opcode.AT_LEAST_0):
                code.ret_if(table[instruction.left] < 0)
            with case(Opcode.IS_0):
                code.ret_if(table[instruction.left] != 0)
            with case(Opcode.IS_NOT_0):
                code.ret_if(table[instruction.left] == 0)
    code.ret(1)


def _execute(code: Code, opcode: Opcode, left: Word, right: Word) -> Word:
    builder = code.builder
    if opcode is Opcode.MINIMUM:
        return code.min(left, right)
    if opcode is Opcode.MAXIMUM:
        return code.max(left, right)
    if opcode in (Opcode.ADD, Opcode.MULTIPLY):
        checked = builder.sadd_with_overflow if opcode is Opcode.ADD else builder.smul_with_overflow
        pair = checked(left.value, right.value)
        code.ret_if(Word(code, builder.zext(builder.extract_value(pair, 1), WORD)))
        return Word(code, builder.extract_value(pair, 0))
    code.ret_if(right <= 0)
    quotient = code.choose(left < 0, -1 - code.max(-1 - left, 0) // right, left // right)  # rounded down, as in Python
    return quotient if opcode is Opcode.DIVIDE else left - quotient * right
