"""Fits pictures of any proportions to the size of a set."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from qdfast._base.checks import Array
from qdfast.images.decoding import Picture


def centred(image: Array, size: tuple[int, int], margin: ArrayLike) -> Array:
    """`image` in the middle of a larger one, which is `margin` elsewhere."""
    whole = np.full((*size, *image.shape[2:]), margin, image.dtype)
    top, left = (size[0] - image.shape[0]) // 2, (size[1] - image.shape[1]) // 2
    whole[top : top + image.shape[0], left : left + image.shape[1]] = image
    return whole


def in_colour(picture: Picture, size: tuple[int, int], background: Literal["light", "dark"] | None) -> Array:
    """Shape (height, width, 3), from 0 to 1. A margin takes the usual colour of the picture's own edge."""
    planes = picture.colours / 255
    if picture.opacity is not None:
        behind = float(background != "dark")
        planes = behind + (planes - behind) * (picture.opacity / 255)
    factor = min(np.divide(size, planes.shape[1:]))
    rows, columns = (max(1, round(length * factor)) for length in planes.shape[1:])
    resized = [Image.fromarray(plane).resize((columns, rows), Image.Resampling.HAMMING) for plane in planes]
    image = np.broadcast_to(np.moveaxis(np.array(resized), 0, 2).clip(0, 1), (rows, columns, 3))
    edge = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return centred(image, size, np.median(edge, axis=0))
