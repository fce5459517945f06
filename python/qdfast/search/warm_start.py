"""Puts earlier results into a new search, without evaluating them again."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, DNSArchive, ProximityArchive
from qdfast.archives.columns import add_columns
from qdfast.archives.extras import NOT_REAL, PREDICTED, VIOLATION
from qdfast.archives.store import failed_rows
from qdfast.emitters import Results
from qdfast.emitters.models.base import are_new
from qdfast.search.engine import Engine
from qdfast.search.evaluation.jobs import FIELD_PREFIX, MEASURE_PREFIX, Columns, Job
from qdfast.search.evaluation.results import OBJECTIVES, Result, with_prefix
from qdfast.space import Objects, Variables
from qdfast.space.objects import read_objects
from qdfast.space.variables import object_array
from qdfast.storage.tables import unescaped

_OURS = re.compile(
    r"(solution|objective|measures|violation)(_error)?(_\d+)?|.*_error"
    r"|(generation|failed|feasible|index|threshold|id|parent|mate|samples|chance)_*"
)
"""The columns of the library's own tables that are no extra fields."""
_BEFORE_ANY_BATCH, _JUDGED_AT_ONCE = -1, 32


class Earlier(NamedTuple):
    table: Any
    """A dict of columns, or a DataFrame."""
    measure_names: Sequence[str] = ()
    field_names: Sequence[str] | None = None
    """None takes every further column of numbers."""
    is_judged: bool = False
    """Whether a proximity archive has found them novel already."""


def from_table(table: Any, archive: Archive) -> Earlier:
    if not hasattr(table, "keys"):
        raise TypeError(
            f"warm_start needs a search, an archive, a path or a table, got {type(table).__name__}"
        )
    if isinstance(archive.solution_form, Objects) and not isinstance(table, Mapping):
        raise TypeError(
            "a DataFrame may have come through a CSV file, which does not keep objects as they were; "
            "start from the earlier search or its file, or from a dict of columns"
        )
    return Earlier({unescaped(name): table[name] for name in table})


def results_of(archive: Archive, engine: Engine | None, *, as_samples: bool) -> list[Earlier]:
    """The elites, and the results of a search that still hold. `as_samples` is for a noisy search."""
    names = archive.measure_form.names, list(archive.extras.fields)
    elites = Earlier(archive.data(), *names, isinstance(archive, ProximityArchive))
    if engine is None or (archive.noisy and not as_samples and not archive.empty):
        return [elites]
    table = engine.trials.table(engine.core, archive, quietly=True)
    trials = Earlier({name: column[engine.trials.outdated_rows :] for name, column in table.items()}, *names)
    waiting = [_finished_rows(job, archive) for job in engine.ledger.jobs.values() if job.finished_count]
    if not as_samples:
        return [elites, trials, *waiting]
    # Both would count an elite's result twice.
    has_all = engine.core.trial_sizes()[0] == engine.evaluations and not engine.origin[0]
    return [trials if has_all else elites, *waiting]


def take_over(engine: Engine, sources: Sequence[Earlier]) -> None:
    left_out, example = 0, ""
    if any(np.any(earlier.table.get(PREDICTED, False)) for earlier in sources):
        raise ValueError(NOT_REAL)
    added = []
    for earlier in sources:
        solutions, is_within = _solutions(engine, earlier.table)
        is_inside = is_within.all(axis=1)
        if (outside := int((~is_inside).sum())) > left_out:
            left_out, (row, gene) = outside, np.argwhere(~is_within)[0].tolist()
            name = engine.space.names and engine.space.names[gene]
            example = (
                f", such as {list(earlier.table[name])[row]} for {name!r}" if name else f", as in gene {gene}"
            )
        if is_inside.any():
            checked = engine.result_form().checked(_result(engine.archive, earlier), len(solutions))
            inside = {name: column[is_inside] for name, column in checked.items()}
            added.append(_add(engine, solutions[is_inside], inside, is_judged=earlier.is_judged))
    _show_to_emitters(engine, added)
    if left_out:
        users_code.warn(
            f"the warm start leaves out {left_out:,} earlier results outside this search's bounds{example}"
        )


def _show_to_emitters(engine: Engine, added: list[Results]) -> None:
    """A search's elites are among its trials too, which tell more. Only under noise is a repeat news."""
    shown = np.empty((0, engine.space.dim))
    for results in sorted(added, key=len, reverse=True):
        if len(news := results[are_new(results.solution, shown) | engine.archive.noisy]):
            engine.emitters.observe(news)
            shown = np.vstack([shown, news.solution])


def _finished_rows(job: Job, archive: Archive) -> Earlier:
    """Of a batch that was never told, since its run ended first."""
    form, objectives, measures = archive.solution_form, archive.objective_form, archive.measure_form
    rows = np.flatnonzero(job.finished)  # type: ignore[arg-type]
    results = {name: column[rows] for name, column in job.results.items()}
    if isinstance(form, Objects) and job.objects is not None:
        groups = [{"solution": object_array(read_objects(job.objects[rows], form.codec))}]
    else:
        groups = [form.batch(job.solutions[rows]) if form.names else {"solution": job.solutions[rows]}]
    scores = objectives.checked(results.get(OBJECTIVES, results["objective"]), len(rows)).reshape(
        len(rows), -1
    )
    groups.append(dict(zip(objectives.names, scores.T, strict=False)) or {"objective": scores})
    named = with_prefix(MEASURE_PREFIX, results)
    whole = results.get("measures", np.full((len(rows), measures.dim), np.nan))
    if measures.names and not named:
        named = {
            name: measures.variable(axis).values(whole[:, axis]) for axis, name in enumerate(measures.names)
        }
    fields, table = with_prefix(FIELD_PREFIX, results), dict[str, Any]()
    for group in *groups, named or {"measures": whole}, fields:
        add_columns(table, group.items())
    return Earlier(
        table | {name: results[name] for name in results.keys() & {VIOLATION}}, list(named), list(fields)
    )


