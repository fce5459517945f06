"""Emitters that vary elites from the archive. They run in Rust."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive
from qdfast.emitters.built_in import Flexible, GivenSigma, check_sigma, per_gene
from qdfast.emitters.parents import MERITS, Parents, winners
from qdfast.emitters.rankers.base import refuse_several_objectives
from qdfast.space import Space

GAUSSIAN_SHARE, ISO_SHARE = 0.1, 0.01
"""The default noise of each emitter, as a share of a gene's range."""


class VariationEmitter(Flexible):
    """Gaussian, iso+line and lattice emitters also take this argument.

    Args:
        parents: By default all elites are equally likely. With "better", each parent has the best objective
            of four random ones. With "isolated", it has the fewest others near its measures.
    """

    parents_per_child: ClassVar[int] = 1

    def __init__(self, batch_size: int, parents: Parents) -> None:
        super().__init__(batch_size)
        self.parents = checks.choice("parents", parents, (None, *MERITS))

    def choose_parents(self, count: int, archive: Archive, rng: np.random.Generator) -> Floats:
        """The solutions of so many elites. Override it to choose them in a way of your own."""
        return (
            winners(self.parents, count, archive, rng) if self.parents else archive.draw_parents(count, rng)
        )

    @abstractmethod
    def operator_on_reals(self, space: Space, count: int) -> _core.Variation:
        """The core's form of this emitter, for so many children, if every gene were real."""

    def operator(self, space: Space, count: int | None = None) -> _core.Variation:
        """On a built-in archive, a search skips `ask` and runs this on the elites inside the core."""
        plain, variables = self.operator_on_reals(space, count or self.batch_size), space.variables
        return plain.on(variables.core) if variables and variables.is_discrete.any() else plain

    def setup(self, space: Space, archive: Archive) -> None:
        self.operator(space)  # refuses settings that do not fit the space
        if self.parents == "better":
            refuse_several_objectives('parents="better"', archive)
        self._space = space

    def ask_for(self, count: int, archive: Archive, rng: np.random.Generator) -> Floats:
        space, key = self._space, int(rng.integers(2**63))
        if archive.empty and space.x0 is not None:
            parents = space.x0[None]
        else:
            parents = self.choose_parents(self.parents_per_child * count, archive, rng)
        children = np.empty((count, space.dim))
        self.operator(space, count).emit(
            checks.floats("the parents", parents, (None, space.dim)), key, children
        )
        return children


class GaussianEmitter(VariationEmitter):
    """Adds normal noise to elites, and clips to the bounds.

    Args:
        sigma: In the genes' own units, one number, one a gene, or some by name. The default is a tenth of
            each range.
        batch_size: Solutions in a generation.
    """

    kind = "gaussian"
    fixed = ("batch_size", "sigma", "parents")

    def __init__(self, *, sigma: GivenSigma = None, batch_size: int = 128, parents: Parents = None) -> None:
        super().__init__(batch_size, parents)
        self.sigma = check_sigma("sigma", sigma)

    def operator_on_reals(self, space: Space, count: int) -> _core.Variation:
        return _core.Variation.gaussian(
            count, space.bounds, per_gene("sigma", self.sigma, space, GAUSSIAN_SHARE)
        )


class IsoLineEmitter(VariationEmitter):
    """Adds noise, and moves along the line to a second elite (Vassiliades and Mouret 2018).

    Args:
        iso_sigma: In the genes' own units, one number, one a gene, or some by name. The default is 1% of each
            range.
        line_sigma: As a share of the way to the second elite.
        batch_size: Solutions in a generation.
    """

    kind = "iso_line"
    fixed = ("batch_size", "iso_sigma", "line_sigma", "parents")
    parents_per_child = 2

    def __init__(
        self,
        *,
        iso_sigma: GivenSigma = None,
        line_sigma: float = 0.2,
        batch_size: int = 128,
        parents: Parents = None,
    ) -> None:
        super().__init__(batch_size, parents)
        self.iso_sigma = check_sigma("iso_sigma", iso_sigma)
        self.line_sigma = checks.positive("line_sigma", line_sigma)

    def operator_on_reals(self, space: Space, count: int) -> _core.Variation:
        iso_sigma = per_gene("iso_sigma", self.iso_sigma, space, ISO_SHARE)
        return _core.Variation.iso_line(count, space.bounds, iso_sigma, self.line_sigma)


class LatticeEmitter(VariationEmitter):
    """Keeps each gene on evenly spaced levels between its bounds, and steps it one level up or down.

    Args:
        steps: The steps in a gene's range; there is one level more.
        rate: The probability that a gene steps.
        batch_size: Solutions in a generation.
    """

    kind = "lattice"
    fixed = ("batch_size", "steps", "rate", "parents")

    def __init__(
        self, *, steps: int = 40, rate: float = 0.125, batch_size: int = 400, parents: Parents = None
    ) -> None:
        super().__init__(batch_size, parents)
        self.steps = checks.integer("steps", steps, 1, 2**40)
        self.rate = checks.positive("rate", rate, 1)

    def operator_on_reals(self, space: Space, count: int) -> _core.Variation:
        if not space.is_boxed:
            raise ValueError("a LatticeEmitter needs finite bounds")
        return _core.Variation.lattice(count, space.bounds, self.steps, self.rate)

    def snap(self, solutions: Floats, space: Space) -> Floats:
        snapped = solutions.copy()
        self.operator(space).snap(snapped)
        return snapped
