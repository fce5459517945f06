"""The meta loop: CMA-ES over feature maps, with a short MAP-Elites run to judge each."""

from collections.abc import Sequence
from typing import Literal, Self, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast._base.checks import Floats
from qdfast._base.frozen import Frozen
from qdfast.archives import GridArchive
from qdfast.archives.extents import warn_if_outside
from qdfast.emitters import BuiltIn, Emitter, GaussianEmitter, IsoLineEmitter, from_settings
from qdfast.meta.chooser import MapChooser
from qdfast.meta.control import Control, Effort, ParameterControl
from qdfast.meta.database import Database
from qdfast.meta.engine import HISTORY, Engine
from qdfast.meta.evolver import MapEvolver
from qdfast.meta.feature_map import FeatureMap, MapKind
from qdfast.meta.plan import MetaPlan
from qdfast.meta.scoring import MetaFitness
from qdfast.meta.selections import Selections
from qdfast.search import Evaluate, Search
from qdfast.search.options import RunOptions, RunSettings
from qdfast.search.running import run_plan
from qdfast.storage import State
from qdfast.storage.checkpoints import Resumable

START_SIZE, BATCH_SIZE, POPULATION, GENERATIONS_PER_MAP = 2000, 400, 5, 5
PAPER_DIMS = 8, 8, 8, 8
"""The paper's sizes."""

Method = Literal["auto", MapKind]


