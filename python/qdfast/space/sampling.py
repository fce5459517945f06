"""The sample that an empty archive starts from."""

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Floats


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
