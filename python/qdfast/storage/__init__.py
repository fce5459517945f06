"""The file format, and runs that go on from a file."""

from qdfast.storage.format import (
    CheckpointError,
    PathLike,
    State,
    Stored,
    difference,
    reading,
    replacing,
    write,
)
from qdfast.storage.migrations import FORMAT_VERSION

__all__ = [
    "FORMAT_VERSION",
    "CheckpointError",
    "PathLike",
    "State",
    "Stored",
    "difference",
    "reading",
    "replacing",
    "write",
]
