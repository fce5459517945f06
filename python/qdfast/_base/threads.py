"""How many threads the Rust kernels and BLAS use."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from qdfast import _core
from qdfast._base import checks


def set_num_threads(count: int) -> None:
    """Use this many threads in the Rust kernels. No result depends on it.

    The default is `RAYON_NUM_THREADS`, or else every core. The VAE follows `torch.set_num_threads`.
    """
    _core.set_num_threads(checks.integer("count", count, 1, 1024))


def get_num_threads() -> int:
    """The number of threads that the Rust kernels use."""
    return _core.get_num_threads()


def settings_lock() -> AbstractContextManager[bool]:
    """A lock to hold while a setting of the whole process is changed for a short time.

    A fork waits for it, so that the child inherits neither the change nor a lock that nobody will release.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


_blas_lock = settings_lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads slow small matrices down, and would make the result depend on their number.

    Threads take turns here. They cannot share one limit, since in some BLAS builds each has its own.
    """
    with _blas_lock, _blas_libraries("scipy.linalg" in sys.modules).limit(limits=1):
        yield


@cache
def _blas_libraries(has_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, which a controller made earlier would miss."""
    return ThreadpoolController().select(user_api="blas")
