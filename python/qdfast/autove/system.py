"""Train a VAE on starting images, then run Voronoi-Elites with its latent space as the measures."""

import copy
import warnings
import zlib
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.progress import progress_bar
from qdfast.archives import Archive, VoronoiArchive
from qdfast.archives.voronoi import MAX_CAPACITY
from qdfast.autove.phenotypes import Objective, Render, Scorer, conform, draw
from qdfast.emitters import GaussianEmitter
from qdfast.emitters.base import MAX_BATCH
from qdfast.images.form import ImageForm, keep_solid
from qdfast.search import Search, sobol, wants_stop
from qdfast.storage import PathLike, State
from qdfast.storage.checkpoints import Resumable, checkpointing, uninterrupted

if TYPE_CHECKING:
    from qdfast.autove.vae import VAE

LATENT_BOUND = 3.0
_SAMPLE, _WEIGHTS, _SEARCH = range(3)


class AutoVE(Resumable):
    """Finds shapes that look different, without your saying how they might differ.

    After `run`, `archive` holds the elites, with their images in the extra field "bitmap".

    Args:
        bounds: A (low, high) pair for each gene of a solution that `render` can draw.
        images: Examples to train on, shape (n, height, width). The default is the starting solutions, drawn.
        search: "parameter" varies the genes, and is the default with `bounds`. "latent" varies latent
            vectors and decodes them.
        measures: "vae", or "pixels" for the share of differing pixels, which needs no training.
        vae: A trained `VAE` to use as it is, or an untrained one that sets the sizes and the device.
        capacity: The elites to keep.
        initial: Solutions to start from. The default is a Sobol sample of `capacity`.
        batch_size: Children in a generation.
        sigma: Their noise, as a share of each gene's range.
        threshold: A decoded pixel is set above this share of its image's maximum. Grey images stay grey.
        solid: Whether a decoded bitmap is kept as its largest part with holes filled. By default it is if
            the training images are. The objective sees it before that.
        epochs: As in `VAE.fit`, like `preset` and `kl_loss`.
        retrain_every: Train on the elites after this many generations, and give them new measures. Latent
            search goes on decoding with the first VAE, so that each solution keeps its image.
        retrain_epochs: The epochs of each retraining.
        seed: Decides every draw, and the weights unless `vae` is given. None draws a fresh one.
    """

    kind = "autove"

    def __init__(
        self,
        *,
        bounds: ArrayLike | None = None,
        images: ArrayLike | None = None,
        search: Literal["parameter", "latent"] | None = None,
        measures: Literal["vae", "pixels"] = "vae",
        vae: "VAE | None" = None,
        capacity: int = 512,
        initial: ArrayLike | None = None,
        batch_size: int = 32,
        sigma: float = 0.1,
        threshold: float = 0.9,
        solid: bool | None = None,
        epochs: int | None = None,
        preset: Literal["fast", "paper"] = "fast",
        kl_loss: Literal["linear", "absolute"] = "linear",
        retrain_every: int | None = None,
        retrain_epochs: int = 10,
        seed: int | None = None,
    ) -> None:
        self.seed = checks.seed(seed)
        box = None if bounds is None else checks.intervals("bounds", bounds)
        if initial is not None and box is None:
            raise ValueError("initial solutions need bounds")
        self._images = None if images is None else checks.images("images", images).copy()
        default_search = "latent" if box is None else "parameter"
        self._settings: State = {
            "bounds": box,
            "images": None if self._images is None else _checksum(self._images),
            "search": checks.choice("search", search, (None, "parameter", "latent")) or default_search,
            "measures": checks.choice("measures", measures, ("vae", "pixels")),
            "vae": None if vae is None else _describe(vae),
            "capacity": checks.integer("capacity", capacity, 1, MAX_CAPACITY),
            "initial": None if box is None or initial is None else checks.within("initial", initial, box),
            "batch_size": checks.integer("batch_size", batch_size, 1, MAX_BATCH),
            "sigma": checks.positive("sigma", sigma),
            "threshold": checks.positive("threshold", threshold, 0.999),
            "solid": None if solid is None else checks.instance("solid", solid, bool),
            "epochs": None if epochs is None else checks.integer("epochs", epochs),
            "preset": checks.choice("preset", preset, ("fast", "paper")),
            "kl_loss": checks.choice("kl_loss", kl_loss, ("linear", "absolute")),
            "retrain_every": None
            if retrain_every is None
            else checks.integer("retrain_every", retrain_every),
            "retrain_epochs": checks.integer("retrain_epochs", retrain_epochs),
            "seed": None if seed is None else self.seed,
        }
        self._refuse_conflicts(vae)
        self.vae = copy.deepcopy(vae)
        self._decoder: VAE | None = None
        self._form: ImageForm | None = None
        self._search: Search | None = None
        self._retrainings = self._first_fits = 0

    def __repr__(self) -> str:
        filled = repr(self._search.archive) if self._search else "not started"
        return f"<AutoVE {self._settings['search']} search after {self.generation:,} generations: {filled}>"

    @property
    def search(self) -> Search:
        """The Voronoi-Elites search, with its `history`."""
        if self._search is None:
            raise RuntimeError("this AutoVE has no archive yet; call run and let its training finish")
        return self._search

    @property
    def archive(self) -> Archive:
        return self.search.archive

    @property
    def bitmaps(self) -> Array:
        """The image of each elite, in the order of `archive.data()`."""
        return np.asarray(self.archive.data("bitmap"))

    @property
    def generation(self) -> int:
        """The number of finished generations, not counting the start."""
        return max(self._search.generation - 1, 0) if self._search else 0

    def run(
        self,
        objective: Objective,
        *,
        render: Render | None = None,
        generations: int = 1024,
        executor: Executor | None = None,
        checkpoint: PathLike | None = None,
        progress: bool = False,
        callback: Callable[[Self], object] | None = None,
    ) -> Self:
        """Train if that is still to do, then search. Warns if the VAE had not converged.

        Args:
            objective: Returns a score for each row, or NaN for a failure. It gets a batch of bitmaps; or
                the solutions, if its one parameter is named `solutions`; or both, if it has two parameters.
            render: Turns a batch of solutions into images of shape (n, height, width), black and white or
                grey in [0, 1]. An image with a NaN is a failure. Needed with `bounds`.
            generations: The total to stop at.
            executor: Runs `render` and `objective`. As in `Search.run`, like the next three.
        """
        last = checks.integer("generations", generations, 0)
        score = Scorer(objective, executor)
        checks.function("callback", callback, optional=True)
        checks.function("render", render, optional=self._is_latent and not self._trains_on_drawings)
        with checkpointing(checkpoint, self) as save_if_due:
            if self._search is None:
                self._begin(render, executor, progress, save_if_due)
            with progress_bar("Searching", last, progress) as update:
                while self.search.generation <= last:
                    self._retrain_if_due(save_if_due)
                    solutions = self.search.ask()
                    scores, images = self._develop(solutions, score, render, executor)
                    self.search.tell(scores, self._measure(images, np.isfinite(scores)), bitmap=images)
                    update(self.generation, f"{len(self.archive):,} elites" if progress else "")
                    if wants_stop(callback, self):
                        break
                    save_if_due()
        if self.archive.empty:
            raise RuntimeError(f"no valid result: all {self.search.evaluations:,} evaluations failed")
        history = self.search.history
        failures, children = (history[name][-1] - history[name][0] for name in ("failures", "evaluations"))
        if failures > 0.9 * children:
            hint = "; a lower threshold or a better-trained VAE gives whole shapes" if self._is_latent else ""
            warnings.warn(f"{failures:,} of {children:,} children failed{hint}", RuntimeWarning, stacklevel=2)
        return self

    def get_state(self) -> State:
        return self._identity() | {
            "images": self._images,
            "vae": self.vae and self.vae.get_state(),
            "decoder": self._decoder.get_state() if self._decoder and self._decoder is not self.vae else None,
            "form": self._form and asdict(self._form),
            "search": self._search and self._search.get_state(),
            "fits": [self._first_fits, self._retrainings],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        run = cls.__new__(cls)
        run._settings, run.vae = state["settings"], None
        run._adopt(state)
        return run

    def _identity(self) -> State:
        training = [self.vae.fits, len(self.vae.history["total"])] if self.vae else [0, 0]
        started = self._search.generation + 1 if self._search else 0
        # A given VAE's own training is no step of this run.
        idle = not started and self._settings["vae"] and self._settings["vae"]["weights"]
        history = self._search._identity()["history"] if self._search else np.empty(0)
        steps = [started, self._retrainings, *([0, 0] if idle else training)]
        return {"settings": self._settings, "key": self.seed, "steps": steps, "history": history}

    def _adopt(self, state: State) -> None:
        self.seed, self._images = checks.seed(state["key"]), state["images"]
        here = {"device": self.vae.device} if self.vae else {}
        self.vae = state["vae"] and _vae_class().from_state(state["vae"] | here)
        self._decoder = _vae_class().from_state(state["decoder"] | here) if state["decoder"] else self.vae
        self._form = state["form"] and ImageForm(**state["form"])
        self._search = state["search"] and Search.from_state(state["search"])
        self._first_fits, self._retrainings = state["fits"]

    @property
    def _is_latent(self) -> bool:
        return bool(self._settings["search"] == "latent")

    @property
    def _trains_on_drawings(self) -> bool:
        return self._search is None and self._images is None and self._settings["bounds"] is not None

    def _refuse_conflicts(self, vae: "VAE | None") -> None:
        settings = self._settings
        if settings["bounds"] is None and not self._is_latent:
            raise ValueError('search="parameter" needs bounds')
        if settings["bounds"] is None and self._images is None and not (vae and vae.trained):
            raise ValueError("AutoVE needs bounds, images or a trained vae to start from")
        if self._images is not None and not len(self._images):
            raise ValueError("images must hold at least one image")
        if settings["measures"] == "pixels" and settings["retrain_every"]:
            raise ValueError('retrain_every changes nothing with measures="pixels"')

    def _begin(
        self,
        render: Render | None,
        executor: Executor | None,
        progress: bool,
        save_if_due: Callable[[], None],
    ) -> None:
        settings, images = self._settings, self._images
        bounds, start = settings["bounds"], settings["initial"]
        if start is None and bounds is not None:
            start = sobol(bounds, settings["capacity"], _core.derive_key(self.seed, _SAMPLE))
        drawn = images
        if render and (self._trains_on_drawings or not self._is_latent):
            drawn, failed = draw(render, start, executor)
            if failed.all():
                raise RuntimeError(
                    f"no valid result: render gave a NaN for all {len(drawn):,} starting solutions"
                )
            drawn = drawn[~failed]
            images = drawn if images is None else checks.shaped("images", images, (None, *drawn.shape[1:]))

        if self._is_latent or settings["measures"] == "vae":
            vae = self._train(images, progress, save_if_due)
        form = vae._image_form if drawn is None else ImageForm.of(drawn)
        if self._is_latent:
            bounds = np.tile([-LATENT_BOUND, LATENT_BOUND], (vae.latent_dim, 1))
            start = settings["capacity"] if images is None else vae.encode(images).clip(*bounds.T)
        by_pixels = settings["measures"] == "pixels"
        archive = VoronoiArchive(
            solution_dim=len(bounds),
            measure_dim=form.height * form.width if by_pixels else vae.latent_dim,
            capacity=settings["capacity"],
            metric="hamming" if by_pixels and not form.grey else "euclidean",
            extra_fields={"bitmap": form.field},
        )
        emitter = GaussianEmitter(
            sigma=settings["sigma"] * np.ptp(bounds, axis=1), batch_size=settings["batch_size"]
        )
        search = Search(
            archive, [emitter], bounds=bounds, initial=start, seed=_core.derive_key(self.seed, _SEARCH)
        )
        with uninterrupted():
            self._first_fits = self.vae.fits if self.vae else 0
            self._form, self._decoder, self._search, self._images = form, self.vae, search, None

    def _train(self, images: Array | None, progress: bool, save_if_due: Callable[[], None]) -> "VAE":
        vae = self.vae = self.vae or _vae_class()(seed=_core.derive_key(self.seed, _WEIGHTS))
        if images is not None and not vae.trained:
            options = {name: self._settings[name] for name in ("epochs", "preset", "kl_loss")}
            vae.fit(images, **options, progress=progress, callback=lambda _: save_if_due())
            if not vae.converged:
                message = (
                    "the VAE's validation loss was still falling when training ended; give it more epochs"
                )
                warnings.warn(message, RuntimeWarning, stacklevel=4)
        return vae

    def _retrain_if_due(self, save_if_due: Callable[[], None]) -> None:
        every = self._settings["retrain_every"]
        if not (self.vae and every and self._retrainings < self.generation // every) or self.archive.empty:
            return
        if self._is_latent and self._decoder is self.vae:
            self._decoder = copy.deepcopy(self.vae)
        bitmaps = self.bitmaps
        if self.vae.fits == self._first_fits + self._retrainings:
            options = {name: self._settings[name] for name in ("preset", "kl_loss")}
            epochs = self._settings["retrain_epochs"]
            self.vae.fit(bitmaps, epochs=epochs, **options, callback=lambda _: save_if_due())
        self.archive.remap(self.vae.measures(bitmaps))
        self._retrainings += 1

    def _develop(
        self, solutions: Floats, score: Scorer, render: Render | None, executor: Executor | None
    ) -> tuple[Floats, Array]:
        """The objective and the image to keep for each solution."""
        assert self._form
        if self._is_latent and self._decoder:
            decoded = self._decoder.decode(solutions)
            if self._form.grey:
                return score(solutions, decoded), decoded
            bitmaps = decoded > self._settings["threshold"] * decoded.max(axis=(1, 2), keepdims=True)
            solid = self._form.solid if self._settings["solid"] is None else self._settings["solid"]
            return score(solutions, bitmaps), keep_solid(bitmaps) if solid else bitmaps
        assert render
        drawn, failed = draw(render, solutions, executor)
        images, scores = conform(drawn, self._form), np.full(len(solutions), np.nan)
        if not failed.all():
            scores[~failed] = score(solutions[~failed], images[~failed])
        return scores, images

    def _measure(self, images: Array, valid: Array) -> Array:
        if not (self.vae and self._settings["measures"] == "vae"):
            return images.reshape(len(images), -1)
        measures = np.zeros((len(images), self.vae.latent_dim))
        measures[valid] = self.vae.measures(images[valid])
        return measures


def _vae_class() -> "type[VAE]":
    """Imported late, since pixel niching has no use for torch."""
    from qdfast.autove.vae import VAE

    return VAE


def _checksum(array: Array) -> str:
    return f"{'x'.join(map(str, array.shape))} with checksum {zlib.crc32(array.data):08x}"


def _describe(vae: "VAE") -> State:
    """What tells one given VAE from another. Its device does not."""
    state = checks.instance("vae", vae, _vae_class()).get_state()
    weights = state["fitted"] and _checksum(state["fitted"]["weights"])
    return {name: state[name] for name in ("latent_dim", "width", "seed")} | {"weights": weights}
