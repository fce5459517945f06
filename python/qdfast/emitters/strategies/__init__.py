"""Evolution strategies, which learn where to sample from ranked samples."""

from qdfast.emitters.strategies.base import Strategy
from qdfast.emitters.strategies.cma import CMA, MOST_FULL_GENES
from qdfast.emitters.strategies.lm_ma import LMMA
from qdfast.emitters.strategies.openai import OpenAI

__all__ = ["CMA", "LMMA", "MOST_FULL_GENES", "OpenAI", "Strategy"]
