"""What the elites look like."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colorizer import Colorizer, ColorizingArtist
from numpy.typing import ArrayLike, NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.plot.canvas import archive_of, axes_or_new
from qdfast.plot.labels import Colours, write_plainly

_MOST_TILES = 32
_FAINTEST = 0.2
"""Images whose highest level is below this would look blank."""


def gallery(
    images: Any,
    *,
    ax: Axes | None = None,
    objective: ArrayLike | None = None,
    measures: ArrayLike | None = None,
    field: str = "bitmap",
    count: int = 144,
    cmap: str = "viridis",
    colorbar: bool = True,
) -> Axes:
    """Tile images side by side, with similar ones near each other.

    Args:
        images: Shape (n, height, width), or (n, height, width, 3) for colour; or an archive, search or
            AutoVE that keeps them in `field`, which then gives the next two as well. Reals from 0 to 1 are
            drawn as they are. A few whole numbers, such as tiles, get evenly spaced levels. Other values run
            from blank at the lowest to full.
        objective: Colours each image that has no colours of its own.
        measures: Place each image, along their two principal axes.
        count: The most images to show. They are taken evenly, not by their objective.
    """
    label, colour_map = "objective", colormaps.get_cmap(cmap)
    if hasattr(images, "archive") or hasattr(images, "field_list"):
        if field not in archive_of(images).field_list:
            raise ValueError(f"a gallery needs images in the field {field!r}, which these elites do not have")
        style = Colours(archive_of(images), cmap, None, None)
        images, measures = archive_of(images).data([field, "measures"], "tuple")
        objective, label, colour_map = style.values(style.merits), style.label(), style.style["cmap"]
    values = checks.numeric("images", images)
    if values.ndim == 4:
        pixels, objective = 1 - checks.images("images", values, colour=True), None
    else:
        pixels = _as_ink(values)[..., None]
    total, height, width, colours = pixels.shape
    checks.integer("the number of images", total)
    chosen = evenly_spaced(total, checks.integer("count", count))
    columns = min(len(chosen), math.ceil(math.sqrt(len(chosen) * height / width)))
    rows = math.ceil(len(chosen) / columns)
    if measures is not None:
        across, down = principal_plane(checks.finite("measures", measures, (total, None))[chosen]).T
        by_row = np.array_split(np.argsort(down, kind="stable"), range(columns, len(chosen), columns))
        chosen = chosen[np.concatenate([row[np.argsort(across[row], kind="stable")] for row in by_row])]

    colorizer, ink = (
        Colorizer(colour_map),
        np.full((len(chosen), 3), 0.15 * (colours == 1), np.float32),
    )
    if objective is not None:
        ink[:] = colorizer.to_rgba(checks.floats("objective", objective, (total,))[chosen])[:, :3]
    gap = max(1, min(height, width) // 16)
    checks.fits_memory("the gallery", 24 * rows * columns * (height + gap) * (width + gap))
    tiles = np.ones((rows * columns, height + gap, width + gap, 3), np.float32)
    tiles[: len(chosen), :height, :width] -= pixels[chosen] * (1 - ink[:, None, None])
    sheet = (
        tiles.reshape(rows, columns, *tiles.shape[1:]).swapaxes(1, 2).reshape(rows * (height + gap), -1, 3)
    )
    ax = axes_or_new(ax, (8, 7))
    ax.imshow(sheet)
    ax.set_axis_off()
    if objective is not None and colorbar:
        write_plainly(ax.figure.colorbar(ColorizingArtist(colorizer), ax=ax, shrink=0.6).ax.yaxis, label)
    return ax


def _as_ink(images: ArrayLike) -> Array:
    """Levels from 0 to 1, on one scale for all the images. What is not finite is blank."""
    values = checks.shaped("images", checks.numeric("images", images), (None, None, None))
    if values.dtype.kind == "b" or not values.size:
        return checks.images("images", values)
    checks.fits_memory("images", 8 * values.size)
    known = np.isfinite(values)
    shown = np.where(known, values, values[known].min() if known.any() else 0).astype(float)
    levels = np.unique(shown)
    if len(levels) <= _MOST_TILES and (levels == levels.round()).all():
        # The numbers of tiles only tell them apart. Blank is 0, even where no image has it.
        levels = np.union1d(levels, [0]) if levels[0] > 0 else levels
        ink = levels.searchsorted(shown) / max(1, len(levels) - 1)
    elif levels[0] >= 0 and _FAINTEST < levels[-1] <= 1:
        ink = shown
    else:
        ink = np.interp(shown, levels[[0, -1]], [0, 1])
    return np.where(known, ink, 0).astype(np.float32)


def evenly_spaced(total: int, most: int) -> NDArray[np.intp]:
    """Up to `most` of `total` rows, from the first to the last."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.intp)


def principal_plane(points: Floats) -> Floats:
    """Each point's place along the two directions of the largest spread."""
    directions, scales, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return np.pad((directions * scales)[:, :2], ((0, 0), (0, max(0, 2 - len(scales)))))
