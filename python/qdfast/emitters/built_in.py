"""What qdfast's own emitters share: frozen settings, which files keep."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast._base.frozen import Described, refuse_edit
from qdfast.archives import Archive
from qdfast.emitters.base import Emitter
from qdfast.space import Space
from qdfast.space.variables import check_names, refuse_other_names

MAX_BATCH = 10_000_000

Sigma = float | tuple[float, ...] | dict[str, float] | None
GivenSigma = ArrayLike | Mapping[str, float] | None


class BuiltIn(Described, Emitter):
    """A search works with a copy of it, so one object can serve any number of searches."""

    needs_elites = False  # it can start from x0

    def __init__(self, batch_size: int) -> None:
        self.batch_size = checks.integer("batch_size", batch_size, 1, MAX_BATCH)

    if not TYPE_CHECKING:

        def __setattr__(self, name, value):
            if name[0] != "_" and hasattr(Emitter, name):  # the search's copy would never see it
                refuse_edit(self, name)
            super().__setattr__(name, value)

    @property
    def rows(self) -> int:
        """The solutions that it gives for a batch."""
        return self.batch_size

    @property
    def is_changed(self) -> bool:
        """Whether it runs code of the user's, who must then hand it back to `load`."""
        return self.has_own_methods

    @property
    def has_own_methods(self) -> bool:
        """Whether a user's subclass overrides a method. Then a search works with it, and not with a copy."""
        original = next(cls for cls in type(self).__mro__ if "kind" in vars(cls))
        return type(self) is not original and any(
            getattr(type(self), name) != getattr(original, name) for name in dir(original) if name[0] != "_"
        )

    def snap(self, solutions: Floats, space: Space) -> Floats:
        """Move a uniform starting sample onto the solutions that this emitter can reach."""
        return solutions


class Flexible(BuiltIn):
    """It can give any number of solutions, so a `GainScheduler` may ask for other than its `batch_size`."""

    @abstractmethod
    def ask_for(self, count: int, archive: Archive, rng: np.random.Generator) -> Floats:
        """`ask`, for so many solutions."""

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        return self.ask_for(self.batch_size, archive, rng)


def is_flexible(emitter: Emitter) -> TypeGuard[Flexible]:
    """Not so if a user's subclass has an `ask` of its own, which `ask_for` would pass by."""
    return isinstance(emitter, Flexible) and type(emitter).ask is Flexible.ask


def check_sigma(name: str, value: GivenSigma) -> Sigma:
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {
            key: checks.positive(f"{name}[{key!r}]", value[key]) for key in sorted(check_names(name, value))
        }
    array = checks.numeric(name, value)
    array = checks.finite(name, array, (None,) if array.ndim else ())
    if (array < 0).any() or not array.any():  # a 0 among others may be for a fixed gene
        raise ValueError(f"{name} must be above 0, got {array.min(initial=0)}")
    return tuple(array.tolist()) if array.ndim else float(array)


def per_gene(name: str, sigma: Sigma, space: Space, default_share: float) -> Floats:
    """One sigma a gene. Without a given one, a share of each gene's range."""
    if isinstance(sigma, dict):
        refuse_other_names(name, {*sigma, *space.names}, space.names)
        defaults = zip(space.names, default_share * (space.bounds[:, 1] - space.bounds[:, 0]), strict=True)
        return checks.finite(
            f"{name}, which open bounds need,", [sigma.get(*pair) for pair in defaults], (space.dim,)
        )
    if isinstance(sigma, tuple) and space.names:
        raise TypeError(f"the variables have names, so {name} must be one number or a dict")
    if sigma is not None:
        sigmas = checks.floats(
            name, np.full(space.dim, sigma) if isinstance(sigma, float) else sigma, (space.dim,)
        )
        if (sigmas[space.bounds[:, 0] < space.bounds[:, 1]] == 0).any():
            raise ValueError(f"{name} must be above 0 for each gene that is not fixed by equal bounds")
        return sigmas
    if not space.is_boxed:
        open_names = [
            each
            for each, width in zip(space.names, np.ptp(space.bounds, axis=1), strict=False)
            if width == np.inf
        ]
        whose = f" for {open_names[0]!r}" if open_names else ""
        raise ValueError(f"{name} must be given, since there are no finite bounds to take it from{whose}")
    return default_share * (space.bounds[:, 1] - space.bounds[:, 0])
