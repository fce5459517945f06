import os
import signal
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

import qdfast as qd
from qdfast import _core
from small_systems import SYSTEMS

os.environ.setdefault("GOMP_SPINCOUNT", "10000")  # as the command line does, for busy machines
if "PYTEST_XDIST_WORKER" in os.environ:  # or each worker's torch would take all the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")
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


@pytest.fixture(params=SYSTEMS)
def system(request):
    """Each of the three things that the run loop drives, as a function of a score and the run's options."""
    return SYSTEMS[request.param]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


@pytest.fixture
def ctrl_c():
    """Background jobs start with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
