"""The solutions that a search begins with, before its emitters have anything to work from."""

from typing import Any

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive
from qdfast.search.emitter_group import EmitterGroup
from qdfast.search.evaluation.jobs import Job
from qdfast.space import Space, sobol
from qdfast.space.sampling import draw_inwards

_DEFAULT_COUNT = 128
_INWARD_EVERY = 3


class Start:
    def __init__(self, initial: Any, space: Space, emitters: EmitterGroup) -> None:
        self._space, self._emitters = space, emitters
        self.initial: int | Floats | None
        if initial is not None and not np.isscalar(initial):
            self.initial = space.rows("initial", initial)
        elif initial is not None and not space.is_boxed:
            raise ValueError("a number of initial solutions needs finite bounds to draw them from")
        else:
            self.initial = None if initial is None else checks.integer("initial", initial, 1, 2**30)
        self.is_given = isinstance(self.initial, np.ndarray)

    @property
    def count(self) -> int:
        initial = self.initial
        return (
            len(initial)
            if isinstance(initial, np.ndarray)
            else initial or self._emitters.rows or _DEFAULT_COUNT
        )

    def is_due(self, number: int, generation: int, archive: Archive) -> bool:
        """Whether the batch of this number comes from here, when `generation` batches have been told."""
        if self._space.x0 is None and archive.empty:
            return self._space.is_boxed or self.initial is not None or self._emitters.needs_start
        if generation and archive.empty:  # all has failed near x0, so every other batch looks farther
            return self._space.is_boxed and number % 2 == 1
        return number == 0 and self.initial is not None

    def solutions(self, number: int, key: int, *, is_extra: bool) -> Floats:
        """An extra batch is asked for while the first is still open, and has the emitters' size."""
        if isinstance(self.initial, np.ndarray) and (number == 0 or not (self._space.is_boxed or is_extra)):
            x0 = self._space.x0
            return (
                self.initial
                if x0 is None
                else np.vstack([x0, self.initial[(self.initial != x0).any(axis=1)]])
            )
        if is_extra and not self._space.is_boxed:
            raise RuntimeError(
                "tell the initial solutions first: until then the emitters have nothing to vary"
            )
        if not self._space.is_boxed:
            raise ValueError("an empty archive needs finite bounds, x0 or an initial array to start from")
        count = (is_extra and self._emitters.rows) or self.count
        sample = sobol(self._space.bounds, count, key)
        if number == 0 and self._emitters.has_models:
            draw_inwards(sample[::_INWARD_EVERY], self._space)
        sample = self._emitters.snap(sample)
        if number == 0 and self._space.x0 is not None:
            sample[0] = self._space.x0
        return sample

    def lead_with_x0(self, job: Job) -> Job:
        """The emitters' first batch, with `x0` in its first row."""
        x0 = self._space.x0
        if x0 is None or np.array_equal(job.solutions[:1], x0[None]):
            return job
        if not any(self._emitters.classes):
            job.solutions[0] = x0
            return job
        # A user's emitter is told of exactly what it proposed, so the batch gains a row.
        shares = [share._replace(start=share.start + 1, stop=share.stop + 1) for share in job.shares]
        return Job(job.id, np.vstack([x0, job.solutions]), shares)
