"""The search, and the run loop that also drives AutoVE and meta-evolution."""

from qdfast.search.evaluation.functions import Evaluate
from qdfast.search.evaluation.results import Result
from qdfast.search.evaluation.single_solutions import one_at_a_time
from qdfast.search.gain import GainScheduler
from qdfast.search.scheduler import Scheduler
from qdfast.search.search import Batch, Search

__all__ = ["Batch", "Evaluate", "GainScheduler", "Result", "Scheduler", "Search", "one_at_a_time"]
