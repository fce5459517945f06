"""What every archive does."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import columns
from qdfast.archives.columns import ReturnType
from qdfast.archives.extras import PREDICTED, FieldSpecs
from qdfast.archives.measures import MAX_DIM, Measures
from qdfast.archives.objectives import Objectives
from qdfast.archives.store import Totals, restore_rows, saved_rows
from qdfast.archives.translator import Evaluated, Translator
from qdfast.space import Limits, Objects, Variables
from qdfast.space.variables import undescribe
from qdfast.storage import PathLike, State, Stored

Offset = float | Sequence[float] | Literal["auto"] | None


@dataclass(frozen=True)
class Stats:
    """`qd_score` sums how far each elite's objective is better than `qd_score_offset`.

    The `obj_` values are None in an empty archive, and with several objectives.
    """

    num_elites: int
    coverage: float
    qd_score: float
    norm_qd_score: float
    obj_max: float | None
    obj_mean: float | None
    failures: int
    obj_best: float | None = None
    infeasible: int = 0


class Archive(Translator, Stored):
    """The methods that every archive has.

    Every archive also takes these arguments.

    Args:
        solution_dim: The number of genes.
        qd_score_offset: Taken from each objective in the QD score. Set it to the worst objective, or to
            "auto" for the worst that an elite has had, if that is worse than 0. The default is 0. With
            several objectives it is the hypervolumes' reference point, and "auto" by default.
        minimize: Whether lower objectives are better, or a list that says so for each objective.
        extra_fields: Arrays to keep with each elite, as {"name": (shape, dtype)}. A search learns them from
            its results if there are none.
        seed: For `sample_elites` and CVT centroids; a search has its own. None draws a fresh one.
    """

    fixed: ClassVar[tuple[str, ...]] = (
        "solution_dim",
        "measure_dim",
        "learning_rate",
        "capacity",
        "metric",
        "seed",
        "noisy",
    )
    unkept: ClassVar[tuple[str, ...]] = ("ranges", "extra_fields", "minimize")
    is_stand_in: ClassVar[bool] = False
    """Whether it only holds the place of a user's archive that was not handed back to `load`."""
    weighs_parents = False
    """Whether some elites are likelier than others to be parents."""

    def __init__(
        self,
        solution_dim: int,
        objective_form: Objectives,
        measure_form: Measures,
        qd_score_offset: Offset,
        extra_fields: FieldSpecs | None,
        seed: int | None,
        learning_rate: float | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.solution_dim = checks.integer("solution_dim", solution_dim, 1, MAX_DIM)
        super().__init__(objective_form, measure_form, extra_fields)
        self._offset = self._checked_offset(qd_score_offset)
        self.sizes = self.solution_dim, self.extras.row_bytes
        self.seed = checks.seed(seed)

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        fields = self.read_fields(self.field_list, None)
        return (dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True))

    def __repr__(self) -> str:
        stats = self.stats
        scores = f", qd_score={stats.qd_score:.6g}" if stats.num_elites else ""
        if stats.obj_best is not None:
            scores += f", obj_{'best' if self.objective_form.minimize[0] else 'max'}={stats.obj_best:.6g}"
        sizes = f"solution_dim={self.solution_dim}, measure_dim={self.measure_dim}"
        filled = f"{stats.num_elites:,} of {self.cells:,} elites ({stats.coverage:.1%})"
        if self.objective_form.count > 1:
            filled = f"{stats.num_elites:,} elites in {self.totals.filled:,} of {self.cells:,} cells"
        return f"<{'predicted ' * self.is_predicted}{type(self).__name__} {filled}, {sizes}{scores}>"

    def __reduce__(self) -> tuple[Any, ...]:
        original = next(cls for cls in type(self).__mro__ if "kind" in vars(cls))
        if type(self) is original:
            return self.from_state, (self.get_state(),), {"solution_form": self.solution_form}
        # A subclass may take other arguments, and have attributes of its own.
        attributes = {name: value for name, value in vars(self).items() if name not in ("store", "readers")}
        return _rebuild_subclass, (type(self), original, Archive.get_state(self)), attributes

    @property
    @abstractmethod
    def cells(self) -> int:
        """The number of cells, or else the most elites that the archive can hold."""

    @property
    def like_real(self) -> Archive:
        """Itself, or in place of a pending archive, one of the kind that it will choose."""
        return self

    @property
    def empty(self) -> bool:
        return not len(self.store)

    @property
    def is_predicted(self) -> bool:
        """Whether its elites' results come from `predict_map`, and are no evaluations."""
        return PREDICTED in self.extras.fields and bool(self.data(PREDICTED).any())

    @property
    def qd_score_offset(self) -> Any:
        """The offset as it is now. "auto" follows the worst elites, so no new elite lowers the score."""
        form = self.objective_form
        lowest = np.minimum(0.0, self.store.lowest_ever())
        offset = form.flipped(lowest) if self._offset == "auto" else np.broadcast_to(self._offset, form.count)
        return float(offset[0]) if form.count == 1 else offset.copy()

    @qd_score_offset.setter
    def qd_score_offset(self, offset: Offset) -> None:
        self._offset = self._checked_offset(offset)
        self.share_reference()

    @property
    def field_list(self) -> list[str]:
        """The names that `data` knows."""
        return list(self.readers)

    @cached_property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        return {
            name: column.dtype
            for name, column in self.read_fields(self.field_list, np.empty(0, np.int64)).items()
        }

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
        """`num_elites`, `coverage`, `qd_score`, `norm_qd_score`, `obj_max`, `obj_mean`, `obj_best`, and the
        numbers of `failures` and of `infeasible` solutions."""
        totals, sign = self.totals, float(self.objective_form.signs[0])
        score = float(self.qd_score(totals.score, totals.offset_weight))
        best = highest = mean = None
        if totals.elites and self.objective_form.count == 1:
            best, mean = sign * totals.objective_max, sign * totals.objective_sum / totals.elites
            highest = best if sign > 0 else float(self.data("objective").max())
        shares = totals.filled / self.cells, score, score / self.cells
        return Stats(totals.elites, *shares, highest, mean, totals.failures, best, totals.infeasible)

    @property
    def best_elite(self) -> dict[str, Any] | None:
        """The fields of the elite with the best objective, or best first one; None if there is none."""
        rank = self.store.best()
        return None if rank is None else _first(self.read_fields(self.field_list, np.array([rank], np.int64)))

    def add(
        self, solution: Evaluated, objective: Evaluated, measures: Evaluated, **extra_fields: ArrayLike
    ) -> dict[str, Array]:
        """Offer a batch, and return each row's "status" (0 rejected, 1 improved, 2 new) and "value".

        A row with a NaN or an infinity is a failed evaluation: it is rejected with a value of minus
        infinity and counted, and the rest of the batch goes in. So is a row with a `violation=` above 0, but
        it is counted as infeasible. A higher value is always better.
        """
        if isinstance(solution, Mapping) and isinstance(self.solution_form, Variables):
            genes = self.solution_form.rows("solution", solution)
        else:
            genes = checks.floats("solution", solution, (None, self.solution_dim))  # type: ignore[arg-type]
        fields, violation = self.extras.split_violation(extra_fields, len(genes))
        return self.store.add(self.checked_rows(genes, objective, measures, fields), violation)

    def add_single(
        self, solution: Evaluated, objective: ArrayLike, measures: Evaluated, **extra_fields: ArrayLike
    ) -> dict[str, Any]:
        """`add` for one solution."""
        count = self.objective_form.count
        if isinstance(solution, Mapping) and isinstance(self.solution_form, Variables):
            solution = self.solution_form.rows("solution", [solution])[0]
        genes = checks.floats("solution", solution, (self.solution_dim,))  # type: ignore[arg-type]
        score = (
            checks.score("objective", objective)
            if count == 1
            else checks.floats("objective", objective, (count,))
        )
        extras = {name: checks.numeric(name, value)[None] for name, value in extra_fields.items()}
        added = Archive.add(self, genes[None], np.array([score]), self.measures_as_batch(measures), **extras)
        return _first(added)

    def data(self, fields: str | Sequence[str] | None = None, return_type: ReturnType = "dict") -> Any:
        """Copies of the elites' fields: one array for one name, else a dict, a tuple or a DataFrame.

        Each named variable, objective and measure is a field of its own, with the values that your function
        knows. "solution" has the genes as emitters see them, or your objects.
        """
        checks.choice("return_type", return_type, ("dict", "tuple", "pandas"))
        if not isinstance(fields, str | Sequence | None):
            raise TypeError(f"fields must be a name or a list of names, got {fields!r}")
        every = self.table_names if return_type == "pandas" else self.field_list
        names = every if fields is None else [fields] if isinstance(fields, str) else fields
        found = self.read_fields([checks.choice("fields", name, self.readers) for name in names], None)
        if return_type == "pandas":
            return columns.to_pandas(found)
        if isinstance(fields, str):
            return found[fields]
        return found if return_type == "dict" else tuple(found[name] for name in names)

    def to_pandas(self) -> Any:
        """A DataFrame of the elites, with columns by name or such as `solution_0`. Needs pandas.

        Its `get_field(name)` puts such columns back together, and `iterelites()` gives a dict for each row.
        """
        return self.data(return_type="pandas")

    def to_csv(self, path: PathLike) -> None:
        """Write that table for a spreadsheet. Text that looks like a formula gets a leading apostrophe."""
        columns.write_csv(path, self.read_fields(self.table_names, None))

    def rebin(
        self,
        dims: Sequence[int] | Mapping[str, int] | None = None,
        *,
        ranges: Limits | None = None,
        cells: int | None = None,
    ) -> Archive:
        """A new archive in which the elites have competed for other cells. This one stays as it is.

        Args:
            dims: The cells of a grid along each measure.
            ranges: Other ranges. By name, they can also pick other measures: any variable, measure or field.
            cells: The cells of a CVT archive, in place of a grid.
        """
        from qdfast.archives.rebinning import rebin

        return rebin(self, dims, ranges, cells)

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
        return self.read_fields(self.field_list, ranks)

    def draw_parents(self, count: int, rng: np.random.Generator) -> Floats:
        """Rows of elites, as the core draws them: by crowding in a front, and outwards in learned ranges."""
        store, is_objects = self.store, isinstance(self.solution_form, Objects)
        has_own_rule = getattr(self.sample_elites, "__func__", None) is not Archive.sample_elites
        if isinstance(store, _core.Archive) and (is_objects or (self.weighs_parents and not has_own_rule)):
            return store.parents(count, int(rng.integers(2**63)))
        if is_objects or not (has_own_rule or self.empty):  # `sample_elites` would read and decode much more
            return store.fields(["solution"], rng.integers(len(self), size=count))["solution"]
        return np.asarray(self.sample_elites(count, rng=rng)["solution"])

    def retrieve(self, measures: Evaluated) -> tuple[NDArray[np.bool_], dict[str, Array]]:
        """Whether each row's cell is occupied, and its elite; without cells, the nearest elite.

        Of a front, it gives the best in the first objective. An empty cell gives NaN, an index of -1, and
        zeros in extra fields.
        """
        queries = self.finite_measures(measures)
        self._check_rows("the retrieved elites", len(queries))
        ranks = self.store.locate(queries)
        return ranks >= 0, self.read_fields(self.field_list, ranks)

    def retrieve_single(self, measures: Evaluated) -> tuple[bool, dict[str, Any]]:
        """`retrieve` for one point."""
        occupied, elites = self.retrieve(self.measures_as_batch(measures))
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
            **self.get_form_state(),
            **saved_rows(self.store),
            **self.store.past(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings = state["settings"]
        archive = cls(**settings | {"ranges": undescribe(settings["ranges"])}, seed=state["seed"])
        archive.set_state(state)
        return archive

    def set_state(self, state: State) -> None:
        self.set_form_state(state)
        restore_rows(self.store, state)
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
            "minimize": self.objective_form.settings["minimize"],
            "extra_fields": self.declared_fields,
        }

    def share_reference(self) -> None:
        """Let the store know where hypervolumes are measured from."""
        form = self.objective_form
        if form.count > 1:
            given = None if self._offset == "auto" else form.flipped(self.qd_score_offset).tolist()
            self.store.set_reference(given)  # type: ignore[union-attr]

    def qd_score(self, score: Any, offset_weight: Any) -> Any:
        """From its two parts in `totals` or in a search's history."""
        form = self.objective_form
        return score if form.count > 1 else score - offset_weight * form.signs[0] * self.qd_score_offset

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def _checked_offset(self, offset: Offset) -> float | list[float] | Literal["auto"]:
        count = self.objective_form.count
        if offset is None:
            return 0.0 if count == 1 else "auto"
        if count == 1 or np.isscalar(offset):
            return checks.number_or_auto("qd_score_offset", offset)
        point: list[float] = checks.finite("qd_score_offset", offset, (count,)).tolist()
        return point

    def _check_rows(self, what: str, count: int) -> None:
        checks.fits_memory(what, count * (8 * (self.solution_dim + self.measure_dim) + self.extras.row_bytes))


def _rebuild_subclass(subclass: type[Archive], original: type[Archive], state: State) -> Archive:
    archive = original.from_state(state)
    archive.__class__ = subclass
    return archive


def _first(fields: dict[str, Array]) -> dict[str, Any]:
    return {name: column[0] for name, column in fields.items()}
