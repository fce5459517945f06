"""Where the centroids of a CVT archive come from: an even spread, k-means on samples, or a file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives.measures import Measures
from qdfast.storage import PathLike

MAX_CENTROIDS = 1_000_000
_MAX_CENTROID_VALUES = 1 << 26

Samples = int | ArrayLike | None


def read_centroids(path: PathLike) -> Array:
    with checks.path("centroids", path).open("rb") as file:
        try:
            return np.lib.format.read_array(file)
        except ValueError as error:
            raise ValueError(
                f"centroids must be a file of numbers from np.save, and {path} is not: {error}"
            ) from None


def chosen_centroids(
    count: object,
    form: Measures,
    clustering: tuple[Samples, Mapping[str, Any] | None],
    seed: int,
    *,
    follows: bool,
) -> Floats:
    """`clustering` is the samples for k-means and its options. Without either, they are spread evenly."""
    count = checks.integer("centroids", count, 1, min(MAX_CENTROIDS, _MAX_CENTROID_VALUES // form.dim))
    samples, options = clustering
    if samples is not None or options is not None:
        shares = _clustered(count, form, 10 * count if samples is None else samples, options or {}, seed)
    elif follows and form.dim > _core.MOST_EVEN_MEASURES:  # nearly all will move anyway
        shares = np.random.default_rng(seed).random((count, form.dim))[:, form.order]
    else:
        shares = _core.spread_centroids(count, form.dim, seed)[:, form.order]
    return form.at_shares(shares, form.box)


def _clustered(count: int, form: Measures, samples: Samples, options: Mapping[str, Any], seed: int) -> Floats:
    from sklearn.cluster import k_means

    if np.isscalar(samples):
        checks.fits_memory("the samples", 8 * form.dim * (rows := checks.integer("samples", samples, count)))
        shares = np.random.default_rng(seed).random((rows, form.dim))
    elif any(form.learned):
        raise TypeError(
            "an array of samples needs all the ranges, since learned ones would move its centroids"
        )
    else:
        points = checks.finite("samples", form.checked(samples, None), (None, form.dim))
        if form.is_cosine:
            points = points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-300)
        shares = form.shares_of(points)
        checks.integer("the number of different samples", len(np.unique(shares, axis=0)), count)
    defaults = {"n_init": 1, "init": "random", "random_state": seed % 2**32}
    # A checkpoint knows its archive by the centroids, so they must not depend on the number of threads.
    with threadpool_limits(1):
        return np.asarray(
            k_means(shares, count, **defaults | dict(checks.instance("k_means_kwargs", options, dict)))[0]
        )
