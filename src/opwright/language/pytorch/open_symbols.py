"""The symbols of a trace that leaves attributes open, and lets a length be 1."""

import contextlib
import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any

import sympy
import torch
from torch.overrides import TorchFunctionMode

from opwright.errors import TraceError
from opwright.ir import sizes
from opwright.ir.lengths import Lengths
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Length
from opwright.language.lengths import as_length
from opwright.language.pytorch.opening import Opening, PinnedError
from opwright.language.pytorch.symbols import OF_NUMBERS, SYMBOLIC, Symbols, UnknownFormError
from opwright.language.tensor import Tensor, lift
from opwright.language.trace import current
from opwright.runtime import torch_private
from opwright.runtime.torch_private import tree_leaves, tree_map

_TESTS = {
    "GreaterThan": operator.ge,
    "StrictGreaterThan": operator.gt,
    "LessThan": operator.le,
    "StrictLessThan": operator.lt,
    "Equality": operator.eq,
    "Unequality": operator.ne,
}
_ABOUT_DTYPES = ("is_floating_point", "is_complex")
_ABOUT_ONE = {(sympy.Eq, 1), (sympy.Ne, 1), (sympy.Gt, 1), (sympy.Le, 1), (sympy.Ge, 2), (sympy.Lt, 2)}
_NUDGE = 2.0**-40


class OpenSymbols(Symbols):
    least = 1
    is_open = True

    def __init__(self, opening: Opening) -> None:
        super().__init__()
        self._opening = opening
        self._lengths = _AsInTheExample(self._assume_zero)
        self._names: dict[Any, str] = {}
        self._stand_ins: dict[float, Any] = {}  # the plain floats that PyTorch's parser has been given for open ones
        self._calls = 0  # of PyTorch's functions, that are running
        self._takes_general_path = False
        torch_private.intercept_evaluations(self.environment, self._evaluated)

    def number(self, name: str, value: Any) -> Any:
        if name not in self._opening.numbers:
            return value
        symbol, number = self.unknown(name, self._opening.numbers[name])
        self._values[symbol], self._names[symbol] = value, name
        return number

    def watching(self) -> contextlib.AbstractContextManager[Any]:
        return _Watcher(self._call)

    @contextlib.contextmanager
    def in_rule(self) -> Iterator[None]:
        before, self._takes_general_path = self._takes_general_path, False
        try:
            yield
        finally:
            self._takes_general_path = before

    def restored(self, arguments: Any) -> Any:
        def own(leaf: Any) -> Any:
            return self._stand_ins.pop(leaf, leaf) if type(leaf) is float else leaf

        found = tree_map(own, arguments) if self._stand_ins else arguments
        self._opening.lately_used = {name for leaf in tree_leaves(found) for name in self._names_in(leaf)}
        return found

    def for_native_code(self, arguments: Any) -> None:
        if names := [
            name for leaf in tree_leaves(arguments) if isinstance(leaf, torch.SymFloat) for name in self._names_in(leaf)
        ]:
            raise PinnedError(names)

    def scalar(self, number: Any) -> Any:
        symbols = torch_private.expression_of(number).free_symbols if isinstance(number, SYMBOLIC) else ()
        if not self._examples.keys().isdisjoint(symbols):
            self._opening.looks_at_shapes |= self._calls > 0
        return super().scalar(number)

    def _guard(self, condition: Any) -> None:
        if condition.free_symbols and condition.free_symbols <= self._names.keys():
            with contextlib.suppress(UnknownFormError, TraceError):
                current().premises[self._test(condition)._node] = None
                return
        if not self._names.keys().isdisjoint(condition.free_symbols):
            self._fix(condition)
        super()._guard(condition)

    def _fix(self, expression: Any) -> None:
        if names := [self._names[symbol] for symbol in expression.free_symbols if symbol in self._names]:
            raise PinnedError(names)
        super()._fix(expression)

    def _test(self, condition: Any) -> Tensor:
        if (test := _TESTS.get(type(condition).__name__)) is None:
            raise UnknownFormError
        return lift(test(*(self._value(side, OF_NUMBERS) for side in condition.args)))

    def _names_in(self, leaf: Any) -> list[str]:
        symbols = torch_private.original_expression_of(leaf).free_symbols if isinstance(leaf, SYMBOLIC) else ()
        return [self._names[symbol] for symbol in symbols if symbol in self._names]

    def _call(self, function: Any, args: Any, kwargs: Any) -> Any:
        """One that the author's code makes."""
        name = getattr(function, "__name__", "")
        if function in (torch.tensor, torch.as_tensor) and args and isinstance(args[0], torch.SymFloat):
            function = torch.scalar_tensor  # which does not ask for the value
        self._calls, self._takes_general_path = 1, not _squeezes(name)
        try:
            result = function(*args, **kwargs)
        finally:
            self._calls, self._takes_general_path = 0, False
        if self._stand_ins:
            raise PinnedError([name for number in self._stand_ins.values() for name in self._names_in(number)])
        plain = (torch.Tensor, torch.dtype, torch.device, type(None))
        is_plain = not isinstance(result, torch.Size) and all(isinstance(leaf, plain) for leaf in tree_leaves(result))
        self._opening.looks_at_shapes |= not is_plain and name not in _ABOUT_DTYPES
        self._opening.lately_used = set()
        return result

    def _evaluated(self, number: Any, evaluate: Callable[[], Any]) -> Any:
        expression, is_condition = torch_private.expression_of(number), isinstance(number, torch.SymBool)
        if not is_condition and not self._names.keys().isdisjoint(expression.free_symbols):
            if not isinstance(number, torch.SymFloat) or not self._calls:
                self._fix(expression)
            stand_in = self._stand_in(torch_private.hint_of(number))
            self._stand_ins[stand_in] = number
            return stand_in
        if is_condition and self._takes_general_path and expression.free_symbols <= self._examples.keys():
            tests = [test for test in expression.atoms(sympy.Rel) if (type(test), test.rhs) in _ABOUT_ONE]
            if general := {t: t.xreplace(self._examples) for t in tests if t.lhs.xreplace(self._examples) > 1}:
                return torch_private.guard_on(self.environment, sympy.sympify(expression.xreplace(general)))
        return evaluate()

    def _stand_in(self, value: float) -> float:
        """It differs from any number that the code might have by itself."""
        return (value or _NUDGE**4) * (1 + _NUDGE * (len(self._stand_ins) + 1))

    @contextlib.contextmanager
    def for_shapes_alone(self, op: Any) -> Iterator[None]:
        """PyTorch's guards are mostly about strides. `agree` makes the assumptions that its results' lengths need."""
        kept = dict(self._stand_ins)
        keeps_guards = _squeezes(torch_private.op_name(op))
        with contextlib.nullcontext() if keeps_guards else torch_private.without_guards(self.environment):
            yield
        self._stand_ins = kept

    def agree(self, fake: Any, ours: Tensor) -> None:
        for theirs, own in zip(fake.shape, self._lengths.of(ours._node.shape), strict=True):
            if not isinstance(theirs, torch.SymInt) or torch_private.hint_of(theirs) is not None:
                self._assume_zero(self._lengths.value(as_length(Symbols.scalar(self, theirs))) - own)

    def _assume_zero(self, size: Expression) -> None:
        if size != 0 and all(key.of <= current().example.keys() for key in sizes.keys_in(size)):
            plain = sizes.evaluate(
                size, sizes.variable, {**sizes.OPERATIONS, "min": sizes.minimum, "max": sizes.maximum}
            )
            self._assumptions += [plain, -plain]


