"""One call of `run`, from its start to its end: the checkpoint, the workers, the check of the functions."""

from contextlib import ExitStack, closing

from qdfast._base import signals
from qdfast._base.progress import progress_bar
from qdfast.search.calls import Call, EarlierCalls
from qdfast.search.function_check import FunctionCheck
from qdfast.search.ledger import Ledger
from qdfast.search.loop import Loop
from qdfast.search.options import RunSettings
from qdfast.search.plan import Plan
from qdfast.search.safekeeping import Safekeeper, replay
from qdfast.storage.checkpoints import Checkpoint, Resumable


def run_plan(
    system: Resumable, ledger: Ledger, plan: Plan, settings: RunSettings, more: int | None = None
) -> None:
    """Work to the plan's target, or for `more` generations. An exception carries the system as `search`."""
    with ledger.running():
        try:
            with signals.guarded(), ExitStack() as cleanup:
                _run(system, ledger, plan, settings, more, cleanup)
        except BaseException as error:
            vars(error)["search"] = system
            if settings.checkpoint is None and plan.done:
                error.add_note(
                    "The search so far is this exception's `search`. It can be saved or run further."
                )
            raise


def _run(
    system: Resumable, ledger: Ledger, plan: Plan, settings: RunSettings, more: int | None, cleanup: ExitStack
) -> None:
    checkpoint = None
    ledger.calls.switch_to(settings.checkpoint)
    if settings.checkpoint is None:
        call = Call(EarlierCalls(), plan.done, plan.target, more)
    else:
        call = Call(ledger.calls, plan.done, plan.target, more)
        checkpoint = cleanup.enter_context(Checkpoint.claim(settings.checkpoint, system))
        replay(checkpoint.resume(), ledger)
        plan.resume()
    plan.target = call.target
    plan.retarget()

    check = cleanup.enter_context(
        closing(FunctionCheck(plan.tasks, ledger.witnesses, ledger.former_functions, settings))
    )
    loop = cleanup.enter_context(closing(Loop(system, ledger, plan, settings, call, check)))
    changed = check.changed_tasks(loop.probe, is_past=plan.done > plan.target)
    with signals.uninterrupted():
        for task in changed:
            ledger.forget_results(task)
            plan.reevaluate(task)

    show = cleanup.enter_context(progress_bar(plan.title, plan.target, settings.progress))
    if checkpoint is None:
        loop.work(None, show)
        return
    if changed or not checkpoint.is_current:  # so that a new journal can follow it
        checkpoint.save()
    keeper = Safekeeper(checkpoint, set(filter(check.is_vouched_for, plan.tasks)))
    try:
        call.begin(plan.done, has_callback=bool(settings.callback))
        loop.work(keeper, show)
        plan.retarget()
        call.end(plan.done, plan.target)
    except BaseException as error:
        keeper.save_last(error)
        raise
    keeper.save_last(None)
