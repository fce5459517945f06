"""The user's own way to turn phenotypes into measures."""

import sys
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats

_RESULT = "the result of encoder"


@runtime_checkable
class Transformer(Protocol):
    """As in scikit-learn."""

    def fit(self, rows: Array, /) -> Any: ...

    def transform(self, rows: Array, /) -> ArrayLike: ...


type Encoder = Callable[[Array], ArrayLike] | Transformer


class OwnEncoder:
    """A function gets phenotypes as they are. A transformer gets each as one flat row of reals."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self.can_learn = encoder, isinstance(encoder, Transformer)
        if isinstance(encoder, type) or not (self.can_learn or callable(encoder)):
            raise TypeError(
                f"encoder must be a function, or an object with fit and transform; got {encoder!r}"
            )

    def fit(self, phenotypes: Array) -> None:
        assert isinstance(self._encoder, Transformer)
        users_code.call(self._encoder.fit, _flat(phenotypes))

    def measures(self, phenotypes: Array, measure_dim: int | None = None) -> Floats:
        if isinstance(self._encoder, Transformer):
            found = users_code.call(self._encoder.transform, _flat(phenotypes))
        else:
            found = _call(self._encoder, phenotypes.copy())
        found = checks.numeric(_RESULT, found)
        try:
            return checks.floats(
                _RESULT, found[:, None] if found.ndim == 1 else found, (len(phenotypes), measure_dim)
            ).copy()
        except ValueError as error:
            error.add_note(
                "It needs a row for each phenotype, with the same number of measures throughout a run."
            )
            raise


def _call(function: Callable[[Any], ArrayLike], phenotypes: Array) -> ArrayLike:
    """A torch module gets a tensor like its own weights."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(function, torch.nn.Module)):
        return users_code.call(function, phenotypes)
    with torch.no_grad():
        tensor = torch.from_numpy(phenotypes).to(next(function.parameters(), torch.empty(0)))
        found: ArrayLike = users_code.call(function, tensor)
    return found


def _flat(phenotypes: Array) -> Floats:
    return phenotypes.reshape(len(phenotypes), -1).astype(float)
