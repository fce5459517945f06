"""Archives: who competes with whom, and what is kept."""

from qdfast.archives.base import Archive, Stats
from qdfast.archives.cells import CellArchive, CVTArchive, GridArchive
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.voronoi import VoronoiArchive

KINDS: dict[str, type[Archive]] = {cls.kind: cls for cls in (GridArchive, CVTArchive, VoronoiArchive)}

__all__ = [
    "KINDS",
    "Archive",
    "CVTArchive",
    "CellArchive",
    "FieldSpecs",
    "GridArchive",
    "Stats",
    "VoronoiArchive",
]
