"""The C++ that runs a sequence of passes: the kernel's statements, and the host's steps that prepare each."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.host.shapes import HostShapes
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.lowering.folds import Fold, Folds
from opwright.backends.ascend.lowering.kernels import Formula, Kernels
from opwright.backends.ascend.lowering.operands import Lookup, Operand, Place
from opwright.backends.ascend.lowering.passes import LOGITS, Graph, Kind, Pass
from opwright.backends.ascend.rewrites.counts import length_name
from opwright.backends.ascend.rewrites.nodes import Scores
from opwright.chips.data_types import cpp_type, ge_type
from opwright.errors import EmitError
from opwright.ir.node import Input
from opwright.ir.symbols import AtTurn, Shape, Turns

SCALARS = "@scalars, "  # these are placeholders for text that is known only once the whole operator is lowered
LOAD = "@load"
NO_BIAS = "@no bias, "
ON_VECTORS = "@vectors "  # it begins a statement for the vector cores alone
ON_CUBES = "@cubes "
_ORDERS = {True: "Order::BY_TERMS", False: "Order::BY_LINES"}
_ATOMIC = {"set": "Out", "add": "AddOut", "maximum": "MaxOut", "minimum": "MinOut"}


@dataclass(frozen=True)
class Launches:
    statements: tuple[str, ...]
    fits: tuple[str, ...]  # the host's steps that fail if rows do not fit in the UB
    steps: tuple[str, ...]  # the host's other steps
    sizes: dict[str, int]  # how many elements are used of each array in the tiling data
    formulas: tuple[Formula | None, ...]  # of each pass


def scattered_class(lookup: Lookup, *, is_written: bool) -> str:
    """The C++ class of an operand whose every element has an offset of its own."""
    return _ATOMIC[lookup.op].replace("Out", "Put") if is_written else "Taken"


def launches(
    passes: Sequence[Pass], interface: Interface, kernels: Kernels, folds: Folds, shapes: HostShapes, variant: str
) -> Launches:
    writer = _Writer(interface, kernels, folds, shapes, variant)
    for turns, run in itertools.groupby(passes, lambda each: each.turns):
        writer.add(list(run), turns)
    return writer.finished()


class _Writer:
    def __init__(self, interface: Interface, kernels: Kernels, folds: Folds, shapes: HostShapes, variant: str) -> None:
        self._interface = interface
        self._kernels = kernels
        self._folds = folds
        self._shapes = shapes
        self._variant = variant
        self._lines: list[str] = []
        self._fits: dict[str, None] = {}
        self._steps: dict[str, None] = {}
        self._formulas: list[Formula | None] = []
        self._slots: dict[str, dict[object, int]] = {}
        self._under_way: list[Pass] = []  # the passes since the cores last waited for each other
        self._most = {"operands": 1, "axes": 2, "batch": 1}  # the most that one walk or product has
        self._is_open = False  # the latest pass still needs its EndPass

    def add(self, passes: Sequence[Pass], turns: Turns | None) -> None:
        if turns:
            self._end_pass()
            count = self._member("turns", turns)
            self._add_step(f"Repeat({count}, {self._shapes[turns.count]})")
            head = f"{count}; turn-- > 0;" if turns.is_reversed else f"0; turn < {count}; ++turn"
            self._lines.append(f"for (int64_t turn = {head}) {{")
        for each in passes:
            self._end_pass(waits=any(map(each.must_wait_for, self._under_way)))
            self._add_pass(each)
            self._under_way.append(each)
            self._is_open = True
        if turns:
            self._end_pass()
            self._lines.append("}")

    def finished(self) -> Launches:
        self._divide_products()
        temporaries = [place for place in self._slots.get("offsets", ()) if isinstance(place, Place)]
        if computed := self._interface.computed:
            lengths = [cpp.camel(length_name(tensor.source)) for tensor in computed]
            if not {place.name for place in temporaries}.issuperset(lengths):
                raise EmitError("an output's length depends on the data in only some of its calls. Emit those apart.")
            self._end_pass()
            self._lines.append(f"{ON_VECTORS}ReportShapes(pipe, shapes, tiling.shapes, {', '.join(lengths)});")
        head = [f"GM_ADDR {place.name} = user + tiling.offsets[{slot}];" for slot, place in enumerate(temporaries)]
        sizes = {array: len(slots) for array, slots in self._slots.items()} | self._most
        return Launches((*head, *self._lines), tuple(self._fits), tuple(self._steps), sizes, tuple(self._formulas))

    def _member(self, array: str, key: object) -> str:
        """The element of an array in the tiling data that serves `key`."""
        slots = self._slots.setdefault(array, {})
        return f"tiling.{array}[{slots.setdefault(key, len(slots))}]"

    def _add_step(self, step: str) -> None:
        self._steps[step] = None

    def _end_pass(self, *, waits: bool = True) -> None:
        if self._is_open:
            self._lines.append("EndPass(pipe);" if waits else "EndPass(pipe, false);")
        if waits:
            self._divide_products()
        self._is_open = False

    def _divide_products(self) -> None:
        """Divides the cube cores among the products that are under way together."""
        if count := sum(each.kind is Kind.PRODUCT for each in self._under_way):
            first = len(self._slots["products"]) - count
            self._add_step(f"DivideProducts(launch, &tiling.products[{first}], {count})")
        self._under_way = []

    def _add_pass(self, each: Pass) -> None:
        for place in each.needed:
            if place.is_temporary:
                self._reserve(place, f"Count({self._shapes[place.shape]})")
        computing = replace(each, writes=(LOGITS,)) if each.kind is Kind.ATTENTION else each
        folds = self._folds.of(computing)
        formula = self._kernels.formula(computing, self._variant, folds) if each.is_walked else None
        self._formulas.append(formula)
        if formula and each.kind is Kind.ATTENTION:
            self._add_attention(each, formula)
        elif formula:
            self._add_walk(each, formula, folds)
        elif each.kind is Kind.PRODUCT:
            self._add_product(each)
        elif each.kind is Kind.FILL:
            self._add_fill(each)
        else:
            self._add_sort_or_scatter(each, folds)

    def _add_fill(self, each: Pass) -> None:
        dtype = each.writes[0].dtype(each.rows[0])
        name = f"NUMBERS_{len(self._formulas)}"
        numbers = [cpp.literal(number, dtype) for number in np.frombuffer(each.content, dtype)]
        addresses = self._addresses(each.operands, each)
        self._lines.append(f"const {cpp_type(dtype)} {name}[] = {cpp.braced(numbers or ['0'])};")
        self._lines.append(f"{ON_VECTORS}WriteNumbers(pipe, {addresses}, {name}, {len(numbers)});")

    def _add_sort_or_scatter(self, each: Pass, folds: Sequence[Fold]) -> None:
        (spare,) = each.spares
        result = self._shapes[each.domain]
        source = self._shapes[each.reads[-1].shape]  # the keys, or the updates
        if each.kind is Kind.SORT:
            kernel = "SortKernel"
            part = self._member("sortings", spare)
            self._add_step(f"DivideSort(launch, {part}, {self._offset(spare)}, {source}, {result})")
        else:
            (fold,) = folds
            kernel = f"ScatterKernel<{fold.name}>"
            part = self._member("scatterings", spare)
            sizes = f"sizeof({fold.type}), {{{fold.tiles}, {fold.masks}}}"
            self._add_step(f"DivideScatter(launch, {part}, {self._offset(spare)}, {result}, {source}, {sizes})")
        addresses = self._addresses(each.operands, each)
        self._lines.append(f"{ON_VECTORS}{kernel}(pipe, {LOAD}({part}), {addresses}).Process({spare.name});")

    def _add_product(self, each: Pass) -> None:
        product, arguments = self._shapes.product(each)
        first, second, *lower_parts = each.factors
        left, right = (second, first) if product.is_swapped else (first, second)
        (result,) = each.writes
        element = self._kernels.element
        part = self._member("products", len(self._formulas))
        self._most["batch"] = max(self._most["batch"], len(product.batch))
        self._add_step(f"SetProduct({part}, {self._ge_type(left)}, {1 + len(lower_parts)}, {arguments})")
        types = [element(left), element(result), *(_ORDERS[by_terms] for by_terms in product.by_terms)]
        parts = cpp.braced(operand.place.name for operand in (left, *lower_parts))
        given = [parts, right.place.name, self._address(result, is_written=True)]
        if product.turn_strides != (0, 0):
            given.append(f"{NO_BIAS}turn")
        elif each.bias:
            (bias,) = each.reads
            given.append(f"{'Column' if each.bias.is_by_column else 'Row'}Bias<{element(bias)}>{{{bias.place.name}}}")
        self._lines.append(f"{ON_CUBES}RunProduct<{', '.join(types)}>(pipe, {LOAD}({part}), {', '.join(given)});")

    def _add_attention(self, each: Pass, formula: Formula) -> None:
        """The kernel has its own tiles of scores and logits, so their ports only say how the rows lie."""
        attention, arguments = self._shapes.attention(each)
        domain = self._shapes[each.domain]
        (slots,) = each.spares
        queries, _, values = each.factors
        own = f"{{0, ge::DT_FLOAT, Dense({domain})}}"
        ports = [own]
        streams = []
        for operand in each.reads:
            is_scores = isinstance(operand.place.counts, Scores)
            ports += [own] if is_scores else self._ports(operand, each)
            streams.append("Scores()" if is_scores else self._stream(operand, is_written=False))
        self._note_sizes(len(ports), each.domain)
        result_row_axes = len(each.destination.axes) - 1 if each.destination else 1
        query_row_axes = self._shapes.most_axes(queries.shape) - 1
        self._most["batch"] = max(self._most["batch"], len(attention.batch), result_row_axes, query_row_axes)
        part = self._member("attentions", slots)
        walk = self._member("walks", slots)
        self._add_step(
            f"DivideAttention(launch, {part}, {walk}, {self._offset(slots)}, {arguments}, {domain}, {formula.scratch}, "
            f"{cpp.braced(ports)})"
        )
        types = [self._kernels.element(operand) for operand in (queries, values, *each.writes)]
        types += [_ORDERS[by_terms] for by_terms in attention.by_terms]
        if each.query_views is not None:
            types.append("true")
        addresses = self._addresses([*each.factors, *each.writes], each)
        kernel = f"AttentionKernel<{', '.join(types)}>({LOAD}({part}), {addresses}, {slots.name})"
        self._lines += [
            f"{ON_CUBES}{kernel}.Multiply(pipe);",
            f"{ON_VECTORS}{kernel}.template Weigh<{self._instance(formula)}, {str(each.zeroes_masked_rows).lower()}>"
            f"(pipe, {LOAD}({walk}), {SCALARS}{', '.join(streams)});",
        ]

    def _note_sizes(self, operands: int, domain: Shape) -> None:
        self._most["operands"] = max(self._most["operands"], operands)
        self._most["axes"] = max(self._most["axes"], self._shapes.most_axes(domain))

    def _instance(self, formula: Formula) -> str:
        return f"{formula.name}<{self._kernels.types.arguments}{', true' * len(self._kernels.switches)}>"

    def _add_walk(self, each: Pass, formula: Formula, folds: Sequence[Fold]) -> None:
        domain = self._shapes[each.domain]
        reads = [self._stream(operand, is_written=False) for operand in each.reads]
        axes = [] if each.kind is Kind.MAP else [self._shapes.axes(each.domain, each.axes)]
        ports = [port for operand in each.operands for port in self._ports(operand, each)]
        self._note_sizes(max(len(ports), 2 * len(each.spares)), each.domain)
        arguments = ", ".join([domain, *axes, formula.scratch, cpp.braced(ports)])
        walk = self._member("walks", (each.kind, arguments))
        if each.kind is Kind.REDUCTION:
            rest = self._member("walks", (walk, "rest"))
            self._add_step(f"DivideReduction(launch, {walk}, {rest}, {arguments})")
            self._add_reduction(each, formula, folds, reads, walk, rest)
        elif each.kind is Kind.SCAN:
            self._add_step(f"DivideScan(launch, {walk}, {arguments})")
            carries = each.spares[0]
            self._reserve(carries, f"launch.platform.cores * {walk}.pitch", folds[0].dtype)
            result = self._address(each.writes[0], is_written=True)
            self._run("RunScan", formula, walk, [f"Running<{folds[0].name}>({result}, {carries.name})", *reads])
        else:
            if each.kind is Kind.RESIDENT:
                self._fits[f"DivideRows(launch, {walk}, {arguments})"] = None
            else:
                self._add_step(f"DivideMap(launch, {walk}, {arguments})")
            writes = [self._stream(operand, is_written=True) for operand in each.writes]
            self._run("RunMap", formula, walk, [*writes, *reads])

    def _add_reduction(
        self, each: Pass, formula: Formula, folds: Sequence[Fold], reads: Sequence[str], walk: str, rest: str
    ) -> None:
        """Reduces to parts, and then combines those. A single part is written straight to the result."""
        for parts in each.spares:
            self._reserve(parts, f"({walk}.parts > 1) * {walk}.parts * {walk}.results")
        triples = list(zip(folds, each.writes, each.spares, strict=True))
        first = (f"Total<{fold.name}>({walk}.parts > 1 ? {parts.name} : {o.place.name})" for fold, o, parts in triples)
        self._run("RunReduction", formula, walk, [*first, *reads])
        self._lines += [f"if ({walk}.parts > 1) {{", "EndPass(pipe);"]
        totals = [f"Total<{fold.name}>({operand.place.name})" for fold, operand, _ in triples]
        given = [f"In<{fold.type}>({parts.name})" for fold, _, parts in triples]
        combining = self._kernels.formula(_combining_parts(each), "", folds, purpose="Parts")
        self._run("RunReduction", combining, rest, [*totals, *given])
        self._lines.append("}")

    def _run(self, function: str, formula: Formula, walk: str, streams: Iterable[str]) -> None:
        self._lines.append(
            f"{ON_VECTORS}{function}<{self._instance(formula)}>(pipe, {LOAD}({walk}), {SCALARS}{', '.join(streams)});"
        )

    def _offset(self, place: Place) -> str:
        return self._member("offsets", place)

    def _reserve(self, place: Place, count: str, dtype: dtypes.DType | None = None) -> None:
        bits = 8 * (dtype or place.workspace_dtype).itemsize
        size = "" if bits == 32 else f", sizeof(int{bits}_t)"
        self._add_step(f"Reserve(launch, {self._offset(place)}, {count}{size})")

    def _address(self, operand: Operand, *, is_written: bool) -> str:
        tensor = operand.place.tensor
        is_both = tensor in self._interface.inputs and tensor in self._interface.outputs
        return f"{operand.place.name}Out" if is_written and is_both else operand.place.name

    def _addresses(self, operands: Iterable[Operand], each: Pass) -> str:
        return ", ".join(self._address(operand, is_written=operand in each.writes) for operand in operands)

    def _ge_type(self, operand: Operand) -> str:
        place = operand.place
        return f"call.{place.name}.type" if place.tensor else ge_type(place.workspace_dtype)

    def _stream(self, operand: Operand, *, is_written: bool) -> str:
        """The C++ object that moves an operand's tiles."""
        lookup = operand.lookup
        parts = [operand, *(position for position, _ in operand.positions)]
        if lookup:
            parts.append(lookup.picks)
        turn = ["turn"] if any(isinstance(view, AtTurn) for part in parts for view in part.views) else []
        if operand.place.counts:
            return f"Positions({', '.join(turn)})"
        element = self._kernels.element(operand)
        arguments = [self._address(operand, is_written=is_written)]
        if not lookup:
            kind = f"Out<{element}>" if is_written else f"In<{element}>"
        elif lookup.by_rows:
            kind = f"Picked<{_ATOMIC[lookup.op] if is_written else 'In'}<{element}>>"
        else:
            kind = f"{scattered_class(lookup, is_written=is_written)}<{element}>"
        if lookup:
            arguments.append(lookup.picks.place.name)
        return f"{kind}({', '.join([*arguments, *turn])})"

    def _ports(self, operand: Operand, each: Pass) -> list[str]:
        """The `Port` initialisers that describe an operand to the host's `Tiler`."""
        is_written = any(operand is own for own in each.writes)
        lookup = operand.lookup
        shapes = self._shapes
        uses = ["WRITE"] if is_written else ["READ"]
        if not is_written and each.keeps(operand):
            uses.append("KEPT")
        if is_written and each.kind in (Kind.REDUCTION, Kind.SCAN):
            uses.append("TOTAL")
        flipped = each.axes if each.is_reversed else ()

        def port(uses: Sequence[str], of: Operand | None, layout: str) -> str:
            kind = self._ge_type(of) if of else ge_type(dtypes.int32)
            return f"{{{' | '.join(uses) or 0}, {kind}, {layout}}}"

        if operand.by_row:
            return [port([*uses, "BY_ROW"], operand, shapes.results(each.domain, each.axes))]
        if operand.positions and not lookup:
            return [port(["COUNTED"], None, shapes.summed(operand.positions, each.domain))]
        if not lookup:
            layout = shapes.layout(operand, each.domain, flipped)
            return [port(["COUNTED"] if operand.place.counts else uses, operand, layout)]
        picks = shapes.layout(lookup.picks, each.domain, flipped)
        positions = shapes.summed(operand.positions, each.domain)
        if lookup.by_rows:
            return [port([*uses, "PICKED"], operand, positions), port([], None, picks)]
        lanes = [] if self._kernels.chip.has_registers else ["EVERY_LANE"]  # threads pass over the gaps
        chosen = port(["READ", "KEPT", *lanes], None, picks)
        return [port(["TAKEN"], operand, "{}"), chosen, port(["COUNTED", *lanes], None, positions)]


def _combining_parts(reduction: Pass) -> Pass:
    """The pass that gives the parts of a reduction to its totals."""
    names = cpp.Names()
    operands = tuple(Operand(names.new("parts"), replace(o.place, name="parts")) for o in reduction.writes)
    graph = Graph(tuple(Input(o.place.workspace_dtype, f"{o.name}In", "") for o in operands), {})
    return Pass(Kind.REDUCTION, frozenset(), operands, operands, (graph,), reduction.rows[:1], folds=reduction.folds)
