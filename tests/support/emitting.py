"""What the tests of emitted projects share."""

import os
import subprocess
import sys

import opwright as ow
from support import TESTS

SOC = "ascend910b"


@ow.operator
def blend(a, b, *, weight: float = 0.25):
    return a + weight * (b - a)


def command(*words, **options):
    words = [sys.executable, "-m", "opwright", "emit", *map(str, words)]
    path = os.pathsep.join(
        filter(None, [os.environ.get("PYTHONPATH"), str(TESTS)])
    )  # a test's own file imports from it
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}, **options)
