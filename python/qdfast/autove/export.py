"""Writes the elites' images as files, with a table that names them."""

from pathlib import Path
from typing import Any

from qdfast.archives import Archive
from qdfast.archives.base import flat_columns
from qdfast.autove.engine import Engine
from qdfast.storage.tables import rows_of, write_csv

DEFAULT_PNG_SIZE = 256
TABLE = "shapes.csv"
FOLDERS = {"png": "shapes", "svg": "outlines"}


def export_elites(engine: Engine, archive: Archive, folder: Path, size: int, *, replace: bool) -> Path:
    """With `replace`, numbered files from a larger set are deleted."""
    from qdfast.images.writing import encoded, write_numbered

    assert engine.form
    if not engine.form.is_image:
        raise TypeError(
            "only images can be exported, and these phenotypes are other arrays; save `phenotypes`"
        )
    images, table = archive.data("bitmap"), dict[str, Any]()
    formats = ("png", "svg") if engine.form.is_bitmap else ("png",)
    for suffix, contents in encoded(images, formats, size).items():
        paths = write_numbered(contents, folder / FOLDERS[suffix], suffix, replace=replace)
        table[suffix] = [path.relative_to(folder).as_posix() for path in paths]
    table["objective"] = archive.data("objective")
    if engine.family:
        rows, overlaps = engine.family.overlap.nearest(images)
        names = engine.example_names
        table |= {"nearest_example": [names[row] for row in rows] if names else rows, "overlap": overlaps}
    if not engine.is_latent:
        table |= flat_columns({"solution": archive.data("solution")})
    write_csv(folder / TABLE, rows_of(table))
    return folder / TABLE
