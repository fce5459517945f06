"""Takes away what lies beside a shape: specks, scale bars and a box that is drawn around it."""

import numpy as np
from scipy import ndimage

from qdfast._base.checks import Array
from qdfast.images import masks
from qdfast.images.masks import Box, Mask


def without_clutter(ink: Mask, contrast: Array) -> Mask:
    """Parts are judged against the largest, so the dot of an "i" stays, and so does a shape made of dots."""
    labels, areas = masks.parts(ink)
    if len(areas) <= 2:
        return ink
    boxes = ndimage.find_objects(labels)
    if (content := _within_a_box(ink, labels, boxes)) is not None:
        return without_clutter(content, contrast)
    starts, stops = (
        np.array([[getattr(side, end) for side in box] for box in boxes]) for end in ("start", "stop")
    )
    tones = np.bincount(labels[ink], contrast[ink])[1:] / areas[1:]
    main = areas[1:].argmax()
    body, shares, lengths = labels == main + 1, areas[1:] / areas.max(), (stops - starts).max(axis=1)

    def gaps_to(chosen: Array) -> Array:
        start, stop = starts[chosen].min(axis=0), stops[chosen].max(axis=0)
        return np.asarray(np.maximum(starts - stop, start - stops).max(axis=1))

    is_other_tone = np.abs(tones - tones[main]) > 0.3 * np.maximum(tones, tones[main])
    is_far = gaps_to(shares >= 0.2) > np.maximum(2.5 * lengths, 0.05 * lengths[main])
    is_speck = (shares < 0.005) | (shares < 0.05) & is_far | (shares < 0.03) & is_other_tone
    if is_speck.any():
        is_speck &= ~np.isin(np.arange(1, len(areas)), labels[masks.filled(body)])
    # Many small parts together are a part of the design.
    clutter = is_speck if shares[is_speck].sum() < 0.25 * shares.sum() else np.zeros_like(is_speck)

    margins = np.minimum(stops, np.array(ink.shape) - starts) / ink.shape
    for part in np.flatnonzero((shares < 0.6) & (lengths >= 5 * (stops - starts).min(axis=1))):
        short = (stops - starts)[part].argmin()
        width = masks.thickness(labels[boxes[part]] == part + 1)
        is_apart = gaps_to(np.array([main]))[part] > max(4 * width, 0.08 * max(ink.shape))
        is_foreign = is_apart or is_other_tone[part] or width < 0.5 * masks.thickness(body)
        is_slight = is_other_tone[part] or width < 0.05 * max(ink.shape)
        if (
            is_slight
            and margins[part, short] < 0.2
            and is_foreign
            and np.count_nonzero(shares[~clutter] > 0.03) <= 8
        ):
            is_caption = (shares < 0.05) & (gaps_to(np.array([part])) < 0.08 * max(ink.shape))
            clutter = clutter | is_caption | (np.arange(len(shares)) == part)
    removed = np.append(False, clutter)
    # Several pieces along the border are the background of a tight crop, seen the wrong way round.
    is_corners = np.count_nonzero(removed[np.unique(masks.border(labels))]) >= 3
    if not clutter.any() or (is_corners and removed[masks.border(labels)].mean() > 0.1):
        return ink
    return np.asarray(ink & ~removed[labels])


def _within_a_box(ink: Mask, labels: Array, boxes: list[Box]) -> Mask | None:
    """What a thin rectangle around most of the image holds, unless that is slighter than the rectangle."""
    widest = max(range(len(boxes)), key=lambda part: labels[boxes[part]].size)
    line = labels == widest + 1
    if line[boxes[widest]].size < 0.5 * ink.size or line[boxes[widest]].mean() > 0.2:
        return None
    inside = masks.filled(line) & ~line
    if not (content := ink & inside).any() or inside[masks.box_of(inside)].mean() < 0.97:
        return None
    is_slighter = content.sum() < 0.3 * line.sum() or masks.thickness(content) < masks.thickness(line)
    return None if is_slighter else content
