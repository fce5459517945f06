"""Runs a cheap batch function against the core, without the bookkeeping that only a slow one needs."""

import time

from qdfast import _core
from qdfast._base import signals, users_code
from qdfast.search.engine import Engine
from qdfast.search.evaluation.functions import EvaluateCall
from qdfast.search.evaluation.jobs import Job
from qdfast.search.evaluation.results import unpack
from qdfast.search.evaluation.tasks import SLOW_SECONDS, ErrorTypes, Outcome
from qdfast.search.failure_watch import FailureWatch, has_failure

_BURST_SECONDS = 0.05


def run_cheap_generations(
    engine: Engine,
    store: _core.Archive,
    call: EvaluateCall,
    generations: int,
    catch: ErrorTypes,
    watch: FailureWatch,
) -> Outcome | None:
    """Stops at a call that is slow or goes wrong. Its batch is left open, and its outcome is for the loop."""
    core, checked_rows, lock, now = (
        engine.core,
        engine.archive.checked_rows,
        engine.ledger.lock,
        time.perf_counter,
    )
    first, deadline = core.generation(), now() + _BURST_SECONDS
    for number in range(first, first + generations):
        solutions, rows, started = core.ask(store, None, number), None, now()
        try:
            answer = unpack(users_code.call(call.evaluate, solutions.copy()))
            signals.raise_if_swallowed()
            try:
                if answer.violation is None and now() - started < SLOW_SECONDS:
                    rows = checked_rows(solutions, answer.objective, answer.measures, answer.fields)
            except TypeError, ValueError:  # perhaps every row failed; `checked` knows more
                rows = None
            if rows is None:
                outcome = Outcome(len(solutions), call.results.checked(answer, len(solutions)))
        except BaseException as error:
            rows, outcome = None, Outcome()
            outcome.note_error(error, catch)
        if rows is None:
            outcome.seconds = outcome.slow_seconds = now() - started
            engine.ledger.open(Job(number, solutions))
            return outcome
        with lock:
            value = core.tell(store, rows, None)["value"]
        if has_failure(value):
            watch.note(rows[1], rows[2], len(value))
        del solutions, answer, rows  # so that the next batch reuses their memory, which is in the cache
        if started > deadline:
            break
    return None
