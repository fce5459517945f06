"""Folders of silhouettes, as people save them."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from qdfast._base import checks, users_code
from qdfast._base.checks import Array
from qdfast._base.files import PathLike, replacing
from qdfast.images.decoding import pictures
from qdfast.images.doubts import Doubts, PassedOver
from qdfast.images.finding import find_images

DEFAULT_SIDE = 64


class FolderOfImages(NamedTuple):
    bitmaps: NDArray[np.bool_]
    names: list[str]
    """The path of each bitmap's file within the folder, with its page if the file has several."""
    warnings: list[str]


def read_images(
    folder: PathLike,
    *,
    size: int | tuple[int, int] = DEFAULT_SIDE,
    background: Literal["light", "dark"] | None = None,
) -> NDArray[np.bool_]:
    """Read every image under a folder as a bitmap, in the order of their names.

    Each image keeps its proportions, and is centred. Frames, specks and scale bars are left out. A warning
    names each picture that could not be read or that could be read in two ways. Hidden files and the
    folders of qdfast's runs are passed over.

    Args:
        folder: Holds PNG, JPEG, TIFF, WebP, AVIF, SVG or other common image files, of any colours and of up
            to 300 megapixels. Each page of a TIFF file is an image.
        size: The side of the bitmaps, or their (height, width).
        background: Settles the images that do not show it themselves, such as tight crops. By default
            these follow the others.
    """
    read = read_folder(folder, size, background)
    for message in read.warnings:
        users_code.warn(message)
    return read.bitmaps


def read_folder(
    folder: PathLike, size: int | tuple[int, int], background: Literal["light", "dark"] | None
) -> FolderOfImages:
    # These need scipy, which those who only write images should not wait for.
    from qdfast.images.choosing import choose
    from qdfast.images.masks import is_bar
    from qdfast.images.readings import Reading, readings_of

    sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    height, width = (checks.integer("size", side, 1, 1024) for side in sides)
    checks.choice("background", background, (None, "light", "dark"))
    root, doubts = checks.path("folder", folder), Doubts()
    paths = find_images(root, doubts)
    checks.fits_memory("the images", 5 * len(paths) * height * width)
    images: dict[str, list[Reading]] = {}
    for path in paths:
        try:
            pages = [readings_of(picture, (height, width)) for picture in pictures(path, doubts)]
        except PassedOver as cause:
            doubts.add(path, f"passed over, since {cause}")
            continue
        for number, readings in enumerate(pages, 1):
            name = f"{path} (page {number})" if len(pages) > 1 else str(path)
            if number > 1 and readings[0].setting == "blank" and not is_bar(readings[0].bitmap):
                doubts.add(name, "passed over, since the page is blank")
            else:
                images[name] = readings
    if not images:
        raise ValueError("; ".join([f"{root} holds no image that can be read", *doubts.messages()]))
    bitmaps = np.zeros((len(images), height, width), np.bool_)
    for bitmap, reading in zip(bitmaps, choose(images, background, doubts), strict=True):
        rows, columns = reading.bitmap.shape
        top, left = (height - rows) // 2, (width - columns) // 2
        bitmap[top : top + rows, left : left + columns] = reading.bitmap
    names = [os.path.relpath(name, root) for name in images]
    return FolderOfImages(bitmaps, names, doubts.messages())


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
