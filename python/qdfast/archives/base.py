"""What every archive does."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.frozen import Frozen
from qdfast.archives.extras import STANDARD_FIELDS, Extras, FieldSpecs
from qdfast.archives.store import Rows, Store, Totals
from qdfast.storage import State, Stored

MAX_DIM = 1 << 24
_SAVED_FIELDS = (
    "solution",
    "objective",
    "measures",
    "extra",
    "index",
    "threshold",
    "beaten",
    "share_of_minimum",
)

Offset = float | Literal["auto"]


@dataclass(frozen=True)
class Stats:
    """`qd_score` sums objective - `qd_score_offset` over the elites. An empty archive has no `obj_max`."""

    num_elites: int
    coverage: float
    qd_score: float
    norm_qd_score: float
    obj_max: float | None
    obj_mean: float | None
    failures: int


class Archive(Frozen, Stored):
    """The methods that every archive has.

    Every archive also takes these arguments.

    Args:
        solution_dim: The number of genes.
        qd_score_offset: Taken from each objective in the QD score. Set it to the lowest objective, or to
            "auto" for the lowest that an elite has had, if that is below 0.
        extra_fields: Arrays to keep with each elite, as {"name": (shape, dtype)}.
        seed: For `sample_elites` and CVT centroids; a search has its own. None draws a fresh one.
    """

    fixed: ClassVar[tuple[str, ...]] = (
        "solution_dim",
        "measure_dim",
        "learning_rate",
        "capacity",
        "metric",
        "seed",
    )
    unkept = ("ranges", "extra_fields")
    is_stand_in: ClassVar[bool] = False
    """Whether it only holds the place of a user's archive that was not handed back to `load`."""
    measure_dim: int
    learning_rate: float | None
    store: Store

    def __init__(
        self,
        solution_dim: int,
        qd_score_offset: Offset,
        extra_fields: FieldSpecs | None,
        seed: int | None,
        learning_rate: float | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.solution_dim = checks.integer("solution_dim", solution_dim, 1, MAX_DIM)
        self.qd_score_offset = qd_score_offset
        self.extras = Extras(extra_fields)
        self.sizes = self.solution_dim, self.extras.row_bytes
        self.seed = checks.seed(seed)

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        columns = self._read(self.field_list, None)
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def __repr__(self) -> str:
        stats = self.stats
        scores = f", qd_score={stats.qd_score:.6g}, obj_max={stats.obj_max:.6g}" if stats.num_elites else ""
        sizes = f"solution_dim={self.solution_dim}, measure_dim={self.measure_dim}"
        filled = f"{stats.num_elites:,} of {self.cells:,} elites ({stats.coverage:.1%})"
        return f"<{type(self).__name__} {filled}, {sizes}{scores}>"

    def __reduce__(self) -> tuple[Any, ...]:
        original = next(cls for cls in type(self).__mro__ if "kind" in vars(cls))
        if type(self) is original:
            return self.from_state, (self.get_state(),)
        # A subclass may take other arguments, and have attributes of its own.
        attributes = {name: value for name, value in vars(self).items() if name != "store"}
        return _rebuild_subclass, (type(self), original, Archive.get_state(self)), attributes

    @property
    @abstractmethod
    def cells(self) -> int:
        """The most elites that the archive can hold."""

    @property
    def empty(self) -> bool:
        return not len(self.store)

    @property
    def qd_score_offset(self) -> float:
        """The offset as it is now. "auto" falls as worse elites come in, so no new elite lowers the score."""
        return min(0.0, self.totals.objective_min_ever) if self._offset == "auto" else self._offset

    @qd_score_offset.setter
    def qd_score_offset(self, offset: Offset) -> None:
        self._offset: Offset = checks.number_or_auto("qd_score_offset", offset)

    @property
    def field_list(self) -> list[str]:
        """The names that `data` knows."""
        return [*STANDARD_FIELDS, *self.extras.fields]

    @cached_property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        standard = {name: np.dtype(np.int64 if name == "index" else np.float64) for name in STANDARD_FIELDS}
        return standard | {name: dtype for name, (_, dtype) in self.extras.fields.items()}

    @property
    def lower_bounds(self) -> Floats:
        """The low ends of a grid's or CVT's ranges. In any other archive, the elites' lowest measures."""
        return np.asarray(self.data("measures").min(axis=0, initial=np.inf))

    @property
    def upper_bounds(self) -> Floats:
        """Likewise the high ends."""
        return np.asarray(self.data("measures").max(axis=0, initial=-np.inf))

    @property
    def own_class(self) -> str | None:
        """The name of the user's class, if a search depends on its code."""
        is_changed = (
            type(self).add is not Archive.add or type(self).sample_elites is not Archive.sample_elites
        )
        return type(self).__name__ if is_changed else None

    @property
    def totals(self) -> Totals:
        return Totals(*self.store.totals())

    @property
    def stats(self) -> Stats:
        """`num_elites`, `coverage`, `qd_score`, `norm_qd_score`, `obj_max`, `obj_mean` and `failures`."""
        count, total, best, failures, _ = self.store.totals()
        score = total - count * self.qd_score_offset
        highest, mean = (best, total / count) if count else (None, None)
        return Stats(count, count / self.cells, score, score / self.cells, highest, mean, failures)

    @property
    def best_elite(self) -> dict[str, Any] | None:
        """The fields of the elite with the highest objective; None in an empty archive."""
        rank = self.store.best()
        return None if rank is None else _first(self._read(self.field_list, np.array([rank], np.int64)))

    def add(
        self, solution: ArrayLike, objective: ArrayLike, measures: ArrayLike, **extra_fields: ArrayLike
    ) -> dict[str, Array]:
        """Offer a batch, and return each row's "status" (0 rejected, 1 improved, 2 new) and "value".

        A row with a NaN or an infinity is a failed evaluation: it is rejected with a value of minus
        infinity and counted, and the rest of the batch goes in.
        """
        genes = checks.floats("solution", solution, (None, self.solution_dim))
        status, value = self.store.add(self.checked_rows(genes, objective, measures, extra_fields))
        return {"status": status, "value": value}

    def add_single(
        self, solution: ArrayLike, objective: float, measures: ArrayLike, **extra_fields: ArrayLike
    ) -> dict[str, Any]:
        """`add` for one solution."""
        genes = checks.floats("solution", solution, (self.solution_dim,))
        score = np.array([checks.score("objective", objective)])
        place = checks.floats("measures", measures, (self.measure_dim,))
        extras = {name: checks.numeric(name, value)[None] for name, value in extra_fields.items()}
        status, value = self.store.add(
            (genes[None], score, place[None], self.extras.pack(extras, score, place[None]))
        )
        return {"status": status[0], "value": value[0]}

    def data(
        self,
        fields: str | Sequence[str] | None = None,
        return_type: Literal["dict", "tuple", "pandas"] = "dict",
    ) -> Any:
        """Copies of the elites' fields: one array for one name, else a dict, a tuple or a DataFrame."""
        checks.choice("return_type", return_type, ("dict", "tuple", "pandas"))
        if not isinstance(fields, str | Sequence | None):
            raise TypeError(f"fields must be a name or a list of names, got {fields!r}")
        names = self.field_list if fields is None else [fields] if isinstance(fields, str) else fields
        columns = self._read([checks.choice("fields", name, self.dtypes) for name in names], None)
        if return_type == "pandas":
            import pandas

            return pandas.DataFrame(flat_columns(columns))
        if isinstance(fields, str):
            return columns[fields]
        return columns if return_type == "dict" else tuple(columns[name] for name in names)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each elite, and columns such as `solution_0`. Needs pandas."""
        return self.data(return_type="pandas")

    def sample_elites(
        self, n: int, replace: bool = True, *, rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        """The fields of `n` elites, drawn uniformly with `rng` or else with the archive's own stream."""
        if not (count := len(self)):
            raise IndexError("the archive is empty, so there is no elite to sample")
        n = checks.integer("n", n, 0, 2**62 if replace else count)
        self._check_rows("the sample", n)
        rng = self._rng if rng is None else checks.instance("rng", rng, np.random.Generator)
        ranks = rng.integers(count, size=n) if replace else rng.choice(count, n, replace=False)
        return self._read(self.field_list, ranks)

    def retrieve(self, measures: ArrayLike) -> tuple[NDArray[np.bool_], dict[str, Array]]:
        """Whether each row's cell is occupied, and its elite; in a Voronoi archive, the nearest elite.

        An empty cell gives NaN, an index of -1, and zeros in extra fields.
        """
        queries = checks.finite("measures", measures, (None, self.measure_dim))
        self._check_rows("the retrieved elites", len(queries))
        ranks = self.store.locate(queries)
        return ranks >= 0, self._read(self.field_list, ranks)

    def retrieve_single(self, measures: ArrayLike) -> tuple[bool, dict[str, Any]]:
        """`retrieve` for one point."""
        occupied, elites = self.retrieve(checks.floats("measures", measures, (self.measure_dim,))[None])
        return bool(occupied[0]), _first(elites)

    def remap(self, new_measures: ArrayLike) -> None:
        """Give the elites new measures, in the order of `data()`, and let them compete again."""
        self.store.remap(checks.finite("new_measures", new_measures, (len(self), self.measure_dim)))

    def clear(self) -> None:
        """Remove every elite."""
        self.store.clear()

    def get_state(self) -> State:
        return {
            "settings": self.settings,
            "seed": self.seed,
            "rng": self._rng.bit_generator.state if "_rng" in vars(self) else None,
            "elites": self.store.fields(_SAVED_FIELDS, None),
            **self.store.past(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        archive = cls(**state["settings"], seed=state["seed"])
        archive.set_state(state)
        return archive

    def set_state(self, state: State) -> None:
        elites = state["elites"]
        self.store.restore(
            (elites["solution"], elites["objective"], elites["measures"], elites["extra"]),
            elites | {"beaten": elites["beaten"].view(np.uint8)},
            state,
            state.get("present_centroids"),
        )
        vars(self)["seed"] = checks.seed(state["seed"])
        vars(self).pop("_rng", None)
        if state["rng"]:
            self._rng.bit_generator.state = state["rng"]

    @property
    def settings(self) -> State:
        """The arguments that make an empty archive like this one, apart from the seed."""
        return {
            "solution_dim": self.solution_dim,
            "qd_score_offset": self._offset,
            "extra_fields": self.extras.settings,
        }

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def checked_rows(
        self, solution: Floats, objective: ArrayLike, measures: ArrayLike, extras: Mapping[str, ArrayLike]
    ) -> Rows:
        """A batch in the form that the store takes. The solutions must have been checked."""
        scores = checks.scores("objective", objective, len(solution))
        shape = len(solution), self.measure_dim
        places = (
            checks.floats("measures", measures, shape)
            if shape[1] > 1
            else checks.columns("measures", measures, *shape)
        )
        return (
            solution,
            scores,
            places,
            self.extras.pack(extras, scores, places) if extras or self.extras.fields else None,
        )

    def _check_rows(self, what: str, count: int) -> None:
        checks.fits_memory(what, count * (8 * (self.solution_dim + self.measure_dim) + self.extras.row_bytes))

    def _read(self, names: Sequence[str], ranks: NDArray[np.int64] | None) -> dict[str, Array]:
        extras = self.extras.fields
        if not extras:
            return self.store.fields(names, ranks)
        read = self.store.fields(list({"extra" if name in extras else name for name in names}), ranks)
        return {
            name: self.extras.unpack(read["extra"], name) if name in extras else read[name] for name in names
        }


def _rebuild_subclass(subclass: type[Archive], original: type[Archive], state: State) -> Archive:
    archive = original.from_state(state)
    archive.__class__ = subclass
    return archive


def _first(columns: dict[str, Array]) -> dict[str, Any]:
    return {name: column[0] for name, column in columns.items()}


def flat_columns(fields: Mapping[str, Array]) -> dict[str, Any]:
    """For a table: vectors become one column an entry, and anything larger stays an array in its cell."""
    table: dict[str, Any] = {}
    for name, column in fields.items():
        if column.ndim == 2:
            table |= {f"{name}_{index}": values for index, values in enumerate(column.T)}
        else:
            table[name] = column if column.ndim == 1 else list(column)
    return table
