"""Folders of images, as people save them."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array
from qdfast._base.files import PathLike
from qdfast.images.decoding import Picture, pictures
from qdfast.images.doubts import Doubts, PassedOver
from qdfast.images.finding import find_images
from qdfast.images.fitting import centred, in_colour

DEFAULT_SIDE = 64


class FolderOfImages(NamedTuple):
    bitmaps: Array
    names: list[str]
    """The path of each bitmap's file within the folder, with its page if the file has several."""
    warnings: list[str]


def read_images(
    folder: PathLike,
    *,
    size: int | tuple[int, int] = DEFAULT_SIDE,
    background: Literal["light", "dark"] | None = None,
    colour: bool = False,
) -> Array:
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
        colour: Keep each whole picture, with a last axis for red, green and blue from 0 to 1. What is
            transparent becomes white, or black if `background` is "dark".
    """
    read = read_folder(folder, size, background, colour)
    for message in read.warnings:
        users_code.warn(message)
    return read.bitmaps


def read_folder(
    folder: PathLike,
    size: int | tuple[int, int],
    background: Literal["light", "dark"] | None,
    colour: bool = False,
) -> FolderOfImages:
    sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    height, width = (checks.integer("size", side, 1, 1024) for side in sides)
    checks.choice("background", background, (None, "light", "dark"))
    root, doubts = checks.path("folder", folder), Doubts()
    paths = find_images(root, doubts)
    checks.fits_memory(
        "the images", (24 if checks.instance("colour", colour, bool) else 5) * len(paths) * height * width
    )
    if colour:
        pages = _pages(paths, lambda picture: in_colour(picture, (height, width), background), doubts)
        images = {name: image for name, _, image in pages}
    else:
        images = _silhouettes(paths, (height, width), background, doubts)
    if not images:
        raise ValueError("; ".join([f"{root} holds no image that can be read", *doubts.messages()]))
    names = [os.path.relpath(name, root) for name in images]
    return FolderOfImages(np.array(list(images.values())), names, doubts.messages())


def _pages[Page](
    paths: list[Path], read: Callable[[Picture], Page], doubts: Doubts
) -> Iterator[tuple[str, int, Page]]:
    """What `read` makes of each picture, with its name and its number within its file."""
    for path in paths:
        try:
            pages = [read(picture) for picture in pictures(path, doubts)]
        except PassedOver as cause:
            doubts.add(path, f"passed over, since {cause}")
            continue
        for number, page in enumerate(pages, 1):
            yield f"{path} (page {number})" if len(pages) > 1 else str(path), number, page


def _silhouettes(
    paths: list[Path], size: tuple[int, int], background: Literal["light", "dark"] | None, doubts: Doubts
) -> dict[str, Array]:
    # These need scipy, which those who read no silhouettes should not wait for.
    from qdfast.images.choosing import choose
    from qdfast.images.masks import is_bar
    from qdfast.images.readings import readings_of

    images, are_ours = {}, True
    pages = _pages(paths, lambda picture: (readings_of(picture, size), picture.is_ours), doubts)
    for name, number, (readings, is_ours) in pages:
        are_ours &= is_ours
        if number > 1 and readings[0].setting == "blank" and not is_bar(readings[0].bitmap):
            doubts.add(name, "passed over, since the page is blank")
        else:
            images[name] = readings
    chosen = choose(images, background, doubts, are_ours=are_ours) if images else []
    return {name: centred(reading.bitmap, size, False) for name, reading in zip(images, chosen, strict=True)}
