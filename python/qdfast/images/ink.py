"""Decides which pixels differ from the background, in however many tones."""

import math

import numpy as np
from scipy import ndimage

from qdfast._base.checks import Array
from qdfast.images import masks
from qdfast.images.ground import edge_heights
from qdfast.images.masks import Mask

_MOST_TONES = 4
_FAINTEST_TONE = 0.1
"""As a share of the strongest tone."""


def denoised(colours: Array) -> tuple[Array, float]:
    """The image, blurred if its noise could pass for ink, and the standard deviation of the noise left."""
    step = math.ceil(colours.shape[1] / 64)
    steps = np.abs(np.diff(colours[:, ::step], axis=2))
    if not steps.size:
        return colours, 0
    # Of normal noise, a quarter of the differences between neighbours are below 0.45 deviations.
    noise = float(np.sort(steps, axis=None)[steps.size // 4]) / 0.45
    if noise <= np.ptp(colours) / 30:
        return colours, noise
    if min(colours.shape[1:]) < 48:  # so small an image is mostly edges, which are no noise
        return colours, 0
    return ndimage.gaussian_filter(colours, (0, 1, 1)), noise / 3


def ink_of(contrast: Array, noise: float) -> Mask:
    """The strongest tone, and every fainter one that has a sharp outline, which a shadow has not."""
    first_level = _split(contrast)
    if not noise and masks.border(contrast).max() > first_level:
        # A tight crop has little background, so its smooth edges would pull the two means off centre.
        first_level = float(np.quantile(contrast[contrast > first_level], 0.9)) / 2
    ink = strongest = contrast > first_level
    # What is strongest may be a mere speck, beside which a far fainter shape still counts.
    faintest = _FAINTEST_TONE if np.count_nonzero(ink) > 0.005 * ink.size else _FAINTEST_TONE / 2.5
    floor = max(2 * faintest * first_level, 5 * noise)
    reach = math.ceil(max(contrast.shape) / 256)
    for _ in range(_MOST_TONES - 1):
        near = masks.grown(ink, reach + 1)
        rest = contrast * ~near
        if np.count_nonzero(rest > floor) <= max(8, 0.002 * np.count_nonzero(ink)):
            break
        edges = edge_heights(contrast, reach)
        sharpness = max(0.7, 0.6 * np.median(edges[masks.rim(strongest)]) / first_level)
        level = max(_split(rest), floor / 2)
        labels, areas = masks.parts(rest > level)
        outline = (labels > 0) & masks.grown(contrast <= level)
        is_sharp = _share(labels, edges > sharpness * level + 2 * noise, outline) >= 0.6
        # Ruled lines, JPEG ripples and the blur around a stronger tone are nowhere level.
        is_level = ~masks.grown(labels == 0) & (edges < 0.5 * level + 4 * noise) & (contrast > floor)
        is_solid = _share(labels, is_level, labels > 0) >= np.maximum(0.1, 2 / np.maximum(areas, 1))
        # A thin tone counts if it is drawn in one exact colour, or is the larger thing and lies apart.
        is_exact = np.pad(
            (rest[1:, 1:] == rest[:-1, :-1]) & (rest[1:, :-1] == rest[:-1, 1:]), ((1, 0), (1, 0))
        )
        is_drawn = (_share(labels, is_exact, labels > 0) >= 0.2) & (areas > 8) & (level > 0.25 * first_level)
        is_larger = areas > 2 * np.count_nonzero(ink)
        is_larger[labels[masks.grown(near)]] = False
        is_thin_tone = is_drawn | is_larger
        is_thin_tone[masks.border(labels)] = False
        tone = (is_sharp & (is_solid | is_thin_tone) & (areas > 0))[labels]
        if tone.any():
            ink = ink | masks.grown(tone, reach + 2) & (contrast > level)
        else:
            contrast = contrast * ~masks.grown(labels > 0, reach)
    return ink


def _share(labels: Array, marked: Mask, among: Mask) -> Array:
    """For each label, the share of its pixels in `among` that are marked. It is 1 where there are none."""
    totals = np.bincount(labels[among], minlength=labels.max() + 1)
    unmarked = np.bincount(labels[among & ~marked], minlength=len(totals))
    return np.asarray(1 - unmarked / np.maximum(totals, 1))


def _split(contrast: Array) -> float:
    """Halfway between the mean contrasts on its two sides (Ridler and Calvard); the highest such level."""
    values = np.sort(contrast, axis=None)
    total, level = values.sum(dtype=float), float(values[0] + values[-1]) / 2
    for _ in range(8):
        below = int(values.searchsorted(np.float32(level), "right"))
        if below == values.size:
            break
        above = values[below:].sum(dtype=float)
        before, level = level, float(above / (values.size - below) + (total - above) / below) / 2
        if level == before:
            break
    return level
