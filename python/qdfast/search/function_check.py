"""Keeps the results of an edited function from being mixed with those of the earlier one."""

from collections.abc import Callable, Mapping
from functools import partial

from qdfast.search.evaluation.jobs import Columns, Job
from qdfast.search.evaluation.tasks import Task
from qdfast.search.fingerprint import fingerprint, name_of
from qdfast.search.options import RunSettings
from qdfast.search.witness import MOST_EVALUATIONS, Suspicion, Witness
from qdfast.storage import CheckpointError

_MOST_FORMER = 100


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
        self,
        tasks: Mapping[str, Task],
        witnesses: dict[str, Witness],
        former: list[int],
        settings: RunSettings,
    ) -> None:
        """`former` has the fingerprints of the functions that others have replaced, and gains new ones."""
        self._tasks, self._witnesses, self._former, self._settings = tasks, witnesses, former, settings
        self._code = {key: fingerprint(task.functions, code_only=True) for key, task in tasks.items()}
        self._vouched = {key for key in tasks if self._is_as_last_seen(key)}
        """The tasks whose witness speaks for this run's function. The others get a new one with a result."""
        # Now, since a function may count its calls.
        self._fingerprints = {key: fingerprint(tasks[key].functions) for key in tasks.keys() - self._vouched}

    def changed_tasks(
        self, evaluate: Callable[[str, Columns], Columns], *, is_past: bool = False
    ) -> list[str]:
        """Those whose results must be made again. Raises unless the user has asked for that.

        `is_past` says that the run is beyond this call's target, as it is for a script's earlier stage.
        """
        changed = []
        for key, now in sorted(self._fingerprints.items()):
            witness = self._witnesses.get(key)
            if witness is None or not self._is_suspect(witness, key) or (is_past and now in self._former):
                continue
            found = self._find_change(witness, key, partial(evaluate, key))
            if found is None:
                witness.name, witness.fingerprint = self._name(key), now
                self._vouched.add(key)
            elif self._settings.on_change == "refuse":
                source = f"{self._settings.checkpoint}: " if self._settings.checkpoint else ""
                raise FunctionChanged(
                    f"{source}{self._tasks[key].name} ({self._name(key)}) has changed: {found}"
                )
            else:
                self._retire(key)
                changed.append(key)
        return changed

    def note(self, job: Job, *, is_whole: bool) -> None:
        """Let the witness learn from a job that has results."""
        if self.is_vouched_for(job.task):
            known = self._witnesses[job.task]
            is_short = len(known.probes) < MOST_EVALUATIONS or not known.has_valid_probes
            if job.id > known.last_unwanted_job and (is_whole or is_short):
                known.learn(job, is_whole=is_whole)
            return
        now = self._fingerprints.get(job.task) or fingerprint(self._tasks[job.task].functions)
        witness = Witness(self._name(job.task), now)
        witness.learn(job, is_whole=is_whole)
        if witness.probes:
            self._retire(job.task)
            self._witnesses[job.task] = witness
            self._vouched.add(job.task)

    def is_vouched_for(self, task: str) -> bool:
        return task in self._vouched and task in self._witnesses

    def last_unwatched_job(self, task: str) -> int:
        """Up to this job, `note` need not be called."""
        return self._witnesses[task].last_unwanted_job if self.is_vouched_for(task) else -1

    def close(self) -> None:
        for key in self._vouched & self._witnesses.keys():
            everything = fingerprint(self._tasks[key].functions) if self._is_strict else None
            self._witnesses[key].last_seen = self._code[key], everything

    @property
    def _is_strict(self) -> bool:
        """Otherwise a search in memory may be given other data or another function on purpose."""
        return self._settings.checkpoint is not None or self._settings.on_change == "reevaluate"

    def _name(self, key: str) -> str:
        return ", ".join(map(name_of, self._tasks[key].functions))

    def _is_as_last_seen(self, key: str) -> bool:
        last_seen = self._witnesses[key].last_seen if key in self._witnesses else None
        if last_seen is None or last_seen[0] != self._code[key] or self._settings.on_change == "keep":
            return False
        return not self._is_strict or last_seen[1] == fingerprint(self._tasks[key].functions)

    def _is_suspect(self, witness: Witness, key: str) -> bool:
        if self._settings.on_change == "keep" or not witness.probes:
            return False
        is_redefined = witness.name == self._name(key) and "<lambda>" not in self._name(key)
        shorter, longer = sorted([witness.name or "", self._name(key)], key=len)
        # An optional function, such as AutoVE's objective, is more likely forgotten than dropped on purpose.
        has_come_or_gone = not shorter or longer.startswith(f"{shorter}, ")
        return witness.last_seen is None or is_redefined or has_come_or_gone or self._is_strict

    def _find_change(self, witness: Witness, key: str, evaluate: Callable[[Columns], Columns]) -> str | None:
        now, is_refusing = self._fingerprints[key], self._settings.on_change == "refuse"
        # In memory, the data that a function reaches may be state that moves on between the calls of run.
        is_edited = (
            witness.last_seen[0] != self._code[key]
            if witness.last_seen
            else witness.fingerprint not in (None, now)
        )
        if is_edited and not is_refusing:
            return "it was edited"
        probes = 1 if is_refusing and witness.fingerprint == now else MOST_EVALUATIONS
        in_batches = not self._tasks[key].one_at_a_time
        try:
            return witness.find_change(
                evaluate, Suspicion(probes, is_edited, in_batches, allows_noise=is_refusing)
            )
        except Exception:
            # A vectorised simulator may take whole batches only. Any other fault will come up again.
            if in_batches and not is_edited:
                return None
            raise

    def _retire(self, key: str) -> None:
        earlier = self._witnesses[key].fingerprint if key in self._witnesses else None
        if earlier is not None and earlier != self._fingerprints.get(key) and earlier not in self._former:
            self._former[:] = [*self._former[-_MOST_FORMER:], earlier]
