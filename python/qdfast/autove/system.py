"""Train a VAE on starting images, then run Voronoi-Elites with its latent space as the measures."""

import copy
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast._base.checks import Array
from qdfast._base.checksum import checksum_of
from qdfast._base.frozen import Frozen
from qdfast.archives import Archive
from qdfast.archives.voronoi import MAX_CAPACITY
from qdfast.autove.drawing import Objective, ObjectiveInput, Render
from qdfast.autove.engine import Engine
from qdfast.autove.export import DEFAULT_PNG_SIZE, export_elites
from qdfast.autove.form import PHENOTYPES, Phenotype, as_phenotypes
from qdfast.autove.latent_space import LatentSpace, vae_class
from qdfast.autove.own_encoder import Encoder
from qdfast.autove.plan import AutoVEPlan
from qdfast.emitters.built_in import MAX_BATCH
from qdfast.search import Search
from qdfast.search.options import RunOptions, RunSettings
from qdfast.search.running import run_plan
from qdfast.storage import PathLike, State
from qdfast.storage.checkpoints import Resumable

if TYPE_CHECKING:
    from qdfast.autove.vae import VAE


class AutoVE(Frozen, Resumable):
    """Finds shapes, or any other phenotypes, that differ, without your saying how they might differ.

    A phenotype is what a solution looks like or does: an image, a trajectory, a spectrum or another array.
    After `run`, `archive` holds the elites. Their images are in its extra field "bitmap", and other arrays
    in "phenotype". The defaults of this class are the paper's method.

    Args:
        bounds: A (low, high) pair for each gene of a solution that `render` can draw.
        images: Examples to train on, one phenotype in each row. The default is the starting solutions, drawn.
        novelty: From 0 to 1. It keeps a latent search to new members of the family of `images`: lower values
            give results that are more like the examples, and higher ones give bolder results. At 0.5, each
            differs from every example at least as much as a typical example differs from its nearest. None
            puts no limit on the results.
        search: "parameter" varies the genes, and is the default with `bounds`. "latent" varies latent
            vectors and decodes them.
        measures: "vae"; "pixels" for the distance between the phenotypes themselves, which needs no training;
            or "encoder" for the `encoder` that you give to `run`.
        phenotype: "image" or "array". By default their shape and their values decide.
        vae: A trained `VAE` to use as it is, or an untrained one that sets the sizes and the device.
        capacity: The elites to keep.
        initial: Solutions to start from. The default is a Sobol sample of `capacity`.
        batch_size: Children in a generation.
        sigma: Their noise, as a share of each gene's range. In a family, that range is three standard
            deviations of the examples' latent means.
        threshold: A decoded pixel is set above this share of its image's maximum. The default is 0.5 with a
            `novelty`, and the paper's 0.9 without. Grey and colour images stay as they are decoded.
        solid: Whether a decoded bitmap is kept as its largest part with holes filled. By default it is if
            the training images are. Without a `novelty`, the objective sees it before that.
        epochs: The epochs of training. By default the VAE trains until it converges.
        preset: The recipe of training; see `VAE.fit`. The default is "fast", or "sharp" with a `novelty`.
        kl_loss: The form of the loss; see `VAE.fit`.
        retrain_every: Train on the elites after this many generations, and give them new measures. Latent
            search goes on decoding with the first VAE, so that each solution keeps its image.
        retrain_growth: Each wait for a retraining is this many generations longer than the last.
        retrain_epochs: The epochs of each retraining.
        seed: Decides every draw, and the weights unless `vae` is given. None draws a fresh one.
    """

    kind = "autove"

    def __init__(
        self,
        *,
        bounds: ArrayLike | None = None,
        images: ArrayLike | None = None,
        novelty: float | None = None,
        search: Literal["parameter", "latent"] | None = None,
        measures: Literal["vae", "pixels", "encoder"] = "vae",
        phenotype: Phenotype | None = None,
        vae: "VAE | None" = None,  # noqa: UP037 - so that inspect.signature works without torch
        capacity: int = 512,
        initial: ArrayLike | None = None,
        batch_size: int = 32,
        sigma: float = 0.1,
        threshold: float | None = None,
        solid: bool | None = None,
        epochs: int | None = None,
        preset: Literal["fast", "sharp", "paper"] | None = None,
        kl_loss: Literal["linear", "absolute"] = "linear",
        retrain_every: int | None = None,
        retrain_growth: int = 0,
        retrain_epochs: int = 10,
        seed: int | None = None,
    ) -> None:
        key = checks.seed(seed)
        box = None if bounds is None else checks.bounds(bounds)
        if initial is not None and box is None:
            raise ValueError("initial solutions need bounds")
        checks.choice("phenotype", phenotype, PHENOTYPES)
        examples = None if images is None else as_phenotypes("images", images, phenotype).copy()
        default_threshold, default_preset = (0.9, "fast") if novelty is None else (0.5, "sharp")
        default_search = "latent" if box is None else "parameter"
        settings: State = {
            "bounds": box,
            "images": None if examples is None else checksum_of(examples),
            "novelty": None if novelty is None else checks.number("novelty", novelty, 0, 1),
            "search": checks.choice("search", search, (None, "parameter", "latent")) or default_search,
            "measures": checks.choice("measures", measures, ("vae", "pixels", "encoder")),
            "phenotype": phenotype,
            "vae": None if vae is None else _describe(vae),
            "capacity": checks.integer("capacity", capacity, 1, MAX_CAPACITY),
            "initial": None if box is None or initial is None else checks.within("initial", initial, box),
            "batch_size": checks.integer("batch_size", batch_size, 1, MAX_BATCH),
            "sigma": checks.positive("sigma", sigma),
            "threshold": checks.positive(
                "threshold", default_threshold if threshold is None else threshold, 0.999
            ),
            "solid": None if solid is None else checks.instance("solid", solid, bool),
            "epochs": None if epochs is None else checks.integer("epochs", epochs),
            "preset": checks.choice("preset", preset, (None, "fast", "sharp", "paper")) or default_preset,
            "kl_loss": checks.choice("kl_loss", kl_loss, ("linear", "absolute")),
            "retrain_every": None
            if retrain_every is None
            else checks.integer("retrain_every", retrain_every),
            "retrain_growth": checks.integer("retrain_growth", retrain_growth, 0),
            "retrain_epochs": checks.integer("retrain_epochs", retrain_epochs),
            "seed": None if seed is None else key,
        }
        _refuse_conflicts(settings, examples, vae)
        self.engine = Engine(settings, key, examples, LatentSpace(settings, copy.deepcopy(vae)))

    unkept = tuple(users_code.parameter_names(__init__))

    def __repr__(self) -> str:
        filled = repr(self.archive) if self.engine.search else "not started"
        mode = self.engine.settings["search"]
        return f"<AutoVE {mode} search after {self.generation:,} generations: {filled}>"

    @property
    def search(self) -> Search:
        """The Voronoi-Elites search, with its `history`."""
        if self.engine.search is None:
            raise RuntimeError("this AutoVE has no archive yet; call run and let its training finish")
        return self.engine.search

    @property
    def archive(self) -> Archive:
        return self.search.archive

    @property
    def phenotypes(self) -> Array:
        """The image or other array of each elite, in the order of `archive.data()`."""
        archive, form = self.archive, self.engine.form
        assert form
        return np.asarray(archive.data(form.field))

    @property
    def bitmaps(self) -> Array:
        """The `phenotypes`, by the name that suits shapes."""
        return self.phenotypes

    @property
    def vae(self) -> VAE | None:
        """None before its training, and where pixel niching needs none."""
        return self.engine.latent_space.vae

    @property
    def seed(self) -> int:
        """The given seed, or the one that was drawn."""
        return self.engine.seed

    @property
    def generation(self) -> int:
        """The number of finished generations, not counting the start."""
        return self.engine.generation

    def run(
        self,
        objective: Objective | None = None,
        *,
        render: Render | None = None,
        encoder: Encoder | None = None,
        generations: int | None = None,
        objective_takes: ObjectiveInput | None = None,
        **options: Unpack[RunOptions],
    ) -> Self:
        """Train if that is still to do, then search. Warns if the VAE had not converged.

        The options are those of `Search.run`. Workers run `render` and `objective`, and the VAE stays here.

        Args:
            objective: Returns a score for each row, or NaN for a failure. Without one, a family's members
                score their likeness to it, and the solutions of a parameter search all score 0.
            render: Turns a batch of solutions into their phenotypes, one in each row. A phenotype with a NaN
                is a failure. Needed with `bounds`.
            encoder: A function from a batch of phenotypes to their measures, such as a pretrained network.
                Or an object with scikit-learn's `fit` and `transform`, which is fitted here and at each
                retraining. It runs in this process.
            generations: The total to stop at. The default is 1,024, or 300 for a family without an objective.
            objective_takes: "solutions", "phenotypes" (or "bitmaps"), or "both" in that order. By default, an
                objective with two parameters gets both. One whose parameter has a name such as `solutions`,
                `genes` or `params` gets the solutions, and any other gets the phenotypes.
        """
        last, settings = self.engine.last_generation(generations, objective is not None), RunSettings(options)
        self.engine.measurer.take_encoder(encoder)
        run_plan(
            self,
            self.engine.ledger,
            AutoVEPlan(self.engine, objective, render, last, settings.progress, objective_takes),
            settings,
        )
        if self.archive.empty:
            raise RuntimeError(f"no valid result: all {self.search.evaluations:,} evaluations failed")
        history = self.search.history
        failures, children = (history[name][-1] - history[name][0] for name in ("failures", "evaluations"))
        if failures > 0.9 * children:
            users_code.warn(f"{failures:,} of {children:,} children failed{self._advice_on_failures()}")
        elif self.engine.family and len(self.archive) < self.engine.settings["capacity"] < children / 10:
            users_code.warn(
                f"only {len(self.archive):,} different members of the family were found; more examples or "
                "larger images give more"
            )
        return self

    def export(self, folder: PathLike, *, size: int = DEFAULT_PNG_SIZE) -> Path:
        """Write each elite's image into `folder`, and return the path of the table that names the files.

        The PNG files go into `shapes/`, and are `size` pixels on their longer side. Black-and-white shapes
        get smooth outlines, which also go into `outlines/` as SVG. An earlier export there is replaced.
        """
        return export_elites(
            self.engine, self.archive, checks.path("folder", folder), checks.integer("size", size)
        )

    def get_state(self) -> State:
        return self.identity() | self.engine.get_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        run = cls.__new__(cls)
        run.engine = Engine(state["settings"], 0, None, LatentSpace(state["settings"], None))
        run.set_state(state)
        return run

    def identity(self) -> State:
        engine, search, vae = self.engine, self.engine.search, self.vae
        training = [vae.fits, len(vae.history["total"])] if vae else [0, 0]
        started = search.generation + 1 if search else 0
        # A given VAE's own training is no step of this run.
        idle = not started and engine.settings["vae"] and engine.settings["vae"]["weights"]
        return {
            "settings": engine.settings,
            "key": self.seed,
            "steps": [started, engine.latent_space.retrainings, *([0, 0] if idle else training)],
            "progress": engine.ledger.progress,
            "history": search.identity()["history"] if search else np.empty(0),
        }

    def set_state(self, state: State) -> None:
        self.engine.set_state(state)

    def _advice_on_failures(self) -> str:
        if self.engine.keeps_family:
            return "; they were no new members of the family, or else the objective failed them"
        return (
            "; a lower threshold or a better-trained VAE gives whole shapes" if self.engine.is_latent else ""
        )


