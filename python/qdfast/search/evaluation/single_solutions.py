"""Functions of one solution, and how their results become those of a batch."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives.extras import JACOBIAN, VIOLATION
from qdfast.search.evaluation.jacobians import NEEDS_JACOBIAN
from qdfast.search.evaluation.results import SEQUENCES, Result, Wanted, unpack, wrong_form
from qdfast.space.variables import with_labels

_REALS = (float, np.floating)  # a union would be built anew for every solution


def one_at_a_time(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a function of one solution into an `evaluate` of a batch.

    The function gets a vector, or a dict if the variables have names, or one of your objects. It returns
    (objective, measures) and perhaps a dict of extra fields, or a `Result`, or just NaN or None for a
    failure. If it has a parameter named `seed` that you have given no value, it gets an int that follows
    from the search's seed. One named `needs_jacobian` is told whether this result's Jacobian will be used.
    """
    checks.function("function", function)
    return OneAtATime(function)


class OneAtATime:
    """A search sees through this wrapper, so that it can keep each result as soon as it is there."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.wants_seeds = function, users_code.asks_for(function, "seed")
        self.takes_need = users_code.asks_for(function, NEEDS_JACOBIAN)

    def __call__(self, solutions: Any, seeds: Array | None = None) -> tuple[Any, Any, dict[str, Any]]:
        if has_names := isinstance(solutions, Mapping):
            rows = zip(*(np.asarray(column).tolist() for column in solutions.values()), strict=True)
            solutions = [dict(zip(solutions, row, strict=True)) for row in rows]
        wanted, parts = Wanted(False, has_names, has_names), []
        for row in range(len(solutions)):
            one = self.call_one(
                solutions[row], None if seeds is None else seeds[row], wanted, needs_jacobian=True
            )
            fields = one.fields if one.violation is None else one.fields | {VIOLATION: one.violation}
            parts.append(_copied({"objective": one.objective, "measures": one.measures, "fields": fields}))
        whole = _stacked(parts) or {}
        return whole.get("objective", np.empty(0)), whole.get("measures"), whole.get("fields", {})

    def call_one(self, solution: Any, seed: int | None, wanted: Wanted, *, needs_jacobian: bool) -> Result:
        """The result for a batch of one."""
        named = {"seed": int(seed)} if self.wants_seeds and seed is not None else {}
        if self.takes_need:
            named[NEEDS_JACOBIAN] = needs_jacobian
        answer = users_code.call(self.function, solution, **named)
        if type(answer) is tuple and len(answer) == 2 and isinstance(answer[0], _REALS):  # kept short
            measures = _measures_row(answer[1], wanted) if math.isfinite(answer[0]) else None
            if measures is not None:
                return Result(np.array([answer[0]]), measures)
        return _as_batch(answer, wanted)


def _as_batch(answer: Any, wanted: Wanted) -> Result:
    if not (isinstance(answer, Result) or (isinstance(answer, SEQUENCES) and answer)):
        return Result(_lone_failure(answer))
    objective = _objective_row(answer.objective if isinstance(answer, Result) else answer[0], wanted)
    has_failed = type(objective) is np.ndarray and objective.size == 1 and not math.isfinite(objective[0])
    if has_failed and not _has_violation(answer):  # then the rest may be anything
        return Result(objective)
    given = unpack(answer)
    result = Result(objective, _measures_row(given.measures, wanted))
    if (parts := given.violation) is not None:
        listed = [parts[name] for name in sorted(parts)] if checks.has_names(parts) else parts
        result.violation = checks.numeric(VIOLATION, listed)[None]
    has_gap = given.fields and type(result.measures) is np.ndarray and np.isnan(result.measures).any()
    if has_gap or result.measures is None:
        is_infeasible = result.violation is not None and (result.violation > 0).any()
        result.objective, result.measures = objective if is_infeasible else np.full(1, np.nan), None
    for name, value in given.fields.items():
        if name == JACOBIAN and checks.has_names(value):
            result.fields[name] = {key: checks.numeric(name, each)[None] for key, each in value.items()}
        elif value is not None and (result.measures is not None or name == VIOLATION):
            result.fields[name] = checks.numeric(name, value)[None]
    return result


def _lone_failure(answer: Any) -> Floats:
    """The objective of a function that returned nothing else, which only a failure may do."""
    with suppress(TypeError, ValueError):
        if not math.isfinite(score := checks.score("objective", answer)):
            return np.array([score])
    raise wrong_form(answer)


def _has_violation(answer: Any) -> bool:
    if isinstance(answer, Result):
        return answer.violation is not None
    return len(answer) == 3 and isinstance(answer[2], Mapping) and VIOLATION in answer[2]


def _objective_row(given: Any, wanted: Wanted) -> Any:
    if isinstance(given, _REALS):
        return np.array([given])
    if checks.has_names(given := with_labels(given) if wanted.objective_labels else given):
        return {name: [value] for name, value in given.items()}
    values = checks.numeric("objective", math.nan if given is None else given)
    if wanted.one_objective and values.size > 1:
        advice = f"for several, give objectives={values.size}"
        raise ValueError(f"objective must be one number, got shape {values.shape}; {advice}")
    return values.reshape(1, -1) if values.size > 1 else np.array([checks.score("objective", values)])


def _measures_row(given: Any, wanted: Wanted) -> Any:
    """None if they are missing."""
    if checks.has_names(given := with_labels(given) if wanted.measure_labels else given):
        return {name: [value] for name, value in given.items()}
    measures = checks.numeric("measures", math.nan if given is None else given)
    if not measures.ndim and np.isnan(measures):
        return None
    return measures if measures.ndim == 2 and len(measures) == 1 else measures[None]


def _copied(part: Any) -> Any:
    if isinstance(part, dict):
        return {name: _copied(value) for name, value in part.items()}
    return part.copy() if isinstance(part, np.ndarray) else part


def _stacked(parts: list[Any], name: str = "") -> Any:
    """Joins batches of one: arrays, lists or dicts of those. A missing row is NaN, None or zeros."""
    given = [part for part in parts if part is not None]
    if any(isinstance(part, dict) for part in given):
        dicts = [part if isinstance(part, dict) else {} for part in parts]
        keys = dict.fromkeys(key for each in dicts for key in each)
        return {key: _stacked([each.get(key) for each in dicts], key) for key in keys}
    if not given or isinstance(given[0], list):
        return [part and part[0] for part in parts] if given else None
    model = max(given, key=np.size)
    is_real = name == "measures" or (model.dtype.kind == "f" and name != VIOLATION)
    blank = np.full(model.shape, np.nan) if is_real else np.zeros_like(model)
    rows = [blank if part is None else part for part in parts]
    if name in ("objective", VIOLATION):  # a lone NaN or a lone 0 stands for a whole row
        rows = [np.broadcast_to(row, model.shape) for row in rows]
    return np.concatenate(rows)
