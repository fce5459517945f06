"""Shows every bitmap above the name of its file."""

import math
import textwrap
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from qdfast._base.checks import Array
from qdfast._base.files import replacing
from qdfast.images.writing import to_picture

MOST_ON_A_SHEET = 2500
"""Many viewers cannot open a larger picture."""
_SIDE, _GAP = 128, 8
_FONT_SIZE, _LINE_HEIGHT, _LETTERS, _LINES = 11, 13, 18, 3
_GREY = "#e1e1e1"


def write_contact_sheets(path: Path, bitmaps: Array, names: Sequence[str]) -> None:
    """Write `path`, and for a very large set go on in files with -2, -3 and so on after its stem."""
    for number, start in enumerate(range(0, len(names), MOST_ON_A_SHEET), 1):
        rows = slice(start, start + MOST_ON_A_SHEET)
        with replacing(path.with_stem(f"{path.stem}-{number}") if start else path) as file:
            _sheet(bitmaps[rows], names[rows]).save(file, "PNG")


def _sheet(bitmaps: Array, names: Sequence[str]) -> Image.Image:
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), _FONT_SIZE)
    labels = [_lines(name) for name in names]
    width, height = _SIDE + _GAP, _SIDE + _GAP + _LINE_HEIGHT * max(map(len, labels))
    columns = math.ceil(math.sqrt(len(names)))
    size = columns * width + _GAP, math.ceil(len(names) / columns) * height + _GAP
    sheet = Image.new("RGB" if bitmaps.ndim == 4 else "L", size, _GREY)
    pen = ImageDraw.Draw(sheet)
    for index, (bitmap, label) in enumerate(zip(bitmaps, labels, strict=True)):
        left, top = _GAP + index % columns * width, _GAP + index // columns * height
        tile = to_picture(bitmap).convert(sheet.mode).resize((_SIDE, _SIDE), Image.Resampling.BOX)
        sheet.paste(tile, (left, top))
        for row, line in enumerate(label):
            pen.text((left, top + _SIDE + row * _LINE_HEIGHT), line, 0, font)
    return sheet


def _lines(name: str) -> list[str]:
    """A long name keeps its end, which tells files apart. Bytes that are no text become question marks."""
    text, most = unicodedata.normalize("NFC", name.encode(errors="replace").decode()), _LETTERS * _LINES
    return textwrap.wrap(text if len(text) <= most else "…" + text[1 - most :], _LETTERS)
