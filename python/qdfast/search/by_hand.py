"""Asking and telling outside `run`, where the user does the evaluating."""

from typing import Any

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast.search.engine import Engine
from qdfast.search.evaluation.jacobians import jacobian_column
from qdfast.search.evaluation.jobs import Columns, Job
from qdfast.search.evaluation.results import Result, unpack
from qdfast.search.evaluation.single_solutions import one_at_a_time
from qdfast.search.failure_watch import has_failure
from qdfast.space import Objects
from qdfast.space.objects import read_objects


def solutions(engine: Engine, job: Job) -> Any:
    """As a function of a batch would get them. Objects that are yet to be made are made here."""
    form, breeder = engine.archive.solution_form, engine.proposer.breeder
    if not (breeder and isinstance(form, Objects)):
        return form.batch(job.solutions.copy())
    engine.proposer.write_recipes(engine.core, engine.archive, job)
    for row in job.unmade_rows()[:, None]:
        if engine.lacking:
            raise ValueError(engine.lacking)
        job.record(row, breeder(**{name: column[row] for name, column in job.recipes.items()}))
    assert job.objects is not None
    return read_objects(job.objects, form.codec)


def tell(
    engine: Engine, job: Job, objective: Any, measures: Any, fields: dict[str, Any]
) -> tuple[dict[str, Array], Columns | None]:
    """Returns what the archive said, and the results if some have failed."""
    count, archive = len(job.solutions), engine.archive
    has_known_fields = fields.keys() == archive.extras.fields.keys() if fields else not archive.extras.fields
    needs_jacobian = bool(job.shares) and engine.emitters.jacobian_rows(job) is not None
    if (
        engine.is_plain
        and has_known_fields
        and not (needs_jacobian or measures is None or checks.has_names(measures))
    ):
        added = engine.close_batch(job, objective, measures, fields)
        if not has_failure(added["value"]):
            return added, None
        places = checks.columns("measures", measures, count, archive.measure_dim)
        return added, {"objective": checks.scores("objective", objective, count), "measures": places}
    if isinstance(objective, list) and any(isinstance(each, Result) for each in objective):
        objective = one_at_a_time(lambda result: result)(objective)
    is_whole = measures is None and not fields and isinstance(objective, Result | tuple)
    result = unpack(objective if is_whole else (objective, measures, fields))
    results = engine.result_form().checked(result, count)
    if needs_jacobian:
        results |= jacobian_column(
            result, results, job.solutions, archive.solution_form, archive.objective_form
        )
    added = engine.close_with_columns(job, results)
    return added, results if has_failure(added["value"]) else None
