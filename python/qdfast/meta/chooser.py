"""The "auto" form: races selections of features, refines the winner, and keeps the best map so far.

Maps are compared on one database and with the same random draws, so a comparison needs no new solutions.
"""

import math
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.meta.feature_map import FeatureMap
from qdfast.meta.refiner import Refiner
from qdfast.meta.selections import MOST_ENTRANTS, Selection, Selections
from qdfast.storage import State

_SURVIVING_SHARE = 1 / 3
_CALLS_IN_A_HEAT, _MOST_DRAWS = 12, 4
"""A small heat repeats a random meta-fitness, since its maps are the hardest to tell apart."""
_PATIENCE, _LONGEST_REFINEMENT = 15, 30
"""The meta-generations of one attempt at refining: without a new champion, and in all."""
_GROWTH_BETWEEN_RACES = 4
"""The races open again when the run has spent this many times what it had when they ended."""
_MOST_ENTERED = 8 * MOST_ENTRANTS
"""Ends the races even where the features are so many that untried neighbours never run out."""
_SHARE_WHILE_REFINING, _SHARE_IN_LATER_RACES = 0.7, 0.5
_MOST_DOUBLINGS = 3


class Comparison(NamedTuple):
    """Maps that are to be scored with the same random numbers, which `draw` names."""

    maps: list[FeatureMap]
    draw: int
    fineness: float = 1.0
    """The share of the cells that their grids have."""


class Terms(NamedTuple):
    """What one meta-generation's comparisons have to work with."""

    key: int
    evaluations: int
    """Those that the run has spent."""
    is_random: bool
    """Whether the meta-fitness draws random numbers."""
    champion_score: float
    """With draw 0. If a later call gives another, the meta-fitness has noise of its own."""
    affordable_calls: float
    """Of the meta-fitness, on full grids. More maps than this are compared on coarser ones."""
    sample: Callable[[], Floats]
    """Gives features from the database, scaled to [0, 1]."""

    def is_exact(self, champion_score: float) -> bool:
        return not self.is_random and champion_score == self.champion_score

    def fineness(self, calls: int) -> float:
        return min(1.0, self.affordable_calls / calls)


type Judging[Result] = Generator[Comparison, Floats, Result]
"""Is sent the scores of each comparison. A map that failed, or that the budget did not reach, has NaN."""


