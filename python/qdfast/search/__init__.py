"""The search, and the run loop that also drives AutoVE and meta-evolution."""

from qdfast.search.bandit import BanditScheduler
from qdfast.search.evaluation.autograd import with_jacobian
from qdfast.search.evaluation.functions import Evaluate
from qdfast.search.evaluation.results import Result
from qdfast.search.evaluation.single_solutions import one_at_a_time
from qdfast.search.gain import GainScheduler
from qdfast.search.scheduler import Scheduler
from qdfast.search.search import Batch, Search

__all__ = [
    "BanditScheduler",
    "Batch",
    "Evaluate",
    "GainScheduler",
    "Result",
    "Scheduler",
    "Search",
    "one_at_a_time",
    "with_jacobian",
]
