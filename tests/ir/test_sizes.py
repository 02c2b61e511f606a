"""The simplifier of sizes, against Python's own integers."""

import operator

import hypothesis
from hypothesis import strategies as st

from opwright.ir import sizes

LEAST = {"a": 0, "b": 1, "c": 2, "d": -5}
ON_INTEGERS = {"+": operator.add, "-": operator.sub, "*": operator.mul, **sizes.OPERATIONS}
ON_SIZES = ON_INTEGERS | {"min": sizes.minimum, "max": sizes.maximum}

points = st.fixed_dictionaries({name: st.integers(least, least + 40) for name, least in LEAST.items()})
divisors = st.recursive(
    st.sampled_from(["b", "c", 1, 2, 3, 8]), lambda inner: st.tuples(st.sampled_from("+*"), inner, inner), max_leaves=3
)
formulas = st.recursive(
    st.sampled_from(list(LEAST)) | st.integers(-9, 9),
    lambda inner: (
        st.tuples(st.sampled_from(["+", "-", "*", "min", "max"]), inner, inner)
        | st.tuples(st.sampled_from(["//", "%"]), inner, divisors)
    ),
    max_leaves=8,
)


def computed(formula, operations, variables):
    if isinstance(formula, tuple):
        name, *operands = formula
        return operations[name](*(computed(operand, operations, variables) for operand in operands))
    return variables.get(formula, formula)


@hypothesis.given(formulas, st.lists(points, min_size=4, max_size=4))
@hypothesis.settings(max_examples=400)
def test_a_simplified_size_keeps_its_value_and_stays_within_its_bounds(formula, many):
    size = computed(formula, ON_SIZES, {name: sizes.variable(name, least) for name, least in LEAST.items()})
    low, high = sizes.bounds(size)
    for point in [LEAST, *many]:
        wanted = computed(formula, ON_INTEGERS, point)
        assert sizes.evaluate(size, point.get) == wanted
        assert eval(str(size), dict(point)) == wanted
        assert low <= wanted <= high


def test_an_index_is_taken_apart_again():
    n, i = sizes.variable("n", 1), sizes.variable("i")
    j = sizes.variable("j") % 8
    assert ((i * 8 + j) // 8, (i * 8 + j) % 8) == (i, j)
    assert ((i * n + i % n) // n, (i * n) % n) == (i, 0)
    assert sizes.minimum(n, n * n) == n
    assert (i + n) * (i - n) == i * i - n * n
