"""Stands for a large array in a run's settings."""

import zlib

from qdfast._base.checks import Array


def checksum_of(array: Array) -> str:
    """Files keep this text, so it never changes."""
    return f"{'x'.join(map(str, array.shape))} with checksum {zlib.crc32(array.data):08x}"
