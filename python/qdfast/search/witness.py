"""Remembers a few results of a user's function, to tell later whether it is still the same function."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.search.evaluation.functions import FIELD_PREFIX
from qdfast.search.evaluation.jobs import Columns, Job
from qdfast.storage import State

MOST_EVALUATIONS = 3
_ROUNDING = 1e-6
"""A difference below this share of a value is no change."""
_ROUNDING_OF_SAME_CODE = 1e-3
"""A network on a GPU gives a row alone a result that differs this much from the one in a batch."""
_FALSE_ALARMS = 0.01
"""How often an edit that leaves a noisy function as it was is taken for a change."""

Evaluate = Callable[[Columns], Columns]


class Probe(NamedTuple):
    """One call, as columns of one row."""

    arguments: Columns
    results: Columns


class Witness:
    def __init__(self, name: str | None, fingerprint: int | None) -> None:
        self.name, self.fingerprint = name, fingerprint
        self.probes: list[Probe] = []
        self.is_noisy = False
        self.last_seen: int | None = None
        """The fingerprint when a run in this process last ended, since a function may count its calls."""
        self._job = -1

    @property
    def last_unwanted_job(self) -> int:
        """It learns ever more rarely, so that a search pays nothing and the probes still follow it."""
        return 2 * self._job

    def learn(self, job: Job, *, is_whole: bool) -> None:
        assert job.finished is not None
        valid = np.flatnonzero(job.finished & np.isfinite(job.results["objective"]))
        if not len(valid):
            return
        probes = [
            Probe(_row(job.arguments, row), _row(job.results, row)) for row in _telling_rows(job, valid)
        ]
        earlier = self.probes if is_whole and len(job.solutions) < MOST_EVALUATIONS and self._job >= 0 else []
        self.probes = (probes + earlier)[:MOST_EVALUATIONS]
        self._job = max(job.id, 0) if is_whole else self._job

    def find_change(self, evaluate: Evaluate, fingerprint: int, *, in_batches: bool) -> str | None:
        """Describe a result that the function no longer gives. Unchanged code costs one evaluation."""
        is_edited = self.fingerprint not in (None, fingerprint)
        rounding = _ROUNDING_OF_SAME_CODE if in_batches and not is_edited else _ROUNDING
        for spent, probe in enumerate(self.probes[: 1 if self.fingerprint == fingerprint else None], 1):
            # Extra fields may hold a time or a host name, which only an edit gives reason to doubt.
            names = [name for name in probe.results if is_edited or not name.startswith(FIELD_PREFIX)]
            sizes = [probe.results[name].size for name in names]
            tolerance = self._tolerance(probe, names, rounding)
            saved, now = (_flatten(each, probe, names) for each in (probe.results, evaluate(probe.arguments)))
            if not _differ(saved, now, tolerance).any():
                continue
            if repeats := MOST_EVALUATIONS - spent:
                again = {name: np.repeat(column, repeats, axis=0) for name, column in probe.arguments.items()}
                now = np.vstack([now, _flatten(evaluate(again), probe, names)])
            self.is_noisy |= bool(_differ(now[:1], now[1:], tolerance).any())
            if self.is_noisy and not (is_edited and repeats):
                return None
            changed = (
                _beyond_noise(saved[0], now, tolerance)
                if self.is_noisy
                else _differ(saved, now, tolerance)[0]
            )
            if changed.any():
                at = int(changed.argmax())
                name = str(np.repeat(names, sizes)[at]).removeprefix(FIELD_PREFIX)
                return (
                    f"a stored result has {saved[0, at]:.9g} in its {name}, and it now gives {now[0, at]:.9g}"
                )
            break
        return None

    def get_state(self) -> State:
        probes = [probe._asdict() for probe in self.probes]
        identity = {"name": self.name, "fingerprint": self.fingerprint}
        return identity | {"probes": probes, "job": self._job, "is_noisy": self.is_noisy}

    @classmethod
    def from_state(cls, state: State) -> Self:
        def columns(saved: State, required: str) -> Columns:
            rows = {name: checks.numeric(name, saved[name]) for name in (required, *saved)}
            return {name: checks.shaped(name, row, (1, *row.shape[1:])) for name, row in rows.items()}

        witness = cls(state["name"], state["fingerprint"])
        witness.probes = [
            Probe(columns(each["arguments"], "solutions"), columns(each["results"], "objective"))
            for each in state["probes"]
        ]
        witness._job, witness.is_noisy = (
            checks.integer("job", state["job"], -1, 2**100),
            bool(state["is_noisy"]),
        )
        return witness

    def _tolerance(self, probe: Probe, names: list[str], rounding: float) -> Floats:
        """A value near 0 has the rounding of its usual size. But a huge penalty must not hide a change."""
        own, *others = (
            np.nan_to_num(np.abs(_flatten(each.results, probe, names)[0]), posinf=0)
            for each in (probe, *self.probes)
        )
        usual = np.max(others, axis=0)
        return np.asarray(rounding * np.minimum(usual, 1000 * own) + _ROUNDING**2 * usual)


def _telling_rows(job: Job, valid: Array) -> list[int]:
    """The first valid row, which no luck selected; the best; and the one farthest from both."""
    rows = [valid[0], valid[job.results["objective"][valid].argmax()]]
    candidates = valid[:: len(valid) // 256 + 1]
    with np.errstate(all="ignore"):
        genes = job.solutions[[*rows, *candidates]]
        genes = genes / (np.ptp(genes, axis=0) + 1e-300)
        distances = np.minimum(*(np.square(genes[2:] - chosen).sum(axis=1) for chosen in genes[:2]))
    return list(dict.fromkeys([*rows, candidates[distances.argmax()], *valid[1:MOST_EVALUATIONS]]))


def _row(columns: Columns, row: int) -> Columns:
    return {name: column[[row]] for name, column in columns.items()}


def _flatten(results: Columns, probe: Probe, names: list[str]) -> Floats:
    """One row of numbers for each row of results. What failed or has another shape is NaN."""
    count, parts = len(results["objective"]), []
    for name in names:
        fits = name in results and results[name].shape[1:] == probe.results[name].shape[1:]
        parts.append(
            results[name].reshape(count, -1) if fits else np.full((count, probe.results[name].size), np.nan)
        )
    return np.where(np.isfinite(results["objective"])[:, None], np.hstack(parts, dtype=float), np.nan)


def _differ(first: Floats, second: Floats, tolerance: Floats) -> Array:
    return ~np.isclose(first, second, 0, tolerance, equal_nan=True)


def _beyond_noise(saved: Floats, now: Floats, tolerance: Floats) -> Array:
    """Student's test of one value against a few others, for each column."""
    from scipy.special import stdtrit

    count, columns = now.shape
    limit = stdtrit(count - 1, 1 - _FALSE_ALARMS / (2 * columns)) * np.sqrt(1 + 1 / count)
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(saved - now.mean(axis=0)) > limit * now.std(axis=0, ddof=1) + tolerance)
