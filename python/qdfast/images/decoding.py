"""Turns an image file into upright pixels of a workable size."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from qdfast._base.checks import Array
from qdfast._base.threads import settings_lock
from qdfast.images.doubts import Doubts, PassedOver
from qdfast.images.svg import svg_as_png
from qdfast.images.writing import DARK_ON_LIGHT

_FORMATS = {
    "PNG": ".png .apng",
    "JPEG": ".jpg .jpeg .jpe .jfif .jif .pjpeg .pjp .mpo",
    "GIF": ".gif",
    "TIFF": ".tif .tiff",
    "WEBP": ".webp",
    "AVIF": ".avif",
    "HEIF": ".heic .heif .hif",
    "JPEG2000": ".jp2 .j2k .jpf .jpx",
    "BMP": ".bmp",
    "PPM": ".pbm .pgm .ppm .pnm .pfm",
    "PSD": ".psd",
    "QOI": ".qoi",
    "DDS": ".dds",
    "DIB": ".dib",
    "ICNS": ".icns",
    "ICO": ".ico",
    "PCX": ".pcx",
    "SGI": ".sgi",
    "XBM": ".xbm",
    "TGA": ".tga",
}
"""Pillow's name for each format. It is given no others, since it would run Ghostscript for some."""
_SVG = (".svg", ".svgz")
SUFFIXES = (*" ".join(_FORMATS.values()).split(), *_SVG)

MOST_PIXELS = 300_000_000
_WORKING_SIDE = 2048
_BAND_PIXELS = 2**21
_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101
_PILLOWS_SETTINGS = settings_lock()


class Picture(NamedTuple):
    colours: Array
    """Shape (1 or 3, height, width), from 0 to 255."""
    opacity: Array | None
    """Shape (height, width), from 0 to 255."""
    is_ours: bool = False
    """Whether qdfast wrote it, and so dark on light."""


def pictures(path: Path, doubts: Doubts) -> Iterator[Picture]:
    """Each page of a TIFF file, or the one picture of any other."""
    suffix = path.suffix.lower()
    if suffix in _FORMATS["HEIF"].split():
        if not find_spec("pillow_heif"):
            raise PassedOver("HEIC needs a decoder that qdfast does not ship; run pip install pillow-heif")
        import_module("pillow_heif").register_heif_opener()
    with _decoding(path):
        if not path.is_file():
            raise ValueError("it is not a regular file")
        # Given a path, Pillow 11 maps a rotated TIFF into memory with its sides swapped.
        file = io.BytesIO(svg_as_png(path)) if suffix in _SVG else path.open("rb")
    with file:
        with _decoding(path):
            Image.init()
            image = Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
            frames = getattr(image, "n_frames", 1)
        if frames > 1 and image.format not in ("TIFF", "MPO", "PSD"):
            doubts.add(path, "only the first frame was read; save the others as files of their own")
        for page in range(frames if image.format == "TIFF" else 1):
            with _decoding(path):
                if page:
                    image.seek(page)
                    if image.getexif().get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                        continue
                picture = _picture(image)
            yield picture


def looks_like_an_image(path: Path) -> bool:
    try:
        with _decoding(path), Image.open(path, formats=["PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP"]):
            return True
    except ValueError:
        return False


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    """Put our size limit in the place of Pillow's, which is global, and name the file in any error."""
    with _PILLOWS_SETTINGS, warnings.catch_warnings(action="ignore"):
        # Pillow refuses at twice its limit. Its warnings are about that limit, or about metadata.
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2
        try:
            yield
        except PassedOver, MemoryError:
            raise
        except Image.DecompressionBombError:
            raise ValueError(
                f"the image {path} has over {MOST_PIXELS // 10**6} megapixels; save it smaller"
            ) from None
        except UnidentifiedImageError:
            raise ValueError(f"cannot read the image {path}: it is damaged, or of an unknown type") from None
        except Exception as error:  # decoders raise many types on a damaged file
            raise ValueError(f"cannot read the image {path}: {error}") from error
        finally:
            Image.MAX_IMAGE_PIXELS = before


def _picture(image: Image.Image) -> Picture:
    if (factor := math.ceil(max(image.size) / _WORKING_SIDE)) > 1:
        image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
    key = _transparent_colour(image)
    image.load()
    factor = math.ceil(max(image.size) / _WORKING_SIDE)
    # Band by band, since a converted copy of a large image would take gigabytes.
    rows = factor * max(1, _BAND_PIXELS // (factor * image.width))
    bands = (
        image.crop((0, top, image.width, min(image.height, top + rows)))
        for top in range(0, image.height, rows)
    )
    planes = np.concatenate([_planes(band, factor, key) for band in bands], axis=1, dtype=np.float32)
    planes = _upright(planes, image)
    colours, opacity = (planes[:-1], planes[-1]) if len(planes) % 2 == 0 else (planes, None)
    if image.mode.startswith(("I", "F")):
        colours = _as_eight_bits(colours)
    is_grey = len(colours) == 3 and (colours[1:] == colours[0]).all()
    return Picture(colours[:1] if is_grey else colours, opacity, image.info.get("Comment") == DARK_ON_LIGHT)


def _transparent_colour(image: Image.Image) -> object:
    """Pillow keeps the upper byte of 16-bit colours, but all 16 bits of the one that is transparent."""
    key = image.info.get("transparency")
    if isinstance(key, tuple) and any(tile[3] == "RGB;16B" for tile in getattr(image, "tile", ())):
        return tuple(value >> 8 for value in key)
    return key


def _planes(band: Image.Image, factor: int, key: object) -> Array:
    """Shape (channels, height, width). An even number of channels ends with the opacity."""
    if band.mode.startswith(("I", "F")):  # converting would clip these at 255
        levels = np.asarray(band, np.float32)
        planes = [levels] if key is None else [levels, np.float32(255) * (levels != key)]
        return np.array([Image.fromarray(plane).reduce(factor) for plane in planes])
    if key is not None:
        band.info["transparency"] = key
    mode = "RGBA" if band.has_transparency_data else "L" if band.mode in ("1", "L") else "RGB"
    return np.array([plane.reduce(factor) for plane in band.convert(mode).split()])


def _as_eight_bits(levels: Array) -> Array:
    known = np.isfinite(levels)
    lowest, highest = levels.min(where=known, initial=0), levels.max(where=known, initial=0)
    return np.asarray((np.where(known, levels, lowest) - lowest) / ((highest - lowest) or 1) * 255)


def _upright(planes: Array, image: Image.Image) -> Array:
    """Pillow's `exif_transpose` also writes the tags again, which fails on any that is mistyped."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # damaged metadata says nothing about the pixels
        orientation = None
    if orientation in (5, 6, 7, 8):
        planes = planes.swapaxes(1, 2)
    down, across = -1 if orientation in (3, 4, 7, 8) else 1, -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(planes[:, ::down, ::across])
