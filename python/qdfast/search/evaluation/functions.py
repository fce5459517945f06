"""The forms that a user's `evaluate` may take, and what it may return."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives.extras import Extras
from qdfast.search.evaluation.jobs import EVALUATE, Columns, failures, join
from qdfast.search.evaluation.tasks import Task

Evaluate = Callable[..., Any]
Evaluated = tuple[Any, Any, Mapping[str, Any]]

FIELD_PREFIX = "field "
"""Marks the columns of extra fields."""
_SEQUENCES, _REALS = (tuple, list), (float, np.floating)  # a union would be built anew for every solution


def one_at_a_time(function: Callable[..., Any]) -> Evaluate:
    """Turn a function of one solution into an `evaluate` of a batch.

    The function returns (objective, measures) and perhaps a dict of extra fields, or just NaN or None for a
    failure. If it has a parameter named `seed` that you have given no value, it gets an int that follows
    from the search's seed.
    """
    checks.function("function", function)
    return _OneAtATime(function)


class _OneAtATime:
    """A search sees through this wrapper, so that it can keep each result as soon as it is there."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.wants_seeds = function, users_code.asks_for(function, "seed")

    def __call__(self, solutions: Floats, seeds: Array | None = None) -> Evaluated:
        parts = [failures(0)]
        for row in (slice(row, row + 1) for row in range(len(solutions))):
            objective, measures, fields = self.call_one(solutions[row], None if seeds is None else seeds[row])
            found = {} if measures is None else {"measures": measures, **_prefixed(fields)}
            parts.append({name: column.copy() for name, column in {"objective": objective, **found}.items()})
        whole = join(parts)
        return whole["objective"], whole.get("measures"), fields_of(whole)

    def call_one(self, solutions: Floats, seeds: Array | None) -> Evaluated:
        """For a batch of one."""
        seed = {"seed": int(seeds[0])} if self.wants_seeds and seeds is not None else {}
        result = users_code.call(self.function, solutions[0], **seed)
        if not (isinstance(result, _SEQUENCES) and result):
            return _lone_failure(result), None, {}
        score = result[0] if isinstance(result[0], _REALS) else checks.score("objective", result[0])
        if not math.isfinite(score):
            return np.array([score]), None, {}
        _, given, fields = unpack(result)
        measures = checks.numeric("measures", math.nan if given is None else given)
        if (fields or not measures.ndim) and np.isnan(measures).any():  # then the rest may be anything
            return np.full(1, np.nan), None, {}
        rows = {name: checks.numeric(name, value)[None] for name, value in fields.items()} if fields else {}
        return (
            np.array([score]),
            measures if measures.ndim == 2 and len(measures) == 1 else measures[None],
            rows,
        )


@dataclass(frozen=True)
class EvaluateCall:
    """Calls `evaluate`, and checks what it returns."""

    evaluate: Evaluate
    wants_seeds: bool
    measure_dim: int
    extras: Extras | None
    """None for meta-evolution, whose measures are base features and which keeps no extra fields."""

    def __call__(self, solutions: Floats, seeds: Array | None = None) -> Columns:
        count, evaluate = len(solutions), self.evaluate
        if self.wants_seeds and seeds is None:  # the solution was stored without its seed
            seeds = _draw_seeds(None, count)
        if isinstance(evaluate, _OneAtATime):
            return self.checked(evaluate.call_one(solutions, seeds), 1)
        if self.wants_seeds:
            return self.checked(unpack(users_code.call(evaluate, solutions, seeds=seeds)), count)
        return self.checked(unpack(users_code.call(evaluate, solutions)), count)

    def arguments(self, solutions: Floats, key: int) -> Columns:
        """What to call it with. `key` decides the seeds, for a function that wants them."""
        if self.wants_seeds:
            return {"solutions": solutions, "seeds": _draw_seeds(key, len(solutions))}
        return {"solutions": solutions}

    def checked(self, answer: Evaluated, count: int) -> Columns:
        scores, measures, fields = answer
        # Copied, since the function may fill the same arrays again.
        objective = checks.numeric("objective", scores).astype(np.float64)
        if objective.shape not in ((count,), (count, 1)):
            raise ValueError(
                f"objective must have shape {(count,)}, got {objective.shape}: evaluate gets a batch with "
                "one solution in each row, unless it is wrapped in one_at_a_time"
            )
        objective = objective.reshape(count)
        if measures is None and not np.isfinite(objective).any():
            return {"objective": objective}
        name = "measures" if self.extras else "features"
        results = {
            "objective": objective,
            "measures": checks.columns(name, measures, count, self.measure_dim).copy(),
        }
        if self.extras and (fields or self.extras.fields):
            if not fields and np.isnan(results["measures"]).any(axis=1).all():
                return failures(count)
            return results | _prefixed(self.extras.checked(fields, objective, results["measures"]))
        if fields:
            raise ValueError(f"meta-evolution keeps no extra fields, but evaluate returned {list(fields)}")
        return results

    def as_task(self) -> Task:
        is_wrapped = isinstance(self.evaluate, _OneAtATime)
        function = self.evaluate.function if isinstance(self.evaluate, _OneAtATime) else self.evaluate
        return Task(EVALUATE, self, (function,), one_at_a_time=is_wrapped)

    def parts(self, results: Columns) -> tuple[Floats, Floats, Columns]:
        """The objective, measures and extra fields of a complete job, with zeros if every row failed."""
        objective, fields = results["objective"], self.extras.fields if self.extras else {}
        if "measures" in results:
            return objective, results["measures"], fields_of(results) if fields else {}
        blanks = {name: np.zeros((len(objective), *shape), dtype) for name, (shape, dtype) in fields.items()}
        return objective, np.zeros((len(objective), self.measure_dim)), blanks


def wrap_evaluate(evaluate: Evaluate, measure_dim: int, extras: Extras | None) -> EvaluateCall:
    checks.function("evaluate", evaluate)
    if isinstance(evaluate, _OneAtATime):
        return EvaluateCall(evaluate, evaluate.wants_seeds, measure_dim, extras)
    return EvaluateCall(evaluate, users_code.asks_for(evaluate, "seeds"), measure_dim, extras)


def fields_of(results: Columns) -> Columns:
    marked = (name for name in results if name.startswith(FIELD_PREFIX))
    return {name.removeprefix(FIELD_PREFIX): results[name] for name in marked}


def _lone_failure(result: Any) -> Floats:
    """The objective of a function that returned nothing else, which only a failure may do."""
    with suppress(TypeError, ValueError):
        if not math.isfinite(score := checks.score("objective", result)):
            return np.array([score])
    raise _wrong_form(result)


def _draw_seeds(key: int | None, count: int) -> Array:
    return np.random.default_rng(key).integers(2**31, size=count)


def _prefixed(fields: Mapping[str, Array]) -> Columns:
    return {FIELD_PREFIX + name: column for name, column in fields.items()}


def unpack(result: Any) -> Evaluated:
    if isinstance(result, _SEQUENCES):
        if len(result) == 2:
            return result[0], result[1], {}
        if len(result) == 3 and isinstance(result[2], Mapping):
            return result[0], result[1], result[2]
    raise _wrong_form(result)


def _wrong_form(result: Any) -> TypeError:
    got = f"{len(result)} values" if isinstance(result, _SEQUENCES) else type(result).__name__
    return TypeError(
        f"evaluate must return (objective, measures) and perhaps a dict of extra fields, got {got}"
    )
