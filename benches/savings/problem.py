"""A problem as both libraries take it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import qdfast as qd


class Tier(NamedTuple):
    budget: int
    side: int
    """The cells along each of the two measures."""


SMALL, LARGE = Tier(500, 10), Tier(20_000, 50)


@dataclass(frozen=True)
class Problem:
    """The objective is maximised and never negative. The options of a choice are its numbers, from 0."""

    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    variables: Sequence[tuple[float, float] | qd.Real | qd.Integer | qd.Choice]
    ranges: Sequence[tuple[float, float]] = ((0, 1), (0, 1))

    def for_qdfast(self) -> dict:
        if all(isinstance(each, tuple) for each in self.variables):
            return {"evaluate": self.evaluate, "bounds": self.variables, "ranges": self.ranges}
        return {
            "evaluate": lambda columns: self.evaluate(np.column_stack(list(columns.values())).astype(float)),
            "bounds": {f"x{place}": each for place, each in enumerate(self.variables)},
            "ranges": self.ranges,
        }

    def evaluate_shares(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pyribs, whose genes run from 0 to 1. Each value of a discrete variable gets an equal part."""
        shares = shares.clip(0, 1)
        if all(isinstance(each, tuple) for each in self.variables):
            low, high = np.transpose(self.variables)
            return self.evaluate(low + shares * (high - low))
        return self.evaluate(np.column_stack(list(map(_decode, self.variables, shares.T, strict=True))))


def _decode(
    variable: tuple[float, float] | qd.Real | qd.Integer | qd.Choice, share: np.ndarray
) -> np.ndarray:
    if isinstance(variable, tuple):
        return variable[0] + share * (variable[1] - variable[0])
    low, high = variable.ends
    if isinstance(variable, qd.Real):
        return low * (high / low) ** share if variable.log else low + share * (high - low)
    return np.minimum(low + np.floor(share * (high - low + 1)), high)


def unit_box(genes: int) -> list[tuple[float, float]]:
    return [(0, 1)] * genes


def choice(options: int) -> qd.Choice:
    return qd.Choice(list(range(options)))


def pair(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.column_stack([first, second])
