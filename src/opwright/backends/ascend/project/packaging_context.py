"""What the templates around the operator see: those of its build, aclnn layer, examples, tests and documents."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from opwright import chips, dtypes, python_text
from opwright.backends.ascend import cpp
from opwright.backends.ascend.attributes import OpAttribute
from opwright.backends.ascend.host import carried_numbers, ub_budget
from opwright.backends.ascend.interface import Interface, Tensor
from opwright.backends.ascend.project import cases, generated_names, latex, samples, ttk_cases
from opwright.backends.ascend.project.cases import Case
from opwright.backends.ascend.project.example import example
from opwright.backends.ascend.project.golden import Golden
from opwright.backends.ascend.rewrites import counts
from opwright.backends.ascend.traces import Trace
from opwright.backends.ascend.variants import Lowered
from opwright.chips.data_types import BY_NUMBER, FLOAT8
from opwright.errors import EmitError
from opwright.ir.signature import Role

_KERNEL_TESTS = ("ragged", "aligned", "large_ragged", "broadcast", "zero_ragged", "zero_aligned")
_MOST_SYSTEM_ELEMENTS = 2**24
_ACLNN_TYPES = {"Bool": "bool", "Int": "int64_t", "Float": "double", "String": "char*"}
_ACLNN_TYPES |= {f"List{item}": f"const acl{item}Array*" for item in ("Int", "Float")}
_ACL_NUMBERS = {dtype: number for number, dtype in (BY_NUMBER | FLOAT8).items()}  # aclDataType has GE's
_DEBUGGER_MODELS = {"ascend910b": "ascend910B1", "ascend910_93": "Ascend910_9391", "ascend950": "ascend950pr_9599"}
_LOCALS = ("uniqueExecutor", "status")


def context_of(lowered: Lowered, socs: Sequence[str]) -> dict[str, Any]:
    interface = lowered.interface
    targets = [chips.chip(soc) for soc in socs]
    rows = [*interface.rows, *interface.double_rows]
    results = interface.results
    written = list(dict.fromkeys([*interface.outputs, *interface.updated]))
    programs = [interface.first_program(trace) for trace in interface.traces]
    types = [dtype for dtype in (*dtypes.ALL, *FLOAT8.values()) if any(dtype in row.values() for row in rows)]
    names = cpp.Names(part.variable for part in interface.parameters)
    local_names = [*_LOCALS, *(f"{tensor.variable}OnChip" for tensor in interface.tensors)]
    meanings = list(dict.fromkeys(variant.meaning for variant in lowered.variants if variant.meaning))
    return _cases(lowered, targets) | {
        "chips": targets,
        "all_rows": rows,
        "dtype_names": [tuple(row[tensor.source].name for tensor in interface.tensors) for row in rows],
        "used_dtypes": types,
        "tolerances": {
            d.name: (*samples.TOLERANCES[d], samples.ERROR_LIMITS[d]) for d in types if d in samples.TOLERANCES
        },
        "slack": samples.slack(interface),
        "noise": samples.NOISE,
        "acl_types": {dtype.name: _ACL_NUMBERS[dtype] for dtype in types},
        "results": results,
        "written": written,
        "requirements": list(dict.fromkeys(r.text for program in programs for r in program.requirements)),
        "served": [] if interface.is_complete else meanings,
        "one_shape": _has_one_shape(interface),
        "aclnn_parameters": dict(_aclnn_parameters(interface)),
        "declared": _declared(interface, results),
        "formulas": latex.formulas(interface),
        "debugger_models": _DEBUGGER_MODELS,
        "local": {name: names.new(name) for name in local_names},
        "example": example(interface),
        "golden": Golden(interface, rows, written),
        "budget": ub_budget.budget,
        "enclosed": python_text.enclosed,
        "code": python_text.Code,
    }


def _cases(lowered: Lowered, targets: Sequence[chips.Chip]) -> dict[str, Any]:
    interface = lowered.interface
    complete = [
        (variant, t) for variant in lowered.variants for t in variant.traces[:1] if cases.suits_tests(interface, t)
    ]
    complete.sort(key=lambda pair: -len(interface.signature.present(pair[1].statics)))  # the plain case comes first
    if not complete:
        raise EmitError(
            "the project's own tests need a call that has every output, and that is small or can be made so. "
            "None of the calls is such. Add one with --call."
        )
    by_variant = [cases.accepted(lowered, targets, *pair) for pair in complete]
    ragged = [(trace, kinds["ragged"]) for (_, trace), kinds in zip(complete, by_variant, strict=True)]
    for trace, case in ragged:
        _check_defaults(interface, trace, case)
    every = [case for kinds in by_variant for case in kinds.values()]
    system = {case.name: _as_data(interface, case, "unit") for case in every if _fits_a_test(case)}
    for values in ("signed", "bounds"):
        system |= {
            f"{case.name}_{values}": _as_data(interface, case, values) for _, case in ragged if not case.integers
        }
    return {
        "ttk_cases": ttk_cases.text(interface, [case for case in every if _fits_a_test(case)]),
        "tiling_cases": every,
        "shape_cases": [
            *(kinds[kind] for kinds in by_variant for kind in ("empty", "ragged", "broadcast") if kind in kinds),
            *(case for pair in ragged for case in cases.partly_known(interface, *pair)),
        ],
        "kernel_cases": [kinds[kind] for kinds in by_variant for kind in _KERNEL_TESTS if kind in kinds],
        "system_cases": system,
        "plain_case": ragged[0][1],
        "refusals": list(cases.refused(interface, *ragged[0])),
        "tiling_refusals": list(cases.refused_in_tiling(interface, *ragged[0])),
    }


def _check_defaults(interface: Interface, trace: Trace, case: Case) -> None:
    """Refuses a default that float32 would spoil. `case` has the defaults, as far as they meet the requirements."""
    program = interface.first_program(trace)
    shapes = counts.shapes_at_capacity(program, {tensor.name: case.dims[tensor.name] for tensor in program.inputs})
    if harm := carried_numbers.harm(program, {**case.scalars, **case.attributes}, shapes):
        raise EmitError(f"by default {harm}. Give a default that float32 holds.")


def _fits_a_test(case: Case) -> bool:
    return max(map(math.prod, case.dims.values())) <= _MOST_SYSTEM_ELEMENTS


def _as_data(interface: Interface, case: Case, values: str) -> dict[str, object]:
    """A case as the project's `cases.py` lists it, by the prototype's names."""
    data: dict[str, object] = {
        "shapes": [case.dims.get(tensor.source) for tensor in interface.tensors],
        "scalars": {tensor.name: case.scalars[tensor.source] for tensor in interface.scalar_inputs},
        "attributes": {s.name: s.carried(case.attributes[s.declared.name]) for s in interface.attributes},
        "values": values,
    }
    if case.modes:
        data["combinations"] = list(case.modes)
    if case.integers:
        data["integers"] = list(case.integers)
    return data


def _has_one_shape(interface: Interface) -> bool:
    """Whether the only rule on shapes is that all tensors have the same."""
    signature = interface.signature
    if signature.scalars or (signature.broadcast and len(signature.tensors) > 1):
        return False
    if interface.has_optional_inputs:
        return False
    programs = [interface.program(row, trace) for trace in interface.traces for row in interface.rows_of(trace)]
    return all(
        program.is_elementwise
        and program.ranks is None
        and not any(rule.non_empty for rule in program.shape_rules)
        and all(store.shape == program.inputs[0].shape for store in program.stores)
        for program in programs
    )


def _aclnn_parameters(interface: Interface) -> Iterator[tuple[str, str]]:
    """The first phase's variables and types, in the order in which the vendor's build derives them."""
    for tensor in interface.inputs:
        qualifier = "" if tensor.role is Role.IN_OUT else "const "
        yield tensor.variable, qualifier + _tensor_type(tensor)
    for attr in interface.attributes:
        yield attr.variable, _ACLNN_TYPES[attr.kind]
    for tensor in interface.results:
        yield tensor.variable, _tensor_type(tensor)


def _tensor_type(tensor: Tensor) -> str:
    return "aclTensorList*" if tensor.is_list else "aclTensor*"


def _declared(interface: Interface, results: Sequence[Tensor]) -> dict[Tensor | OpAttribute, tuple[str, str]]:
    """The type and the name of each parameter of the first phase, as its header has them."""
    types = dict(_aclnn_parameters(interface))
    parts: list[Tensor | OpAttribute] = [*interface.inputs, *interface.attributes, *results]
    if interface.has_layer:
        return {part: (types[part.variable], part.variable) for part in parts}
    types |= {tensor.variable: f"const {_tensor_type(tensor)}" for tensor in results}
    return {part: (types[part.variable], generated_names.aclnn_name(interface, part)) for part in parts}
