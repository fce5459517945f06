"""How much phenotypes have in common with each other and with a set of examples."""

import math

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread

_CHUNK = 256
_MOST_QUERIES = 1000


class Overlap:
    """Tanimoto's a.b / (a.a + b.b - a.b), which is 1 for equal phenotypes.

    For bitmaps that is the pixels set in both over those set in either. Other phenotypes are measured from
    the mean example, so that a shared background counts for nothing.
    """

    def __init__(self, examples: Array) -> None:
        is_binary = examples.dtype.kind == "b"
        self._centre = None if is_binary else examples.mean(axis=0)
        self._unit = 1 if is_binary else np.ptp(examples) or 1
        self._examples = self._vectors(examples)
        self._squares = np.square(self._examples).sum(axis=1)

    def paired(self, first: Array, second: Array) -> Floats:
        a, b = self._vectors(first), self._vectors(second)
        return _tanimoto((a * b).sum(axis=1), (a * a + b * b).sum(axis=1))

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
        values = phenotypes if self._centre is None else (phenotypes - self._centre) / self._unit
        return values.reshape(len(values), math.prod(values.shape[1:])).astype(np.float32)

    def _with_examples(self, vectors: NDArray[np.float32]) -> Floats:
        with one_blas_thread():  # its waiting threads would hold up torch's
            products = vectors @ self._examples.T
        return _tanimoto(products, np.square(vectors).sum(axis=1)[:, None] + self._squares)


def _tanimoto(products: Array, squares: Array) -> Floats:
    either = (squares - products).astype(float)
    return np.asarray(np.divide(products, either, out=np.ones_like(either), where=either > 0))
