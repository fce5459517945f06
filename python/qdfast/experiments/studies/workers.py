"""Where runs are made: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from qdfast._base.allocator import keep_freed_memory
from qdfast._base.threads import get_num_threads, set_num_threads

MOST_DEFAULT_WORKERS = 8


@contextmanager
def local_pool(workers: int | None, runs: int) -> Iterator[tuple[Executor, int]]:
    """An executor, and its number of workers."""
    cores = get_num_threads()
    count = min(runs, workers or min(cores, MOST_DEFAULT_WORKERS))
    others = multiprocessing.active_children()
    pool = ProcessPoolExecutor(
        count, multiprocessing.get_context("spawn"), _prepare, (max(1, cores // count),)
    )
    try:
        yield pool, count
    except BaseException:
        # Shutting down would wait for runs that may take hours.
        for process in set(multiprocessing.active_children()) - set(others):
            process.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise RuntimeError("--scheduler needs Dask, which the extra [dask] installs") from None
    with Client(address, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))


def on_one_thread(function: Callable[..., object], /, **arguments: object) -> object:
    """Dask counts one thread a task, and knows nothing of the core's own."""
    set_num_threads(1)
    return function(**arguments)


def _prepare(threads: int) -> None:
    set_num_threads(threads)
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
