"""What a set of phenotypes is like, so that later ones can be made to match."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast.images.parts import keep_solid
from qdfast.storage import State

Phenotype = Literal["image", "array"]
PHENOTYPES = (None, "image", "array")
_MOST_COLUMNS = 4
"""A matrix of numbers that is this narrow holds coordinates, such as a trajectory's, and not pixels."""


@dataclass(frozen=True)
class Form:
    shape: tuple[int, ...]
    """Of one phenotype."""
    is_image: bool
    is_binary: bool
    is_solid: bool = False
    """Whether nearly all are bitmaps of one part without holes."""

    @classmethod
    def of(cls, phenotypes: Array, kind: Phenotype | None) -> Self:
        """`phenotypes` have been through `as_phenotypes` with this `kind`."""
        is_binary = phenotypes.dtype.kind == "b"
        is_image = _is_image(phenotypes, kind) if is_binary else phenotypes.dtype == np.float32
        is_solid = (
            is_image and is_binary and (keep_solid(phenotypes) == phenotypes).all(axis=(1, 2)).mean() >= 0.9
        )
        return cls(phenotypes.shape[1:], is_image, is_binary, bool(is_solid))

    @classmethod
    def from_state(cls, state: State) -> Self:
        shape = tuple(checks.counts("the shape of a phenotype", state["shape"]))
        return cls(shape, *(bool(state[name]) for name in ("is_image", "is_binary", "is_solid")))

    def get_state(self) -> State:
        return vars(self) | {"shape": list(self.shape)}

    @property
    def kind(self) -> Phenotype:
        return "image" if self.is_image else "array"

    @property
    def is_bitmap(self) -> bool:
        return self.is_image and self.is_binary

    @property
    def field(self) -> str:
        """The name of the archive's extra field."""
        return "bitmap" if self.is_image else "phenotype"

    @property
    def dtype(self) -> type:
        return np.bool_ if self.is_binary else np.float32 if self.is_image else np.float64

    def checked(self, name: str, values: ArrayLike) -> Array:
        """More phenotypes of this shape and kind."""
        return as_phenotypes(
            name, checks.shaped(name, checks.numeric(name, values), (None, *self.shape)), self.kind
        )


def as_phenotypes(name: str, values: ArrayLike, kind: Phenotype | None = None) -> Array:
    """Images as `checks.images` gives them. Other arrays are bool if they hold only 0 and 1, else float64."""
    array = checks.numeric(name, values)
    if _is_image(array, kind):
        try:
            return checks.images(name, array, colour=True)
        except ValueError as error:
            error.add_note('If these are no images, give phenotype="array".')
            raise
    if array.ndim < 2 or 0 in array.shape[1:]:
        raise ValueError(f"{name} must hold an array of numbers in each row, got shape {array.shape}")
    flags = checks.black_and_white(array, (0, 1))
    return checks.finite(name, array, array.shape) if flags is None else flags


def _is_image(array: Array, kind: Phenotype | None) -> bool:
    if kind or not (array.ndim == 3 or array.shape[3:] == (3,)):
        return kind == "image"
    if array.dtype.kind == "b":
        return array.ndim == 3
    if array.ndim == 3 and min(array.shape[1:]) <= _MOST_COLUMNS:
        return False
    if array.dtype.kind != "f":  # out of range they are refused, since other rows may already be scaled
        return True
    is_in_range = not (array.min(initial=0) < 0 or array.max(initial=0) > 1)
    return is_in_range or checks.black_and_white(array) is not None
