import copy
import itertools
from functools import partial

import numpy as np
import pytest

import qdfast as qd
from qdfast.experiments import arm_paper
from qdfast.meta.system import default_emitters

BOX = [(-5, 5)] * 40


def identity(solutions):
    return -np.abs(solutions[:, -1]), solutions


def spread(elites):
    return elites["features"][:, 7].std()


def evolve(evaluations=6000, evaluate=identity, meta_fitness=spread, **more):
    settings = {
        "bounds": BOX,
        "ranges": BOX,
        "feature_map": "nonlinear",
        "dims": (6,),
        "initial": 300,
        "generations_per_map": 1,
        "emitters": default_emitters(),
        "capacity": 500,
        "seed": 0,
    }
    return qd.meta_evolve(evaluate, meta_fitness, evaluations=evaluations, **settings | more)


def assert_same(first, second):
    np.testing.assert_equal(first.history, second.history)
    np.testing.assert_equal(first.database.data(), second.database.data())
    np.testing.assert_equal(first.archive.data(), second.archive.data())
    np.testing.assert_equal(first.best_feature_map.genotype, second.best_feature_map.genotype)
    assert first.meta_fitness == second.meta_fitness


def test_it_finds_the_feature_that_the_meta_fitness_rewards():
    def bins_of_third(elites):
        return len(set(np.floor(3 * elites["features"][:, 2] + 15)))

    sizes = {"bounds": BOX[:5], "ranges": BOX[:5], "dims": (30,), "capacity": None}
    result = evolve(60_000, meta_fitness=bins_of_third, feature_map="selection", **sizes)
    assert result.feature_map.genotype.argmax() == 2
    assert result.meta_fitness >= 29


def test_forty_features_and_a_map_that_applies_to_new_solutions(tmp_path):
    result = evolve()
    result.feature_map.save(tmp_path / "map")
    data = result.archive.data()
    assert len(result.database) == 500
    np.testing.assert_allclose(
        qd.load(tmp_path / "map")(identity(data["solution"])[1]), data["measures"], atol=1e-5
    )
    assert result.meta_fitness == spread(data)


def test_the_budget_counts_children_and_the_meta_fitness():
    history = evolve(meta_fitness=lambda elites: (1.0, 100), whole_generations=True).history
    assert history["evaluations"].tolist() == [2800, 5300, 7800]


def test_it_resumes_bit_for_bit_also_after_an_exception(tmp_path):
    calls = itertools.count()

    def flaky(solutions):
        return 1 / 0 if next(calls) == 9 else identity(solutions)

    with pytest.raises(ZeroDivisionError):
        evolve(evaluate=flaky, checkpoint=tmp_path / "file")
    loaded = qd.load(tmp_path / "file")
    assert loaded.generation == 1
    evolve(4300, checkpoint=tmp_path / "file")
    assert_same(evolve(checkpoint=tmp_path / "file"), evolve())
    assert_same(copy.deepcopy(loaded).run(identity, spread, evaluations=6000), evolve())


def test_an_evaluator_may_reuse_its_arrays():
    objective, features = np.empty(400), np.empty((400, 40))

    def reusing(solutions):
        objective[: len(solutions)], features[: len(solutions)] = identity(solutions)
        solutions[:] = 0
        return objective[: len(solutions)], features[: len(solutions)]

    assert_same(evolve(evaluate=reusing), evolve())


def test_failures():
    early = partial(pytest.warns, RuntimeWarning, match="no valid result so far")
    with pytest.warns(RuntimeWarning, match="never gave a finite score"), early():
        assert np.isfinite(evolve(meta_fitness=lambda elites: np.nan).feature_map.genotype).all()
    with early():
        failing_start = evolve(
            evaluate=lambda x: (np.where(x[:, 0], 1, np.nan), x), initial=np.zeros((50, 40))
        )
    assert failing_start.generation > 0
    with pytest.raises(RuntimeError, match="no valid result"), early():
        evolve(evaluate=lambda solutions: (solutions[:, 0] * np.nan, solutions))


def test_the_arm_improves_and_its_cover_beats_its_map():
    result = arm_paper.evolve_arm(evaluations=1_000_000, feature_map="selection", seed=1)
    curve = result.history["meta_fitness"]
    assert curve[-10:].mean() > 1.5 * curve[:10].mean()
    poses, _ = arm_paper.cover_poses(result.database, 0, rounds=1)
    assert len(np.unique(poses, axis=0)) == 4096
    assert qd.arm.evaluate(poses).objective.mean() >= -0.031
    assert qd.arm.coverage(poses).mean() > 0.85 > qd.arm.coverage(result.archive.data("solution")).mean()
