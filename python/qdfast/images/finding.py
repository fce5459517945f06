"""Finds the image files under a folder."""

import json
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from qdfast.images.decoding import SUFFIXES, looks_like_an_image
from qdfast.images.doubts import Doubts

RUN_MARK = ".qdfast-run"
"""A folder with this file holds qdfast's own output."""
RUN_LOCK = ".qdfast.lock"
RUN_SETTINGS = "settings.json"

_DOCUMENTS = (".ai", ".cdr", ".dwg", ".dxf", ".emf", ".eps", ".kra", ".pdf", ".ps", ".wmf", ".xcf")
_CAMERA_FILES = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".raw", ".rw2", ".srw")
_RARE_IMAGES = (".dcm", ".exr", ".fits", ".hdr", ".jxl", ".jxr", ".pam", ".xpm")


def find_images(root: Path, doubts: Doubts) -> list[Path]:
    """The files to read, in the order of their names. Pictures that are left out are added to `doubts`."""
    if not root.is_dir():
        raise NotADirectoryError(f"{root} is not a folder")
    paths = []
    for path in _files(root, [root.resolve()]):
        suffix = path.suffix.lower()
        if suffix in SUFFIXES:
            paths.append(path)
        elif suffix in _DOCUMENTS + _CAMERA_FILES + _RARE_IMAGES:
            doubts.add(path, "passed over, since qdfast cannot read this type; save it as PNG")
        elif not path.exists():
            doubts.add(path, "passed over, since the link leads nowhere")
        elif path.is_file() and looks_like_an_image(path):
            doubts.add(path, "passed over, since it is not named as an image; give it a suffix such as .png")
    return sorted(paths, key=name_order)


def name_order(path: Path) -> str:
    return unicodedata.normalize("NFC", path.as_posix())


def _files(folder: Path, trees: list[Path]) -> Iterator[Path]:
    """Every visible file, once. `trees` gathers the real folders that the walk has taken on."""
    if is_run_folder(folder):
        return
    for path in sorted(folder.iterdir(), key=name_order):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            yield path
        elif (real := path.resolve()) == folder.resolve() / path.name:
            if real not in trees:
                yield from _files(path, trees)
        elif not (
            any(_is_walked(real, tree) for tree in trees)
            or trees[0].is_relative_to(real)  # a link upwards would take in the folder's neighbours
            or folder.resolve().is_relative_to(real)
        ):
            trees.append(real)
            yield from _files(path, trees)


def _is_walked(folder: Path, tree: Path) -> bool:
    if not folder.is_relative_to(tree):
        return False
    between = [each for each in (folder, *folder.parents) if each != tree and each.is_relative_to(tree)]
    return not any(each.name.startswith(".") or is_run_folder(each) for each in between)


def is_run_folder(folder: Path) -> bool:
    """Version 0.1.0 wrote no mark, and its lock file stays behind only on some systems."""
    if (folder / RUN_MARK).exists() or (folder / RUN_LOCK).exists():
        return True
    try:
        settings = json.loads((folder / RUN_SETTINGS).read_bytes())
        return isinstance(settings["format"], int) and settings["command"] in ("autove", "meta", "study")
    except OSError, ValueError, LookupError, TypeError:
        return False
