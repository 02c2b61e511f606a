"""Element-wise nodes as Triton's Python. A function that Triton lacks becomes a device function, from its expansion."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from opwright import dtypes
from opwright.dtypes import DType
from opwright.generated import Names
from opwright.ir.expand import MissingFunctionError, expand, rounding_once, widen_halves
from opwright.ir.functions import FUNCTIONS
from opwright.ir.functions.arithmetic import equal, maximum, minimum
from opwright.ir.jumps import decisive
from opwright.ir.node import Apply, Constant, Input, Node, Parameter, cast, constant, where
from opwright.ir.program import Program
from opwright.ir.text import INFIX
from opwright.ir.walks import rewrite, walk

_OPERATORS = INFIX | {"bitwise_xor": "^", "left_shift": "<<", "right_shift": ">>"}
_FORMS = {
    "abs": "tl.abs({})",
    "take": "tl.load({} + ({}))",
    "floor": "tl.floor({})",
    "ceil": "tl.ceil({})",
    "fma": "tl.fma({}, {}, {})",
    "sqrt": "tl.sqrt({})",
    "sin": "tl.sin({})",
    "cos": "tl.cos({})",
    "where": "tl.where({}, {}, {})",
    "maximum": "tl.maximum({}, {}, tl.PropagateNan.ALL)",
    "minimum": "tl.minimum({}, {}, tl.PropagateNan.ALL)",
    **{name: f"_{name}({{}})" for name in ("tan", "round", "trunc")},  # these are in device_functions.py
    **{name: f"_{name}({{}}, {{}})" for name in ("copysign", "divide_to_zero", "fmod", "gcd")},
}
_ROUNDED = {"divide": "tl.div_rn({}, {})", "sqrt": "tl.sqrt_rn({})"}  # in float32 the plain ones are approximate
_APPROXIMATE = {name: f"tl.{name}({{}})" for name in ("exp", "exp2", "log", "log2", "rsqrt")}

_NATIVE = frozenset({*_OPERATORS, *_FORMS, "negative", "invert", "cast", "bitcast"})
# With no bit operations on offer, an expansion is picked that builds on the approximate functions.
_QUICK = _NATIVE - {"bitcast", "left_shift", "right_shift"} | {*_APPROXIMATE}
_NOT_INLINED = frozenset({*FUNCTIONS, *_NATIVE} - {"stretched", "usually", "flushable", "reciprocal"})
_NEVER_APPROXIMATE = _NATIVE - {*_ROUNDED} | {"sign", "stretched", "remainder"}
_LONGEST_INLINE = 36  # characters of an expression that is not given a name


def may_approximate(program: Program) -> bool:
    """Whether approximate instructions do no harm: every output has 16 bits, and no jump depends on such a result."""
    if any(store.dtype not in dtypes.HALVES for store in program.stores):
        return False
    exact = decisive(store.value for store in program.stores)
    return all(node.op in _NEVER_APPROXIMATE for node in exact if isinstance(node, Apply))


def type_of(dtype: DType) -> str:
    return "tl.int1" if dtype == dtypes.bool_ else f"tl.{dtype.name}"


def number(value: float, dtype: DType) -> str:
    """The shortest literal that gives this value in `dtype`."""
    if dtype not in dtypes.FLOATS:
        return repr(int(value))
    if not math.isfinite(value):
        return f'float("{value}")'
    short = float(str(dtypes.float32.type(value))) if dtype != dtypes.float64 else value
    return repr(short if dtypes.convert(short, dtype) == value else value)


class Functions:
    """The device functions of one module."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}

    def name(self, op: str, types: tuple[DType, ...], *, quick: bool) -> str:
        """The name of the device function for `op` on these dtypes. The first use adds its text."""
        parameters = [Input(dtype, name, "") for dtype, name in zip(types, "xyz", strict=False)]
        approximate = _expansion(op, parameters, _QUICK) if quick else None
        if approximate:
            name = f"_{op}_quick"
        elif types[0] == dtypes.float32:
            name = f"_{op}"
        else:
            name = f"_{op}_{types[0].name}"
        if name not in self.texts:
            body = approximate or _expansion(op, parameters, _NATIVE)
            assert body, f"{op} has no expansion for Triton"
            self.texts[name] = self._definition(name, parameters, body, quick=bool(approximate))
        return name

    def _definition(self, name: str, parameters: Sequence[Input], body: Node, *, quick: bool) -> str:
        names = [parameter.name for parameter in parameters]
        lines = Lines(self, Names(names), quick=quick)
        (result,) = lines.values([body], {parameter: parameter.name for parameter in parameters})
        head = [f"def {name}({', '.join(names)}):"]
        if len(parameters) == 2:  # for the reason that `Lines._condition` gives
            head.append("x, y = tl.broadcast(x, y)")
        return "@triton.jit\n" + "\n    ".join([*head, *lines.statements, f"return {result}"])


