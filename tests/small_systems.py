"""A search, an AutoVE and a meta-evolution that each evaluate about 60 solutions with one given function."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import qdfast as qd
from fixture_scripts import count_elites
from small_problems import boxes

BOX = [(0.1, 1)] * 2


def closeness(solution):
    return -np.square(solution - 0.6).sum()


def search(score=closeness, budget=1, **running):
    evaluate = qd.one_at_a_time(lambda solution: (score(solution), solution))
    sizes = {"dims": (5, 5), "batch_size": 12, "generations": 5 * budget, "seed": 0}
    return qd.cma_me(evaluate, bounds=BOX, ranges=BOX, **sizes, **running)


def autove(score=closeness, budget=1, **running):
    sizes = {"capacity": 12, "batch_size": 12, "generations": 5 * budget - 1, "seed": 0}
    return qd.auto_voronoi_elites(
        lambda solutions: [score(each) for each in solutions],
        render=boxes,
        bounds=BOX,
        measures="pixels",
        **sizes,
        **running,
    )


def meta(score=closeness, budget=1, meta_fitness=count_elites, **running):
    evaluate = qd.one_at_a_time(lambda solution: (score(solution), solution))
    sizes = {"dims": (4, 4), "initial": 12, "population": 2, "generations_per_map": 2, "capacity": 500}
    sizes |= {"emitters": [qd.GaussianEmitter(batch_size=3)], "evaluations": 60 * budget, "seed": 0}
    return qd.meta_evolve(evaluate, meta_fitness, bounds=BOX, ranges=BOX, **sizes, **running)


SYSTEMS = {"search": search, "autove": autove, "meta": meta}


def outcome(run):
    return run.archive.data(), getattr(run, "search", run).history


def failures(run):
    """Meta-evolution's database keeps every distinct valid solution of so short a run."""
    return (
        run.evaluations - len(run.database)
        if isinstance(run, qd.MetaEvolution)
        else run.archive.stats.failures
    )


def python(code, *arguments):
    """The command that runs `code` where it can import the tests' modules."""
    return [
        sys.executable,
        "-c",
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n{code}",
        *arguments,
    ]


def run_python(code, *arguments, **more):
    return subprocess.run(python(code, *arguments), capture_output=True, text=True, timeout=120, **more)
