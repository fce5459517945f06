"""Decides where the solutions of the next batch come from."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive
from qdfast.search.breeding import Breeder, recipes
from qdfast.search.emitter_group import EmitterGroup
from qdfast.search.evaluation.jobs import OBJECTS, Job
from qdfast.search.fingerprint import fingerprint
from qdfast.search.ledger import Ledger
from qdfast.search.near_misses import NearMisses
from qdfast.search.start import Start
from qdfast.search.streams import BREEDING_STREAM, PARENTS_STREAM, REPEATS_STREAM, START_STREAM
from qdfast.space import Objects, Space
from qdfast.storage import State

_SETTLING_SHARE = 0.4
"""The end of a noisy search goes to repeats alone, as a new solution could not be told from a lucky one."""
_APPROACH_EVERY = 3
"""While a model seeks a feasible solution, one batch in so many does without it, in case it misleads."""


class Budget(NamedTuple):
    """In evaluations."""

    left: int
    total: int
    is_exact: bool
    """Otherwise it is worked out from a number of generations."""


class Proposer:
    def __init__(self, space: Space, emitters: EmitterGroup, start: Start, breeder: Breeder | None) -> None:
        self.space, self.emitters, self.start, self.breeder = space, emitters, start, breeder
        self.near_misses = NearMisses(space.dim)
        self._bred_by = 0
        """The fingerprint of the functions that made the children in the open batches."""
        self._settled = 0
        """The evaluations that have gone to repeats alone. They count when a budget is raised."""

    def usual_rows(self, archive: Archive) -> int:
        """Under noise, a batch has as many repeats as new solutions."""
        return (self.emitters.rows or self.start.count) * (1 + archive.noisy)

    def is_ready(self, archive: Archive, open_jobs: Collection[Job]) -> bool:
        """Whether a further batch can be had before the open ones are told."""
        has_nothing_to_vary = archive.empty and self.start.is_given and not self.space.is_boxed
        if has_nothing_to_vary and not (self.breeder or self.near_misses.has_lead):
            return False
        return bool(self.emitters.ready(open_jobs))

    def propose(
        self,
        core: _core.Search,
        archive: Archive,
        number: int,
        open_jobs: Collection[Job],
        budget: Budget | None,
    ) -> Job:
        store = archive.store
        if (
            not (archive.noisy and isinstance(store, _core.Archive))
            or archive.empty
            or (not number and self.start.initial is not None)
        ):
            return self._new_solutions(core, archive, number, open_jobs)
        key = core.key(number, REPEATS_STREAM)
        is_ending = budget and budget.left <= _SETTLING_SHARE * budget.total - self._settled
        if (
            budget
            and is_ending
            and len(repeats := store.repeats(min(self.usual_rows(archive), budget.left), key))
        ):
            self._settled += len(repeats)
            return Job(number, repeats)
        job = self._new_solutions(core, archive, number, open_jobs)
        job.solutions = np.vstack([job.solutions, store.repeats(len(job.solutions), key)])
        return job

    def write_recipes(self, core: _core.Search, archive: Archive, job: Job) -> None:
        """For a job over objects, say how each is to be made."""
        if isinstance(archive.solution_form, Objects):
            job.recipes = recipes(archive.solution_form, job, core.key(job.id, BREEDING_STREAM))

    def drop_outdated_children(self, archive: Archive, ledger: Ledger) -> None:
        """If `mutate` has been edited, its children that have no result yet are made again."""
        form, breeder = archive.solution_form, self.breeder
        now = fingerprint([breeder.mutate, breeder.crossover], code_only=True) if breeder else 0
        if now != self._bred_by and isinstance(form, Objects):
            for job in (*ledger.jobs.values(), *ledger.remembered.values()):
                if job.objects is not None and len(rows := job.missing_rows()):
                    job.record(rows, {OBJECTS: form.texts(job.solutions[rows])})
        self._bred_by = now

    def possible_parents(self, archive: Archive) -> list[Floats]:
        stores = [each.store for each in (archive, self.near_misses.guides) if each is not None]
        kept = [store.fields(["solution"], np.arange(store.kept()))["solution"] for store in stores]
        return [*kept, self.near_misses.closest, self._initial_rows]

    def get_state(self) -> State:
        return self.emitters.get_state() | {
            "near_misses": self.near_misses.get_state(),
            "settled": self._settled,
            "bred_by": self._bred_by,
        }

    def set_state(self, state: State, open_jobs: Iterable[Job]) -> None:
        self.emitters.set_state(state, open_jobs)
        self.near_misses.set_state(state["near_misses"])
        self._settled, self._bred_by = (
            checks.integer(name, state[name], 0) for name in ("settled", "bred_by")
        )

    @property
    def _initial_rows(self) -> Floats:
        initial = self.start.initial
        return initial if isinstance(initial, np.ndarray) else np.empty((0, self.space.dim))

    def _new_solutions(
        self, core: _core.Search, archive: Archive, number: int, open_jobs: Collection[Job]
    ) -> Job:
        start, is_first = self.start, not number and self.start.initial is not None
        if self.breeder and not is_first:
            return self._children(self.breeder, core, archive, number, open_jobs)
        if archive.empty and self.near_misses.has_lead and not is_first:
            if self.emitters.seekers and number % _APPROACH_EVERY:
                return self._from_emitters(core, number, open_jobs, among=self.emitters.seekers)
            rng = np.random.default_rng(core.key(number, START_STREAM))
            return Job(number, self.near_misses.approach(self.space, self.usual_rows(archive), rng))
        needs_new_lead = archive.empty and self.space.is_boxed and self.near_misses.has_given_up
        if needs_new_lead or start.is_due(number, core.generation(), archive):
            return Job(
                number, start.solutions(number, core.key(number, START_STREAM), is_extra=bool(open_jobs))
            )
        job = self._from_emitters(core, number, open_jobs)
        return job if number else start.lead_with_x0(job)

    def _from_emitters(
        self, core: _core.Search, number: int, open_jobs: Collection[Job], among: Sequence[int] = ()
    ) -> Job:
        self.emitters.expect(open_jobs)
        if not (ready := dict.fromkeys(among, 0) or self.emitters.ready(open_jobs)):
            raise RuntimeError(
                "every emitter waits for the results of its last batch; tell that one first, or give the "
                "emitters a `spare` method"
            )
        return self.emitters.ask(core, number, ready, self.near_misses.guides)

    def _children(
        self, breeder: Breeder, core: _core.Search, archive: Archive, number: int, open_jobs: Collection[Job]
    ) -> Job:
        """The emitters give the parents. Without an elite, they are near misses or the first objects."""
        rng, guides = np.random.default_rng(core.key(number, PARENTS_STREAM)), self.near_misses.guides
        if archive.empty:
            candidates = self.near_misses.closest if len(self.near_misses.closest) else self._initial_rows
            if not len(candidates):
                raise ValueError("a search with mutate= needs initial=[...] or a warm start")
            job = Job(number, rng.choice(candidates, self.usual_rows(archive)))
        else:
            job = self._from_emitters(core, number, open_jobs)
            candidates = archive.draw_parents(len(job.solutions), rng)
            if guides:
                is_guided = rng.integers(_core.PARENTS_PER_GUIDE, size=(len(job.solutions), 1)) == 0
                job.solutions = np.where(is_guided, guides.draw_parents(len(is_guided), rng), job.solutions)
        assert isinstance(archive.solution_form, Objects)
        job.solutions = breeder.plan_children(archive.solution_form, job.solutions, candidates, rng)
        return job
