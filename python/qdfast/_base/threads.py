"""How many threads the Rust kernels use."""

from qdfast import _core
from qdfast._base import checks


def set_num_threads(count: int) -> None:
    """Use this many threads in the Rust kernels. No result depends on it.

    The default is `RAYON_NUM_THREADS`, or else every core. The VAE follows `torch.set_num_threads`.
    """
    _core.set_num_threads(checks.integer("count", count, 1, 1024))


def get_num_threads() -> int:
    """The number of threads that the Rust kernels use."""
    return _core.get_num_threads()
