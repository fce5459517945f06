"""Lets a script that is run again end where it would have ended without a break.

A checkpoint puts the run ahead of the script, which may call `run` several times, ask for a number of further
generations, or stop by its callback. All of this concerns only calls with a checkpoint.
"""

from qdfast._base import checks
from qdfast.storage import State


class EarlierCalls:
    def __init__(self) -> None:
        self.stops: list[list[int]] = []
        """The target of each call that its callback ended, and how far the run had come by then."""
        self.unfinished: list[int] | None = None
        """The number of further generations that a broken call was asked for, and its target."""
        self.lead = 0
        """How far the run is ahead of the script in this process."""
        self._checkpoint: object = None

    def switch_to(self, checkpoint: object) -> None:
        """A lead counts only on the file that gave it."""
        if str(checkpoint) != str(self._checkpoint):
            self._checkpoint, self.lead = checkpoint, 0

    def get_state(self) -> State:
        return {"stops": [list(stop) for stop in self.stops], "unfinished": self.unfinished}

    def set_state(self, state: State) -> None:
        def pair(saved: list[object]) -> list[int]:
            first, second = (checks.integer("a count", each, 0, 2**63) for each in saved)
            return [first, second]

        self.stops = [pair(stop) for stop in state["stops"]]
        self.unfinished = pair(state["unfinished"]) if state["unfinished"] else None


class Call:
    """One call of `run`, made before the checkpoint is read. `done` is always the run's progress."""

    def __init__(self, earlier: EarlierCalls, done: int, target: int, more: int | None) -> None:
        self._earlier, self._more, self._start = earlier, more, done - earlier.lead
        self.target = target if more is None else self._start + more
        if (
            earlier.unfinished
            and not earlier.lead
            and earlier.unfinished[0] == more
            and done < earlier.unfinished[1]
        ):
            self.target = earlier.unfinished[1]
        self.ended_at: int | None = None
        """Where the callback ended this call, if a later call has gone on from there."""

    def begin(self, done: int, *, has_callback: bool) -> None:
        earlier = self._earlier
        if self._more is not None and done < self.target:
            earlier.unfinished = [self._more, self.target]
        if not has_callback:
            earlier.stops = [stop for stop in earlier.stops if stop[0] != self.target]
        passed = (at for aim, at in earlier.stops if aim == self.target and self._start < at < done)
        self.ended_at, earlier.lead = next(passed, None), 0

    def stands_at_stop(self, done: int) -> bool:
        """Whether the callback had the last word, and may still want the run to end here."""
        aim, at = self._earlier.stops[-1] if self._earlier.stops else (None, None)
        return (
            at == done < self.target and (self._start < done or aim == self.target) and self.ended_at is None
        )

    def note_stop(self, done: int) -> None:
        self._earlier.stops.append([self.target, done])

    def withdraw_stop(self) -> None:
        self._earlier.stops.pop()

    def end(self, done: int, target: int) -> None:
        """`target` may differ from the one that the call began with, if that was an estimate."""
        self._earlier.lead = done - (self.ended_at or max(self._start, min(done, target)))
        if not self._earlier.lead:
            self._earlier.unfinished = None
