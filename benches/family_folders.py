"""Folders of example shapes, made from the fonts and icons in Debian's packages.

apt-get install bootstrap-icons fonts-adf-{accanthis,baskervald,gillius,ikarius,libris,romande,tribun} \\
    fonts-{adf-verana,cabin,cantarell,comfortaa,comic-neue,crosextra-caladea,dejavu-core,dosis,ebgaramond} \\
    fonts-{freefont-ttf,go,jura,karla,lato,liberation,linuxlibertine,open-sans,quicksand,roboto-slab} \\
    fonts-{urw-base35,vollkorn}
"""

import shutil
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

_CANVAS, _TYPE_SIZE = 256, 250
_IN_NO_FONT = "\uffff"
_NOT_LETTERS = (
    "D050000L",
    "Symbol",
    "Initials",
    "LinLibertine_I",
    "LinBiolinum_K",
    "Emoji",
    "materialdesign",
)


def write_family(name: str, share: Path, folder: Path) -> None:
    """One character stands for that character in every font, and a word for the icons that begin with it."""
    folder.mkdir(parents=True, exist_ok=True)
    if len(name) > 1:
        for icon in (share / "bootstrap-icons/svg").glob(f"{name}*.svg"):
            shutil.copy(icon, folder)
        return
    for path in (share / "fonts").rglob("*.[ot]tf"):
        if any(word in path.name for word in _NOT_LETTERS):
            continue
        font = ImageFont.truetype(path, _TYPE_SIZE)
        if any(drawn := bytes(font.getmask(name))) and drawn != bytes(font.getmask(_IN_NO_FONT)):
            _centred(name, font).save(folder / f"{path.stem}.png")


def _centred(character: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    mask, (left, top) = font.getmask2(character, mode="L")
    ink_left, ink_top, ink_right, ink_bottom = mask.getbbox()
    corner = (_CANVAS - ink_left - ink_right) / 2 - left, (_CANVAS - ink_top - ink_bottom) / 2 - top
    picture = Image.new("L", (_CANVAS, _CANVAS), 255)
    ImageDraw.Draw(picture).text(corner, character, font=font, fill=0)
    return picture
