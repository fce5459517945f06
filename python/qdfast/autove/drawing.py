"""Calls the user's `render` and `objective`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.autove.form import Form, Phenotype, as_phenotypes
from qdfast.search.evaluation.jobs import Columns

Render = Callable[[Floats], ArrayLike]
Objective = Callable[..., ArrayLike]
ObjectiveInput = Literal["bitmaps", "phenotypes", "solutions", "both"]

_SOLUTION_WORDS = {"solution", "gene", "genome", "genotype", "latent", "param", "parameter"}
_IMAGE_WORDS = {"bitmap", "image", "img", "pixel", "picture", "phenotype"}
_INPUTS = {
    "bitmaps": ["bitmaps"],
    "phenotypes": ["bitmaps"],
    "solutions": ["solutions"],
    "both": ["solutions", "bitmaps"],
}
_DRAWINGS = "the result of render"


class Scorer:
    """Gives the user's objective the solutions, the phenotypes or both."""

    def __init__(self, objective: Objective | None, takes: ObjectiveInput | None = None) -> None:
        checks.function("objective", objective, optional=True)
        checks.choice("objective_takes", takes, (None, *_INPUTS))
        self._objective = objective
        self._inputs = _INPUTS[takes] if takes else [] if objective is None else _inputs_by_name(objective)

    @property
    def takes_solutions(self) -> bool:
        return "solutions" in self._inputs

    def __call__(self, solutions: Floats, bitmap: Array, likeness: Floats | None = None) -> Columns:
        """A row whose `likeness` is NaN fails unseen. Without an objective, a row scores that, or 0."""
        scores = np.zeros(len(solutions)) if likeness is None else likeness.copy()
        if self._objective is not None and (wanted := np.isfinite(scores)).any():
            scores[wanted] = self._scores(self._objective, solutions[wanted], bitmap[wanted])
        return {"objective": scores}

    def _scores(self, objective: Objective, solutions: Floats, bitmap: Array) -> Floats:
        known = {"solutions": solutions, "bitmaps": bitmap}
        given = f"which was given the {' and '.join(self._inputs)} (objective_takes= chooses)"
        try:
            scores = users_code.call(objective, *(known[name] for name in self._inputs))
        except Exception as error:
            error.add_note(f"It was raised in the objective, {given}.")
            raise
        return checks.scores(f"the result of objective, {given},", scores, len(solutions))


def _inputs_by_name(objective: Objective) -> list[str]:
    names = users_code.parameter_names(objective, required=True)
    if len(names) > 2:
        raise TypeError(f"objective must take (bitmaps), (solutions) or (solutions, bitmaps), got {names}")
    kinds = [_kind_of(name) for name in names]
    if len(names) < 2:
        return ["solutions" if kinds == ["solutions"] else "bitmaps"]
    is_swapped = kinds[0] != kinds[1] and (kinds[0] == "bitmaps" or kinds[1] == "solutions")
    return _INPUTS["both"][:: -1 if is_swapped else 1]


def _kind_of(parameter: str) -> str | None:
    words = {word.removesuffix("s") for word in parameter.lower().split("_")}
    return "bitmaps" if words & _IMAGE_WORDS else "solutions" if words & _SOLUTION_WORDS else None


@dataclass(frozen=True)
class Drawer:
    """Draws solutions and scores them. A drawing with a NaN is a failure, and comes back blank."""

    render: Render
    scorer: Scorer
    kind: Phenotype | None

    def __call__(self, solutions: Floats, form: Array | None = None) -> Columns:
        """`form` is from `form_column`. The starting solutions have none to keep to."""
        raw = checks.numeric(_DRAWINGS, users_code.call(self.render, solutions.copy()))
        wanted = None if form is None else _form_in(form)
        checks.shaped(_DRAWINGS, raw, (len(solutions), *(wanted.shape if wanted else raw.shape[1:])))
        is_finite = np.isfinite(raw).all(axis=tuple(range(1, raw.ndim)), keepdims=True)
        blanked, drawn = raw if is_finite.all() else np.where(is_finite, raw, 0), np.ravel(is_finite)
        phenotypes = as_phenotypes(_DRAWINGS, blanked, wanted.kind if wanted else self.kind)
        if wanted and wanted.is_binary and phenotypes.dtype.kind != "b":
            raise ValueError("render gave grey levels after black-and-white images; it must keep to one sort")
        phenotypes = phenotypes.astype(wanted.dtype if wanted else phenotypes.dtype)
        scores = self.scorer(solutions, phenotypes, np.where(drawn, 0, np.nan))
        return scores | {"bitmap": phenotypes, "drawn": drawn}


def form_column(form: Form, count: int) -> Array:
    """What later drawings must be like, as an argument with a row for each solution."""
    return np.tile([form.is_image, form.is_binary, *form.shape], (count, 1))


def _form_in(column: Array) -> Form:
    is_image, is_binary, *shape = column[0].tolist()
    return Form(tuple(shape), bool(is_image), bool(is_binary))
