"""What a study is made of."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qdfast import _core
from qdfast._base.checks import Floats
from qdfast.experiments.studies.claims import Claim
from qdfast.storage import State


@dataclass(frozen=True)
class Run:
    """A call whose result depends on its arguments alone, so that any worker can make it."""

    name: str
    function: Callable[..., State]
    arguments: State
    work: float
    """In the units that its study's `probe` times."""


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Study:
    """`claims` and `pictures` take the results: each run's arguments together with what it returned."""

    title: str
    source: str
    notes: list[str]
    repeats: dict[str, int]
    """By preset."""
    runs: Callable[[str, int, int], list[Run]]
    """Takes the preset, the repeats and the seed."""
    probe: Callable[..., float]
    """Measures the seconds that one unit of work takes under a `preset`."""
    claims: Callable[[list[State]], list[Claim]]
    pictures: Callable[[list[State]], list[Picture]]
    measured_notes: Callable[[list[State]], list[str]] = lambda results: []
    """Notes that quote the results. Those in `notes` quote settings only."""
    takes_device: bool = False
    """Whether `probe` and each run also take `device`, which is no part of what a run is stored under."""


def seed_for(seed: int, name: str) -> int:
    """A run's own seed, whatever other runs there are."""
    return _core.derive_key(seed, zlib.crc32(name.encode())) >> 33


def select(results: list[State], **wanted: Any) -> list[State]:
    return [result for result in results if all(result[name] == value for name, value in wanted.items())]


def column(results: list[State], name: str, **wanted: Any) -> Floats:
    return np.array([result[name] for result in select(results, **wanted)], np.float64)
