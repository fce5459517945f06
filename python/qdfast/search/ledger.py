"""What a run knows about its evaluations: the open batches, their results so far, and the function's past."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from qdfast._base import checks
from qdfast.search.calls import EarlierCalls
from qdfast.search.evaluation.jobs import Job
from qdfast.search.witness import Witness
from qdfast.storage import State

ASK, TELL = "ask", "tell"


class Ledger:
    def __init__(self) -> None:
        self.jobs: dict[int, Job] = {}
        """Those that are open."""
        self.remembered: dict[int, Job] = {}
        """What a broken run made of the jobs that this one has yet to ask for."""
        self.order: deque[tuple[str, int]] = deque()
        """The order in which it asked for and told them, if that depended on timing."""
        self.witnesses: dict[str, Witness] = {}
        self.former_functions: list[int] = []
        self.calls = EarlierCalls()
        self.lock = threading.RLock()
        self.runner: int | None = None
        """The thread that is inside `run`."""

    @property
    def progress(self) -> list[int]:
        jobs = [*self.jobs.values(), *self.remembered.values()]
        return [sum(job.finished_count for job in jobs), len(jobs)]

    @property
    def replacement(self) -> Job | None:
        """The job that scores the elites again, which comes before any other."""
        return next((job for job in self.jobs.values() if job.replaces_elites), None)

    def open(self, job: Job) -> Job:
        if self.remembered and job.id in self.remembered:
            job.take_over(self.remembered[job.id])
        self.jobs[job.id] = job
        self.remembered.pop(job.id, None)
        return job

    def forget_results(self, task: str) -> None:
        """Of a function that has changed. Whatever was asked for later may have depended on them."""
        self.witnesses.pop(task, None)
        self.order.clear()
        self.calls.stops.clear()
        self.remembered = {number: job for number, job in self.remembered.items() if job.task != task}
        for job in self.jobs.values():
            if job.task == task:
                job.forget_results()

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.lock:
            if self.runner is not None:
                raise RuntimeError("this search is already inside run, perhaps in another thread")
            self.runner = threading.get_ident()
        try:
            yield
        finally:
            self.runner = None

    def get_state(self) -> State:
        return {
            "jobs": [self.jobs[number].get_state() for number in sorted(self.jobs)],
            "remembered": [job.get_state() for job in self.remembered.values()],
            "order": [list(event) for event in self.order],
            "witnesses": {task: witness.get_state() for task, witness in self.witnesses.items()},
            "former_functions": list(self.former_functions),
            "calls": self.calls.get_state(),
        }

    def set_state(self, state: State) -> None:
        self.jobs, self.remembered = (
            {job.id: job for job in map(Job.from_state, state[name])} for name in ("jobs", "remembered")
        )
        self.order = deque(
            (checks.choice("an event", event, (ASK, TELL)), checks.integer("its batch", number, -1, 2**100))
            for event, number in state["order"]
        )
        self.witnesses = {task: Witness.from_state(each) for task, each in state["witnesses"].items()}
        self.former_functions = [
            checks.integer("a fingerprint", each, 0) for each in state["former_functions"]
        ]
        self.calls.set_state(state["calls"])
