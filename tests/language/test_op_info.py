"""PyTorch's OpInfo samples through `from_torch`, and the manual's list of the operators for which that fails."""

import re

import pytest
from support import ROOT
from support.op_info import compare, database, samples_of

pytestmark = pytest.mark.exhaustive

PAGE = (ROOT / "docs/reference/pytorch.md").read_text()
PARTS = 32


def not_taken(names):
    """The manual lists them after this heading. A name that ends in * stands for all that begin so."""
    listed = " ".join(re.findall(r"`([^`]+)` \|$", PAGE.partition("## What is not taken")[2], re.MULTILINE)).split()
    pattern = "|".join(re.escape(name).replace(r"\*", ".*") for name in listed)
    return {name for name in names if re.fullmatch(pattern, name.removeprefix("nn.functional."))}


def test_the_manual_has_the_count():
    names = database()
    assert f"{len(names) - len(not_taken(names))} of the {len(names)} operators" in PAGE


@pytest.mark.parametrize("part", range(PARTS))
def test_every_sample_of_the_others_passes(part):
    infos = database()
    for name in sorted(infos.keys() - not_taken(infos))[part::PARTS]:
        samples = samples_of(infos[name])
        assert samples, name
        for sample in samples:
            compare(infos[name], sample)
