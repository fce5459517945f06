"""Keeps the results of an edited function from being mixed with those of the earlier one."""

from collections.abc import Callable, Mapping
from functools import partial

from qdfast.search.evaluation.jobs import Columns, Job
from qdfast.search.evaluation.tasks import Task
from qdfast.search.fingerprint import fingerprint, name_of
from qdfast.search.options import RunSettings
from qdfast.search.witness import MOST_EVALUATIONS, Witness
from qdfast.storage import CheckpointError


class FunctionChanged(CheckpointError):
    """The function no longer gives the results that a run holds."""

    def __init__(self, finding: str) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return (
            f'{self.finding}. Pass on_change="reevaluate" to score the elites again and go on, or use a new '
            'checkpoint. If the difference is only noise, or is meant, pass on_change="keep"'
        )


class FunctionCheck:
    """The functions of one run, against the witnesses of the earlier runs."""

    def __init__(
        self, tasks: Mapping[str, Task], witnesses: dict[str, Witness], settings: RunSettings
    ) -> None:
        self._tasks, self._witnesses, self._settings = tasks, witnesses, settings
        self._names = {key: ", ".join(map(name_of, task.functions)) for key, task in tasks.items()}
        self._fingerprints = {key: fingerprint(task.functions) for key, task in tasks.items()}
        self._vouched: set[str] = set()
        """The tasks whose witness speaks for this run's function. The others get a new one with a result."""

    def changed_tasks(self, evaluate: Callable[[str, Columns], Columns]) -> list[str]:
        """Those whose results must be made again. Raises unless the user has asked for that."""
        changed, on_change = [], self._settings.on_change
        for key, task in self._tasks.items():
            witness, now = self._witnesses.get(key), self._fingerprints[key]
            if not (witness and witness.probes) or on_change == "keep":
                continue
            if witness.last_seen != now:
                if not self._is_suspect(witness, key):
                    continue
                is_forced = on_change == "reevaluate" and witness.fingerprint not in (None, now)
                if is_forced or (found := self._find_change(witness, key, evaluate)):
                    if on_change == "refuse":
                        source = f"{self._settings.checkpoint}: " if self._settings.checkpoint else ""
                        raise FunctionChanged(
                            f"{source}{task.name} ({self._names[key]}) has changed: {found}"
                        )
                    changed.append(key)
                    continue
                witness.name, witness.fingerprint = self._names[key], now
            self._vouched.add(key)
        return changed

    def note(self, job: Job, *, is_whole: bool) -> None:
        """Let the witness learn from a job that has results."""
        if not self.is_vouched_for(job.task):
            witness = Witness(self._names[job.task], self._fingerprints[job.task])
            witness.learn(job, is_whole=is_whole)
            if witness.probes:
                self._witnesses[job.task] = witness
                self._vouched.add(job.task)
        elif job.id > (known := self._witnesses[job.task]).last_unwanted_job and (
            is_whole or len(known.probes) < MOST_EVALUATIONS
        ):
            known.learn(job, is_whole=is_whole)

    def is_vouched_for(self, task: str) -> bool:
        return task in self._vouched and task in self._witnesses

    def last_unwatched_job(self, task: str) -> int:
        """Up to this job, `note` need not be called."""
        return self._witnesses[task].last_unwanted_job if self.is_vouched_for(task) else -1

    def close(self) -> None:
        for key in self._vouched & self._witnesses.keys():
            self._witnesses[key].last_seen = fingerprint(self._tasks[key].functions)

    def _is_suspect(self, witness: Witness, key: str) -> bool:
        """A search in memory may be given another function on purpose. One of the same name is an edit."""
        is_redefined = witness.name == self._names[key] and "<lambda>" not in self._names[key]
        is_from_file = witness.last_seen is None
        return (
            is_from_file
            or is_redefined
            or bool(self._settings.checkpoint)
            or self._settings.on_change != "refuse"
        )

    def _find_change(
        self, witness: Witness, key: str, evaluate: Callable[[str, Columns], Columns]
    ) -> str | None:
        now, in_batches = self._fingerprints[key], not self._tasks[key].one_at_a_time
        try:
            return witness.find_change(partial(evaluate, key), now, in_batches=in_batches)
        except Exception:
            # A vectorised simulator may take whole batches only. Any other fault will come up again.
            if in_batches and witness.fingerprint in (None, now):
                return None
            raise
