"""Makes the children of a search over objects, with the user's `mutate` and `crossover`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.search.evaluation.jobs import OBJECTS, Columns, Job
from qdfast.search.evaluation.tasks import Task
from qdfast.space.objects import NOBODY, Codec, Objects, read_object, read_objects, write_object

Mutate = Callable[[Any, np.random.Generator], Any]
Crossover = Callable[[Any, Any, np.random.Generator], Any]

_SHARE_WITH_MATE = 0.5


@dataclass(frozen=True)
class Breeder:
    """It travels to the workers, where each call makes one child."""

    mutate: Mutate
    crossover: Crossover | None
    codec: Codec | None

    def __post_init__(self) -> None:
        for name, function, takes in (
            ("mutate", self.mutate, "parent"),
            ("crossover", self.crossover, "parent, mate"),
        ):
            checks.function(name, function, optional=name == "crossover")
            if function and not users_code.accepts(function, takes.count(",") + 2):
                raise TypeError(f"{name} must take the arguments ({takes}, rng)")

    def __call__(self, solutions: Floats, parents: Array, mates: Array, seeds: Array) -> Columns:
        rng, child = np.random.default_rng(seeds[0]), read_object(parents[0], self.codec)
        if self.crossover and mates[0]:
            child = _made_by("crossover", self.crossover, child, read_object(mates[0], self.codec), rng)
        child = _made_by("mutate", self.mutate, child, rng)
        return {OBJECTS: np.array([write_object("what mutate returned", child, self.codec)])}

    def as_task(self) -> Task:
        name = "mutate or crossover" if self.crossover else "mutate"
        return Task(name, self, (), one_at_a_time=True, shown=self._shown)

    def plan_children(
        self, objects: Objects, parents: Floats, candidates: Floats, rng: np.random.Generator
    ) -> Floats:
        """The rows of one child for each parent. Some get a mate from the `candidates`."""
        mates = rng.choice(candidates[:, 0], len(parents))
        has_mate = (
            (rng.random(len(parents)) < _SHARE_WITH_MATE) & (mates != parents[:, 0]) & bool(self.crossover)
        )
        return objects.expect(parents[:, 0], np.where(has_mate, mates, NOBODY))

    def _shown(self, arguments: Columns) -> list[Any]:
        return read_objects(arguments["parents"], self.codec)


def recipes(objects: Objects, job: Job, key: int) -> Columns:
    """The arguments of a `Breeder` for each row of a job."""
    parents, mates = (objects.texts(objects.relatives(which, job.solutions)) for which in ("parent", "mate"))
    seeds = np.random.default_rng(key).integers(2**63, size=len(parents))
    return {"solutions": job.solutions, "parents": parents, "mates": mates, "seeds": seeds}


def first_rows(objects: Objects, initial: Any) -> Floats:
    """Takes in the objects that a search starts from, and tries whether they come back from a file."""
    initial = list(initial) if hasattr(initial, "to_list") else initial  # a column of a DataFrame
    if not (isinstance(initial, list | tuple | np.ndarray) and len(initial)):
        raise TypeError(f"with mutate=, initial must be a list of one or more objects, got {initial!r}")
    rows = objects.rows("initial", initial)
    for place, (text, read) in enumerate(zip(objects.texts(rows).tolist(), objects.batch(rows), strict=True)):
        if write_object(f"initial[{place}], once it was decoded,", read, objects.codec) != text:
            raise ValueError(f"the codec does not give back initial[{place}]: decoded, it encodes otherwise")
    return rows


def _made_by(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if (child := users_code.call(function, *arguments)) is None:
        raise TypeError(f"{name} must return the child, got None")
    return child
