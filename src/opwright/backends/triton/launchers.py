"""The text of the host function that works out a call's shapes and launches its kernels."""

import builtins
import copy
import functools
import keyword
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from opwright import dtypes
from opwright.backends.triton import kernels
from opwright.backends.triton.expressions import number
from opwright.backends.triton.host_program import HostLines
from opwright.dtypes import DType
from opwright.generated import Names
from opwright.ir.node import Apply, Constant, Extent, Input, Node, Parameter, Position
from opwright.ir.program import Program, Requirement, Store
from opwright.ir.signature import Signature
from opwright.ir.text import INFIX
from opwright.ir.walks import walk
from opwright.plan.accesses import Access, access_of, per_row_access
from opwright.plan.kernels import Kernel, Phase, Plan, Write
from opwright.plan.speculation import Speculation
from opwright.python_text import enclosed, one_line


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
        self._program, self._define = program, define
        self._names = Names([*keyword.kwlist, *dir(builtins), "torch"])
        self._outputs = [store for store in program.stores if not store.in_place]
        self._variables = {
            name: self._names.new(name) for name in (*parameters_of(program), *(s.name for s in self._outputs))
        }
        self._temporaries: dict[Node, str] = {}
        self._first = self._variables[program.inputs[0].name]
        self._host = HostLines(program, self._variables, self._names)

    @property
    def _lines(self) -> list[str]:
        return self._host.lines

    def into_outputs(self, plan: Plan) -> str:
        """The parameters and body of a function that is given its outputs, and arguments that have been checked."""
        self._check_on_device()
        self._run(plan)
        return self._function(list(self._variables.values()))

    def standing_alone(self, usual: Speculation, general: Plan) -> str:
        """Those of one that makes its own checks and outputs."""
        self._host.check()
        self._check_numbers_and_memory()
        self._check_on_device()
        for store in self._outputs:
            shape, name = self._host.shape(store.shape), self._variables[store.name]
            self._lines.append(f"{name} = _new({self._first}, {shape}, {self._dtype(store.dtype)})")
        if usual.plan.kernels == general.kernels:
            self._run(general)
        else:
            condition = " and ".join(f"{self._host.shape(a)} == {self._host.shape(b)}" for a, b in usual.equal_shapes)
            for head, plan in ((f"if {condition}:", usual.plan), ("else:", general)):
                branch = copy.copy(self)
                branch._host, branch._temporaries = self._host.branch(), {}
                branch._run(plan)
                self._lines.extend([head, *(f"    {line}" for line in branch._lines)])
        self._lines.append(f"return {', '.join(self._variables[name] for name in self._program.returns) or None}")
        return self._function([self._variables[name] for name in parameters_of(self._program)])

    def _function(self, parameters: Sequence[str]) -> str:
        return "\n    ".join([f"({', '.join(parameters)}):", *self._lines])

    def _run(self, plan: Plan) -> None:
        program = plan.program
        for kernel in plan.with_split_reductions().kernels:
            accesses = [access_of(node) for node in kernel.reads]
            for phase in kernel.phases:
                accesses += [per_row_access(kernel, w) if phase.per_row else access_of(w) for w in phase.writes]
            arguments = [self._define(kernel, program), self._host.shape(kernel.domain)]
            if kernel.results:
                arguments.append(self._host.axes(kernel.domain, kernel.axes))
            arguments.append(_listed([self._tensor(access, program) for access in accesses]))
            if kernel.results:
                arguments.append(_listed([self._tensor(Access(result), program) for result in kernel.spilled]))
            if numbers := list(map(self._number, kernels.numbers_of(kernel))):
                arguments.append(_listed(numbers))
            if kernel.results and not kernel.holds_rows:
                arguments.append(f"combine={self._define(kernels.combining(kernel), program)}")
            self._lines.extend(_call("_reduce" if kernel.results else "_map", arguments))

    def _tensor(self, access: Access, program: Program) -> str:
        tensor = access.tensor
        if isinstance(tensor, Input | Store):
            text = self._variables[tensor.name]
        elif isinstance(tensor, Position):
            text = f"_positions({self._host.shape(tensor.of)}, {self._host.axes(tensor.of, tensor.axes)})"
            if access.views:  # a view would lose where it begins
                text = f"_numbered({text}, {self._first})"
        elif tensor in self._temporaries:
            text = self._temporaries[tensor]
        else:
            self._temporaries[tensor] = text = self._names.new(kernels.title_of(tensor, program.origins))
            shape = self._host.shape(tensor.shape)
            self._lines.append(f"{text} = {self._first}.new_empty({shape}, dtype=torch.{tensor.dtype.name})")
        for view in access.views:
            text = self._host.seen(text, view)
        return text

    def _number(self, node: Parameter | Extent) -> str:
        if isinstance(node, Extent):
            return self._host.count(node.of, node.axes)
        name = self._variables[node.name]
        if any(port.name == node.name for port in self._program.signature.scalars):
            return f"*_number({name})"
        return f"float({name})" if node.dtype in dtypes.FLOATS else name

    def _dtype(self, dtype: DType) -> str:
        like = [tensor.name for tensor in self._program.inputs if tensor.dtype == dtype]
        return f"{self._variables[like[0]]}.dtype" if like else f"torch.{dtype.name}"

    def _check_numbers_and_memory(self) -> None:
        program = self._program
        for requirement in dict.fromkeys(program.requirements):
            lines = self._on_host(requirement)
            if seen := [f"not _is_on_device({name})" for name in self._scalars_in(requirement)]:
                lines = [f"if {' and '.join(seen)}:", *(f"    {line}" for line in lines)]
            self._lines.extend(lines)
        for name in (store.name for store in program.stores if store.in_place):
            others = _listed([self._variables[tensor.name] for tensor in program.inputs if tensor.name != name])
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
        unseen = [f"_is_on_device({name})" if name in always else f"_is_double_on_device({name})" for name in names]
        condition = functools.reduce(operator.and_, (each.condition for each in requirements))
        verdict = Store("holds", condition, dtypes.bool_, frozenset(), in_place=False)
        kernel = Kernel((Phase(verdict.shape, writes=(Write(verdict, condition),)),))
        signature = self._program.signature
        check = replace(self._program, signature=replace(signature, name=f"{signature.name}_check"), stores=(verdict,))
        words = [
            self._define(kernel, check),
            self._first,
            _listed([self._number(node) for node in kernels.numbers_of(kernel)]),
            one_line(f"{signature.name}: {' and '.join(each.text for each in requirements)}"),
        ]
        self._lines.extend(
            [f"if {' or '.join(unseen)}:", *(f"    {line}" for line in _call("_require_on_device", words))]
        )

    def _scalars_in(self, requirement: Requirement) -> list[str]:
        """The variables of the scalar inputs that it reads."""
        read = {node.name for node in walk([requirement.condition]) if isinstance(node, Parameter)}
        return [self._variables[port.name] for port in self._program.signature.scalars if port.name in read]

    def _on_host(self, requirement: Requirement) -> list[str]:
        """Lines that test it in Python's own numbers, rounded as a kernel's are. What those lack is left to PyTorch."""
        condition, lines = requirement.condition, []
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
                args = [texts[arg] for arg in node.args]
                if node.op == "cast":
                    text = f"{('bool', 'int', 'float')[dtypes.kind(node.dtype)]}({args[0]})"
                elif node.op in INFIX and node.op != "divide":
                    text = f"({args[0]} {INFIX[node.op]} {args[1]})"
                else:
                    text = f"_computed({node.op!r}, {', '.join(args)})"
                text = text if node.dtype == dtypes.float64 else _rounded(text, node.dtype)
                texts[node] = text if len(text) < 80 or node is condition else self._names.new("term")
                lines += [f"{texts[node]} = {text}"] if texts[node] != text else []
        return [*lines, f"_require({texts[condition]}, {one_line(requirement.text)})"]


def _rounded(text: str, dtype: DType) -> str:
    if dtype == dtypes.float64:
        return f"float({text})"
    return f"_rounded({text}, torch.{dtype.name})" if dtype in dtypes.FLOATS else text


def _call(function: str, words: Sequence[str]) -> list[str]:
    return enclosed(f"{function}(", words, ")", indent=8).replace("\n" + " " * 8, "\n").splitlines()


def _listed(words: Sequence[str]) -> str:
    return f"[{', '.join(words)}]"
