"""Evolution strategies, which learn where to sample from ranked samples."""

from qdfast.emitters.strategies.base import Strategy
from qdfast.emitters.strategies.cma import CMA, MOST_FULL_GENES

__all__ = ["CMA", "MOST_FULL_GENES", "Strategy"]
