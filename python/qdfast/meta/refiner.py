"""CMA-ES over changes to a map, which make it a residual network."""

from typing import Self

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast._base.threads import one_blas_thread
from qdfast.emitters.strategies import CMA, MOST_FULL_GENES
from qdfast.meta.feature_map import FeatureMap
from qdfast.storage import State

SAMPLE_SIZE = 512
_POPULATION = 16
_MOST_INPUTS, _UNITS_AT_ONCE = 24, 3
"""CMA-ES sees only a few hundred maps in an attempt, so it is given few genes."""
_STEP, _FRAME_STEP = 0.5, 0.1
"""Of the weights together, and of a measure's mean and spread, in standard deviations of that measure."""
_LEAST_VARIANCE = 0.05
"""Keeps a direction in which the features hardly vary from being stretched without limit."""
_UNIT_SLOPE = 0.25
"""A hidden unit rises over four standard deviations, so it is a hinge that rarely meets its upper clip."""
_UNIT_GAIN = 2 / _UNIT_SLOPE
"""Gives a unit about the spread of a whitened feature."""


class Refiner:
    """Searches around `base`, which is the map at the origin.

    Steps are taken on whitened features, and each measure is then brought back to the base's mean and spread
    on the sample, which have genes of their own. So no step depends on the features' scales, and none pushes
    a measure off the grid. Every row of weights here ends in a bias.

    Args:
        base: A selection or a residual map.
        sample: Features of some solutions, scaled to [0, 1].
        inputs: The features whose weights may change.
        units: The hidden units whose weights may change.
        directions: Where each of these units starts if the base does not use it, in whitened features.
    """

    def __init__(
        self, base: FeatureMap, sample: Floats, inputs: list[int], units: list[int], directions: Floats
    ) -> None:
        self._base, self._sample, self._inputs, self._units = base, sample, inputs, units
        self._directions, self._whitening = directions, _whitening(sample, inputs)
        self._white = _apply(self._whitening, sample)
        self._hidden, self._output = _residual_weights(base)
        for unit, direction in zip(units, directions, strict=True):
            if not self._output[:, base.feature_dim + unit].any():
                self._hidden[unit] = _UNIT_SLOPE * direction @ self._whitening
        unclipped = _apply(self._output, np.hstack([sample, _apply(self._hidden, sample).clip(0, 1)]))
        self._centre, self._spread = unclipped.mean(axis=0), unclipped.std(axis=0)
        self._measure_genes = base.measure_dim * (len(inputs) + len(units) + 2)
        genes = self._measure_genes + len(units) * (len(inputs) + 1)
        self._cma = CMA(1, genes, _POPULATION, diagonal=genes > MOST_FULL_GENES)

    @classmethod
    def around(cls, base: FeatureMap, sample: Floats, attempt: int, rng: np.random.Generator) -> Self:
        """The first attempt changes only linear weights. Each later one also takes the next hidden units."""
        linear = _residual_weights(base)[1][:, : base.feature_dim]
        used_first = np.argsort(~linear.any(axis=0) + rng.random(base.feature_dim))
        inputs = sorted(used_first[:_MOST_INPUTS].tolist())
        count = min(_UNITS_AT_ONCE, base.hidden) if attempt else 0
        units = [((attempt - 1) * count + index) % base.hidden for index in range(count)]
        # A unit that lies along a measure can bend it, which evens out a skewed feature.
        along_measures = linear @ sample.T @ _apply(_whitening(sample, inputs), sample)
        along_measures = rng.permutation(along_measures) * rng.choice([-1, 1], (base.measure_dim, 1))
        directions = np.vstack([along_measures, rng.uniform(-1, 1, (count, len(inputs)))])[:count]
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
        return cls(base, sample, inputs, units, directions)

    @property
    def mean_map(self) -> FeatureMap:
        return self.map_at(self._cma.mean[0])

    @property
    def age(self) -> int:
        """The number of updates."""
        return int(self._cma.age[0])

    def sample(self, key: int) -> Floats:
        noise = np.empty((1, _POPULATION, self._cma.dim))
        _core.fill_normal(key, noise)
        return np.asarray(self._cma.sample(noise)[0])

    def update(self, points: Floats, scores: Floats) -> None:
        self._cma.update(self._cma.noise_of(points[None]), np.argsort(-scores, kind="stable")[None])

    def map_at(self, point: Floats) -> FeatureMap:
        base, count, limit = self._base, len(self._inputs), _core.MAX_RESIDUAL_WEIGHT
        of_measures, of_units = np.split(point, [self._measure_genes])
        with one_blas_thread():
            hidden = self._hidden_at(of_units.reshape(len(self._units), count + 1))
            activity = _apply(hidden, self._sample).clip(0, 1)
            output = self._output_at(of_measures.reshape(base.measure_dim, -1), activity)
        genotype = np.concatenate([hidden.ravel(), output.ravel()]).clip(-limit, limit)
        return FeatureMap(
            "residual", genotype, ranges=base.ranges, measure_dim=base.measure_dim, hidden=base.hidden
        )

    def get_state(self) -> State:
        opened = {"inputs": self._inputs, "units": self._units, "directions": self._directions}
        return {"base": self._base.get_state(), "sample": self._sample, "cma": self._cma.get_state()} | opened

    @classmethod
    def from_state(cls, state: State) -> Self:
        base = FeatureMap.from_state(state["base"])
        inputs = [checks.integer("an input", each, 0, base.feature_dim - 1) for each in state["inputs"]]
        units = [checks.integer("a unit", each, 0, base.hidden - 1) for each in state["units"]]
        sample = checks.finite("sample", state["sample"], (None, base.feature_dim))
        directions = checks.finite("directions", state["directions"], (len(units), len(inputs)))
        refiner = cls(base, sample, inputs, units, directions)
        refiner._cma.set_state(state["cma"])
        return refiner

    def _hidden_at(self, genes: Floats) -> Floats:
        """Each open unit has a gene for each whitened feature and one for its bias."""
        hidden, change = self._hidden.copy(), _STEP / np.sqrt(len(self._inputs)) * _UNIT_SLOPE * genes
        hidden[self._units] += change[:, :-1] @ self._whitening
        hidden[self._units, -1] += change[:, -1]
        return hidden

    def _output_at(self, genes: Floats, activity: Floats) -> Floats:
        """Each measure has a gene for each whitened feature and open unit, and for its mean and spread."""
        count, features = len(self._inputs), self._base.feature_dim
        change = _STEP / np.sqrt(count) * self._spread[:, None] * genes[:, :-2]
        of_units = _UNIT_GAIN * change[:, count:]
        # What is linear in a unit is taken out again, so that its gene only bends the measure.
        slopes = activity[:, self._units].T @ self._white / len(activity)
        output = self._output.copy()
        output[:, :features] += (change[:, :count] - of_units @ slopes) @ self._whitening[:, :-1]
        output[:, [features + unit for unit in self._units]] += of_units

        unclipped = _apply(output, np.hstack([self._sample, activity]))
        shift, stretch = _FRAME_STEP * genes[:, -2:].T.clip(-50, 50)
        scale = np.exp(stretch) * self._spread / np.maximum(unclipped.std(axis=0), 1e-12)
        output *= scale[:, None]
        output[:, -1] += self._centre + shift * self._spread - scale * unclipped.mean(axis=0)
        return output


