"""Evaluates on workers: qdfast's own, or those of any executor."""

import math
import queue
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import partial

from qdfast._base import signals
from qdfast.search.evaluation.evaluator import Evaluator, Part, Recorder
from qdfast.search.evaluation.jobs import Columns, Job
from qdfast.search.evaluation.pool import WorkerLost, WorkerPool
from qdfast.search.evaluation.tasks import ErrorTypes, Outcome, Task, make_calls
from qdfast.search.options import RunSettings

_MOST_CALLS = 1024
"""For one batch, unless there are more workers."""
_WAKE_SECONDS = 0.1
_STUCK_TIMEOUTS, STUCK_SECONDS = 3, 10.0
"""An executor whose workers are all overdue gets the longer of these times to free one."""


class ParallelEvaluator(Evaluator):
    def __init__(
        self, tasks: Mapping[str, Task], settings: RunSettings, record: Recorder, *, warm_up: bool
    ) -> None:
        super().__init__(tasks, settings, record)
        self._slots = settings.workers or math.inf
        self._running: dict[Future[Outcome], tuple[Part, float]] = {}
        self._abandoned: set[Future[Outcome]] = set()
        self._last_abandoned_at = 0.0
        self._done: deque[Future[Outcome]] = deque()
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._pool = None
        if settings.executor is None:
            calls = {name: task.call for name, task in tasks.items() if not task.stays_here}
            self._pool = WorkerPool(settings.workers or 1, partial(_call_in_worker, calls, settings.catch))
            if warm_up:
                self._pool.warm_up()

    @property
    def has_room(self) -> bool:
        return not self.waiting and self._has_free_slot

    @property
    def _has_free_slot(self) -> bool:
        return len(self._running) + len(self._abandoned) < self._slots

    def add(self, job: Job) -> None:
        super().add(job)
        self._submit()

    def call_size(self, job: Job) -> int:
        """It does not depend on timing, since a function may round differently on another number of rows."""
        if self.settings.chunk_size or self.settings.timeout:
            return self.settings.chunk_size or 1
        return math.ceil(len(job.solutions) / max(_MOST_CALLS, self.settings.workers or 0))

    def advance(self) -> None:
        self._submit()
        with suppress(queue.Empty):
            while not self._done:  # the bell may have rung for results that are already in
                self._bell.get(timeout=_WAKE_SECONDS)
        with signals.uninterrupted():
            while self._done:
                self._collect(self._done.popleft())
            if self.settings.timeout and not self._pool:
                self._abandon_overdue()
        self._submit()

    def keep_finished(self) -> None:
        for future, (part, _) in list(self._running.items()):
            if future.done() and not future.cancelled() and not future.exception():
                del self._running[future]
                if (outcome := future.result()).count:
                    with suppress(ValueError):  # a result that does not fit is reported when it comes again
                        self.keep(part._replace(rows=part.rows[: outcome.count]), outcome.results, 0)

    def close(self) -> None:
        for future in self._running:
            future.cancel()
        if self._pool:
            self._pool.close()

    def _submit(self) -> None:
        timeout, executor = self.settings.timeout, self.settings.executor
        while self.waiting and self._has_free_slot:
            # A bundle must leave rows for the other workers, and has no one time limit.
            part = self.next_part(0 if timeout else len(self.waiting[0].rows) / (self.settings.workers or 1))
            limit = timeout and timeout * len(part.rows)
            if self._pool:
                future = self._pool.submit(part.task, part.arguments(), part.call_size, timeout=limit)
            elif executor:
                call = self.tasks[part.task].call
                future = executor.submit(
                    partial(make_calls, call, part.arguments(), part.call_size, self.settings.catch)
                )
            self._running[future] = part, time.monotonic()
            future.add_done_callback(self._ring)

    def _ring(self, future: Future[Outcome]) -> None:
        self._done.append(future)
        self._bell.put(None)

    def _collect(self, future: Future[Outcome]) -> None:
        self._abandoned.discard(future)
        if future not in self._running:
            return
        part, started = self._running.pop(future)
        error = future.exception()
        if error is None:
            self.settle(part, future.result())
        elif isinstance(error, WorkerLost):
            self.fail(part, str(error), time.monotonic() - started)
        elif type(error).__name__ == "KilledWorker":  # Dask's, after it has tried other workers
            self.fail(part, "killed its worker", time.monotonic() - started)
        else:
            if isinstance(error, BrokenExecutor):
                error.add_note(
                    "With workers= and no executor=, a crash is a failed evaluation and the run goes on."
                )
            raise error

    def _abandon_overdue(self) -> None:
        """An executor's worker cannot be stopped, so it stays taken until its call returns."""
        timeout, now = self.settings.timeout or math.inf, time.monotonic()
        for future, (part, started) in list(self._running.items()):
            if now - started > timeout * len(part.rows) and not future.done():
                del self._running[future]
                self._abandoned.add(future)
                self._last_abandoned_at = now
                self.fail(part, f"passed the timeout of {timeout:g} s", now - started)
        is_blocked = len(self._abandoned) >= self._slots and self.waiting
        if is_blocked and now - self._last_abandoned_at > max(_STUCK_TIMEOUTS * timeout, STUCK_SECONDS):
            raise RuntimeError(
                "every worker of the executor is stuck in a call that passed the timeout; without executor=, "
                "workers= stops such calls"
            )


def _call_in_worker(
    calls: Mapping[str, Callable[..., Columns]], catch: ErrorTypes, task: str, arguments: Columns, size: int
) -> Outcome:
    outcome = make_calls(calls[task], arguments, size, catch)
    if isinstance(outcome.error, SystemExit):  # the function means to end its worker, not the whole run
        raise outcome.error
    return outcome
