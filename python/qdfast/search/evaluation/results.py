"""What a user's function may return, and the columns that a job keeps of it."""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast.archives.extras import JACOBIAN, VIOLATION, Extras, checked_violation, is_plain_zero, specs_of
from qdfast.archives.measures import Measures, measure_column
from qdfast.archives.objectives import Objectives
from qdfast.archives.store import infeasible_rows
from qdfast.search.evaluation.jobs import FIELD_PREFIX, MEASURE_PREFIX, Columns
from qdfast.space import Real
from qdfast.space.variables import check_names, with_labels

OBJECTIVES = "objectives"
"""The column of several objectives. Beside it, "objective" has the first, or NaN if any is not finite."""
SEQUENCES = (tuple, list)  # a union would be built anew for every solution


class Result:
    """What your function returns if a pair (objective, measures) is not enough.

    From a function of a batch, each part has a row for each solution.

    Args:
        objective: A number. With several objectives, a list of them or a dict by name.
        measures: A list, or a dict by name.
        violation: How far a constraint is broken, or a list or a dict with that for each constraint. The
            solution is feasible if none is above 0. An infeasible one may leave out its objective and
            measures.
        jacobian: For gradient emitters: a row with the objective's gradient, and then one for each measure.
            With named variables, it is a dict with that column for each real one.
        fields: Further numbers or arrays, to keep with each elite and trial.
    """

    __slots__ = ("fields", "measures", "objective", "violation")

    def __init__(
        self,
        /,
        objective: Any = None,
        measures: Any = None,
        *,
        violation: Any = None,
        jacobian: Any = None,
        **fields: Any,
    ) -> None:
        self.objective, self.measures, self.violation, self.fields = objective, measures, violation, fields
        if jacobian is not None:
            fields[JACOBIAN] = jacobian

    def __repr__(self) -> str:
        named = self.fields if self.violation is None else {VIOLATION: self.violation, **self.fields}
        others = "".join(f", {name}={value!r}" for name, value in named.items())
        return f"Result({self.objective!r}, {self.measures!r}{others})"


def unpack(answer: Any) -> Result:
    if isinstance(answer, SEQUENCES):
        if len(answer) == 2:
            return Result(*answer)
        if len(answer) == 3 and isinstance(answer[2], Mapping):
            result = Result(answer[0], answer[1])
            result.fields = dict(answer[2])
            return result
    elif isinstance(answer, Result):
        return answer
    raise wrong_form(answer)


def wrong_form(answer: Any) -> TypeError:
    got = f"{len(answer)} values" if isinstance(answer, SEQUENCES) else type(answer).__name__
    return TypeError(
        "evaluate must return (objective, measures) and perhaps a dict of extra fields, or a "
        f"qd.Result, got {got}"
    )


class Wanted(NamedTuple):
    """What it takes to read a result. Labels are those of a DataFrame, a Series or a named tuple."""

    one_objective: bool
    objective_labels: bool
    measure_labels: bool


