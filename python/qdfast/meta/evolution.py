"""The meta loop: CMA-ES over feature maps, with a short MAP-Elites run to judge each."""

import math
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.progress import progress_bar
from qdfast.archives import GridArchive
from qdfast.emitters import BuiltIn, CMAEmitter, GaussianEmitter, IsoLineEmitter, from_settings
from qdfast.emitters.strategies.cma import CMA, MOST_FULL_GENES
from qdfast.meta.database import Database
from qdfast.meta.feature_map import FeatureMap, MapKind
from qdfast.search import Evaluate, Evaluator, Search, parameter_names, wants_stop
from qdfast.storage import PathLike, State
from qdfast.storage.checkpoints import Resumable, checkpointing, uninterrupted

MetaFitness = Callable[..., Any]
Offer = tuple[Floats, Floats, Floats]

HISTORY = ("evaluations", "meta_fitness", "best_meta_fitness", "num_elites", "database_size")
FINAL_DRAWS = 20


class MetaEvolution(Resumable):
    """Evolves the measures of MAP-Elites, so that the map scores well on a meta-fitness of your own.

    After `run`, `feature_map` is the CMA-ES mean, `archive` is its map and `meta_fitness` is its score.

    Args:
        bounds: A (low, high) pair for each gene.
        ranges: A (low, high) pair for each base feature.
        feature_map: "nonlinear", "linear" or "selection"; see `FeatureMap`.
        dims: The cells along each evolved measure; at most 2^22 in all.
        hidden: The hidden units of a nonlinear map.
        emitters: Gaussian, iso+line or lattice emitters. The default is 200 of each of the first two.
        initial: The size of the starting sample, or an array of solutions.
        population: Feature maps tried in each meta-generation.
        generations_per_map: The generations of MAP-Elites that each of them gets.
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
        feature_map: MapKind = "nonlinear",
        dims: Sequence[int] = (8, 8, 8, 8),
        hidden: int = 10,
        emitters: Sequence[BuiltIn] | None = None,
        initial: int | ArrayLike = 2000,
        population: int = 5,
        generations_per_map: int = 5,
        capacity: int | None = None,
        bin_size: int = 5000,
        seed: int | None = None,
    ) -> None:
        self._bounds, self._dims = checks.intervals("bounds", bounds), checks.counts("dims", dims)
        self._middle = FeatureMap(feature_map, ranges=ranges, measure_dim=len(self._dims), hidden=hidden)
        self.database = Database(
            solution_dim=len(self._bounds), ranges=ranges, capacity=capacity, bin_size=bin_size
        )
        self._population = checks.integer("population", population, 2, 1000)
        self._generations = checks.integer("generations_per_map", generations_per_map, 1, 10_000)
        self.seed = checks.seed(seed)
        if emitters is None:
            emitters = [GaussianEmitter(batch_size=200), IsoLineEmitter(batch_size=200)]
        checked = Search(self.build(self._middle), emitters, bounds=self._bounds, initial=initial)
        self._emitters = [each for each in checked.emitters if isinstance(each, BuiltIn)]
        if self._emitters != checked.emitters or any(isinstance(each, CMAEmitter) for each in self._emitters):
            raise TypeError(
                "emitters must be Gaussian, iso+line or lattice ones: no map lives long enough to learn"
            )
        self._initial = checked._initial
        self._settings: State = {
            "bounds": self._bounds,
            "ranges": self.database._ranges,
            "feature_map": feature_map,
            "dims": self._dims,
            "hidden": self._middle.hidden,
            "emitters": [each.settings for each in self._emitters],
            "initial": self._initial,
            "population": self._population,
            "generations_per_map": self._generations,
            "capacity": self.database.capacity,
            "bin_size": self.database.bin_size,
            "seed": None if seed is None else self.seed,
        }
        genes = len(self._middle.genotype)
        # In units of a third of the genes' range about its middle, so the range is +-1.5.
        self._cma = CMA(1, genes, self._population, diagonal=genes > 2 * MOST_FULL_GENES)
        self._history: list[list[float]] = []
        self._best: tuple[float, Floats] | None = None
        self._archive: GridArchive | None = None
        self.evaluations = 0
        self.meta_fitness: float | None = None

    def __repr__(self) -> str:
        score = "" if self.meta_fitness is None else f", meta_fitness={self.meta_fitness:.6g}"
        spent = f"{self.generation:,} meta-generations, {self.evaluations:,} evaluations"
        return f"<MetaEvolution after {spent}{score}>"

    @property
    def generation(self) -> int:
        """The number of finished meta-generations."""
        return len(self._history)

    @property
    def feature_map(self) -> FeatureMap:
        """The map at the CMA-ES mean, which is the result."""
        return self._map_at(self._cma.mean[0])

    @property
    def archive(self) -> GridArchive:
        """The database, sorted into the cells of `feature_map`."""
        if self._archive is None:
            self._archive = self.build(self.feature_map)
        return self._archive

    @property
    def best_feature_map(self) -> FeatureMap:
        """The single map that scored best along the way. `build` gives its archive."""
        return self._map_at(self._best[1]) if self._best else self.feature_map

    @property
    def history(self) -> dict[str, Floats]:
        """One value a meta-generation. "meta_fitness" and "num_elites" are means over its maps."""
        return dict(zip(HISTORY, np.reshape(self._history, (-1, len(HISTORY))).T, strict=True))

    def build(self, feature_map: FeatureMap) -> GridArchive:
        """The best database entry in each cell of any feature map."""
        return self.database.build([feature_map], self._dims)[0]

    def run(
        self,
        evaluate: Evaluate,
        meta_fitness: MetaFitness,
        *,
        evaluations: int,
        executor: Executor | None = None,
        checkpoint: PathLike | None = None,
        progress: bool = False,
        callback: Callable[[Self], object] | None = None,
    ) -> Self:
        """Go on until the budget is spent. An exception costs no finished meta-generation.

        Args:
            evaluate: Takes a batch of solutions and returns (objective, base features).
            meta_fitness: Takes a map's elites, as a dict with "solution", "objective", "measures" and
                "features", and returns a score to maximise, or (score, evaluations that it took). If it
                has a parameter named `rng` it gets a seeded generator, and the result is a mean of 20 calls.
            evaluations: The total to stop at. The last meta-generation may pass it.
            executor: As in `Search.run`, like the next three. The callback follows each meta-generation.
        """
        budget = checks.integer("evaluations", evaluations)
        evaluator, judge = Evaluator(evaluate, self.database.feature_dim, {}, executor), _Judge(meta_fitness)
        checks.function("callback", callback, optional=True)
        with (
            checkpointing(checkpoint, self) as save_if_due,
            progress_bar("Evolving maps", budget, progress) as update,
        ):
            while self.evaluations < budget:
                if not len(self.database):
                    self._start(evaluator)
                    continue
                self._step(evaluator, judge)
                update(self.evaluations, f"meta-fitness {self._history[-1][1]:,.6g}")
                if wants_stop(callback, self):
                    break
                save_if_due()
            if not len(self.database):
                raise RuntimeError(
                    f"no valid result: all {self.evaluations:,} evaluations gave a NaN or an infinity"
                )
            if self.meta_fitness is None:
                draws = range(FINAL_DRAWS if judge.is_random else 1)
                self.meta_fitness = sum(judge(self.archive, self._key(2, draw))[0] for draw in draws) / len(
                    draws
                )
        if self._best is None:
            cause = (
                "meta_fitness never gave a finite score"
                if self._history
                else "the start took the whole budget"
            )
            warnings.warn(f"the feature map has not evolved: {cause}", RuntimeWarning, stacklevel=2)
        return self

    def get_state(self) -> State:
        return self._identity() | {
            "database": self.database.get_state(),
            "cma": self._cma.get_state(),
            "best": self._best,
            "meta_fitness": self.meta_fitness,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings = state["settings"]
        run = cls(**settings | {"emitters": [from_settings(each) for each in settings["emitters"]]})
        run._adopt(state)
        return run

    def _identity(self) -> State:
        history = np.reshape(self._history, (-1, len(HISTORY)))
        steps = [self.evaluations, int(self.meta_fitness is not None)]
        return {"settings": self._settings, "key": self.seed, "steps": steps, "history": history}

    def _adopt(self, state: State) -> None:
        self.database = Database.from_state(state["database"])
        self._cma.set_state(state["cma"])
        self._history = checks.floats("history", state["history"], (None, len(HISTORY))).tolist()
        self._best = state["best"] and (float(state["best"][0]), state["best"][1])
        self.seed, self.evaluations = checks.seed(state["key"]), checks.integer("steps", state["steps"][0], 0)
        self._archive, self.meta_fitness = None, state["meta_fitness"]

    def _key(self, stream: int, index: int) -> int:
        """Names a random stream of the current meta-generation."""
        return _core.derive_key(_core.derive_key(self.seed, self.evaluations), stream << 32 | index)

    def _map_at(self, point: Floats) -> FeatureMap:
        low, high = self._middle.gene_range
        return self._middle.with_genotype(((low + high) / 2 + point * (high - low) / 3).clip(low, high))

    def _start(self, evaluator: Evaluator) -> None:
        archive, key = self.build(self._middle), self._key(0, 0)
        # Given solutions that all failed are not tried again.
        initial = (
            len(self._initial)
            if self.evaluations and isinstance(self._initial, np.ndarray)
            else self._initial
        )
        search = Search(archive, self._emitters, bounds=self._bounds, initial=initial, seed=key)
        offers = [_one_generation(search, evaluator, self._middle)]
        with uninterrupted():
            self._commit(offers, 0)

    def _step(self, evaluator: Evaluator, judge: "_Judge") -> None:
        noise = np.empty((1, self._population, self._cma.dim))
        _core.fill_normal(self._key(3, 0), noise)
        points = self._cma.sample(noise).clip(-1.5, 1.5)
        maps = [self._map_at(point) for point in points[0]]
        archives = self.database.build(maps, self._dims)
        offers: list[Offer] = []
        verdicts = []
        for index, (feature_map, archive) in enumerate(zip(maps, archives, strict=True)):
            search = Search(archive, self._emitters, bounds=self._bounds, seed=self._key(0, index))
            offers += [_one_generation(search, evaluator, feature_map) for _ in range(self._generations)]
            verdicts.append(judge(archive, self._key(1, index)))
        scores = np.array([score for score, _ in verdicts])
        order = np.argsort(-scores, kind="stable")  # NaN sorts last
        valid = scores[~np.isnan(scores)].tolist() or [math.nan]

        # Nothing has changed so far, so an exception above leaves a run that can go on.
        with uninterrupted():
            self._commit(offers, sum(cost for _, cost in verdicts))
            self._cma.update(self._cma.noise_of(points), order[None])
            self._cma.restart(stalled := self._cma.stalled(), self._cma.mean[stalled])
            if max(valid) > (self._best[0] if self._best else -math.inf):
                self._best = max(valid), points[0, order[0]]
            elites = sum(map(len, archives)) / len(archives)
            self._history.append(
                [self.evaluations, sum(valid) / len(valid), max(valid), elites, len(self.database)]
            )

    def _commit(self, offers: list[Offer], other_evaluations: int) -> None:
        solution, objective, features = map(np.concatenate, zip(*offers, strict=True))
        self.database.add(solution, objective, features)
        self.evaluations += len(solution) + other_evaluations
        self._archive = self.meta_fitness = None


def _one_generation(search: Search, evaluator: Evaluator, feature_map: FeatureMap) -> Offer:
    solutions = search.ask()
    scores, raw, extras = evaluator(solutions.copy(), search._seeds_key)
    if extras:
        raise ValueError(f"meta-evolution keeps no extra fields, but evaluate returned {list(extras)}")
    # Copied, since the function may fill the same arrays again before the database sees them.
    objective = checks.floats("objective", scores, (len(solutions),)).copy()
    features = checks.columns("features", raw, len(solutions), feature_map.feature_dim).copy()
    search.tell(objective, feature_map(features), features=features)
    return solutions, objective, features


class _Judge:
    """Calls the user's meta-fitness, and gives the score (NaN if it failed) and its cost."""

    def __init__(self, function: MetaFitness) -> None:
        checks.function("meta_fitness", function)
        self._function, self.is_random = function, "rng" in parameter_names(function)

    def __call__(self, archive: GridArchive, key: int) -> tuple[float, int]:
        elites: dict[str, Array] = archive.data(["solution", "objective", "measures", "features"])
        result = (
            self._function(elites, rng=np.random.default_rng(key))
            if self.is_random
            else self._function(elites)
        )
        raw, cost = result if isinstance(result, tuple) and len(result) == 2 else (result, 0)
        score = float(checks.floats("the result of meta_fitness", raw, ()))
        return score if math.isfinite(score) else math.nan, checks.integer(
            "the cost of meta_fitness", cost, 0
        )
