"""How much phenotypes have in common with each other and with a set of examples."""

import math

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread
from qdfast.autove.scale import Scale

_CHUNK = 256
_MOST_QUERIES = 1000


class Overlap:
    """It is 1 for equal phenotypes, and falls towards 0 as they differ.

    For black-and-white ones it is the entries set in both over those set in either. For others it is
    1 / (1 + their squared distance), where the examples lie at a mean squared distance of 1 from their mean.
    """

    def __init__(self, examples: Array) -> None:
        self._scale = (
            None if examples.dtype.kind == "b" else Scale.of(examples, is_image=examples.dtype == np.float32)
        )
        self._examples = self._vectors(examples)
        self._squares = np.square(self._examples).sum(axis=1)

    def paired(self, first: Array, second: Array) -> Floats:
        a, b = self._vectors(first), self._vectors(second)
        return self._from_sums((a * b).sum(axis=1), (a * a + b * b).sum(axis=1))

    def nearest(self, phenotypes: Array) -> tuple[NDArray[np.intp], Floats]:
        """For each phenotype, the example that it overlaps most, and that overlap."""
        chunks = np.split(phenotypes, range(_CHUNK, len(phenotypes), _CHUNK))
        tables = (self._with_examples(self._vectors(chunk)) for chunk in chunks)
        rows, overlaps = zip(*((table.argmax(axis=1), table.max(axis=1)) for table in tables), strict=True)
        return np.concatenate(rows), np.concatenate(overlaps)

    def among_examples(self) -> Floats:
        """The overlap of examples with their nearest that is no copy. It is empty if all are the same."""
        table = self._with_examples(self._examples[:: math.ceil(len(self._examples) / _MOST_QUERIES)])
        nearest: Floats = table.max(axis=1, where=table < 1 - 1e-4, initial=-np.inf)
        return nearest[np.isfinite(nearest)]

    def _vectors(self, phenotypes: Array) -> NDArray[np.float32]:
        values = self._scale.apply(phenotypes) if self._scale else phenotypes.astype(np.float32)
        return values.reshape(len(values), math.prod(values.shape[1:]))

    def _with_examples(self, vectors: NDArray[np.float32]) -> Floats:
        with one_blas_thread():  # its waiting threads would hold up torch's
            products = vectors @ self._examples.T
        return self._from_sums(products, np.square(vectors).sum(axis=1)[:, None] + self._squares)

    def _from_sums(self, products: Array, squares: Array) -> Floats:
        """From a.b and a.a + b.b."""
        apart = np.maximum(squares - 2 * products, 0).astype(float)
        shared = self._examples.shape[1] if self._scale else products
        return np.asarray(np.divide(shared, shared + apart, out=np.ones_like(apart), where=apart > 0))
