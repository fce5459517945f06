"""Tuning of the C allocator, for processes that qdfast owns."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


def keep_freed_memory() -> None:
    """Make glibc reuse freed memory instead of returning it to the system. Elsewhere, do nothing.

    Each VAE training step otherwise takes page faults on all of its activations. The change is process-wide
    and lasting: the process stays at its peak memory. So no library call makes it.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_TRIM_THRESHOLD, -1)
