"""What a set of images is like, so that later ones can be made to match."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qdfast import _core
from qdfast._base.checks import Array


@dataclass(frozen=True)
class ImageForm:
    height: int
    width: int
    grey: bool
    solid: bool
    """Whether nearly all are one part without holes."""

    @classmethod
    def of(cls, images: Array) -> Self:
        grey = images.dtype.kind != "b"
        solid = not grey and (keep_solid(images) == images).all(axis=(1, 2)).mean() >= 0.9
        return cls(images.shape[1], images.shape[2], grey, bool(solid))

    @property
    def field(self) -> tuple[tuple[int, int], type]:
        """As an archive's extra field."""
        return (self.height, self.width), np.float32 if self.grey else np.bool_


def keep_solid(bitmaps: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The largest part of each bitmap, with its holes filled."""
    solid = bitmaps.copy()
    _core.keep_solid(solid.view(np.uint8), *solid.shape[1:])
    return solid
