"""How the run loop drives AutoVE."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.autove.drawing import Drawer, Objective, ObjectiveInput, Render, Scorer, form_column
from qdfast.autove.engine import Engine
from qdfast.autove.form import Form
from qdfast.search.evaluation.jobs import EVALUATE, Columns, Job
from qdfast.search.evaluation.tasks import Task
from qdfast.search.plan import Plan

_START = -1
"""The job before there is a search. It draws the starting solutions, or tries the objective on examples."""
_RENDER = "render"
_MOST_EXAMPLES_TRIED = 32


class AutoVEPlan(Plan):
    title = "Searching"

    def __init__(
        self,
        engine: Engine,
        objective: Objective | None,
        render: Render | None,
        target: int,
        progress: bool,
        takes: ObjectiveInput | None = None,
    ) -> None:
        self._engine, self.target, self._progress = engine, target, progress
        self._tries_examples = engine.keeps_family and objective is not None
        self._scorer = scorer = Scorer(objective, takes)
        kind = engine.settings["phenotype"]
        checks.function("render", render, optional=engine.is_latent and not engine.must_draw_start)
        if objective is None and engine.is_latent and not engine.keeps_family:
            raise TypeError("latent search needs an objective, or else images and a novelty")
        scoring = () if objective is None else (objective,)
        if render and not engine.is_latent:
            self.tasks = {
                EVALUATE: Task("render or objective", Drawer(render, scorer, kind), (render, *scoring))
            }
        else:
            drawing = (
                {_RENDER: Task("render", Drawer(render, Scorer(None), kind), (render,))}
                if render and engine.must_draw_start
                else {}
            )
            self.tasks = drawing | {EVALUATE: Task("objective", scorer, scoring, stays_here=not scoring)}

    @property
    def done(self) -> int:
        return self._engine.generation

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        engine = self._engine
        if engine.must_draw_start or (engine.search is None and self._tries_examples):
            return None if active else engine.ledger.jobs.get(_START) or self._open_start()
        if engine.search is None:
            engine.begin(None, self._progress, self.save_if_due)
        assert engine.search
        assert engine.form
        archive, last = engine.search.archive, 0 if self.is_stopped else self.target + 1
        engine.measurer.match_new_encoder(archive, engine.form.field)
        if len(engine.ledger.jobs) == len(active) and engine.search.generation + len(active) < last:
            engine.measurer.retrain_if_due(engine.generation, archive, engine.form.field, self.save_if_due)
        return engine.search.engine.next_job(active, last)

    def arguments(self, job: Job) -> Columns:
        engine, form, space = self._engine, self._engine.form, self._engine.latent_space
        columns = {"solutions": job.solutions}
        if form is None:
            return columns | {"bitmap": self._tried_examples()} if engine.keeps_family else columns
        if engine.family:
            drawn = space.draw(job.solutions, form)
            likeness = engine.family.likeness(drawn, partial(space.redraw, form=form))
            return columns | {"bitmap": drawn, "likeness": likeness}
        if engine.is_latent:
            return columns | {"bitmap": space.decode(job.solutions, form)}
        return columns | {"form": form_column(form, len(job.solutions))}

    def tell(self, job: Job) -> bool:
        engine, objective = self._engine, job.results["objective"]
        if engine.search is None:
            if engine.keeps_family and (failed := int((~np.isfinite(objective)).sum())) > len(objective) / 2:
                users_code.warn(
                    f"the objective fails {failed} of the {len(objective)} examples that it was tried on, "
                    "so it works against their family, and few results or none will be like them"
                )
            engine.begin(None if engine.keeps_family else job, self._progress, self.save_if_due)
            return False
        assert engine.form
        kept, measure_dim = self._phenotypes_to_keep(job, engine.form), engine.search.archive.measure_dim
        measures = engine.measurer.measures_of_valid(kept, np.isfinite(objective), measure_dim)
        engine.search.engine.close_batch(job, objective, measures, {engine.form.field: kept})
        return True

    def reevaluate(self, task: str) -> None:
        if self._engine.search and task == EVALUATE:
            self._engine.search.engine.reevaluate_elites()

    def note(self) -> str | None:
        """Until the search has begun, the training has its own bar."""
        return f"{len(self._engine.search.archive):,} elites" if self._engine.search else None

    def _open_start(self) -> Job:
        engine = self._engine
        if engine.keeps_family:
            return engine.ledger.open(Job(_START, self._codes_of_tried_examples()))
        job = Job(_START, engine.starting_solutions())
        job.task = _RENDER if engine.is_latent else EVALUATE
        return engine.ledger.open(job)

    def _codes_of_tried_examples(self) -> Floats:
        """An objective that ignores them is tried before the training, so that a mistake costs none."""
        engine, examples = self._engine, self._tried_examples()
        if not self._scorer.takes_solutions:
            return np.zeros((len(examples), engine.latent_space.latent_dim))
        engine.train(engine.images, self._progress, self.save_if_due)
        assert engine.latent_space.vae
        return engine.latent_space.vae.encode(examples)

    def _tried_examples(self) -> Array:
        examples = self._engine.images
        assert examples is not None
        return examples[:: math.ceil(len(examples) / _MOST_EXAMPLES_TRIED)]

    def _phenotypes_to_keep(self, job: Job, form: Form) -> Array:
        if self._engine.is_latent:
            return self._engine.latent_space.as_kept(job.arguments["bitmap"], form)
        if "bitmap" not in job.results:
            return np.zeros((len(job.solutions), *form.shape), form.dtype)
        return job.results["bitmap"].astype(form.dtype, copy=False)
