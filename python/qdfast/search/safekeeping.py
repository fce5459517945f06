"""Keeps a run's work in its checkpoint: slow evaluations as they finish, and the rest now and then."""

import numpy as np
from numpy.typing import NDArray

from qdfast._base import signals, users_code
from qdfast.search.evaluation.jobs import OBJECTS, Columns, Job
from qdfast.search.ledger import Ledger
from qdfast.storage.checkpoints import Checkpoint
from qdfast.storage.journal import Record

_SHARE_OF_TIME = 0.02
"""Logging may take this share of the time of the slow calls. So a cheap function pays nothing."""
_SECONDS_PER_RECORD, _SECONDS_PER_BYTE = 3e-5, 1e-9


class Safekeeper:
    def __init__(self, checkpoint: Checkpoint, witnessed: set[str]) -> None:
        """`witnessed` names the tasks whose function the file can already recognise."""
        self._checkpoint, self._witnessed = checkpoint, witnessed
        self.has_news = False
        self._allowance = 0.0
        self._logged_after: dict[int, int] = {}
        """For each open job whose solutions have been logged, the save that this followed."""

    def log_results(
        self, job: Job, rows: NDArray[np.intp], results: Columns, slow_seconds: float, *, has_witness: bool
    ) -> None:
        self.has_news = True
        self._allowance += _SHARE_OF_TIME * slow_seconds
        cost = _SECONDS_PER_RECORD + _SECONDS_PER_BYTE * sum(column.nbytes for column in results.values())
        if self._allowance < cost:
            return
        if has_witness and job.task not in self._witnessed:
            # The journal must not hold results of a function that the file could not tell from an edited one.
            self._witnessed.add(job.task)
            self._checkpoint.save_or_warn()
        self._checkpoint.notice_other_saves()
        if self._logged_after.get(job.id) != self._checkpoint.saves:
            self._checkpoint.log({"job": job.id, "task": job.task}, {"solutions": job.solutions})
            self._logged_after[job.id] = self._checkpoint.saves
            cost += _SECONDS_PER_BYTE * job.solutions.nbytes
        # Their making may have been too quick to log, and may not give the same objects again.
        objects = {} if job.objects is None else {OBJECTS: job.objects[rows]}
        self._checkpoint.log({"results": job.id}, results | objects | {"rows": rows})
        self._allowance -= cost
        if job.is_complete:
            del self._logged_after[job.id]

    def log_event(self, event: str, job: Job) -> None:
        self._checkpoint.notice_other_saves()
        self._checkpoint.log({"event": event, "of": job.id}, {})

    def save_if_due(self, *, has_news: bool = True) -> None:
        self.has_news |= has_news
        if self.has_news and self._checkpoint.is_due:
            self.has_news = not self._checkpoint.save_or_warn()

    def save_last(self, error: BaseException | None) -> None:
        """It raises nothing of its own, so that the caller gets the search or the real cause of its end."""
        if signals.is_torn():  # the earlier save and its journal are whole
            return
        try:
            self._checkpoint.save()
        except Exception as failure:
            message = (
                f"the last save to {self._checkpoint.path} failed, so save the search elsewhere: {failure}"
            )
            if error is None:
                users_code.warn(message)
            else:
                error.add_note(f"Also, {message}. The search is this exception's `search`.")


def replay(records: list[Record], ledger: Ledger) -> None:
    """Put what a killed run logged into the ledger of its last save."""
    for values, arrays in records:
        if "event" in values:
            ledger.order.append((values["event"], values["of"]))
        elif "results" in values:
            job = ledger.jobs.get(values["results"]) or ledger.remembered[values["results"]]
            job.record(arrays.pop("rows"), arrays)
        elif values["job"] not in ledger.jobs and values["job"] not in ledger.remembered:
            job = ledger.remembered[values["job"]] = Job(values["job"], arrays["solutions"])
            job.task = values["task"]
