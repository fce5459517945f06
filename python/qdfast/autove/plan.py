"""How the run loop drives AutoVE."""

from collections.abc import Mapping

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast.autove.drawing import Drawer, Objective, ObjectiveInput, Render, Scorer, form_column
from qdfast.autove.engine import Engine
from qdfast.images.form import keep_solid
from qdfast.search.evaluation.jobs import EVALUATE, Columns, Job
from qdfast.search.evaluation.tasks import Task
from qdfast.search.plan import Plan

_START = -1
"""The job that draws the starting solutions, before there is a search."""
_RENDER = "render"


class AutoVEPlan(Plan):
    title = "Searching"

    def __init__(
        self,
        engine: Engine,
        objective: Objective,
        render: Render | None,
        target: int,
        progress: bool,
        takes: ObjectiveInput | None = None,
    ) -> None:
        self._engine, self.target, self._progress = engine, target, progress
        scorer = Scorer(objective, takes)
        checks.function("render", render, optional=engine.is_latent and not engine.must_draw_start)
        if render and not engine.is_latent:
            self.tasks = {EVALUATE: Task("render or objective", Drawer(render, scorer), (render, objective))}
        else:
            drawing = (
                {_RENDER: Task("render", Drawer(render, None), (render,))}
                if render and engine.must_draw_start
                else {}
            )
            self.tasks = drawing | {EVALUATE: Task("objective", scorer, (objective,))}

    @property
    def done(self) -> int:
        return self._engine.generation

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        engine = self._engine
        if engine.must_draw_start:
            return None if active else engine.ledger.jobs.get(_START) or self._open_start()
        if engine.search is None:
            engine.begin(None, self._progress, self.save_if_due)
        assert engine.search
        last = 0 if self.is_stopped else self.target + 1
        if len(engine.ledger.jobs) == len(active) and engine.search.generation + len(active) < last:
            engine.latent_space.retrain_if_due(engine.generation, engine.search.archive, self.save_if_due)
        return engine.search.engine.next_job(active, last)

    def arguments(self, job: Job) -> Columns:
        engine, form = self._engine, self._engine.form
        if form is None:
            return {"solutions": job.solutions}
        if engine.is_latent:
            return {
                "solutions": job.solutions,
                "bitmap": engine.latent_space.decode(job.solutions, is_grey=form.grey),
            }
        return {"solutions": job.solutions, "form": form_column(form, len(job.solutions))}

    def tell(self, job: Job) -> bool:
        engine = self._engine
        if engine.search is None:
            engine.begin(job, self._progress, self.save_if_due)
            return False
        objective, images = job.results["objective"], self._images_to_keep(job)
        measures = self._measures(images, np.isfinite(objective))
        engine.search.engine.close_batch(job, objective, measures, {"bitmap": images})
        return True

    def reevaluate(self, task: str) -> None:
        if self._engine.search and task == EVALUATE:
            self._engine.search.engine.reevaluate_elites()

    def note(self) -> str | None:
        """Until the search has begun, the training has its own bar."""
        return f"{len(self._engine.search.archive):,} elites" if self._engine.search else None

    def _open_start(self) -> Job:
        job = Job(_START, self._engine.starting_solutions())
        job.task = _RENDER if self._engine.is_latent else EVALUATE
        return self._engine.ledger.open(job)

    def _images_to_keep(self, job: Job) -> Array:
        form, solid = self._engine.form, self._engine.settings["solid"]
        assert form
        if self._engine.is_latent:
            is_made_solid = not form.grey and (form.solid if solid is None else solid)
            return keep_solid(job.arguments["bitmap"]) if is_made_solid else job.arguments["bitmap"]
        shape, dtype = form.field
        if "bitmap" not in job.results:
            return np.zeros((len(job.solutions), *shape), dtype)
        return job.results["bitmap"].astype(dtype, copy=False)

    def _measures(self, images: Array, valid: Array) -> Array:
        vae = self._engine.latent_space.vae
        if not (vae and self._engine.settings["measures"] == "vae"):
            return images.reshape(len(images), -1)
        measures = np.zeros((len(images), vae.latent_dim))
        measures[valid] = vae.measures(images[valid])
        return measures
