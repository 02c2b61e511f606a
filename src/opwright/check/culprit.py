"""Finds the first intermediate of an operator that is wrong on a back end, by making an operator that returns them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opwright import dtypes
from opwright.check import rules
from opwright.check.operator_subject import OperatorSubject
from opwright.check.subjects import Attributes, Tensors
from opwright.dtypes import Array
from opwright.errors import OpwrightError
from opwright.ir import reference
from opwright.ir.node import Input, Node
from opwright.ir.options import AscendOptions
from opwright.ir.program import Program, Source, Store
from opwright.ir.signature import Role
from opwright.ir.walks import dependents
from opwright.plan import host
from opwright.runtime import arguments
from opwright.runtime.dispatch import Dispatcher
from opwright.runtime.simulated import Simulated

_AT_ONCE = 16


def culprit(subject: OperatorSubject, tensors: Tensors, attributes: Attributes) -> str:
    """Its variable, line and values. It is empty if each one is within the mixed tolerance."""
    signature = subject.operator._signature
    values = arguments.bind(signature, (), {**tensors, **attributes})
    program = subject.operator._dispatcher.program((), values)
    shapes = host.run(program, {tensor.name: tensors[tensor.name].shape for tensor in program.inputs})
    varying = dependents(program.nodes, program.inputs)
    written = [node for node in program.nodes if node in varying and node in program.origins]
    last = {(program.origins[node].file, program.origins[node].line): node for node in written}
    nodes = [n for n in written if not isinstance(n, Input) and (program.origins[n].variable or n in last.values())]
    exact = reference.evaluate(nodes, {**tensors, **arguments.run_time_numbers(signature, values)}, shapes)
    for start in range(0, len(nodes), _AT_ONCE):
        chosen = nodes[start : start + _AT_ONCE]
        try:
            results = _probe(subject, program, chosen, values)
        except OpwrightError:  # as when the chip cannot store one of them
            return ""
        for node, actual in zip(chosen, results, strict=True):
            golden = np.broadcast_to(exact[node], actual.shape)
            if (errors := rules.measure(actual, golden)).outside:
                origin, (got, wanted) = program.origins[node], (a.flat[errors.worst].item() for a in (actual, golden))
                return f"{origin.variable or 'the value'} is {got:.9g}, and should be {wanted:.9g}, at {origin}"
    return ""


def _probe(subject: OperatorSubject, program: Program, nodes: Sequence[Node], values: Attributes) -> list[Array]:
    own, row = program.signature, tuple(tensor.dtype for tensor in program.inputs)
    ports = tuple(replace(port, role=Role.TENSOR) if port.role is Role.IN_OUT else port for port in own.ports)
    attributes = tuple(
        replace(a, default=values[a.name], choices=(values[a.name],)) if a.static else a for a in own.attributes
    )
    signature = replace(own, op_type="Probe", ports=ports, attributes=attributes, dtypes=(row,), ascend=AscendOptions())
    stores = tuple(
        Store(f"probed{place}", node, dtypes.widened(node.dtype), node.shape, in_place=False)
        for place, node in enumerate(nodes)
    )
    probe = replace(
        program, signature=signature, stores=stores, returns=tuple(store.name for store in stores), template=None
    )
    dispatcher: Dispatcher = Dispatcher(signature, lambda *_: probe, lambda *a, **k: dispatcher.call(a, k))
    if subject.chip:
        results = Simulated(Source(signature, dispatcher.trace, "", ""), dispatcher, subject.chip.name)(**values)
    elif subject.back_end == "cpu":
        results = dispatcher.call((), dict(values))
    else:
        results = dispatcher.on_device(subject.back_end)(**values)
    return probe.written(values, results)
