"""The limit on BLAS belongs to the whole process, so it must come back whatever threads and forks do."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from qdfast._base.threads import one_blas_thread


def blas_threads():
    """OpenCV, which other tests import, brings a BLAS that NumPy never calls."""
    libraries = [each for each in threadpool_info() if "opencv" not in each["filepath"]]
    return {each["num_threads"] for each in libraries if each["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def _three_blas_threads():
    if not blas_threads():
        pytest.skip("threadpoolctl cannot control this BLAS")
    # Set from a thread that ends, since threadpoolctl ignores other threads while the one that set it lives.
    with ThreadPoolExecutor(1) as other:
        limit = other.submit(threadpool_limits, 3, "blas").result()
    yield
    with limit:  # which puts the former limits back
        pass


def stay_limited(has_entered, seconds):
    with one_blas_thread():
        has_entered.set()
        time.sleep(seconds)
        return blas_threads()


def test_the_limit_nests_and_comes_back_after_an_error():
    with one_blas_thread():
        with one_blas_thread():
            pass
        assert blas_threads() == {1}
    with pytest.raises(KeyError), one_blas_thread():
        raise KeyError
    assert blas_threads() == {3}


def test_a_thread_that_enters_later_and_leaves_later_has_one_thread_and_restores_the_rest():
    has_entered = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(stay_limited, has_entered, 0.1)
        has_entered.wait()
        second = pool.submit(stay_limited, has_entered, 0.2)
    assert (first.result(), second.result(), blas_threads()) == ({1}, {1}, {3})


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_is_limited_has_every_thread():
    has_entered = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(stay_limited, has_entered, 0.2)
        has_entered.wait()
        if not (child := os.fork()):
            try:
                signal.alarm(20)
                os._exit(int((blas_threads(), stay_limited(has_entered, 0)) != ({3}, {1})))
            finally:
                os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
