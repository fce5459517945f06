"""A user's `evaluate`, as the run loop calls it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.search.evaluation.jacobians import NEEDS_JACOBIAN, jacobian_column
from qdfast.search.evaluation.jobs import EVALUATE, Columns
from qdfast.search.evaluation.results import ResultForm, unpack
from qdfast.search.evaluation.single_solutions import OneAtATime
from qdfast.search.evaluation.tasks import Task
from qdfast.space import Objects, Vectors
from qdfast.space.objects import read_objects

Evaluate = Callable[..., Any]


@dataclass(frozen=True)
class EvaluateCall:
    """Calls `evaluate`, and checks what it returns."""

    evaluate: Evaluate
    wants_seeds: bool
    takes_need: bool
    """Whether it can be told that no Jacobian is needed."""
    results: ResultForm
    form: Vectors
    """For objects it has only the codec, since each call brings their texts."""

    def __call__(
        self,
        solutions: Floats,
        seeds: Array | None = None,
        objects: Array | None = None,
        needs_jacobian: Array | None = None,
    ) -> Columns:
        count, evaluate = len(solutions), self.evaluate
        is_needed = needs_jacobian is not None and bool(needs_jacobian.any())
        if self.wants_seeds and seeds is None:  # the solution was stored without its seed
            seeds = draw_seeds(None, count)
        if isinstance(evaluate, OneAtATime):
            single = (self.form.singles(solutions) if objects is None else self._read(objects))[0]
            seed = None if seeds is None else seeds[0]
            result, count = evaluate.call_one(single, seed, self.results.wanted, needs_jacobian=is_needed), 1
        else:
            batch = self.form.batch(solutions) if objects is None else self._read(objects)
            named: dict[str, Any] = {"seeds": seeds} if self.wants_seeds else {}
            named |= {NEEDS_JACOBIAN: is_needed} if self.takes_need else {}
            result = unpack(users_code.call(evaluate, batch, **named))
        checked = self.results.checked(result, count)
        if is_needed:
            checked |= jacobian_column(result, checked, solutions, self.form, self.results.objectives)
        return checked

    def arguments(self, solutions: Floats, key: int) -> Columns:
        """What to call it with. `key` decides the seeds, for a function that wants them."""
        if self.wants_seeds:
            return {"solutions": solutions, "seeds": draw_seeds(key, len(solutions))}
        return {"solutions": solutions}

    def as_task(self) -> Task:
        is_wrapped = isinstance(self.evaluate, OneAtATime)
        function = self.evaluate.function if isinstance(self.evaluate, OneAtATime) else self.evaluate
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
        return read_objects(texts, self.form.codec)


def wrap_evaluate(evaluate: Evaluate, results: ResultForm, form: Vectors) -> EvaluateCall:
    checks.function("evaluate", evaluate)
    wants_seeds, takes_need = (
        (evaluate.wants_seeds, evaluate.takes_need)
        if isinstance(evaluate, OneAtATime)
        else (users_code.asks_for(evaluate, "seeds"), users_code.asks_for(evaluate, NEEDS_JACOBIAN))
    )
    return EvaluateCall(
        evaluate, wants_seeds, takes_need, results, Objects(form.codec) if isinstance(form, Objects) else form
    )


def draw_seeds(key: int | None, count: int) -> Array:
    return np.random.default_rng(key).integers(2**31, size=count)