def _add(engine: Engine, solutions: Floats, results: Columns, *, is_judged: bool) -> Results:
    """Failures stay out of the archive, since they would count as this search's."""
    measures, fields = engine.learn_form(results)
    objective, violation = results.get(OBJECTIVES, results["objective"]), results.get(VIOLATION)
    _, objective, measures, extra = engine.archive.checked_rows(solutions, objective, measures, fields)
    kept = ~failed_rows(solutions, objective, measures, violation)
    rows = (
        solutions[kept],
        objective[kept],
        measures[kept],
        None if extra is None else extra.reshape(len(kept), -1)[kept],
    )
    columns = {name: np.asarray(column) for name, column in fields.items()}
    outcome = np.zeros(len(kept), np.int32), np.full(len(kept), -np.inf)
    added = Results(
        _BEFORE_ANY_BATCH, solutions, objective, measures, columns, *outcome, constraints=violation
    )
    violation = violation[kept] if violation is not None and kept.any() else None
    places = np.flatnonzero(kept)
    for part in _batches(engine.archive, rows[0], is_judged=is_judged):
        batch: Any = tuple(None if column is None else column[part] for column in rows)
        verdicts = engine.archive.store.add(batch, None if violation is None else violation[part])
        added.status[places[part]], added.value[places[part]] = verdicts["status"], verdicts["value"]
    if violation is not None:
        added.violation = np.full(len(kept), np.inf)
        added.violation[kept] = engine.take_violations(rows, violation)
    return added


def _batches(archive: Archive, solutions: Floats, *, is_judged: bool) -> list[Array | slice]:
    """Archives of neighbours would keep an elite twice, and an empty proximity one takes a whole batch."""
    if not isinstance(archive, DNSArchive | ProximityArchive):
        return [slice(None)]
    rows = np.flatnonzero(are_new(solutions, archive.store.fields(["solution"], None)["solution"]))
    if is_judged or isinstance(archive, DNSArchive):
        return [rows]
    return [*np.array_split(rows, len(rows) // _JUDGED_AT_ONCE + 1)]


def _result(archive: Archive, earlier: Earlier) -> Result:
    table, taken = earlier.table, set(archive.solution_form.names)

    def by_name(names: Sequence[str]) -> dict[str, Any]:
        """A name that was taken has an underscore, as in `columns_for`."""
        found = {}
        for name in names:
            key = name
            while key in taken and f"{key}_" in table:
                key += "_"
            found[name] = _column(table, key)
            taken.add(key)
        return found

    objective = by_name(archive.objective_form.names) or _column(table, "objective")
    names = archive.measure_form.names or earlier.measure_names
    whole = None if names and names[0] in table else _column(table, "measures", is_optional=True)
    if whole is None and not names:
        raise ValueError(
            f"give ranges={{name: None, ...}} to say which of the columns {list(table)} are the measures"
        )
    measures = by_name(names) if whole is None else whole
    if whole is not None and np.isnan(checks.numeric("measures", whole)).all():
        measures = None  # not even their number may have been known

    field_names = list(archive.extras.fields) if archive.are_fields_declared else earlier.field_names
    if field_names is None:
        others = (
            name
            for name in table
            if name not in taken and str(name).isidentifier() and not _OURS.fullmatch(name)
        )
        numeric = (name for name in others if np.asarray(table[name]).dtype.kind in "biuf")
        field_names = [name.rstrip("_") if name.rstrip("_") in taken else name for name in numeric]
    result = Result(objective, measures)
    result.fields = by_name(field_names)
    result.violation = None if VIOLATION in result.fields else _column(table, VIOLATION, is_optional=True)
    return result


def _solutions(engine: Engine, table: Any) -> tuple[Floats, Array]:
    """Their rows, and which genes of those are within the bounds."""
    form, space = engine.archive.solution_form, engine.space
    if isinstance(form, Objects):
        rows = form.rows("the warm start's solution", list(_column(table, "solution")))
        return rows, np.ones(rows.shape, bool)
    if isinstance(form, Variables) and form.names:
        numbers = form.numbers(
            "the warm start", {name: _column(table, name) for name in form.names}, is_strict=False
        )
        return form.encode(numbers), form.are_within(numbers)
    rows = checks.floats("the warm start's solution", _column(table, "solution"), (None, space.dim))
    return rows, space.clip(rows) == rows


def _column(table: Any, name: str, *, is_optional: bool = False) -> Any:
    """A flat table has an array as `name_0`, `name_1` and so on."""
    if name in table:
        return table[name]
    parts: list[Any] = []
    while (entry := f"{name}_{len(parts)}") in table:
        parts.append(checks.numeric(entry, table[entry]))
    if not (parts or is_optional):
        raise ValueError(f"the warm start has no column {name!r}; it has {list(table)}")
    return np.column_stack(parts) if parts else None
