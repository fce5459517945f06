"""The interface of a model of the user's function."""

from typing import NamedTuple, Protocol

import numpy as np

from qdfast._base.checks import Array, Floats


class Layout(NamedTuple):
    """The columns of a model's outputs.

    There is a limit for each constraint, and one for failing. A solution is usable if none is above 0.
    """

    objectives: slice
    measures: slice
    limits: slice


class Model(Protocol):
    """Inputs are rows of `Features`."""

    def predict(self, inputs: Floats) -> Floats:
        """A row of outputs for each."""

    def predict_with_slopes(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Also their derivatives, of shape (rows, outputs, inputs)."""


def centre_and_scale(outputs: Floats) -> tuple[Floats, Floats]:
    """The mean and deviation of the known values in each column. A level column gets a tiny scale."""
    known = np.isfinite(outputs)
    values, counts = np.where(known, outputs, 0), np.maximum(known.sum(axis=0), 1)
    size = np.maximum(np.abs(values).max(axis=0, initial=0), 1e-280)  # so that no square overflows
    centre = (values / size).sum(axis=0) / counts
    deviation = np.sqrt(np.square(known * (values / size - centre)).sum(axis=0) / counts)
    return centre * size, np.maximum(deviation, 1e-12) * size


def are_new(rows: Floats, others: Floats) -> Array:
    """Whether each row differs from the `others` and from the rows before it, going by a checksum."""
    bits = (np.vstack([others, rows]) + 0.0).view(np.uint64)  # the sum makes -0 into 0
    bits ^= bits >> 32  # or the sum would depend little on whole numbers, whose low bits are all 0
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    is_first = np.zeros(len(bits), bool)
    is_first[np.unique(bits @ factors, return_index=True)[1]] = True
    return is_first[len(others) :]