class ResultForm:
    """Checks results against what is known of them, and learns the rest from the first."""

    def __init__(
        self,
        objectives: Objectives,
        measures: Measures | None,
        declared: Extras | None,
        *,
        by_name: bool = True,
    ) -> None:
        """`measures` is None until their number is known. The `declared` fields are None in meta-evolution.

        With `by_name`, each measure that comes by name gets its own column, so that the run learns it.
        """
        self.objectives, self._measures, self._extras, self._by_name = objectives, measures, declared, by_name
        are_open_to_names = not measures or measures.are_names_given or measures.settings is None
        self.wanted = Wanted(
            objectives.count == 1, bool(objectives.names), bool(declared) and are_open_to_names
        )
        self._noun = "measures" if declared else "features"
        needs_more = objectives.count > 1 or (declared and declared.fields) or (measures and measures.choices)
        self._bare_width = measures.dim if measures and not needs_more else 0
        """The number of measures, if a pair of arrays is all that a result needs."""
        self._measure_names: set[str] | None = None
        self._layouts: dict[str, tuple[tuple[int, ...], str]] = {}
        """The shape and the kind of number in each column so far."""

    def checked(self, result: Result, count: int) -> Columns:
        """Copies, since the function may fill the same arrays again."""
        fields, violation = result.fields, result.violation
        if JACOBIAN in fields and not (self._extras and JACOBIAN in self._extras.fields):
            fields = {name: each for name, each in fields.items() if name != JACOBIAN}
        is_bare = (
            violation is None and not fields and type(result.measures) is type(result.objective) is np.ndarray
        )
        if is_bare and self._bare_width and result.objective.shape == (count,) and not self._measure_names:
            objective = checks.floats("objective", result.objective, (count,))  # the usual case, kept short
            return {
                "objective": objective.copy(),
                "measures": checks.columns(self._noun, result.measures, count, self._bare_width).copy(),
            }
        if violation is not None:
            violation = checked_violation(violation, count)
        elif fields and self._extras:
            fields, violation = self._extras.split_violation(fields, count)  # type: ignore[assignment]
        if self._extras is None and (fields or violation is not None):
            what = (
                f"extra fields, but evaluate returned {list(fields)}"
                if fields
                else "constraints (violation=)"
            )
            raise ValueError(f"meta-evolution keeps no {what}")
        is_left_out = result.objective is None and violation is not None
        columns = self._objective(np.full(count, np.nan) if is_left_out else result.objective, count)
        if violation is not None:
            columns[VIOLATION] = violation.copy()
        if result.measures is not None or wanted_rows(columns).any():
            columns |= self._measure_columns(result.measures, count)
            if fields or (self._extras and self._extras.fields):
                columns |= self._field_columns(fields, columns)
        self.vet(columns)
        return columns

    def vet(self, columns: Columns) -> None:
        """Refuse results that do not fit the earlier ones. Each worker has seen only its own."""
        if len(columns) == 2 and "measures" in columns and self._measures and not self._measure_names:
            return
        if names := {name for name in columns if name.startswith("measure")}:
            self._measure_names = self._measure_names or names
            if names != self._measure_names:
                raise ValueError(
                    f"one result had {sorted(self._measure_names)}, but another has {sorted(names)}"
                )
        for name, column in columns.items():
            if name == VIOLATION and is_plain_zero(column):
                continue
            layout = column.shape[1:], column.dtype.kind
            if (earlier := self._layouts.setdefault(name, layout)) != layout:
                what = (
                    f"shapes {earlier[0]} and {layout[0]}"
                    if earlier[0] != layout[0]
                    else "two types of number"
                )
                raise ValueError(f"{name} must have the same form in every result, got {what}")

    def expect_fields(self, learned: Extras) -> None:
        """Those that the archive has from earlier runs."""
        self._layouts |= {
            FIELD_PREFIX + name: (shape, dtype.kind) for name, (shape, dtype) in learned.fields.items()
        }

    def _objective(self, given: Any, count: int) -> Columns:
        if self.objectives.count > 1:
            values = self.objectives.checked(given, count).copy()
            return {
                "objective": np.where(np.isfinite(values).all(axis=1), values[:, 0], np.nan),
                OBJECTIVES: values,
            }
        if self.objectives.names or checks.has_names(given):
            given = self.objectives.checked(given, count)
        objective = checks.numeric("objective", given).astype(np.float64)
        if objective.shape not in ((count,), (count, 1)):
            advice = (
                f"for several objectives, give objectives={objective.shape[1]}"
                if objective.ndim == 2 and len(objective) == count
                else (
                    "evaluate gets a batch with one solution in each row, unless it is wrapped in "
                    "one_at_a_time"
                )
            )
            raise ValueError(f"objective must have shape {(count,)}, got {objective.shape}: {advice}")
        return {"objective": objective.reshape(count)}

    def _measure_columns(self, given: Any, count: int) -> Columns:
        known, given = self._measures, with_labels(given) if self.wanted.measure_labels else given
        if not checks.has_names(given):
            if known and known.choices:
                raise TypeError(
                    f"the measure {known.names[known.choices[0]]!r} is a Choice, so return the measures "
                    "as a dict"
                )
            width = (
                known.dim
                if known
                else checks.integer(
                    "the number of measures", checks.row_width(checks.numeric(self._noun, given), count)
                )
            )
            return {"measures": checks.columns(self._noun, given, count, width).copy()}
        if self._extras is None:
            raise TypeError("meta-evolution takes its features as an array, and not by name")
        if known and not self._by_name:
            return {"measures": known.checked(given, count)}
        if known and known.names:
            known.refuse_other_names(given)
        names = known.check_new_names(given) if known else check_names("a result's dict of measures", given)
        variables = [known.variable(axis) if known else Real() for axis in range(len(names))]
        pairs = zip((known and known.names) or names, variables, strict=True)
        return {
            MEASURE_PREFIX + name: measure_column(name, each, given[name], count).copy()
            for name, each in pairs
        }

    def _field_columns(self, fields: Mapping[str, Any], columns: Columns) -> Columns:
        """Rows that cannot become elites may leave them out, and failed ones may hold anything."""
        measures = np.column_stack([column for name, column in columns.items() if name.startswith("measure")])
        rows = np.isfinite(columns["objective"]) if fields else wanted_rows(columns)
        if not np.isfinite(measures[rows]).all(axis=1).any():
            return {}
        extras = self._extras
        if not (extras and extras.fields):
            extras = Extras(specs_of(fields))
            for name in filter(_looks_like_a_constraint, () if VIOLATION in columns else fields):
                raise TypeError(
                    f"{name}= would only be an extra field; for constraints, the name is violation="
                )
        checked = extras.checked(fields, columns["objective"], measures)
        return {FIELD_PREFIX + name: column for name, column in checked.items()}


def with_prefix(prefix: str, columns: Columns) -> Columns:
    return {name.removeprefix(prefix): column for name, column in columns.items() if name.startswith(prefix)}


def wanted_rows(columns: Columns) -> Array:
    """Those that may become elites."""
    is_valid = np.isfinite(columns["objective"])
    return np.asarray(is_valid & ~infeasible_rows(columns[VIOLATION]) if VIOLATION in columns else is_valid)


@cache
def _looks_like_a_constraint(name: str) -> bool:
    return bool(get_close_matches(name.lower(), [VIOLATION, "constraint"], cutoff=0.8))
