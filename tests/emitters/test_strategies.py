"""Evolution strategies, rankers and restarts."""

import numpy as np
import pytest
import torch
from ribs.emitters import opt, rankers
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

import qdfast as qd
from qdfast import _core
from qdfast.emitters.models.perceptron import Perceptron
from qdfast.emitters.strategies import CMA, LMMA, OpenAI
from small_problems import ARCHIVES, BOUNDS, bowl


class Given:
    """Stands in for the random generator of a pyribs strategy."""

    def __init__(self, noise):
        self.noise = noise

    def standard_normal(self, shape, dtype=None):
        return self.noise


@pytest.mark.parametrize(
    ("ours", "theirs", "draws"),
    [
        (LMMA(1, 30, 8), opt.LMMAEvolutionStrategy(1, 30, 8), 8),
        (OpenAI(1, 30, 0.3), opt.OpenAIEvolutionStrategy(1, 30, 8, lr=0.3), 4),
    ],
)
def test_a_strategy_samples_as_pyribs_does_from_the_same_noise(rng, ours, theirs, draws):
    theirs.reset(np.zeros(30))
    for step in range(12):
        noise, parents = rng.normal(size=(draws, 30)), 1 + step % 7
        vars(theirs)["_rng"] = Given(noise)
        np.testing.assert_allclose(ours.sample(noise[None])[0], samples := theirs.ask(), atol=1e-4)
        order = np.square(samples - 3).sum(axis=1).argsort()
        ours.update(noise[None], order[None], np.array([parents]))
        theirs.tell(order, None, parents)


@pytest.mark.parametrize("make", [lambda count: CMA(count, 5, 8), lambda count: LMMA(count, 5, 8)])
def test_each_instance_learns_from_its_own_number_of_parents(rng, make):
    together, alone, parents = make(3), [make(1) for _ in range(3)], np.array([0, 2, 8])
    for _ in range(6):
        noise = rng.normal(size=(3, 8, 5))
        samples = together.sample(noise)
        together.update(noise, order := samples[..., 0].argsort(), parents)
        for at, each in enumerate(alone):
            np.testing.assert_allclose(each.sample(noise[[at]])[0], samples[at])
            each.update(noise[[at]], order[[at]], parents[[at]])
    np.testing.assert_allclose(samples[0], noise[0])  # without parents it has not moved
    assert (together.mean[1:, 0] < 0).all()


def searching(emitter, archive=None):
    return qd.Search(ARCHIVES["grid"]() if archive is None else archive, [emitter], bounds=BOUNDS, seed=0)


@pytest.mark.parametrize("own", [{"strategy": "lm_ma"}, {"strategy": "openai", "learning_rate": 0.05}])
def test_a_strategy_finds_an_optimum_within_bounds(own):
    search = searching(qd.CMAEmitter(ranking="objective", batch_size=12, **own))
    assert (
        search.run(lambda x: bowl(x - 0.6), 300).history["obj_max"][-1] > -0.01 > search.history["obj_max"][0]
    )


def test_the_filter_rule_moves_towards_those_that_were_added():
    archive = qd.GridArchive(solution_dim=1, dims=[1], ranges=[(0, 1)])
    archive.add_single([0], 2, [0])  # which only the farthest samples beat
    emitter = qd.CMAEmitter(sigma=1, batch_size=500, selection="filter")
    search = qd.Search(archive, [emitter], x0=[0], seed=0)
    search.tell((samples := search.ask())[:, 0], 0 * samples)
    assert search.ask().mean() > 2


def test_a_restart_every_so_many_generations():
    search, spreads = searching(qd.CMAEmitter(ranking="objective", restart=30, batch_size=20)), []
    for _ in range(62):
        spreads.append((solutions := search.ask()).std(axis=0).mean())
        search.tell(*bowl(solutions))
    assert np.flatnonzero(np.array(spreads[1:]) > 10 * np.array(spreads[:-1])).tolist() == [30, 60]


class Recording(qd.Strategy):
    def update(self, noise, order, parents):
        self.order = order


