"""Calls the user's `render` and `objective`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.images.form import ImageForm
from qdfast.search.evaluation.jobs import Columns

Render = Callable[[Floats], ArrayLike]
Objective = Callable[..., ArrayLike]
ObjectiveInput = Literal["bitmaps", "solutions", "both"]

_SOLUTION_WORDS = {"solution", "gene", "genome", "genotype", "latent", "param", "parameter"}
_IMAGE_WORDS = {"bitmap", "image", "img", "pixel", "picture"}
_INPUTS = {"bitmaps": ["bitmaps"], "solutions": ["solutions"], "both": ["solutions", "bitmaps"]}
_DRAWINGS = "the result of render"


class Scorer:
    """Gives the user's objective the solutions, the images or both."""

    def __init__(self, objective: Objective, takes: ObjectiveInput | None = None) -> None:
        checks.function("objective", objective)
        checks.choice("objective_takes", takes, (None, *_INPUTS))
        self._objective, self._inputs = objective, _INPUTS[takes] if takes else _inputs_by_name(objective)

    def __call__(self, solutions: Floats, bitmap: Array) -> Columns:
        known = {"solutions": solutions, "bitmaps": bitmap}
        given = f"which was given the {' and '.join(self._inputs)} (objective_takes= chooses)"
        try:
            scores = users_code.call(self._objective, *(known[name] for name in self._inputs))
        except Exception as error:
            error.add_note(f"It was raised in the objective, {given}.")
            raise
        return {
            "objective": checks.scores(f"the result of objective, {given},", scores, len(solutions)).copy()
        }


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
    scorer: Scorer | None
    """Without one, every drawing scores 0."""

    def __call__(self, solutions: Floats, form: Array | None = None) -> Columns:
        """`form` is from `form_column`. The starting solutions have none to keep to."""
        raw = checks.numeric(_DRAWINGS, users_code.call(self.render, solutions.copy()))
        height, width, is_grey = (None, None, None) if form is None else form[0].tolist()
        checks.shaped(_DRAWINGS, raw, (len(solutions), height, width))
        drawn: Any = np.isfinite(raw).all(axis=(1, 2)) if raw.dtype.kind == "f" else np.ones(len(raw), bool)
        images: Array = checks.images(
            _DRAWINGS, raw if drawn.all() else np.where(drawn[:, None, None], raw, 0)
        )
        if is_grey == 0 and images.dtype.kind != "b":
            raise ValueError("render gave grey levels after black-and-white images; it must keep to one sort")
        images = images.astype(np.float32 if is_grey else images.dtype)
        objective = np.where(drawn, 0, np.nan)
        if self.scorer and drawn.any():
            objective[drawn] = self.scorer(solutions[drawn], images[drawn])["objective"]
        return {"objective": objective, "bitmap": images, "drawn": drawn}


def form_column(form: ImageForm, count: int) -> Array:
    """What later drawings must be like, as an argument with a row for each solution."""
    return np.tile([form.height, form.width, form.grey], (count, 1))
