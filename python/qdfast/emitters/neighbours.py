"""The emitter whose model is the map itself."""

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.emitters.built_in import GivenSigma
from qdfast.emitters.guided import GuidedEmitter
from qdfast.emitters.models.mutants import log_uniform
from qdfast.emitters.models.outlook import Outlook

_NEAR, _ALIKE = 24, 16
"""Of so many elites near on the map, it fits those with the most similar genes."""
_REACH, _AIMS = (0.3, 4), 4
"""How many cells from an elite it aims, and how many such places it compares."""
_MOST_ELITES, _MOST_MEASURES = 20_000, 8
_CLIMB, _MIXING, _NOISE = 2.0, 0.7, 0.3
"""The sizes of its three kinds of step, as shares of how far the elites lie from their fit."""
_LEVELS, _THINNING = 3, 8
"""It fits at so many scales, each on a sample of the map that is so many times as thin."""


class NeighbourEmitter(GuidedEmitter):
    """Fits the genes of neighbouring elites to their measures, and reads off those for a new place.

    That averages out what is chance in each elite, and needs no smooth function. It also steps towards the
    better of them. It needs a grid or CVT archive, and suits maps of many cells.

    Args:
        sigma: A usual step in the genes' own units, one number, one a gene, or some by name. The default is a
            tenth of each range.
        batch_size: Solutions in a generation.
    """

    kind = "neighbour"
    memory = 1  # the archive holds all that it needs

    def __init__(self, *, sigma: GivenSigma = None, batch_size: int = 128) -> None:
        super().__init__(sigma, batch_size)

    def propose(self, outlook: Outlook, count: int, rng: np.random.Generator) -> Floats:
        features, store = self.features, outlook.archive.store
        if len(outlook.leaders) < _ALIKE // 2:
            return self.scattered(count, outlook.archive, rng)
        ranks = outlook.leaders
        if len(ranks) > _MOST_ELITES:
            ranks = rng.choice(ranks, _MOST_ELITES, replace=False)
        elites = store.fields(["objective", "measures"], ranks)
        merits = elites["objective"].reshape(len(ranks), -1) @ outlook.weights
        places = outlook.places(elites["measures"])
        anchors, targets = _aims(outlook, places, merits, count, rng)
        places, targets = places / outlook.cell_size, targets / outlook.cell_size
        if outlook.measure_dim > _MOST_MEASURES:  # too many to fit with so few neighbours
            view = rng.standard_normal((outlook.measure_dim, _MOST_MEASURES)) / np.sqrt(outlook.measure_dim)
            places, targets = places @ view, targets @ view

        near = _neighbourhoods(places, anchors, rng)
        used, copies = np.unique(near, return_inverse=True)
        solutions = store.fields(["solution"], ranks[used])["solution"]
        inputs = features.encode(solutions)
        origins = inputs[copies[:, 0]]
        ways = inputs[copies] - origins[:, None]
        alike = np.arange(count)[:, None], np.argsort(np.vecdot(ways, ways), axis=1)[:, :_ALIKE]
        steps = _steps(ways[alike], places[near[alike]], merits[near[alike]], targets, rng)
        return features.with_numbers(solutions[copies[:, 0]], origins + steps)


def _aims(
    outlook: Outlook, places: Floats, merits: Floats, count: int, rng: np.random.Generator
) -> tuple[Array, Floats]:
    """Some elites, and a place near each. Half are the places where the map lags most behind their elites."""
    anchors = rng.integers(len(places), size=count * _AIMS)
    headings = rng.standard_normal((len(anchors), outlook.measure_dim))
    targets = places[anchors] + log_uniform(_REACH, (len(anchors), 1), rng) * outlook.cell_size * headings
    leads = (merits[anchors] - outlook.to_beat(outlook.cells(targets))).reshape(count, _AIMS)
    chosen = _AIMS * np.arange(count) + leads.argmax(axis=1) * (rng.random(count) < 0.5)
    return anchors[chosen], targets[chosen]


def _neighbourhoods(places: Floats, anchors: Array, rng: np.random.Generator) -> Array:
    """Each anchor, and then some others around it.

    Next-door elites are often kin, with the same flaws. So for some anchors, the others come from a thin
    sample of the map.
    """
    from scipy.spatial import KDTree

    size, found = min(_NEAR, len(places)), []
    for level, some in enumerate(np.array_split(anchors, _LEVELS)):
        sample = rng.permutation(len(places))[: max(size, len(places) // _THINNING**level)]
        near = sample[KDTree(places[sample], balanced_tree=False).query(places[some], size)[1]]
        near[:, 0] = some
        found.append(near)
    return np.vstack(found)


def _steps(ways: Floats, places: Floats, merits: Floats, targets: Floats, rng: np.random.Generator) -> Floats:
    """From each anchor to its child, given the `ways` from it to its neighbours.

    A step goes to the fit at the target, on towards the neighbours that are better than fitted, and a little
    at random.
    """
    weights, leftover = _local_fit(places, targets)
    better = np.matvec(leftover, merits)
    better /= np.linalg.norm(better, axis=1, keepdims=True) + 1e-100
    climb, boldness, noise = rng.random((3, len(ways), 1))
    mixing = _MIXING * rng.standard_normal(merits.shape) / np.sqrt(merits.shape[1])
    weights += boldness * np.matvec(leftover, _CLIMB * climb * better + mixing)
    scatter, fitted = np.sqrt(np.square(leftover @ ways).mean(axis=(1, 2)))[:, None], np.vecmat(weights, ways)
    return np.asarray(fitted + _NOISE * noise * scatter * rng.standard_normal(fitted.shape))


def _local_fit(places: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Least squares on each group of `places`, as weights on its members.

    One set gives the value at the group's target, and a matrix gives what the fit leaves of each member.
    """
    size, centres = places.shape[1], places.mean(axis=1, keepdims=True)
    offsets = places - centres
    slopes = np.linalg.solve(offsets.mT @ offsets + 0.1 * np.eye(places.shape[2]), offsets.mT)
    return 1 / size + np.vecmat(targets - centres[:, 0], slopes), np.eye(size) - 1 / size - offsets @ slopes
