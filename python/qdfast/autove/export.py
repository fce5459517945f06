"""Writes the elites' images as files, with a table that names them."""

import re
from pathlib import Path
from typing import Any

from qdfast.archives import Archive
from qdfast.archives.columns import flat_columns
from qdfast.autove.engine import Engine
from qdfast.storage.tables import rows_of, write_csv

DEFAULT_PNG_SIZE = 256
TABLE = "shapes.csv"
FOLDERS = {"png": "shapes", "svg": "outlines"}


def export_elites(engine: Engine, archive: Archive, folder: Path, size: int) -> Path:
    from qdfast.images.writing import encoded, numbered_paths, write_numbered

    assert engine.form
    if not engine.form.is_image:
        raise TypeError(
            "only images can be exported, and these phenotypes are other arrays; save `phenotypes`"
        )
    images, earlier = archive.data("bitmap"), _earlier_export(folder)
    files = encoded(images, ("png", "svg") if engine.form.is_bitmap else ("png",), size)
    table: dict[str, Any] = {
        suffix: [path.as_posix() for path in numbered_paths(len(images), Path(FOLDERS[suffix]), suffix)]
        for suffix in files
    }
    table["objective"] = archive.data("objective")
    if engine.family:
        rows, overlaps = engine.family.overlap.nearest(images)
        names = engine.example_names
        table |= {"nearest_example": [names[row] for row in rows] if names else rows, "overlap": overlaps}
    if not engine.is_latent:
        table |= flat_columns({"solution": archive.data("solution")})
    for path in earlier:
        path.unlink()
    write_csv(folder / TABLE, rows_of(table))  # first, so that it names whatever an interrupt leaves
    for suffix, contents in files.items():
        write_numbered(contents, folder / FOLDERS[suffix], suffix)
    return folder / TABLE


def _earlier_export(folder: Path) -> set[Path]:
    """The files that an earlier table names. Any other in the way may be the user's own, and is refused."""
    from qdfast.images.writing import numbered_files

    text = (folder / TABLE).read_text("utf-8-sig", "replace") if (folder / TABLE).exists() else None
    named = {folder / name for name in re.findall(r"\w+/\d+\.\w+", text or "")}
    present = set[Path]().union(*(numbered_files(folder / name, suffix) for suffix, name in FOLDERS.items()))
    foreign = present - named if text is None or text.startswith("png") else {folder / TABLE}
    if foreign:
        raise FileExistsError(f"{min(foreign)} is not from an export, and is in the way of this one")
    return present
