"""An operator as CANN sees it: its op type, tensors, attributes and dtype combinations, and the trace for each."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.lowering import doubles
from opwright.backends.ascend.lowering.doubles import on_chip
from opwright.backends.ascend.lowering.integer_reductions import limited
from opwright.backends.ascend.prototype import Prototype
from opwright.dtypes import DType
from opwright.errors import ArgumentError, EmitError, brief, listing
from opwright.ir.program import Program, Source
from opwright.ir.signature import REQUIRED, Attribute, AttributeValue, Role, Statics

_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9]){0,63}_?")
_OWN_NAMES = "context dtypeMode executor pipe scalars stream tiling tilingData user variant workspace workspaceSize"
_TAKEN = cpp.RESERVED | frozenset(_OWN_NAMES.split())  # by the code around a tensor's or an attribute's variable
_TRUTH = {"true": True, "false": False}

Row: TypeAlias = Mapping[str, DType]  # by `Tensor.source`


@dataclass(frozen=True)
class Tensor:
    name: str
    source: str  # its name in the program
    role: Role
    is_optional: bool = False

    @property
    def variable(self) -> str:
        name = cpp.camel(self.name)
        return f"{name}Tensor" if name in _TAKEN else name


@dataclass(frozen=True)
class Setting:
    """An attribute. For one that selects a trace, `choices` are the values that have a kernel."""

    name: str
    declared: Attribute
    default: AttributeValue
    choices: tuple[AttributeValue, ...]

    @property
    def variable(self) -> str:
        name = cpp.camel(self.name)
        return f"{name}Attr" if name in _TAKEN else name

    @property
    def is_required(self) -> bool:
        return self.default is REQUIRED

    @property
    def declares_default(self) -> bool:
        """Whether the `OpDef` has the default. CANN's build pastes that into C++, Python and an INI file as it prints.

        It prints a float with six digits, and a string without escapes.
        """
        match self.default:
            case float() as number:
                single = dtypes.convert(number, dtypes.float32)
                is_negative_zero = single == 0 and math.copysign(1, single) < 0  # its "-0" is an integer
                printed = dtypes.convert(float(f"{single:.6g}"), dtypes.float32)
                return math.isfinite(single) and bool(printed == single) and not is_negative_zero
            case str() as text:
                return text.isprintable() and text == text.strip() and not re.search(r'["\\=]', text)
            case int() as number:
                return number > -(2**63)  # whose digits alone overflow
        return False

    @property
    def usual_axis(self) -> AttributeValue:
        return -1 if self.is_required else self.default


class Interface:
    """`rows` are the kernel's combinations of dtypes. An aclnn layer serves `double_rows` by making their casts.

    `left_out` says why each other combination with float64 that the operator lists is not served.
    """

    def __init__(self, source: Source, prototype: Prototype, fixed: Mapping[str, AttributeValue | None]) -> None:
        """For an optional input, `fixed` may have None if it is always left out, or True if it never is."""
        self.source, self.signature = source, source.signature
        self.op_type = _checked("op_type", prototype.op_type or self.signature.op_type)
        self.name = cpp.snake(self.op_type)
        ports = {port.name: port for port in self.signature.ports}
        pairs = _paired("inputs", prototype.inputs, list(ports)).items()
        self.inputs = [Tensor(name, own, ports[own].role, ports[own].is_optional) for name, own in pairs]
        if required := [
            name for name in prototype.optional if name not in {t.name for t in self.inputs if t.is_optional}
        ]:
            raise ArgumentError(
                f"the prototype has {required[0]} as optional. Give it the default None, or require it."
            )
        self.attributes = self._attributes(prototype, {n: value for n, value in fixed.items() if value is not None})
        chosen: dict[str, Any] = {s.declared.name: s.choices or (s.usual_axis,) for s in self.attributes}
        self.traces = self.signature.traces_to_emit({name: [value] for name, value in fixed.items()} | chosen)

        listed = self._given_rows(prototype)
        refusals = [self._refusal(inputs) for inputs, _ in listed]
        given = [row for row, refusal in zip(listed, refusals, strict=True) if not refusal]
        self.left_out = list(filter(None, refusals))
        if self.left_out and (prototype.dtypes is not None or not given):
            raise EmitError(self.left_out[0])
        first = self.program(given[0][0], self.traces[0])
        self.outputs = self._outputs(prototype, first)
        self._check_names()
        rows = [self._completed(inputs, outputs) for inputs, outputs in given]
        self.double_rows = _distinct([row for row in rows if dtypes.float64 in row.values()])
        if self.double_rows and any(tensor.is_optional for tensor in self.inputs):
            raise EmitError("float64 is not served together with optional inputs. Leave float64 out.")
        self.rows = _distinct([{name: on_chip(dtype) for name, dtype in row.items()} for row in rows])
        if len({tuple(row[t.source] for t in self.inputs) for row in self.rows}) < len(self.rows):
            raise ArgumentError("dtypes: two combinations differ only in their outputs. Keep one of them.")

    @property
    def tensors(self) -> list[Tensor]:
        """The inputs, and the outputs that are not inputs too."""
        return list(dict.fromkeys([*self.inputs, *self.outputs]))

    @property
    def unreturned(self) -> list[Tensor]:
        """The inputs that are updated in place and are no outputs. CANN cannot tell that they are written."""
        return [tensor for tensor in self.inputs if tensor.role is Role.IN_OUT and tensor not in self.outputs]

    @property
    def has_layer(self) -> bool:
        """Whether it needs an aclnn layer of its own, in place of the one that CANN's build generates."""
        return bool(self.double_rows or self.unreturned)

    def row_for(self, types: Row) -> Row | None:
        """The kernel's combination for tensors of these dtypes."""
        for row in (*self.rows, *self.double_rows):
            if types.items() <= row.items():
                return {name: on_chip(dtype) for name, dtype in row.items()}
        return None

    def program(self, row: Row, statics: Statics) -> Program:
        program = self.source.trace(tuple(row[port.name] for port in self.signature.present(statics)), statics)
        if unsigned := [node.dtype for node in (*program.inputs, *program.nodes) if node.dtype in dtypes.WIDE_UNSIGNED]:
            raise EmitError(f"it uses {unsigned[0]}, on which the chips have little arithmetic. Use int32 or int64.")
        return limited(doubles.for_chip(program))

    def trace_for(self, statics: Statics) -> Statics:
        """The one that would serve these, since the host reads an axis for itself."""
        axes = {s.declared.name: s.usual_axis for s in self.attributes if s.declared.is_axis}
        return tuple((name, axes.get(name, value)) for name, value in statics)

    def _refusal(self, inputs: Row) -> str:
        row = [inputs[port.name] for port in self.signature.tensors]
        reason = doubles.refusal(self.source, row, self.traces)
        return reason and f"for ({', '.join(dtype.name for dtype in row)}), {reason}"

    def _attributes(self, prototype: Prototype, fixed: Mapping[str, AttributeValue]) -> list[Setting]:
        declared = {attribute.name: attribute for attribute in self.signature.attributes}
        names, defaults = _paired("attributes", prototype.attributes, list(declared)), prototype.defaults or {}
        if unknown := [name for name in defaults if name not in names]:
            raise ArgumentError(f"defaults names {unknown[0]!r}. Name {listing(list(names)) or 'no attribute'}.")
        settings = []
        for name, own in names.items():
            attribute = declared[own]
            default = _typed(name, attribute, defaults[name]) if name in defaults else attribute.default
            if own in fixed and default is not REQUIRED:
                default = fixed[own]
            choices: tuple[AttributeValue, ...] = ()
            if attribute.static and not attribute.is_axis:
                choices = (fixed[own],) if own in fixed else attribute.listed(default)
            settings.append(Setting(name, attribute, default, choices))
        return settings

    def _given_rows(self, prototype: Prototype) -> list[tuple[dict[str, DType], list[DType]]]:
        """The inputs' dtypes in each combination, and the outputs' if they are given."""
        signature = self.signature
        tensors = [port.name for port in signature.tensors]

        def with_scalars(types: Sequence[DType]) -> dict[str, DType]:
            return dict(zip(tensors, types, strict=True)) | {p.name: dtypes.float32 for p in signature.scalars}

        if prototype.dtypes is None:
            return [(with_scalars(row), []) for row in signature.off_cpu().dtypes]
        rows: list[tuple[dict[str, DType], list[DType]]] = []
        for entry in prototype.dtypes if isinstance(prototype.dtypes, list | tuple) and prototype.dtypes else [None]:
            several = isinstance(entry, list | tuple)
            spelt = entry if isinstance(entry, list | tuple) else [entry] * len(tensors)
            types = [dtype for dtype in map(dtypes.parse, spelt) if dtype is not None]
            if len(types) < max(len(spelt), len(self.inputs) * several):
                raise ArgumentError(
                    f"dtypes holds {brief(entry)}. Give a list, in which each entry is a dtype or has one for each of "
                    f"{listing([t.name for t in self.inputs], 'and')}. Use {listing([d.name for d in dtypes.ALL])}."
                )
            inputs = dict(zip([t.source for t in self.inputs], types, strict=False)) if several else with_scalars(types)
            for name in (port.name for port in signature.scalars):
                if inputs[name] not in (dtypes.float32, *dtypes.HALVES):
                    raise ArgumentError(
                        f"dtypes makes the scalar {name} {inputs[name]}. Give it float32, float16 or bfloat16."
                    )
            rows.append((inputs, types[len(inputs) :]))
        return rows

    def _outputs(self, prototype: Prototype, program: Program) -> list[Tensor]:
        updated = {tensor.source: tensor for tensor in self.inputs if tensor.role is Role.IN_OUT}
        own = [updated[name].name if name in updated else name for name in dict.fromkeys(program.returns or updated)]
        sources = dict(zip(own, dict.fromkeys(program.returns or updated), strict=True))
        outputs = []
        for name, known_as in _paired("outputs", prototype.outputs, own).items():
            if (source := sources[known_as]) in updated and name != known_as:
                raise ArgumentError(
                    f"outputs: {known_as} is updated in place, which CANN knows by its output having the same name. "
                    f"Rename {name} to {known_as}."
                )
            outputs.append(updated.get(source) or Tensor(name, source, Role.TENSOR))
        return outputs

    def _check_names(self) -> None:
        seen: dict[str, str] = {}
        both: list[Tensor | Setting] = [*self.tensors, *self.attributes]
        for part in both:
            if (key := part.variable.lower()) in seen:
                raise ArgumentError(f"{seen[key]} and {part.name} would have one name in C++. Rename one of them.")
            seen[key] = part.name

    def _completed(self, inputs: Row, outputs: Sequence[DType]) -> Row:
        """With the outputs' dtypes. Where the program gives a float, the prototype may ask for another."""
        row = dict(inputs)
        for statics in self.traces:
            program = self.program(inputs, statics)
            for store in program.stores:
                same = row.setdefault(store.name, store.dtype) == store.dtype
                if not same or {s.name for s in program.stores if not s.in_place} != {
                    t.source for t in self.outputs if t.role is not Role.IN_OUT
                }:
                    raise EmitError("its outputs change with its attributes or dtypes. Emit one value of each.")
        if outputs and len(outputs) != len(self.outputs):
            raise ArgumentError(f"dtypes has {len(outputs)} for outputs, and there are {len(self.outputs)}. Mend that.")
        for tensor, dtype in zip(self.outputs, outputs, strict=False):
            have = row[tensor.source]
            if dtype != have and (tensor.role is Role.IN_OUT or not {dtype, have} <= {*dtypes.FLOATS}):
                raise ArgumentError(f"dtypes makes {tensor.name} {dtype}, but the operator gives {have}. Mend either.")
            row[tensor.source] = dtype
        return row