class MapChooser:
    def __init__(self, selections: Selections) -> None:
        self.selections = selections
        self.champion = selections.map_of(selections.first)
        self._field: list[Selection] = []
        """Those that are still in the race, the best first."""
        self._entered: list[Selection] = []
        """Since the last opening race."""
        self._refiner: Refiner | None = None
        self._attempts = self._idle_generations = self._failed_attempts = 0
        """Of refining. The last two count from the last time that it found a new champion."""
        self._next_opening = 0
        self._has_won = False
        """Whether the first race has ended. Until then the leader of each heat is the champion."""

    @property
    def start_map(self) -> FeatureMap:
        return self.champion

    @property
    def result_map(self) -> FeatureMap:
        return self.champion

    @property
    def best_map(self) -> FeatureMap:
        return self.champion

    @property
    def rivals(self) -> list[FeatureMap]:
        """The other maps that MAP-Elites should fill before the next comparison."""
        if self._refiner:
            return [self._refiner.mean_map]
        return [self.selections.map_of(each) for each in self._field if each != self.champion.selected]

    @property
    def champion_share(self) -> float:
        """Of the new solutions. In the first races it is only one of the field."""
        if self._refiner:
            return _SHARE_WHILE_REFINING
        return max(_SHARE_IN_LATER_RACES if self._attempts else 0, 1 / (1 + len(self.rivals)))

    @property
    def pace(self) -> int:
        """Multiplies the new solutions between comparisons, which grow rarer while they find nothing."""
        return 1 << min(self._failed_attempts, _MOST_DOUBLINGS)

    def judge(self, terms: Terms) -> Judging[None]:
        """Make one meta-generation's comparisons, and decide what the next will compare."""
        rng = np.random.default_rng(terms.key)
        if self._refiner:
            yield from self._refine(self._refiner, terms)
        elif self._field:
            yield from self._run_heat(rng, terms)
        if self._field or self._refiner:
            return
        if self._entered:
            self._entered, self._next_opening = [], _GROWTH_BETWEEN_RACES * terms.evaluations
        if terms.evaluations >= self._next_opening:  # a fuller database may favour other features
            self._enter(self.selections.opening(rng))
        else:
            self._refiner = Refiner.around(self.champion, terms.sample(), self._attempts, rng)
            self._attempts, self._idle_generations = self._attempts + 1, 0

    def forget_scores(self) -> None:
        """Start choosing again, with the champion as the map to beat."""
        self._field, self._entered, self._refiner = [], [], None
        self._attempts = self._failed_attempts = self._next_opening = 0

    def get_state(self) -> State:
        return {
            "champion": self.champion.get_state(),
            "has_won": self._has_won,
            "field": [list(each) for each in self._field],
            "entered": [list(each) for each in self._entered],
            "refiner": self._refiner and self._refiner.get_state(),
            "counts": [self._attempts, self._idle_generations, self._failed_attempts, self._next_opening],
        }

    def set_state(self, state: State) -> None:
        self.champion, self._has_won = FeatureMap.from_state(state["champion"]), bool(state["has_won"])
        last = self.champion.feature_dim - 1
        self._field, self._entered = (
            [tuple(checks.integer("a feature", index, 0, last) for index in each) for each in state[name]]
            for name in ("field", "entered")
        )
        self._refiner = Refiner.from_state(state["refiner"]) if state["refiner"] else None
        self._attempts, self._idle_generations, self._failed_attempts, self._next_opening = (
            checks.integer("a count", each, 0) for each in state["counts"]
        )

    def _enter(self, selections: list[Selection]) -> None:
        self._field = selections[:MOST_ENTRANTS]
        self._entered = self._entered + self._field

    def _run_heat(self, rng: np.random.Generator, terms: Terms) -> Judging[None]:
        """The best third goes on. When one is left, a new race sets it against its neighbours."""
        field, champion = self._field, self.champion
        maps = [champion if each == champion.selected else self.selections.map_of(each) for each in field]
        scored = [champion, *(each for each in maps if each is not champion)]
        draws = min(_MOST_DRAWS, math.ceil(_CALLS_IN_A_HEAT / len(field))) if terms.is_random else 1
        table, fineness = [], terms.fineness(draws * len(scored))
        for draw in range(draws):
            table.append((yield Comparison(scored, draw, fineness)))
        scores = np.mean(table, axis=0)
        yield from self._challenge(scored, scores, fineness, terms)

        order = np.argsort([-scores[scored.index(each)] for each in maps], kind="stable")
        self._field = [field[index] for index in order[: max(1, round(_SURVIVING_SHARE * len(field)))]]
        if len(self._field) == 1:
            self._has_won = True
            winner, entered = self._field.pop(), set(self._entered)
            untried = [each for each in self.selections.neighbours(winner, rng) if each not in entered]
            if untried and len(entered) < _MOST_ENTERED:
                self._enter(untried[: MOST_ENTRANTS - 1])
                self._field.insert(0, winner)

    def _refine(self, refiner: Refiner, terms: Terms) -> Judging[None]:
        points = refiner.sample(terms.key)
        maps = [self.champion, refiner.mean_map, *map(refiner.map_at, points)]
        fineness = terms.fineness(len(maps))
        scores = yield Comparison(maps, 0, fineness)
        refiner.update(points, scores[2:])
        yield from self._challenge(maps, scores, fineness, terms)
        if self.champion is maps[0]:
            self._idle_generations += 1
        else:
            self._idle_generations = self._failed_attempts = 0
        if self._idle_generations >= _PATIENCE or refiner.age >= _LONGEST_REFINEMENT:
            self._failed_attempts += self._idle_generations == refiner.age
            self._refiner = None

    def _challenge(
        self, maps: list[FeatureMap], scores: Floats, fineness: float, terms: Terms
    ) -> Judging[None]:
        """The best of the maps replaces the champion, which is the first, if its lead is real."""
        best = int(np.argsort(-scores, kind="stable")[0])  # NaN sorts last, and a tie goes to the champion
        needs_proof = self._has_won and not (fineness == 1 and terms.is_exact(scores[0]))
        if best and (not needs_proof or (yield from _wins_duel(maps[best], self.champion, terms))):
            self.champion = maps[best]


def _wins_duel(challenger: FeatureMap, champion: FeatureMap, terms: Terms) -> Judging[bool]:
    """Whether it leads by two standard errors. The draws are new, since luck helped to single it out."""
    leads: list[float] = []
    for draw in range(_MOST_DRAWS, 2 * _MOST_DRAWS):
        held, challenged = yield Comparison([champion, challenger], draw)
        if math.isnan(held):
            return not math.isnan(challenged)
        leads.append(challenged - held)
        if not np.mean(leads) > 0:
            return False
        if terms.is_exact(held):
            return True
        if len(leads) > 1 and np.mean(leads) > 2 * np.std(leads, ddof=1) / math.sqrt(len(leads)):
            return True
    return False
