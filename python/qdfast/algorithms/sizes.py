"""The sizes that a budget calls for."""

from qdfast.meta.system import BATCH_SIZE as META_BATCH_SIZE
from qdfast.search.options import RunSettings
from qdfast.search.pacing import LARGE_BATCH

SMALLEST_BATCH, LARGEST_BATCH = 8, 256
_GENERATIONS, _FEWEST_GENERATIONS = 100, 20
"""A search learns only between its batches, so a small budget is cut into about 100."""
_USEFUL_START = 64


def batch_size_for(evaluations: int, running: RunSettings) -> int:
    size, workers = max(evaluations // _GENERATIONS, SMALLEST_BATCH), running.workers or 1
    if not running.asynchronous:
        size = max(size, workers)  # or some would stand idle
    elif LARGE_BATCH * workers <= min(evaluations // _FEWEST_GENERATIONS, LARGEST_BATCH):
        size = max(size, LARGE_BATCH * workers)  # so that a seed repeats the run
    return min(size, LARGEST_BATCH)


def meta_batch_size_for(evaluations: int, batches: int) -> int:
    """A meta-generation has this many `batches`."""
    return min(max(evaluations // (_FEWEST_GENERATIONS * batches), 2), META_BATCH_SIZE)


def start_size_for(evaluations: int, *, most: int) -> int:
    """A tenth of the budget, and up to half of a small one."""
    return min(max(evaluations // 10, min(evaluations // 2, _USEFUL_START), 1), most)
