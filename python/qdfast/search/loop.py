"""The one loop that drives a search, AutoVE and meta-evolution."""

import math
from contextlib import ExitStack, closing

import numpy as np
from numpy.typing import NDArray

from qdfast._base import signals, users_code
from qdfast._base.progress import Update, progress_bar
from qdfast.search.evaluation.evaluator import Evaluator
from qdfast.search.evaluation.jobs import EVALUATE, Columns, Job
from qdfast.search.evaluation_log import EvaluationLog, replay
from qdfast.search.function_check import FunctionCheck
from qdfast.search.ledger import ASK, TELL, Ledger
from qdfast.search.options import RunSettings
from qdfast.search.pacing import Pacing
from qdfast.search.plan import Plan
from qdfast.storage.checkpoints import Checkpoint, Resumable

_PROBE = -2
"""The number of a job that checks the function, and is no part of the run."""


def run_plan(
    system: Resumable, ledger: Ledger, plan: Plan, settings: RunSettings, more: int | None = None
) -> None:
    """Work to the plan's target, or for `more` generations. An exception carries the system as `search`."""
    with ledger.running():
        try:
            with signals.guarded(), ExitStack() as cleanup:
                _Loop(system, ledger, plan, settings, cleanup).run(more)
        except BaseException as error:
            vars(error)["search"] = system
            if settings.checkpoint is None and any(system.identity()["steps"]):
                error.add_note(
                    "The search so far is this exception's `search`. It can be saved, or run further."
                )
            raise


