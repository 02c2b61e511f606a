import gc
import os
import tempfile

import hypothesis
import numpy as np
import pytest

import opwright as ow

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--sm90", action="store_true", help="Compile for an H100 whatever Triton's interpreter runs.")


@pytest.fixture(autouse=True)
def _compile_what_is_interpreted(request, monkeypatch):
    if not request.config.getoption("--sm90"):
        return
    from opwright.backends.triton import loading
    from opwright.bench import sm90

    def build(*call, interpreted, build=loading.build):
        def launch(*arguments):
            kernels = []
            sm90.compiling(loading.plan_of(*call), kernels)(*arguments)
            assert all(kernel.asm["cubin"] for kernel in kernels)
            build(*call, interpreted=interpreted)(*arguments)

        return launch

    monkeypatch.setattr(loading, "build", build)


def pytest_configure(config):
    """The workers inherit a new cache, so that what one has built serves the others. They share the cores too."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["OPWRIGHT_CACHE_DIR"] = folder.name
        os.environ["OMP_WAIT_POLICY"] = "passive"  # a spinning thread would take another worker's core
        os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("long_on_chips") and "ascend9" in item.name:
            item.add_marker(pytest.mark.exhaustive)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would visit all of PyTorch and every test


@pytest.fixture(autouse=True)
def _quiet_numpy_and_same_threads():
    count = ow.get_num_threads()
    with np.errstate(all="ignore"):
        yield
    ow.set_num_threads(count)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
