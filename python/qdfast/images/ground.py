"""Finds what an image's background may be, and its colour at every pixel.

A background is a region without edges. Its colour may drift, as under a lamp, and it is continued beneath
whatever lies on it.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from qdfast._base.checks import Array
from qdfast.images import masks
from qdfast.images.masks import Mask

_SIDE = 128
"""Regions are found on a copy of at most this size, which also evens out noise."""
_FAINTEST_EDGE = 0.06
"""As a share of the image's strongest edge."""


class Ground(NamedTuple):
    colour: Array
    """Shape (channels, height, width), or (channels, 1, 1) if it is the same everywhere."""
    is_inner: bool = False
    """Whether it lies within another ground, as a sheet of paper or a badge does."""


def possible_grounds(colours: Array) -> list[Ground]:
    """The region that fills the border, or else the lightest and darkest; and any that holds something."""
    small, edges = _overview(colours)
    strongest = float(edges.max())
    # A tiny image is mostly edges, so it shows neither its noise nor its light.
    is_tiny = min(colours.shape[1:]) < 32
    noise = 0 if is_tiny else 2 * _quantile(edges, 0.25)
    # The side of a shadow can be as steep as a faint edge, but it is wide.
    slope = masks.neighbourhood(masks.neighbourhood(edges, np.minimum, 2), np.maximum, 2)
    faintest = _FAINTEST_EDGE * strongest + np.minimum(slope, 0.08 * strongest)
    labels, areas = masks.parts(edges <= np.maximum(faintest, min(noise, strongest / 2)))

    def ground_of(region: Mask, *, is_inner: bool = False) -> Ground:
        if is_tiny:
            return Ground(_median(small[:, region]), is_inner)
        return Ground(_continued(small, region, strongest, colours.shape[1:]), is_inner)

    on_border = np.bincount(masks.border(labels), minlength=2)
    outer = 1 + on_border[1:].argmax()
    if on_border[outer] >= 0.9 * on_border.sum():
        grounds, taken = [ground_of(labels == outer)], labels == outer
    elif strongest < 0.1 * np.ptp(small, axis=(1, 2)).max():  # nothing but a change of light
        return [ground_of(np.ones_like(labels, np.bool_))]
    else:
        # Smooth edges and thin frames are no region, so they are never taken for the background.
        tone = small[np.ptp(small, axis=(1, 2)).argmax()]
        lowest, highest = _quantile(tone, 0.01), _quantile(tone, 0.99)
        grounds, taken = [], np.zeros(labels.shape, np.bool_)
        for end in highest, lowest:
            near_end = np.bincount(labels.ravel(), (np.abs(tone - end) <= 0.2 * (highest - lowest)).ravel())
            region = ((near_end >= 0.1 * areas) & (areas > 0))[labels]
            if region.mean() > 0.02:
                grounds.append(ground_of(region))
                taken |= region
            else:
                grounds.append(Ground(_median(small[:, tone == end])))
    spans = masks.box_areas(labels)
    spans[labels[taken]] = 0
    inner = (spans * areas).argmax()
    if spans[inner] >= 0.1 * labels.size:
        grounds.append(ground_of(labels == inner, is_inner=True))
    return grounds


def is_busy(colours: Array) -> bool:
    """Whether there are edges nearly everywhere, as in a photograph of a scene."""
    edges = _overview(colours)[1]
    return edges.size >= 80 * 80 and _quantile(edges, 0.5) > 0.06 * edges.max()


def _overview(colours: Array) -> tuple[Array, Array]:
    """A small copy, and the height of the edge at each of its pixels."""
    step = math.ceil(max(colours.shape[1:]) / _SIDE)
    small = colours if step == 1 else np.array([Image.fromarray(plane).reduce(step) for plane in colours])
    return small, np.max([edge_heights(plane) for plane in small], axis=0)


def edge_heights(plane: Array, reach: int = 1) -> Array:
    """The range of the values around each pixel."""
    highest, lowest = (masks.neighbourhood(plane, pick, reach) for pick in (np.maximum, np.minimum))
    return np.asarray(highest - lowest)


def _continued(small: Array, region: Mask, strongest_edge: float, shape: tuple[int, ...]) -> Array:
    """The region's colour over the whole image: a quadratic, and near the region what that leaves over."""
    usual = _median(small[:, region])
    drift = np.abs(small[:, region] - usual[:, 0]).max(axis=0)
    if _quantile(drift, 0.6) == 0 or _quantile(drift, 0.99) <= 0.04 * strongest_edge:
        return usual
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in region.shape), indexing="ij")
    terms = np.array([np.ones_like(down), down, across, down * down, down * across, across * across])
    # The penalty keeps the surface level where the region is too small to tell its slope.
    penalty, plain = 1e-3 * region.sum() * np.diag([1e-6, 1, 1, 1, 1, 1]), region
    for _ in range(3):
        known = terms[:, plain]
        weights = np.linalg.solve(known @ known.T + penalty, known @ small[:, plain].T)
        rest = small - np.tensordot(weights.T, terms, 1)
        # A shape that fades out somewhere has joined the region, and must not be taken for a shadow.
        plain = region & (np.abs(rest).max(axis=0) <= 0.45 * strongest_edge)
    for blur in max(region.shape) / 16, max(region.shape) / 50:
        nearness = ndimage.gaussian_filter(plain.astype(float), blur) + 0.01
        rest -= ndimage.gaussian_filter(rest * plain, (0, blur, blur)) / nearness
    return np.array([masks.resized(plane, shape, Image.Resampling.BILINEAR) for plane in small - rest])


def _median(pixels: Array) -> Array:
    return np.sort(pixels, axis=1)[:, pixels.shape[1] // 2, None, None]


def _quantile(values: Array, share: float) -> float:
    return float(np.sort(values, axis=None)[round(share * (values.size - 1))])