def _apply(rows: Floats, inputs: Floats) -> Floats:
    return np.asarray(inputs @ rows[:, :-1].T + rows[:, -1])


def _residual_weights(base: FeatureMap) -> tuple[Floats, Floats]:
    """The rows of the hidden units and of the measures, in the residual map that equals `base`."""
    features, units = base.feature_dim, base.hidden
    if base.selected is None:
        hidden, output = np.split(base.genotype, [units * (features + 1)])
        return hidden.reshape(units, -1), output.reshape(base.measure_dim, -1)
    output = np.zeros((base.measure_dim, features + units + 1))
    output[np.arange(base.measure_dim), base.selected] = 1
    return np.zeros((units, features + 1)), output


def _whitening(sample: Floats, inputs: list[int]) -> Floats:
    """Rows that make the inputs uncorrelated, with a mean of 0 and a variance of 1."""
    centre, spread = sample[:, inputs].mean(axis=0), sample[:, inputs].std(axis=0)
    scale = np.divide(1, spread, out=np.zeros(len(inputs)), where=spread > 1e-6)
    standard = (sample[:, inputs] - centre) * scale
    with one_blas_thread():
        variances, axes = np.linalg.eigh(standard.T @ standard / len(sample))
    weights = (axes / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))) @ axes.T * scale
    rows = np.zeros((len(inputs), sample.shape[1] + 1))
    rows[:, inputs], rows[:, -1] = weights, -weights @ centre
    return rows
