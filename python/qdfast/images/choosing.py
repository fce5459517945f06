"""Chooses among each image's readings, with the rest of its folder as evidence."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from qdfast.images import masks
from qdfast.images.doubts import Doubts, listed
from qdfast.images.readings import Background, Reading

_OPTION = 'background="light" or "dark" (--background for the command)'
_CLEAR_BORDER, _FAIRLY_CLEAR_BORDER = 0.04, 0.1
_MAJORITY = 0.7
_THIN_FRAME = 0.12
"""The most of an image that a line around a picture covers."""
_STANDS_OUT = 1.3


def choose(
    images: Mapping[str, list[Reading]], given: Background | None, doubts: Doubts, *, are_ours: bool
) -> list[Reading]:
    """One reading for each image, by its name. Raises a ValueError that names those that cannot be told."""
    folder = _Folder(list(images.values()), given)
    folder.usual = folder.usual or ("light" if are_ours else None)
    chosen = {name: folder.choose(name, readings, doubts) for name, readings in images.items()}
    if unclear := [name for name, reading in chosen.items() if reading is None]:
        raise ValueError(
            f"the shape in {listed(unclear)} reaches its border, and the other images do not settle which "
            f"side of it is the background; give {_OPTION}"
        )
    settled = {name: reading for name, reading in chosen.items() if reading}
    _tell_outliers(settled, images, doubts)
    return list(settled.values())


class _Folder:
    """What the images have in common."""

    def __init__(self, images: list[list[Reading]], given: Background | None) -> None:
        evident = [found for readings in images if (found := _evident(readings))]
        leanings = [found for readings in images if (found := _leaning(readings, fragments=2))]
        # One tight crop alone may as well be two shapes that reach the border.
        witnesses = evident + leanings if len(evident + leanings) > 1 else evident
        self.given, self.usual = given, given or _majority(each.background for each in witnesses)
        self.contradicts_given = len(evident) > len(images) / 2 and all(
            each.background not in (given, None) for each in evident
        )
        # Icons of several parts lean the wrong way more often than a folder has strays on the other ground.
        self.trusts_leanings = sum(each.background != self.usual for each in leanings) <= max(
            1, len(leanings) / 10
        )
        self.has_badges = sum(each.setting == "badge" for each in evident) >= len(images) / 2
        self.has_tight_crops = any(len(_plain(readings)) > 1 for readings in images)
        covers = [
            each[0].bitmap.mean()
            for each in images
            if {one.setting for one in each} == {"plain"} and len(each) == 1
        ]
        self.full_cover = np.quantile(covers, 0.9) if covers and not self.has_badges else 0
        """How much the fuller of the images without any sheet cover."""

    def choose(self, name: str, readings: list[Reading], doubts: Doubts) -> Reading | None:
        plain = _plain(readings)
        if not plain:
            return self._solid(name, readings, doubts)
        if (sheet := self._sheet(readings)) and not self._is_part_of_the_design(name, sheet, plain, doubts):
            if not self.given and self._is_doubtful(sheet, plain[0]):
                doubts.add(
                    name,
                    "read as what lies on a badge, a sheet or within a frame; if that is itself the shape, "
                    f"give the tone around it as {_OPTION}",
                )
            return sheet
        own = plain[0]
        if own.background is None or (own.background == self.usual and own.on_border <= _FAIRLY_CLEAR_BORDER):
            return own
        if self.usual is None:
            return own if own.on_border <= _FAIRLY_CLEAR_BORDER else _leaning(readings, fragments=3)
        following = next((each for each in plain if each.background == self.usual), None)
        if own.on_border <= _CLEAR_BORDER:
            return self._on_other_ground(name, own, following, doubts)
        if (leaning := _leaning(readings, fragments=3)) and leaning.background != self.usual:
            is_trusted = self.trusts_leanings and not self.given
            how = "its own background" if is_trusted else f"{self.usual} all the same"
            doubts.add(name, f"seems to be a tight crop on the other background, and was read on {how}")
            if is_trusted:
                return leaning
        return following or (own if own.background == self.usual else _inverted(own))

    def _sheet(self, readings: list[Reading]) -> Reading | None:
        own = _plain(readings)[0]
        has_margin = own.on_border <= _CLEAR_BORDER
        sheets = [each for each in readings if each.setting != "plain"]
        # Ink along the border of a tight crop can pass for a frame, so the folder must not speak against it.
        for sheet in sorted(sheets, key=lambda each: each.background != self.usual):
            agrees = self.usual is not None and sheet.background == self.usual
            if self.given and not agrees and (own.background in (self.given, None) or not has_margin):
                continue
            if sheet.setting == "ring":
                is_likely = self.has_badges
            elif sheet.setting == "badge":
                is_likely = sheet.is_figure or self.has_badges
            else:
                is_light = self.usual is None and sheet.background == "light"
                is_likely = agrees or is_light or (sheet.is_figure and has_margin)
                is_likely |= sheet.setting == "frame" and (self.usual is None or has_margin)
            if is_likely:
                return sheet
        return None

    def _is_part_of_the_design(self, name: str, sheet: Reading, plain: list[Reading], doubts: Doubts) -> bool:
        """Among icons that are as full, a smiley or a battery is a shape with holes, and no badge."""
        whole = next((each for each in plain if each.background == self.usual), plain[0])
        is_thin_frame = (
            sheet.background == whole.background and (whole.bitmap & ~sheet.bitmap).mean() < _THIN_FRAME
        )
        if sheet.has_own_tone or is_thin_frame:
            return False
        cover = whole.bitmap.mean()
        if self.full_cover < cover <= _STANDS_OUT * self.full_cover:
            doubts.add(name, "read with its badge or frame as part of the shape; if it is not, crop that off")
        return bool(cover <= _STANDS_OUT * self.full_cover)

    def _is_doubtful(self, sheet: Reading, own: Reading) -> bool:
        if sheet.setting in ("badge", "ring") or (sheet.background is None and not sheet.has_own_tone):
            return True
        return sheet.setting == "paper" and (sheet.background != self.usual or not sheet.is_figure)

    def _on_other_ground(self, name: str, own: Reading, following: Reading | None, doubts: Doubts) -> Reading:
        following = following or _inverted(own)
        if self.given and self.contradicts_given:
            doubts.add(name, f'read on background="{self.given}", although the border is {own.background}')
            return following
        if _is_centred_rectangle(own):
            doubts.add(
                name,
                f"read as a hollow box on {self.usual}, like the other images, although it may be a "
                f"rectangle on {own.background}; a margin around the shape settles it",
            )
            return following
        if self.given:
            doubts.add(name, f'read on its own {own.background} border, not on background="{self.given}"')
        elif own.bitmap.mean() > 0.25 and masks.border(own.bitmap[masks.box_of(own.bitmap)]).mean() > 0.85:
            doubts.add(
                name, "may be inverted, since its frame was taken for the background; crop the frame off"
            )
        return own

    def _solid(self, name: str, readings: list[Reading], doubts: Doubts) -> Reading | None:
        if self.usual is None and self.has_tight_crops:
            return None
        for whole in readings:
            if whole.background == self.usual and masks.is_bar(whole.bitmap):
                return whole
            if whole.background == self.usual and (self.given or self.has_tight_crops):
                doubts.add(name, "read as a shape that fills the image; remove it if it is blank")
                return whole
        raise ValueError(
            f"the image {name} is blank: it shows no shape against its background; remove it, or if its "
            f"shape fills it, give {_OPTION}"
        )


def _plain(readings: list[Reading]) -> list[Reading]:
    """Those without a sheet, with the clearest border first."""
    return sorted((each for each in readings if each.setting == "plain"), key=lambda each: each.on_border)


def _evident(readings: list[Reading]) -> Reading | None:
    """The reading that the image shows without help from the others."""
    for each in readings:
        if each.setting in ("frame", "paper", "badge") and each.is_figure:
            return each
    if any(each.setting in ("frame", "paper") for each in readings):
        return None
    return next((each for each in _plain(readings) if each.on_border <= _FAIRLY_CLEAR_BORDER), None)


def _leaning(readings: list[Reading], fragments: int) -> Reading | None:
    """A tightly cropped shape is whole, reaches every side, and cuts its background into pieces."""
    plain = _plain(readings)
    if len(plain) == 2 and all(each.setting == "plain" for each in readings):
        for shape, rest in plain, plain[::-1]:
            # Two pieces that reach every side may as well be an "i" and its dot.
            is_cut_up = rest.parts >= (3 if rest.is_tight else fragments) and rest.on_border > 0.1
            if shape.is_tight and shape.parts == 1 and is_cut_up:
                return shape
    return None


def _majority(votes: Iterable[Background | None]) -> Background | None:
    counts = Counter(vote for vote in votes if vote)
    return next((vote for vote, count in counts.items() if count >= _MAJORITY * counts.total()), None)


def _inverted(reading: Reading) -> Reading:
    return replace(reading, bitmap=~reading.bitmap, is_thin=False)


def _is_centred_rectangle(reading: Reading) -> bool:
    rows, columns = (np.asarray(reading.bitmap.any(axis)) for axis in (1, 0))
    margins = [int(side.argmax()) for side in (rows, rows[::-1], columns, columns[::-1])]
    is_solid = reading.bitmap.sum() >= 0.98 * rows.sum() * columns.sum()
    return bool(is_solid and reading.bitmap.mean() > 0.3 and max(margins) - min(margins) <= 1)


def _tell_outliers(
    chosen: Mapping[str, Reading], images: Mapping[str, list[Reading]], doubts: Doubts
) -> None:
    usual = np.median([reading.bitmap.mean() for reading in chosen.values()])
    for name, reading in chosen.items():
        cover = reading.bitmap.mean()
        may_be_sheet = any(each.setting in ("frame", "paper", "badge") for each in images[name])
        has_margin = reading.setting == "plain" and reading.on_border <= _FAIRLY_CLEAR_BORDER
        if reading.is_murky:
            doubts.add(
                name, "the background is not plain, so the shape may be wrong; cut it out, or remove the file"
            )
        elif reading.is_thin:
            doubts.add(
                name,
                "the lines are thinner than a pixel of the bitmap, and were widened to one; a larger size= "
                "(--resolution for the command) keeps their width",
            )
        elif has_margin and cover > 2 * usual and cover > (0.4 if may_be_sheet else 0.7):
            doubts.add(
                name, "far fuller than the other images; a sheet or a badge may have been taken for the shape"
            )
        elif cover < usual / 30:
            doubts.add(name, "nearly empty, unlike the other images; the shape may be too faint or too small")
