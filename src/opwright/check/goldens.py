"""A user's golden function: TTK's, in NumPy; cann-bench's, in PyTorch; a plain one in either; or a library's."""

import contextlib
import enum
import inspect
import itertools
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.check.ttk import RESERVED_WORD
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, OpwrightError, listing
from opwright.runtime import torch_tensors
from opwright.sim.definition import grouped
from opwright.spelling import plain

_LIBRARY_FUNCTION = re.compile(r"(torch|numpy|np|scipy)(\.\w+)+")
_MOST_GUESSES = 64

Facts = Mapping[str, Any]  # what TTK tells a golden of the call, such as its output_dtypes


class Precision(enum.Enum):
    """What a golden is asked for."""

    USUAL = "the golden itself"
    OWN = "a second implementation, in the case's own dtypes"
    SINGLE = "a second implementation, with steps in float32"
    EXACT = "as little rounding as it can do"


# The dtypes in which floats are passed, until the golden runs with one. None leaves them as they are.
_ATTEMPTS: dict[Precision, tuple[DType | None, ...]] = {
    Precision.OWN: (None, dtypes.float32, dtypes.float64),
    Precision.SINGLE: (dtypes.float32, None, dtypes.float64),
    Precision.EXACT: (dtypes.float64, dtypes.float32, None),
}


class GoldenError(ArgumentError):
    """The golden does not fit the operator, so no case can be judged."""


class NoValueError(OpwrightError):
    """The golden cannot speak for this case."""


class Golden:
    """One that is `registered` for TTK gets the inputs in their own dtypes. Any other gets floats as float64."""

    is_operators_formula = False
    is_its_function = False  # it is what the operator was made of, and so updates the same inputs in place

    def __init__(
        self,
        function: Callable[..., Any],
        module: ModuleType | None,
        *,
        registered: bool = False,
        rewrite: Callable[..., Any] | None = None,
    ) -> None:
        self._function, self.module, self.registered = function, module, registered
        self._signature = _signature(function)
        self._uses_torch = _takes_tensors(function)
        self._rewrite = getattr(module, "get_input", None) if self._uses_torch else rewrite
        # cann-bench's goldens may have a twin that never narrows its inputs.
        self._oracle = getattr(module, f"{getattr(function, '__name__', '')}_oracle", function)

    def __call__(
        self,
        tensors: Mapping[str, Array | None],
        attributes: Mapping[str, Any],
        names: Sequence[str],
        precision: Precision,
        updates: Sequence[str] = (),
        facts: Facts | None = None,
    ) -> dict[str, Array]:
        """The outputs `names`, and the inputs `updates` if it returns them too.

        If it raises in every dtype, this raises the first of its errors.
        """
        if precision is Precision.USUAL:
            precision = Precision.OWN if self.registered else Precision.EXACT
        errors: list[Exception] = []
        forms = [tensors]
        if self.registered and any(array is not None and not array.ndim for array in tensors.values()):
            # TTK gives a scalar the shape (1,), and some of its goldens rely on that.
            forms.append({name: None if array is None else np.atleast_1d(array) for name, array in tensors.items()})
        for form, dtype in itertools.product(forms, _ATTEMPTS[precision]):
            arrays = {name: None if array is None else _copied(array, dtype) for name, array in form.items()}
            try:
                with np.errstate(all="ignore"):
                    results = _arrays(self._results(arrays, {**attributes, **self._told(facts, dtype)}))
            except (GoldenError, NoValueError):
                raise
            except SystemExit as stop:
                raise NoValueError(f"the golden calls exit({stop.code!r})") from None
            except Exception as error:  # it is the user's code
                errors.append(error)
                continue
            if self.is_its_function and len(results) == len(names):
                results += [np.asarray(arrays[name]) for name in updates]
            if len(results) not in (len(names), len(every := [*names, *updates])):
                raise GoldenError(f"the golden gives {len(results)} tensors. Return {listing(every, 'and')}.")
            return dict(zip(every, results, strict=False))
        raise errors[0]

    def prepared(
        self, tensors: Mapping[str, Array | None], attributes: Mapping[str, Any], facts: Facts
    ) -> dict[str, Array]:
        """The inputs after cann-bench's `get_input`, or TTK's function for inputs, if there is one."""
        given = {name: array for name, array in tensors.items() if array is not None}
        if not self._rewrite:
            return given
        copies = {name: None if array is None else _copied(array, None) for name, array in tensors.items()}
        values = self._call(self._rewrite, copies, {**attributes, **self._told(facts, None)})
        if not self.registered:
            present = [value for value in _flat(values) if value is not None]
            return dict(zip(given, _arrays(present), strict=True))
        made = copies | dict(zip(tensors, _flat(values), strict=False))  # it may also have worked in place
        return {name: np.asarray(made[name], array.dtype) for name, array in given.items() if made[name] is not None}

    def _told(self, facts: Facts | None, floats_as: DType | None) -> Facts:
        """The dtypes among the facts are widened as the inputs are."""

        def named(fact: Any) -> Any:
            if isinstance(fact, list):
                return tuple(map(named, fact))
            return _widened(fact, floats_as).name if isinstance(fact, np.dtype) else fact

        return {key: named(fact) for key, fact in (facts or {}).items()} if self.registered else {}

    def _results(self, arrays: Mapping[str, Array | None], attributes: Mapping[str, Any]) -> Any:
        is_wide = any(array is not None and array.dtype == dtypes.float64 for array in arrays.values())
        return self._call(self._oracle if is_wide else self._function, arrays, attributes)

    def _call(self, function: Callable[..., Any], arrays: Mapping[str, Array | None], keywords: Facts) -> Any:
        inputs = grouped({name: self._argument(array) for name, array in arrays.items()})
        if signature := _signature(function):
            parameters = signature.parameters
            keywords = {
                (key + RESERVED_WORD if key + RESERVED_WORD in parameters else key): value
                for key, value in keywords.items()
            }
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
                keywords = {name: value for name, value in keywords.items() if name in parameters}
            if _is_interleaved(signature, inputs):
                return function(**{name: value for name, value in inputs.items() if value is not None}, **keywords)
            try:
                signature.bind(*inputs.values(), **keywords)
            except TypeError as error:
                raise GoldenError(f"the golden cannot take {listing(list(inputs), 'and')} in order: {error}.") from None
        return function(*inputs.values(), **keywords)

    def _argument(self, array: Array | None) -> Any:
        return torch_tensors.from_array(array) if self._uses_torch and array is not None else array


