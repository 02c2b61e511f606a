"""What the tests of emitted projects share."""

import subprocess
import sys

import opwright as ow

SOC = "ascend910b"


@ow.operator
def blend(a, b, *, weight: float = 0.25):
    return a + weight * (b - a)


def command(*words, **options):
    words = [sys.executable, "-m", "opwright", "emit", *map(str, words)]
    return subprocess.run(words, capture_output=True, text=True, **options)
