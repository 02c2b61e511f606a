"""Runs an operator's function on traced tensors, to make its `Program` or to inline it in another's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import OpwrightError, TraceError, brief
from opwright.ir import nesting
from opwright.ir.cuts import with_joins_last
from opwright.ir.loops import bodies
from opwright.ir.node import Input, Join, Parameter, cast
from opwright.ir.program import Origin, Program, ShapeRule, Store, Traced
from opwright.ir.signature import Example, Role, Signature, Statics, scalar_dtype
from opwright.ir.symbols import Chosen
from opwright.ir.walks import walk
from opwright.language import mistakes
from opwright.language.declaration import definition_of
from opwright.language.promotion import Typed, computed_in, converted, retyped, scalar
from opwright.language.tensor import InOut, Scalar, Tensor, TracedAxis, lift, typed
from opwright.language.trace import Trace, current, is_authors, mistake, rank_error
from opwright.runtime import arguments

Function = Callable[..., Any]

MAX_OUTPUTS = 256


@dataclass(frozen=True)
class AsGiven:
    """A result whose outermost list, or tuple of one tensor, stays what it is."""

    value: Any


def trace(
    function: Function,
    signature: Signature,
    types: tuple[DType, ...],
    statics: Statics,
    example: Example | None = None,
    /,
    *,
    alike: Mapping[str, str] | None = None,
) -> Program:
    """The program for one combination of dtypes and static attributes. `alike` gives inputs the shapes of others."""
    ports = signature.present(statics)
    state = Trace(signature.name, None if example is None else {p.name: d for p, d in zip(ports, example, strict=True)})
    alike = (alike or {}) if signature.broadcast else {port.name: ports[0].name for port in ports}
    inputs = tuple(Input(dtype, p.name, alike.get(p.name, p.name)) for p, dtype in zip(ports, types, strict=True))
    shapes = tuple((tensor.name, frozenset({tensor.name})) for tensor in inputs)
    state.shape_rules.append(ShapeRule(signature.name, shapes, not signature.broadcast, not signature.allow_empty))
    with state.body(widen=signature.widen, float_dtype=scalar_dtype(types)):
        values: dict[str, Any] = dict(statics)
        values |= {a.name: TracedAxis(Chosen(a.name, values[a.name])) for a in signature.attributes if a.is_axis}
        for port, tensor in zip(ports, inputs, strict=True):
            kind = InOut if port.role is Role.IN_OUT else Tensor
            values[port.name] = kind(Typed(cast(tensor, computed_in(tensor.dtype)), tensor.dtype), port=port.name)
        for port in signature.scalars:
            values[port.name] = Scalar(scalar(port.name, scalar_dtype(types)))
        for attribute in signature.attributes:
            if not attribute.static:
                dtype = dtypes.float64 if attribute.type is float else dtypes.int64
                values[attribute.name] = Tensor(Typed(Parameter(dtype, attribute.name), dtype, weak=True))
        state.credit_all_to(definition_of(function))

        result = _run(function, signature, values)
        template = _template(result)
        for variable, value in state.variables():
            if isinstance(value, Tensor) and value._trace is state:
                state.name(value._node, variable)
        stores, returns = _Outputs(function, signature, inputs, values).collect(_unwrapped(result))
    if state.loops and not bodies(walk(store.value for store in stores)).keys().isdisjoint(s.value for s in stores):
        fix = "Return it from the step, as a result or in the state."
        raise mistake("a value from inside a loop is used after it.", fix, definition_of(function), signature.name)
    marked = tuple(store.value for store in stores)
    conditions = [requirement.condition for requirement in state.requirements]
    nodes = iter(state.unmarked([*marked, *conditions, *state.counts]))
    stores = tuple(replace(store, value=next(nodes)) for store in stores)
    requirements = tuple(replace(requirement, condition=next(nodes)) for requirement in state.requirements)
    rules = tuple(state.shape_rules)
    traced = Traced(marked, state.origins)
    program = Program(signature, inputs, stores, returns, requirements, rules, state.origins, traced, template=template)
    if example is not None:
        ranks = tuple(map(len, example))
        program = replace(
            program,
            ranks=ranks,
            assumptions=tuple(state.assumptions),
            premises=tuple(state.premises),
            counts=tuple(nodes),
        )
    return _joining_last(program) if program.moves_elements else program


def _unwrapped(result: Any) -> Any:
    return result.value if isinstance(result, AsGiven) else result


def _template(result: Any) -> Any:
    value = _unwrapped(result)
    if not isinstance(value, tuple | list):
        return None
    is_flat = all(isinstance(item, Tensor) for item in value)
    is_usual = not isinstance(result, AsGiven) or (type(value) is tuple and len(value) > 1)
    return None if is_flat and is_usual else nesting.template_of(value)


def _joining_last(program: Program) -> Program:
    new = with_joins_last(program.nodes)
    origins = {new[node]: origin for node, origin in program.origins.items() if node in new}
    for node, origin in list(origins.items()):
        if isinstance(node, Join):
            origins = dict.fromkeys(node.parts, origin) | origins
    return replace(program.with_nodes(new), origins=origins)


def inline(function: Function, signature: Signature, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    """Traces a call from another operator's body. Nothing is rounded on the way in or out."""
    state = current()
    try:
        values = arguments.bind(signature, args, kwargs)
        named = [a.name for a in signature.attributes if a.is_axis]
        axes = {name: values[name] for name in named if isinstance(values[name], TracedAxis)}
        statics = arguments.statics(signature, values | dict.fromkeys(axes, 0))
        values = values | dict(statics) | axes
        ports = signature.present(statics)
        tensors = {port.name: lift(values[port.name]) for port in ports}
        types = arguments.choose_dtypes(signature, {name: (t.dtype, t._value.weak) for name, t in tensors.items()})
    except TraceError:
        raise
    except OpwrightError as error:
        raise mistake("the operator that it calls refuses these arguments.", str(error)) from None
    if "out" in kwargs:
        raise mistake("out= has no meaning inside an operator.", "Use the result, or assign it: x[...] = result.")
    shapes = tuple((name, tensor._node.shape) for name, tensor in tensors.items())
    state.shape_rules.append(ShapeRule(signature.name, shapes, not signature.broadcast, not signature.allow_empty))

    with state.body(widen=signature.widen, float_dtype=scalar_dtype(types)):
        for port, dtype in zip(ports, types, strict=True):
            tensor = tensors[port.name]
            if port.role is Role.TENSOR:
                values[port.name] = Tensor(retyped(tensor._value, dtype), port=port.name)
            elif not isinstance(tensor, InOut):
                raise mistake(f"{signature.name} updates {port.name} in place.", "Pass an input that is an ow.InOut.")
        for port in signature.scalars:
            given = typed(values[port.name])
            dtype = scalar_dtype(types)
            double = None if dtype == dtypes.float64 else converted(given, dtypes.float64)
            values[port.name] = Scalar(Typed(converted(given, computed_in(dtype)), dtype, double=double))
        for attribute in signature.attributes:
            if not attribute.static:
                value = values[attribute.name] = lift(values[attribute.name])
                if value._node.shape or (attribute.type is int and value.dtype in dtypes.FLOATS):
                    raise mistake(
                        f"{signature.name}'s attribute {attribute.name} must be one {attribute.type.__name__}.",
                        "Pass a number, a scalar input or an attribute of that type.",
                    )
        result = _run(function, signature, values)
    for port in ports:
        if port.role is Role.TENSOR:
            values[port.name]._port = None  # if it is returned, it is a new tensor to the caller
    return _unwrapped(result)


