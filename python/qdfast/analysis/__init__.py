"""What is done with finished searches: scoring their elites again, predicting more, and comparing them."""

from qdfast.analysis.comparing import compare
from qdfast.analysis.continuous import cqd_score
from qdfast.analysis.predicting import predict_map
from qdfast.analysis.rescoring import rescore

__all__ = ["compare", "cqd_score", "predict_map", "rescore"]
