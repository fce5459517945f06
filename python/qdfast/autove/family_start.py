"""What a family's VAE is trained on, and how its search starts."""

from functools import partial
from typing import NamedTuple

import numpy as np

from qdfast._base import users_code
from qdfast._base.checks import Array, Floats
from qdfast.autove.family import Family, Limits
from qdfast.autove.form import Form
from qdfast.autove.latent_space import LATENT_BOUND, STILL_LEARNING, LatentSpace
from qdfast.autove.overlap import Overlap
from qdfast.emitters import Emitter, IsoLineEmitter
from qdfast.storage import State

_ENOUGH_IMAGES, _MOST_COPIES = 400, 16
_STRETCH, _SLANT = 1.16, 0.12
"""The largest factor on each axis, and the largest shear."""
_INK_LEVELS = 0.25, 0.55
"""A blurred shape is cut at a level in this range. The lower it is, the bolder are the strokes."""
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
    if shortcoming := family.limits.shortcoming:
        if space.vae and space.vae.converged:
            users_code.warn(f"the VAE {shortcoming}; give more examples or a lower novelty")
        else:
            users_code.warn(f"{STILL_LEARNING}, and it {shortcoming}; give it more epochs")
    bounds = np.column_stack([codes.min(0, initial=-LATENT_BOUND), codes.max(0, initial=LATENT_BOUND)])
    steps = settings["sigma"] * LATENT_BOUND * np.maximum(codes.std(axis=0), 0.1)
    # Steps along the line between two elites stay near what the VAE has learned.
    emitter = IsoLineEmitter(iso_sigma=steps, line_sigma=_LINE_SIGMA, batch_size=settings["batch_size"])
    return Founding(family, bounds, candidates[members[:capacity]].clip(*bounds.T), emitter)


def with_varied_copies(images: Array, rng: np.random.Generator) -> Array:
    """A VAE learns little from few images, so they get copies of other proportions, slants and weights."""
    missing = min(_ENOUGH_IMAGES - len(images), _MOST_COPIES * len(images))
    if missing <= 0:
        return images
    originals = images[np.resize(rng.permutation(len(images)), missing)]
    return np.concatenate([images, [_varied(image, rng) for image in originals]])


def _varied(image: Array, rng: np.random.Generator) -> Array:
    from scipy import ndimage

    is_bitmap, to_source = image.dtype.kind == "b", np.eye(image.ndim)
    centre, levels = (np.array(image.shape) - 1) / 2, image.astype(np.float32)
    # A shape may grow only as far as the border.
    reach = (
        np.abs(np.argwhere(image) - centre).max(axis=0, initial=0) + 0.5 if is_bitmap else centre[:2] + 0.5
    )
    largest = np.minimum(_STRETCH, (centre[:2] + 0.5) / reach)
    to_source[[0, 1], [0, 1]] = 1 / rng.uniform(1 / _STRETCH, largest)
    to_source[1, 0] = rng.uniform(-_SLANT, _SLANT)
    warp = partial(ndimage.affine_transform, matrix=to_source, offset=centre - to_source @ centre, order=1)
    if is_bitmap:
        return np.asarray(
            warp(ndimage.gaussian_filter(levels, 0.8), mode="grid-constant") > rng.uniform(*_INK_LEVELS)
        )
    return np.asarray(warp(levels, mode="nearest").clip(0, 1))


def _blends(codes: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Each code in turn, moved towards another. Most move little, since unlike shapes blend badly."""
    first = codes[np.resize(rng.permutation(len(codes)), count)]
    return np.asarray(first + (rng.choice(codes, count) - first) * rng.random((count, 1)) ** 2 / 2)
