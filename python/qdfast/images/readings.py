"""The ways in which one picture can be read as a shape on a background."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from qdfast._base.checks import Array
from qdfast.images import masks
from qdfast.images.clutter import without_clutter
from qdfast.images.decoding import Picture
from qdfast.images.ground import Ground, is_busy, possible_grounds
from qdfast.images.ink import denoised, ink_of
from qdfast.images.masks import Mask
from qdfast.images.sheets import Sheet, find_sheet

Background = Literal["light", "dark"]
Setting = Literal["plain", "frame", "paper", "badge", "ring", "blank"]

_LEAST_KEPT = 0.7
"""A shape is thin if less than this share of it survives the scaling."""


@dataclass(frozen=True)
class Reading:
    bitmap: Mask
    """At its final scale, in the picture's proportions."""
    background: Background | None
    """None if it is transparent."""
    setting: Setting
    """What the shape lies on. A frame is paper that nearly fills the image or has a tone of its own. A ring
    is any sheet whose content repeats its outline. In a blank picture the shape is the whole of it."""
    on_border: float
    """The share of the border that the shape covers."""
    is_tight: bool
    """Whether it reaches all four sides."""
    parts: int
    is_thin: bool
    is_figure: bool = False
    """Whether what lies on a sheet is unlikely to be holes in it."""
    has_own_tone: bool = False
    """Whether it differs in tone from what surrounds the sheet, so that it cannot be holes."""
    is_murky: bool = False
    """Whether the background is busy, or much of it is partway to the shape's colour."""


def readings_of(picture: Picture, size: tuple[int, int]) -> list[Reading]:
    """One reading for each possible background that shows a shape."""
    colours, opacity, _ = picture
    if opacity is None or (opaque := opacity >= opacity.max() / 2).all():
        return _on_any_ground(colours, size)
    box = masks.box_of(opaque)
    has_drawing = np.ptp(colours[:, opaque], axis=1).max() > 64
    if has_drawing and opaque[box].mean() > 0.95:
        # A drawing in an opaque rectangle, as in a screenshot, has more background in its clear margin.
        paper = [np.median(masks.border(plane[box])[masks.border(opaque[box])]) for plane in colours]
        return _on_any_ground(np.where(opaque, colours, np.reshape(paper, (-1, 1, 1))), size)
    outlines = _on_ground(opacity[None], Ground(np.zeros((1, 1, 1), np.float32)), 0, size)
    if not has_drawing:
        outlines += _on_ground(opacity[None], Ground(opacity.max()[None, None, None], is_inner=True), 0, size)
    found = [replace(each, background=None) for each in outlines]
    if has_drawing:
        usual = np.median(colours[:, masks.rim(~masks.grown(~opaque, 2)) | masks.rim(opaque)], axis=1)
        # What is transparent gets a colour that nothing drawn can have.
        apart = np.where(opaque, colours, usual[:, None, None] - 400)
        found += _on_ground(apart, Ground(usual[:, None, None], is_inner=True), 0, size)
    return found


def _on_any_ground(colours: Array, size: tuple[int, int]) -> list[Reading]:
    colours, noise = denoised(colours)
    inside = colours[:, 1:-1, 1:-1] if min(colours.shape[1:]) > 2 else colours
    if np.ptp(inside, axis=(1, 2)).max() > 0:
        found = [
            each for ground in possible_grounds(colours) for each in _on_ground(colours, ground, noise, size)
        ]
        if found and all(each.on_border > 0.02 for each in found) and is_busy(colours):
            found = [replace(each, is_murky=True) for each in found]
        if any(each.setting == "plain" for each in found):
            return found
    # Cropped tightly, an "I" or a dash is all ink, but for its smooth edge.
    tone, grey, least_contrast = inside.mean(), colours.mean(axis=0), 40 if masks.is_bar(colours[0]) else 127
    papers: dict[Background, int] = {"light": 255, "dark": 0}
    return [
        _reading(np.abs(grey - paper) > abs(tone - paper) / 2, background, "blank", size)
        for background, paper in papers.items()
        if abs(tone - paper) > least_contrast
    ]


