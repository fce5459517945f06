"""What a family's VAE is trained on, and how its search starts."""

from functools import partial
from typing import NamedTuple

import numpy as np

from qdfast._base import users_code
from qdfast._base.checks import Array, Floats
from qdfast.autove.family import Family, Limits
from qdfast.autove.form import Form
from qdfast.autove.latent_space import LATENT_BOUND, LatentSpace
from qdfast.autove.overlap import Overlap
from qdfast.emitters import Emitter, IsoLineEmitter
from qdfast.storage import State

_ENOUGH_IMAGES, _MOST_COPIES = 400, 16
_SHRINKING, _SLANT = (-0.05, 0.2), 0.12
"""The range of the logarithm of the factor on each axis, and the largest shear."""
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 256, 1024
_LINE_SIGMA = 0.3


class Founding(NamedTuple):
    family: Family
    bounds: Floats
    initial: Floats
    emitter: Emitter


def found_family(
    examples: Array, codes: Floats, form: Form, space: LatentSpace, settings: State, rng: np.random.Generator
) -> Founding:
    """`codes` are the latent means of what the VAE was trained on."""
    novelty, capacity, overlap = settings["novelty"], settings["capacity"], Overlap(examples)
    family = Family(overlap, Limits.of(examples, form, overlap, novelty))
    candidates = _blends(codes, min(max(2 * capacity, _FEWEST_CANDIDATES), _MOST_CANDIDATES), rng)
    members = family.choose_start(space.draw(candidates, form), partial(space.redraw, form=form), novelty)
    if len(members):
        candidates = candidates[members]
    else:
        family.limits = Limits()
        users_code.warn(
            "the VAE draws nothing that is both new and like the examples, so the results are not kept to "
            "their family; give more examples, more epochs or a lower novelty"
        )
    bounds = np.column_stack([codes.min(0, initial=-LATENT_BOUND), codes.max(0, initial=LATENT_BOUND)])
    steps = settings["sigma"] * LATENT_BOUND * np.maximum(codes.std(axis=0), 0.1)
    # Steps along the line between two elites stay near what the VAE has learned.
    emitter = IsoLineEmitter(iso_sigma=steps, line_sigma=_LINE_SIGMA, batch_size=settings["batch_size"])
    return Founding(family, bounds, candidates[:capacity].clip(*bounds.T), emitter)


def with_varied_copies(images: Array, rng: np.random.Generator) -> Array:
    """A VAE learns little from a few images, so they are joined by copies that are stretched and slanted."""
    missing = min(_ENOUGH_IMAGES - len(images), _MOST_COPIES * len(images))
    if missing <= 0:
        return images
    originals = images[np.resize(rng.permutation(len(images)), missing)]
    return np.concatenate([images, [_varied(image, rng) for image in originals]])


def _varied(image: Array, rng: np.random.Generator) -> Array:
    from scipy import ndimage

    to_source = np.eye(image.ndim)
    to_source[[0, 1], [0, 1]] = np.exp(rng.uniform(*_SHRINKING, 2))
    to_source[1, 0] = rng.uniform(-_SLANT, _SLANT)
    centre, levels = (np.array(image.shape) - 1) / 2, image.astype(np.float32)
    offset = centre - to_source @ centre
    if image.dtype.kind != "b":
        return np.asarray(
            ndimage.affine_transform(levels, to_source, offset, order=1, mode="nearest").clip(0, 1)
        )
    blurred = ndimage.gaussian_filter(levels, 0.6)  # or the steps of the pixels would be copied too
    return np.asarray(
        ndimage.affine_transform(blurred, to_source, offset, order=1, mode="grid-constant") > 0.5
    )


def _blends(codes: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Each code in turn, moved towards another. Most move little, since unlike shapes blend badly."""
    first = codes[np.resize(rng.permutation(len(codes)), count)]
    return np.asarray(first + (rng.choice(codes, count) - first) * rng.random((count, 1)) ** 2 / 2)
