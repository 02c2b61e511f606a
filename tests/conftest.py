import os
import tempfile

import hypothesis
import numpy as np
import pytest

import opwright as ow

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    """A run has a cache of its own. Its workers inherit it, so that what one has built serves the others."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["OPWRIGHT_CACHE_DIR"] = folder.name


@pytest.fixture(autouse=True)
def _quiet_numpy_and_same_threads():
    count = ow.get_num_threads()
    with np.errstate(all="ignore"):
        yield
    ow.set_num_threads(count)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
