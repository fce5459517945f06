"""The state of an AutoVE run, and the step from its starting phenotypes to its search."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from qdfast import _core
from qdfast._base import checks, signals
from qdfast._base.checks import Array, Floats
from qdfast.archives import VoronoiArchive
from qdfast.autove.family import Family, Limits
from qdfast.autove.family_start import found_family, with_varied_copies
from qdfast.autove.form import Form
from qdfast.autove.latent_space import LATENT_BOUND, LatentSpace
from qdfast.autove.measuring import Measurer
from qdfast.autove.overlap import Overlap
from qdfast.emitters import Emitter, GaussianEmitter
from qdfast.search import Search
from qdfast.search.evaluation.jobs import Job
from qdfast.search.ledger import Ledger
from qdfast.space import sobol
from qdfast.storage import State

_SAMPLE_STREAM, _WEIGHTS_STREAM, _SEARCH_STREAM, _COPIES_STREAM = range(4)


class Engine:
    def __init__(self, settings: State, seed: int, images: Array | None, latent_space: LatentSpace) -> None:
        self.settings, self.seed, self.latent_space = settings, seed, latent_space
        self.measurer = Measurer(settings, latent_space)
        self.images = images
        """The user's examples. Once the search has begun, only a family keeps them."""
        self.example_names: list[str] | None = None
        """Their files, if they were read from a folder. A checkpoint does not keep these."""
        self.form: Form | None = None
        self.family: Family | None = None
        self.search: Search | None = None
        self.ledger = Ledger()

    @property
    def is_latent(self) -> bool:
        return bool(self.settings["search"] == "latent")

    @property
    def keeps_family(self) -> bool:
        return self.settings["novelty"] is not None

    @property
    def must_draw_start(self) -> bool:
        """Whether the starting solutions have yet to be drawn, to be trained on or to be searched from."""
        is_needed = not self.is_latent or (self.images is None and self.settings["bounds"] is not None)
        return self.search is None and is_needed

    @property
    def generation(self) -> int:
        return max(self.search.generation - 1, 0) if self.search else 0

    def last_generation(self, given: int | None, has_objective: bool) -> int:
        """With nothing to optimise, a family is filled long before the paper's number."""
        default = 300 if self.keeps_family and not has_objective else 1024
        return default if given is None else checks.integer("generations", given, 0)

    def starting_solutions(self) -> Floats:
        settings, key = self.settings, _core.derive_key(self.seed, _SAMPLE_STREAM)
        return (
            sobol(settings["bounds"], settings["capacity"], key)
            if settings["initial"] is None
            else settings["initial"]
        )

    def train(self, images: Array | None, progress: bool, after_epoch: Callable[[], None]) -> Array | None:
        """Train the VAE if the run needs one that is not trained yet. Returns what it learns from."""
        kind = None if images is None else Form.of(images, self.settings["phenotype"]).kind
        if self.keeps_family and images is not None and kind == "image":
            images = with_varied_copies(images, self._rng(_COPIES_STREAM))
        if self.is_latent or self.settings["measures"] == "vae":
            seed = _core.derive_key(self.seed, _WEIGHTS_STREAM)
            self.latent_space.train(images, kind, seed, progress, after_epoch)
        return images

    def begin(self, start: Job | None, progress: bool, after_epoch: Callable[[], None]) -> None:
        """Train on the examples or on the drawings of `start`, and make the search."""
        settings, images, family = self.settings, self.images, None
        drawings = images if start is None else self._drawings_of(start)
        if drawings is not None:
            images = (
                drawings if images is None else checks.shaped("images", images, (None, *drawings.shape[1:]))
            )
        training, vae = self.train(images, progress, after_epoch), self.latent_space.vae
        form = vae and vae.form if drawings is None else Form.of(drawings, settings["phenotype"])
        assert form
        self.measurer.begin(images)

        bounds, initial = settings["bounds"], start.solutions if start else None
        if self.is_latent:
            assert vae
            bounds = np.tile([-LATENT_BOUND, LATENT_BOUND], (vae.latent_dim, 1))
            codes = None if training is None else vae.encode(training)
            initial = settings["capacity"] if codes is None else codes.clip(*bounds.T)
        emitter: Emitter = GaussianEmitter(
            sigma=settings["sigma"] * np.ptp(bounds, axis=1), batch_size=settings["batch_size"]
        )
        if self.keeps_family:
            assert images is not None
            assert codes is not None
            family, bounds, initial, emitter = found_family(
                images, codes, form, self.latent_space, settings, self._rng(_SAMPLE_STREAM)
            )
        archive, seed = (
            self._archive(form, len(bounds), images, family),
            _core.derive_key(self.seed, _SEARCH_STREAM),
        )
        search = Search(archive, [emitter], bounds=bounds, initial=initial, keep_trials=False, seed=seed)
        with signals.uninterrupted():
            self.form, self.family, self.search = form, family, search
            self.images, search.engine.ledger = images if family else None, self.ledger
            self.ledger.jobs.clear()
            if start and not self.is_latent:  # its drawings and scores are those of the first generation
                search.engine.open_batch().take_over(start)

    def get_state(self) -> State:
        search = self.search and {
            name: part for name, part in self.search.get_state().items() if name != "ledger"
        }
        own = {
            "images": self.images,
            "form": self.form and self.form.get_state(),
            "family": self.family and asdict(self.family.limits),
            "encoder_fitted_to": self.measurer.fitted_to,
            "search": search,
        }
        return own | self.latent_space.get_state() | {"ledger": self.ledger.get_state()}

    def set_state(self, state: State) -> None:
        self.seed, self.images = checks.seed(state["key"]), state["images"]
        self.latent_space.set_state(state)
        self.measurer.fitted_to = state["encoder_fitted_to"]
        self.form = state["form"] and Form.from_state(state["form"])
        self.family = state["family"] and Family(Overlap(state["images"]), Limits(**state["family"]))
        self.search = state["search"] and Search.from_state(state["search"] | {"ledger": state["ledger"]})
        self.ledger.set_state(state["ledger"])
        if self.search:
            self.search.engine.ledger = self.ledger

    def _archive(
        self, form: Form, solution_dim: int, images: Array | None, family: Family | None
    ) -> VoronoiArchive:
        sample = (
            np.zeros((1, *form.shape), form.dtype)
            if images is None
            else images[: self.settings["batch_size"]]
        )
        is_by_pixels = self.settings["measures"] == "pixels"
        return VoronoiArchive(
            solution_dim=solution_dim,
            measure_dim=self.measurer.measures(sample).shape[1],
            capacity=self.settings["capacity"],
            metric="hamming" if is_by_pixels and form.is_binary else "euclidean",
            distinct=bool(family and not family.limits.shortcoming),
            qd_score_offset="auto",
            extra_fields={form.field: (form.shape, form.dtype)},
        )

    def _drawings_of(self, start: Job) -> Array:
        if not start.results.get("drawn", np.zeros(0)).any():
            start.forget_results()
            raise RuntimeError(f"no valid result: all {len(start.solutions):,} starting solutions failed")
        return start.results["bitmap"][start.results["drawn"]]

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng(_core.derive_key(self.seed, stream))
