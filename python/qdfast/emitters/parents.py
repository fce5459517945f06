"""Ways to choose parents other than uniformly. Each holds a small tournament among random elites."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from qdfast import _core
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.emitters.rankers.base import places

Parents = Literal["better", "isolated"] | None

_RIVALS, _MOST_COMPARED = 4, 512


def _objective(archive: Archive, ranks: Array, rng: np.random.Generator) -> Floats:
    return archive.store.fields(["objective"], ranks)["objective"]


def _isolation(archive: Archive, ranks: Array, rng: np.random.Generator) -> Floats:
    """How thinly a sample of the elites lies around each, at about twice the spacing of that sample."""
    sample = rng.choice(len(archive), min(len(archive), _MOST_COMPARED), replace=False)
    others, own = (
        places(archive, archive.store.fields(["measures"], each)["measures"]) for each in (sample, ranks)
    )
    spread = np.sqrt(others.var(axis=0).sum()) or 1
    width = 2 * spread * len(sample) ** (-1 / min(archive.measure_dim, 4))
    return -_core.log_density(others / width, own / width, archive.measure_dim)


MERITS: dict[str, Callable[[Archive, Array, np.random.Generator], Floats]] = {
    "better": _objective,
    "isolated": _isolation,
}


def winners(rule: str, count: int, archive: Archive, rng: np.random.Generator) -> Floats:
    """The solutions of so many elites, each the one with the most merit among a few."""
    rivals = rng.integers(len(archive), size=(count, _RIVALS))
    merits = MERITS[rule](archive, rivals.ravel(), rng).reshape(rivals.shape)
    return archive.store.fields(["solution"], rivals[np.arange(count), merits.argmax(axis=1)])["solution"]
