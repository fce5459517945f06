"""One small problem, which can be put in any combination of forms."""

import time
from pathlib import Path

import numpy as np

import qdfast as qd

FORMS = ("named", "objects", "learned", "cosine", "minimize", "constrained", "several", "noisy", "fields")
BOUNDS = {
    "rate": qd.Real(1e-3, 10, log=True),
    "depth": qd.Integer(-2, 5),
    "loss": qd.Choice(["l1", "=l2", None]),
    "drop": (0, 1),
}
MIXING = np.random.default_rng(0).normal(size=(4, 12))
NOISE = 0.02
EXCLUSIVE = {"named", "objects"}, {"learned", "cosine"}


def mutate(parent, rng):
    return tuple(np.clip(parent + rng.normal(0, 0.2, 4), 0, 1).round(3).tolist())


def crossover(parent, mate, rng):
    return (*parent[:2], *mate[2:])


class Problem:
    """Each solution comes down to four shares, from 0 to 1."""

    def __init__(self, forms):
        self.forms = set(forms)
        self.sign = -1 if "minimize" in forms else 1

    def shares(self, solution):
        if "named" not in self.forms:
            return np.array(solution, float)
        assert type(solution["depth"]) in (int, np.int64)
        loss = BOUNDS["loss"].options.index(solution["loss"])
        return np.array(
            [(np.log10(solution["rate"]) + 3) / 4, solution["drop"], (solution["depth"] + 2) / 7, loss / 2]
        )

    def truth(self, solution):
        """The objectives with the user's sign, the measures, and the violations."""
        shares = self.shares(solution)
        assert ((shares >= 0) & (shares <= 1)).all()
        objectives = self.sign * np.array(
            [1 - np.square(shares - 0.6).sum(), 1 - np.square(shares - 0.2).sum()]
        )
        measures = (shares - 0.5) @ MIXING if "cosine" in self.forms else shares[:2] * [1, 50]
        violation = np.array([0.5 - shares[1] - shares[2], 1000 * (shares[0] - 0.9)])
        return objectives[: 1 + ("several" in self.forms)], measures, violation

    def evaluate_one(self, solution, seed):
        (objectives, measures, violation), rng = self.truth(solution), np.random.default_rng(seed)
        if "noisy" in self.forms:
            objectives, measures = (each * rng.normal(1, NOISE, len(each)) for each in (objectives, measures))
        more = {"total": self.shares(solution).sum()} if "fields" in self.forms else {}
        if "constrained" in self.forms:
            more["violation"] = violation
            if violation[1] > 0:
                return qd.Result(None, None, violation=violation)
        more["jacobian"] = self.jacobian(solution)
        has_names = "named" in self.forms and "cosine" not in self.forms
        return qd.Result(
            objectives.squeeze(), dict(zip("ab", measures, strict=True)) if has_names else measures, **more
        )

    def jacobian(self, solution):
        """Of the first objective and the measures. Only the gradient methods use it."""
        of_measures = MIXING.T if "cosine" in self.forms else np.eye(2, 4) * [[1], [50]]
        by_share = np.vstack([-2 * self.sign * (self.shares(solution) - 0.6), of_measures])
        if "named" not in self.forms:
            return by_share
        return {"rate": by_share[:, 0] / (4 * np.log(10) * solution["rate"]), "drop": by_share[:, 1]}

    def options(self):
        forms = self.forms
        options = {
            "minimize": "minimize" in forms,
            "noisy": "noisy" in forms,
            "objectives": 1 + ("several" in forms),
        }
        if "objects" in forms:
            options |= {"initial": [(0.5,) * 4, (0.95, 0, 0, 0)], "mutate": mutate, "crossover": crossover}
        else:
            options["bounds"] = BOUNDS if "named" in forms else [(0, 1)] * 4
        if "cosine" in forms:
            options["metric"] = "cosine"
        elif "learned" not in forms:
            options["ranges"] = {"a": (0, 1), "b": (0, 50)} if "named" in forms else [(0, 1), (0, 50)]
        return options

    def run(self, method=qd.map_elites, evaluate_one=None, **more):
        sizes = (
            {"capacity": 30}
            if method in (qd.voronoi_elites, qd.dominated_novelty)
            else {"elites": 30}
            if method is qd.novelty_search
            else {"cells": 20}
            if "cosine" in self.forms
            else {}
        )
        if not sizes and "learned" not in self.forms:
            sizes = {"dims": (5, 5)}
        options = self.options() | sizes | {"evaluations": 300, "batch_size": 20, "seed": 0} | more
        return method(qd.one_at_a_time(evaluate_one or self.evaluate_one), **options)

    def solutions(self, table):
        """As the function knows them, from the columns of elites or trials."""
        if "named" not in self.forms:
            return list(table["solution"])
        return [
            dict(zip(BOUNDS, values, strict=True))
            for values in zip(*(table[name] for name in BOUNDS), strict=True)
        ]


def outcome(search):
    return search.archive.data(), search.trials(), search.history


def slow_script(folder, *forms):
    """It notes each call that has finished, so that a test can count those that a kill made it repeat."""
    problem = Problem(forms)

    def noted(name, result):
        time.sleep(0.01)
        with Path(folder, name).open("a") as log:
            log.write("done\n")
        return result

    def evaluate_one(solution, seed):
        return noted("evaluated", problem.evaluate_one(solution, seed))

    more = {"mutate": lambda parent, rng: noted("mutated", mutate(parent, rng))} if "objects" in forms else {}
    running = {"workers": 4, "checkpoint": Path(folder, "run.npz"), "on_change": "keep"}
    method = qd.illuminate if "illuminate" in forms else qd.map_elites
    return problem.run(method, evaluate_one, batch_size=64, **running, **more)
