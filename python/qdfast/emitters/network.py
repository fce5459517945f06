"""The model-guided emitter for larger budgets."""

import math

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.emitters.built_in import GivenSigma
from qdfast.emitters.guided import GuidedEmitter
from qdfast.emitters.models.base import Layout
from qdfast.emitters.models.mutants import mutants
from qdfast.emitters.models.network import Network
from qdfast.emitters.models.outlook import Outlook
from qdfast.emitters.models.picking import pick
from qdfast.emitters.models.steering import steered

_TRAINING_STEPS, _MUTANTS, _DRAWS = 30, 12, 4
_FULL_EFFORT_WIDTH = 36
"""With more inputs and measures than this, it trains less and tries fewer candidates."""
_REACH, _CLIMB = (0.2, 25), (0.015, 1.0)
"""The ends of how far it steers, in cells, and of a step uphill, where each range is 1."""
_LIKENESS = 1.0
"""The distance over which a child's misfit stays like its parent's, where each range is 1."""
_LUCK = 0.7
"""The share of the usual misfit that counts as a chance of doing better."""


class NetworkEmitter(GuidedEmitter):
    """Proposes the children of elites that a small neural network expects most of.

    The network learns the objectives, the measures, the constraints and the failures from up to 4,000 of the
    search's results. Some candidates are steered along its slopes to another cell and uphill; the others are
    mutants. It needs a grid or CVT archive, and suits budgets from a few thousand up.

    Args:
        sigma: A usual step in the genes' own units, one number, one a gene, or some by name. The default is a
            tenth of each range.
        batch_size: Solutions in a generation.
    """

    kind = "network"
    memory = 4000

    def __init__(self, *, sigma: GivenSigma = None, batch_size: int = 128) -> None:
        super().__init__(sigma, batch_size)

    def forget(self) -> None:
        super().forget()
        self._network = Network(self.features.dim, 0)

    def propose(self, outlook: Outlook, count: int, rng: np.random.Generator) -> Floats:
        features = self.features
        effort = min(1, _FULL_EFFORT_WIDTH / (features.dim + outlook.measure_dim))
        layout, misfit = self._learn(outlook, math.ceil(_TRAINING_STEPS * effort**0.5), rng)
        network, known = self._network, layout.measures.stop

        ranks, lineage = np.unique(
            rng.choice(outlook.leaders, count * (1 + math.ceil(_MUTANTS * effort))), return_inverse=True
        )
        elites = outlook.archive.store.fields(["solution", "objective", "measures"], ranks)
        parents, places = elites["solution"][lineage], outlook.places(elites["measures"])
        mates = outlook.mates_for(places[lineage], rng)
        children = mutants(features, parents, mates, rng)
        if len(guided := steered(network, layout, features, outlook, parents[:count], _REACH, _CLIMB, rng)):
            children[:count] = guided

        candidates = np.vstack([self.awaited, children])
        inputs, starts = features.encode(candidates), features.encode(elites["solution"])
        # The network is off at each parent by a known amount, and near it by much the same.
        offsets = np.column_stack([elites["objective"], places]) - network.predict(starts)[:, :known]
        means, likeness, own = (
            network.predict(inputs),
            np.zeros((len(inputs), 1)),
            slice(len(self.awaited), None),
        )
        steps = inputs[own] - starts[lineage]
        likeness[own, 0] = np.exp(-np.sqrt(np.vecdot(steps, steps)) / _LIKENESS)
        means[own, :known] += likeness[own] * offsets[lineage]
        errors = _LUCK * misfit * np.sqrt(1.001 - likeness**2)
        prospects = self.without_repeats(candidates, outlook.prospects(means, errors, layout, _DRAWS))
        # New cells are worth the most, but the way to the last of them leads through better elites.
        bold = pick(prospects, (count + 1) // 2, taken=len(self.awaited))
        gains = np.where(
            outlook.to_beat(prospects.cells) > outlook.floor, prospects.gains, np.minimum(prospects.gains, 0)
        )
        gains[bold] = -2
        careful = pick(prospects._replace(gains=gains), count // 2, taken=len(self.awaited))
        return np.vstack([candidates[bold], candidates[careful]])

    def get_state(self) -> dict[str, Array]:
        own = self._network.weights.get_state() | {"outputs": np.array(self._network.outputs)}
        return super().get_state() | own

    def set_state(self, state: dict[str, Array]) -> None:
        super().set_state(state)
        outputs = checks.integer("outputs", state["outputs"].item(), 0, state["weights"].size)
        self._network = Network(self.features.dim, outputs)
        self._network.weights.set_state(state)

    def _learn(self, outlook: Outlook, steps: int, rng: np.random.Generator) -> tuple[Layout, Floats]:
        """Also returns how far each output is usually off."""
        outputs, layout = self.observations.outputs(outlook)
        if self._network.outputs != outputs.shape[1]:  # such as after the first failure
            self._network = Network(self.features.dim, outputs.shape[1])
        inputs = self.features.encode(self.observations.solutions)
        self._network.train(inputs, outputs, steps, rng)
        return layout, self._network.misfit(inputs[-256:], outputs[-256:])
