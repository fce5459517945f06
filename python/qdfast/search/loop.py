"""The one loop that drives a search, AutoVE and meta-evolution: ask, evaluate, tell."""

import math

import numpy as np
from numpy.typing import NDArray

from qdfast._base import signals
from qdfast._base.progress import Update
from qdfast.search.calls import Call
from qdfast.search.evaluation.evaluator import Evaluator
from qdfast.search.evaluation.jobs import EVALUATE, Columns, Job
from qdfast.search.failure_watch import FailureWatch
from qdfast.search.function_check import FunctionCheck
from qdfast.search.ledger import ASK, TELL, Ledger
from qdfast.search.options import RunSettings
from qdfast.search.pacing import Pacing
from qdfast.search.plan import Plan
from qdfast.search.safekeeping import Safekeeper

_PROBE = -2
"""The number of a job that checks the function, and is no part of the run."""


class Loop:
    def __init__(
        self,
        system: object,
        ledger: Ledger,
        plan: Plan,
        settings: RunSettings,
        call: Call,
        check: FunctionCheck,
    ) -> None:
        self._system, self._ledger, self._plan, self._settings = system, ledger, plan, settings
        self._call, self._check, self._pacing = call, check, Pacing(settings, plan.order_matters)
        self._active: dict[int, Job] = {}
        """The jobs being worked on, in the order that they were asked for."""
        self._last_asked = -math.inf
        is_first_run = not (plan.done or ledger.witnesses)
        self._watches = {
            key: FailureWatch(task.name, is_first_run=is_first_run, minimizes=task.minimizes)
            for key, task in plan.tasks.items()
        }
        self._workers = self._here = Evaluator(plan.tasks, settings, self._record)
        if settings.is_parallel:
            from qdfast.search.evaluation.parallel import ParallelEvaluator

            self._workers = ParallelEvaluator(
                plan.tasks, settings, self._record, warm_up=plan.done < plan.target
            )

    def work(self, keeper: Safekeeper | None, show: Update) -> None:
        plan, active, pacing = self._plan, self._active, self._pacing
        self._keeper, self._show = keeper, show
        plan.save_if_due = keeper.save_if_due if keeper else lambda: None
        plan.is_stopped = self._call.ended_at is not None
        try:
            if self._settings.callback and self._call.stands_at_stop(plan.done):
                self._call.withdraw_stop()
                self._call_back()
            self._report()
            self._replay_order()
            while True:
                if not active and plan.has_shortcut and self._take_shortcut():
                    continue
                if len(active) < pacing.open_batches and self._ask():
                    continue
                if not active:
                    return
                if job := pacing.next_to_tell(active):
                    self._tell(job)
                elif not (pacing.may_ask_early(self._workers.has_room) and self._ask()):
                    self._evaluate()
        finally:
            with signals.shielded():
                self._workers.keep_finished()

    def probe(self, task: str, arguments: Columns) -> Columns:
        """Evaluate outside the run, but as the run would."""
        job = Job(_PROBE, arguments["solutions"])
        job.task, job.arguments = task, arguments
        evaluator = self._evaluator_of(job)
        try:
            evaluator.add(job)
            while not job.is_complete:
                evaluator.advance()
        finally:
            evaluator.waiting.clear()
        return job.results

    def close(self) -> None:
        with signals.shielded():
            self._workers.close()
        del self._workers, self._here  # they refer back to the loop, which would keep the system alive

    def _ask(self) -> bool:
        job = self._plan.ask(self._active)
        if job is None:
            return False
        job.arguments = self._plan.arguments(job)
        self._active[job.id], self._last_asked = job, job.id
        self._pacing.note(job, len(self._active))
        self._log_event(ASK, job)
        if not job.is_complete:
            self._evaluator_of(job).add(job)
        return True

    def _evaluate(self) -> None:
        (self._here if self._here.waiting else self._workers).advance()
        self._report()
        # A complete job is about to be told, and saved then.
        if self._keeper and not any(job.is_complete for job in self._active.values()):
            self._keeper.save_if_due(has_news=False)

    def _record(self, job: Job, rows: NDArray[np.intp], results: Columns, slow_seconds: float) -> None:
        job.record(rows, results)
        if job.id == _PROBE:
            return
        is_evaluated = "objective" in results  # or else these are objects that have just been made
        if is_evaluated and not (job.is_complete and self._check.is_vouched_for(job.task)):
            self._check.note(job, is_whole=False)
        if self._keeper:
            has_witness = self._check.is_vouched_for(job.task)
            self._keeper.log_results(job, rows, results, slow_seconds, has_witness=has_witness)
        if is_evaluated:
            self._watches[job.task].note_results(results, len(job.solutions))

    def _tell(self, job: Job) -> None:
        del self._active[job.id]
        self._check.note(job, is_whole=True)
        self._log_event(TELL, job)
        if self._plan.tell(job):
            self._end_generation()

    def _end_generation(self) -> None:
        self._report()
        if self._settings.callback:
            self._call_back()
        if self._keeper and not self._plan.is_stopped:
            self._keeper.save_if_due()

    def _call_back(self) -> None:
        """Only True stops a run, so that a chance return value does not."""
        assert self._settings.callback
        # It counts as a stop until the callback has answered, so that a break in between asks it again.
        self._call.note_stop(self._plan.done)
        answer = self._settings.callback(self._system)
        if answer is True or answer is np.True_:
            self._plan.is_stopped = True
            self._active.clear()
        else:
            self._call.withdraw_stop()
        signals.raise_if_swallowed()

    def _take_shortcut(self) -> bool:
        plan, before = self._plan, self._plan.done
        most = 1 if self._settings.callback else plan.target
        outcome = plan.take_shortcut(most, self._check.last_unwatched_job(EVALUATE), self._watches[EVALUATE])
        if outcome and self._ask():
            self._here.settle(self._here.next_part(), outcome)
        if has_moved := plan.done > before:
            self._end_generation()
        return has_moved

    def _replay_order(self) -> None:
        """Ask and tell as the killed run did, so that its logged results belong to the same batches."""
        order = self._ledger.order
        while order and not self._plan.is_stopped:
            event, number = order[0]
            while self._last_asked < number and self._ask():
                pass
            if event == TELL and (job := self._active.get(number)):
                while not job.is_complete:
                    self._evaluate()
                self._tell(job)
            order.popleft()

    def _log_event(self, event: str, job: Job) -> None:
        if self._keeper and self._pacing.depends_on_timing and not self._ledger.order:
            self._keeper.log_event(event, job)

    def _evaluator_of(self, job: Job) -> Evaluator:
        return self._here if self._plan.tasks[job.task].stays_here else self._workers

    def _report(self) -> None:
        if self._settings.progress and (note := self._plan.note()) is not None:
            waiting = sum(job.finished_count for job in self._active.values() if not job.is_complete)
            self._show(self._plan.done, f"{note}, {waiting:,} more evaluated" if waiting else note)
