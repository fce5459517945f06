"""Sets the mutation rate and the generations of each map, as the follow-up paper does (arXiv:2105.10317)."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from qdfast._base import checks
from qdfast.emitters import Emitter, GaussianEmitter, IsoLineEmitter, LatticeEmitter
from qdfast.emitters.built_in import per_gene
from qdfast.emitters.variation import GAUSSIAN_SHARE, ISO_SHARE
from qdfast.space import Space

Control = Literal["static", "annealing", "gene"]

_MUTATION_FACTORS = 0.008, 8.0
"""The arm's rate of 0.125 then runs from 0.001 to 1, as in the paper."""
_MOST_GENERATIONS_FACTOR = 10
"""The usual 5 generations then run from 1 to 50, as in the paper."""


class Effort(NamedTuple):
    """How MAP-Elites is run on one map."""

    emitters: Sequence[Emitter]
    generations: int


class ParameterControl:
    """A controlled value lies between its least and its most, at a level from 0 to 1.

    With annealing the level is the share of the budget that is left. With a gene it is the map's last gene,
    which the two values share if both use it.
    """

    def __init__(self, mutation: Control, generations: Control, usual: Effort, space: Space) -> None:
        self.mutation = checks.choice("mutation_control", mutation, get_args(Control))
        self.generations = checks.choice("generations_control", generations, get_args(Control))
        self.usual, self._space = usual, space
        self.has_gene = "gene" in (mutation, generations)
        self.is_static = mutation == generations == "static"
        factor = 1 if generations == "static" else _MOST_GENERATIONS_FACTOR
        self.most_generations = factor * usual.generations

    def effort(self, budget_left: float, gene: float) -> Effort:
        levels, (emitters, generations) = {"annealing": budget_left, "gene": gene}, self.usual
        if self.mutation != "static":
            low, high = _MUTATION_FACTORS
            emitters = [self._scaled(each, low + (high - low) * levels[self.mutation]) for each in emitters]
        if self.generations != "static":
            generations = round(1 + (self.most_generations - 1) * levels[self.generations])
        return Effort(emitters, generations)

    def _scaled(self, emitter: Emitter, factor: float) -> Emitter:
        """An emitter that changes every gene has no rate, so its noise is scaled instead."""
        if isinstance(emitter, LatticeEmitter):
            rate = min(1.0, factor * emitter.rate)
            return LatticeEmitter(steps=emitter.steps, rate=rate, batch_size=emitter.batch_size)
        if isinstance(emitter, GaussianEmitter):
            sigma = factor * per_gene("sigma", emitter.sigma, self._space, GAUSSIAN_SHARE)
            return GaussianEmitter(sigma=sigma, batch_size=emitter.batch_size)
        assert isinstance(emitter, IsoLineEmitter)
        iso_sigma = factor * per_gene("iso_sigma", emitter.iso_sigma, self._space, ISO_SHARE)
        return IsoLineEmitter(
            iso_sigma=iso_sigma, line_sigma=emitter.line_sigma, batch_size=emitter.batch_size
        )
