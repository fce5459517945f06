"""Decides how many batches are open, and in which order they are told.

Without workers, there is one batch at a time. With workers, a large batch is enough to keep them busy while
the one before it is finished. So two are open and they are told in order, and no result depends on timing.
Small batches would need many to be open, each asked for without the others' results. They are asked for
only when a worker is idle, and told as they come.
"""

import math
import time
from collections.abc import Mapping

from qdfast.search.evaluation.jobs import Job
from qdfast.search.options import RunSettings

LARGE_BATCH = 8
"""Solutions for each worker."""
PATIENCE = 1.0
"""Seconds that workers stand idle behind one slow evaluation before the order is given up."""


class Pacing:
    def __init__(self, settings: RunSettings, order_matters: bool) -> None:
        self._is_asynchronous = settings.asynchronous
        self.depends_on_timing = settings.asynchronous and order_matters
        self._large = LARGE_BATCH * (settings.workers or 1) if self.depends_on_timing else math.inf
        self.open_batches = 1
        """The number to keep open, whether or not a worker is idle."""
        self._idle_since: float | None = None
        self._is_overtaking = False

    def note(self, job: Job, now_open: int) -> None:
        self.open_batches = 2 if len(job.solutions) >= self._large else 1
        self._is_overtaking |= now_open > self.open_batches

    def next_to_tell(self, active: Mapping[int, Job]) -> Job | None:
        jobs = iter(active.values())
        if (oldest := next(jobs)).is_complete:
            self._idle_since, self._is_overtaking = None, False
            return oldest
        return next((job for job in jobs if job.is_complete), None) if self._is_free else None

    def may_ask_early(self, is_a_worker_idle: bool) -> bool:
        if not (self._is_asynchronous and is_a_worker_idle):
            return False
        self._idle_since = self._idle_since or time.monotonic()
        return self._is_free or time.monotonic() - self._idle_since > PATIENCE

    @property
    def _is_free(self) -> bool:
        return self._is_asynchronous and (self.open_batches == 1 or self._is_overtaking)
