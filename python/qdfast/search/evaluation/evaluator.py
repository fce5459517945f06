"""Cuts jobs into calls, makes them in this process, and decides what each outcome means."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qdfast._base import signals, users_code
from qdfast.search.evaluation.jobs import BREED, Columns, Job, failures
from qdfast.search.evaluation.tasks import Outcome, Task, make_calls
from qdfast.search.options import RunSettings

Recorder = Callable[[Job, NDArray[np.intp], Columns, float], None]
"""Takes some rows of a job, their results, and the seconds of slow calls that they took."""

_BUNDLE_SECONDS = 0.005
"""Quick calls are made in bundles of about this long."""
_LONGEST_NAMING = 2200
"""The characters of a solution in a message: enough for 100 genes."""


class Part(NamedTuple):
    """Rows of a job that are still to be evaluated, in calls of `call_size` rows."""

    job: Job
    rows: NDArray[np.intp]
    task: str
    call_size: int
    may_bundle: bool = True

    def arguments(self) -> Columns:
        """Copies, which the function may change."""
        whole = self.job.arguments_of(self.task)
        if len(self.rows) == len(self.job.solutions):
            return {name: column.copy() for name, column in whole.items()}
        return {name: column[self.rows] for name, column in whole.items()}


class Evaluator:
    """Evaluates in this process."""

    def __init__(self, tasks: Mapping[str, Task], settings: RunSettings, record: Recorder) -> None:
        self.tasks, self.settings, self.record = tasks, settings, record
        self.waiting: deque[Part] = deque()
        self._seconds_per_row: dict[str, float] = {}
        self._warned: set[str] = set()

    @property
    def has_room(self) -> bool:
        """Whether a worker has nothing to do."""
        return not self.waiting

    def add(self, job: Job) -> None:
        rows = job.missing_rows()
        if not len(rows):
            job.record(rows, failures(0))
        elif job.objects is None:
            self.waiting.append(Part(job, rows, job.task, self._rows_per_call(job)))
        else:
            unmade = job.unmade_rows()
            self.waiting += self._ready_part(job, np.setdiff1d(rows, unmade))
            self.waiting += [Part(job, unmade, BREED, 1)] if len(unmade) else []

    def call_size(self, job: Job) -> int:
        """The rows in one call of a batch function."""
        return self.settings.chunk_size or len(job.solutions)

    def advance(self) -> None:
        """Finish some rows, or wait a short while for them."""
        part = self.next_part()
        self.settle(
            part,
            make_calls(self.tasks[part.task].call, part.arguments(), part.call_size, self.settings.catch),
        )

    def keep_finished(self) -> None:
        """Record the results that have come in, without waiting or raising."""

    def close(self) -> None:
        """Stop what is still running."""

    def next_part(self, most_rows: float = math.inf) -> Part:
        part = self.waiting.popleft()
        if len(part.rows) <= part.call_size:
            return part
        seconds = self._seconds_per_row.get(part.task)
        rows = min(most_rows, _BUNDLE_SECONDS / seconds) if seconds else 0
        count = part.call_size * max(1, int(rows * part.may_bundle / part.call_size))
        if count < len(part.rows):
            self.waiting.appendleft(part._replace(rows=part.rows[count:]))
        return part._replace(rows=part.rows[:count])

    def settle(self, part: Part, outcome: Outcome) -> None:
        """Record the finished rows, and put the others back. An error that is not caught is raised."""
        job, rows, task, call_size, _ = part
        if outcome.count:
            self.keep(part._replace(rows=rows[: outcome.count]), outcome.results, outcome.slow_seconds)
            if call_size < len(job.solutions):
                latest = outcome.seconds / outcome.count + 1e-9
                self._seconds_per_row[task] = 0.8 * self._seconds_per_row.get(task, latest) + 0.2 * latest
        if outcome.count == len(rows):
            return
        raising = rows[outcome.count :][: call_size if outcome.error is not None else 0]
        if len(left := rows[outcome.count + len(raising) :]):
            self.waiting.appendleft(part._replace(rows=left))
        if outcome.error is not None:
            signals.raise_if_swallowed()
            if not outcome.is_caught:
                raise self.blame(outcome.error, part._replace(rows=raising))
            cause = f"raised {type(outcome.error).__name__}"
            self.fail(part._replace(rows=raising), cause, outcome.slow_seconds, f": {outcome.error}")

    def keep(self, part: Part, results: Columns, slow_seconds: float) -> None:
        """Record the results of all the part's rows. Objects that have just been made are evaluated next."""
        if vet := self.tasks[part.task].vet:
            vet(results)
        self.record(part.job, part.rows, results, slow_seconds)
        if part.task == BREED:
            self.waiting.extendleft(
                self._ready_part(part.job, part.rows[: 0 if "objective" in results else None])
            )

    def fail(self, part: Part, cause: str, seconds: float, detail: str = "") -> None:
        """Count a single row as a failure. Several are tried again one by one, to find which are to blame."""
        if len(part.rows) > 1:
            self.waiting.appendleft(part._replace(call_size=1, may_bundle=False))
            return
        self.keep(part, failures(1), seconds)
        if cause not in self._warned:
            self._warned.add(cause)
            users_code.warn(
                f"{self.tasks[part.task].name} {cause}{detail}{self._naming(part)}. That "
                "counts as a failed evaluation, as will any more of its kind"
            )

    def blame(self, error: BaseException, part: Part) -> BaseException:
        """Say on the error which solutions it came from."""
        if isinstance(error, Exception):
            task = self.tasks[part.task]
            note = f"This came from {task.name}{self._naming(part)}."
            if not task.stays_here:
                vars(error)["solutions"] = task.shown(part.arguments())
            if users_code.has_raised(error):
                note += f" To count such solutions as failures and go on, pass catch={type(error).__name__}."
            error.add_note(note)
        return error

    def _rows_per_call(self, job: Job) -> int:
        return 1 if self.tasks[job.task].one_at_a_time else self.call_size(job)

    def _ready_part(self, job: Job, made: NDArray[np.intp]) -> list[Part]:
        """Calls of several rows wait until all are made, so that timing does not decide who shares a call."""
        if (size := self._rows_per_call(job)) > 1:
            made = made[:0] if len(job.unmade_rows()) else job.missing_rows()
        return [Part(job, made, job.task, size)] if len(made) else []

    def _naming(self, part: Part) -> str:
        if self.tasks[part.task].stays_here:
            return ""
        if len(part.rows) > 1:
            return f" on {len(part.rows):,} solutions at once, which are in the error's `solutions`"
        solution = self.tasks[part.task].shown(part.arguments())[0]
        text = repr(solution.tolist() if isinstance(solution, np.ndarray) else solution)
        return f" on the solution {text if len(text) <= _LONGEST_NAMING else f'{text[:_LONGEST_NAMING]}...'}"
