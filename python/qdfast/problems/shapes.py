"""The spline shapes of Hagg et al. (2021), and their objective."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats

__all__ = ["BOUNDS", "rasterize", "symmetry"]

BOUNDS = ((0.1, 1.0),) * 8 + ((-math.pi / 4, math.pi / 4),) * 8
"""The radii of eight control points, then their angular offsets."""


def rasterize(solutions: ArrayLike, *, resolution: int = 64) -> NDArray[np.bool_]:
    """Draw each row of 16 genes as a bitmap: the largest part of its spline, with holes filled.

    Genes may lie outside `BOUNDS`. A row that is not finite gives an empty bitmap.
    """
    genes = checks.floats("solutions", solutions, (None, len(BOUNDS)))
    side = checks.integer("resolution", resolution, 1, _core.MAX_IMAGE_SIDE)
    checks.fits_memory("the bitmaps", len(genes) * side**2)
    bitmaps = np.empty((len(genes), side, side), np.bool_)
    _core.rasterize(genes, side, bitmaps.view(np.uint8))
    return bitmaps


def symmetry(bitmaps: ArrayLike) -> Floats:
    """How point-symmetric each bitmap's outline is: 1 at best, and NaN unless it is one part.

    Only the outer outline counts: holes, what lies in them, and specks of a few pixels are ignored.
    """
    pixels = checks.bitmaps("bitmaps", bitmaps)
    count, height, width = pixels.shape
    scores = np.empty(count)
    _core.symmetry(pixels.view(np.uint8), height, width, scores)
    return scores
