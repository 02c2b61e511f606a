"""The rules of the API's pages, each on a call that breaks it and on its nearest twin that keeps it."""

import numpy as np
import pytest
from support import TESTS

from opwright.sim import Simulator

RULES = TESTS / "operators" / "rules"
X = np.arange(1024, dtype=np.float32)
SOCS = ("ascend910b", "ascend950")

ON_EVERY_CHIP = {
    "bad-parameter": [
        *("256 row sums", "256 repeats", "256 repeats of Brcb", "a stride of 256", "a stride of 256 in Duplicate"),
        *("a stride of 65536", "a long row", "a long gap", "one block for all", "Brcb into one block"),
        *("a negative shift", "a padded long", "an offset in elements", "a base in elements"),
    ],
    "misaligned": ["a value with its index", "values with their indices", "an odd global address"],
    "bad-dtype": [
        *("masked bytes", "masked longs", "bits in words", "integers into the register", "a narrow pattern"),
        "a truncated scalar",
    ],
    "overlap": [
        *("part of a repeat", "part of a repeat, backwards", "interleaved blocks", "the next repeat", "a sum in src0"),
        *("a quotient in src1", "a fused sum", "narrowing", "a widening Axpy", "a widening MulAddDst"),
        *("a shifted Select", "a shifted copy", "Brcb in place", "Gather in place", "a shifted Transpose"),
        *("row sums in place", "bits in place", "Sinh in place", "a shifted Trunc", "a shifted Floor"),
        *("Power in place", "Sum in place", "Broadcast in place", "narrowing one repeat", "widening one repeat"),
    ],
    "small-scratch": ["Lgamma", "Sum", "ReduceSum by rows", "ReduceMax by columns", "ReduceSum of 300 repeats"],
    "uninitialised": ["a reused matrix", "a sum from the register"],
}
ON_THE_910S = {
    "bad-parameter": ["a long shift", "a ragged row"],
    "bad-dtype": ["a fill of bytes"],
    "dropped-tail": ["a short Compare"],
    "overlap": ["scratch over the source", "work ahead of the source"],
    "small-scratch": [
        *("Sinh", "Sinh of half", "Sinh in the free UB", "Cos that reuses", "Power", "ClampMax", "Axpy", "Broadcast"),
        *("ReduceMax", "ReduceMin with its index"),
    ],
    "uninitialised": ["scratch that is read", "work that is read", "a reused source"],
}
ON_THE_950 = {"bad-parameter": ["a short Compare"], "small-scratch": ["ReduceSum by count"]}


def kinds_by_name(*tables):
    return {name: kind for table in tables for kind, names in table.items() for name in names}


KINDS = {"ascend910b": kinds_by_name(ON_EVERY_CHIP, ON_THE_910S), "ascend950": kinds_by_name(ON_EVERY_CHIP, ON_THE_950)}


@pytest.fixture(scope="module")
def run():
    simulators = {soc: Simulator(RULES, soc) for soc in SOCS}
    return lambda soc, name, x=X, faulty=False: simulators[soc].run({"x": x}, {"kernel": name, "faulty": faulty})


@pytest.fixture(scope="module")
def result_of(run):
    def result(soc, name, x=X):
        done = run(soc, name, x)
        assert done.findings == []
        return done.outputs["y"]

    return result


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("name", kinds_by_name(ON_EVERY_CHIP, ON_THE_910S, ON_THE_950))
def test_a_call_is_a_finding_only_where_it_breaks_its_chips_rule(run, soc, name):
    findings = run(soc, name, faulty=True).findings
    if name not in KINDS[soc]:
        assert findings == []
        return
    assert [finding.kind for finding in findings] == [KINDS[soc][name]]
    assert findings[0].source.startswith(f'CASE("{name}")')
    assert run(soc, name).findings == []


def test_a_finding_gives_the_need_and_what_there_is(run):
    (finding,) = run("ascend910b", "Sinh of half", faulty=True).findings
    assert finding.message == "Sinh needs 1024 bytes of scratch, but is given 992"
    (finding,) = run("ascend950", "a long row", faulty=True).findings
    assert finding.message == "blockLen is given 65568, which its type cuts to 32"


def pairwise(terms):
    while terms.shape[-1] > 1:
        terms = terms[..., ::2] + terms[..., 1::2]
    return terms[..., 0]


def test_each_chip_adds_in_its_own_order(result_of):
    x = np.random.default_rng(18).standard_normal(1024).astype(np.float32)
    rows = x.reshape(16, 64)
    in_sequence, tree = np.cumsum(pairwise(rows)), pairwise(x[:512])
    by_lanes = pairwise((rows[0] + rows[3]) + (rows[1] + rows[2]))
    assert in_sequence[7] != tree and len(np.unique([in_sequence[3], by_lanes, pairwise(x[:256])])) == 3
    assert list(result_of("ascend910b", "sums", x)[:3]) == [in_sequence[7], tree, in_sequence[3]]
    assert list(result_of("ascend950", "sums", x)[:3]) == [tree, tree, by_lanes]


def test_a_masked_lane_keeps_its_place_in_a_sum(result_of):
    x = np.resize(np.float32([2**24, 5, 1, 1]), 1024)
    assert result_of("ascend910b", "a masked sum", x)[0] == 2**24 + 2


@pytest.mark.parametrize(("soc", "rest"), [("ascend910b", 7), ("ascend950", -np.inf)])
def test_only_the_950_writes_for_a_block_that_is_masked_out(result_of, soc, rest):
    assert list(result_of(soc, "masked blocks")[:8]) == [7, 15, *[rest] * 6]


@pytest.mark.parametrize(("soc", "bits"), [("ascend910b", 2**64 - 1), ("ascend950", 255)])
def test_only_the_950_masks_a_comparison(result_of, soc, bits):
    y = result_of(soc, "a masked Compare")
    assert (y.view(np.uint64)[0], y[2]) == (bits, 7)


def test_an_atomic_copy_adds_in_the_dtype_that_was_set(result_of):
    y = result_of("ascend910b", "an atomic sum of integers", np.arange(1024, dtype=np.int32).view(np.float32))
    assert list(y[:8].view(np.int32)) == list(np.float32(1).view(np.int32) + np.arange(8))


def test_gather_mask_ends_counter_mode(result_of):
    assert list(np.flatnonzero(result_of("ascend910b", "the mode after GatherMask", X + 1))) == [0, 64]


@pytest.mark.parametrize(("soc", "pitch"), [("ascend910b", 8), ("ascend950", 5)])
def test_only_the_910s_take_rows_as_padded(result_of, soc, pitch):
    assert list(result_of(soc, "ragged rows")[:4]) == list(np.arange(4) * pitch + 4)


@pytest.mark.parametrize(
    ("soc", "own"),
    [
        ("ascend910b", "Lgamma=6656..52000 Power=2048..28256 Broadcast=3584..4672"),
        ("ascend950", "Lgamma=4000..4000 Power=12000..12000 Broadcast=0..0"),
    ],
)
def test_the_host_is_told_the_vendors_sizes(run, soc, own):
    """The figures are worked out by hand from the vendor's tiling functions."""
    shared = "Sinh=1024..8000 Cos=512..8000 Exp=1024..16000 Fmod=2048..16000 Clamp=64..1000 Gelu=768..12000 Sum=64..64"
    with pytest.raises(ValueError) as refusal:
        run(soc, "sizes")
    assert {*own.split(), *shared.split(), "ReduceSum=2560..2560", "ReduceMax=3328..3328"} <= {
        *str(refusal.value).split()
    }