class _AsInTheExample(Lengths):
    """It assumes that tensors broadcast as they do in the call at hand."""

    def __init__(self, assume_zero: Callable[[Expression], None]) -> None:
        shapes = current().example.items()
        keys = (Length(frozenset({name}), axis) for name, dims in shapes for axis, length in enumerate(dims) if length)
        super().__init__(current().ranks, [sizes.variable(key) - 1 for key in keys])
        self._assume_zero, self._example = assume_zero, current().example

    def _broadcast(self, key: Length, lengths: Collection[Expression]) -> Expression:
        if not all(own.of <= self._example.keys() for length in lengths for own in sizes.keys_in(length)):
            return super()._broadcast(key, lengths)
        values = {n: sizes.evaluate(n, lambda own: self._example[str(min(own.of))][own.axis]) for n in lengths}
        first, *others = sorted(lengths, key=lambda length: (values[length] == 1, len(str(length)), str(length)))
        for other in others:
            self._assume_zero(other - (first if values[other] == values[first] else 1))
        return first


def _squeezes(name: str) -> bool:
    """Only `squeeze` has no general path that holds for a length of 1."""
    return name.startswith("squeeze")


class _Watcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, call: Callable[[Any, Any, Any], Any]) -> None:
        super().__init__()
        self._call = call

    def __torch_function__(self, function: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        return self._call(function, args, kwargs or {})
