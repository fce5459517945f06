"""A recipe in qdfast."""

import numpy as np

import qdfast as qd
from methods.recipes import POPULATION

RANKINGS = {"2imp": "status", "imp": "value", "obj": "objective", "2rd": "direction", "nov": "novelty"}
RANKINGS |= {"nslc": "competition", "density": "density"}
STRATEGIES = {
    None: {},
    "sep_cma_es": {"diagonal": True},
    "lm_ma_es": {"strategy": "lm_ma"},
    "openai_es": {"strategy": "openai", "learning_rate": 0.5},
}


class Run:
    def __init__(self, recipe, seed, centroids, cma_emitter=qd.CMAEmitter):
        problem, sizes = recipe.problem, {"solution_dim": recipe.problem.genes, "seed": seed}
        self.recipe, self._cma_emitter = recipe, cma_emitter
        sizes |= {"learning_rate": 0.01, "threshold_min": 0} if recipe.judge == "thresholds" else {}
        self.scored = (
            qd.CVTArchive(**sizes, centroids=centroids, ranges=problem.ranges)
            if recipe.cells == "cvt"
            else qd.GridArchive(**sizes, dims=(100, 100), ranges=problem.ranges)
        )
        self.search = qd.Search(
            self._archive(sizes),
            [each for group in recipe.groups for each in self._emitters(group)],
            scheduler=qd.BanditScheduler(num_active=recipe.active) if recipe.active else None,
            x0=np.zeros(problem.genes),
            seed=seed,
        )

    def step(self, function, jacobian):
        """One of the recipe's generations, which with gradients is two of a search's."""
        if self.recipe.has_gradients:
            solutions = self.search.ask()
            self.search.tell(*function(solutions), jacobian=jacobian(solutions))
        solutions = self.search.ask()
        results = function(solutions)
        self.search.tell(*results)
        if self.search.archive is not self.scored:
            self.scored.add(solutions, *results)

    def _archive(self, sizes):
        free = {"measure_dim": self.recipe.problem.measures}
        match self.recipe.judge:
            case "novelty":
                return qd.ProximityArchive(**sizes, **free, novelty_threshold=18.944)
            case "competition":
                return qd.ProximityArchive(**sizes, **free, novelty_threshold=3.7, local_competition=True)
            case "dominance":
                return qd.DNSArchive(**sizes, **free, capacity=1024)
            case "sliding":
                return qd.SlidingBoundariesArchive(**sizes, dims=(20, 20), ranges=self.recipe.problem.ranges)
        return self.scored

    def _emitters(self, group):
        """One for the whole group, unless a bandit picks among them."""
        count, each = (group.count, 1) if self.recipe.active else (1, group.count)
        return [self._emitter(group, each)] * count

    def _emitter(self, group, instances):
        rows, sigma, more = POPULATION * instances, group.sigma, group.more
        is_discounted = self.recipe.judge == "discount"
        rules = {
            "batch_size": POPULATION,
            "instances": instances,
            "ranking": qd.DiscountRanker(objective_range=(0, 100))
            if is_discounted
            else RANKINGS[group.ranker],
            "added_first": group.ranker == "2rd",
            "selection": "half" if group.selection == "mu" else "filter",
            "restart": "converged" if group.restart == "basic" else group.restart,
        }
        match group.kind:
            case "gaussian":
                return qd.GaussianEmitter(sigma=sigma, batch_size=rows)
            case "line":
                return qd.IsoLineEmitter(iso_sigma=sigma, line_sigma=more["line_sigma"], batch_size=rows)
            case "gradient":
                own = {"measure_gradients": more["measure_gradients"], "normalise": more["normalize_grad"]}
                return qd.GradientEmitter(
                    sigma=more["sigma_g"], noise=sigma or None, batch_size=rows // 2, **own
                )
            case "arborescence" if more["grad_opt"] == "adam":
                return qd.GradientCMAEmitter(
                    sigma=sigma, optimizer="adam", learning_rate=more["lr"] / sigma, **rules
                )
            case "arborescence":
                return qd.GradientCMAEmitter(sigma=sigma, learning_rate=more["lr"], **rules)
        return self._cma_emitter(sigma=sigma, **rules, **STRATEGIES[more.get("es")])
