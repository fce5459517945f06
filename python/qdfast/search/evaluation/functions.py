"""The forms that a user's `evaluate` may take."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives.extras import VIOLATION
from qdfast.search.evaluation.jobs import EVALUATE, Columns
from qdfast.search.evaluation.results import SEQUENCES, Result, ResultForm, unpack, wrong_form
from qdfast.search.evaluation.tasks import Task
from qdfast.space import Objects, Vectors
from qdfast.space.objects import read_object
from qdfast.space.variables import with_labels

Evaluate = Callable[..., Any]

_REALS = (float, np.floating)  # a union would be built anew for every solution


def one_at_a_time(function: Callable[..., Any]) -> Evaluate:
    """Turn a function of one solution into an `evaluate` of a batch.

    The function gets a vector, or a dict if the variables have names, or one of your objects. It returns
    (objective, measures) and perhaps a dict of extra fields, or a `Result`, or just NaN or None for a
    failure. If it has a parameter named `seed` that you have given no value, it gets an int that follows
    from the search's seed.
    """
    checks.function("function", function)
    return _OneAtATime(function)


class _OneAtATime:
    """A search sees through this wrapper, so that it can keep each result as soon as it is there."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.wants_seeds = function, users_code.asks_for(function, "seed")

    def __call__(self, solutions: Any, seeds: Array | None = None) -> tuple[Any, Any, dict[str, Any]]:
        takes_labels = (isinstance(solutions, Mapping),) * 2
        if isinstance(solutions, Mapping):
            rows = zip(*(np.asarray(column).tolist() for column in solutions.values()), strict=True)
            solutions = [dict(zip(solutions, row, strict=True)) for row in rows]
        parts = []
        for row in range(len(solutions)):
            result = self.call_one(
                solutions[row], None if seeds is None else seeds[row], takes_labels, is_single=False
            )
            fields = (
                result.fields if result.violation is None else result.fields | {VIOLATION: result.violation}
            )
            parts.append(
                _copied({"objective": result.objective, "measures": result.measures, "fields": fields})
            )
        whole = _stacked(parts) or {}
        return whole.get("objective", np.empty(0)), whole.get("measures"), whole.get("fields", {})

    def call_one(
        self, solution: Any, seed: int | None, takes_labels: tuple[bool, ...], *, is_single: bool
    ) -> Result:
        """The result for a batch of one. `is_single` says that there is one objective.

        `takes_labels` is as in `ResultForm`.
        """
        named = {"seed": int(seed)} if self.wants_seeds and seed is not None else {}
        answer = users_code.call(self.function, solution, **named)
        is_pair = type(answer) is tuple and len(answer) == 2 and isinstance(answer[0], _REALS)
        if (
            is_pair
            and math.isfinite(answer[0])
            and (measures := _measures_row(answer[1], takes_labels[1])) is not None
        ):
            return Result(np.array([answer[0]]), measures)  # the usual case, kept short
        if not (isinstance(answer, Result) or (isinstance(answer, SEQUENCES) and answer)):
            return Result(_lone_failure(answer), None)
        score = answer.objective if isinstance(answer, Result) else answer[0]
        objective = (
            np.array([score])
            if isinstance(score, _REALS)
            else _objective_row(with_labels(score) if takes_labels[0] else score, is_single)
        )
        has_failed = type(objective) is np.ndarray and objective.size == 1 and not math.isfinite(objective[0])
        if has_failed and not _has_violation(answer):  # then the rest may be anything
            return Result(objective, None)
        given = unpack(answer)
        result = Result(objective, _measures_row(given.measures, takes_labels[1]))
        if given.violation is not None:
            is_named = checks.has_names(parts := given.violation)
            result.violation = checks.numeric(
                VIOLATION, [parts[name] for name in sorted(parts)] if is_named else parts
            )[None]
        has_gap = given.fields and type(result.measures) is np.ndarray and np.isnan(result.measures).any()
        if has_gap or result.measures is None:
            is_infeasible = result.violation is not None and (result.violation > 0).any()
            result.objective, result.measures = objective if is_infeasible else np.full(1, np.nan), None
        if given.fields:
            present = (name for name, value in given.fields.items() if value is not None)
            kept = (name for name in present if result.measures is not None or name == VIOLATION)
            result.fields = {name: checks.numeric(name, given.fields[name])[None] for name in kept}
        return result


