"""The state of an AutoVE run, and the step from its starting images to its search."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from qdfast import _core
from qdfast._base import checks, signals
from qdfast._base.checks import Array, Floats
from qdfast.archives import VoronoiArchive
from qdfast.autove.latent_space import LatentSpace
from qdfast.emitters import GaussianEmitter
from qdfast.images.form import ImageForm
from qdfast.search import Search
from qdfast.search.evaluation.jobs import Job
from qdfast.search.ledger import Ledger
from qdfast.space import sobol
from qdfast.storage import State

LATENT_BOUND = 3.0
_SAMPLE_STREAM, _WEIGHTS_STREAM, _SEARCH_STREAM = range(3)


class Engine:
    def __init__(self, settings: State, seed: int, images: Array | None, latent_space: LatentSpace) -> None:
        self.settings, self.seed, self.latent_space = settings, seed, latent_space
        self.images = images
        """The user's examples, until the search has begun."""
        self.form: ImageForm | None = None
        self.search: Search | None = None
        self.ledger = Ledger()

    @property
    def is_latent(self) -> bool:
        return bool(self.settings["search"] == "latent")

    @property
    def must_draw_start(self) -> bool:
        """Whether the starting solutions have yet to be drawn, to be trained on or to be searched from."""
        is_needed = not self.is_latent or (self.images is None and self.settings["bounds"] is not None)
        return self.search is None and is_needed

    @property
    def generation(self) -> int:
        return max(self.search.generation - 1, 0) if self.search else 0

    def starting_solutions(self) -> Floats:
        settings, key = self.settings, _core.derive_key(self.seed, _SAMPLE_STREAM)
        return (
            sobol(settings["bounds"], settings["capacity"], key)
            if settings["initial"] is None
            else settings["initial"]
        )

    def begin(self, start: Job | None, progress: bool, after_epoch: Callable[[], None]) -> None:
        """Train on the examples or on the drawings of `start`, and make the search."""
        settings, images = self.settings, self.images
        drawings = images if start is None else self._drawings_of(start)
        if drawings is not None:
            images = (
                drawings if images is None else checks.shaped("images", images, (None, *drawings.shape[1:]))
            )
        by_pixels = settings["measures"] == "pixels"
        if self.is_latent or not by_pixels:
            vae = self.latent_space.train(
                images, _core.derive_key(self.seed, _WEIGHTS_STREAM), progress, after_epoch
            )
        form = vae.image_form if drawings is None else ImageForm.of(drawings)
        bounds, initial = settings["bounds"], start.solutions if start else None
        if self.is_latent:
            bounds = np.tile([-LATENT_BOUND, LATENT_BOUND], (vae.latent_dim, 1))
            initial = settings["capacity"] if images is None else vae.encode(images).clip(*bounds.T)
        archive = VoronoiArchive(
            solution_dim=len(bounds),
            measure_dim=form.height * form.width if by_pixels else vae.latent_dim,
            capacity=settings["capacity"],
            metric="hamming" if by_pixels and not form.grey else "euclidean",
            qd_score_offset="auto",
            extra_fields={"bitmap": form.field},
        )
        emitter = GaussianEmitter(
            sigma=settings["sigma"] * np.ptp(bounds, axis=1), batch_size=settings["batch_size"]
        )
        search = Search(
            archive,
            [emitter],
            bounds=bounds,
            initial=initial,
            seed=_core.derive_key(self.seed, _SEARCH_STREAM),
        )
        with signals.uninterrupted():
            self.form, self.search, self.images = form, search, None
            search.engine.ledger = self.ledger
            self.ledger.jobs.clear()
            if start and not self.is_latent:  # its drawings and scores are those of the first generation
                search.engine.open_batch().take_over(start)

    def get_state(self) -> State:
        search = self.search and {
            name: part for name, part in self.search.get_state().items() if name != "ledger"
        }
        own = {"images": self.images, "form": self.form and asdict(self.form), "search": search}
        return own | self.latent_space.get_state() | {"ledger": self.ledger.get_state()}

    def set_state(self, state: State) -> None:
        self.seed, self.images = checks.seed(state["key"]), state["images"]
        self.latent_space.set_state(state)
        self.form = state["form"] and ImageForm(**state["form"])
        self.search = state["search"] and Search.from_state(state["search"] | {"ledger": state["ledger"]})
        self.ledger.set_state(state["ledger"])
        if self.search:
            self.search.engine.ledger = self.ledger

    def _drawings_of(self, start: Job) -> Array:
        if not start.results.get("drawn", np.zeros(0)).any():
            start.forget_results()
            raise RuntimeError(f"no valid result: all {len(start.solutions):,} starting solutions failed")
        return start.results["bitmap"][start.results["drawn"]]
