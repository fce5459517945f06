"""What holds for every form of problem, alone and in combination, in every method that takes it."""

import copy
import itertools
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qdfast as qd
from small_forms import EXCLUSIVE, FORMS, NOISE, Problem, crossover, mutate, outcome
from small_systems import python

REFUSED = {
    qd.illuminate: set(),
    qd.map_elites: set(),
    qd.cma_me: {"objects"},
    qd.cma_mae: {"objects", "several", "noisy"},
    qd.voronoi_elites: {"several", "noisy"},
    qd.cma_mega: {"objects", "several"},
    qd.cma_maega: {"objects", "several", "noisy"},
    qd.discount_search: {"objects", "several", "noisy"},
    qd.novelty_search: {"several", "noisy"},
    qd.dominated_novelty: {"several", "noisy"},
}
CLASSIC = qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites
NAMES = {"objects": "mutate=", "several": "objectives=2", "noisy": "noisy=True"}


def cases():
    """As many forms as go together. In the classic methods each alone, and in MAP-Elites every pair too."""
    most = [set(FORMS) - set(left_out) for left_out in itertools.product(*map(sorted, EXCLUSIVE))]
    for method, refused in REFUSED.items():
        pairs = itertools.combinations(FORMS, 2) if method is qd.map_elites else ()
        alone = [set(), *({form} for form in FORMS)] if method in CLASSIC else []
        combinations = [*alone, *map(set, pairs), *most]
        possible = (each - refused for each in combinations if not any(pair <= each for pair in EXCLUSIVE))
        for forms in dict.fromkeys(tuple(sorted(each)) for each in possible):
            yield pytest.param(method, Problem(forms), id="-".join([method.__name__, *forms]))


every_case = pytest.mark.parametrize(("method", "problem"), list(cases()))


def measures_in(table):
    return table["measures"] if "measures" in table else np.column_stack([table["a"], table["b"]])


@every_case
def test_elites_and_trials_are_true_to_the_function(method, problem, tmp_path):
    calls = []

    def evaluate_one(solution, seed):
        calls.append(copy.deepcopy(solution))
        return problem.evaluate_one(solution, seed)

    search = problem.run(method, evaluate_one)
    elites, trials, stats = search.archive.data(), search.trials(), search.archive.stats
    order = sorted if "objects" in problem.forms else list  # repeats need not wait to be made
    np.testing.assert_equal(order(problem.solutions(trials)), order(calls))
    assert (len(calls), stats.failures, trials["failed"].sum()) == (300, 0, 0)
    assert stats.num_elites > 10

    objectives, measures, violation = map(
        np.array, zip(*map(problem.truth, problem.solutions(elites)), strict=True)
    )
    tolerance = 5 * NOISE if "noisy" in problem.forms else 1e-12
    np.testing.assert_allclose(elites["objective"], objectives.squeeze(), tolerance)
    np.testing.assert_allclose(measures_in(elites), measures, tolerance)
    assert search.history["qd_score"][-1] == pytest.approx(stats.qd_score)
    if "constrained" in problem.forms:
        assert (violation <= 0).all()
        np.testing.assert_equal(
            trials["violation"], [problem.truth(each)[2] for each in problem.solutions(trials)]
        )
        assert stats.infeasible == (~trials["feasible"]).sum() > 0
    if "fields" in problem.forms:
        np.testing.assert_equal(
            elites["total"], [problem.shares(each).sum() for each in problem.solutions(elites)]
        )
    if not {"noisy", "several"} & problem.forms:
        best = (problem.sign * trials["objective"])[trials.get("feasible", slice(None))].max()
        assert search.archive.best_elite["objective"] == stats.obj_best == problem.sign * best
    if "noisy" in problem.forms:
        assert elites["samples"].mean() > 1.5
    search.to_csv(tmp_path / "trials.csv")
    assert len((tmp_path / "trials.csv").read_text("utf-8-sig").splitlines()) == 301


