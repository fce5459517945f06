"""The state of a meta-evolution, which changes only at the end of a round."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import GridArchive
from qdfast.meta import grids
from qdfast.meta.chooser import MapChooser
from qdfast.meta.control import ParameterControl
from qdfast.meta.database import Database
from qdfast.meta.evolver import MapEvolver
from qdfast.meta.feature_map import FeatureMap
from qdfast.search.ledger import Ledger
from qdfast.storage import State

HISTORY = ("evaluations", "meta_fitness", "best_meta_fitness", "num_elites", "database_size")
Offer = tuple[Floats, Floats, Floats]
"""Solutions, with their objectives and base features."""


class Stream(IntEnum):
    SEARCH, META_FITNESS, FINAL_SCORE, MAPS = range(4)


class Engine:
    def __init__(
        self,
        settings: State,
        seed: int,
        control: ParameterControl,
        database: Database,
        evolver: MapEvolver | MapChooser,
    ) -> None:
        self.settings, self.seed, self.control = settings, seed, control
        self.database, self.evolver, self.ledger = database, evolver, Ledger()
        self.history: list[list[float]] = []
        self.evaluations = 0
        self.meta_fitness: float | None = None
        self._archive: GridArchive | None = None
        self._kept: Offer | None = None
        """Elites that every map is offered, since the database's coarse bins may have dropped them."""

    @property
    def archive(self) -> GridArchive:
        if self._archive is None:
            self._archive = self.build(self.evolver.result_map)
        return self._archive

    @property
    def first_job(self) -> int:
        """The jobs of the next round are numbered from here."""
        return self.evaluations << 32

    def build(self, feature_map: FeatureMap) -> GridArchive:
        return self.build_all([checks.instance("feature_map", feature_map, FeatureMap)])[0]

    def build_all(self, maps: Sequence[FeatureMap], fineness: float = 1.0) -> list[GridArchive]:
        """`fineness` is the share of the cells to use. Maps of one size share a pass over the database."""
        archives: dict[int, GridArchive] = {}
        for size in {each.measure_dim for each in maps}:
            alike = {index: each for index, each in enumerate(maps) if each.measure_dim == size}
            dims = grids.coarser(self.settings["dims"] or grids.even_dims(size), fineness)
            archives.update(zip(alike, self.database.build(list(alike.values()), dims), strict=True))
        if self._kept:
            solution, objective, features = self._kept
            for index, feature_map in enumerate(maps):
                archives[index].add(solution, objective, feature_map(features), features=features)
        return [archives[index] for index in range(len(maps))]

    def keep(self, archive: GridArchive) -> None:
        """Hold on to these elites, in the place of those held so far."""
        elites = archive.data(("solution", "objective", "features"))
        self._kept = elites["solution"], elites["objective"], elites["features"].clip(*self.database.ranges.T)

    def key(self, stream: Stream, index: int = 0) -> int:
        """Names a random stream of the next round."""
        return _core.derive_key(_core.derive_key(self.seed, self.evaluations), stream << 32 | index)

    def commit(self, offers: Sequence[Offer], other_evaluations: int = 0) -> None:
        if offers:
            self.database.add(*map(np.concatenate, zip(*offers, strict=True)))
        self.evaluations += sum(len(solution) for solution, _, _ in offers) + other_evaluations
        self._archive = self.meta_fitness = None
        self.ledger.jobs.clear()
        self.ledger.remembered = {
            number: job for number, job in self.ledger.remembered.items() if number >= self.first_job
        }

    def empty_database(self) -> None:
        sizes = {name: self.settings[name] for name in ("ranges", "capacity", "bin_size")}
        self.database = Database(solution_dim=self.database.solution_dim, **sizes)
        self._kept = None

    def get_state(self) -> State:
        own = {"database": self.database.get_state(), "kept": self._kept, "meta_fitness": self.meta_fitness}
        return own | self.evolver.get_state() | {"ledger": self.ledger.get_state()}

    def set_state(self, state: State) -> None:
        self.database = Database.from_state(state["database"])
        self.evolver.set_state(state)
        self._kept = self._checked_offer(*state["kept"]) if state["kept"] else None
        self.history = checks.floats("history", state["history"], (None, len(HISTORY))).tolist()
        self.seed, self.evaluations = checks.seed(state["key"]), checks.integer("steps", state["steps"][0], 0)
        self._archive, self.meta_fitness = None, state["meta_fitness"]
        self.ledger.set_state(state["ledger"])

    def _checked_offer(self, solution: Floats, objective: Floats, features: Floats) -> Offer:
        count, database = len(objective), self.database
        return (
            checks.finite("the kept solutions", solution, (count, database.solution_dim)),
            checks.finite("the kept objectives", objective, (count,)),
            checks.finite("the kept features", features, (count, database.feature_dim)),
        )
