"""From solutions to images and objectives."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.images.form import ImageForm
from qdfast.search import in_chunks, parameter_names

Render = Callable[[Floats], ArrayLike]
Objective = Callable[..., ArrayLike]

_SOLUTION_NAMES = ("solution", "solutions", "genes", "latents")
_IMAGE_NAMES = ("bitmap", "bitmaps", "image", "images")


def conform(images: Array, form: ImageForm) -> Array:
    """Later drawings must be like the starting ones."""
    checks.shaped("the result of render", images, (None, form.height, form.width))
    if images.dtype.kind != "b" and not form.grey:
        raise ValueError("render gave grey levels after black-and-white images; it must keep to one sort")
    return images.astype(form.field[1], copy=False)


def draw(render: Render, solutions: Floats, executor: Executor | None) -> tuple[Array, NDArray[np.bool_]]:
    """The images, and which of them failed. A failed one held a NaN, and comes back blank."""
    name = "the result of render"
    raw = checks.shaped(name, _apply(name, render, [solutions], executor), (len(solutions), None, None))
    failed: Any = (
        ~np.isfinite(raw).all(axis=(1, 2)) if raw.dtype.kind == "f" else np.zeros(len(raw), np.bool_)
    )
    return checks.images(name, np.where(failed[:, None, None], 0, raw) if failed.any() else raw), failed


class Scorer:
    """Gives the user's objective the solutions, the images or both, as its parameters ask."""

    def __init__(self, objective: Objective, executor: Executor | None) -> None:
        checks.function("objective", objective)
        names = parameter_names(objective, required=True)
        if len(names) > 2:
            raise TypeError(
                f"objective must take (bitmaps), (solutions) or (solutions, bitmaps), got {names}"
            )
        if len(names) == 2:
            self._order = [1, 0] if names[0] in _IMAGE_NAMES or names[1] in _SOLUTION_NAMES else [0, 1]
        else:
            self._order = [0] if names and names[0] in _SOLUTION_NAMES else [1]
        self._objective, self._executor = objective, executor

    def __call__(self, solutions: Floats, images: Array) -> Floats:
        given = " and ".join(("solutions", "bitmaps")[index] for index in self._order)
        name = f"the result of objective, which was given the {given},"
        arguments = [(solutions, images)[index] for index in self._order]
        return checks.floats(
            name, _apply(name, self._objective, arguments, self._executor), (len(solutions),)
        )


def _apply(name: str, function: Callable[..., Any], arrays: list[Array], executor: Executor | None) -> Array:
    copies = [array.copy() for array in arrays]
    if executor is None:
        return checks.numeric(name, function(*copies))
    return np.concatenate(in_chunks(executor, partial(_own_copy, name, function), copies))


def _own_copy(name: str, function: Callable[..., Any], *arrays: Array) -> Array:
    """The function may fill the same array again for its next part."""
    return checks.numeric(name, function(*arrays)).copy()
