"""AutoVE (Hagg et al. 2021), for any problem whose solutions can be drawn."""

from qdfast.autove.system import AutoVE

__all__ = ["AutoVE"]
