"""Writes images as numbered files."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast._base.files import PathLike, replacing

MAX_SIZE = 8192
DARK_ON_LIGHT = "qdfast: dark on light"
"""Marks our PNG files, so that shapes which reach their borders can be read back."""


def write_images(
    images: ArrayLike, folder: PathLike, *, size: int | None = None, format: Literal["png", "svg"] = "png"
) -> list[Path]:
    """Write each image as a numbered file, dark on light unless it is in colour, and return the paths.

    Args:
        images: Shape (n, height, width), or (n, height, width, 3) for colour.
        size: The pixels on a PNG file's longer side, up to 8,192. A black-and-white image is then drawn from
            its smooth outline. By default each pixel is written as it is.
        format: "svg" writes the smooth outlines of black-and-white images.
    """
    pixels, root = checks.images("images", images, colour=True), checks.path("folder", folder)
    if checks.choice("format", format, ("png", "svg")) == "svg":
        pixels = checks.bitmaps("images for SVG", pixels)
    return write_numbered(encoded(pixels, [format], size)[format], root, format)


def encoded(images: Array, formats: Sequence[str], size: int | None) -> dict[str, list[bytes]]:
    """The contents of each image's file in each format."""
    side = None if size is None else checks.integer("size", size, 1, MAX_SIZE)
    longer = max(images.shape[1:3])
    height, width = (max(1, round(length * (side or longer) / longer)) for length in images.shape[1:3])
    if images.dtype.kind != "b" or not (side or "svg" in formats):
        return {
            "png": [
                as_png(to_picture(image).resize((width, height), Image.Resampling.BICUBIC))
                for image in images
            ]
        }
    from qdfast.images.outlines import outlines_of

    outlines = list(outlines_of(images))
    return {
        name: [
            each.as_svg().encode() if name == "svg" else as_png(each.as_picture(height, width))
            for each in outlines
        ]
        for name in formats
    }


def numbered_paths(count: int, folder: Path, suffix: str) -> list[Path]:
    return [folder / f"{index:0{max(4, len(str(count)))}}.{suffix}" for index in range(count)]


def numbered_files(folder: Path, suffix: str) -> set[Path]:
    return {path for path in folder.glob(f"*.{suffix}") if path.stem.isdigit()}


def write_numbered(contents: list[bytes], folder: Path, suffix: str) -> list[Path]:
    paths = numbered_paths(len(contents), folder, suffix)
    if stale := numbered_files(folder, suffix) - set(paths):
        raise FileExistsError(f"{min(stale)} is from a larger set, and would be mixed with this one")
    for path, content in zip(paths, contents, strict=True):
        with replacing(path) as file:
            file.write(content)
    return paths


def to_picture(image: Array) -> Image.Image:
    if image.dtype.kind == "b":
        return Image.fromarray(~image)
    return Image.fromarray(np.rint(255 * (image if image.ndim == 3 else 1 - image)).astype(np.uint8))


def as_png(picture: Image.Image) -> bytes:
    buffer, notes = io.BytesIO(), PngInfo()
    if picture.mode != "RGB":
        notes.add_text("Comment", DARK_ON_LIGHT)
    picture.save(buffer, "PNG", pnginfo=notes)
    return buffer.getvalue()