class _Loop:
    def __init__(
        self, system: Resumable, ledger: Ledger, plan: Plan, settings: RunSettings, cleanup: ExitStack
    ) -> None:
        self._system, self._ledger, self._plan, self._settings = system, ledger, plan, settings
        self._cleanup = cleanup
        self._checkpoint: Checkpoint | None = None
        self._log: EvaluationLog | None = None
        self._workers = self._here = Evaluator(plan.tasks, settings.catch, self._record)
        if settings.is_parallel:
            from qdfast.search.evaluation.parallel import ParallelEvaluator

            self._workers = cleanup.enter_context(
                closing(ParallelEvaluator(plan.tasks, settings, self._record))
            )
        self._pacing = Pacing(settings, plan.order_matters)
        self._active: dict[int, Job] = {}
        """The jobs being worked on, in the order that they were asked for."""
        self._last_asked = -math.inf
        self._saved_witnesses: set[str] = set()
        self._is_unsaved = False
        plan.save_if_due = self._save_now_if_due

    def run(self, more: int | None) -> None:
        plan, calls, path = self._plan, self._ledger.calls, self._settings.checkpoint
        start = plan.done
        if path is None:
            plan.target, calls.lead = plan.target if more is None else start + more, 0
        else:
            plan.target = plan.target if more is None else calls.target_of(more, start)
            start -= calls.lead
            self._checkpoint = self._cleanup.enter_context(Checkpoint.claim(path, self._system))
            replay(self._checkpoint.resume(), self._ledger)
        if plan.done < plan.target:
            self._workers.warm_up()
        self._check_functions()
        self._show: Update = self._cleanup.enter_context(
            progress_bar(plan.title, plan.target, self._settings.progress)
        )
        if not self._checkpoint:
            self._work(start)
            return
        self._checkpoint.begin()
        self._log = EvaluationLog(self._checkpoint)
        if more is not None and plan.done < plan.target:
            calls.unfinished = [more, plan.target]
        try:
            calls.lead = 0
            if not self._settings.callback:
                calls.forget_stops(plan.target)
            passed_stop = calls.passed_stop(plan.target, start, plan.done)
            plan.is_stopped = passed_stop is not None
            self._work(start)
        except BaseException as error:
            self._save_last(self._checkpoint, error)
            raise
        calls.lead = plan.done - (passed_stop or max(start, min(plan.done, plan.target)))
        calls.unfinished = calls.unfinished if calls.lead else None
        self._save_last(self._checkpoint, None)

    def _check_functions(self) -> None:
        self._check = FunctionCheck(self._plan.tasks, self._ledger.witnesses, self._settings)
        self._cleanup.callback(self._check.close)
        changed = self._check.changed_tasks(self._probe)
        for task in changed:
            with signals.uninterrupted():
                self._ledger.forget_results(task)
                self._plan.reevaluate(task)
        self._saved_witnesses = {task for task in self._plan.tasks if self._check.is_vouched_for(task)}
        if changed and self._checkpoint:
            self._checkpoint.save()

    def _probe(self, task: str, arguments: Columns) -> Columns:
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

    def _work(self, start: int) -> None:
        plan, active, calls = self._plan, self._active, self._ledger.calls
        try:
            may_stop = self._checkpoint and self._settings.callback and not plan.is_stopped
            if may_stop and calls.stands_at_stop(plan.target, start, plan.done):
                calls.stops.pop()
                self._call_back()
            self._report()
            self._replay_order()
            while True:
                if not active and plan.has_shortcut and self._take_shortcut():
                    continue
                if len(active) < self._pacing.open_batches and self._ask():
                    continue
                if not active:
                    return
                if job := self._pacing.next_to_tell(active):
                    self._tell(job)
                elif not (self._pacing.may_ask_early(self._workers.has_room) and self._ask()):
                    self._evaluate()
        finally:
            with signals.shielded():
                self._workers.keep_finished()

    def _take_shortcut(self) -> bool:
        plan, before = self._plan, self._plan.done
        most = 1 if self._settings.callback else plan.target
        outcome = plan.take_shortcut(most, self._check.last_unwatched_job(EVALUATE))
        if outcome and self._ask():
            self._here.settle(self._here.next_part(), outcome)
        if plan.done > before:
            self._end_generation()
        return plan.done > before

    def _replay_order(self) -> None:
        """Ask and tell as the killed run did, so that its logged results belong to the same batches."""
        order = self._ledger.order
        while order and not self._plan.is_stopped:
            event, number = order[0]
            while self._last_asked < number and self._ask():
                pass
            while event == TELL and number in self._active and not self._active[number].is_complete:
                self._evaluate()
            if event == TELL and number in self._active:
                self._tell(self._active[number])
            order.popleft()

    def _ask(self) -> bool:
        job = self._plan.ask(self._active)
        if job is None:
            return False
        job.arguments = self._plan.arguments(job)
        self._active[job.id], self._last_asked, self._is_unsaved = job, job.id, True
        self._pacing.note(job, len(self._active))
        self._log_event(ASK, job)
        if not job.is_complete:
            self._evaluator_of(job).add(job)
        return True

    def _evaluate(self) -> None:
        (self._here if self._here.waiting else self._workers).advance()
        if self._settings.progress:
            self._report()
        if self._checkpoint and not any(job.is_complete for job in self._active.values()):
            self._save_if_due()

    def _record(self, job: Job, rows: NDArray[np.intp], results: Columns, slow_seconds: float) -> None:
        job.record(rows, results)
        if job.id == _PROBE:
            return
        self._is_unsaved = True
        if not (job.is_complete and self._check.is_vouched_for(job.task)):
            self._check.note(job, is_whole=False)
        if self._checkpoint and self._log and self._log.can_afford(results, slow_seconds):
            self._log.add_results(job, rows, results)
            # Results are only taken from the journal if the file can show that their function is the same.
            if job.task not in self._saved_witnesses and self._check.is_vouched_for(job.task):
                self._saved_witnesses.add(job.task)
                self._checkpoint.save_or_warn()

    def _tell(self, job: Job) -> None:
        del self._active[job.id]
        self._check.note(job, is_whole=True)
        self._log_event(TELL, job)
        if self._plan.tell(job):
            self._end_generation()

    def _end_generation(self) -> None:
        self._is_unsaved = True
        if self._settings.progress:
            self._report()
        if self._settings.callback:
            self._call_back()
        if self._checkpoint and not self._plan.is_stopped:
            self._save_if_due()

    def _call_back(self) -> None:
        """Only True stops a run, so that a chance return value does not."""
        assert self._settings.callback
        # It counts as a stop until the callback has answered, so that a break in between asks it again.
        stops = self._ledger.calls.stops if self._checkpoint else []
        stops.append([self._plan.target, self._plan.done])
        answer = self._settings.callback(self._system)
        if answer is True or answer is np.True_:
            self._plan.is_stopped = True
            self._active.clear()
        else:
            stops.pop()
        signals.raise_if_swallowed()

    def _evaluator_of(self, job: Job) -> Evaluator:
        return self._here if self._plan.tasks[job.task].stays_here else self._workers

    def _log_event(self, event: str, job: Job) -> None:
        if self._log and self._pacing.depends_on_timing and not self._ledger.order:
            self._log.add_event(event, job)

    def _report(self) -> None:
        if self._settings.progress and (note := self._plan.note()) is not None:
            waiting = sum(job.finished_count for job in self._active.values() if not job.is_complete)
            self._show(self._plan.done, f"{note}, {waiting:,} more evaluated" if waiting else note)

    def _save_if_due(self) -> None:
        if self._checkpoint and self._is_unsaved:
            saves = self._checkpoint.saves
            self._checkpoint.save_if_due()
            self._is_unsaved = saves == self._checkpoint.saves

    def _save_now_if_due(self) -> None:
        self._is_unsaved = True
        self._save_if_due()

    def _save_last(self, checkpoint: Checkpoint, error: BaseException | None) -> None:
        if signals.is_torn():  # the earlier save and its journal are whole
            return
        try:
            checkpoint.save()
        except Exception as failure:
            message = f"the last save to {checkpoint.path} failed, so save the search elsewhere: {failure}"
            if error is not None:
                error.add_note(f"Also, {message}. The search is this exception's `search`.")
            else:
                users_code.warn(message)
