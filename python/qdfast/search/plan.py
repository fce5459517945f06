"""What the run loop needs from the system that it drives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from qdfast.search.evaluation.jobs import Columns, Job
from qdfast.search.evaluation.tasks import Outcome, Task
from qdfast.search.failure_watch import FailureWatch


class Plan(ABC):
    """One call of a system's `run`: its functions, its budget, and how it asks and is told."""

    title: ClassVar[str]
    order_matters: ClassVar[bool] = True
    """Whether the result depends on the order in which jobs are told."""

    tasks: Mapping[str, Task]
    target: int
    """The value of `done` at which the run ends."""
    is_stopped = False
    """Set when the callback has ended the run. Then `ask` gives only what is needed to wrap up."""
    has_shortcut = False
    save_if_due: Callable[[], None]
    """The loop sets it, for long work between jobs."""

    @property
    @abstractmethod
    def done(self) -> int:
        """How much of the budget is spent."""

    @abstractmethod
    def ask(self, active: Mapping[int, Job]) -> Job | None:
        """A job besides the `active` ones. None if the budget is spent, or if they must come first."""

    @abstractmethod
    def arguments(self, job: Job) -> Columns:
        """What the job's task is called with."""

    @abstractmethod
    def tell(self, job: Job) -> bool:
        """Take a complete job, and return whether that ends a generation."""

    @abstractmethod
    def reevaluate(self, task: str) -> None:
        """Arrange to replace what came from this task, whose function has changed."""

    @abstractmethod
    def note(self) -> str | None:
        """What to show beside the progress bar, or None to show no bar yet."""

    def resume(self) -> None:  # noqa: B027
        """Make `tasks` anew where they depend on the system's state, which a checkpoint has just given."""

    def retarget(self) -> None:  # noqa: B027
        """Work out `target` anew, where it is only an estimate."""

    def take_shortcut(self, most_generations: int, last_job: int, watch: FailureWatch) -> Outcome | None:
        """Do some generations without the loop, if that is possible now, up to the job of this number.

        An outcome belongs to the job that `ask` gives next.
        """
        return None