def written(ports: Sequence[object], result: object) -> list[Tensor]:
    """What a call with these positional arguments has written, in the order of a program's stores."""
    updated: list[Tensor] = [port for port in ports if isinstance(port, InOut)]
    results = nesting.leaves(result)
    return updated + [value for value in results if isinstance(value, Tensor) and not any(value is t for t in updated)]


def _run(function: Function, signature: Signature, values: Mapping[str, Any]) -> Any:
    attributes = {attribute.name: values[attribute.name] for attribute in signature.attributes}
    try:
        with current().running(function, attributes):
            return function(*(values[port.name] for port in signature.ports), **attributes)
    except (TypeError, AttributeError, ValueError, IndexError) as error:
        ranks = current().ranks
        if isinstance(error, OpwrightError) or (ranks is None and isinstance(error, ValueError | IndexError)):
            raise
        if not (authors := [step for step in _steps(error.__traceback__) if is_authors(step.tb_frame)]):
            raise
        at = authors[-1]
        where = Origin(at.tb_frame.f_code.co_filename, at.tb_lineno)
        if hint := mistakes.wants_numbers(at):
            raise hint from error
        if isinstance(error, ValueError | IndexError):  # as when it unpacks a shape
            raise rank_error(f"{error}.", where) from error
        raise mistake(f"{error}.", "Use Python's operators and the functions that dir(ow) lists.", where) from error