class LibraryGolden(Golden):
    """A function of PyTorch, NumPy or SciPy. It gets the inputs that are given, and the attributes that it takes.

    It speaks for an attribute that it does not take only where that has its value in `defaults`.
    """

    def __init__(self, spelling: str, defaults: Mapping[str, Any]) -> None:
        try:
            function = pkgutil.resolve_name(re.sub(r"^np\.", "numpy.", spelling))
        except (ImportError, AttributeError, ValueError) as error:
            raise GoldenError(
                f"--golden is {spelling!r}, but {error}. Name a function, such as torch.nn.functional.gelu."
            ) from None
        if not callable(function) or inspect.isclass(function):
            raise GoldenError(f"--golden is {spelling!r}, which is no function. Name one, such as numpy.sinh.")
        super().__init__(function, None)
        self._spelling, self._uses_torch, self._defaults = spelling, spelling.startswith("torch."), defaults

    def _results(self, arrays: Mapping[str, Array | None], attributes: Mapping[str, Any]) -> Any:
        results, taken = self._called(arrays, attributes)
        for name, value in attributes.items():
            if name not in taken and _in_single(value) != _in_single(self._defaults.get(name)):
                raise NoValueError(f"{self._spelling} takes no {name}, so it needs a golden in a file")
        return results

    def _called(self, arrays: Mapping[str, Array | None], attributes: Mapping[str, Any]) -> tuple[Any, Collection[str]]:
        """The results, and the attributes that it took."""
        given = dict(arrays)
        while given and next(reversed(given.values())) is None:
            given.popitem()
        if isinstance(self._function, np.ufunc):  # which would take a further input as its output
            if self._function.nin != len(given):
                raise GoldenError(
                    f"{self._spelling} takes {self._function.nin} inputs, and the operator has "
                    f"{listing(list(given), 'and')}. Write a golden in a file, and pass --golden FILE.py:FUNCTION."
                )
            return self._function(*given.values()), ()
        if self._signature:
            taken = {name: value for name, value in attributes.items() if name in self._signature.parameters}
            return super()._results(given, taken), taken
        # PyTorch's built-in functions do not say what they take.
        sizes = range(len(attributes), 0, -1)
        choices = (chosen for size in sizes for chosen in itertools.combinations(attributes.items(), size))
        for chosen in itertools.islice(choices, _MOST_GUESSES):
            with contextlib.suppress(TypeError):
                return super()._results(given, dict(chosen)), dict(chosen)
        return super()._results(given, {}), ()


