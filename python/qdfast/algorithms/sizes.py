"""The sizes that a budget calls for."""

from qdfast.meta.system import BATCH_SIZE as META_BATCH_SIZE
from qdfast.search.gain import GENERATIONS
from qdfast.search.options import RunSettings
from qdfast.search.pacing import LARGE_BATCH

SMALLEST_BATCH, LARGEST_BATCH = 8, 256
_FEWEST_GENERATIONS = 20
_USEFUL_START = 64


def batch_size_for(evaluations: int, running: RunSettings) -> int:
    size, workers = max(evaluations // GENERATIONS, SMALLEST_BATCH), running.workers or 1
    if not running.asynchronous:
        size = max(size, workers)  # or some would stand idle
    elif LARGE_BATCH * workers <= min(evaluations // _FEWEST_GENERATIONS, LARGEST_BATCH):
        size = max(size, LARGE_BATCH * workers)  # so that a seed repeats the run
    return min(size, LARGEST_BATCH)


def guided_batch_size_for(evaluations: int, running: RunSettings) -> int:
    """Models gain from every result, so their batches are not enlarged for a seed to repeat the run."""
    size = max(evaluations // GENERATIONS, min(max(evaluations // 40, SMALLEST_BATCH // 2), SMALLEST_BATCH))
    return min(max(size, 1 if running.asynchronous else running.workers or 1), LARGEST_BATCH)


def guided_start_size_for(evaluations: int, genes: int, batch_size: int) -> int:
    """Enough for a first model, and a quarter of the budget at most."""
    return max(min(max(2 * genes + 4, 16, batch_size), evaluations // 4, LARGEST_BATCH), 1)


def meta_batch_size_for(evaluations: int, batches: int) -> int:
    """A meta-generation has this many `batches`."""
    return min(max(evaluations // (_FEWEST_GENERATIONS * batches), 2), META_BATCH_SIZE)


def start_size_for(evaluations: int, *, most: int) -> int:
    """A tenth of the budget, and up to half of a small one."""
    return min(max(evaluations // 10, min(evaluations // 2, _USEFUL_START), 1), most)
