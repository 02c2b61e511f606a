"""The small shapes that a project's own tests take in place of a large example call."""

import math

from opwright.backends.ascend.project.shrinking import shrunk


def test_a_length_shrinks_together_with_its_sum():
    def is_served(example):
        (_, joined), (heads, depth, first), (second,) = example
        return (heads, depth, second) == (40, 48, 64) and joined == first + second

    found = shrunk(((700, 576), (40, 48, 512), (64,)), 2**16, is_served)
    assert is_served(found) and max(map(math.prod, found)) <= 2**16
