"""Folders of silhouettes, as people save them."""

import unicodedata
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast._base.files import PathLike, replacing

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pbm", ".pgm", ".ppm")
RUN_MARK = ".qdfast.lock"
"""A folder with this file holds qdfast's own output."""

_MOST_BORDER = 0.1
_LARGEST_WORKING_SIDE = 2048


class _Silhouette(NamedTuple):
    """An image at its final scale, before it is certain which side of it is the shape."""

    path: Path
    ink: Array
    """The share of each pixel that differs from the border."""
    background: str | None
    """Light or dark, or None for a cut-out."""
    is_clear: bool
    """Whether the border is nearly all of one kind."""


def read_images(
    folder: PathLike, *, size: int | tuple[int, int] = 64, background: Literal["light", "dark"] | None = None
) -> NDArray[np.bool_]:
    """Read every image under a folder as a bitmap, in the order of their names.

    Each image keeps its proportions, and is centred. Hidden files, files of other types and the folders of
    qdfast's runs are passed over.

    Args:
        folder: Holds PNG, JPEG, BMP, GIF, TIFF, WebP or Netpbm files, of any sizes and colours.
        size: The side of the bitmaps, or their (height, width).
        background: By default it is what is transparent, or else what fills an image's border. An image
            whose shape reaches the border follows the others.
    """
    sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    height, width = (checks.integer("size", side, 1, 1024) for side in sides)
    checks.choice("background", background, (None, "light", "dark"))
    paths = _find(checks.path("folder", folder))
    checks.fits_memory("the images", 5 * len(paths) * height * width)
    silhouettes = [_read(path, height, width) for path in paths]
    usual: set[str] = {each.background for each in silhouettes if each.is_clear and each.background}
    bitmaps = np.zeros((len(paths), height, width), np.bool_)
    for bitmap, (path, ink, found, is_clear) in zip(bitmaps, silhouettes, strict=True):
        if not (background or is_clear or len(usual) == 1):
            raise ValueError(
                f"the shape in {path} reaches its border; say if the background is light or dark"
            )
        wanted: str | None = background or (found if is_clear else min(usual))
        if found and found != wanted:
            ink = 1 - ink
        top, left = (height - ink.shape[0]) // 2, (width - ink.shape[1]) // 2
        bitmap[top : top + ink.shape[0], left : left + ink.shape[1]] = ink >= 0.5
        if ink.sum(where=ink >= 0.5) < 0.7 * ink.sum():
            raise ValueError(
                f"the shape in {path} is too thin for {height} x {width} pixels; fill its outline"
            )
    return bitmaps


def write_images(images: ArrayLike, folder: PathLike) -> list[Path]:
    """Write each image as a numbered PNG file, dark on light, and return the paths."""
    pixels, root = checks.images("images", images), checks.path("folder", folder)
    paths = [root / f"{index:0{max(4, len(str(len(pixels))))}}.png" for index in range(len(pixels))]
    if stale := sorted({path for path in root.glob("*.png") if path.stem.isdigit()} - set(paths)):
        raise FileExistsError(f"{stale[0]} is from a larger set, and would be mixed with this one")
    for path, image in zip(paths, pixels, strict=True):
        with replacing(path) as file:
            to_picture(image).save(file, "PNG")
    return paths


def to_picture(image: Array) -> Image.Image:
    return Image.fromarray(~image if image.dtype.kind == "b" else np.rint(255 * (1 - image)).astype(np.uint8))


def _find(root: Path) -> list[Path]:
    if not root.is_dir():
        raise NotADirectoryError(f"{root} is not a folder")
    runs = {mark.parent for mark in root.rglob(RUN_MARK)}
    paths = [
        path
        for path in root.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and runs.isdisjoint(path.parents)
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    ]
    if not paths:
        raise ValueError(f"{root} holds no image ({', '.join(SUFFIXES)})")
    return sorted(paths, key=lambda path: unicodedata.normalize("NFC", path.as_posix()))


def _read(path: Path, height: int, width: int) -> _Silhouette:
    try:
        with Image.open(path) as opened:
            opened.draft(None, (_LARGEST_WORKING_SIDE,) * 2)
            channels, is_cut_out = _channels(ImageOps.exif_transpose(opened))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from error
    paper = (
        np.zeros(1, np.float32)
        if is_cut_out
        else np.quantile(_border(channels), 0.5, axis=0, method="nearest")
    )
    contrast = np.abs(channels - paper).max(axis=2)
    if not contrast.max() > contrast.min():
        raise ValueError(f"the image {path} is blank: it shows no shape against its background")
    mask = contrast > _split(contrast)
    scale = min(width / mask.shape[1], height / mask.shape[0])
    rows, columns = (max(1, round(side * scale)) for side in mask.shape)
    ink = np.asarray(Image.fromarray(mask.astype(np.float32)).resize((columns, rows), Image.Resampling.BOX))
    if is_cut_out:
        return _Silhouette(path, ink, None, True)
    background = "light" if channels[mask].mean() < paper.mean() else "dark"
    return _Silhouette(path, ink, background, bool(_border(mask).mean() <= _MOST_BORDER))


def _channels(image: Image.Image) -> tuple[Array, bool]:
    """Shape (height, width, channels): the opacity if this is a cut-out, and else the colours."""
    if image.mode.startswith(("I", "F")):  # converting would clip these at 255
        return np.asarray(image, np.float32)[..., None], False
    pixels = np.asarray(image.convert("RGBA"), np.float32)
    colours, opaque = pixels[..., :3], pixels[..., 3] >= pixels[..., 3].max() / 2
    if opaque.all():
        return colours, False
    # A drawing in an opaque rectangle, as in a screenshot, has its transparent margin for more background.
    box = np.ix_(opaque.any(axis=1), opaque.any(axis=0))
    if opaque[box].mean() > 0.95 and np.ptp(colours[opaque], axis=0).max() > 64:
        return np.where(opaque[..., None], colours, np.median(_border(colours[box]), axis=0)), False
    return pixels[..., 3:], True


def _border(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _split(contrast: Array) -> float:
    """Halfway between the background's and the shape's mean contrast.

    Of the levels that satisfy this, the search finds the highest, which uneven lighting does not reach.
    """
    level = float(contrast.max() + contrast.min()) / 2
    for _ in range(8):
        above = contrast > level
        level = float(contrast.mean(where=above) + contrast.mean(where=~above)) / 2
    return level
