"""Writes slow evaluations to a checkpoint's journal as they finish, and reads them back after a kill."""

import numpy as np
from numpy.typing import NDArray

from qdfast.search.evaluation.jobs import Columns, Job
from qdfast.search.ledger import Ledger
from qdfast.storage.checkpoints import Checkpoint
from qdfast.storage.journal import Record

_SHARE_OF_TIME = 0.02
"""Logging may take this share of the time of the slow calls. So a cheap function pays nothing."""
_SECONDS_PER_RECORD, _SECONDS_PER_BYTE = 3e-5, 1e-9


class EvaluationLog:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._allowance = checkpoint, 0.0
        self._logged_after: dict[int, int] = {}
        """For each open job whose solutions have been logged, the save that this followed."""

    def can_afford(self, results: Columns, slow_seconds: float) -> bool:
        self._allowance += _SHARE_OF_TIME * slow_seconds
        if self._allowance < _SECONDS_PER_RECORD:
            return False
        cost = _SECONDS_PER_RECORD + _SECONDS_PER_BYTE * sum(column.nbytes for column in results.values())
        if self._allowance < cost:
            return False
        self._allowance -= cost
        return True

    def add_results(self, job: Job, rows: NDArray[np.intp], results: Columns) -> None:
        if self._logged_after.get(job.id) != self._checkpoint.saves:
            self._checkpoint.log({"job": job.id, "task": job.task}, {"solutions": job.solutions})
            self._logged_after[job.id] = self._checkpoint.saves
            self._allowance -= _SECONDS_PER_BYTE * job.solutions.nbytes
        self._checkpoint.log({"results": job.id}, results | {"rows": rows})
        if job.is_complete:
            del self._logged_after[job.id]

    def add_event(self, event: str, job: Job) -> None:
        self._checkpoint.log({"event": event, "of": job.id}, {})


def replay(records: list[Record], ledger: Ledger) -> None:
    for values, arrays in records:
        if "event" in values:
            ledger.order.append((values["event"], values["of"]))
        elif "results" in values:
            job = ledger.jobs.get(values["results"]) or ledger.remembered[values["results"]]
            job.record(arrays.pop("rows"), arrays)
        elif values["job"] not in ledger.jobs and values["job"] not in ledger.remembered:
            job = ledger.remembered[values["job"]] = Job(values["job"], arrays["solutions"])
            job.task = values["task"]
