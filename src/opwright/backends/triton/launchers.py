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
from opwright.backends.triton.schedule import Kernel, Schedule
from opwright.dtypes import DType
from opwright.generated import Names
from opwright.ir.node import Apply, Constant, Extent, Input, Node, Parameter, Position
from opwright.ir.program import Patch, Program, Requirement, Stage, Store
from opwright.ir.shapes import unused_if_empty
from opwright.ir.signature import Signature
from opwright.ir.symbols import Axes, Axis, Chosen, Divided, Onto, Piece, Reduced, Shape, Window, in_order
from opwright.ir.text import INFIX
from opwright.ir.walks import beneath, walk
from opwright.python_text import enclosed, one_line


def parameters_of(program: Program) -> list[str]:
    """What a launcher takes: the tensors that are present, and then `non_tensors_of`."""
    return [*(tensor.name for tensor in program.inputs), *non_tensors_of(program.signature)]


def non_tensors_of(signature: Signature) -> list[str]:
    """The scalars, and the attributes that select no kernel."""
    attributes = (a for a in signature.attributes if a.is_axis or not a.static)
    return [*(port.name for port in signature.scalars), *(attribute.name for attribute in attributes)]


class Launcher:
    """Its lines gather in `lines`. A shape is given a variable where it is first needed."""

    def __init__(self, program: Program, define: Callable[[Kernel, Program], str]) -> None:
        """`define` adds a kernel to the module, and gives its name."""
        self._program, self._define = program, define
        self._names = Names([*keyword.kwlist, *dir(builtins), "torch"])
        self._outputs = [store for store in program.stores if not store.in_place]
        self._variables = {
            name: self._names.new(name) for name in (*parameters_of(program), *(s.name for s in self._outputs))
        }
        self._shapes: dict[Shape, str] = {
            frozenset({t.name}): f"{self._variables[t.name]}.shape" for t in program.inputs
        }
        self._temporaries: dict[Node, str] = {}
        self._first = self._variables[program.inputs[0].name]
        self.lines: list[str] = []

    def into_outputs(self, schedule: Schedule) -> str:
        """The parameters and body of a function that is given its outputs, and arguments that have been checked."""
        self._check_on_device()
        self._run(schedule)
        return self._function(list(self._variables.values()))

    def standing_alone(self, usual: Schedule, equal: Sequence[tuple[Shape, Shape]], general: Schedule) -> str:
        """Those of one that makes its own checks and outputs. It takes `usual` if each pair of shapes is `equal`."""
        self._check()
        self._check_on_device()
        for store in self._outputs:
            shape, name = self._shape(store.shape), self._variables[store.name]
            self.lines.append(f"{name} = _new({self._first}, {shape}, {self._dtype(store.dtype)})")
        if usual.kernels == general.kernels:
            self._run(general)
        else:
            condition = " and ".join(f"{self._shape(a)} == {self._shape(b)}" for a, b in equal)
            for head, schedule in ((f"if {condition}:", usual), ("else:", general)):
                branch = copy.copy(self)
                branch.lines, branch._shapes, branch._temporaries = [], dict(self._shapes), {}
                branch._run(schedule)
                self.lines += [head, *(f"    {line}" for line in branch.lines)]
        self.lines.append(f"return {', '.join(self._variables[name] for name in self._program.returns) or None}")
        return self._function([self._variables[name] for name in parameters_of(self._program)])

    def _function(self, parameters: Sequence[str]) -> str:
        return "\n    ".join([f"({', '.join(parameters)}):", *self.lines])

    def _run(self, schedule: Schedule) -> None:
        for tensor in schedule.copied:
            self._temporaries[tensor] = name = self._names.new(f"{tensor.name}_before")
            self.lines.append(f"{name} = {self._variables[tensor.name]}.clone()")
        for kernel in schedule.kernels:
            program = schedule.program
            words = [self._define(kernel, program), self._shape(kernel.domain)]
            words += [self._axes(kernel.domain, kernel.axes)] if kernel.held else []
            words.append(_listed([self._tensor(each, program) for each in (*kernel.reads, *kernel.writes)]))
            words += [_listed([self._tensor(result, program) for result in kernel.spilled])] if kernel.held else []
            words += [_listed(numbers)] if (numbers := list(map(self._number, kernels.numbers_of(kernel)))) else []
            words += [f"combine={self._define(kernels.combining(kernel), program)}"] if kernel.may_split else []
            self.lines += _call("_reduce" if kernel.held else "_map", words)

    def _tensor(self, tensor: Node | Store | Patch, program: Program) -> str:
        if isinstance(tensor, Patch):
            return self._seen(self._tensor(tensor.target, program), tensor.piece)
        if isinstance(tensor, Store):
            return self._variables[tensor.name]
        under, windows = beneath(tensor)
        if isinstance(under, Position):
            text = f"_positions({self._shape(under.of)}, {self._axes(under.of, under.axes)})"
        elif under in self._temporaries or isinstance(under, Input):
            text = self._temporaries.get(under) or self._variables[getattr(under, "name", "")]
        else:
            self._temporaries[under] = text = self._names.new(kernels.title_of(under, program.origins))
            self.lines.append(
                f"{text} = {self._first}.new_empty({self._shape(under.shape)}, dtype=torch.{under.dtype.name})"
            )
        if isinstance(under, Position) and windows:  # a view would lose where it begins
            text = f"_numbered({text}, {self._first})"
        for window in windows:
            text = self._seen(text, window)
        return text

    def _seen(self, tensor: str, window: Window) -> str:
        if not isinstance(window, Piece):
            return f"{tensor}.expand({self._shape(window.whole)}).view({self._shape(window.shape)})"
        shapes = _listed([self._shape(shape) for shape in window.cut.shapes[: window.place + 1]])
        return f"_piece({tensor}, {self._shape(window.whole)}, {self._axis(window.cut.axis)}, {shapes})"

    def _number(self, node: Parameter | Extent) -> str:
        if isinstance(node, Extent):
            return f"_count({self._shape(node.of)}, {self._axes(node.of, node.axes)})"
        name = self._variables[node.name]
        if any(port.name == node.name for port in self._program.signature.scalars):
            return f"*_number({name})"
        return f"float({name})" if node.dtype in dtypes.FLOATS else name

    def _shape(self, shape: Shape) -> str:
        if shape and shape not in self._shapes:
            text = self._derived(shape)
            self._shapes[shape] = self._names.new("shape")
            self.lines.append(f"{self._shapes[shape]} = {text}")
        return self._shapes[shape] if shape else "()"

    def _derived(self, shape: Shape) -> str:
        if len(shape) > 1:
            return f"torch.broadcast_shapes({', '.join(self._shape(frozenset({part})) for part in in_order(shape))})"
        (part,) = shape
        assert not isinstance(part, str)
        if isinstance(part, Reduced):
            return f"_reduced({self._shape(part.source)}, {self._axes(part.source, part.axes)}, {part.keepdims})"
        if isinstance(part, Divided):
            return f"_divided({self._shape(part.source)}, {self._axis(part.axis)}, {part.count})"
        return f"_joined({_listed([self._shape(source) for source in part.sources])}, {self._axis(part.axis)})"

    def _axes(self, shape: Shape, axes: Axes) -> str:
        if isinstance(axes, Onto):
            return f"_onto({self._shape(shape)}, {self._shape(axes.target)})"
        words = None if axes is None else f"({', '.join(map(self._axis, axes))}{',' * (len(axes) == 1)})"
        return f"_axes({self._shape(shape)}, {words})"

    def _axis(self, axis: Axis) -> str:
        return self._variables[axis.attribute] if isinstance(axis, Chosen) else str(axis)

    def _dtype(self, dtype: DType) -> str:
        like = [tensor.name for tensor in self._program.inputs if tensor.dtype == dtype]
        return f"{self._variables[like[0]]}.dtype" if like else f"torch.{dtype.name}"

    def _check(self) -> None:
        program, checks = self._program, dict[str, str]()
        for rule in program.shape_rules:
            names = [name for name, _ in rule.tensors]
            own = rule.operator == program.signature.name and self._variables.keys() >= set(names)
            shapes = [frozenset({name}) if own else shape for name, shape in rule.tensors]
            texts = list(dict.fromkeys(map(self._shape, shapes))) if rule.equal or rule.non_empty else []
            if rule.equal and len(texts) > 1:
                checks.setdefault(" == ".join(texts), f"one shape for {', '.join(names)}")
            checks |= {
                f"all({text})": "a tensor with at least one element"
                for text in texts[: 1 if rule.equal else None]
                if rule.non_empty
            }
        for result in (r for r in program.reductions if r.op != "add"):
            count = self._number(Extent(dtypes.int64, result.source.shape, result.axes))
            groups = unused_if_empty(program, result)
            unused = [" and ".join(f"0 in {self._shape(shape)}" for shape in group) for group in groups]
            checks[" or ".join([f"{count} > 0", *unused])] = "at least one element along the reduced axes"
        for store in (s for s in program.stores if s.in_place and not s.value.shape <= s.shape):
            whole = self._shape(store.shape | store.value.shape)
            checks[f"{whole} == {self._shape(store.shape)}"] = f"room in {store.name} for its new value"
        self.lines += [f"_require({condition}, {one_line(meaning)})" for condition, meaning in checks.items()]
        for requirement in dict.fromkeys(program.requirements):
            lines = self._on_host(requirement)
            if seen := [f"not _is_on_device({name})" for name in self._scalars_in(requirement)]:
                lines = [f"if {' and '.join(seen)}:", *(f"    {line}" for line in lines)]
            self.lines += lines
        for name in (store.name for store in program.stores if store.in_place):
            others = _listed([self._variables[tensor.name] for tensor in program.inputs if tensor.name != name])
            self.lines.append(f"_check_updated({one_line(name)}, {self._variables[name]}, {others})")
            for scalar in (self._variables[port.name] for port in program.signature.scalars):
                self.lines.append(f"{scalar} = _apart({scalar}, {self._variables[name]})")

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
        kernel = Kernel((Stage(verdict.shape, stores=(verdict,)),))
        signature = self._program.signature
        check = replace(self._program, signature=replace(signature, name=f"{signature.name}_check"), stores=(verdict,))
        words = [
            self._define(kernel, check),
            self._first,
            _listed([self._number(node) for node in kernels.numbers_of(kernel)]),
            one_line(f"{signature.name}: {' and '.join(each.text for each in requirements)}"),
        ]
        self.lines += [f"if {' or '.join(unseen)}:", *(f"    {line}" for line in _call("_require_on_device", words))]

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
