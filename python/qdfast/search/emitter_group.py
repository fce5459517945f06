"""The emitters of one search, working as one."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from qdfast import _core
from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.emitters import BuiltIn, Emitter, ObjectEmitter, Results, VariationEmitter
from qdfast.emitters.built_in import is_flexible
from qdfast.emitters.guided import GuidedEmitter
from qdfast.emitters.models.observations import Observations
from qdfast.search.evaluation.jobs import Job, Share
from qdfast.search.own_parts import class_name, scheduler_from, settings_of
from qdfast.search.scheduler import BuiltInScheduler, Scheduler
from qdfast.search.streams import SCHEDULER_STREAM
from qdfast.space import Objects, Space
from qdfast.storage import State


class EmitterGroup:
    def __init__(self, emitters: Any, scheduler: Scheduler | None, archive: Archive, space: Space) -> None:
        given = list(emitters) if isinstance(emitters, list | tuple) else [emitters]
        if not (given and all(isinstance(emitter, Emitter) for emitter in given)):
            raise TypeError(
                f"emitters must be a list of qdfast's emitters or Emitter subclasses, got {emitters!r}"
            )
        if isinstance(archive.solution_form, Objects):
            for emitter in (each for each in given if not isinstance(each, ObjectEmitter)):
                raise TypeError(
                    f"with mutate=, each emitter must be an ObjectEmitter, got {type(emitter).__name__}"
                )
        self.given: list[Emitter] = given
        self.scheduler = None if scheduler is None else checks.instance("scheduler", scheduler, Scheduler)
        if isinstance(scheduler, BuiltInScheduler):
            self.scheduler = scheduler_from(scheduler.settings)
        self._own_rows = sum(emitter.rows for emitter in given if isinstance(emitter, BuiltIn))
        checks.fits_memory("a batch of solutions", 8 * self.rows * space.dim)
        self._archive, self._space = archive, space
        self.classes = [class_name(emitter) for emitter in given]
        self.settings = [settings_of(emitter) for emitter in given]
        self._working = [
            [copy.copy(each) if isinstance(each, BuiltIn) and not each.has_own_methods else each]
            for each in given
        ]
        """Each emitter, followed by its spares."""
        for (emitter,) in self._working:
            users_code.call(emitter.setup, space, archive)
        self._join_scheduler()
        self._guided = {
            index: each for index, (each,) in enumerate(self._working) if isinstance(each, GuidedEmitter)
        }
        self.has_models = bool(self._guided)
        self.seekers = [index for index, each in self._guided.items() if each.seeks_feasible]
        """The emitters that can lead the way to a first feasible solution."""

        has_core_parents = isinstance(archive.store, _core.Archive) and not scheduler
        has_core_parents &= getattr(archive.sample_elites, "__func__", None) is Archive.sample_elites
        self.operators = [
            each.operator(space)
            if has_core_parents and not name and isinstance(each, VariationEmitter) and not each.parents
            else None
            for each, name in zip(given, self.classes, strict=True)
        ]
        """The core's form of each emitter that it can run by itself."""
        self._first_equal = {
            index: self.settings.index(self.settings[index])
            for index, each in enumerate(given)
            if scheduler and isinstance(each, VariationEmitter) and not self.classes[index]
        }
        """A scheduler's pool may have many equal emitters of plain variation. They are asked in one call."""
        self.is_in_core = all(self.operators)
        self.is_changed_by_asking = bool(scheduler) or self.has_models or any(self.classes)
        self.needs_start = any(isinstance(each, BuiltIn) or each.needs_elites for each in given)

    @property
    def rows(self) -> int:
        """The solutions in a batch, apart from those of the user's own emitters."""
        return self.scheduler.rows if isinstance(self.scheduler, BuiltInScheduler) else self._own_rows

    @property
    def observations(self) -> list[Observations]:
        """What each model-guided emitter remembers."""
        return [each.observations for each in self._guided.values()]

    def snap(self, solutions: Floats) -> Floats:
        for emitter in self.given:
            solutions = emitter.snap(solutions, self._space) if isinstance(emitter, BuiltIn) else solutions
        return self._space.clip(solutions) if self._space.variables else solutions

    def follow(self, archive: Archive) -> None:
        """Go on with the archive that has taken the place of a pending one."""
        self._archive = archive
        for emitter in self._everyone():
            state = emitter.get_state()
            emitter.setup(self._space, archive)
            emitter.set_state(state)
        self._join_scheduler()

    def forget(self) -> None:
        """The function has been changed, so no model of it holds."""
        for emitter in self._guided.values():
            emitter.forget()

    def expect(self, open_jobs: Collection[Job]) -> None:
        if self._guided:
            waiting = np.vstack([np.empty((0, self._space.dim)), *(job.solutions for job in open_jobs)])
            for emitter in self._guided.values():
                emitter.expect(waiting)

    def jacobian_rows(self, job: Job, *, checks_early: bool = False) -> Array | None:
        """Which rows of an open batch an emitter needs the Jacobians of, or None if there are none.

        With `checks_early`, that is the whole of a start, so that a function without them is refused at once.
        """
        if checks_early and not job.id and any(each.needs_jacobian for each in self._everyone()):
            return np.ones(len(job.solutions), bool)
        rows = None
        for emitter, spare, start, stop in job.shares:
            if self._working[emitter][spare].needs_jacobian:
                rows = np.zeros(len(job.solutions), bool) if rows is None else rows
                rows[start:stop] = True
        return rows

    def ready(self, open_jobs: Collection[Job]) -> dict[int, int]:
        """The emitters that can be asked now, each with the spare that takes its place, or 0 for itself."""
        if not open_jobs:
            return dict.fromkeys(range(len(self._working)), 0)
        busy = {(share.emitter, share.spare) for job in open_jobs for share in job.shares}
        found = {}
        for index, working in enumerate(self._working):
            idle = next((spare for spare in range(len(working)) if (index, spare) not in busy), None)
            if (spare := self._add_spare(working) if idle is None else idle) is not None:
                found[index] = spare
        return found

    def ask(self, core: _core.Search, number: int, ready: dict[int, int], guides: Archive | None) -> Job:
        store, guiding = self._archive.store, None if guides is None else guides.store
        assert guiding is None or isinstance(guiding, _core.Archive)
        varied = (
            core.ask(store, guiding, number)
            if any(self.operators) and isinstance(store, _core.Archive)
            else np.empty(0)
        )
        batches: list[Floats] = []
        of_equals: dict[int, Floats] = {}
        shares, start = [], 0
        allotted = self._allot(list(ready), core, number)
        for index, count in allotted.items():
            emitter = self._working[index][ready[index]]
            if self.operators[index] and isinstance(emitter, BuiltIn):
                batch, varied = varied[: emitter.rows], varied[emitter.rows :]
            elif emitter.needs_elites and self._space.x0 is not None and self._archive.empty:
                batch = self._space.x0[None]
            elif index in self._first_equal:
                if index not in of_equals:
                    of_equals |= self._ask_equals(index, allotted, core, number)
                batch = of_equals[index]
                shares.append(Share(index, ready[index], start, start + len(batch)))
            else:
                rng = np.random.default_rng(core.key(number, index))
                asked = (
                    emitter.ask_for(count, self._archive, rng)
                    if count and is_flexible(emitter)
                    else emitter.ask(self._archive, rng)
                )
                batch = checks.floats(f"the batch of emitters[{index}]", asked, (None, self._space.dim))
                batch = self._space.clip(batch) if self.classes[index] else batch
                shares.append(Share(index, ready[index], start, start + len(batch)))
            batches.append(batch)
            start += len(batch)
        return Job(number, batches[0] if len(batches) == 1 else np.concatenate(batches), shares)

    def tell(self, shares: Sequence[Share], results: Results) -> None:
        # Built-in emitters first, so that they miss nothing if a user's raises.
        for share in sorted(shares, key=lambda share: bool(self.classes[share.emitter])):
            own = results if share.stop - share.start == len(results) else results[share.start : share.stop]
            self._working[share.emitter][share.spare].tell(
                own.solution, own.objective, own.measures, own.added
            )
            if self.scheduler:
                self.scheduler.credit(share.emitter, own)
        self.observe(results)

    def observe(self, results: Results) -> None:
        for emitter in self._everyone():
            emitter.observe(results)

    def get_state(self) -> State:
        emitters = [[_arrays(emitter) for emitter in working] for working in self._working]
        return {"emitters": emitters, "scheduler": _arrays(self.scheduler) if self.scheduler else {}}

    def set_state(self, state: State, open_jobs: Iterable[Job]) -> None:
        for working, name, saved in zip(self._working, self.classes, state["emitters"], strict=True):
            del working[1:]
            for _ in saved[1:]:
                self._add_spare(working)
            for emitter, arrays in zip(working, saved, strict=True):
                if name:
                    users_code.call(emitter.set_state, arrays)
                else:
                    emitter.set_state(arrays)
        if self.scheduler:
            users_code.call(self.scheduler.set_state, state["scheduler"])
        for job in open_jobs:
            checks.shaped("an open batch", job.solutions, (None, self._space.dim))
            for emitter, spare, start, stop in job.shares:
                if not (spare < len(self._working[emitter]) and start <= stop <= len(job.solutions)):
                    raise ValueError("an open batch does not fit the emitters")

    def _ask_equals(
        self, index: int, allotted: Mapping[int, int | None], core: _core.Search, number: int
    ) -> dict[int, Floats]:
        """The batch of this emitter of plain variation, and of each allotted one with the same settings."""
        first, (emitter,) = self._first_equal[index], self._working[index]
        assert isinstance(emitter, VariationEmitter)
        counts = {
            each: count or emitter.rows
            for each, count in allotted.items()
            if self._first_equal.get(each) == first
        }
        ends = list(accumulate(counts.values()))
        rows = emitter.ask_for(ends[-1], self._archive, np.random.default_rng(core.key(number, first)))
        return {
            each: rows[end - count : end] for (each, count), end in zip(counts.items(), ends, strict=True)
        }

    def _everyone(self) -> list[Emitter]:
        return [emitter for working in self._working for emitter in working]

    def _join_scheduler(self) -> None:
        if self.scheduler:
            self.scheduler.join([working[0] for working in self._working], self._archive)

    def _add_spare(self, working: list[Emitter]) -> int | None:
        spare = working[0].spare()
        if spare is None or spare is working[0]:
            return None if spare is None else 0
        checks.instance("a spare", spare, Emitter).setup(self._space, self._archive)
        working.append(spare)
        return len(working) - 1

    def _allot(self, ready: list[int], core: _core.Search, number: int) -> Mapping[int, int | None]:
        """The emitters to ask, each with a number of solutions, or None for its own."""
        if not self.scheduler:
            return dict.fromkeys(ready)
        return self.scheduler.allot(ready, np.random.default_rng(core.key(number, SCHEDULER_STREAM)))


def _arrays(part: Emitter | Scheduler) -> dict[str, Array]:
    what = f"the state of {type(part).__name__}"
    return {
        checks.instance(f"a name in {what}", name, str): checks.numeric(name, value).copy()
        for name, value in checks.instance(what, part.get_state(), dict).items()
    }
