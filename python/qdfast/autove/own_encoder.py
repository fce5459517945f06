"""The user's own way to turn phenotypes into measures."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, runtime_checkable

from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats


@runtime_checkable
class Transformer(Protocol):
    """As in scikit-learn."""

    def fit(self, rows: Array, /) -> Any: ...

    def transform(self, rows: Array, /) -> ArrayLike: ...


Encoder: TypeAlias = Callable[[Array], ArrayLike] | Transformer


class OwnEncoder:
    """A function gets phenotypes as they are. A transformer gets each as one flat row of reals."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self.can_learn = encoder, isinstance(encoder, Transformer)
        if not (self.can_learn or callable(encoder)):
            raise TypeError(
                f"encoder must be a function, or have the methods fit and transform; got {encoder!r}"
            )

    def fit(self, phenotypes: Array) -> None:
        assert isinstance(self._encoder, Transformer)
        users_code.call(self._encoder.fit, _flat(phenotypes))

    def measures(self, phenotypes: Array, measure_dim: int | None = None) -> Floats:
        if isinstance(self._encoder, Transformer):
            found = users_code.call(self._encoder.transform, _flat(phenotypes))
        else:
            found = users_code.call(self._encoder, phenotypes.copy())
        return checks.floats("the result of encoder", found, (len(phenotypes), measure_dim)).copy()


def _flat(phenotypes: Array) -> Floats:
    return phenotypes.reshape(len(phenotypes), -1).astype(float)