def is_of_a_library(spelling: str) -> bool:
    return bool(_LIBRARY_FUNCTION.fullmatch(spelling)) and not spelling.endswith(".py")


def find(module: ModuleType, name: str | None, op_type: str, inputs_module: ModuleType | None = None) -> Golden:
    """The function of that name. With no name, the one that the file registers for TTK, or has under the op type.

    TTK's function for the inputs may be registered in the same file, or in `inputs_module`.
    """
    wanted = plain(op_type)
    for table in (getattr(module, "__golden__", {}).get("kernel", {}), getattr(module, "__spec__", None)):
        found = _registered(module, table, name, wanted)
        if callable(function := getattr(found, "golden", found)):
            rewrites = [getattr(found, "customize_inputs", None)]
            for each in filter(None, (module, inputs_module)):
                rewrites.append(_registered(each, getattr(each, "__input__", {}).get("kernel"), None, wanted))
            return Golden(function, module, registered=True, rewrite=next(filter(callable, rewrites), None))
    functions = {key: value for key, value in vars(module).items() if callable(value) and not key.startswith("_")}
    for key, function in functions.items():
        if key == name or (name is None and plain(key) == wanted):
            if not _takes_tensors(function):
                return Golden(function, module)
            from opwright.check.torch_golden import WideGolden  # it imports PyTorch

            return WideGolden(function, module)
    raise GoldenError(
        f"{module.__file__} has no golden {name or f'for {op_type}'}. Pass --golden FILE.py:FUNCTION with one of "
        f"{listing(list(functions)) or 'its functions'}."
    )


def _registered(module: ModuleType, table: object, name: str | None, wanted: str) -> Any:
    entries = table if isinstance(table, dict) else {}
    for key, member in entries.items():
        if name == member or (name is None and (plain(key) == wanted or len(entries) == 1)):
            return getattr(module, member, None)
    return None


def _signature(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:
        return None


def _takes_tensors(function: Callable[..., Any]) -> bool:
    signature = _signature(function)
    return bool(signature and any("torch" in str(each.annotation) for each in signature.parameters.values()))


def _is_interleaved(signature: inspect.Signature, inputs: Collection[str]) -> bool:
    """Whether it has all the inputs by their names, but not as its first parameters."""
    return signature.parameters.keys() >= {*inputs} and {*list(signature.parameters)[: len(inputs)]} != {*inputs}


def _in_single(value: Any) -> Any:
    return np.float32(value) if isinstance(value, float) else value


def _copied(array: Array, floats_as: DType | None) -> Array:
    """A golden may work in place."""
    return array.astype(_widened(array.dtype, floats_as))


def _widened(dtype: DType, floats_as: DType | None) -> DType:
    """No float is narrowed."""
    if floats_as is None or not (dtype in dtypes.FLOATS or dtype.kind == "c"):
        return dtype
    return np.promote_types(dtypes.widened(dtype), floats_as)


def _arrays(results: Any) -> list[Array]:
    return [_array(result) for result in _flat(results) if result is not None]


def _flat(results: Any) -> list[Any]:
    """A list of tensors counts as its members."""
    if not isinstance(results, tuple | list):
        return [results]
    is_list = [isinstance(each, tuple | list) and all(hasattr(member, "shape") for member in each) for each in results]
    return [member for each, nested in zip(results, is_list, strict=True) for member in (each if nested else [each])]


def _array(value: Any) -> Array:
    if str(getattr(value, "dtype", "")) == "torch.bfloat16":
        return np.asarray(value.detach().float().numpy()).astype(dtypes.bfloat16)
    array = np.asarray(value.detach() if hasattr(value, "detach") else value)
    if array.dtype.type.__module__ == "ml_dtypes" and array.dtype != dtypes.bfloat16:
        raise GoldenError(f"the golden gives {array.dtype}, for which there is no rule. Choose other dtypes.")
    if array.dtype.kind not in "biufc" and array.dtype != dtypes.bfloat16:
        raise GoldenError(f"the golden gives {type(value).__name__} of {array.dtype}. Return arrays of numbers.")
    return array
