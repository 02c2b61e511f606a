"""Ctrl-C in a call that would take hours. `benchmarks/overheads.py` measures how soon it acts."""

import pytest
from support import run_python

INTERRUPTED = """
    import os, signal, threading, numpy as np, opwright as ow
    {prelude}
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    ow.set_num_threads({threads})
    pairs = ow.operator(lambda a, b: ow.sum(ow.sin(a * b), {axis}))
    for length in (5000, 2**22, 2**22):  # the general path, and then a shortcut
        x = np.full(length, 0.5, np.float32)
        if length > 5000:
            threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            pairs(x[:, None], x)
        except KeyboardInterrupt:
            print("stopped")
    print(np.allclose(pairs(x[:5000, None], x[:5000]).sum(), 5000**2 * np.sin(0.25)))
"""


@pytest.mark.parametrize(("threads", "axis", "prelude"), [(1, None, ""), (3, -1, ""), (2, 0, "import torch")])
def test_ctrl_c_stops_a_call_and_later_calls_work(threads, axis, prelude):
    script = INTERRUPTED.format(threads=threads, axis=axis, prelude=prelude)
    assert run_python(script).split() == ["stopped", "stopped", "True"]


def test_an_update_in_place_is_never_left_half_done():
    script = """
        import signal, numpy as np, opwright as ow

        @ow.operator
        def step(x: ow.InOut):
            y = x
            for _ in range(40):
                y = ow.sin(y) + 1
            x[...] = y

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = np.full(2**24, 0.5, np.float32)
        step(x)
        x[...] = 0.5
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            step(x)
            signal.pause()
        except KeyboardInterrupt:
            print(x.min() == x.max())
    """
    assert run_python(script) == "True"
