"""The version, which the Cargo workspace sets."""

from qdfast import _core

__version__ = _core.VERSION
