"""Lets a script that is run again end where it would have ended without a break.

A checkpoint puts the run ahead of the script, which may call `run` several times, ask for a number of further
generations, or stop by its callback. All of this concerns only calls with a checkpoint.
"""

from qdfast._base import checks
from qdfast.storage import State


class Calls:
    def __init__(self) -> None:
        self.stops: list[list[int]] = []
        """The target of each call that its callback ended, and how far the run had come by then."""
        self.unfinished: list[int] | None = None
        """The number of further generations that a broken call was asked for, and its target."""
        self.lead = 0
        """How far the run is ahead of the script in this process."""

    def target_of(self, more: int, done: int) -> int:
        if not self.lead and self.unfinished and self.unfinished[0] == more and done < self.unfinished[1]:
            return self.unfinished[1]
        return done - self.lead + more

    def forget_stops(self, target: int) -> None:
        self.stops = [stop for stop in self.stops if stop[0] != target]

    def passed_stop(self, target: int, start: int, done: int) -> int | None:
        """Where this call's callback ended it, if a later call has gone on from there."""
        return next((at for aim, at in self.stops if aim == target and start < at < done), None)

    def stands_at_stop(self, target: int, start: int, done: int) -> bool:
        """Whether this call's callback had the last word, and may still want the run to end here."""
        aim, at = self.stops[-1] if self.stops else (None, None)
        return at == done < target and (start < done or aim == target)

    def get_state(self) -> State:
        return {"stops": [list(stop) for stop in self.stops], "unfinished": self.unfinished}

    def set_state(self, state: State) -> None:
        def pair(saved: list[object]) -> list[int]:
            first, second = (checks.integer("a count", each, 0, 2**63) for each in saved)
            return [first, second]

        self.stops = [pair(stop) for stop in state["stops"]]
        self.unfinished = pair(state["unfinished"]) if state["unfinished"] else None
