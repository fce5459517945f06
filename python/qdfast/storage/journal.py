"""A file of small records that follow a checkpoint. It only grows, so a kill can only cut the last one."""

import json
import math
import shutil
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from qdfast._base.checks import Array
from qdfast._base.files import beside
from qdfast.storage.format import State, checksum

Record = tuple[State, dict[str, Array]]
"""Plain values, and arrays."""

_FRAME = struct.Struct("<QI")
"""The length and the checksum of a record."""


class Journal:
    """Its first record names the saved state that the others follow."""

    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint, self._path = checkpoint, beside(checkpoint, "journal")
        self._file: IO[bytes] | None = None
        self._follows: tuple[int, int] | None = None

    def read(self) -> list[Record]:
        """The whole records, if they follow the state that the checkpoint now holds."""
        records = list(_decode(self._path.read_bytes())) if self._path.is_file() else []
        return records[1:] if records and records[0][0] == self._heading() else []

    def append(self, values: State, arrays: Mapping[str, Array]) -> None:
        if self._file is None:
            self._follows, self._file = self._version(), self._path.open("wb")
            with suppress(OSError):  # as private as the checkpoint, where the disk has modes
                shutil.copymode(self._checkpoint, self._path)
            self._file.write(_encode(self._heading(), {}))
        self._file.write(_encode(values, arrays))
        self._file.flush()  # a kill cannot lose it now; the next save makes it safe from a power cut too

    def is_outdated(self) -> bool:
        """Whether the checkpoint has been replaced since this journal was begun."""
        return self._file is not None and self._follows != self._version()

    def close(self) -> None:
        file, self._file = self._file, None
        with suppress(OSError):  # the append that failed has reported it
            if file:
                file.close()

    def discard(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)

    def _version(self) -> tuple[int, int] | None:
        with suppress(OSError):
            return (found := self._checkpoint.stat()).st_ino, found.st_mtime_ns
        return None

    def _heading(self) -> State:
        return {"follows": checksum(self._checkpoint)}


def _encode(values: State, arrays: Mapping[str, Array]) -> bytes:
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    body = b"".join(
        [json.dumps([values, layout]).encode(), b"\n", *(each.tobytes() for each in arrays.values())]
    )
    return _FRAME.pack(len(body), zlib.crc32(body)) + body


def _decode(data: bytes) -> Iterator[Record]:
    start = 0
    while start + _FRAME.size <= len(data):
        length, crc = _FRAME.unpack_from(data, start)
        body = data[start + _FRAME.size : start + _FRAME.size + length]
        if not body or len(body) != length or zlib.crc32(body) != crc:
            return
        start += _FRAME.size + length
        offset = body.index(b"\n") + 1
        (values, layout), arrays = json.loads(body[:offset]), {}
        for name, dtype, shape in layout:
            arrays[name] = np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape).copy()
            offset += arrays[name].nbytes
        yield values, arrays
