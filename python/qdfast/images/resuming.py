"""Lets a run that version 0.1.0 began go on with the very bitmaps that it was trained on.

A run keeps only a checksum of them, so this module keeps that version's way of reading. It must not change.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from qdfast._base import checks, users_code
from qdfast._base.checks import Array
from qdfast._base.checksum import checksum_of
from qdfast._base.files import PathLike
from qdfast.images.files import FolderOfImages, read_folder
from qdfast.images.finding import is_run_folder, name_order

_OLD_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pbm", ".pgm", ".ppm")


def read_for_run(
    folder: PathLike,
    side: int,
    background: Literal["light", "dark"] | None,
    *,
    saved_checksum: str | None,
    colour: bool = False,
) -> FolderOfImages:
    """Read a folder and warn as `read_images` does, unless only 0.1.0's reading has the run's checksum."""
    try:
        read = read_folder(folder, side, background, colour)
    except ValueError:
        if not (earlier := _earlier_reading(folder, side, background, saved_checksum)):
            raise
        read = earlier
    if not colour and checksum_of(read.bitmaps) != saved_checksum:
        read = _earlier_reading(folder, side, background, saved_checksum) or read
    for message in read.warnings:
        users_code.warn(message)
    return read


def _earlier_reading(
    folder: PathLike, side: int, background: str | None, checksum: str | None
) -> FolderOfImages | None:
    root = checks.path("folder", folder)
    paths = sorted(_old_paths(root), key=name_order) if checksum else []
    # What that version could not read cannot be what it began the run with.
    with suppress(OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError):
        if paths and checksum_of(bitmaps := _old_bitmaps(paths, side, background)) == checksum:
            note = (
                f"this run goes on with {root} as qdfast 0.1.0 read it; a new run would read it differently"
            )
            return FolderOfImages(bitmaps, [os.path.relpath(path, root) for path in paths], [note])
    return None


def _old_paths(root: Path) -> list[Path]:
    paths = []
    for folder, below, names in os.walk(root):
        below[:] = [name for name in below if not (name.startswith(".") or is_run_folder(Path(folder, name)))]
        paths += [Path(folder, name) for name in names if not name.startswith(".")]
    return [path for path in paths if path.suffix.lower() in _OLD_SUFFIXES and path.is_file()]


def _old_bitmaps(paths: list[Path], side: int, background: str | None) -> Array:
    silhouettes = [_old_silhouette(path, side) for path in paths]
    usual = {found for _, found, is_clear in silhouettes if is_clear and found}
    bitmaps = np.zeros((len(paths), side, side), np.bool_)
    for bitmap, (ink, found, is_clear) in zip(bitmaps, silhouettes, strict=True):
        wanted = background or (found if is_clear else min(usual))
        top, left = (side - ink.shape[0]) // 2, (side - ink.shape[1]) // 2
        shown = 1 - ink if found and found != wanted else ink
        bitmap[top : top + ink.shape[0], left : left + ink.shape[1]] = shown >= 0.5
    return bitmaps


def _old_silhouette(path: Path, side: int) -> tuple[Array, str | None, bool]:
    """The share of each pixel that differs from the border, the border's tone, and whether that is clear."""
    with Image.open(path) as opened:
        opened.draft(None, (2048, 2048))
        channels, is_cut_out = _old_channels(ImageOps.exif_transpose(opened))
    median = np.quantile(_border(channels), 0.5, axis=0, method="nearest")
    paper = np.zeros(1, np.float32) if is_cut_out else median
    contrast = np.abs(channels - paper).max(axis=2)
    if not contrast.max() > contrast.min():
        raise ValueError(f"{path} is blank")
    level = float(contrast.max() + contrast.min()) / 2
    for _ in range(8):
        above = contrast > level
        level = float(contrast.mean(where=above) + contrast.mean(where=~above)) / 2
    mask = contrast > level
    rows, columns = (max(1, round(length * (side / max(mask.shape)))) for length in mask.shape)
    ink = np.asarray(Image.fromarray(mask.astype(np.float32)).resize((columns, rows), Image.Resampling.BOX))
    if is_cut_out:
        return ink, None, True
    return ink, "light" if channels[mask].mean() < paper.mean() else "dark", bool(_border(mask).mean() <= 0.1)


def _old_channels(image: Image.Image) -> tuple[Array, bool]:
    if image.mode.startswith(("I", "F")):
        return np.asarray(image, np.float32)[..., None], False
    pixels = np.asarray(image.convert("RGBA"), np.float32)
    colours, opaque = pixels[..., :3], pixels[..., 3] >= pixels[..., 3].max() / 2
    if opaque.all():
        return colours, False
    box = np.ix_(opaque.any(axis=1), opaque.any(axis=0))
    if opaque[box].mean() > 0.95 and np.ptp(colours[opaque], axis=0).max() > 64:
        return np.where(opaque[..., None], colours, np.median(_border(colours[box]), axis=0)), False
    return pixels[..., 3:], True


def _border(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
