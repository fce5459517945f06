import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

import qdfast as qd
from qdfast import _core

os.environ.setdefault("GOMP_SPINCOUNT", "10000")  # as the command line does, for busy machines
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def expected():
    """Opens a file of expected values."""

    def read(name):
        with np.load(Path(__file__).parent / "data" / f"{name}.npz") as arrays:
            return dict(arrays)

    return read


@pytest.fixture(autouse=True)
def _reset_process_settings():
    threads = qd.get_num_threads()
    yield
    qd.set_num_threads(threads)
    _core.limit_instructions("best")
