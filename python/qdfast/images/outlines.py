"""Smooth outlines of bitmaps, as SVG."""

import contourpy
import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Floats

_ROUNDS, _STEP, _PULL = 60, 0.1, 0.004
_LEEWAY = 0.4
"""In pixels. At a half, an outline could touch the centre of a pixel, or the far side of a thin stroke."""


def as_svg(bitmaps: NDArray[np.bool_]) -> list[str]:
    """One drawing for each bitmap: a single black path, with one unit for each pixel."""
    height, width = bitmaps.shape[1:]
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    paths = ("".join(map(_curve, _smoothed(_loops(bitmap)))) for bitmap in bitmaps)
    return [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}><path fill-rule="evenodd" d="{path}"/></svg>\n'
        for path in paths
    ]


def _loops(bitmap: NDArray[np.bool_]) -> list[Floats]:
    """Closed lines through the points midway between set and unset pixels."""
    tracer = contourpy.contour_generator(z=np.pad(bitmap, 1).astype(float), line_type="Separate")
    # Just below a half, so that pixels which touch at a corner stay joined.
    return [np.asarray(line)[:-1] - 0.5 for line in tracer.lines(0.499)]


def _smoothed(loops: list[Floats]) -> list[Floats]:
    """Straightens the steps of the pixels, like a springy wire that may not move far."""
    if not loops:
        return []
    start = np.concatenate(loops)
    ends = np.cumsum([len(loop) for loop in loops])[:-1]
    rows = np.split(np.arange(len(start)), ends)
    before, after = (np.concatenate([np.roll(each, shift) for each in rows]) for shift in (1, -1))
    shift = np.zeros_like(start)
    for _ in range(_ROUNDS):
        points = start + shift
        bend = points[before] + points[after] - 2 * points
        shift -= _STEP * (bend[before] + bend[after] - 2 * bend) + _PULL * shift
        shift.clip(-_LEEWAY, _LEEWAY, out=shift)
    return np.split(start + shift, ends)


def _curve(points: Floats) -> str:
    """Quadratic Bézier curves that meet without a kink, midway between the points."""
    rows = np.hstack([points, (points + np.roll(points, -1, axis=0)) / 2]).tolist()
    curves = " ".join("{:.2f} {:.2f} {:.2f} {:.2f}".format(*row) for row in rows)
    return f"M{rows[-1][2]:.2f} {rows[-1][3]:.2f}Q{curves}Z"
