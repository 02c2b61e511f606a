"""The text of the host function that works out a call's shapes and launches its kernels."""

import builtins
import functools
import keyword
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from opwright import dtypes
from opwright.backends.triton import kernels
from opwright.backends.triton.expressions import number
from opwright.backends.triton.host_program import HostLines
from opwright.backends.triton.launches import LOOP_VARIABLES, Launches, block, call, listed
from opwright.dtypes import DType
from opwright.generated import Names
from opwright.ir.node import Apply, Constant, Extent, Node, Parameter
from opwright.ir.program import Program, Requirement, Store
from opwright.ir.signature import Signature
from opwright.ir.symbols import count_name
from opwright.ir.text import INFIX
from opwright.ir.walks import walk
from opwright.plan.kernels import Kernel, Phase, Plan, Write
from opwright.plan.speculation import Speculation
from opwright.python_text import one_line

_LONGEST_INLINE = 80  # characters of a requirement's term that is not given a name


def parameters_of(program: Program) -> list[str]:
    """What a launcher takes: the tensors that are present, and then `non_tensors_of`."""
    return [*(tensor.name for tensor in program.inputs), *non_tensors_of(program.signature)]


def non_tensors_of(signature: Signature) -> list[str]:
    """The scalars, and the attributes that select no kernel."""
    attributes = (a for a in signature.attributes if a.is_axis or not a.static)
    return [*(port.name for port in signature.scalars), *(attribute.name for attribute in attributes)]