def _refuse_conflicts(settings: State, images: Array | None, vae: VAE | None) -> None:
    if settings["bounds"] is None and settings["search"] == "parameter":
        raise ValueError('search="parameter" needs bounds')
    if settings["bounds"] is None and images is None and not (vae and vae.trained):
        raise ValueError("AutoVE needs bounds, images or a trained vae to start from")
    if images is not None and not len(images):
        raise ValueError("images must hold at least one image")
    if images is not None and images.ndim == 2 and images.dtype.kind == "b" and not settings["phenotype"]:
        raise ValueError(
            f'images has the shape {images.shape} of one image; for many vectors, give phenotype="array"'
        )
    if settings["novelty"] is not None and (images is None or settings["search"] != "latent"):
        raise ValueError('novelty needs images and search="latent"')
    if settings["measures"] == "encoder" and settings["bounds"] is None and images is None:
        raise ValueError("an encoder needs bounds or images to start from")
    if settings["retrain_growth"] and not settings["retrain_every"]:
        raise ValueError("retrain_growth needs retrain_every")
    if settings["measures"] == "pixels" and settings["retrain_every"]:
        raise ValueError('retrain_every changes nothing with measures="pixels"')


def _describe(vae: VAE) -> State:
    """What tells one given VAE from another. Its device does not."""
    state = checks.instance("vae", vae, vae_class()).get_state()
    weights = state["fitted"] and checksum_of(state["fitted"]["weights"])
    return {name: state[name] for name in ("latent_dim", "width", "seed")} | {"weights": weights}
