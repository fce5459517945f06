"""Calls the user's `render` and `objective`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.images.form import ImageForm
from qdfast.search.evaluation.jobs import Columns

Render = Callable[[Floats], ArrayLike]
Objective = Callable[..., ArrayLike]

_SOLUTION_NAMES = ("solution", "solutions", "genes", "latents")
_IMAGE_NAMES = ("bitmap", "bitmaps", "image", "images")
_DRAWINGS = "the result of render"


class Scorer:
    """Gives the user's objective the solutions, the images or both, as its parameters ask."""

    def __init__(self, objective: Objective) -> None:
        checks.function("objective", objective)
        names = users_code.parameter_names(objective, required=True)
        if len(names) > 2:
            raise TypeError(
                f"objective must take (bitmaps), (solutions) or (solutions, bitmaps), got {names}"
            )
        if len(names) == 2:
            self._order = [1, 0] if names[0] in _IMAGE_NAMES or names[1] in _SOLUTION_NAMES else [0, 1]
        else:
            self._order = [0] if names and names[0] in _SOLUTION_NAMES else [1]
        self._objective = objective

    def __call__(self, solutions: Floats, bitmap: Array) -> Columns:
        given = " and ".join(("solutions", "bitmaps")[index] for index in self._order)
        scores = users_code.call(self._objective, *((solutions, bitmap)[index] for index in self._order))
        name = f"the result of objective, which was given the {given},"
        return {"objective": checks.floats(name, scores, (len(solutions),)).copy()}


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