@dataclass(frozen=True)
class EvaluateCall:
    """Calls `evaluate`, and checks what it returns."""

    evaluate: Evaluate
    wants_seeds: bool
    results: ResultForm
    form: Vectors
    """For objects it has only the codec, since each call brings their texts."""

    def __call__(
        self, solutions: Floats, seeds: Array | None = None, objects: Array | None = None
    ) -> Columns:
        count, evaluate = len(solutions), self.evaluate
        if self.wants_seeds and seeds is None:  # the solution was stored without its seed
            seeds = draw_seeds(None, count)
        if isinstance(evaluate, _OneAtATime):
            single = (self.form.singles(solutions) if objects is None else self._read(objects))[0]
            is_single = self.results.objectives.count == 1
            return self.results.checked(
                evaluate.call_one(
                    single,
                    None if seeds is None else seeds[0],
                    self.results.takes_labels,
                    is_single=is_single,
                ),
                1,
            )
        batch = self.form.batch(solutions) if objects is None else self._read(objects)
        answer = users_code.call(evaluate, batch, **({"seeds": seeds} if self.wants_seeds else {}))
        return self.results.checked(unpack(answer), count)

    def arguments(self, solutions: Floats, key: int) -> Columns:
        """What to call it with. `key` decides the seeds, for a function that wants them."""
        if self.wants_seeds:
            return {"solutions": solutions, "seeds": draw_seeds(key, len(solutions))}
        return {"solutions": solutions}

    def as_task(self) -> Task:
        is_wrapped = isinstance(self.evaluate, _OneAtATime)
        function = self.evaluate.function if isinstance(self.evaluate, _OneAtATime) else self.evaluate
        minimizes = self.results.objectives.minimize[0]
        return Task(
            EVALUATE,
            self,
            (function,),
            is_wrapped,
            shown=self._shown,
            vet=self.results.vet,
            minimizes=minimizes,
        )

    def _shown(self, arguments: Columns) -> Sequence[Any] | Array:
        return (
            self._read(arguments["objects"])
            if "objects" in arguments
            else self.form.singles(arguments["solutions"])
        )

    def _read(self, texts: Array) -> list[Any]:
        assert isinstance(self.form, Objects)
        return [read_object(text, self.form.codec) for text in texts.tolist()]


def wrap_evaluate(evaluate: Evaluate, results: ResultForm, form: Vectors) -> EvaluateCall:
    checks.function("evaluate", evaluate)
    wants_seeds = (
        evaluate.wants_seeds if isinstance(evaluate, _OneAtATime) else users_code.asks_for(evaluate, "seeds")
    )
    return EvaluateCall(
        evaluate, wants_seeds, results, Objects(form.codec) if isinstance(form, Objects) else form
    )


def draw_seeds(key: int | None, count: int) -> Array:
    return np.random.default_rng(key).integers(2**31, size=count)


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


def _objective_row(given: Any, is_single: bool) -> Any:
    if isinstance(given, Mapping):
        return {name: [value] for name, value in given.items()}
    values = checks.numeric("objective", math.nan if given is None else given)
    if is_single and values.size > 1:
        raise ValueError(
            f"objective must be one number, got shape {values.shape}; for several, give "
            f"objectives={values.size}"
        )
    return values.reshape(1, -1) if values.size > 1 else np.array([checks.score("objective", values)])


def _measures_row(given: Any, takes_labels: bool) -> Any:
    """None if they are missing."""
    given = with_labels(given) if takes_labels else given
    if checks.has_names(given):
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
        return {
            key: _stacked([each.get(key) for each in dicts], key)
            for key in dict.fromkeys(key for each in dicts for key in each)
        }
    if not given or isinstance(given[0], list):
        return [part and part[0] for part in parts] if given else None
    model = max(given, key=np.size)
    blank = np.full_like(model, np.nan if name == "objective" else 0)
    may_spread = name in ("objective", VIOLATION)  # a lone NaN, or a lone 0
    rows = (
        blank
        if part is None
        else np.broadcast_to(part, model.shape)
        if may_spread and part.size < model.size
        else part
        for part in parts
    )
    return np.concatenate(list(rows))