@every_case
def test_it_goes_on_from_a_break_as_if_there_had_been_none(method, problem, path):
    whole, calls = problem.run(method), itertools.count()

    def fragile(solution, seed):
        if next(calls) in (0, 9, 130, 250):
            raise ZeroDivisionError
        return problem.evaluate_one(solution, seed)

    for _ in range(3):
        with pytest.raises(ZeroDivisionError):
            problem.run(method, fragile, checkpoint=path, on_change="keep")
    functions = {"mutate": mutate, "crossover": crossover} if "objects" in problem.forms else {}
    evaluate = qd.one_at_a_time(problem.evaluate_one)
    loaded = copy.deepcopy(qd.load(path, **functions)).run(evaluate, evaluations=300, on_change="keep")
    for resumed in loaded, problem.run(method, checkpoint=path), qd.load(path):
        np.testing.assert_equal(outcome(resumed), outcome(whole))
    whole.archive.save(path)
    np.testing.assert_equal(qd.load(path).data(), whole.archive.data())


@every_case
def test_other_ways_to_evaluate_and_the_next_day(method, problem):
    whole = problem.run(method, evaluations=120)
    with ThreadPoolExecutor(2) as threads:
        np.testing.assert_equal(
            outcome(problem.run(method, evaluations=120, executor=threads)), outcome(whole)
        )

    evaluate = qd.one_at_a_time(problem.evaluate_one)
    warm = problem.run(method, warm_start=whole, evaluations=None, generations=0)
    assert warm.evaluations == 0 < len(whole.archive) / 2 < len(warm.archive)
    for _ in range(3):
        solutions = warm.ask()
        warm.tell(evaluate(solutions, np.arange(1000)))
    assert warm.generation == 3
    assert not warm.archive.stats.failures

    sizes = {"cells": 5} if "cosine" in problem.forms else {"dims": (2, 2)}
    for later in whole.archive.rebin(**sizes), qd.rescore(whole, evaluate, samples=2, seed=0):
        assert 0 < later.stats.num_elites <= len(whole.archive) + 120 * ("learned" in problem.forms)
        truths = [problem.truth(each)[0].squeeze() for each in problem.solutions(later.data())]
        np.testing.assert_allclose(later.data("objective"), truths, 5 * NOISE * ("noisy" in problem.forms))
    assert qd.compare({"one": [whole, whole]})["qd_score"][-1] > 0


@pytest.mark.parametrize(
    ("method", "form"), [(method, form) for method in REFUSED for form in sorted(REFUSED[method])]
)
def test_a_method_refuses_by_name_what_it_cannot_support(method, form):
    with pytest.raises(TypeError, match=f"{method.__name__} does not support {NAMES[form]}"):
        Problem([form]).run(method, lambda solution: pytest.fail("it was evaluated"))


@pytest.mark.parametrize(
    "forms",
    [
        ("named", "constrained", "noisy", "learned"),
        ("objects", "several", "minimize", "fields"),
        ("named", "constrained", "illuminate"),
    ],
    ids="-".join,
)
def test_on_four_workers_a_kill_costs_only_the_running_calls(forms, tmp_path):
    def finished(name):
        return len((tmp_path / name).read_text().splitlines()) if (tmp_path / name).exists() else 0

    command = python("import small_forms; small_forms.slow_script(*sys.argv[1:])", tmp_path, *forms)
    for moment in 30, 200:
        with subprocess.Popen(command) as process:
            while process.poll() is None and finished("evaluated") < moment:
                time.sleep(0.002)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    subprocess.run(command, check=True)
    search = qd.load(tmp_path / "run.npz")
    assert search.evaluations == 300 <= finished("evaluated") <= 300 + 2 * 4
    assert finished("mutated") <= 300 + 2 * 4
    # Every result belongs to its solution, whatever the order in which they came.
    problem, trials = Problem(forms), search.trials()
    is_whole = np.isfinite(measures_in(trials)).all(axis=1)
    truths = np.array([problem.truth(each)[1] for each in problem.solutions(trials)])
    np.testing.assert_allclose(
        measures_in(trials)[is_whole], truths[is_whole], 5 * NOISE * ("noisy" in forms)
    )
    assert is_whole.sum() > 200
