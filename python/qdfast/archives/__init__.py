"""Archives: who competes with whom, and what is kept."""

from qdfast.archives.base import Archive, Stats
from qdfast.archives.cells import CellArchive
from qdfast.archives.custom import CustomArchive
from qdfast.archives.cvt import CVTArchive
from qdfast.archives.distances import DistanceArchive
from qdfast.archives.dominated import DNSArchive
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.grid import GridArchive
from qdfast.archives.pending import PendingArchive
from qdfast.archives.proximity import ProximityArchive
from qdfast.archives.sliding import SlidingBoundariesArchive
from qdfast.archives.voronoi import VoronoiArchive
from qdfast.storage import CheckpointError, State, difference

KINDS: dict[str, type[Archive]] = {
    cls.kind: cls
    for cls in (
        GridArchive,
        CVTArchive,
        VoronoiArchive,
        ProximityArchive,
        DNSArchive,
        SlidingBoundariesArchive,
        CustomArchive,
        PendingArchive,
    )
}


def refuse_other_archive(archive: Archive, kind: str, settings: State) -> None:
    """Check an archive that the user hands back against the one in a file."""
    if found := difference({"kind": kind, **settings}, {"kind": archive.kind, **archive.settings}):
        raise CheckpointError(f"holds another archive: {found}")


__all__ = [
    "KINDS",
    "Archive",
    "CVTArchive",
    "CellArchive",
    "CustomArchive",
    "DNSArchive",
    "DistanceArchive",
    "FieldSpecs",
    "GridArchive",
    "PendingArchive",
    "ProximityArchive",
    "SlidingBoundariesArchive",
    "Stats",
    "VoronoiArchive",
    "refuse_other_archive",
]
