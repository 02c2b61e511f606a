import os
import tempfile

import hypothesis
import numpy as np
import pytest

import opwright as ow

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OPWRIGHT_CACHE_DIR"] = folder
        yield


@pytest.fixture(autouse=True)
def _quiet_numpy_and_same_threads():
    count = ow.get_num_threads()
    with np.errstate(all="ignore"):
        yield
    ow.set_num_threads(count)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
