"""What a search is told of its solutions: checked, and in the form that files keep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qdfast.archives import Archive
from qdfast.archives.extras import NOT_REAL
from qdfast.emitters import Emitter
from qdfast.search.breeding import Breeder, Crossover, Mutate, first_rows
from qdfast.search.emitter_group import EmitterGroup
from qdfast.search.proposals import Proposer
from qdfast.search.scheduler import Scheduler
from qdfast.search.start import Start
from qdfast.space import Codec, Objects, Space, Variables, Vectors
from qdfast.space.objects import check_codec, read_object
from qdfast.space.variables import undescribe
from qdfast.storage import CheckpointError, State


class Problem(NamedTuple):
    """Those arguments of `Search`."""

    bounds: Any
    x0: Any
    initial: Any
    mutate: Mutate | None
    crossover: Crossover | None
    codec: Codec | None


def proposer_for(
    problem: Problem, archive: Archive, emitters: Sequence[Emitter], scheduler: Scheduler | None
) -> Proposer:
    """The archive learns the form of the solutions, too."""
    bounds, x0, initial, mutate, crossover, codec = problem
    if archive.is_predicted:
        raise ValueError(NOT_REAL)
    if mutate is None:
        if crossover is not None or codec is not None:
            raise TypeError(
                f"{'codec' if crossover is None else 'crossover'}= is for a search over objects, which "
                "needs mutate="
            )
        space, breeder = Space(archive.solution_dim, bounds, x0), None
        archive.take_solution_form(space.variables or Vectors())
    else:
        if bounds is not None or x0 is not None:
            raise TypeError(
                "with mutate=, solutions are objects: give initial=[...] and no "
                f"{'x0' if bounds is None else 'bounds'}="
            )
        if archive.solution_dim != 1:
            raise ValueError(f"with mutate=, the archive needs solution_dim=1, got {archive.solution_dim}")
        space, breeder = Space(1), Breeder(mutate, crossover, check_codec(codec))
        archive.take_solution_form(Objects())
        objects = archive.solution_form
        assert isinstance(objects, Objects)
        objects.codec = breeder.codec
        initial = None if initial is None else first_rows(objects, initial)
    group = EmitterGroup(emitters, scheduler, archive, space)
    return Proposer(space, group, Start(initial, space, group), breeder)


def settings_of(proposer: Proposer, archive: Archive) -> State:
    """Equal for two searches of the same problem."""
    space, initial, form = proposer.space, proposer.start.initial, archive.solution_form
    objects = None
    if isinstance(form, Objects):
        objects = (
            [text.decode() for text in form.texts(initial).tolist()]
            if isinstance(initial, np.ndarray)
            else []
        )
    variables = space.variables and space.variables.settings
    return {
        "variables": variables,
        "objects": objects,
        "bounds": space.bounds,
        "x0": space.x0,
        "initial": initial,
    }


def from_settings(
    settings: State, mutate: Mutate | None, crossover: Crossover | None, codec: Codec | None
) -> Problem:
    """The inverse of `settings_of`, with the functions that were handed back."""
    x0, initial = settings["x0"], settings["initial"]
    if settings["objects"] is not None:
        initial = [read_object(text.encode(), check_codec(codec)) for text in settings["objects"]]
        return Problem(None, None, initial or None, mutate or _absent, crossover, codec)
    if mutate or crossover:
        raise CheckpointError("holds a search over numbers, which takes no mutate= or crossover=")
    if settings["variables"] is None:
        return Problem(settings["bounds"], x0, initial, None, None, None)
    form = Variables(bounds := undescribe(settings["variables"]))
    initial = form.batch(initial) if isinstance(initial, np.ndarray) else initial
    return Problem(bounds, None if x0 is None else form.singles(x0[None])[0], initial, None, None, None)


def functions_of(proposer: Proposer) -> State:
    """The user's, which files never hold."""
    breeder = proposer.breeder
    mutate = None if breeder is None or breeder.mutate is _absent else breeder.mutate
    return {"mutate": mutate, "crossover": breeder and breeder.crossover, "codec": breeder and breeder.codec}


def with_codec(archive: Archive, codec: Codec | None) -> Archive:
    """For an archive that has just been read."""
    if isinstance(archive.solution_form, Objects):
        archive.solution_form.codec = check_codec(codec)
    return archive


def _absent(parent: Any, rng: np.random.Generator) -> Any:
    raise AssertionError("a search refuses to go on without its functions")