def order_of(ranking, objective, measures, **own):
    """Of the first batch, in an archive whose lowest cell has an objective of 5."""

    class Emitter(qd.CMAEmitter):
        def make_strategy(self, dim):
            return Recording(1, dim)

    archive = qd.GridArchive(solution_dim=1, dims=[4], ranges=[(0, 4)])
    archive.add_single([0], 5, [0])
    emitter = Emitter(sigma=1, batch_size=len(objective), ranking=ranking, **own)
    search = qd.Search(archive, [emitter], seed=0)
    search.ask()
    search.tell(objective, measures)
    return emitter.running.strategy.order[0].tolist()


class Lowest(qd.Ranker):
    def scores(self, objective, measures, added):
        return -objective


def test_rankings_in_one_stage_and_in_two():
    results = [4, 9, np.nan, 1, 2], [0.1, 0.2, 1, 3.5, 1.5]
    assert order_of("objective", *results) == [1, 0, 4, 3, 2]
    assert order_of("objective", *results, added_first=True) == [4, 3, 1, 0, 2]
    assert order_of("direction", *results) in ([3, 4, 1, 0, 2], [0, 1, 4, 3, 2])
    assert order_of("direction", *results, added_first=True) in ([3, 4, 1, 0, 2], [4, 3, 1, 0, 2])
    assert order_of(Lowest(), *results) == [3, 4, 0, 1, 2]


def test_an_emitter_with_a_ranker_of_ones_own_can_serve_twice():
    def solutions(emitters):
        return (
            qd.Search(ARCHIVES["grid"](), emitters, bounds=BOUNDS, seed=0).run(bowl, 4).trials()["solution"]
        )

    np.testing.assert_equal(
        solutions([qd.CMAEmitter(ranking=Lowest())] * 2),
        solutions([qd.CMAEmitter(ranking=Lowest()) for _ in range(2)]),
    )


def test_pareto_standings_give_the_order_of_pyribs(rng):
    points = rng.random((3, 30, 2))
    for own, (front, crowding) in zip(
        points, _core.pareto_standings(points, 2, 30).reshape(3, 30, 2).mT, strict=True
    ):
        order, _ = rankers.NSLCRanker().rank(
            None, None, {}, {"novelty": own[:, 0], "local_competition": own[:, 1]}
        )
        keys = list(zip(front[order], -crowding[order], strict=True))
        assert keys == sorted(keys)
        assert front.max() > 4


@pytest.mark.parametrize(("count", "dim", "reach"), [(1, 1, 1), (33, 2, 9), (500, 40, 1000)])
def test_the_density_follows_the_reference_however_far(rng, count, dim, reach):
    points, queries = reach * rng.random((count, dim)), reach * rng.random((50, dim))
    wanted = logsumexp(-cdist(queries, points, "sqeuclidean") / 2, axis=1) - np.log(count)
    np.testing.assert_allclose(_core.log_density(points, queries, dim), wanted, 1e-12, 1e-12)


def test_the_density_buffer_is_a_uniform_sample(rng):
    (ranker := qd.DensityRanker(buffer_size=500)).setup(ARCHIVES["grid"](), 1)
    for places in np.linspace(0, 1, 20_000).reshape(-1, 50, 1).repeat(2, axis=2):
        ranker.observe(qd.Results(0, places, places[:, 0], places, {}, places[:, 0], places[:, 0]), rng)
    np.testing.assert_allclose(np.histogram(ranker.buffer[:, 0], 4, (0, 1))[0], 125, atol=35)


def test_the_discount_network_trains_as_torch_does(rng):
    (ours := Perceptron(3)).start(rng)
    weights = torch.tensor(ours.weights.values, requires_grad=True)
    inputs, optimizer = rng.uniform(-1, 1, (32, 3)), torch.optim.Adam([weights], 1e-3)

    def theirs():
        values = torch.tensor(inputs, dtype=torch.float32)
        for at, (layer, rows) in enumerate(zip(weights.split([512, 16512, 129]), (4, 129, 129), strict=True)):
            values = (values.relu() if at else values) @ layer.view(rows, -1)[:-1] + layer.view(rows, -1)[-1]
        return values[:, 0]

    before = ours.predict(inputs)
    ours.train(inputs, 9 * inputs[:, 0], rng)  # too far off to stop before its five epochs
    for _ in range(5):
        optimizer.zero_grad()
        (theirs() - 9 * torch.tensor(inputs[:, 0])).square().mean().backward()
        optimizer.step()
    np.testing.assert_allclose(ours.predict(inputs) - before, theirs().detach().numpy() - before, atol=2e-3)
    assert np.abs(ours.predict(inputs) - before).max() > 0.1