def _expansion(op: str, placeholders: Sequence[Node], has: frozenset[str]) -> Node | None:
    """The first expansion of `op` that can be built from the functions in `has`. It is expanded one level only."""
    for expansion in FUNCTIONS[op].expansions:
        body = expansion(*placeholders)
        try:
            expand([body], has)
        except MissingFunctionError:
            continue
        return body
    return None


class Lines:
    """The statements of one block. With `quick`, float32 uses the GPU's approximate instructions."""

    def __init__(self, functions: Functions, names: Names, *, quick: bool) -> None:
        self.statements: list[str] = []
        self._functions = functions
        self._names = names
        self._quick = quick
        self._texts: dict[Node, str] = {}
        self._needs_brackets: set[Node] = set()  # when their text is an operand

    def values(
        self,
        roots: Sequence[Node],
        given: Mapping[Node, str],
        name_of: Callable[[Node], str | None] = lambda node: None,
    ) -> list[str]:
        """An expression for each root, from the variables that hold `given`."""
        placeholders = {node: _variable(node, name) for node, name in given.items()}
        written = walk(roots, stop=given)
        inlined = expand(rewrite(written, given=placeholders), _NOT_INLINED)
        plain = rewrite(rounding_once(widen_halves(inlined)), _saturating)
        legal = dict(zip(written, plain, strict=True))
        named = {}
        for old, new in legal.items():
            if name := name_of(old):
                named[new] = name
        results = [legal[root] for root in roots]
        nodes = walk(results)
        uses = Counter([*results, *(source for node in nodes for source in node.sources)])
        for node in nodes:
            if isinstance(node, Apply):
                text = self._applied(node)
                if uses[node] > 1 or node in named or (len(text) > _LONGEST_INLINE and node not in results):
                    variable = self._names.new(named.get(node, "t"))
                    self.statements.append(f"{variable} = {text}")
                    text = variable
                    self._needs_brackets.discard(node)
                self._texts[node] = text
        return [self._typed(result) for result in results]

    def _applied(self, node: Apply) -> str:
        op, args = node.op, node.args
        dtype = args[-1].dtype
        quick = self._quick and dtype == dtypes.float32
        if op in ("cast", "truncated", "bitcast"):
            return self._cast(node)
        if op in ("negative", "invert"):
            self._needs_brackets.add(node)
            return self._unary(node)
        form = None
        if dtype == dtypes.float32:
            form = _APPROXIMATE.get(op) if quick else _ROUNDED.get(op)
        bare = self._typed if all(isinstance(arg, Constant) for arg in args) else self._bare
        if not form and op in _OPERATORS:
            self._needs_brackets.add(node)
            if dtype == dtypes.bool_ and node.shape:
                return f" {_OPERATORS[op]} ".join(map(self._condition, args))
            return f" {_OPERATORS[op]} ".join(self._operand(arg, bare) for arg in args)
        form = form or _FORMS.get(op)
        if form:
            return form.format(*map(bare if form.startswith("tl.") else self._typed, args))
        name = self._functions.name(op, tuple(arg.dtype for arg in args), quick=quick)
        return f"{name}({', '.join(map(self._typed, args))})"

    def _unary(self, node: Apply) -> str:
        (x,) = node.args
        operand = self._operand(x, self._typed)
        if node.op == "negative":
            return f"{operand} * -1.0" if x.dtype in dtypes.FLOATS else f"-{operand}"
        if x.dtype.kind == "u":  # the interpreter of Triton 3.7 has no ~ for these
            return f"{operand} ^ {self._typed(constant(math.inf, x.dtype))}"
        return f"~{operand}"

    def _cast(self, node: Apply) -> str:
        (x,) = node.args
        goal = node.dtype
        text = self._operand(x, self._typed)
        if node.op == "bitcast":
            return f"{text}.to({type_of(goal)}, bitcast=True)"
        if dtypes.bfloat16 in (x.dtype, goal) and dtypes.float32 not in (x.dtype, goal):
            text += ".to(tl.float32)"
        return f"{text}.to({type_of(goal)})"

    def _condition(self, node: Node) -> str:
        """Triton's interpreter turns a comparison of two single numbers into floats when it meets a tile."""
        return self._operand(node, self._typed) if node.shape else f"tl.where({self._typed(node)}, True, False)"

    def _operand(self, node: Node, spelt: Callable[[Node], str]) -> str:
        return f"({spelt(node)})" if node in self._needs_brackets else spelt(node)

    def _bare(self, node: Node) -> str:
        """Triton takes a plain literal for a float32 or an int32, unless the float is out of the normal range."""
        if isinstance(node, Constant) and node.dtype in (dtypes.float32, dtypes.int32) and not _is_minus_zero(node):
            is_subnormal = 0 < abs(node.value) < dtypes.finfo(dtypes.float32).smallest_normal * 2
            if not (is_subnormal or 3e38 < abs(node.value) < math.inf):
                return number(node.value, node.dtype)
        return self._typed(node)

    def _typed(self, node: Node) -> str:
        if isinstance(node, Input | Parameter):
            return node.name
        if not isinstance(node, Constant):
            return self._texts[node]
        if _is_minus_zero(node):  # some releases of Triton make a constant of any zero +0
            return f"tl.full((), {-(2**31)}, tl.int32).to(tl.float32, bitcast=True).to({type_of(node.dtype)})"
        if node.dtype == dtypes.bfloat16:
            return f"tl.full((), {number(node.value, dtypes.float32)}, tl.float32).to(tl.bfloat16)"
        return f"tl.full((), {number(node.value, node.dtype)}, {type_of(node.dtype)})"


def _variable(node: Node, name: str) -> Node:
    """A leaf that stands for the variable which holds `node`. It has a shape only if `node` has one."""
    return Input(node.dtype, name, "") if node.shape else Parameter(node.dtype, name)


def _is_minus_zero(node: Constant) -> bool:
    return node.value == 0 and math.copysign(1, node.value) < 0


def _saturating(node: Node) -> Node:
    """Triton leaves a cast to an integer undefined for NaN and for a float that is out of range."""
    if not (isinstance(node, Apply) and node.op == "cast" and node.dtype in dtypes.INTEGERS):
        return node
    (x,) = node.args
    if x.dtype not in dtypes.FLOATS:
        return node
    x = cast(x, dtypes.widened(x.dtype))
    low, high = (dtypes.convert(limit, node.dtype).item() for limit in (-math.inf, math.inf))
    if node.dtype.itemsize < 4:  # both limits are then floats too
        return Apply(node.dtype, "truncated", (where(equal(x, x), minimum(maximum(x, low), high), 0),))
    inside = Apply(node.dtype, "truncated", (where((x >= low) & (x < high + 1), x, 0),))
    return where(x >= high + 1, high, where(x < low, low, inside))
