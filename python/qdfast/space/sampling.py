"""The sample that an empty archive starts from."""

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.space.box import Space


def sobol(bounds: Floats, count: int, key: int) -> Floats:
    """A scrambled Sobol sample of a finite box, or a uniform one past the dimensions that Sobol has."""
    from scipy.stats.qmc import Sobol

    checks.fits_memory("the starting sample", 16 * count * len(bounds))
    rng = np.random.default_rng(key)
    if len(bounds) > Sobol.MAXDIM:
        unit = rng.random((count, len(bounds)))
    else:
        unit = Sobol(len(bounds), rng=rng).random_base2((count - 1).bit_length())[:count]
    sample: Floats = bounds[:, 0] + unit * (bounds[:, 1] - bounds[:, 0])
    return sample


def draw_inwards(sample: Floats, space: Space) -> None:
    """Move the rows towards the middle of the box: the first nearly all the way, and the last not at all.

    With many genes, all of a uniform sample is about equally far from the middle, and from each other.
    """
    kinds = [each.kind for each in space.variables.variables] if space.variables else []
    genes = np.delete(np.arange(space.dim), [gene for gene, kind in enumerate(kinds) if kind == "choice"])
    middle, kept = (space.bounds[genes] / 2).sum(axis=1), np.linspace(0.02, 1, len(sample))[:, None]
    sample[:, genes] = middle + kept * (sample[:, genes] - middle)