@pytest.mark.parametrize("ranking", ["density", "direction", "discount"])
def test_seeking_rankers_cover_more_than_optimising(ranking):
    def evaluate(x):
        return -np.square(x - 0.3).sum(axis=1), x.reshape(len(x), 2, -1).mean(axis=2)

    def coverage(own):
        archive = qd.GridArchive(solution_dim=40, dims=(20, 20), ranges=[(-1, 1)] * 2)
        search = qd.Search(
            archive, [qd.CMAEmitter(ranking=own, instances=2, restart=30)], bounds=[(-1, 1)] * 40, seed=0
        )
        return search.run(evaluate, 150).archive.stats.coverage

    assert coverage(ranking) > 2 * coverage("objective")


@pytest.mark.parametrize("sign", [1, -1])
def test_the_discount_rises_only_where_samples_have_been(rng, sign):
    archive, ranker = (
        ARCHIVES["grid"](minimize=sign < 0),
        qd.DiscountRanker(objective_range=sorted([0, 10 * sign])),
    )
    ranker.setup(archive, 1)
    for _ in range(80):
        measures, merits = rng.uniform(-1, -0.5, (200, 2)), np.full(200, 8.0)
        added = archive.add(np.zeros((200, 4)), sign * merits, measures)
        ranker.observe(qd.Results(0, measures, merits, measures, {}, **added), rng)
    scores = ranker.scores(np.full((1, 2), 8.0), np.array([[[-0.75, -0.75], [0.5, 0.5]]]), {})
    assert -0.2 < scores[0, 0] < 0.02  # no target is below the discount, so its noise can only raise it
    assert scores[0, 1] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("parents", "low", "high"), [(None, 0.07, 0.13), ("better", 0.3, 0.4), ("isolated", 0.3, 0.4)]
)
def test_parents_are_chosen_by_their_rule(parents, low, high):
    """A tenth of the elites are the best, and lie far apart. One of four rivals is such 34% of the time."""
    archive, is_special = qd.DNSArchive(solution_dim=1, measure_dim=1, capacity=100), np.arange(100) >= 90
    archive.add(
        is_special[:, None], is_special, np.where(is_special, np.arange(100) - 89, np.arange(100) / 1e4)
    )
    emitter = qd.GaussianEmitter(sigma=1e-9, batch_size=2000, parents=parents)
    assert low < qd.Search(archive, [emitter], seed=0).ask().mean() < high


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qd.CMAEmitter(strategy="openai", batch_size=7), "batch_size must be even"),
        (lambda: qd.CMAEmitter(strategy="openai", selection="filter"), "selection"),
        (lambda: qd.CMAEmitter(strategy="lm_ma", diagonal=True), "diagonal= is for"),
        (lambda: qd.CMAEmitter(learning_rate=0.1), "learning_rate= is for"),
        (lambda: qd.CMAEmitter(restart=0), "restart"),
        (lambda: qd.CMAEmitter(ranking="2imp"), "ranking must be one of"),
        (lambda: searching(qd.CMAEmitter(ranking="novelty")), "needs a ProximityArchive"),
        (lambda: searching(qd.CMAEmitter(ranking="competition")), "local_competition=True"),
        (lambda: searching(qd.CMAEmitter(ranking="discount"), ARCHIVES["voronoi"]()), "grid or CVT"),
        (
            lambda: searching(qd.GaussianEmitter(parents="better"), ARCHIVES["grid"](objectives=2)),
            "objectives=2",
        ),
        (lambda: qd.DensityRanker(bandwidth=0), "bandwidth"),
        (lambda: qd.DiscountRanker(objective_range=(1, 0)), "objective_range"),
        (lambda: qd.IsoLineEmitter(parents="best"), "parents"),
        (lambda: qd.GradientEmitter(normalise=False), "give sigma="),
        (lambda: qd.GradientCMAEmitter(optimizer="sgd"), "optimizer"),
    ],
)
def test_senseless_settings_are_refused_by_name(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
