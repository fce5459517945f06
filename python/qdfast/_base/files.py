"""Writes a file whole or not at all, and keeps a second run away from it."""

import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from qdfast._base import checks

PathLike = str | os.PathLike[str]

_RENAME_PAUSES = (0.02, 0.1, 0.3, 0.6, 1.0)


def real_file(name: str, path: PathLike) -> Path:
    """Where a file really is, whatever the working folder becomes. It must be a plain file, or not exist."""
    real = Path(os.path.realpath(checks.path(name, path)))
    if real.is_dir():
        raise IsADirectoryError(f"{path} is a folder, but {name} must name a file")
    if (real.exists() or real.is_symlink()) and not real.is_file():
        raise OSError(
            f"{path} is not a regular file (it is a device, a pipe or the like), so it is left alone"
        )
    return real


def beside(path: Path, suffix: str) -> Path:
    """A hidden file that belongs to `path`."""
    return path.with_name(f".{path.name}.{suffix}")


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole and on the disk."""
    real = real_file("path", path)
    partial = beside(real, f"{secrets.token_hex(4)}.partial")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            with suppress(OSError):  # there is no earlier file, or its disk has no modes
                shutil.copymode(real, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(partial, real)
    except OSError as error:
        raise OSError(error.errno, f"could not write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_partial_files(path: Path) -> None:
    """Clear away what killed writers of `path` left."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial"):
        with suppress(OSError):
            partial.unlink()


@contextmanager
def locked(lock_file: Path, refusal: Exception) -> Iterator[None]:
    """Hold a lock that ends with this process, or raise `refusal` if someone else has it."""
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise refusal from None
    try:
        yield
    finally:
        lock.release()


def _rename(source: Path, target: Path) -> None:
    """Windows refuses while a virus scanner or a reader has the target open."""
    for pause in _RENAME_PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def has_content(path: Path) -> bool:
    """An empty file, as `mktemp` leaves, counts as none."""
    return path.is_file() and path.stat().st_size > 0
