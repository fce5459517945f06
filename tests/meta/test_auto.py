"""The default form of `meta_evolve`, which chooses and refines its map."""

import itertools

import numpy as np
import pytest

import qdfast as qd
from fixture_scripts import outcome
from qdfast.meta.refiner import Refiner
from qdfast.meta.selections import MOST_ENTRANTS, Selections

SIDE = 8


def central(solutions):
    """Its elites gather at the centre along every gene that the map ignores."""
    return -np.square(solutions - 0.5).sum(axis=1), solutions


def cells_hit(*columns, side=SIDE):
    return len(np.unique(np.floor(side * np.column_stack(columns)).clip(0, side - 1), axis=0))


def last_two(elites):
    return cells_hit(*elites["solution"][:, -2:].T)


def mixed(elites):
    a, b, c, d = elites["solution"].T
    return cells_hit((a + b) / 2, (1 + c - d) / 2)


def noisy_mixed(elites, rng):
    return mixed(elites) + rng.normal(), 1


def evolve(meta_fitness, genes=4, evaluate=central, evaluations=10_000, **more):
    box = [(0, 1)] * genes
    settings = {"dims": (SIDE, SIDE), "seed": 0} | more
    return qd.meta_evolve(evaluate, meta_fitness, bounds=box, ranges=box, evaluations=evaluations, **settings)


@pytest.mark.parametrize("genes", [5, 24])
def test_it_finds_the_right_pair_and_keeps_it(genes):
    result = evolve(last_two, genes, evaluations=30_000 if genes > 16 else 10_000)
    assert result.feature_map.selected == (genes - 2, genes - 1)
    assert result.meta_fitness == SIDE**2 == result.history["meta_fitness"][-1]


def test_it_beats_every_pair_where_the_measures_are_hidden():
    def on_pair(pair):
        box, sizes = [(0, 1)] * 4, {"dims": (SIDE, SIDE), "evaluations": 10_000, "seed": 0}
        search = qd.map_elites(lambda x: (central(x)[0], x[:, pair]), bounds=box, ranges=box[:2], **sizes)
        return mixed(search.archive.data())

    result = evolve(mixed)
    assert result.feature_map.form == "residual"
    assert result.meta_fitness > 1.5 * max(map(on_pair, itertools.combinations(range(4), 2)))
    data = result.archive.data()
    np.testing.assert_allclose(result.feature_map(data["solution"]), data["measures"], atol=1e-5)


