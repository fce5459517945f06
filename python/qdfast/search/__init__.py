"""The search loop, and how it calls the user's function."""

from qdfast.search.evaluation import (
    Evaluate,
    Evaluator,
    in_chunks,
    one_at_a_time,
    parameter_names,
    wants_stop,
)
from qdfast.search.loop import Search
from qdfast.space.sampling import sobol

__all__ = [
    "Evaluate",
    "Evaluator",
    "Search",
    "in_chunks",
    "one_at_a_time",
    "parameter_names",
    "sobol",
    "wants_stop",
]
