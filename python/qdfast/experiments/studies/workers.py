"""Where runs are made: in local processes, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

from qdfast._base.allocator import keep_freed_memory
from qdfast._base.threads import get_num_threads, set_num_threads
from qdfast.search.evaluation.pool import WorkerPool
from qdfast.storage import State

MOST_DEFAULT_WORKERS = 8


class Workers(NamedTuple):
    submit: Callable[[Callable[..., Any], State], Future[Any]]
    """Takes a function and its keyword arguments."""
    size: int


@contextmanager
def local_pool(workers: int | None, runs: int) -> Iterator[Workers]:
    count = min(runs, workers or min(get_num_threads(), MOST_DEFAULT_WORKERS))
    with closing(WorkerPool(count, partial(_make_run, keep_freed_memory), retry_every_death=True)) as pool:
        yield Workers(pool.submit, count)


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise RuntimeError("--scheduler needs Dask, which the extra [dask] installs") from None
    with Client(address, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        # Dask counts one thread a task, and knows nothing of the core's own.
        submit = partial(
            client.get_executor(pure=False).submit, partial(_make_run, partial(set_num_threads, 1))
        )
        yield Workers(submit, max(1, sum(client.nthreads().values())))


def _make_run(prepare: Callable[[], None], function: Callable[..., Any], arguments: State) -> Any:
    prepare()
    try:
        return function(**arguments)
    except Exception as error:
        vars(error).pop("search", None)  # it may be a gigabyte, and only the message is shown
        raise
