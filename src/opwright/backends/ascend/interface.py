"""An operator as CANN sees it: its op type, tensors, attributes and dtype combinations, and the trace for each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from opwright import dtypes
from opwright.backends.ascend import aclnn_forms, cpp
from opwright.backends.ascend.lowering import doubles
from opwright.backends.ascend.lowering.doubles import on_chip
from opwright.backends.ascend.prototype import Prototype
from opwright.backends.ascend.settings import TAKEN, Setting, as_carried, typed_default
from opwright.backends.ascend.traces import Trace, Wanted, open_attributes, serves
from opwright.chips.data_types import parse_stored, traced_as
from opwright.dtypes import DType
from opwright.errors import ArgumentError, EmitError, RanksNeededError, TraceError, brief, listing
from opwright.ir import sizes
from opwright.ir.lengths import lengths_in
from opwright.ir.program import Program, Source
from opwright.ir.signature import MOST_TRACES, REQUIRED, AttributeValue, Role, scalar_dtype
from opwright.ir.symbols import Shape, count_name, inputs_in

_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9]){0,63}_?")

Row: TypeAlias = Mapping[str, DType]  # by `Tensor.source`


@dataclass(frozen=True)
class Tensor:
    name: str
    source: str  # its name in the program
    role: Role
    is_optional: bool = False
    is_list: bool = False

    @property
    def variable(self) -> str:
        name = cpp.camel(self.name)
        return f"{name}Tensor" if name in TAKEN else name


class Interface:
    """`rows` are the kernel's combinations of dtypes. An aclnn layer serves `double_rows` by making their casts.

    `left_out` says why each other combination with float64 that the operator lists is not served.
    """

    def __init__(
        self, source: Source, prototype: Prototype, fixed: Mapping[str, AttributeValue], calls: Sequence[Wanted] = ()
    ) -> None:
        """It serves the `calls`, or else every value of the attributes that are not `fixed`."""
        self.source, self.signature, self.is_complete = source, source.signature, not calls
        self._trace = source.open_trace or source.trace
        self._programs: dict[object, Program] = {}
        self._output_names: list[str] = []
        self.op_type = _checked("op_type", prototype.op_type or self.signature.op_type)
        self.name = cpp.snake(self.op_type)
        ports = {port.name: port for port in self.signature.ports}
        pairs = _paired("inputs", prototype.inputs, list(ports)).items()
        self.inputs = [
            Tensor(name, own, ports[own].role, ports[own].is_optional, ports[own].is_list) for name, own in pairs
        ]
        never = {t.source for t in self.inputs if calls and all((t.source, None) in call.statics for call in calls)}
        if required := [
            name for name in prototype.optional if name not in {t.name for t in self.inputs if t.is_optional}
        ]:
            raise ArgumentError(
                f"the prototype has {required[0]} as optional. Give it the default None, or require it."
            )
        if prototype.lists is not None and {*prototype.lists} != (own := {t.name for t in self.inputs if t.is_list}):
            raise ArgumentError(
                f"the prototype's lists of tensors are {listing(list(prototype.lists), 'and') or 'none'}, but the "
                f"operator's are {listing(sorted(own), 'and') or 'none'}. Make them agree."
            )
        candidates = [Trace(call.statics, call) for call in calls] or self._listed_traces(prototype, fixed)
        listed = self._given_rows(prototype, calls)
        refusals = [self._refusal(inputs, candidates) for inputs, _ in listed]
        given = [row for row, refusal in zip(listed, refusals, strict=True) if not refusal]
        self.left_out = list(filter(None, refusals))
        if self.left_out and (prototype.dtypes is not None or not given):
            raise EmitError(self.left_out[0])
        served = self._served([inputs for inputs, _ in given], candidates)
        programs = [self.program(row, trace) for trace, own in served.items() for row in own]
        self.attributes = self._attributes(prototype, fixed, served)
        self.inputs = [tensor for tensor in self.inputs if tensor.source not in never or prototype.inputs is not None]
        self.outputs = self._outputs(prototype, programs)
        self._check_names()
        rows = [
            self._completed(inputs, outputs, [trace for trace, own in served.items() if inputs in own])
            for inputs, outputs in given
            if any(inputs in own for own in served.values())
        ]
        rows = [{tensor.source: _dtype_of(tensor, row, rows) for tensor in self.tensors} for row in rows]
        self.double_rows = _distinct([row for row in rows if dtypes.float64 in row.values()])
        if self.double_rows and any(tensor.is_optional for tensor in self.inputs):
            raise EmitError("float64 is not served together with optional inputs. Leave float64 out.")
        self.rows = _distinct([{name: on_chip(dtype) for name, dtype in row.items()} for row in rows])
        if len({tuple(row[t.source] for t in self.inputs) for row in self.rows}) < len(self.rows):
            raise ArgumentError("dtypes: two combinations differ only in their outputs. Keep one of them.")
        self.traces = [replace(trace, modes=self._modes(own)) for trace, own in served.items()]
        counted = {store.name for p in programs for store in p.stores if _depends_on_data(store.shape, p)}
        self.computed = [tensor for tensor in self.outputs if tensor.source in counted]  # the kernel finds their shapes
        if self.has_float8 and any(program.ranks is not None for program in programs):
            raise EmitError("float8 is served only where the formula does not depend on ranks. Leave it out.")
        self.forms = aclnn_forms.checked(prototype.aclnn, self.tensors, self.outputs, self.rows, programs)
        if self.has_layer and (lists := [setting.name for setting in self.attributes if setting.is_list]):
            raise EmitError(
                f"its own aclnn layer cannot pass on the list {lists[0]}. Return what it updates, and ask for no "
                "float64 and no further aclnn form."
            )
        if self.has_lists:
            self._check_lists()

    def _check_lists(self) -> None:
        if self.unreturned:
            raise EmitError(f"it updates {self.unreturned[0].name}, and returns other lists. Return that one too.")
        if self.has_layer:
            raise EmitError("an operator on lists can have no float64 and no further aclnn form. Leave those out.")
        if unusual := [tensor.name for tensor in self.outputs if tensor.is_optional or tensor in self.computed]:
            raise EmitError(
                f"its list {unusual[0]} is optional, or has lengths that depend on the data. Emit it for one tensor."
            )

    @property
    def tensors(self) -> list[Tensor]:
        """The inputs, and the outputs that are not inputs too."""
        return list(dict.fromkeys([*self.inputs, *self.outputs]))

    @property
    def has_float8(self) -> bool:
        return any(traced_as(dtype) != dtype for row in self.rows for dtype in row.values())

    @property
    def has_lists(self) -> bool:
        """If so, every output is a list too, and the programs are those of one member."""
        return any(tensor.is_list for tensor in self.inputs)

    @property
    def unreturned(self) -> list[Tensor]:
        """The inputs that are updated in place and are no outputs. CANN cannot tell that they are written."""
        return [tensor for tensor in self.inputs if tensor.role is Role.IN_OUT and tensor not in self.outputs]

    @property
    def has_layer(self) -> bool:
        """Whether it needs an aclnn layer of its own, in place of the one that CANN's build generates."""
        return bool(self.double_rows or self.unreturned or self.forms)

    def row_for(self, types: Row) -> Row | None:
        """The kernel's combination for tensors of these dtypes."""
        for row in (*self.rows, *self.double_rows):
            if types.items() <= row.items():
                return {name: on_chip(dtype) for name, dtype in row.items()}
        return None

    def rows_of(self, trace: Trace) -> list[Row]:
        return [self.rows[mode] for mode in trace.modes]

    def program(self, row: Row, trace: Trace) -> Program:
        """Its new outputs have the names that they have in the trace with the most."""
        types = tuple(traced_as(row[port.name]) for port in self.signature.present(trace.statics))
        if (key := (types, repr(trace.statics), trace.example)) not in self._programs:
            self._programs[key] = doubles.for_chip(self._trace(types, trace.statics, trace.example))
        program = self._programs[key]
        names = dict(zip(_new_outputs(program), self._output_names, strict=False))
        if any(old != new for old, new in names.items()):
            stores = tuple(replace(store, name=names.get(store.name, store.name)) for store in program.stores)
            returns = tuple(names.get(name, name) for name in program.returns)
            program = self._programs[key] = replace(program, stores=stores, returns=returns)
        return program

    def trace_of(self, call: Wanted) -> Trace | None:
        """The one that serves it."""
        row = self.row_for(call.types)
        for trace in self.traces:
            if row in self.rows_of(trace) and serves(
                self.program(row, trace), trace.statics, call.statics, call.example
            ):
                return trace
        return None

    def _listed_traces(self, prototype: Prototype, fixed: Mapping[str, AttributeValue]) -> list[Trace]:
        values: dict[str, Sequence[Any]] = {}
        for own, default in self._defaults(prototype).items():
            attribute = next(a for a in self.signature.attributes if a.name == own)
            if attribute.static:
                values[own] = (fixed[own],) if own in fixed else attribute.listed(default)
        return [Trace(statics) for statics in self.signature.traces_to_emit(values)]

    def _served(self, rows: Sequence[Row], candidates: Sequence[Trace]) -> dict[Trace, list[Row]]:
        """A call's trace is made for the other dtypes too, as far as the function takes them."""
        served: dict[Trace, list[Row]] = {}
        for trace in candidates:
            call = trace.wanted
            own = [row for row in rows if not call or call.types.items() <= row.items()]
            earlier = ((other, row) for other in served for row in own[:1] if call and row in served[other])
            if call and any(serves(self.program(r, t), t.statics, call.statics, call.example) for t, r in earlier):
                continue
            if len(served) == MOST_TRACES:
                raise EmitError(f"the calls need more than {MOST_TRACES} kernels, which is the limit. Give fewer.")
            if found := [row for row in rows if self._traces(row, trace, is_needed=row in own)]:
                served[trace] = found
        if not served:
            raise EmitError("none of its combinations of dtypes serves the calls. Give those of the calls.")
        return served

    def _traces(self, row: Row, trace: Trace, *, is_needed: bool) -> bool:
        try:
            self.program(row, trace)
        except RanksNeededError as error:
            raise EmitError(f"{error}\nSay which calls to serve, with --cases or --call.") from None
        except (TraceError, EmitError):
            if is_needed:
                raise
            return False
        return True

    def _modes(self, rows: Sequence[Row]) -> tuple[int, ...]:
        served = [self.row_for({tensor.source: row[tensor.source] for tensor in self.inputs}) for row in rows]
        return tuple(mode for mode, row in enumerate(self.rows) if row in served)

    def _refusal(self, inputs: Row, traces: Sequence[Trace]) -> str:
        row = [traced_as(inputs[port.name]) for port in self.signature.tensors]
        own = [t for t in traces if not t.wanted or t.wanted.types.items() <= inputs.items()] or traces[:1]
        reason = doubles.refusal(self.source, row, [(trace.statics, trace.example) for trace in own])
        return reason and f"for ({', '.join(dtype.name for dtype in row)}), {reason}"

    def _defaults(self, prototype: Prototype) -> dict[str, AttributeValue]:
        """By the operator's own names. Only a PyTorch function's attributes need their values to have a type."""
        declared = {attribute.name: attribute for attribute in self.signature.attributes}
        names, given = _paired("attributes", prototype.attributes, list(declared)), prototype.defaults or {}
        if unknown := [name for name in given if name not in names]:
            raise ArgumentError(f"defaults names {unknown[0]!r}. Name {listing(list(names)) or 'no attribute'}.")
        return {
            own: typed_default(name, declared[own], given[name])
            if name in given and declared[own].type is not object
            else declared[own].default
            for name, own in names.items()
        }

    def _attributes(
        self, prototype: Prototype, fixed: Mapping[str, AttributeValue], served: Mapping[Trace, Sequence[Row]]
    ) -> list[Setting]:
        declared, defaults = {a.name: a for a in self.signature.attributes}, self._defaults(prototype)
        free = {
            name for trace, rows in served.items() for row in rows for name in open_attributes(self.program(row, trace))
        }
        settings = []
        for name, own in _paired("attributes", prototype.attributes, list(declared)).items():
            values = list(
                {repr(value): value for trace in served for key, value in trace.statics if key == own}.values()
            )
            default = fixed[own] if own in fixed and defaults[own] is not REQUIRED else defaults[own]
            if attribute := as_carried(declared[own], values):
                is_default_carried = default is not None or attribute.type in (str, list)
                choices = () if own in free else tuple(values)
                settings.append(Setting(name, attribute, default if is_default_carried else REQUIRED, choices))
        return settings

    def _given_rows(self, prototype: Prototype, calls: Sequence[Wanted]) -> list[tuple[dict[str, DType], list[DType]]]:
        """The inputs' dtypes in each combination, and the outputs' if they are given."""
        signature = self.signature
        tensors = [port.name for port in signature.tensors]

        def with_scalars(types: Sequence[DType]) -> dict[str, DType]:
            return dict(zip(tensors, types, strict=True)) | {p.name: dtypes.float32 for p in signature.scalars}

        if prototype.dtypes is None and calls:
            return [(with_scalars([row[name] for name in tensors]), []) for row in _rows_of_calls(tensors, calls)]
        if prototype.dtypes is None:
            return [(with_scalars(row), []) for row in signature.off_cpu().dtypes]
        rows: list[tuple[dict[str, DType], list[DType]]] = []
        for entry in prototype.dtypes if isinstance(prototype.dtypes, list | tuple) and prototype.dtypes else [None]:
            several = isinstance(entry, list | tuple)
            spelt = entry if isinstance(entry, list | tuple) else [entry] * len(tensors)
            types = [dtype for dtype in map(parse_stored, spelt) if dtype is not None]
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

    def _outputs(self, prototype: Prototype, programs: Sequence[Program]) -> list[Tensor]:
        """Those that only some traces have are optional."""
        program, fewest = max(programs, key=lambda each: len(each.stores)), min(len(_new_outputs(p)) for p in programs)
        self._output_names = _new_outputs(program)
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
            outputs.append(
                updated.get(source)
                or Tensor(name, source, Role.TENSOR, source in self._output_names[fewest:], self.has_lists)
            )
        return outputs

    def _check_names(self) -> None:
        seen: dict[str, str] = {}
        both: list[Tensor | Setting] = [*self.tensors, *self.attributes]
        for part in both:
            if (key := part.variable.lower()) in seen:
                raise ArgumentError(f"{seen[key]} and {part.name} would have one name in C++. Rename one of them.")
            seen[key] = part.name

    def _completed(self, inputs: Row, outputs: Sequence[DType], traces: Sequence[Trace]) -> Row:
        """With the outputs' dtypes. Where the program gives a float, the prototype may ask for another."""
        row = dict(inputs)
        for store in (store for trace in traces for store in self.program(inputs, trace).stores):
            if traced_as(row.setdefault(store.name, store.dtype)) != store.dtype:
                raise EmitError("its outputs' dtypes change with its attributes. Emit one value of each.")
        if outputs and len(outputs) != len(self.outputs):
            raise ArgumentError(f"dtypes has {len(outputs)} for outputs, and there are {len(self.outputs)}. Mend that.")
        for tensor, dtype in zip(self.outputs, outputs, strict=False):
            have = row.get(tensor.source, dtype)
            if dtype != have and (tensor.role is Role.IN_OUT or not {traced_as(dtype), have} <= {*dtypes.FLOATS}):
                raise ArgumentError(f"dtypes makes {tensor.name} {dtype}, but the operator gives {have}. Mend either.")
            row[tensor.source] = dtype
        return row


