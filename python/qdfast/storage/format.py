"""The one file format: an uncompressed `.npz` with a versioned JSON header, and no pickle.

A *state* is a tree of dicts and lists whose leaves are JSON scalars, arrays, or functions that return an
array. Those functions are called one at a time, so that a large object is streamed instead of copied, and
come back as functions when the file is read.
"""

import errno
import json
import math
import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array
from qdfast._base.files import PathLike, replacing
from qdfast.storage.migrations import FORMAT_VERSION, upgrade

State = dict[str, Any]


class CheckpointError(ValueError):
    """A file that is damaged, is not qdfast's, or belongs to another run."""


class Stored(ABC):
    """An object that can be saved, pickled and copied through its state."""

    kind: ClassVar[str]
    """Names the class in files, so it never changes."""

    @abstractmethod
    def get_state(self) -> State:
        """Everything that the object is rebuilt from, as plain values and arrays."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self:
        """The inverse of `get_state`."""

    def save(self, path: PathLike) -> None:
        """Write a file for `qdfast.load`. An earlier file there survives if this fails."""
        write(path, self.kind, self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        state = _map_leaves(
            self.get_state(), lambda leaf: partial(np.asarray, leaf()) if callable(leaf) else leaf
        )
        return type(self).from_state, (state,)


def write(path: PathLike, kind: str, state: State) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as members:

        def put(name: str, array: Array) -> str:
            with members.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            return name

        def refer(leaf: Any) -> Any:
            name = str(len(members.filelist))
            if callable(leaf):
                return {"$stream": put(name, leaf())}
            if isinstance(leaf, np.ndarray):
                return {"$array": put(name, leaf)}
            return leaf.item() if isinstance(leaf, np.generic) else leaf

        header = {
            "format": "qdfast",
            "version": FORMAT_VERSION,
            "kind": kind,
            "state": _map_leaves(state, refer),
        }
        put("header", np.frombuffer(json.dumps(header).encode(), np.uint8))


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[str, State]]:
    """Give a file's kind and state.

    What goes wrong while they are used is blamed on the file, unless it is the machine's or the user's.
    """
    with checks.path("path", path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as members:
                yield _parse(members, os.fstat(file.fileno()).st_size)
        except CheckpointError as error:
            raise CheckpointError(f"{path}: {error}") from None
        except Exception as error:
            # A damaged offset makes zipfile seek to where it cannot.
            is_unreadable = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
            if is_unreadable or isinstance(error, MemoryError) or users_code.has_raised(error):
                raise
            cause = f"{type(error).__name__}: {error}"
            raise CheckpointError(f"{path}: damaged, or not a qdfast file ({cause})") from error


def checksum(path: PathLike) -> int:
    """Tells one saved state from another, without reading more than the file's table of contents."""
    with zipfile.ZipFile(path) as members:
        return zlib.crc32(np.array([member.CRC for member in members.filelist], "<u4").data)


def difference(saved: Any, given: Any, name: str = "settings") -> str | None:
    """Describe the first place where two trees of settings differ."""
    if isinstance(saved, dict) and isinstance(given, dict):
        prefix = f"{name}." if name.endswith("]") else ""
        pairs = [(saved.get(key), given.get(key), prefix + key) for key in saved | given]
    elif isinstance(saved, list | tuple) and isinstance(given, list | tuple) and len(saved) == len(given):
        items = enumerate(zip(saved, given, strict=True))
        pairs = [(*pair, f"{name}[{_label(pair[0], index)!r}]") for index, pair in items]
    elif isinstance(saved, list | tuple) and isinstance(given, list | tuple):
        return f"{name} has {len(saved)} entries there and {len(given)} here"
    elif isinstance(saved, np.ndarray) or isinstance(given, np.ndarray):
        return None if np.array_equal(saved, given) else f"{name} differs"
    else:
        return None if saved == given else f"{name} is {saved!r} there and {given!r} here"
    return next(filter(None, (difference(*pair) for pair in pairs)), None)


def _label(item: Any, index: int) -> str | int:
    return (item.get("variable") if isinstance(item, dict) else None) or index


def _map_leaves(tree: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: _map_leaves(value, change) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [_map_leaves(value, change) for value in tree]
    return change(tree)


def _parse(members: zipfile.ZipFile, file_size: int) -> tuple[str, State]:
    def resolve(node: State) -> Any:
        if "$stream" in node:
            return partial(_read_array, members, node["$stream"], file_size)
        return _read_array(members, node["$array"], file_size) if "$array" in node else node

    if "header.npy" not in members.namelist():
        raise CheckpointError("not a qdfast file (it has no header)")
    text = _read_array(members, "header", file_size).tobytes()
    header = json.loads(text)
    if header["format"] != "qdfast":
        raise CheckpointError("not a qdfast file")
    if header["version"] > FORMAT_VERSION:
        raise CheckpointError(
            f"format version {header['version']} is newer than this qdfast reads; upgrade it"
        )
    state = json.loads(text, object_hook=resolve)["state"]
    return header["kind"], upgrade(checks.integer("version", header["version"]), header["kind"], state)


def _read_array(members: zipfile.ZipFile, name: str, file_size: int) -> Array:
    info = members.getinfo(f"{name}.npy")
    with members.open(info) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # An exact fit also makes the read reach the member's end, where zipfile checks its CRC.
        claimed = member.tell() + math.prod(shape) * dtype.itemsize
        if claimed != info.file_size or claimed > file_size:
            raise CheckpointError(
                f"damaged: array {name} claims {claimed:,} bytes, past the limit of its size"
            )
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
