"""What is done with finished searches: scoring their elites again, and comparing them."""

from qdfast.analysis.comparing import compare
from qdfast.analysis.rescoring import rescore

__all__ = ["compare", "rescore"]
