"""Cuts jobs into calls, makes them in this process, and decides what each outcome means."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qdfast._base import signals, users_code
from qdfast.search.evaluation.jobs import Columns, Job, failures
from qdfast.search.evaluation.tasks import Outcome, Task, make_calls
from qdfast.search.options import RunSettings

Recorder = Callable[[Job, NDArray[np.intp], Columns, float], None]
"""Takes some rows of a job, their results, and the seconds of slow calls that they took."""

_BUNDLE_SECONDS = 0.005
"""Quick calls are made in bundles of about this long."""


class Part(NamedTuple):
    """Rows of a job that are still to be evaluated, in calls of `call_size` rows."""

    job: Job
    rows: NDArray[np.intp]
    call_size: int
    may_bundle: bool = True

    def arguments(self) -> Columns:
        """Copies, which the function may change."""
        if len(self.rows) == len(self.job.solutions):
            return {name: column.copy() for name, column in self.job.arguments.items()}
        return {name: column[self.rows] for name, column in self.job.arguments.items()}


class Evaluator:
    """Evaluates in this process."""

    def __init__(self, tasks: Mapping[str, Task], settings: RunSettings, record: Recorder) -> None:
        self.tasks, self.settings, self.record = tasks, settings, record
        self.waiting: deque[Part] = deque()
        self._seconds_per_row: float | None = None
        self._warned: set[str] = set()

    @property
    def has_room(self) -> bool:
        """Whether a worker has nothing to do."""
        return not self.waiting

    def add(self, job: Job) -> None:
        rows = job.missing_rows()
        if len(rows):
            self.waiting.append(
                Part(job, rows, 1 if self.tasks[job.task].one_at_a_time else self.call_size(job))
            )
        else:
            job.record(rows, failures(0))

    def call_size(self, job: Job) -> int:
        """The rows in one call of a batch function."""
        return self.settings.chunk_size or len(job.solutions)

    def advance(self) -> None:
        """Finish some rows, or wait a short while for them."""
        part = self.next_part()
        self.settle(
            part,
            make_calls(self.tasks[part.job.task].call, part.arguments(), part.call_size, self.settings.catch),
        )

    def keep_finished(self) -> None:
        """Record the results that have come in, without waiting or raising."""

    def close(self) -> None:
        """Stop what is still running."""

    def next_part(self, most_rows: float = math.inf) -> Part:
        part = self.waiting.popleft()
        if len(part.rows) <= part.call_size:
            return part
        rows = min(most_rows, _BUNDLE_SECONDS / self._seconds_per_row) if self._seconds_per_row else 0
        count = part.call_size * max(1, int(rows * part.may_bundle / part.call_size))
        if count < len(part.rows):
            self.waiting.appendleft(part._replace(rows=part.rows[count:]))
        return part._replace(rows=part.rows[:count])

    def settle(self, part: Part, outcome: Outcome) -> None:
        """Record the finished rows, and put the others back. An error that is not caught is raised."""
        job, rows, call_size, _ = part
        if outcome.count:
            self.record(job, rows[: outcome.count], outcome.results, outcome.slow_seconds)
            if call_size < len(job.solutions):
                latest = outcome.seconds / outcome.count + 1e-9
                self._seconds_per_row = 0.8 * (self._seconds_per_row or latest) + 0.2 * latest
        if outcome.count == len(rows):
            return
        raising = rows[outcome.count :][: call_size if outcome.error is not None else 0]
        if len(left := rows[outcome.count + len(raising) :]):
            self.waiting.appendleft(part._replace(rows=left))
        if outcome.error is not None:
            signals.raise_if_swallowed()
            if not outcome.is_caught:
                raise self.blame(outcome.error, job, raising)
            cause = f"raised {type(outcome.error).__name__}"
            self.fail(part._replace(rows=raising), cause, outcome.slow_seconds, f": {outcome.error}")

    def fail(self, part: Part, cause: str, seconds: float, detail: str = "") -> None:
        """Count a single row as a failure. Several are tried again one by one, to find which are to blame."""
        if len(part.rows) > 1:
            self.waiting.appendleft(part._replace(call_size=1, may_bundle=False))
            return
        self.record(part.job, part.rows, failures(1), seconds)
        if cause not in self._warned:
            self._warned.add(cause)
            users_code.warn(
                f"{self.tasks[part.job.task].name} {cause}{detail}{self._naming(part.job, part.rows)}. That "
                "counts as a failed evaluation, as will any more of its kind"
            )

    def blame(self, error: BaseException, job: Job, rows: NDArray[np.intp]) -> BaseException:
        """Say on the error which solutions it came from."""
        if isinstance(error, Exception):
            note = f"This came from {self.tasks[job.task].name}{self._naming(job, rows)}."
            if not self.tasks[job.task].stays_here:
                vars(error)["solutions"] = job.solutions[rows]
            if users_code.has_raised(error):
                note += f" To count such solutions as failures and go on, pass catch={type(error).__name__}."
            error.add_note(note)
        return error

    def _naming(self, job: Job, rows: NDArray[np.intp]) -> str:
        if self.tasks[job.task].stays_here:
            return ""
        if len(rows) > 1:
            return f" on {len(rows):,} solutions at once, which are in the error's `solutions`"
        genes = job.solutions[rows[0]].tolist()
        return (
            f" on the solution {genes}"
            if len(genes) <= 100
            else f" on the solution {str(genes[:100])[:-1]}, ...]"
        )
