"""Each script runs twice: alone, with our own workers, and beside PyTorch, with its OpenMP threads."""

import sys
import textwrap

import pytest
from support import run_python

import opwright as ow

START = """
import os, sys, threading, time, numpy as np, opwright as ow
from opwright import ops
ow.set_num_threads(2)
x = np.linspace(-3, 3, 300_001, dtype=np.float32)
def right(x=x):
    return np.allclose(ops.sinh(x), np.sinh(x), rtol=1e-6, atol=0)
def in_child(job):
    if (child := os.fork()) == 0:
        os._exit(0 if job() else 1)
    return os.waitpid(child, 0)[1] == 0
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(params=["", "import torch; torch.set_num_threads(2); torch.ones(10**6).sin()"], ids=["alone", "torch"])
def run(request):
    return lambda script: run_python(f"{request.param}\n{START}\n{textwrap.dedent(script)}")


def test_many_python_threads_from_the_first_call_on(run):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        def job(k):
            ow.set_num_threads(1 + k % 4)
            part = x[k :: 1 + k % 3][: 10 ** (k % 7)]
            mean = ops.kl_div(-abs(part), np.ones_like(part), reduction="mean")
            return right(part) and np.isclose(mean, abs(part).mean())
        with ThreadPoolExecutor(8) as pool:
            print(all(pool.map(job, range(1500))))
    """
    assert run(script) == "True"


def test_workers_that_fall_asleep_between_calls(run):
    script = """
        ow.set_num_threads(5)
        wanted = ops.sinh(x)
        print(all(time.sleep(k % 20 * 2e-5) or np.array_equal(ops.sinh(x), wanted) for k in range(1500)))
    """
    assert run(script) == "True"


def test_after_fork(run):
    assert run("print(right(), in_child(lambda: right() and in_child(right)), right())") == "True True True"


def test_fork_while_other_threads_compile_and_run(run):
    script = """
        def busy():
            for k in range(15):
                ow.operator(lambda x: ow.tanh(x) + k)(x)
        right()
        (thread := threading.Thread(target=busy)).start()
        print(all(in_child(lambda: right() and ow.operator(lambda x: x * 3)([1.0]) == 3) for _ in range(6)))
        thread.join()
    """
    assert run(script) == "True"


@linux_only
def test_workers_take_part_and_then_sleep(run):
    script = """
        from pathlib import Path
        def others():
            tasks = [task for task in Path("/proc/self/task").iterdir() if int(task.name) != os.getpid()]
            return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)
        def settled():
            time.sleep(0.5)
            return others()
        before = settled()
        assert all(right() for _ in range(20))
        after = settled()
        print(after > before, settled() == after)
    """
    assert run(script) == "True True"


@linux_only
def test_pytorchs_threads_are_borrowed_and_stay_safe_to_fork():
    script = """
        import torch
        from opwright.native.threads import pool
        torch.set_num_threads(2)
        print(right(), pool.workers, in_child(lambda: torch.ones(10**6).sin().sum() > 0))
    """
    assert run_python(START + textwrap.dedent(script)) == "True 0 True"


def test_a_first_import_in_a_forked_child_of_pytorch():
    script = """
        import os, torch
        torch.set_num_threads(2)
        torch.ones(10**6).sin()
        if os.fork() == 0:
            from opwright import ops
            print(ops.asin([1.0] * 10**6)[-1], flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(script).startswith("1.570796")


def test_dataloader_workers():
    script = """
        import torch
        class Data(torch.utils.data.Dataset):
            def __len__(self):
                return 6
            def __getitem__(self, k):
                return ops.sinh(torch.from_numpy(x) + k)
        right()
        loader = torch.utils.data.DataLoader(Data(), batch_size=None, num_workers=2, multiprocessing_context="fork")
        print(all(np.allclose(y, np.sinh(x + k), rtol=1e-6) for k, y in enumerate(loader)))
    """
    assert run_python(START + textwrap.dedent(script)) == "True"


def test_the_thread_count():
    assert run_python("import opwright as ow; print(ow.get_num_threads())", OMP_NUM_THREADS="3") == "3"
    ow.set_num_threads(5)
    for bad, kind in [(0, ValueError), (257, ValueError), (1.5, TypeError), ("2", TypeError)]:
        with pytest.raises(kind, match=f"count is {bad!r}"):
            ow.set_num_threads(bad)
    assert ow.get_num_threads() == 5


def test_a_thread_with_a_small_stack():
    script = """
        import threading, numpy as np, opwright as ow
        from opwright import ops
        x = np.ones((4, 120_000))[:, ::2]
        wide = ow.operator(lambda x: sum(ow.split(x, 16, -1)))
        def work():
            print(round(ops.softmax(x).sum()), ops.softmax(np.ones((70_000, 300)), dim=0)[0, 0] * 70_000, wide(x).min())
        work()
        threading.stack_size(192 * 1024)
        threading.Thread(target=work).start()
    """
    assert [round(float(word)) for word in run_python(script).split()] == [4, 1, 16] * 2