def _new_outputs(program: Program) -> list[str]:
    return [store.name for store in program.stores if not store.in_place]


def _depends_on_data(shape: Shape, program: Program) -> bool:
    keys = (key for length in lengths_in(program).of(shape) for key in sizes.keys_in(length)) if program.counts else ()
    return any(count_name(place) in inputs_in(key.of) for key in keys for place in range(len(program.counts)))


def _dtype_of(tensor: Tensor, row: Row, rows: Sequence[Row]) -> DType:
    """An output that no call with these dtypes has gets its dtype from another combination."""
    return next(each[tensor.source] for each in (row, *rows) if tensor.source in each)


def _rows_of_calls(tensors: Sequence[str], calls: Sequence[Wanted]) -> list[Row]:
    """An input that a call leaves out takes its dtype from the call that is most like it."""
    rows: list[Row] = []
    for call in sorted(calls, key=lambda each: -len(each.types)):
        if not any(call.types.items() <= row.items() for row in rows):
            row = dict.fromkeys(tensors, scalar_dtype(list(call.types.values())))
            for other in sorted(calls, key=lambda each: len(each.types.items() & call.types.items())):
                row |= other.types
            rows.append(row | dict(call.types))
    return rows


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
    spelt = {name.replace(".", "_"): name for name in own}  # a list's member NAME.0 is NAME_0
    if len(spelt) < len(own):
        raise ArgumentError(f"two of the {what} {listing(list(own), 'and')} would have one name in CANN. Rename one.")
    names = [
        _checked(what, name) for name in (spelt if given is None else [given] if isinstance(given, str) else given)
    ]
    if isinstance(given, Mapping):
        pairs = dict(given)
    else:
        alike = {name.lower(): whole for name, whole in spelt.items()} | spelt
        matched = {name: alike.get(name) or alike.get(name.lower()) for name in names}
        rest = (name for name in own if name not in matched.values())
        pairs = {name: match or next(rest, "") for name, match in matched.items()}
    if len(names) != len(own) or set(pairs.values()) != set(own):
        raise ArgumentError(
            f"{what} is {brief(given)}, but the operator has {listing(list(own), 'and') or 'none'}. Name each once."
        )
    return pairs
