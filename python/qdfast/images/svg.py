"""Draws an SVG file from nothing but that file."""

import gzip
import re
from pathlib import Path
from xml.etree import ElementTree

import resvg_py

from qdfast.images.doubts import PassedOver

_SIDE = 1024
_PIXELS_PER_INCH = 96
_EMBEDDED = re.compile(r"data:image/(png|jpe?g|gif|webp);base64,")
_LINKS_WITHIN = {"image": _EMBEDDED, "feImage": _EMBEDDED, "use": re.compile("#")}
"""resvg would open a file for the first two, and leave out what the third refers to. It opens no URL."""


def svg_as_png(path: Path) -> bytes:
    source = path.read_bytes()
    drawing = ElementTree.fromstring(gzip.decompress(source) if source.startswith(b"\x1f\x8b") else source)
    for element in drawing.iter():
        tag = element.tag.rpartition("}")[2]
        links = [value for name, value in element.attrib.items() if name.endswith("href")]
        if tag in _LINKS_WITHIN and not all(map(_LINKS_WITHIN[tag].match, links)):
            raise PassedOver("it links to another file, which is never opened; embed that, or save it as PNG")
        if tag == "text" and "".join(element.itertext()).strip():
            raise PassedOver("its text depends on the machine's fonts; convert the text to paths")
    # The renderer gets the tree that was checked, since its own parser might see more in the file.
    checked = ElementTree.tostring(drawing, "unicode")
    return resvg_py.svg_to_bytes(
        checked, width=_SIDE, height=_SIDE, dpi=_PIXELS_PER_INCH, skip_system_fonts=True
    )
