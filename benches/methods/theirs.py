"""A recipe in pyribs."""

import numpy as np
import torch
from ribs import archives, emitters, schedulers
from ribs.discount_models import MLP, DiscountModelManager

from methods.recipes import POPULATION


class Run:
    def __init__(self, recipe, seed, centroids):
        problem, sizes = recipe.problem, {"solution_dim": recipe.problem.genes, "seed": seed}
        self.recipe, self._seed = recipe, seed
        self.scored = (
            archives.CVTArchive(**sizes, centroids=centroids, ranges=problem.ranges)
            if recipe.cells == "cvt"
            else archives.GridArchive(**sizes, dims=(100, 100), ranges=problem.ranges)
        )
        self._judge = self._make_judge(sizes)
        source = self.scored if recipe.judge in ("kde", "kde_sklearn", "discount") else self._judge
        seeds = iter(np.random.SeedSequence(seed).spawn(100))
        members = [each for group in recipe.groups for each in _emitters(group, source, seeds, recipe.active)]
        self._scheduler = (
            schedulers.BanditScheduler(self._judge, members, num_active=recipe.active)
            if recipe.active
            else schedulers.Scheduler(self._judge, members, self.scored if recipe.judge else None)
        )

    def step(self, function, jacobian):
        scheduler = self._scheduler
        if self.recipe.has_gradients:
            solutions = scheduler.ask_dqd()
            scheduler.tell_dqd(*function(solutions), jacobian(solutions))
        scheduler.tell(*function(scheduler.ask()))
        if self.recipe.judge == "discount":
            self._judge.train_discount_model()

    def _make_judge(self, sizes):
        problem, judge = self.recipe.problem, self.recipe.judge
        grid, free = {"dims": (100, 100), "ranges": problem.ranges}, {"measure_dim": problem.measures}
        match judge:
            case "thresholds":
                return archives.GridArchive(**sizes, **grid, learning_rate=0.01, threshold_min=0)
            case "novelty":
                return archives.ProximityArchive(**sizes, **free, k_neighbors=15, novelty_threshold=18.944)
            case "competition":
                return archives.ProximityArchive(
                    **sizes, **free, k_neighbors=15, novelty_threshold=3.7, local_competition=True
                )
            case "dominance":
                return archives.DNSArchive(**sizes, **free, capacity=1024, k_neighbors=3)
            case "sliding":
                return archives.SlidingBoundariesArchive(**sizes, dims=(20, 20), ranges=problem.ranges)
            case "kde" | "kde_sklearn":
                return archives.DensityArchive(**free, density_method=judge, bandwidth=25.6, seed=self._seed)
            case "discount":
                return self._discount_archive(sizes | free)
        return self.scored

    def _discount_archive(self, sizes):
        torch.manual_seed(self._seed)
        model = MLP([[sizes["measure_dim"], 128], [128, 128], [128, 1]], torch.nn.ReLU)
        manager = DiscountModelManager(
            model,
            torch.optim.Adam(model.parameters(), 0.001),
            "cpu",
            train_epochs=5,
            train_cutoff_loss=0.05,
            train_batch_size=32,
            normalize_measures="negative_one_one",
            measures_low=self.scored.lower_bounds,
            measures_high=self.scored.upper_bounds,
            normalize_discount="zero_one",
            discount_low=0,
            discount_high=100,
        )
        archive = archives.DiscountArchive(
            **sizes,
            learning_rate=0.1,
            threshold_min=0,
            discount_model_manager=manager,
            result_archive=self.scored,
            init_train_points=1000,
            empty_points=100,
        )
        archive.init_discount_model()
        return archive


def _emitters(group, archive, seeds, is_pooled):
    """Emitters that learn nothing are one large one, which is quickest, unless a bandit picks among them."""
    shared = {"archive": archive, "x0": np.zeros(archive.solution_dim), **group.more}
    rules = {"ranker": group.ranker, "selection_rule": group.selection, "restart_rule": group.restart}
    rows, count = (POPULATION, group.count) if is_pooled else (POPULATION * group.count, 1)
    make, own, count = {
        "gaussian": (emitters.GaussianEmitter, {"sigma": group.sigma, "batch_size": rows}, count),
        "line": (emitters.IsoLineEmitter, {"iso_sigma": group.sigma, "batch_size": rows}, count),
        "gradient": (emitters.GradientOperatorEmitter, {"sigma": group.sigma, "batch_size": rows // 2}, 1),
        "es": (
            emitters.EvolutionStrategyEmitter,
            {"sigma0": group.sigma, "batch_size": POPULATION, **rules},
            group.count,
        ),
        "arborescence": (
            emitters.GradientArborescenceEmitter,
            {"sigma0": group.sigma, "batch_size": POPULATION - 1, **rules},
            group.count,
        ),
    }[group.kind]
    return [make(**shared, **own, seed=next(seeds)) for _ in range(count)]
