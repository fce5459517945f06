"""A finer map than a search could afford, from a model of its results."""

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread
from qdfast.archives import CellArchive, GridArchive
from qdfast.archives.cells import Dims
from qdfast.archives.columns import MEASURES_ERROR
from qdfast.archives.extras import PREDICTED
from qdfast.archives.rebinning import exact_twin, fill, rebin
from qdfast.emitters.models import process
from qdfast.emitters.models.base import are_new
from qdfast.emitters.models.features import Features
from qdfast.emitters.models.imagining import ImaginedMap
from qdfast.emitters.models.observations import Observations
from qdfast.emitters.models.outlook import Outlook
from qdfast.search import Search
from qdfast.space import Objects, Real

MAX_CELLS = 40_000
_MOST_ROWS, _MOST_READ = 1000, 20_000
_FINER = 6
"""By default the map has about this many times the search's cells."""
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
    finer = _finer(source, dims, cells)
    import scipy.linalg  # noqa: F401  # now, so that its BLAS is held to one thread too

    with one_blas_thread(), np.errstate(all="ignore"):
        outlook, observations = Outlook(finer, rng), _observations(search)
        features = _features(search, observations.solutions)
        outputs, layout = observations.outputs(outlook)
        rows = observations.most_telling(_MOST_ROWS, outlook.some_leaders(_MOST_ROWS, rng), rng)
        inputs, outputs = features.encode(observations.solutions[rows]), outputs[rows]
        settings = process.first_settings(features.dim, len(process.groups_of(layout)))
        for _ in range(2):
            settings = process.tuned(settings, inputs, outputs, layout, rng)
        model, target = process.Processes(settings, inputs, outputs, layout), exact_twin(finer)
        assert isinstance(target, CellArchive)
        for _ in range(1 if source.objective_form.count == 1 else _WEIGHTINGS):
            imagined = _CautiousMap(model, layout, features, Outlook(finer, rng), finer.cells)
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

    def rate(self, solutions: Floats) -> tuple[Array, Floats]:
        means, errors, cells, chance = self._forecast(solutions)
        cautious = (means - errors / 2)[:, self.layout.objectives] @ self.outlook.weights
        return cells, chance * np.maximum(cautious - self.outlook.floor, 1e-3)

    def as_results(self, solutions: Floats) -> tuple[Floats, Floats, Floats, dict[str, Array]]:
        """Those with a fair chance, and their objectives in the user's signs, measures and fields."""
        layout, outlook, form = self.layout, self.outlook, self.outlook.archive.measure_form
        means, errors, _, chance = self._forecast(solutions)
        kept = chance >= _LEAST_CHANCE
        means, errors = means[kept], errors[kept]
        places, spread = means[:, layout.measures], errors[:, layout.measures]
        measures = outlook.measures(places)
        for axis in range(form.dim):
            if (variable := form.variable(axis)).kind != Real.kind:
                measures[:, axis] = measures[:, axis].round().clip(*variable.ends)
        objectives = layout.objectives if layout.objectives.stop > 1 else 0
        fields = {
            PREDICTED: np.ones(len(means), bool),
            "objective_error": errors[:, objectives],
            MEASURES_ERROR: (outlook.measures(places + spread) - outlook.measures(places - spread)) / 2,
            "chance": chance[kept],
        }
        return solutions[kept], outlook.archive.objective_form.flipped(means[:, objectives]), measures, fields

    def _forecast(self, solutions: Floats) -> tuple[Floats, Floats, Array, Floats]:
        """The means and errors, the likeliest cell, and the chance of being a result in it."""
        means, errors = self.model.predict_with_errors(self.features.encode(solutions))
        prospects = self.outlook.prospects(means, errors, self.layout, _DRAWS)
        cells = self.outlook.cells(means[:, self.layout.measures])
        return means, errors, cells, prospects.chance * (prospects.cells == cells[:, None]).mean(axis=1)


def _finer(source: CellArchive, dims: Dims | None, cells: int | None) -> CellArchive:
    """The search's elites in the new cells."""
    if dims is None and cells is None:
        growth = min(_FINER, MAX_CELLS / source.cells)
        if isinstance(source, GridArchive):
            dims = (
                np.maximum(source.dims * growth ** (1 / source.measure_dim) + 0.5 * (growth == _FINER), 1)
                .astype(int)
                .tolist()
            )
        else:
            cells = int(source.cells * growth)
    finer = rebin(source, dims, None, None if cells is None else checks.integer("cells", cells, 1, MAX_CELLS))
    if finer.cells > MAX_CELLS:
        raise ValueError(f"a predicted map has at most {MAX_CELLS:,} cells, got {finer.cells:,}")
    return finer


def _observations(search: Search) -> Observations:
    """The latest trials, and the elites that are not among them."""
    engine, store = search.engine, search.archive.store
    trials, observations = (
        engine.trials.stored(engine.core, search.archive),
        Observations(engine.space.dim, _MOST_READ),
    )
    names = "solution", "objective", "measures", "violation"
    observations.add(*(trials[name][engine.trials.outdated_rows :] for name in names))
    elites = store.fields(names[:3], None)
    missing = np.flatnonzero(are_new(elites["solution"], observations.solutions))[: _MOST_READ // 2]
    observations.add(
        elites["solution"][missing], elites["objective"][missing], elites["measures"][missing], None
    )
    return observations


def _features(search: Search, solutions: Floats) -> Features:
    """A gene without bounds is as wide as the solutions have spread."""
    space = search.engine.space
    widths, spreads = np.ptp(space.bounds, axis=1), np.ptp(solutions, axis=0)
    return Features(space, np.where(np.isfinite(widths), widths, np.where(spreads > 0, spreads, 1)))
