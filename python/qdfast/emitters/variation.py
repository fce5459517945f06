"""Emitters that vary elites drawn uniformly from the archive. They run in Rust."""

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive
from qdfast.emitters.base import BuiltIn, check_sigma, per_gene


class GaussianEmitter(BuiltIn):
    """Adds normal noise to elites, and clips to the bounds.

    Args:
        sigma: In the genes' own units, one number or one a gene. The default is a tenth of each range.
        batch_size: Solutions in a generation.
    """

    kind = "gaussian"

    def __init__(self, *, sigma: ArrayLike | None = None, batch_size: int = 128) -> None:
        super().__init__(batch_size)
        self.sigma = check_sigma("sigma", sigma)

    def bind(self, archive: Archive, bounds: Floats, x0: Floats | None) -> _core.Variation:
        return _core.Variation.gaussian(self.batch_size, bounds, per_gene("sigma", self.sigma, bounds, 0.1))


class IsoLineEmitter(BuiltIn):
    """Adds noise, and moves along the line to a second elite (Vassiliades and Mouret 2018).

    Args:
        iso_sigma: In the genes' own units, one number or one a gene. The default is 1% of each range.
        line_sigma: As a share of the way to the second elite.
        batch_size: Solutions in a generation.
    """

    kind = "iso_line"

    def __init__(
        self, *, iso_sigma: ArrayLike | None = None, line_sigma: float = 0.2, batch_size: int = 128
    ) -> None:
        super().__init__(batch_size)
        self.iso_sigma = check_sigma("iso_sigma", iso_sigma)
        self.line_sigma = checks.positive("line_sigma", line_sigma)

    def bind(self, archive: Archive, bounds: Floats, x0: Floats | None) -> _core.Variation:
        iso_sigma = per_gene("iso_sigma", self.iso_sigma, bounds, 0.01)
        return _core.Variation.iso_line(self.batch_size, bounds, iso_sigma, self.line_sigma)


class LatticeEmitter(BuiltIn):
    """Keeps each gene on evenly spaced levels between its bounds, and steps it one level up or down.

    Args:
        steps: The steps in a gene's range; there is one level more.
        rate: The probability that a gene steps.
        batch_size: Solutions in a generation.
    """

    kind = "lattice"

    def __init__(self, *, steps: int = 40, rate: float = 0.125, batch_size: int = 400) -> None:
        super().__init__(batch_size)
        self.steps = checks.integer("steps", steps, 1, 2**40)
        self.rate = checks.positive("rate", rate, 1)

    def bind(self, archive: Archive, bounds: Floats, x0: Floats | None) -> _core.Variation:
        if not np.isfinite(bounds).all():
            raise ValueError("a LatticeEmitter needs finite bounds")
        return _core.Variation.lattice(self.batch_size, bounds, self.steps, self.rate)

    def snap(self, solutions: Floats, bounds: Floats) -> Floats:
        low, high = bounds.T
        levels = np.floor((solutions - low) / (high - low) * (self.steps + 1))
        snapped: Floats = np.minimum(low + levels / self.steps * (high - low), high)
        return snapped