class Launcher:
    def __init__(self, program: Program, define: Callable[[Kernel, Program], str]) -> None:
        """`define` adds a kernel to the module, and gives its name."""
        self._program = program
        self._define = define
        reserved = [*keyword.kwlist, *dir(builtins), "torch"]
        if program.ranks:
            reserved += LOOP_VARIABLES
        self._names = Names(reserved)
        self._outputs = [store for store in program.stores if not store.in_place]
        taken = (
            *parameters_of(program),
            *(s.name for s in self._outputs),
            *map(count_name, range(len(program.counts))),
        )
        self._variables = {name: self._names.new(name) for name in taken}
        self._first = self._variables[program.inputs[0].name]
        self._host = HostLines(program, self._variables, self._names)

    @property
    def _lines(self) -> list[str]:
        return self._host.lines

    def into_outputs(self, plan: Plan) -> str:
        """The parameters and body of a function that is given its outputs, and arguments that have been checked."""
        self._check_on_device()
        self._launches(plan.program, self._host).add(plan)
        return self._function(list(self._variables.values()))

    def standing_alone(self, usual: Speculation, general: Plan) -> str:
        """The parameters and body of a function that makes its own checks and outputs."""
        self._host.check()
        self._check_numbers_and_memory()
        self._check_on_device()
        for store in self._outputs:
            name = self._variables[store.name]
            shape = self._host.shape(store.shape)
            self._lines.append(f"{name} = _new({self._first}, {shape}, {self._dtype(store.dtype)})")
        if usual.plan.kernels == general.kernels:
            self._launches(general.program, self._host).add(general)
        else:
            condition = " and ".join(f"{self._host.shape(a)} == {self._host.shape(b)}" for a, b in usual.equal_shapes)
            for head, plan in ((f"if {condition}:", usual.plan), ("else:", general)):
                branch = self._host.branch()
                self._launches(plan.program, branch).add(plan)
                self._lines.extend(block(head, branch.lines))
        names = [self._variables[name] for name in self._program.returns]
        if self._program.template:
            result = repr(self._program.nested(names)).replace("'", "")
        else:
            result = ", ".join(names) or "None"
        self._lines.append(f"return {result}")
        return self._function([self._variables[name] for name in parameters_of(self._program)])

    def _function(self, parameters: Sequence[str]) -> str:
        return "\n    ".join([f"({', '.join(parameters)}):", *self._lines])

    def _launches(self, program: Program, host: HostLines) -> Launches:
        return Launches(program, host, self._variables, self._names, self._define)

    def _number(self, node: Parameter | Extent) -> str:
        return self._launches(self._program, self._host).number(node)

    def _dtype(self, dtype: DType) -> str:
        like = [tensor.name for tensor in self._program.inputs if tensor.dtype == dtype]
        return f"{self._variables[like[0]]}.dtype" if like else f"torch.{dtype.name}"

    def _check_numbers_and_memory(self) -> None:
        program = self._program
        for requirement in dict.fromkeys(program.requirements):
            lines = self._on_host(requirement)
            if on_host := [f"not _is_on_device({name})" for name in self._scalars_in(requirement)]:
                lines = block(f"if {' and '.join(on_host)}:", lines)
            self._lines.extend(lines)
        for name in (store.name for store in program.stores if store.in_place):
            others = listed([self._variables[tensor.name] for tensor in program.inputs if tensor.name != name])
            self._lines.append(f"_check_updated({one_line(name)}, {self._variables[name]}, {others})")
            for scalar in (self._variables[port.name] for port in program.signature.scalars):
                self._lines.append(f"{scalar} = _apart({scalar}, {self._variables[name]})")

    def _check_on_device(self) -> None:
        """A kernel tests the requirements on the scalar inputs, in a call that has one of those on the device."""
        requirements = [each for each in dict.fromkeys(self._program.requirements) if self._scalars_in(each)]
        if not requirements:
            return
        always = {name for each in requirements if not each.of_range for name in self._scalars_in(each)}
        names = dict.fromkeys(name for each in requirements for name in self._scalars_in(each))
        on_device = [f"_is_on_device({name})" if name in always else f"_is_double_on_device({name})" for name in names]
        condition = functools.reduce(operator.and_, (each.condition for each in requirements))
        verdict = Store("holds", condition, dtypes.bool_, frozenset(), in_place=False)
        kernel = Kernel((Phase(verdict.shape, writes=(Write(verdict, condition),)),))
        signature = self._program.signature
        check = replace(self._program, signature=replace(signature, name=f"{signature.name}_check"), stores=(verdict,))
        words = [
            self._define(kernel, check),
            self._first,
            listed([self._number(node) for node in kernels.numbers_of(kernel)]),
            one_line(f"{signature.name}: {' and '.join(each.text for each in requirements)}"),
        ]
        self._lines.extend(block(f"if {' or '.join(on_device)}:", call("_require_on_device", words)))

    def _scalars_in(self, requirement: Requirement) -> list[str]:
        """The variables of the scalar inputs that the requirement reads."""
        read = {node.name for node in walk([requirement.condition]) if isinstance(node, Parameter)}
        return [self._variables[port.name] for port in self._program.signature.scalars if port.name in read]

    def _on_host(self, requirement: Requirement) -> list[str]:
        """Lines that test the requirement on Python's own numbers, rounded as a kernel's are."""
        condition = requirement.condition
        lines = []
        texts: dict[Node, str] = {}
        for node in walk([condition]):
            if isinstance(node, Constant):
                texts[node] = number(node.value, dtypes.float64 if node.dtype in dtypes.FLOATS else node.dtype)
            elif isinstance(node, Parameter):
                texts[node] = _rounded(self._variables[node.name], node.dtype)
            elif isinstance(node, Extent):
                texts[node] = self._number(node)
            else:
                assert isinstance(node, Apply)
                text = _applied(node, [texts[arg] for arg in node.args])
                if len(text) < _LONGEST_INLINE or node is condition:
                    texts[node] = text
                else:
                    texts[node] = self._names.new("term")
                    lines.append(f"{texts[node]} = {text}")
        return [*lines, f"_require({texts[condition]}, {one_line(requirement.text)})"]


def _applied(node: Apply, args: Sequence[str]) -> str:
    """`node` on Python's own numbers. An operation that those lack is left to PyTorch."""
    if node.op == "cast":
        python_type = ("bool", "int", "float")[dtypes.kind(node.dtype)]
        text = f"{python_type}({args[0]})"
    elif node.op in INFIX and node.op != "divide":
        text = f"({args[0]} {INFIX[node.op]} {args[1]})"
    else:
        text = f"_computed({node.op!r}, {', '.join(args)})"
    return text if node.dtype == dtypes.float64 else _rounded(text, node.dtype)


def _rounded(text: str, dtype: DType) -> str:
    if dtype == dtypes.float64:
        return f"float({text})"
    return f"_rounded({text}, torch.{dtype.name})" if dtype in dtypes.FLOATS else text
