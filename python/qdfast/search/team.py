"""The emitters of one search, working as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.archives.base import Batch
from qdfast.emitters import BuiltIn, Emitter, from_settings
from qdfast.storage import CheckpointError, State

_USERS_KIND = "python"


class Team:
    def __init__(self, emitters: Any, archive: Archive, bounds: Floats, x0: Floats | None) -> None:
        given = list(emitters) if isinstance(emitters, list | tuple) else [emitters]
        if not (given and all(isinstance(emitter, BuiltIn | Emitter) for emitter in given)):
            raise TypeError(
                f"emitters must be a list of qdfast's emitters or Emitter subclasses, got {emitters!r}"
            )
        self.given: list[BuiltIn | Emitter] = given
        self.rows = sum(emitter.rows for emitter in given if isinstance(emitter, BuiltIn))
        checks.fits_memory("a batch of solutions", 8 * self.rows * len(bounds))
        self._archive, self._bounds, self._x0 = archive, bounds, x0
        members = [each.bind(archive, bounds, x0) if isinstance(each, BuiltIn) else each for each in given]
        self.variations = [member if isinstance(member, _core.Variation) else None for member in members]
        self.in_python = {
            index: member for index, member in enumerate(members) if isinstance(member, Emitter)
        }

        users = [each for each in given if isinstance(each, Emitter)]
        self.has_users = bool(users)
        self.starts_alone = len(users) == len(given) and not any(each.needs_elites for each in users)

    @property
    def settings(self) -> list[State]:
        return [
            emitter.settings
            if isinstance(emitter, BuiltIn)
            else {"kind": _USERS_KIND, "name": _name(emitter)}
            for emitter in self.given
        ]

    def snap(self, solutions: Floats) -> Floats:
        for emitter in self.given:
            solutions = emitter.snap(solutions, self._bounds) if isinstance(emitter, BuiltIn) else solutions
        return solutions

    def ask(self, native: _core.Search) -> tuple[Floats, list[list[int]]]:
        """Every emitter's batch in order, and [emitter, start, stop] for those that want to be told."""
        varied = native.ask()
        if not self.in_python:
            return varied, []
        batches: list[Floats] = []
        spans, start = [], 0
        for index, given in enumerate(self.given):
            if isinstance(given, BuiltIn) and index not in self.in_python:
                batch, varied = varied[: given.rows], varied[given.rows :]
            elif self.in_python[index].needs_elites and self._archive.empty and self._x0 is not None:
                batch = self._x0[None]
            else:
                asked = self.in_python[index].ask(self._archive, np.random.default_rng(native.key(index)))
                batch = checks.floats(f"the batch of emitters[{index}]", asked, (None, len(self._bounds)))
                batch = batch if isinstance(given, BuiltIn) else batch.clip(*self._bounds.T)
                spans.append([index, start, start + len(batch)])
            batches.append(batch)
            start += len(batch)
        return batches[0] if len(batches) == 1 else np.concatenate(batches), spans

    def tell(self, spans: list[list[int]], batch: Batch, added: dict[str, Array]) -> None:
        # Built-in emitters first, so that they miss nothing if a user's raises.
        for index, start, stop in sorted(spans, key=lambda span: isinstance(self.given[span[0]], Emitter)):
            rows = slice(start, stop)
            outcome = {name: column[rows] for name, column in added.items()}
            self.in_python[index].tell(batch[0][rows], batch[1][rows], batch[2][rows], outcome)

    def get_state(self) -> list[dict[str, Array]]:
        return [
            {
                checks.instance("a name in an emitter's state", name, str): checks.numeric(name, value).copy()
                for name, value in checks.instance("an emitter's state", member.get_state(), dict).items()
            }
            for member in self.in_python.values()
        ]

    def set_state(self, states: list[dict[str, Array]]) -> None:
        for member, state in zip(self.in_python.values(), states, strict=True):
            member.set_state(state)


def revive(settings: list[State], handed_back: Sequence[BuiltIn | Emitter]) -> list[BuiltIn | Emitter]:
    """The emitters of a saved search. Code is never saved, so users hand their own back."""
    own = [emitter for emitter in handed_back if isinstance(emitter, Emitter)]
    wanted = [each["name"] for each in settings if each["kind"] == _USERS_KIND]
    if own and [_name(emitter) for emitter in own] != wanted:
        raise CheckpointError(f"emitters must be {wanted}, got {[_name(emitter) for emitter in own]}")
    supply = iter(own or map(_Absent, wanted))
    return [next(supply) if each["kind"] == _USERS_KIND else from_settings(each) for each in settings]


class _Absent(Emitter):
    """Keeps the place and the state of an emitter that was not handed back, so that the rest can be read."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._state: dict[str, Array] = {}

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        raise ValueError(f"this search needs its {self.name}: load it with qdfast.load(path, emitters=[...])")

    def get_state(self) -> dict[str, Array]:
        return self._state

    def set_state(self, state: dict[str, Array]) -> None:
        self._state = state


def _name(emitter: Emitter) -> str:
    return emitter.name if isinstance(emitter, _Absent) else type(emitter).__name__
