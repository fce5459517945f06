"""Folders of silhouettes, as people save them."""

import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps

from qdfast import checks
from qdfast.checks import Array
from qdfast.storage import PathLike, replacing

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pbm", ".pgm", ".ppm")


def read_images(folder: PathLike, *, size: int | tuple[int, int] = 64) -> NDArray[np.bool_]:
    """Read every image under a folder as a bitmap, in the order of their names.

    The background is whatever fills most of an image's border, or is transparent; the rest is the shape.
    Each image keeps its proportions, and is centred. Hidden files and files of other types are passed over.

    Args:
        folder: Holds PNG, JPEG, BMP, GIF, TIFF, WebP or Netpbm files, of any sizes and colours.
        size: The side of the bitmaps, or their (height, width).
    """
    sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    height, width = (checks.integer("size", side, 1, 1024) for side in sides)
    root = Path(folder)
    if not root.is_dir():
        raise NotADirectoryError(f"{root} is not a folder")
    paths = [
        path
        for path in root.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    ]
    if not paths:
        raise ValueError(f"{root} holds no image ({', '.join(SUFFIXES)})")
    checks.fits_memory("the bitmaps", len(paths) * height * width)
    paths.sort(key=lambda path: unicodedata.normalize("NFC", path.as_posix()))
    return np.stack([_read(path, height, width) for path in paths])


def write_images(images: ArrayLike, folder: PathLike) -> list[Path]:
    """Write each image as a numbered PNG file, dark on light, and return the paths."""
    pixels = checks.images("images", images)
    paths = [Path(folder, f"{index:0{max(4, len(str(len(pixels))))}}.png") for index in range(len(pixels))]
    for path, image in zip(paths, pixels, strict=True):
        with replacing(path) as file:
            to_picture(image).save(file, "PNG")
    return paths


def to_picture(image: Array) -> Image.Image:
    return Image.fromarray(~image if image.dtype.kind == "b" else np.rint(255 * (1 - image)).astype(np.uint8))


def _read(path: Path, height: int, width: int) -> NDArray[np.bool_]:
    try:
        with Image.open(path) as opened:
            channels = _channels(ImageOps.exif_transpose(opened))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from error
    contrast = np.abs(channels - np.median(_border(channels), axis=0)).max(axis=2)
    if not contrast.max() > contrast.min():
        raise ValueError(f"the image {path} is blank: it shows no shape against its background")
    shape = Image.fromarray((contrast > _split(contrast)).astype(np.float32))
    scale = min(width / shape.width, height / shape.height)
    columns, rows = (max(1, round(side * scale)) for side in shape.size)
    bitmap = np.zeros((height, width), np.bool_)
    top, left = (height - rows) // 2, (width - columns) // 2
    bitmap[top : top + rows, left : left + columns] = (
        np.asarray(shape.resize((columns, rows), Image.Resampling.BOX)) >= 0.5
    )
    return bitmap


def _channels(image: Image.Image) -> Array:
    """Shape (height, width, channels) in [0, 1]: the opacity of a cut-out, or else the colours."""
    if image.mode.startswith(("I", "F")):  # converting would clip these at 255
        levels = np.asarray(image, np.float32)[..., None]
        return levels / max(float(levels.max()), 1e-30)
    colours = np.asarray(image.convert("RGBA"), np.float32) / 255
    opacity = colours[..., 3:]
    if np.ptp(opacity) > opacity.max() / 2 and np.median(_border(opacity)) < opacity.max() / 2:
        return opacity
    # Any other transparent pixels hide arbitrary colours, and belong to the background.
    return np.where(
        opacity >= opacity.max() / 2, colours[..., :3], np.median(_border(colours[..., :3]), axis=0)
    )


def _border(channels: Array) -> Array:
    return np.concatenate([channels[0], channels[-1], channels[:, 0], channels[:, -1]])


def _split(contrast: Array) -> float:
    """Halfway between the background's and the shape's mean contrast, so that a stray pixel sets no scale."""
    level = float(contrast.mean())
    for _ in range(8):
        above = contrast > level
        level = float(contrast.mean(where=above) + contrast.mean(where=~above)) / 2
    return level