def test_without_dims_it_chooses_the_number_of_measures():
    def first_three(elites):
        return len(set((np.minimum(15, elites["solution"][:, :3] * 16 // 1) @ [256, 16, 1]).tolist()))

    result = evolve(first_three, dims=None, evaluations=60_000, callback=lambda run: run.generation == 8)
    assert result.feature_map.selected == (0, 1, 2)
    assert list(result.archive.dims) == [16, 16, 16]


def test_luck_does_not_unseat_the_right_pair():
    """Each map has noise of its own, so the best of many would often be a lucky one."""

    def lucky(elites, rng):
        own = np.random.default_rng([rng.integers(2**32), int(1e6 * elites["measures"].sum())])
        return last_two(elites) + 4 * own.normal()

    assert evolve(lucky).feature_map.selected == (2, 3)


@pytest.mark.parametrize("fault", ["noise", "failures"])
def test_a_meta_fitness_that_is_unsteady_without_rng_costs_no_score(fault, rng):
    def unsteady(elites):
        if fault == "noise":
            return last_two(elites) + 4 * rng.normal()
        return np.nan if next(calls) % 41 == 40 else last_two(elites)

    calls = itertools.count()
    for seed in range(3):
        assert last_two(evolve(unsteady, seed=seed).archive.data()) == SIDE**2


def test_a_costly_meta_fitness_sees_coarse_grids_and_leaves_most_of_the_budget():
    sizes, rows = [], []

    def costly(elites):
        sizes.append(len(elites["objective"]))
        return last_two(elites), 2 * sizes[-1]

    def counted(solutions):
        rows.append(len(solutions))
        return central(solutions)

    result = evolve(costly, 8, counted, 100_000, dims=(32, 32))
    assert result.feature_map.selected == (6, 7)
    assert np.median(sizes) < 600
    assert len(result.archive) == 1024
    assert result.evaluations == sum(rows) + 2 * sum(sizes[:-1]) <= 100_000 + 2 * 1024
    assert sum(rows) > 55_000


def test_elites_that_the_database_drops_are_kept():
    result = evolve(last_two, 2, capacity=20, evaluations=2000)
    assert len(result.database) <= 20
    assert len(result.archive) == SIDE**2


def test_maps_that_fail_never_win():
    def only_the_last_two(elites):
        return 1.0 if last_two(elites) > 50 else np.nan

    assert evolve(only_the_last_two, evaluations=3000).meta_fitness == 1


@pytest.mark.parametrize(("genes", "dims"), [(1, None), (2, (3, 3, 3)), (3, (5,)), (3, (2, 6))])
def test_few_features_a_constant_one_and_any_dims(genes, dims):
    def evaluate(solutions):
        return solutions[:, 0], np.column_stack([solutions[:, 1:], np.full(len(solutions), 0.5)])

    result = evolve(lambda elites: len(elites["objective"]), genes, evaluate, 400, dims=dims)
    assert list(result.archive.dims) == list(dims or [4096])
    assert result.meta_fitness == len(result.archive) >= (1 if genes == 1 else 3)


def test_it_resumes_bit_for_bit_from_every_stage(path):
    def run(evaluate, meta_fitness, **more):
        sizes = {"emitters": [qd.GaussianEmitter(batch_size=10)], "population": 2, "generations_per_map": 2}
        return evolve(meta_fitness, 4, evaluate, 2400, **sizes, **more)

    calls = itertools.count(1)

    def breaking(function):
        def call(elites, rng=None):
            return 1 / 0 if next(calls) % 127 in (6, 20) else function(elites, *([rng] if rng else []))

        return call

    stages = set()
    while True:
        try:
            resumed = run(
                lambda x: breaking(central)(x), breaking(noisy_mixed), checkpoint=path, on_change="keep"
            )
            break
        except ZeroDivisionError:
            refiner = qd.load(path).get_state()["refiner"]
            stages.add("hidden units" if refiner and refiner["units"] else "linear" if refiner else "race")
    unbroken = run(central, noisy_mixed)
    assert stages == {"race", "linear", "hidden units"}
    np.testing.assert_equal(outcome(resumed), outcome(unbroken))
    np.testing.assert_equal(outcome(qd.load(path)), outcome(unbroken))
    assert resumed.meta_fitness == unbroken.meta_fitness


def test_a_checkpoint_keeps_its_form(path):
    evolve(last_two, evaluations=300, feature_map="linear", checkpoint=path)
    assert evolve(last_two, evaluations=600, checkpoint=path).feature_map.form == "linear"
    with pytest.raises(qd.CheckpointError, match="feature_map is 'linear' there and 'auto' here"):
        evolve(last_two, evaluations=900, feature_map="auto", checkpoint=path)


def test_an_unknown_form_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"feature_map must be .*auto.*'residual'"):
        evolve(last_two, feature_map="residual")


def test_a_race_among_many_features_is_small_and_enters_them_all(rng):
    opening = Selections(np.tile([0.0, 1.0], (200, 1)), None, 1).opening(rng)
    assert len(set(opening)) == MOST_ENTRANTS
    assert set(itertools.chain(*opening)) == set(range(200))


@pytest.mark.parametrize("attempt", [0, 1])
def test_refining_starts_at_its_base_and_keeps_the_measures_on_the_grid(rng, attempt):
    sample = rng.normal(0.5, [0.01, 0.1, 0.05, 0.02], (300, 4))
    base = Selections(np.tile([0.0, 1.0], (4, 1)), None, 5).map_of((1, 2))
    refiner = Refiner.around(base, sample, attempt, rng)
    np.testing.assert_allclose(refiner.mean_map(sample), base(sample), atol=1e-6)
    for point in refiner.sample(0):
        measures = refiner.map_at(point)(sample)
        assert np.abs(measures - base(sample)).max() > 0.01
        np.testing.assert_allclose(measures.std(axis=0), base(sample).std(axis=0), rtol=0.5)
