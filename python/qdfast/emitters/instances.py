"""Several instances of an evolution strategy at work: their samples, their ranking and their restarts."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.emitters.rankers import LearningRanker, Ranker
from qdfast.emitters.results import Results
from qdfast.emitters.strategies import Strategy

Restart = Literal["no_improvement", "converged"] | int
_MOST_IDLE = 10
"""An instance that has had no parents for so long would draw from the same place for ever."""
_ROUNDING = 1e-14
"""Scores that differ by no more than this share of their size tell an instance nothing."""
_RANKER = "ranker "
"""Marks the ranker's part of the state."""


class Rules(NamedTuple):
    added_first: bool
    selection: str
    restart: Restart


class Selection(NamedTuple):
    order: NDArray[np.intp]
    """Each instance's samples, best first."""
    parents: NDArray[np.intp]
    """How many of them each has selected."""


class Instances:
    def __init__(
        self, strategy: Strategy, ranker: Ranker, rules: Rules, shape: tuple[int, int], *, owns_ranker: bool
    ) -> None:
        """`shape` is (instances, samples). A borrowed ranker is taught and saved by its owner."""
        self.strategy, self.ranker, self._rules, self._shape = strategy, ranker, rules, shape
        self._owns_ranker = owns_ranker
        self.restarting = np.ones(shape[0], bool)
        self.noise = np.zeros((shape[0], shape[1] // strategy.samples_per_draw, strategy.dim))
        self._half = np.full(shape[0], shape[1] // 2)
        self._ages = np.zeros(shape[0], np.int64)
        """Generations since the restart. For an instance that waits to converge, since it had parents."""
        self._key = np.zeros((), np.int64)

    def prepare(self, starts: Callable[[int], Floats], rng: np.random.Generator) -> None:
        """Draw the next `noise`, and restart the instances that are due, at so many `starts`."""
        self._key[()] = key = int(rng.integers(2**63))
        _core.fill_normal(key, self.noise)
        if count := np.count_nonzero(self.restarting):
            self.strategy.restart(self.restarting, starts(int(count)))
            self.ranker.restart(self.restarting, rng)
            self._ages[self.restarting] = 0

    def learn(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Selection:
        """Update the strategy, and decide which instances restart."""
        shape, rules = self._shape, self._rules
        added = {name: column.reshape(*shape, *column.shape[1:]) for name, column in added.items()}
        scores = self._scores(objective.reshape(*shape, -1)[..., 0], measures.reshape(*shape, -1), added)
        gains = (added["status"] > 0).sum(axis=1)
        parents = gains if rules.selection == "filter" else self._half
        has_had_chance: Array | bool = True
        if "violation" in added:  # an instance that is still closing in on a thin region has had none
            has_had_chance = (added["violation"] == 0).mean(axis=1) > 0.25
            parents = np.where(has_had_chance, parents, self._half)
        order = np.lexsort(-scores[::-1])
        self.strategy.update(self.noise, order, parents)
        self._ages += 1

        highest, lowest = scores.max(axis=2), scores.min(axis=2)
        is_flat = (lowest >= highest * (1 - np.copysign(_ROUNDING, highest))).all(axis=0)
        self.restarting = self.strategy.stalled() | is_flat
        if rules.restart == "no_improvement":
            self.restarting |= (gains == 0) & has_had_chance
        elif isinstance(rules.restart, int):
            self.restarting |= self._ages >= rules.restart
        elif rules.selection == "filter":
            self._ages[parents > 0] = 0
            self.restarting |= self._ages >= _MOST_IDLE
        return Selection(order, parents)

    def observe(self, results: Results) -> None:
        if self._owns_ranker and isinstance(self.ranker, LearningRanker):
            is_valid = results.value > -np.inf
            if is_valid.any():
                rng = np.random.default_rng([int(self._key), results.batch_id + 1])
                self.ranker.observe(results if is_valid.all() else results[is_valid], rng)

    def get_state(self, *, with_ranker: bool) -> dict[str, Array]:
        own = {"fresh": self.restarting, "noise": self.noise, "ages": self._ages, "key": self._key}
        ranker = self.ranker.get_state() if with_ranker and self._owns_ranker else {}
        own |= {_RANKER + name: array for name, array in ranker.items()}
        return self.strategy.get_state() | {name: np.array(array) for name, array in own.items()}

    def set_state(self, state: dict[str, Array]) -> None:
        self.strategy.set_state(state)
        self.restarting = checks.shaped("fresh", state["fresh"], self.restarting.shape).astype(bool)
        self.noise = checks.finite("noise", state["noise"], self.noise.shape).copy()
        self._ages = checks.shaped("ages", state["ages"], self._ages.shape).astype(np.int64)
        self._key[()] = checks.integer("key", state["key"].item(), 0, 2**63 - 1)
        if ranker := {
            name.removeprefix(_RANKER): each for name, each in state.items() if name.startswith(_RANKER)
        }:
            self.ranker.set_state(ranker)

    def _scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Floats:
        """A stack of them, of which each breaks the ties of the one before."""
        is_lost, shown = added["value"] == -np.inf, added
        if has_lost := is_lost.any():
            objective, measures = np.where(is_lost, 0, objective), np.where(is_lost[..., None], 0, measures)
            shown = {name: np.where(is_lost.T, 0, column.T).T for name, column in added.items()}
        given = self.ranker.scores(objective, measures, shown)
        what = f"the scores of {type(self.ranker).__name__}"
        layers = [
            checks.shaped(what, checks.numeric(what, each), self._shape)
            for each in (given if isinstance(given, tuple) else [given])
        ]
        scores = np.array([added["status"], *layers] if self._rules.added_first else layers, float)
        if has_lost:
            scores[:, is_lost] = -np.inf
        return np.concatenate([-added["violation"][None], scores]) if "violation" in added else scores
