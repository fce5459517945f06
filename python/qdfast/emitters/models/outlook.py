"""What a result would be worth to an archive as it is now."""

from functools import cache

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.archives import CellArchive, GridArchive
from qdfast.archives.store import best_of_each
from qdfast.emitters.models.base import Layout
from qdfast.emitters.models.picking import Prospects

_FEWEST_SCORES, _MOST_SAMPLED = 5, 4096
_FAIR_CHANCE = 0.75
"""Of being usable. Below it, a gain falls steeply."""
_FEW_MEASURES = 8
"""With more, a look-up is dear, and nearly every place is at some edge of the map."""


def are_penalties(objectives: Floats) -> Array:
    """Whether each row has an objective such as -1e9, which stands for a failure and not for a score.

    Those lie below a gap that is a hundred times as wide as any value above it is far from 0.
    """
    found = np.zeros(len(objectives), bool)
    for column in objectives.T:
        values = np.unique(column[np.isfinite(column)]) / 2  # so that no difference overflows
        # Half of the different values must lie above the gap, since the very best may be nearly 0.
        lower = values[: min(len(values) // 2, max(len(values) - _FEWEST_SCORES, 0))]
        if len(lower):
            upper = values[1 : len(lower) + 1]
            is_below_gap = (upper - lower) / 100 > np.maximum(np.abs(upper), abs(values[-1]))
            found |= column / 2 <= lower[is_below_gap].max(initial=-np.inf)
    return found


def empty_cell_level(archive: CellArchive, objectives: Floats) -> Floats:
    """For each objective, what an empty cell counts as, given the elites' values as maximised.

    That is the QD score's offset, but never so high that a new cell is worthless, nor so low that nothing
    else matters.
    """
    offset = archive.objective_form.flipped(np.atleast_1d(archive.qd_score_offset))
    if not len(objectives):
        return offset
    poor, spread = poor_and_spread(objectives)
    return np.nan_to_num(np.clip(offset, poor - 8 * spread, poor - spread / 4))


def poor_and_spread(objectives: Floats) -> tuple[Floats, Floats]:
    """For each objective of some elites, what a tenth are below, and how far the best is above that."""
    objectives = objectives[:: len(objectives) // _MOST_SAMPLED + 1]
    objectives = objectives if (penalties := are_penalties(objectives)).all() else objectives[~penalties]
    tenth = len(objectives) // 10
    poor, good = np.partition(objectives, tenth, axis=0)[tenth], objectives.max(axis=0)
    return poor, np.where(good > poor, good - poor, np.where(good == 0, 1, np.abs(good)))


class Outlook:
    """An archive as an emitter sees it for one batch: what each cell holds, and what it would take to beat.

    A "merit" is the objective, or a sum of several whose weights are drawn anew for each outlook. The
    `floor` is the merit of an empty cell.

    A "place" is the measures on a scale where each range runs from 0 to 1. They are sorted by name, so that
    the order in which the user gave them has no effect.
    """

    def __init__(self, archive: CellArchive, rng: np.random.Generator) -> None:
        self.archive, self.measure_dim, form = archive, archive.measure_dim, archive.measure_form
        stored, count = archive.store.fields(["index", "objective"], None), archive.objective_form.count
        objectives = stored["objective"].reshape(-1, count)
        self._level = empty_cell_level(archive, objectives)
        self._spread = objectives.max(axis=0) - self._level if len(objectives) else np.ones(count)
        self._spread = np.nan_to_num(self._spread).clip(1e-300)
        self.weights = rng.dirichlet(np.full(count, 0.7)) / self._spread
        self.floor = float(self._level @ self.weights)
        self.leaders = best_of_each(stored["index"], merits := objectives @ self.weights)
        """The rank of the best elite of each filled cell."""
        self._by_cell = self.leaders[stored["index"][self.leaders].argsort()]
        self._filled, self._merits = stored["index"][self._by_cell], merits[self._by_cell]

        self._to_given, self._to_sorted = form.order, np.argsort(form.order)
        self._logs = np.array(form.logs)[self._to_sorted]
        self._learned = np.flatnonzero(np.array(form.learned)[self._to_sorted])
        self._low, high = self._on_scale(archive.present_ranges.T)
        self._width = high - self._low
        if isinstance(archive, GridArchive):
            self.cell_size = 1 / archive.dims[self._to_sorted]
        else:  # however many measures there are, the elites are taken to span a few dimensions
            self.cell_size = np.full(form.dim, archive.cells ** (-1 / min(form.dim, 4)))

    def places(self, measures: Floats) -> Floats:
        """Outliers are drawn in, or they would be all that a model learns."""
        if self.archive.measure_form.is_cosine:
            measures = measures / np.abs(measures).max(axis=1, keepdims=True)
            measures /= np.linalg.norm(measures, axis=1, keepdims=True)
        places = (self._on_scale(measures) - self._low) / self._width
        return np.asarray(places if self.archive.empty and len(self._learned) else places.clip(-1, 2))

    def measures(self, places: Floats) -> Floats:
        """The inverse of `places`."""
        measures = self._low + self._width * np.nan_to_num(places).clip(-1, 2)
        if self._logs.any():
            np.exp(measures, out=measures, where=self._logs)
        return np.asarray(measures.take(self._to_given, axis=1))

    def tamed(self, objectives: Floats) -> Floats:
        """Objectives far below any elite are raised, or they would be all that a model learns."""
        if not len(self._filled):
            return objectives
        depth = (self._level - objectives) / self._spread
        return np.where(depth > 0, self._level - self._spread * np.tanh(depth), objectives)

    def cells(self, places: Floats) -> Array:
        """Beyond a learned range they have negative numbers, and so count as empty."""
        cells = self.archive.store.index_of(self.measures(places))
        if not 0 < len(self._learned) <= _FEW_MEASURES:
            return cells
        beyond = np.floor(np.nan_to_num(places[:, self._learned]).clip(-1, 1)).astype(np.int64)
        side = beyond @ 3 ** np.arange(len(self._learned))
        # A different number for each edge cell and each side of it.
        return np.where(side == 0, cells, ~((cells + 7919 * side) % 2**62))

    def to_beat(self, cells: Array) -> Floats:
        """The merit that each cell has now."""
        if not len(self._filled):
            return np.full(cells.shape, self.floor)
        at, is_filled = self._find(cells)
        return np.where(is_filled, np.maximum(self._merits[at], self.floor), self.floor)

    def some_leaders(self, most: int, rng: np.random.Generator) -> Floats:
        """The solutions of the best elites of so many random cells."""
        return self.archive.store.fields(["solution"], rng.permutation(self.leaders)[:most])["solution"]

    def mates_for(self, places: Floats, rng: np.random.Generator) -> Floats:
        """The solution of an elite for each place. Up to half are from a few cells away."""
        ranks = rng.choice(self.leaders, len(places))
        if self.measure_dim <= _FEW_MEASURES:
            at, is_filled = self._find(
                self.cells(places + 1.5 * self.cell_size * rng.standard_normal(places.shape))
            )
            ranks = np.where(is_filled & (rng.random(len(at)) < 0.5), self._by_cell[at], ranks)
        return self.archive.store.fields(["solution"], ranks)["solution"]

    def prospects(self, means: Floats, errors: Floats, layout: Layout, draws: int) -> Prospects:
        """The expected joint improvement (Kent et al. 2023) of normal predictions, from so many `draws`."""
        from scipy.special import ndtr

        if self.measure_dim > _FEW_MEASURES:
            draws = max(1, draws // 4)
        scatter = errors[:, None, layout.measures] * _even_normals(draws, self.measure_dim)
        places = (means[:, None, layout.measures] + scatter).reshape(-1, self.measure_dim)
        cells = self.cells(places).reshape(len(means), draws)
        error = np.linalg.norm(errors[:, layout.objectives] * self.weights, axis=1, keepdims=True) + 1e-12
        lead = ((means[:, layout.objectives] @ self.weights)[:, None] - self.to_beat(cells)) / error
        gains = error * (lead * ndtr(lead) + np.exp(-lead * lead / 2) / np.sqrt(2 * np.pi))
        chance = ndtr(-means[:, layout.limits] / errors[:, layout.limits]).prod(axis=1)
        if len(self._filled):
            # An empty cell is worth so much that a slim chance of it would draw every pick into failing.
            gains *= np.minimum(1, chance / _FAIR_CHANCE)[:, None] ** 8
        else:
            gains = np.ones_like(gains)
        return Prospects(cells, np.nan_to_num(gains * chance[:, None] / draws), np.nan_to_num(chance))

    def _find(self, cells: Array) -> tuple[Array, Array]:
        """Where each cell is among the filled ones, and whether it is."""
        at = self._filled.searchsorted(cells).clip(max=len(self._filled) - 1)
        return at, self._filled[at] == cells

    def _on_scale(self, measures: Floats) -> Floats:
        measures = measures.take(self._to_sorted, axis=1)
        return np.where(self._logs, np.log(measures.clip(1e-300)), measures) if self._logs.any() else measures


@cache
def _even_normals(count: int, dim: int) -> Floats:
    """Each column has the same evenly spaced quantiles, in an order of its own."""
    from scipy.special import ndtri

    quantiles = ndtri((np.arange(count) + 0.5) / count)
    return np.random.default_rng(0).permuted(np.tile(quantiles[:, None], dim), axis=0)
