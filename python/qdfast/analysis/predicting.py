"""A finer map than a search could afford, from a model of its results."""

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread
from qdfast.archives import CellArchive, GridArchive
from qdfast.archives.columns import MEASURES_ERROR
from qdfast.archives.extras import PREDICTED
from qdfast.archives.grid import Dims
from qdfast.archives.rebinning import exact_twin, fill, rebin
from qdfast.emitters.models import process
from qdfast.emitters.models.features import Features
from qdfast.emitters.models.imagining import ImaginedMap
from qdfast.emitters.models.observations import Observations
from qdfast.emitters.models.outlook import Outlook
from qdfast.search import Search
from qdfast.space import Objects

MAX_CELLS = 40_000
_MOST_ROWS, _MOST_READ = 1000, 20_000
_FINER = 6.26
"""By default the map has about this many times the search's cells: 25 x 25 for 10 x 10."""
_GENERATIONS, _MOST_AT_ONCE = 30, 2000
_WEIGHTINGS = 5
"""Of several objectives."""
_DRAWS, _LEAST_CHANCE = 16, 0.25


def predict_map(
    search: Search, dims: Dims | None = None, *, cells: int | None = None, seed: int | None = 0
) -> CellArchive:
    """A new archive with finer cells, filled with what Gaussian processes predict from a search's results.

    Nothing is evaluated, so check a solution before you rely on it; `rescore` checks them all. Each elite has
    the fields "is_predicted", the standard deviations "objective_error" and "measures_error", and the
    "chance" that it is feasible and lies in its cell. A cell stays empty if no chance reaches a quarter.

    Args:
        search: Any search of numbers on a grid or CVT archive. Up to 1,000 of its results are used.
        dims: The cells of a grid along each measure. By default there are about six times the search's cells.
        cells: The cells of a CVT archive, in place of a grid. Either way, the limit is 40,000.
        seed: Decides every draw. None draws a fresh one.
    """
    source, rng = checks.instance("search", search, Search).archive, np.random.default_rng(checks.seed(seed))
    if isinstance(source.solution_form, Objects):
        raise TypeError("predict_map needs solutions that are numbers or choices, and these are objects")
    if source.empty:
        raise ValueError("predict_map needs a search with elites, and this one has none")
    if not isinstance(source, CellArchive):
        raise TypeError(f"predict_map needs a grid or CVT archive, got {type(source).__name__}")
    observations = _observations(search)
    is_whole = ~(np.floor(observations.measures) < observations.measures).any(axis=0) & (
        not source.measure_form.is_cosine
    )
    finer = _finer(source, is_whole, dims, cells)
    import scipy.linalg  # noqa: F401  # now, so that its BLAS is held to one thread too

    with one_blas_thread(), np.errstate(all="ignore"):
        outlook = Outlook(finer, rng)
        features = _features(search, observations.solutions)
        outputs, layout = observations.outputs(outlook)
        if (source.stats.failures or source.stats.infeasible) and layout.limits.start == layout.limits.stop:
            raise ValueError(
                "predict_map must see the solutions that failed or were infeasible, and this search has kept "
                "none; give it the search that evaluated them, with keep_trials=True"
            )
        rows = observations.most_telling(_MOST_ROWS, outlook.some_leaders(_MOST_ROWS, rng), rng)
        inputs, outputs = features.encode(observations.solutions[rows]), outputs[rows]
        settings = process.first_settings(features.dim, len(process.groups_of(layout)))
        for _ in range(2):
            settings = process.tuned(settings, inputs, outputs, layout, rng)
        model, target = process.Processes(settings, inputs, outputs, layout), exact_twin(finer)
        assert isinstance(target, CellArchive)
        for _ in range(1 if source.objective_form.count == 1 else _WEIGHTINGS):
            imagined = _CautiousMap(
                model, layout, features, _RoundingOutlook(finer, is_whole, rng), finer.cells
            )
            imagined.offer(
                np.vstack([observations.solutions[rows], outlook.some_leaders(_MOST_AT_ONCE, rng)])
            )
            batches = -(-finer.cells // _MOST_AT_ONCE)
            for _ in range(_GENERATIONS * batches):
                imagined.evolve(max(finer.cells // batches // 2, 200), rng)
            for solutions in np.array_split(imagined.solutions, batches):
                fill(target, source, *imagined.as_results(solutions))
    return target


class _CautiousMap(ImaginedMap):
    """It prefers solutions that are sure to lie in their cells, and whose objective is well known."""

    outlook: _RoundingOutlook

    def rate(self, solutions: Floats) -> tuple[Array, Floats]:
        means, errors, cells, chance = self._forecast(solutions)
        cautious = (means - errors / 2)[:, self.layout.objectives] @ self.outlook.weights
        return cells, chance * np.maximum(cautious - self.outlook.floor, 1e-3)

    def as_results(self, solutions: Floats) -> tuple[Floats, Floats, Floats, dict[str, Array]]:
        """Those with a fair chance, and their objectives in the user's signs, measures and fields."""
        layout, outlook = self.layout, self.outlook
        means, errors, _, chance = self._forecast(solutions)
        kept = chance >= _LEAST_CHANCE
        means, errors = means[kept], errors[kept]
        places, spread = means[:, layout.measures], errors[:, layout.measures]
        measures = outlook.measures(places)
        objectives = layout.objectives if layout.objectives.stop > 1 else 0
        fields = {
            PREDICTED: np.ones(len(means), bool),
            "objective_error": errors[:, objectives],
            MEASURES_ERROR: outlook.errors(places, spread),
            "chance": chance[kept],
        }
        return solutions[kept], outlook.archive.objective_form.flipped(means[:, objectives]), measures, fields

    def _forecast(self, solutions: Floats) -> tuple[Floats, Floats, Array, Floats]:
        """The means and errors, the likeliest cell, and the chance of being a result in it."""
        means, errors = self.model.predict_with_errors(self.features.encode(solutions))
        prospects = self.outlook.prospects(means, errors, self.layout, _DRAWS)
        cells = self.outlook.cells(means[:, self.layout.measures])
        return means, errors, cells, prospects.chance * (prospects.cells == cells[:, None]).mean(axis=1)


class _RoundingOutlook(Outlook):
    """No prediction may fall between the values of a measure that has only whole numbers."""

    def __init__(self, archive: CellArchive, is_whole: Array, rng: np.random.Generator) -> None:
        super().__init__(archive, rng)
        self._is_whole = is_whole

    def measures(self, places: Floats) -> Floats:
        measures, form = super().measures(places), self.archive.measure_form
        for axis in form.choices:
            measures[:, axis] = measures[:, axis].clip(*form.variable(axis).ends)
        return np.where(self._is_whole, measures.round(), measures)

    def errors(self, places: Floats, spread: Floats) -> Floats:
        """In the measures' own units."""
        return (super().measures(places + spread) - super().measures(places - spread)) / 2


def _finer(source: CellArchive, is_whole: Array, dims: Dims | None, cells: int | None) -> CellArchive:
    """The search's elites in the new cells."""
    if dims is None and cells is None:
        if isinstance(source, GridArchive):
            sides = source.dims * min(_FINER, MAX_CELLS / source.cells) ** (1 / source.measure_dim)
            values = np.maximum(source.interval_size.round(), source.dims)
            dims = np.where(is_whole, np.minimum(sides, values), sides).clip(1).astype(int).tolist()
        else:
            cells = min(int(_FINER * source.cells), MAX_CELLS)
    finer = rebin(source, dims, None, None if cells is None else checks.integer("cells", cells, 1, MAX_CELLS))
    if finer.cells > MAX_CELLS:
        raise ValueError(f"a predicted map has at most {MAX_CELLS:,} cells, got {finer.cells:,}")
    return finer


def _observations(search: Search) -> Observations:
    """The trials. A warm start is not among them, but the emitters and the elites have some of it."""
    engine, observations = search.engine, Observations(search.archive.solution_dim, _MOST_READ)
    trials = engine.trials.stored(engine.core, search.archive)
    observations.add_unseen({name: column[engine.trials.outdated_rows :] for name, column in trials.items()})
    for remembered in filter(len, engine.emitters.observations):
        observations.add_unseen(remembered.get_state())
    ranks = np.arange(len(search.archive))[:: len(search.archive) // _MOST_ROWS + 1].copy()
    observations.add_unseen(search.archive.store.fields(["solution", "objective", "measures"], ranks))
    return observations


def _features(search: Search, solutions: Floats) -> Features:
    """A gene without bounds is as wide as the solutions have spread."""
    space = search.engine.space
    widths, spreads = np.ptp(space.bounds, axis=1), np.ptp(solutions, axis=0)
    return Features(space, np.where(np.isfinite(widths), widths, np.where(spreads > 0, spreads, 1)))
