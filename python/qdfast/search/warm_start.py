"""Puts earlier results into a new search, without evaluating them again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.archives.extras import VIOLATION
from qdfast.search.engine import Engine
from qdfast.search.evaluation.results import Result
from qdfast.space import Objects, Variables


class Earlier(NamedTuple):
    table: Any
    """A dict of columns, or a DataFrame."""
    measure_names: Sequence[str] = ()
    field_names: Sequence[str] = ()


def results_of(archive: Archive, engine: Engine | None, *, as_samples: bool) -> list[Earlier]:
    """The trials of a search that still hold, and its elites. `as_samples` is for a noisy search."""
    names = archive.measure_form.names, list(archive.extras.fields)
    elites = Earlier(archive.data(), *names)
    logged = engine.core.trial_sizes()[0] if engine else 0
    if not (engine and logged) or (archive.noisy and not as_samples):
        return [elites]
    table = engine.trials.table(engine.core, archive, quietly=True)
    trials = Earlier({name: column[engine.trials.outdated_rows :] for name, column in table.items()}, *names)
    if not as_samples:
        return [elites, trials]
    # Both would count an elite's result twice.
    return [trials] if logged == engine.evaluations and not engine.origin[0] else [elites]


def take_over(engine: Engine, sources: Sequence[Earlier]) -> None:
    left_out = 0
    for table, measure_names, field_names in sources:
        solutions, is_inside = _solutions(engine, table)
        if not len(solutions):
            continue
        archive, left_out = engine.archive, max(left_out, int((~is_inside).sum()))
        objective = _part(table, "objective", archive.objective_form.names, ())
        measures = _part(
            table, "measures", archive.measure_form.names or measure_names, archive.solution_form.names
        )
        fields = {name: _column(table, name) for name in archive.extras.fields or field_names}
        violation = None if VIOLATION in fields else _column(table, VIOLATION, is_optional=True)
        result = Result(objective, measures, violation=violation, **fields)
        checked = engine.result_form().checked(result, len(solutions))
        engine.add_earlier(
            solutions[is_inside], {name: column[is_inside] for name, column in checked.items()}
        )
    if left_out:
        users_code.warn(
            f"the warm start leaves out {left_out:,} earlier results that lie outside this search's bounds"
        )


def _solutions(engine: Engine, table: Any) -> tuple[Floats, Array]:
    """Their rows, and which of those are within the bounds."""
    form, space = engine.archive.solution_form, engine.space
    if isinstance(form, Objects):
        rows = form.rows("the warm start's solution", list(_column(table, "solution")))
        return rows, np.ones(len(rows), bool)
    if isinstance(form, Variables) and form.names:
        numbers = form.numbers(
            "the warm start", {name: _column(table, name) for name in form.names}, is_strict=False
        )
        return form.encode(numbers), form.are_within(numbers).all(axis=1)
    rows = checks.floats("the warm start's solution", _column(table, "solution"), (None, space.dim))
    return rows, (space.clip(rows) == rows).all(axis=1)


def _part(table: Any, whole: str, names: Sequence[str], taken: Sequence[str]) -> Any:
    """A table has the objectives or the measures by name, or else as one array."""
    if not names or (
        names[0] not in table and (whole in table or f"{whole}_0" in table) and whole == "measures"
    ):
        return _column(table, whole)
    return {
        name: _column(table, f"{name}_" if name in taken and f"{name}_" in table else name) for name in names
    }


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
