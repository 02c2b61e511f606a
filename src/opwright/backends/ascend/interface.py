"""An operator as CANN sees it: its op type, tensors, attributes and dtype combinations, and the trace for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from opwright import dtypes
from opwright.backends.ascend import aclnn_forms, cpp
from opwright.backends.ascend.attributes import TAKEN, OpAttribute, as_carried, typed_default
from opwright.backends.ascend.lowering import doubles
from opwright.backends.ascend.lowering.doubles import on_chip
from opwright.backends.ascend.prototype import Prototype
from opwright.backends.ascend.prototype_names import checked_name, paired_names
from opwright.backends.ascend.traces import CallSpec, Trace, open_attributes, serves
from opwright.chips.data_types import parse_stored, traced_as
from opwright.dtypes import DType
from opwright.errors import ArgumentError, EmitError, RanksNeededError, TraceError, brief, listing
from opwright.ir import sizes
from opwright.ir.lengths import lengths_in
from opwright.ir.program import Program, Source
from opwright.ir.signature import MOST_TRACES, REQUIRED, AttributeValue, Role, scalar_dtype
from opwright.ir.symbols import Shape, count_name, inputs_in

Row: TypeAlias = Mapping[str, DType]  # one combination of dtypes, by `Tensor.source`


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
    """What CANN is told about an operator, and the program behind each of its traces.

    `rows` are the kernel's combinations of dtypes. The aclnn layer serves `double_rows` by casting their float64.
    `left_out` says why each other combination with float64 that the operator lists is not served.
    `computed` are the outputs whose shapes the kernel finds.
    """

    def __init__(
        self, source: Source, prototype: Prototype, fixed: Mapping[str, AttributeValue], calls: Sequence[CallSpec] = ()
    ) -> None:
        """Serves the `calls`. With no calls, it serves every value of the attributes that are not `fixed`."""
        self.source = source
        self.signature = source.signature
        self.is_complete = not calls
        self._trace = source.open_trace or source.trace
        self._programs: dict[object, Program] = {}
        self._output_names: list[str] = []
        self.op_type = checked_name("op_type", prototype.op_type or self.signature.op_type)
        self.name = cpp.snake(self.op_type)
        self.inputs = self._inputs(prototype)

        candidates = [Trace(call.statics, call) for call in calls] or self._listed_traces(prototype, fixed)
        listed = self._given_rows(prototype, calls)
        refusals = [self._float64_refusal(inputs, candidates) for inputs, _ in listed]
        given = [row for row, refusal in zip(listed, refusals, strict=True) if not refusal]
        self.left_out = list(filter(None, refusals))
        if self.left_out and (prototype.dtypes is not None or not given):
            raise EmitError(self.left_out[0])
        served = self._served([inputs for inputs, _ in given], candidates)
        programs = [self.program(row, trace) for trace, own in served.items() for row in own]

        self.attributes = self._attributes(prototype, fixed, served)
        if calls and prototype.inputs is None:  # an input that every call leaves out is dropped
            self.inputs = [t for t in self.inputs if any((t.source, None) not in call.statics for call in calls)]
        self.outputs = self._outputs(prototype, programs)
        self._check_names()

        rows = self._rows_with_outputs(given, served)
        self.double_rows = _distinct([row for row in rows if dtypes.float64 in row.values()])
        if self.double_rows and self.has_optional_inputs:
            raise EmitError("float64 is not served together with optional inputs. Leave float64 out.")
        self.rows = _distinct([_row_on_chip(row) for row in rows])
        if len({tuple(row[t.source] for t in self.inputs) for row in self.rows}) < len(self.rows):
            raise ArgumentError("dtypes: two combinations differ only in their outputs. Keep one of them.")
        self.traces = [replace(trace, modes=self._modes(own)) for trace, own in served.items()]

        counted = {store.name for p in programs for store in p.stores if _depends_on_data(store.shape, p)}
        self.computed = [tensor for tensor in self.outputs if tensor.source in counted]
        if self.has_float8 and any(program.ranks is not None for program in programs):
            raise EmitError("float8 is served only where the formula does not depend on ranks. Leave it out.")
        self.forms = aclnn_forms.checked(prototype.aclnn, self.tensors, self.outputs, self.rows, programs)
        if self.has_layer and (lists := [attr.name for attr in self.attributes if attr.is_list]):
            raise EmitError(
                f"its own aclnn layer cannot pass on the list {lists[0]}. Return what it updates, and ask for no "
                "float64 and no further aclnn form."
            )
        if self.has_lists:
            self._check_lists()

    def _inputs(self, prototype: Prototype) -> list[Tensor]:
        ports = {port.name: port for port in self.signature.ports}
        inputs = [
            Tensor(name, own, ports[own].role, ports[own].is_optional, ports[own].is_list)
            for name, own in paired_names("inputs", prototype.inputs, list(ports)).items()
        ]
        optional = {tensor.name for tensor in inputs if tensor.is_optional}
        for name in prototype.optional:
            if name not in optional:
                raise ArgumentError(f"the prototype has {name} as optional. Give it the default None, or require it.")
        lists = {tensor.name for tensor in inputs if tensor.is_list}
        if prototype.lists is not None and set(prototype.lists) != lists:
            raise ArgumentError(
                f"the prototype's lists of tensors are {listing(list(prototype.lists), 'and') or 'none'}, but the "
                f"operator's are {listing(sorted(lists), 'and') or 'none'}. Make them agree."
            )
        return inputs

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
    def parameters(self) -> list[Tensor | OpAttribute]:
        return [*self.tensors, *self.attributes]

    @property
    def scalar_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor.role is Role.SCALAR]

    @property
    def updated(self) -> list[Tensor]:
        """The inputs that are updated in place."""
        return [tensor for tensor in self.inputs if tensor.role is Role.IN_OUT]

    @property
    def results(self) -> list[Tensor]:
        """The outputs that are not inputs too."""
        return [tensor for tensor in self.outputs if tensor.role is not Role.IN_OUT]

    @property
    def has_optional_inputs(self) -> bool:
        return any(tensor.is_optional for tensor in self.inputs)

    @property
    def has_float8(self) -> bool:
        return any(traced_as(dtype) != dtype for row in self.rows for dtype in row.values())

    @property
    def has_lists(self) -> bool:
        """Whether an input is a list. Every output is then a list too, and the programs are those of one member."""
        return any(tensor.is_list for tensor in self.inputs)

    @property
    def unreturned(self) -> list[Tensor]:
        """The inputs that are updated in place and are no outputs. CANN cannot tell that they are written."""
        return [tensor for tensor in self.updated if tensor not in self.outputs]

    @property
    def has_layer(self) -> bool:
        """Whether it needs an aclnn layer of its own, in place of the one that CANN's build generates."""
        return bool(self.double_rows or self.unreturned or self.forms)

    def row_for(self, types: Row) -> Row | None:
        """The kernel's combination for tensors of these dtypes."""
        for row in (*self.rows, *self.double_rows):
            if types.items() <= row.items():
                return _row_on_chip(row)
        return None

    def rows_of(self, trace: Trace) -> list[Row]:
        return [self.rows[mode] for mode in trace.modes]

    def program(self, row: Row, trace: Trace) -> Program:
        """The trace's program for these dtypes. Its results are named as in the trace that has the most results."""
        types = tuple(traced_as(row[port.name]) for port in self.signature.present(trace.statics))
        key = types, repr(trace.statics), trace.example
        if key not in self._programs:
            self._programs[key] = doubles.for_chip(self._trace(types, trace.statics, trace.example))
        program = self._programs[key]
        names = dict(zip(_new_outputs(program), self._output_names, strict=False))
        if any(old != new for old, new in names.items()):
            stores = tuple(replace(store, name=names.get(store.name, store.name)) for store in program.stores)
            returns = tuple(names.get(name, name) for name in program.returns)
            program = self._programs[key] = replace(program, stores=stores, returns=returns)
        return program

    def first_program(self, trace: Trace) -> Program:
        """The trace's program for the first combination of dtypes that it serves."""
        return self.program(self.rows_of(trace)[0], trace)

    def trace_of(self, call: CallSpec) -> Trace | None:
        """The trace that serves `call`, if one does."""
        row = self.row_for(call.types)
        return next(
            (trace for trace in self.traces if row in self.rows_of(trace) and self._serves(row, trace, call)), None
        )

    def _serves(self, row: Row, trace: Trace, call: CallSpec) -> bool:
        return serves(self.program(row, trace), trace.statics, call.statics, call.example)

    def _listed_traces(self, prototype: Prototype, fixed: Mapping[str, AttributeValue]) -> list[Trace]:
        values: dict[str, Sequence[Any]] = {}
        for own, default in self._defaults(prototype).items():
            attribute = next(a for a in self.signature.attributes if a.name == own)
            if attribute.static:
                values[own] = (fixed[own],) if own in fixed else attribute.listed(default)
        return [Trace(statics) for statics in self.signature.traces_to_emit(values)]

    def _served(self, rows: Sequence[Row], candidates: Sequence[Trace]) -> dict[Trace, list[Row]]:
        """Each trace that is needed, with its rows. A call's trace is made for all rows that the function takes."""
        served: dict[Trace, list[Row]] = {}
        for trace in candidates:
            call = trace.call
            own = [row for row in rows if not call or call.types.items() <= row.items()]
            if call and own and any(own[0] in served[other] and self._serves(own[0], other, call) for other in served):
                continue
            if len(served) == MOST_TRACES:
                raise EmitError(f"the calls need more than {MOST_TRACES} kernels, which is the limit. Give fewer.")
            if found := [row for row in rows if self._can_trace(row, trace, is_needed=row in own)]:
                served[trace] = found
        if not served:
            raise EmitError("none of its combinations of dtypes serves the calls. Give those of the calls.")
        return served

    def _can_trace(self, row: Row, trace: Trace, *, is_needed: bool) -> bool:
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

    def _float64_refusal(self, inputs: Row, traces: Sequence[Trace]) -> str:
        row = [traced_as(inputs[port.name]) for port in self.signature.tensors]
        own = [t for t in traces if not t.call or t.call.types.items() <= inputs.items()] or traces[:1]
        reason = doubles.refusal(self.source, row, [(trace.statics, trace.example) for trace in own])
        return reason and f"for ({', '.join(dtype.name for dtype in row)}), {reason}"

    def _defaults(self, prototype: Prototype) -> dict[str, AttributeValue]:
        """Each attribute's default, by the operator's own name for it.

        The prototype's default is not used for an attribute of a PyTorch function, which gets its type from its values.
        """
        declared = {attribute.name: attribute for attribute in self.signature.attributes}
        names = paired_names("attributes", prototype.attributes, list(declared))
        given = prototype.defaults or {}
        if unknown := [name for name in given if name not in names]:
            raise ArgumentError(f"defaults names {unknown[0]!r}. Name {listing(list(names)) or 'no attribute'}.")
        defaults = {}
        for name, own in names.items():
            is_given = name in given and declared[own].type is not object
            defaults[own] = typed_default(name, declared[own], given[name]) if is_given else declared[own].default
        return defaults

    def _attributes(
        self, prototype: Prototype, fixed: Mapping[str, AttributeValue], served: Mapping[Trace, Sequence[Row]]
    ) -> list[OpAttribute]:
        declared = {a.name: a for a in self.signature.attributes}
        defaults = self._defaults(prototype)
        free = {
            name for trace, rows in served.items() for row in rows for name in open_attributes(self.program(row, trace))
        }
        attrs = []
        for name, own in paired_names("attributes", prototype.attributes, list(declared)).items():
            by_text = {repr(value): value for trace in served for key, value in trace.statics if key == own}
            values = list(by_text.values())
            default = fixed[own] if own in fixed and defaults[own] is not REQUIRED else defaults[own]
            if attribute := as_carried(declared[own], values):
                is_default_carried = default is not None or attribute.type in (str, list)
                choices = () if own in free else tuple(values)
                attrs.append(OpAttribute(name, attribute, default if is_default_carried else REQUIRED, choices))
        return attrs

    def _given_rows(
        self, prototype: Prototype, calls: Sequence[CallSpec]
    ) -> list[tuple[dict[str, DType], list[DType]]]:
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
        is_a_list = isinstance(prototype.dtypes, list | tuple) and len(prototype.dtypes) > 0
        entries = prototype.dtypes if is_a_list else [None]  # None is refused below
        for entry in entries:
            is_per_input = isinstance(entry, list | tuple)
            spelt = entry if isinstance(entry, list | tuple) else [entry] * len(tensors)
            types = [dtype for dtype in map(parse_stored, spelt) if dtype is not None]
            if len(types) < len(spelt) or (is_per_input and len(types) < len(self.inputs)):
                raise ArgumentError(
                    f"dtypes holds {brief(entry)}. Give a list, in which each entry is a dtype or has one for each of "
                    f"{listing([t.name for t in self.inputs], 'and')}. Use {listing([d.name for d in dtypes.ALL])}."
                )
            if is_per_input:
                inputs = dict(zip([tensor.source for tensor in self.inputs], types, strict=False))
            else:
                inputs = with_scalars(types)
            for port in signature.scalars:
                if inputs[port.name] not in (dtypes.float32, *dtypes.HALVES):
                    raise ArgumentError(
                        f"dtypes makes the scalar {port.name} {inputs[port.name]}. "
                        "Give it float32, float16 or bfloat16."
                    )
            rows.append((inputs, types[len(inputs) :]))
        return rows

    def _outputs(self, prototype: Prototype, programs: Sequence[Program]) -> list[Tensor]:
        """The outputs, under the prototype's names. An output that only some traces have is optional."""
        program = max(programs, key=lambda each: len(each.stores))
        fewest = min(len(_new_outputs(p)) for p in programs)
        self._output_names = _new_outputs(program)
        updated = {tensor.source: tensor for tensor in self.updated}
        returned = dict.fromkeys(program.returns or updated)
        own = [updated[name].name if name in updated else name for name in returned]
        sources = dict(zip(own, returned, strict=True))
        outputs = []
        for name, known_as in paired_names("outputs", prototype.outputs, own).items():
            source = sources[known_as]
            if source in updated and name != known_as:
                raise ArgumentError(
                    f"outputs: {known_as} is updated in place, which CANN knows by its output having the same name. "
                    f"Rename {name} to {known_as}."
                )
            is_optional = source in self._output_names[fewest:]
            outputs.append(updated.get(source) or Tensor(name, source, Role.TENSOR, is_optional, self.has_lists))
        return outputs

    def _check_names(self) -> None:
        seen: dict[str, str] = {}
        for part in self.parameters:
            if (key := part.variable.lower()) in seen:
                raise ArgumentError(f"{seen[key]} and {part.name} would have one name in C++. Rename one of them.")
            seen[key] = part.name

    def _rows_with_outputs(
        self, given: Sequence[tuple[Row, Sequence[DType]]], served: Mapping[Trace, Sequence[Row]]
    ) -> list[Row]:
        """Each given combination that some trace serves, with a dtype for every tensor."""
        rows = []
        for inputs, outputs in given:
            if traces := [trace for trace, own in served.items() if inputs in own]:
                rows.append(self._with_outputs(inputs, outputs, traces))
        return [{tensor.source: _dtype_of(tensor, row, rows) for tensor in self.tensors} for row in rows]

    def _with_outputs(self, inputs: Row, outputs: Sequence[DType], traces: Sequence[Trace]) -> Row:
        """`inputs` with the outputs' dtypes. Where the program gives a float, the prototype may ask for another."""
        row = dict(inputs)
        for trace in traces:
            for store in self.program(inputs, trace).stores:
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


def _row_on_chip(row: Row) -> Row:
    return {name: on_chip(dtype) for name, dtype in row.items()}


def _new_outputs(program: Program) -> list[str]:
    return [store.name for store in program.stores if not store.in_place]


def _depends_on_data(shape: Shape, program: Program) -> bool:
    if not program.counts:
        return False
    keys = (key for length in lengths_in(program).of(shape) for key in sizes.keys_in(length))
    return any(count_name(place) in inputs_in(key.of) for key in keys for place in range(len(program.counts)))


def _dtype_of(tensor: Tensor, row: Row, rows: Sequence[Row]) -> DType:
    """An output that no call with these dtypes has gets its dtype from another combination."""
    return next(each[tensor.source] for each in (row, *rows) if tensor.source in each)


def _rows_of_calls(tensors: Sequence[str], calls: Sequence[CallSpec]) -> list[Row]:
    """The calls' combinations of dtypes. An input that a call leaves out has its dtype in the most similar call."""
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
