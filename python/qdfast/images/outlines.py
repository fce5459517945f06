"""Smooth outlines of bitmaps, and their drawings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import contourpy
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from PIL import Image

from qdfast._base.checks import Floats

_ROUNDS, _STEP, _PULL = 60, 0.1, 0.004
_SMOOTHED_TOGETHER = 32
_LEEWAY = 0.4
"""In pixels. At a half, an outline could touch the centre of a pixel, or the far side of a thin stroke."""


@dataclass(frozen=True)
class Outline:
    """Closed curves in the units of the bitmap's pixels, with y downwards."""

    curves: list[Floats]
    """Each has a starting point, and then the control point and the end of each quadratic Bézier piece."""
    height: int
    width: int

    def as_svg(self) -> str:
        """A single black path."""
        steps = "".join(
            ("M%.2f %.2fQ" + " %.2f" * (curve.size - 2) + "Z") % tuple(curve.ravel().tolist())
            for curve in self.curves
        )
        size = f'width="{self.width}" height="{self.height}" viewBox="0 0 {self.width} {self.height}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size}><path fill-rule="evenodd" d="{steps}"/></svg>\n'
        )

    def as_picture(self, height: int, width: int) -> Image.Image:
        """Black on white, with soft edges."""
        renderer: Any = RendererAgg(width, height, 72)  # type: ignore[no-untyped-call]
        pen = renderer.new_gc()
        pen.set_linewidth(0)
        pieces = [Path(curve, [Path.MOVETO] + [Path.CURVE3] * (len(curve) - 1)) for curve in self.curves]
        upwards = Affine2D().scale(width / self.width, -height / self.height).translate(0, height)
        renderer.draw_path(pen, Path.make_compound_path(*pieces), upwards, (0, 0, 0))
        return Image.fromarray(255 - np.asarray(renderer.buffer_rgba())[..., 3])


def outlines_of(bitmaps: NDArray[np.bool_]) -> Iterator[Outline]:
    for start in range(0, len(bitmaps), _SMOOTHED_TOGETHER):
        traced = [_loops(bitmap) for bitmap in bitmaps[start : start + _SMOOTHED_TOGETHER]]
        smooth = iter(_smoothed([loop for loops in traced for loop in loops]))
        for loops in traced:
            yield Outline([_curve(next(smooth)) for _ in loops], *bitmaps.shape[1:])


def _loops(bitmap: NDArray[np.bool_]) -> list[Floats]:
    """Closed lines through the points midway between set and unset pixels. Holes run the other way round."""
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
    before, after = (np.concatenate([np.roll(each, turn) for each in rows]) for turn in (1, -1))

    def bend(points: Floats) -> Floats:
        return points.take(before, axis=0) + points.take(after, axis=0) - 2 * points

    shift = np.zeros_like(start)
    for _ in range(_ROUNDS):
        shift = ((1 - _PULL) * shift - _STEP * bend(bend(start + shift))).clip(-_LEEWAY, _LEEWAY)
    return np.split(start + shift, ends)


def _curve(points: Floats) -> Floats:
    """The pieces meet midway between the points, and so without a kink."""
    ends = (points + np.roll(points, -1, axis=0)) / 2
    return np.vstack([ends[-1], np.hstack([points, ends]).reshape(-1, 2)])