def _on_ground(colours: Array, ground: Ground, noise: float, size: tuple[int, int]) -> list[Reading]:
    """The plain reading, and that of a sheet if there is one."""
    difference = colours - ground.colour
    contrast = np.abs(difference).max(axis=0)
    # A surface that was fitted is never closer than the rounding of the pixels.
    noise = noise if ground.colour[0].size == 1 else max(noise, 0.6)
    if contrast.max() <= max(7 * noise, contrast.min()):
        return []

    def reading(ink: Mask, within: Mask) -> Reading:
        shape = without_clutter(ink, contrast)
        background: Background = "light" if difference[:, shape].mean() < 0 else "dark"
        paper = contrast[within & ~masks.grown(ink, 2)][::5]
        is_murky = np.count_nonzero(paper > 0.35 * contrast[shape].mean()) > 0.1 * paper.size
        return replace(_reading(shape, background, "plain", size), is_murky=bool(is_murky))

    ink = ink_of(contrast, noise)
    found = [] if ground.is_inner else [reading(ink, ~ink)]
    if masks.border(ink).mean() <= 0.05 or not (sheet := find_sheet(ink)):
        return found
    # The level of the ink is found anew without the frame, and without the sheet's edge, which is part frame.
    edge = 1 + max(ink.shape) // 200
    within = ~masks.grown(~sheet.area, edge)
    content = ink_of(contrast * within, noise)
    if not content.any():
        return found
    content |= ink & sheet.area & masks.grown(content, edge + 1)
    on_sheet = reading(content, within)
    if sheet.is_outline and (on_sheet.background == "dark" or sheet.area.mean() < 0.6):
        return found
    if not sheet.is_paper and _is_textured(contrast, content, within):
        return found
    inside, outside = (np.median(colours[:, part][:, ::7], axis=1) for part in (content, ink & ~sheet.area))
    has_own_tone = bool(np.abs(inside - outside).max() > 0.09 * contrast.max())
    setting = _setting(sheet, content, has_own_tone=has_own_tone)
    return [
        *found,
        replace(
            on_sheet,
            setting=setting,
            is_figure=sheet.holds_a_figure or has_own_tone,
            has_own_tone=has_own_tone,
        ),
    ]


def _is_textured(contrast: Array, content: Mask, within: Mask) -> bool:
    """A round thing with markings, such as a flower or a coin, is a shape and no badge."""
    paper = contrast[within & ~masks.grown(content, 3)]
    is_mottled = np.count_nonzero(paper > 0.2 * contrast[content].mean()) > 0.1 * paper.size
    return bool(is_mottled or len(masks.parts(content)[1]) > 12)


def _setting(sheet: Sheet, content: Mask, *, has_own_tone: bool) -> Setting:
    """Content with a tone of its own cannot be a hole through which the surroundings show."""
    if not sheet.is_paper:
        return "ring" if sheet.is_ring and not (has_own_tone and sheet.holds_a_figure) else "badge"
    if has_own_tone or (sheet.area.mean() > 0.85 and not (sheet.is_ring and content.mean() > 0.5)):
        return "frame"
    return "ring" if sheet.is_ring else "paper"


def _reading(shape: Mask, background: Background, setting: Setting, size: tuple[int, int]) -> Reading:
    scale = min(size[0] / shape.shape[0], size[1] / shape.shape[1])
    cover = masks.resized(shape, tuple(max(1, round(side * scale)) for side in shape.shape))
    bitmap, on_border = cover >= 0.5, float(masks.border(shape).mean())
    is_thin = bool(cover[bitmap].sum() < _LEAST_KEPT * cover.sum())
    if is_thin:
        # Wherever a line passes, it gives one pixel at least half of its width.
        faint = cover[~bitmap]
        bitmap = cover >= 0.5 * np.square(faint).sum() / faint.sum()
    areas = masks.parts(shape)[1] if on_border else np.ones(1)
    return Reading(
        bitmap,
        background,
        setting,
        on_border,
        is_tight=masks.sides_touched(shape, 2 + max(shape.shape) // 50) == 4,
        parts=int(np.count_nonzero(areas >= 0.002 * shape.size)),
        is_thin=is_thin,
    )
