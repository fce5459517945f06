"""The file format, and runs that go on from a file."""

from qdfast._base.files import PathLike
from qdfast.storage.format import CheckpointError, State, Stored, difference, reading, write
from qdfast.storage.migrations import FORMAT_VERSION

__all__ = [
    "FORMAT_VERSION",
    "CheckpointError",
    "PathLike",
    "State",
    "Stored",
    "difference",
    "reading",
    "write",
]
