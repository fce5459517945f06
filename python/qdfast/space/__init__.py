"""Where solutions lie, and samples of it."""

from qdfast.space.box import Space
from qdfast.space.sampling import sobol

__all__ = ["Space", "sobol"]
