"""Measurements of a black-and-white image."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from qdfast._base.checks import Array

Mask = NDArray[np.bool_]
Box = tuple[slice, slice]


def border(plane: Array) -> Array:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def sides_touched(mask: Mask, depth: int = 1) -> int:
    return sum(bool(side.any()) for side in (mask[:depth], mask[-depth:], mask[:, :depth], mask[:, -depth:]))


def is_bar(plane: Array) -> bool:
    return bool(max(plane.shape) >= 2 * min(plane.shape))


def parts(mask: Mask) -> tuple[Array, Array]:
    """A label for each pixel, which is 0 outside the mask, and each label's area within the mask."""
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    return labels, np.bincount(labels[mask], minlength=count + 1)


def box_of(mask: Mask) -> Box:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def box_areas(labels: Array) -> Array:
    """The area of the box around each label. That of label 0 is 0."""
    return np.array([0, *(labels[box].size for box in ndimage.find_objects(labels))])


def neighbourhood(plane: Array, combine: np.ufunc, reach: int = 1) -> Array:
    """The minimum or maximum within `reach` pixels, several times faster than by scipy's general filters."""
    for _ in range(2 * reach):
        combined = plane.copy(order="K")
        combine(combined[1:], plane[:-1], out=combined[1:])
        combine(combined[:-1], plane[1:], out=combined[:-1])
        plane = combined.T
    return plane


def grown(mask: Mask, reach: int = 1) -> Mask:
    return neighbourhood(mask, np.maximum, reach)


def rim(mask: Mask) -> Mask:
    return mask & grown(np.pad(~mask, 1, constant_values=True))[1:-1, 1:-1]


def thickness(mask: Mask) -> float:
    """The mean width of its strokes."""
    return float(2 * np.count_nonzero(mask) / (np.count_nonzero(rim(mask)) or 1))


def filled(mask: Mask) -> Mask:
    """The mask with its holes filled."""
    labels, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return np.asarray(labels[1:-1, 1:-1] != labels[0, 0])


def convex_hull(mask: Mask) -> tuple[Mask, Array]:
    """The hull as a mask, and its corners in order, as (column, row)."""
    rows = np.flatnonzero(mask.any(axis=1))
    first, last = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
    ends = np.column_stack([np.concatenate([first, last]), np.concatenate([rows, rows])])
    # Each end is a tiny cross, so that a straight line has a hull too.
    crosses = ends[:, None] + 0.01 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    corners = ends[ConvexHull(crosses.reshape(-1, 2)).vertices // 4]
    hull = Image.new("1", mask.shape[::-1])
    ImageDraw.Draw(hull).polygon(corners.ravel().tolist(), 1)
    return np.asarray(hull) | mask, corners


def overlap(first: Mask, second: Mask) -> float:
    return float(np.count_nonzero(first & second) / (np.count_nonzero(first | second) or 1))


def resized(plane: Array, shape: tuple[int, ...], how: Image.Resampling = Image.Resampling.BOX) -> Array:
    return np.asarray(Image.fromarray(np.asarray(plane, np.float32)).resize((shape[1], shape[0]), how))
