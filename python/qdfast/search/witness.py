"""Remembers a few results of a user's function, to tell later whether it is still the same function."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives.extras import JACOBIAN, VIOLATION
from qdfast.search import comparison
from qdfast.search.evaluation.jacobians import NEEDS_JACOBIAN
from qdfast.search.evaluation.jobs import FIELD_PREFIX, OBJECTS, Columns, Job
from qdfast.storage import State

MOST_EVALUATIONS = 3


class Probe(NamedTuple):
    """One call, as columns of one row."""

    arguments: Columns
    results: Columns


class Suspicion(NamedTuple):
    """How closely to look."""

    probes: int
    is_edited: bool
    """Whether the code is known to differ."""
    in_batches: bool
    allows_noise: bool


class Witness:
    def __init__(self, name: str | None, fingerprint: int | None) -> None:
        self.name, self.fingerprint = name, fingerprint
        self.probes: list[Probe] = []
        self.last_seen: tuple[int, int | None] | None = None
        """The fingerprints of the code alone and of everything, when a run in this process last ended."""
        self._job = -1
        self._noisy: Columns = {}
        """Which values of each result have been seen to vary."""

    @property
    def last_unwanted_job(self) -> int:
        """It learns ever more rarely, so that a search pays nothing and the probes still follow it."""
        return 2 * self._job

    @property
    def has_valid_probes(self) -> bool:
        return bool(self.probes and _says_something(self.probes[0].results).all())

    def learn(self, job: Job, *, is_whole: bool) -> None:
        assert job.finished is not None
        valid = np.flatnonzero(job.finished & _says_something(job.results))
        if len(valid):
            is_small = is_whole and len(job.solutions) < MOST_EVALUATIONS and self._job >= 0
            probes = [_probe(job, row) for row in _telling_rows(job, valid)]
            self.probes = (probes + (self.probes if is_small else []))[:MOST_EVALUATIONS]
            self._job = max(job.id, 0) if is_whole else self._job
        elif is_whole and not self.probes and job.id >= 0 and not job.replaces_elites:
            # A run of nothing but failures is stale too once its function is mended.
            rows = (
                np.arange(len(job.solutions)) if job.objects is None else np.flatnonzero(job.objects != b"")
            )
            self.probes = [_probe(job, row) for row in rows[:MOST_EVALUATIONS]]

    def find_change(self, evaluate: Callable[[Columns], Columns], suspicion: Suspicion) -> str | None:
        """Describe a result that the function no longer gives. The first difference is evaluated again."""
        for spent, probe in enumerate(self.probes[: suspicion.probes], 1):
            # Extra fields may hold a time or a host name, which only an edit gives reason to doubt.
            names = [
                name for name in probe.results if suspicion.is_edited or not name.startswith(FIELD_PREFIX)
            ]
            saved, now = (
                _values(probe.results, probe, names)[0],
                _values(evaluate(probe.arguments), probe, names),
            )
            every = np.vstack([_values(each.results, probe, names) for each in self.probes])
            allowed = comparison.tolerance(
                saved, every, in_batches=suspicion.in_batches, is_edited=suspicion.is_edited
            )
            if not (changed := comparison.differ(saved, now[0], allowed)).any():
                continue
            labels = np.repeat(names, [probe.results[name].size for name in names])
            if suspicion.allows_noise:
                if repeats := MOST_EVALUATIONS - spent:
                    again = {
                        name: np.repeat(column, repeats, axis=0) for name, column in probe.arguments.items()
                    }
                    now = np.vstack([now, _values(evaluate(again), probe, names)])
                noisy = self._note_noise(comparison.vary(now), labels)
                if noisy.any():  # a count that is noisy too may well come out the same three times
                    noisy |= (saved == np.round(saved)) & (not suspicion.is_edited)
                changed &= ~noisy
                if suspicion.is_edited:
                    is_field = np.char.startswith(labels, FIELD_PREFIX)
                    changed |= comparison.beyond_noise(saved, now, allowed) & ~is_field
            if not changed.any():
                return None
            at = int(changed.argmax())
            name = str(labels[at]).removeprefix(FIELD_PREFIX)
            return f"a stored result has {saved[at]:.9g} in its {name}, and it now gives {now[0, at]:.9g}"
        return None

    def get_state(self) -> State:
        probes = [probe._asdict() for probe in self.probes]
        identity = {"name": self.name, "fingerprint": self.fingerprint}
        return identity | {"probes": probes, "job": self._job, "noisy": dict(self._noisy)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        def columns(saved: State, required: str) -> Columns:
            rows = {
                name: saved[name].astype(np.bytes_) if name == OBJECTS else checks.numeric(name, saved[name])
                for name in (required, *saved)
            }
            return {name: checks.shaped(name, row, (1, *row.shape[1:])) for name, row in rows.items()}

        witness = cls(state["name"], state["fingerprint"])
        witness.probes = [
            Probe(columns(each["arguments"], "solutions"), columns(each["results"], "objective"))
            for each in state["probes"]
        ]
        witness._job = checks.integer("job", state["job"], -1, 2**100)
        witness._noisy = {
            name: checks.numeric(name, mask).astype(bool) for name, mask in state["noisy"].items()
        }
        return witness

    def _note_noise(self, varying: Array, labels: Array) -> Array:
        """Add the values that vary now to those that ever did, and return them all."""
        for name in dict.fromkeys(labels.tolist()):
            varying[labels == name] |= self._noisy.get(name, False)
            if varying[labels == name].any():
                self._noisy[name] = varying[labels == name]
        return varying


def _says_something(results: Columns) -> Array:
    """Which rows have an objective, or else a violation."""
    has_objective = np.isfinite(results["objective"])
    return np.asarray(
        has_objective | (results[VIOLATION] > 0).any(axis=1) if VIOLATION in results else has_objective
    )


def _telling_rows(job: Job, valid: Array) -> list[int]:
    """The first valid row, which no luck selected; the best; and the one farthest from both."""
    rows = [valid[0], valid[np.nan_to_num(job.results["objective"][valid], nan=-np.inf).argmax()]]
    candidates = valid[:: len(valid) // 256 + 1]
    with np.errstate(all="ignore"):
        genes = job.solutions[[*rows, *candidates]]
        genes = genes / (np.ptp(genes, axis=0) + 1e-300)
        distances = np.minimum(*(np.square(genes[2:] - chosen).sum(axis=1) for chosen in genes[:2]))
    return list(dict.fromkeys([*rows, candidates[distances.argmax()], *valid[1:MOST_EVALUATIONS]]))


def _probe(job: Job, row: int) -> Probe:
    """Without the Jacobian, which is large, and which no elite depends on."""
    return Probe(
        *(
            {name: column[[row]] for name, column in part.items() if name not in (JACOBIAN, NEEDS_JACOBIAN)}
            for part in (job.arguments_of(job.task), job.results)
        )
    )


def _values(results: Columns, like: Probe, names: list[str]) -> Floats:
    """One row of numbers for each row of results. What failed or has another shape is NaN."""
    count, parts = len(results["objective"]), []
    for name in names:
        fits = name in results and results[name].shape[1:] == like.results[name].shape[1:]
        blank = np.full((count, like.results[name].size), 0.0 if name == VIOLATION else np.nan)
        values = results[name].reshape(count, -1) if fits else blank
        counts = _says_something(results) if name == VIOLATION else np.isfinite(results["objective"])
        parts.append(np.where(counts[:, None], values, np.nan))
    return np.hstack(parts, dtype=float)