def _distinct(rows: Sequence[Row]) -> list[Row]:
    return [row for place, row in enumerate(rows) if row not in rows[:place]]


def _checked(what: str, name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name) or (what == "op_type" and not name[0].isupper()):
        raise ArgumentError(
            f"{what}: {brief(name)} cannot be a name in CANN. Give one of up to 64 ASCII letters, digits and single "
            f"underscores, that begins with a{' capital' * (what == 'op_type')} letter."
        )
    return name


def _paired(what: str, given: Sequence[str] | Mapping[str, str] | None, own: Sequence[str]) -> dict[str, str]:
    """From each name in the prototype's order to the operator's own."""
    names = [_checked(what, name) for name in (own if given is None else [given] if isinstance(given, str) else given)]
    if isinstance(given, Mapping):
        pairs = dict(given)
    else:
        alike = {name.lower(): name for name in own} | {name: name for name in own}
        matched = {name: alike.get(name) or alike.get(name.lower()) for name in names}
        rest = (name for name in own if name not in matched.values())
        pairs = {name: match or next(rest, "") for name, match in matched.items()}
    if len(names) != len(own) or set(pairs.values()) != set(own):
        raise ArgumentError(
            f"{what} is {brief(given)}, but the operator has {listing(list(own), 'and') or 'none'}. Name each once."
        )
    return pairs


def _typed(name: str, attribute: Attribute, value: Any) -> AttributeValue:
    """msopgen's files often have a default as text."""
    if value is None:
        return REQUIRED
    kind, typed = attribute.type, value
    if kind is bool:
        typed = _TRUTH.get(str(value).lower(), value)
    elif kind is not str and (isinstance(value, str) or (kind is float and type(value) is int)):
        with contextlib.suppress(ValueError, OverflowError):
            typed = kind(value)
    if type(typed) is not kind or (attribute.choices and typed not in attribute.choices):
        wanted = listing([repr(choice) for choice in attribute.choices]) or f"a {kind.__name__}"
        raise ArgumentError(f"the default of {name} is {brief(value)}. Give {wanted}.")
    return typed
