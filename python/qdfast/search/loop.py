"""Ask, tell, and the loop of both."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.progress import progress_bar
from qdfast.archives import KINDS, Archive
from qdfast.emitters import BuiltIn, Emitter
from qdfast.problems.benchmarks import NativeProblem
from qdfast.search.evaluation import Evaluate, Evaluator, wants_stop
from qdfast.search.team import Team, revive
from qdfast.space.sampling import sobol
from qdfast.storage import PathLike, State
from qdfast.storage.checkpoints import Resumable, checkpointing, uninterrupted

_RECORD = 5
_ORIGIN = "the number and the summed objective of the starting elites"
# Random streams of a generation, past those of the emitters.
_START, _SEEDS = 2**32, 2**32 + 1


class _Pending(NamedTuple):
    """A batch that waits for `tell`. It lapses by itself when its generation ends."""

    generation: int
    solutions: Floats
    spans: list[list[int]]


class Search(Resumable):
    """Emitters propose solutions, you evaluate them, and the archive keeps the elites.

    Args:
        archive: A grid, CVT or Voronoi archive, which the search fills.
        emitters: Each gives a batch in every generation.
        bounds: A (low, high) pair for each gene; None leaves a side open.
        x0: A solution to start around. Without it, an empty archive starts from a Sobol sample of the bounds.
        initial: The first generation: the size of that sample, or an array of solutions.
        seed: Decides every draw of the search. None draws a fresh one.
    """

    kind = "search"
    _pending: _Pending | None

    def __init__(
        self,
        archive: Archive,
        emitters: Sequence[BuiltIn | Emitter],
        *,
        bounds: ArrayLike | None = None,
        x0: ArrayLike | None = None,
        initial: int | ArrayLike | None = None,
        seed: int | None = None,
    ) -> None:
        self.archive: Archive = checks.instance("archive", archive, Archive)
        dim = archive.solution_dim
        pairs = np.tile([-np.inf, np.inf], (dim, 1)) if bounds is None else bounds
        self._bounds = checks.intervals("bounds", pairs, dim, open_ended=True)
        self._is_boxed = bool(np.isfinite(self._bounds).all())
        self._x0 = None if x0 is None else checks.within("x0", x0, self._bounds, single=True)
        self._initial = self._check_initial(initial)
        self._team = Team(emitters, archive, self._bounds, self._x0)
        self.seed = checks.seed(seed)
        self._given_seed = None if seed is None else self.seed
        self._connect(np.empty((0, _RECORD)))

    def __repr__(self) -> str:
        spent = f"{self.generation:,} generations, {self.evaluations:,} evaluations"
        return f"<Search after {spent}: {self.archive!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.get_state(), self.emitters)

    @property
    def emitters(self) -> list[BuiltIn | Emitter]:
        return list(self._team.given)

    @property
    def generation(self) -> int:
        """The number of finished generations. The starting sample is one."""
        return self._native.generation()

    @property
    def evaluations(self) -> int:
        """The number of solutions told so far, failed ones included."""
        return int(self._native.history(max(self.generation - 1, 0))[:, 0].sum())

    @property
    def history(self) -> dict[str, Array]:
        """One value a generation of "generation", "evaluations", "failures" and the archive's statistics."""
        evaluations, failures, elites, total, best = self._native.history(0).T
        filled = np.where(elites > 0, elites, np.nan)
        return {
            "generation": np.arange(1, len(elites) + 1),
            "evaluations": evaluations.astype(np.int64),
            "failures": failures.astype(np.int64),
            "num_elites": elites.astype(np.int64),
            "coverage": elites / self.archive.cells,
            "qd_score": total - elites * self.archive.qd_score_offset,
            "obj_max": np.where(elites > 0, best, np.nan),
            "obj_mean": total / filled,
        }

    def ask(self) -> Floats:
        """The solutions to evaluate next. Until `tell`, asking again gives the same ones."""
        pending = self._waiting()
        if pending is None:
            generation = self.generation
            self._note_origin(generation)
            if self._is_starting(generation):
                pending = self._pending = _Pending(generation, self._start(generation), [])
            else:
                # Asking may change a user's emitter, so it must not be done twice.
                with uninterrupted() if self._team.has_users else nullcontext():
                    pending = self._pending = _Pending(generation, *self._team.ask(self._native))
        return pending.solutions.copy()

    def tell(self, objective: ArrayLike, measures: ArrayLike, **extra_fields: ArrayLike) -> dict[str, Array]:
        """Give the results for `ask`'s solutions, with NaN for failures. Returns what `archive.add` does."""
        pending = self._waiting()
        if pending is None:
            raise RuntimeError("tell needs a batch from ask first")
        batch = self.archive._batch(pending.solutions, objective, measures, extra_fields)
        if not pending.spans:
            status, value = self._native.tell(batch)
            return {"status": status, "value": value}
        with uninterrupted():
            status, value = self._native.tell(batch)
            added: dict[str, Array] = {"status": status, "value": value}
            self._team.tell(pending.spans, batch, added)
        return added

    def run(
        self,
        evaluate: Evaluate,
        generations: int | None = None,
        *,
        until: int | None = None,
        executor: Executor | None = None,
        chunk_size: int | None = None,
        checkpoint: PathLike | None = None,
        progress: bool = False,
        callback: Callable[[Self], object] | None = None,
    ) -> Self:
        """Ask, evaluate and tell, over and over. An exception costs no finished generation.

        Args:
            evaluate: Takes a batch of solutions and returns (objective, measures), and perhaps a dict of
                extra fields. If it has a parameter named `seeds`, it gets an integer for each solution.
            generations: Run this many more.
            until: Or stop at this total.
            executor: Any `concurrent.futures.Executor`, to evaluate parts of a batch side by side.
            chunk_size: Solutions in each part. The default makes at most 64 parts.
            checkpoint: A file to save to, every few seconds and at the end. If it already holds a later
                state of this search, the search goes on from there. A file from other settings is refused,
                but `evaluate` is not compared.
            progress: Show a progress bar.
            callback: Called with the search after each generation. Returning True stops the run.
        """
        if (generations is None) == (until is None):
            raise TypeError("run needs either generations= (that many more) or until= (a total)")
        count = (
            checks.integer("until", until, 0)
            if generations is None
            else checks.integer("generations", generations, 0)
        )
        checks.function("callback", callback, optional=True)
        evaluator = Evaluator(
            evaluate, self.archive.measure_dim, self.archive._extras.fields, executor, chunk_size
        )
        native = None if executor or self._team.in_python else NativeProblem.of(evaluate, self.archive)
        with checkpointing(checkpoint, self) as save_if_due:
            last = count if generations is None else self.generation + count
            with progress_bar("Searching", last, progress) as update:
                while (done := self.generation) < last:
                    if native is None or done == 0 or self._waiting() or self._is_starting(done):
                        objective, measures, extras = evaluator(self.ask(), self._seeds_key)
                        self.tell(objective, measures, **extras)
                    else:
                        self._native.run(native, 1 if callback else last - done)
                    if progress:
                        stats = self.archive.stats
                        update(self.generation, f"{stats.num_elites:,} elites, QD score {stats.qd_score:.6g}")
                    if wants_stop(callback, self):
                        break
                    save_if_due()
        if self.archive.empty and self.evaluations:
            message = f"no valid result: all {self.evaluations:,} evaluations gave a NaN or an infinity"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self

    def get_state(self) -> State:
        pending = self._waiting()
        return self._identity() | {
            "archive": {name: part for name, part in self.archive.get_state().items() if name != "settings"},
            "emitters": self._team.get_state(),
            "pending": pending and {"solutions": pending.solutions, "spans": pending.spans},
        }

    @classmethod
    def from_state(cls, state: State, emitters: Sequence[BuiltIn | Emitter] = ()) -> Self:
        settings = dict(state["settings"])
        origin = settings.pop(_ORIGIN)
        archive = KINDS[settings.pop("archive_kind")](**settings.pop("archive"))
        search = cls(archive, revive(settings.pop("emitters"), emitters), **settings)
        search._adopt(state)
        search._origin = origin
        return search

    def _identity(self) -> State:
        self._note_origin(self.generation)
        settings = {
            "archive_kind": self.archive.kind,
            "archive": self.archive._settings(),
            "emitters": self._team.settings,
            "bounds": self._bounds,
            "x0": self._x0,
            "initial": self._initial,
            "seed": self._given_seed,
            _ORIGIN: self._origin,
        }
        return {
            "settings": settings,
            "key": self.seed,
            "steps": [self.generation],
            "history": self._native.history(0),
        }

    def _adopt(self, state: State) -> None:
        self.archive._restore(state["archive"])
        self._team.set_state(state["emitters"])
        self.seed = checks.seed(state["key"])
        self._connect(checks.floats("history", state["history"], (None, _RECORD)))
        if pending := state["pending"]:
            solutions = checks.floats("solutions", pending["solutions"], (None, self.archive.solution_dim))
            for index, start, stop in pending["spans"]:
                if index not in self._team.in_python or not 0 <= start <= stop <= len(solutions):
                    raise ValueError("the waiting batch does not fit the emitters")
            self._pending = _Pending(self.generation, solutions.copy(), pending["spans"])

    def _connect(self, history: Floats) -> None:
        self._native = _core.Search(self.archive._native, self.seed, self._team.variations, self._x0, history)
        self._pending = None

    def _waiting(self) -> _Pending | None:
        pending = self._pending
        return pending if pending and pending.generation == self._native.generation() else None

    def _note_origin(self, generation: int) -> None:
        """Elites that the user added beforehand are part of which run this is."""
        if generation == 0:
            self._origin = list(self.archive._native.totals()[:2])

    def _seeds_key(self) -> int:
        return self._native.key(_SEEDS)

    def _is_starting(self, generation: int) -> bool:
        if self._x0 is None and self.archive.empty:
            return self._is_boxed or self._initial is not None or not self._team.starts_alone
        return generation == 0 and self._initial is not None

    def _start(self, generation: int) -> Floats:
        initial = self._initial
        if isinstance(initial, np.ndarray) and (generation == 0 or not self._is_boxed):
            return initial
        if not self._is_boxed:
            raise ValueError("an empty archive needs finite bounds, x0 or an initial array to start from")
        count = len(initial) if isinstance(initial, np.ndarray) else initial or self._team.rows or 128
        return self._team.snap(sobol(self._bounds, count, self._native.key(_START)))

    def _check_initial(self, initial: int | ArrayLike | None) -> int | Floats | None:
        if initial is not None and not np.isscalar(initial):
            return checks.within("initial", initial, self._bounds)
        if not self._is_boxed and initial is not None:
            raise ValueError("a number of initial solutions needs finite bounds to draw them from")
        return None if initial is None else checks.integer("initial", initial, 1, 2**30)
