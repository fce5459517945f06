"""Recognises a background that does not fill the image: within a frame, on a desk, or as a badge."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from qdfast._base.checks import Array
from qdfast.images import masks
from qdfast.images.masks import Mask


class Sheet(NamedTuple):
    area: Mask
    is_paper: bool
    """Whether it is a large rectangle. Otherwise it is a badge: a disc, a rounded square or the like."""
    is_ring: bool
    """Whether what it holds repeats its outline, as the hole of an "O" or of a hollow square does."""
    is_outline: bool
    """Whether much of it is only a line around what it holds, as in a ticked box."""
    holds_a_figure: bool
    """Whether what it holds is less plain than the holes of a washer or a button, and clear of its edge."""


def find_sheet(ink: Mask) -> Sheet | None:
    """The convex piece of background that has ink all around it, or along some sides, and ink on it."""
    if ink.all():
        return None
    closed = _closed_area(ink)
    if not (found := closed or _area_within_a_touched_frame(ink)):
        return None
    (area, corners), is_closed = found, closed is not None
    content = ink & area
    is_large = area.mean() >= (0.5 if masks.sides_touched(area) else 0.15)
    is_paper = is_large and _squareness(corners, ink.shape) >= 0.8
    if not (is_paper or (is_closed and _is_badge(area, ink))):
        return None
    outline, holes = area[masks.box_of(area)], masks.filled(content)
    inner = holes[masks.box_of(holes)]
    offset = np.abs(np.argwhere(area).mean(axis=0) - np.argwhere(holes).mean(axis=0)) / outline.shape
    is_ring = offset.max() < 0.03 and masks.overlap(masks.resized(inner, outline.shape) > 0.5, outline) > 0.93
    is_ring &= holes.sum() == content.sum() if is_paper else max(inner.shape) < 1.3 * min(inner.shape)
    margins = ndimage.distance_transform_cdt(~content, "taxicab")[masks.rim(area)] / max(outline.shape)
    is_outline = np.mean(margins < 0.1) > 0.4 or np.mean(margins < 0.15) > 0.8
    is_figure = is_closed and _is_figure(content, holes, area)
    return Sheet(area, bool(is_paper), bool(is_ring), bool(is_outline), bool(is_figure))


def _is_substantial(content: Mask, area: Mask) -> bool:
    return bool(content.sum() >= max(16, min(0.01 * area.sum(), 0.1 * (~area).sum())))


def _closed_area(ink: Mask) -> tuple[Mask, Array] | None:
    """A convex piece of background with what it encloses, and its corners."""
    labels, areas = masks.parts(~ink)
    area = masks.filled(labels == (areas * masks.box_areas(labels)).argmax())
    if area.all() or not _is_substantial(ink & area, area):
        return None
    # Where a desk's grain is as light as the paper, threads of it hang on to the sheet.
    reach = 1 + max(ink.shape) // 128
    labels, areas = masks.parts(masks.grown(~masks.grown(~area, reach), reach))
    if len(areas) == 1:
        return None
    area = labels == areas.argmax()
    hull, corners = masks.convex_hull(area)
    return (area, corners) if area.sum() >= 0.96 * hull.sum() and _is_substantial(ink & area, area) else None


def _area_within_a_touched_frame(ink: Mask) -> tuple[Mask, Array] | None:
    """The same where the shape joins the frame, so that the background does not enclose it."""
    box = ink[masks.box_of(~ink)]
    if box.size < 0.4 * ink.size or masks.border(box).mean() > 0.8:
        return None
    hull, corners = masks.convex_hull(~ink)
    area = ~masks.grown(~hull)
    content, touching = ink & area, ink[masks.rim(area)]
    if hull.all() or hull.mean() < 0.4 or not _is_substantial(content, area):
        return None
    # The gap of a "U" is as wide where it leaves the letter as within it.
    if touching.mean() > 0.12 or touching.sum() > 0.7 * min(content[masks.box_of(content)].shape):
        return None
    is_whole = touching.mean() <= 0.06 and content.sum() > 0.1 * area.sum() and masks.border(ink).all()
    # The middle arm of an "E" is no thicker than the rest.
    is_thin = hull.mean() >= 0.7 and masks.thickness(content) > 2 * masks.thickness(~hull)
    return (area, corners) if is_whole or (is_thin and not masks.sides_touched(content)) else None


def _squareness(corners: Array, shape: tuple[int, ...]) -> float:
    """1 if the edges that are not the image's own meet at right angles, and 0 for a circle."""
    following = np.roll(corners, -1, axis=0)
    on_border = ((corners == following) & ((corners == 0) | (corners == np.array(shape[::-1]) - 1))).any(
        axis=1
    )
    edges = (following - corners)[~on_border] @ [1, 1j]
    lengths = np.abs(edges)
    return float(np.abs(lengths @ np.exp(4j * np.angle(edges))) / max(1, lengths.sum()))


def _is_badge(area: Mask, ink: Mask) -> bool:
    outline = area[masks.box_of(area)]
    return bool(
        area.mean() >= 0.1
        and max(outline.shape) <= 1.25 * min(outline.shape)
        and min(masks.overlap(outline, outline[::-1]), masks.overlap(outline, outline[:, ::-1])) >= 0.95
        and ink[~area].mean() >= 0.9
    )


def _is_figure(content: Mask, holes: Mask, area: Mask) -> bool:
    labels, areas = masks.parts(holes)
    sizes = np.sort(areas[areas > 0.02 * areas.max()])
    # Three holes alike, such as those for bolts or between a wheel's spokes, are a pattern.
    if (sizes[:-2] > 0.9 * sizes[2:]).any() or holes.sum() < 0.02 * area.sum():
        return False
    has_islands = holes.sum() > 1.1 * content.sum()
    is_concave = sizes[-1] < 0.9 * masks.convex_hull(labels == areas.argmax())[0].sum()
    if len(sizes) > 1:
        return bool(has_islands or is_concave or sizes[0] < 0.8 * sizes[-1])
    figure = holes[masks.box_of(holes)]
    # Even a round hole is lopsided by a pixel here and there.
    is_lopsided = (figure ^ figure[::-1, ::-1]).sum() > max(0.1 * figure.sum(), 0.6 * masks.rim(figure).sum())
    return bool(has_islands or is_concave or is_lopsided)