def _steps(step: TracebackType | None) -> Iterator[TracebackType]:
    while step:
        yield step
        step = step.tb_next


class _Outputs:
    """Turns what a function assigned and returned into stores and ports."""

    def __init__(
        self, function: Function, signature: Signature, inputs: Sequence[Input], values: Mapping[str, Any]
    ) -> None:
        self._function = function
        self._signature = signature
        self._float = scalar_dtype([tensor.dtype for tensor in inputs])
        self._updated = {tensor: values[tensor.name] for tensor in inputs if isinstance(values[tensor.name], InOut)}

    def collect(self, result: object) -> tuple[tuple[Store, ...], tuple[str, ...]]:
        stores = []
        for tensor, value in self._updated.items():
            if not value._assigned:
                raise self._mistake(
                    f"{tensor.name} is an ow.InOut, but nothing is assigned to it.",
                    f"Write {tensor.name}[...] = value; a plain `=` only renames.",
                )
            stores.append(Store(tensor.name, value._node, tensor.dtype, tensor.shape, True))
        results = nesting.leaves(result)
        if not results and not stores:
            raise self._mistake("it returns nothing and updates nothing.", "Return a tensor, or update an ow.InOut.")
        for value in results:
            if not isinstance(value, Tensor):
                raise self._mistake(f"it returns {brief(value)}.", "Return a tensor or a tuple of tensors.")

        in_place = {id(value): tensor.name for tensor, value in self._updated.items()}
        new = [lift(value) for value in results if id(value) not in in_place]
        names = self._names(new)
        for name, value in zip(names, new, strict=True):
            stores.append(Store(name, value._node, self._stored_dtype(value), value._node.shape, False))
        unused = iter(names)
        return tuple(stores), tuple(in_place.get(id(value)) or next(unused) for value in results)

    def _stored_dtype(self, value: Tensor) -> DType:
        """A float that came from Python's numbers alone is stored as the inputs are."""
        return self._float if value._value.weak and value.dtype in dtypes.FLOATS else value.dtype

    def _names(self, new: Sequence[Tensor]) -> Sequence[str]:
        chosen = self._signature.outputs
        if len(new) > MAX_OUTPUTS or (chosen and len(chosen) != len(new)):
            raise self._mistake(
                f"it returns {len(new)} new tensors.", f"Return {len(chosen) or f'at most {MAX_OUTPUTS}'}."
            )
        taken = {"out", *self._signature.parameters}
        variables = [current().origins[value._node].variable or "out" for value in new]
        if len(new) > 1 and len(set(variables) - taken) == len(new):
            return chosen or variables
        numbered = (f"y{k}" for k in range(len(taken) + len(new)))
        letters = ("y", "z") if len(new) == 1 else ()
        free = [name for name in (*letters, *numbered) if name not in taken]
        return chosen or free[: len(new)]

    def _mistake(self, problem: str, fix: str) -> TraceError:
        return mistake(problem, fix, definition_of(self._function))
