"""What the templates of a project's PyTorch binding see."""

import keyword
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from opwright import dtypes, python_text
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.prototype import Prototype
from opwright.backends.ascend.traces import Trace
from opwright.errors import EmitError, listing
from opwright.ir import nesting
from opwright.ir.program import Source
from opwright.ir.signature import REQUIRED, Port, Role, Signature
from opwright.python_text import Code

_SCHEMA_TYPES = {"Bool": "bool", "Int": "int", "Float": "float", "String": "str", "ListInt": "int[]"}
_TORCH_TYPES = {
    dtypes.float32: "kFloat",
    dtypes.float16: "kHalf",
    dtypes.bfloat16: "kBFloat16",
    dtypes.int8: "kChar",
    dtypes.uint8: "kByte",
    dtypes.int16: "kShort",
    dtypes.int32: "kInt",
    dtypes.int64: "kLong",
    dtypes.bool_: "kBool",
}


def gradient_prototype(forward: Interface, gradient: Source) -> Prototype:
    """The gradient's prototype. It has each combination of `forward` in which the differentiated inputs are floats.

    Each gradient has the dtype of the port that it belongs to, as autograd has it.
    """
    names = [*(port.name for port in forward.signature.ports), *_seeds(forward, gradient), *gradient.differentiated]
    rows = [tuple(row[name] for name in names) for row in _float_rows(forward, gradient)]
    if not rows:
        raise EmitError(f"none of its dtypes has floats for {listing([*gradient.differentiated], 'and')}. Add one.")
    return Prototype(op_type=f"{forward.op_type}Grad", dtypes=rows)


def check(interface: Interface) -> None:
    """Refuses an operator that no binding can call."""
    unusual = [s.name for s in interface.attributes if s.kind not in _SCHEMA_TYPES or s.declared.type is np.dtype]
    unusual += [tensor.name for tensor in interface.computed]
    if unusual:
        raise EmitError(
            f"the binding for torch_npu cannot pass {unusual[0]}. It takes bools, numbers, strings and lists of ints, "
            "and outputs whose shapes the host knows. Leave the binding out."
        )
    if interface.has_float8:
        raise EmitError("the binding for torch_npu passes no float8. Leave the binding out.")


def cpp_context(interface: Interface, forward: Interface) -> dict[str, Any]:
    """The context for the C++ of `interface`, which is `forward` or its gradient."""
    check(interface)
    direction = "forward" if interface is forward else "backward"
    results = [_schema_type(tensor) for tensor in interface.results]
    used = {dtype for row in interface.rows for dtype in row.values()}
    return {
        "package": f"{forward.name}_npu",
        "direction": direction,
        "schema": f"{direction}({', '.join(_schema_arguments(interface))}) -> ({', '.join(results)})",
        "torch_types": {dtype: name for dtype, name in _TORCH_TYPES.items() if dtype in used},
        "first_required": next(k for k, tensor in enumerate(interface.inputs) if not tensor.is_optional),
        "updated": interface.updated,
    }


def python_context(forward: Interface, gradient: Interface | None) -> dict[str, Any]:
    """The context for the Python module. Its function takes the operator's own names, and not the prototype's."""
    signature = forward.signature
    new = [tensor.source for tensor in forward.results]
    defaults = _defaults_of_tensors(signature)
    members = {name: [t.source for t in forward.inputs if t.source.startswith(f"{name}.")] for name in defaults}
    lists = {name: own for name, own in members.items() if own}
    tensor_count = len(defaults)
    defaults |= {attribute.name: attribute.default for attribute in signature.attributes}
    defaults |= {attr.declared.name: attr.default for attr in forward.attributes}
    traced = dict(forward.traces[0].statics)
    parameters = [n if value is REQUIRED else f"{n}={python_text.one_line(value)}" for n, value in defaults.items()]
    if signature.attributes:
        parameters.insert(tensor_count, "*")
    if gradient and any(tensor.is_optional for tensor in forward.outputs):
        raise EmitError("a binding with a backward can have no optional output. Give calls that have the same outputs.")
    seeds = _seeds(forward, gradient.source) if gradient else {}
    return {
        "function": function_name(forward.name),
        "parameters": parameters,
        "own_names": list(defaults),
        "arguments": _arguments(forward),
        "fixed": {name: traced.get(name) for name in defaults if name not in [*_arguments(forward), *lists]},
        "for_none": {s.declared.name: s.carried(None) for s in forward.attributes if None in s.choices},
        "scalars": [port.name for port in signature.scalars],
        "tensor_inputs": [port.name for port in signature.tensors if not port.is_optional],
        "scalar_dtypes": _scalar_dtypes(forward),
        "lists": lists,
        "returns": _returns(forward, new),
        "gradient": gradient,
        "backward_arguments": gradient and _arguments(gradient),
        "differentiated": gradient and list(gradient.source.differentiated),
        "seeds": [seeds.get(name) for name in new],
    }


