"""Tells the user early about failures that they may not have meant."""

import numpy as np

from qdfast._base import users_code
from qdfast._base.checks import Array
from qdfast.archives.extras import VIOLATION
from qdfast.search.evaluation.jobs import Columns

_FEWEST_FAILURES, _MOST_FAILURES = 10, 50
"""It takes a whole batch of failures to suspect the function, within these limits."""


class FailureWatch:
    """Watches the results of one function, and gives each warning once."""

    def __init__(self, name: str, *, is_first_run: bool, minimizes: bool = False) -> None:
        self._too_good = -np.inf if minimizes else np.inf
        self._name, self._has_told_of_infinity = name, False
        self._failures: int | None = 0 if is_first_run else None
        """Counted until a result is valid or the user is told."""

    def note_results(self, results: Columns, batch_size: int) -> None:
        if VIOLATION in results and (results[VIOLATION] > 0).any():
            self._failures = None  # an infeasible solution may leave out the rest, and has not failed
        else:
            self.note(results["objective"], results.get("measures"), batch_size)

    def note(self, objective: Array, measures: Array | None, batch_size: int) -> None:
        if self._failures is None and self._has_told_of_infinity:
            return
        is_valid = np.isfinite(objective)
        if not self._has_told_of_infinity:
            if (objective == self._too_good).any():
                self._tell_of_infinity(f"an objective of {self._too_good:+}")
            elif measures is not None and np.isinf(measures).any() and np.isinf(measures[is_valid]).any():
                self._tell_of_infinity("an infinite measure")
        if self._failures is not None:
            is_any_valid = (
                is_valid.any() if measures is None else np.isfinite(measures[is_valid]).all(1).any()
            )
            self._failures = None if is_any_valid else self._failures + len(objective)
        if self._failures and self._failures >= min(max(batch_size, _FEWEST_FAILURES), _MOST_FAILURES):
            count, self._failures = self._failures, None
            users_code.warn(
                f"no valid result so far: {self._name} has failed on all of its first {count:,} tries. "
                "The run goes on, in case valid results are only rare"
            )

    def _tell_of_infinity(self, what: str) -> None:
        self._has_told_of_infinity = True
        users_code.warn(
            f"{self._name} gave {what}. That counts as a failed evaluation, as will any more of its kind; "
            "return a large finite number to have it kept"
        )


def has_failure(value: Array) -> bool:
    """From the values that an archive gave a batch. `argmin` takes a fifth of the time of `min`."""
    return bool(len(value) and value[value.argmin()] == -np.inf)