def default_emitters(batch_size: int = BATCH_SIZE) -> list[BuiltIn]:
    return [
        GaussianEmitter(batch_size=batch_size // 2),
        IsoLineEmitter(batch_size=batch_size - batch_size // 2),
    ]


class MetaEvolution(Frozen, Resumable):
    """Evolves the measures of MAP-Elites, so that the map scores well on a meta-fitness of your own.

    After `run`, `feature_map` is the result, `archive` is its map and `meta_fitness` is its score.

    Args:
        bounds: A (low, high) pair for each gene.
        ranges: A (low, high) pair for each base feature.
        feature_map: "nonlinear", "linear" or "selection" evolves that form of `FeatureMap` with the paper's
            method. "auto" compares selections of the features, and refines the best into a residual map
            if that scores higher.
        dims: The cells along each evolved measure; at most 2^22 in all. The default is 4,096 cells: on one
            to four measures with "auto", which chooses their number, and otherwise on four.
        hidden: The hidden units of a nonlinear or residual map.
        emitters: Gaussian, iso+line or lattice emitters. The default is 200 of each of the first two.
        initial: The size of the starting sample, or an array of solutions.
        population: Feature maps tried in each meta-generation.
        generations_per_map: The generations of MAP-Elites that each of them gets. With "auto", the best
            maps share `population` times as many between two comparisons.
        mutation_control: How the mutation rate moves between 0.008 and 8 times the emitters' own. "annealing"
            lowers it as the budget is spent, and "gene" evolves it with each map. A Gaussian or iso+line
            emitter has no rate, so its noise is scaled.
        generations_control: The same for the generations of each map, between 1 and 10 times
            `generations_per_map`. Both controls are for the paper's three forms.
        capacity: Of the database; see `Database`.
        bin_size: Of the database.
        seed: Decides every draw. None draws a fresh one.
    """

    kind = "meta-evolution"

    def __init__(
        self,
        *,
        bounds: ArrayLike,
        ranges: ArrayLike,
        feature_map: Method = "nonlinear",
        dims: Sequence[int] | None = None,
        hidden: int = 10,
        emitters: Sequence[Emitter] | None = None,
        initial: int | ArrayLike = START_SIZE,
        population: int = POPULATION,
        generations_per_map: int = GENERATIONS_PER_MAP,
        mutation_control: Control = "static",
        generations_control: Control = "static",
        capacity: int | None = None,
        bin_size: int = 5000,
        seed: int | None = None,
    ) -> None:
        box, key = checks.bounds(bounds), checks.seed(seed)
        is_auto = checks.choice("feature_map", feature_map, get_args(Method)) == "auto"
        sizes = checks.counts("dims", PAPER_DIMS if dims is None else dims)
        form = "selection" if feature_map == "auto" else feature_map
        middle = FeatureMap(form, ranges=ranges, measure_dim=len(sizes), hidden=hidden)
        database = Database(solution_dim=len(box), ranges=ranges, capacity=capacity, bin_size=bin_size)
        if emitters is None:
            emitters = default_emitters()
        checked = Search(database.build([middle], sizes)[0], emitters, bounds=box, initial=initial).engine
        if not checked.emitters.is_in_core:
            raise TypeError(
                "emitters must be Gaussian, iso+line or lattice ones: no map lives long enough to learn"
            )
        settings: State = {
            "bounds": box,
            "ranges": database.ranges,
            "feature_map": feature_map,
            "dims": None if is_auto and dims is None else sizes,
            "hidden": middle.hidden,
            "emitters": checked.emitters.settings,
            "initial": checked.start.initial,
            "population": checks.integer("population", population, 2, 1000),
            "generations_per_map": checks.integer("generations_per_map", generations_per_map, 1, 10_000),
            "mutation_control": mutation_control,
            "generations_control": generations_control,
            "capacity": database.capacity,
            "bin_size": database.bin_size,
            "seed": None if seed is None else key,
        }
        usual = Effort(checked.emitters.given, settings["generations_per_map"])
        control = ParameterControl(mutation_control, generations_control, usual, checked.space)
        if is_auto and not control.is_static:
            raise ValueError(
                "mutation_control and generations_control belong to the paper's method; give "
                'feature_map="nonlinear", "linear" or "selection" with them'
            )
        evolver = (
            MapChooser(Selections(database.ranges, settings["dims"], middle.hidden))
            if is_auto
            else MapEvolver(middle, settings["population"], has_control_gene=control.has_gene)
        )
        self.engine = Engine(settings, key, control, database, evolver)

    unkept = tuple(users_code.parameter_names(__init__))

    def __repr__(self) -> str:
        score = "" if self.meta_fitness is None else f", meta_fitness={self.meta_fitness:.6g}"
        spent = f"{self.generation:,} meta-generations, {self.evaluations:,} evaluations"
        return f"<MetaEvolution after {spent}{score}>"

    @property
    def generation(self) -> int:
        """The number of finished meta-generations."""
        return len(self.engine.history)

    @property
    def evaluations(self) -> int:
        """Those of the start and the finished meta-generations, with what the meta-fitness has reported."""
        return self.engine.evaluations

    @property
    def feature_map(self) -> FeatureMap:
        """The result: the map at the CMA-ES mean, or with "auto" the one that no other has beaten."""
        return self.engine.evolver.result_map

    @property
    def archive(self) -> GridArchive:
        """The database, sorted into the cells of `feature_map`."""
        return self.engine.archive

    @property
    def meta_fitness(self) -> float | None:
        """The score of `archive`, once a run has ended."""
        return self.engine.meta_fitness

    @property
    def best_feature_map(self) -> FeatureMap:
        """The single map that scored best along the way, or with "auto" the result. See also `build`."""
        return self.engine.evolver.best_map

    @property
    def database(self) -> Database:
        return self.engine.database

    @property
    def seed(self) -> int:
        """The given seed, or the one that was drawn."""
        return self.engine.seed

    @property
    def history(self) -> dict[str, Floats]:
        """One value a meta-generation. "meta_fitness" and "num_elites" are means over its maps.

        With "auto" they are those of the leading map.
        """
        return dict(zip(HISTORY, np.reshape(self.engine.history, (-1, len(HISTORY))).T, strict=True))

    def build(self, feature_map: FeatureMap) -> GridArchive:
        """The best database entry in each cell of any feature map."""
        return self.engine.build(feature_map)

    def run(
        self,
        evaluate: Evaluate,
        meta_fitness: MetaFitness,
        *,
        evaluations: int,
        whole_generations: bool = False,
        **options: Unpack[RunOptions],
    ) -> Self:
        """Go on until the budget is spent.

        The options are those of `Search.run`. The callback follows each meta-generation. Workers run
        `evaluate` and do not change the result, and `meta_fitness` stays in this process.

        Args:
            evaluate: Takes a batch of solutions and returns (objective, base features).
            meta_fitness: Takes a map's elites, as a dict with "solution", "objective", "measures" and
                "features", and returns a score to maximise, or (score, evaluations that it took). If it
                has a parameter named `rng` that you have given no value, it gets a seeded generator, and the
                result is a mean of 20 calls.
            evaluations: The total to stop at. The last meta-generation is cut to fit. Only what its
                meta-fitness reports, which is known afterwards, can pass it.
            whole_generations: Finish the last meta-generation instead, as the paper does. Then a run that is
                given a larger budget later ends as one that had it from the start.
        """
        plan = MetaPlan(
            self.engine,
            evaluate,
            meta_fitness,
            checks.integer("evaluations", evaluations),
            bool(whole_generations),
        )
        run_plan(self, self.engine.ledger, plan, RunSettings(options))
        if not len(self.database):
            raise RuntimeError(
                f"no valid result: all {self.evaluations:,} evaluations gave a NaN or an infinity"
            )
        if np.isnan(self.history["best_meta_fitness"]).all():
            cause = (
                "meta_fitness never gave a finite score"
                if self.generation
                else "the start took the whole budget"
            )
            users_code.warn(f"the feature map has not evolved: {cause}")
        database = self.database
        warn_if_outside(database.extents, database.ranges, "feature", "Features are clipped to their ranges")
        return self

    def get_state(self) -> State:
        return self.identity() | self.engine.get_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings = state["settings"]
        run = cls(**settings | {"emitters": [from_settings(each) for each in settings["emitters"]]})
        run.set_state(state)
        return run

    def identity(self) -> State:
        return {
            "settings": self.engine.settings,
            "key": self.seed,
            "steps": [self.evaluations, int(self.meta_fitness is not None)],
            "progress": self.engine.ledger.progress,
            "history": np.reshape(self.engine.history, (-1, len(HISTORY))),
        }

    def set_state(self, state: State) -> None:
        self.engine.set_state(state)