def _defaults_of_tensors(signature: Signature) -> dict[str, object]:
    """The default of each tensor parameter.

    A list has that of its first member. Python allows no default before a parameter that has none.
    """
    defaults: dict[str, object] = {}
    for port in signature.ports:
        defaults.setdefault(port.name.partition(".")[0], port.default)
        if port.default is REQUIRED:
            defaults = dict.fromkeys(defaults, REQUIRED)
    return defaults


def _returns(forward: Interface, new: list[str]) -> list[tuple[str, str]]:
    """Pairs of a condition on a call and the function's result, in Python. The last condition needs no test."""
    results = [_result(forward, trace, new) for trace in forward.traces]
    facts = [_facts(forward, trace, new) for trace in forward.traces]
    for detail in range(len(facts[0]) + 1):
        telling = [place for place in range(detail) if len({own[place] for own in facts}) > 1]
        conditions = [" and ".join(own[place] for place in telling) for own in facts]
        pairs = list(dict.fromkeys(zip(conditions, results, strict=True)))
        if len(pairs) == len(set(conditions)):  # each condition has one result
            return pairs
    raise EmitError("its calls give results of different forms, which a binding cannot tell apart. Emit them apart.")


def _result(forward: Interface, trace: Trace, new: list[str]) -> str:
    program = forward.first_program(trace)
    parts = [Code(_place_of(name, new)) for name in program.returns]
    if program.template is None or forward.has_lists:
        return ", ".join(part.text for part in parts) or "None"
    return python_text.one_line(nesting.filled(program.template, iter(parts)))


def _facts(forward: Interface, trace: Trace, new: list[str]) -> list[str]:
    """What holds for the calls of a trace: which optional tensors they have, and then their attributes."""
    program = forward.first_program(trace)
    statics = dict(trace.statics)
    present = {each.name for each in program.inputs} | {store.name for store in program.stores}
    optional = [tensor.source for tensor in (*forward.outputs, *forward.inputs) if tensor.is_optional]
    facts = [f"{_place_of(name, new)} is {'not None' if name in present else 'None'}" for name in optional]
    for attr in forward.attributes:
        if not attr.choices:
            continue
        given = _place_of(attr.declared.name, new)
        wanted = attr.carried(statics[attr.declared.name])
        if attr.is_list:
            given = f"list({given})"
        facts.append(f"{given} == {python_text.one_line(wanted)}")
    return facts


def _place_of(name: str, new: list[str]) -> str:
    if name not in new:
        return f"values[{python_text.one_line(name)}]"
    return "results" if len(new) == 1 else f"results[{new.index(name)}]"


def function_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "torch" else name


def _scalar_dtypes(forward: Interface) -> dict[tuple[Code, ...], list[Code]]:
    """The scalar inputs' dtypes by those of the required tensor inputs, where a prototype leaves them only 16 bits."""
    signature = forward.signature

    def spelt(row: Row, ports: Iterable[Port]) -> list[Code]:
        return [Code(f"torch.{row[port.name].name}") for port in ports]

    required = [port for port in signature.tensors if not port.is_optional]
    table = {tuple(spelt(row, required)): spelt(row, signature.scalars) for row in forward.rows}
    for row in forward.rows:
        if all(row[port.name] == dtypes.float32 for port in signature.scalars):
            table.pop(tuple(spelt(row, required)), None)
    return table


def _float_rows(forward: Interface, gradient: Source) -> Iterator[Row]:
    return (row for row in forward.rows if all(row[name] in dtypes.FLOATS for name in gradient.differentiated))


def _seeds(forward: Interface, gradient: Source) -> dict[str, str]:
    """The input of `gradient` that takes the gradient of each float output."""
    row = next(_float_rows(forward, gradient), None)
    floats = [s.name for s in forward.program(row, forward.traces[0]).stores if s.dtype in dtypes.FLOATS] if row else []
    ports = gradient.signature.ports[len(forward.signature.ports) :]
    return {name: port.name for name, port in zip(floats, ports, strict=False)}


def _arguments(interface: Interface) -> list[str]:
    return [*(tensor.source for tensor in interface.inputs), *(s.declared.name for s in interface.attributes)]


def _schema_type(tensor: Tensor, alias: str = "") -> str:
    kind = f"Tensor{alias}[]" if tensor.is_list else f"Tensor{alias}"
    return f"{kind}?" if tensor.is_optional else kind


def _schema_arguments(interface: Interface) -> Iterator[str]:
    for place, tensor in enumerate(interface.inputs):
        alias = f"(a{place}!)" if tensor.role is Role.IN_OUT else ""
        yield f"{_schema_type(tensor, alias)} input{place}"
    for place, attr in enumerate(interface.attributes):
        yield f"{_SCHEMA_TYPES[attr.kind]} attribute{place}"
