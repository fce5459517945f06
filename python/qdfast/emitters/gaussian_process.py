"""The model-guided emitter for small budgets."""

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.emitters.built_in import GivenSigma
from qdfast.emitters.guided import GuidedEmitter
from qdfast.emitters.models import process
from qdfast.emitters.models.base import Layout
from qdfast.emitters.models.imagining import ImaginedMap
from qdfast.emitters.models.mutants import mutants
from qdfast.emitters.models.outlook import Outlook
from qdfast.emitters.models.picking import Prospects, pick

_RETUNING_GROWTH = 1.4
"""The kernels are tuned again when there are this many times as many results."""
_MOST_ROWS = 500
"""For three processes. More of them get fewer, so that all take as long."""
_POOL, _GENERATIONS, _CHILDREN = 256, 3, 160
_POLISHED, _POLISHINGS, _TRIES = 24, 3, 4
_DRAWS = 16


class GaussianProcessEmitter(GuidedEmitter):
    """Proposes what has the highest expected joint improvement, as BOP-Elites does (Kent et al. 2023).

    Gaussian processes model the objectives, the measures, the constraints and the failures, from up to 500 of
    the search's results. The candidates come from MAP-Elites on their predictions. It needs a grid or CVT
    archive, and suits budgets of up to a few thousand.

    Args:
        sigma: A usual step in the genes' own units, one number, one a gene, or some by name. The default is a
            tenth of each range.
        batch_size: Solutions in a generation.
    """

    kind = "gaussian_process"
    memory = 2000
    seeks_feasible = True

    def __init__(self, *, sigma: GivenSigma = None, batch_size: int = 8) -> None:
        super().__init__(sigma, batch_size)

    def forget(self) -> None:
        super().forget()
        self._pool = self.observations.solutions
        """What the last imagined map held."""
        self._settings, self._tuned_at = np.empty((0, 0)), 0

    def propose(self, outlook: Outlook, count: int, rng: np.random.Generator) -> Floats:
        features, elites = self.features, outlook.some_leaders(_POOL, rng)
        model, layout = self._fit(outlook, elites, rng)
        effort = min(1, 3 / len(model.parts), 150 / (features.dim + outlook.measure_dim))
        imagined = ImaginedMap(model, layout, features, outlook, max(_POOL, 2 * count))
        latest = self.observations.solutions[-32:]
        imagined.offer(np.vstack([self._pool, elites, latest, self.scattered(32, outlook.archive, rng)]))
        for _ in range(_GENERATIONS):
            imagined.evolve(max(16, round(effort * _CHILDREN)), rng)
        self._pool = imagined.solutions

        def judge(solutions: Floats) -> Prospects:
            return outlook.prospects(*model.predict_with_errors(features.encode(solutions)), layout, _DRAWS)

        def best_of(solutions: Floats, prospects: Prospects, count: int) -> Floats:
            return solutions[pick(self.without_repeats(solutions, prospects), count, taken=len(self.awaited))]

        stock = np.vstack([self._pool, elites])
        parents, mates = rng.choice(stock, (2, 100 + 2 * count))
        candidates = np.vstack([self.awaited, self._pool, mutants(features, parents, mates, rng)])
        prospects = judge(candidates)
        # The best of a cell tends to lie on its edge. Small steps find how far inside is worth the safety.
        for _ in range(_POLISHINGS):
            best = best_of(candidates, prospects, _POLISHED).repeat(_TRIES, axis=0)
            children = mutants(features, best, rng.choice(stock, len(best)), rng)
            shortened = best + (children - best) * 10 ** rng.uniform(-1.5, 0, (len(best), 1))
            children = features.with_numbers(children, features.encode(shortened))
            candidates, prospects = np.vstack([candidates, children]), prospects.joined(judge(children))
        return best_of(candidates, prospects, count)

    def get_state(self) -> dict[str, Array]:
        own = {"pool": self._pool, "settings": self._settings, "tuned_at": np.array(self._tuned_at)}
        return super().get_state() | own

    def set_state(self, state: dict[str, Array]) -> None:
        super().set_state(state)
        self._pool = checks.finite("pool", state["pool"], (None, self.features.space.dim))
        self._settings = checks.finite("settings", state["settings"], (None, None))
        self._tuned_at = checks.integer("tuned_at", state["tuned_at"].item(), 0)

    def _fit(
        self, outlook: Outlook, elites: Floats, rng: np.random.Generator
    ) -> tuple[process.Processes, Layout]:
        observations = self.observations
        outputs, layout = observations.outputs(outlook)
        count = len(process.groups_of(layout))
        rows = observations.most_telling(round(_MOST_ROWS * min(1, 3 / count) ** 0.5), elites, rng)
        inputs, outputs = self.features.encode(observations.solutions[rows]), outputs[rows]
        first = process.first_settings(self.features.dim, count)
        if self._settings.shape != first.shape:  # such as after the first failure
            self._settings, self._tuned_at = first, 0
        if observations.seen >= _RETUNING_GROWTH * self._tuned_at:
            self._settings = process.tuned(self._settings, inputs, outputs, layout, rng)
            self._tuned_at = observations.seen
        return process.Processes(self._settings, inputs, outputs, layout), layout
