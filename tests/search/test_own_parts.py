"""Users' own archives, emitters, strategies and schedulers, and edits to the built-in ones."""

import copy
import pickle

import numpy as np
import pytest

import qdfast as qd
import small_systems
from small_problems import ARCHIVES, BOUNDS, RANGES, BestPerCell, Shrinking, bowl, mixed_search
from small_systems import outcome


class Counting(qd.GridArchive):
    def __init__(self):
        super().__init__(solution_dim=4, dims=(12, 12), ranges=RANGES)
        self.rows = 0

    def add(self, solution, objective, measures, **fields):
        self.rows += len(solution)
        return super().add(solution, objective, measures, **fields)


class Positive(qd.GaussianEmitter):
    def ask(self, archive, rng):
        return abs(super().ask(archive, rng))


class Greedy(qd.Strategy):
    def update(self, noise, order, parents):
        self.mean += self.sigma[:, None] * noise[np.arange(len(noise)), order[:, 0]]
        self.sigma *= 0.8


class GreedyEmitter(qd.CMAEmitter):
    def make_strategy(self, dim):
        return Greedy(self.instances, dim)


class Alternating(qd.Scheduler):
    def __init__(self):
        self.rows = np.zeros(2)

    def choose(self, ready, rng):
        return [min(ready, key=lambda emitter: self.rows[emitter])]

    def credit(self, emitter, results):
        self.rows[emitter] += len(results)

    def get_state(self):
        return {"rows": self.rows}

    def set_state(self, state):
        self.rows = state["rows"]


def own_parts():
    emitters = [GreedyEmitter(batch_size=8, instances=2), Positive(batch_size=8)]
    return {
        "archive": BestPerCell(solution_dim=4, measure_dim=2),
        "emitters": emitters,
        "scheduler": Alternating(),
    }


def own_search():
    return qd.Search(**own_parts(), bounds=BOUNDS, seed=0)


def test_a_search_of_own_parts_goes_on_bit_for_bit(path):
    search, whole = own_search().run(bowl, 7, checkpoint=path), own_search().run(bowl, 16)
    assert whole.scheduler.rows.tolist() == [80, 80]
    loaded, resumed = qd.load(path, **own_parts()), own_search().run(bowl, until=7, checkpoint=path)
    for twin in loaded, resumed, pickle.loads(pickle.dumps(search)), copy.deepcopy(search):
        np.testing.assert_equal(twin.run(bowl, 9).get_state(), whole.get_state())


def test_without_its_parts_a_search_can_be_read_and_saved_but_not_run(path):
    (search := own_search().run(bowl, 5)).save(path)
    bare = pickle.loads(pickle.dumps(qd.load(path)))
    np.testing.assert_equal(outcome(bare), outcome(search))
    wanted = r"needs its GreedyEmitter, Positive, BestPerCell, Alternating.*emitters=.*archive=.*scheduler="
    with pytest.raises(ValueError, match=wanted):
        bare.run(bowl, 1)
    bare.save(path)
    np.testing.assert_equal(qd.load(path, **own_parts()).get_state(), search.get_state())


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"archive": BestPerCell(solution_dim=4, measure_dim=3)}, "measure_dim is 2 there and 3 here"),
        ({"scheduler": qd.Scheduler()}, "scheduler must be Alternating"),
        (
            {"emitters": [GreedyEmitter(batch_size=8), Positive(batch_size=8)]},
            "instances is 2 there and 1 here",
        ),
    ],
)
def test_other_parts_are_refused(wrong, message, path):
    own_search().save(path)
    with pytest.raises(qd.CheckpointError, match=message):
        qd.load(path, **own_parts() | wrong)


def test_a_python_archive_searches_as_well_as_the_grid_that_it_copies():
    def score(archive):
        emitters = [
            qd.IsoLineEmitter(),
            qd.GaussianEmitter(),
            qd.LatticeEmitter(batch_size=9),
            qd.CMAEmitter(),
        ]
        return qd.Search(archive, emitters, bounds=BOUNDS, seed=0).run(bowl, 30).history["qd_score"][-1]

    grid = qd.GridArchive(solution_dim=4, dims=(16, 16), ranges=RANGES)
    assert score(BestPerCell(solution_dim=4, measure_dim=2)) == pytest.approx(score(grid), rel=0.03)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([True], r"shape \(2,\)"),
        ([2], "from 0 to 1"),
        (None, "real numbers"),
        (([0], {"value": [1]}), "value from"),
    ],
)
def test_a_faulty_rule_is_named_and_changes_nothing(answer, message):
    archive = type("Faulty", (qd.CustomArchive,), {"compete": lambda *_: answer})(
        solution_dim=1, measure_dim=1
    )
    with pytest.raises((TypeError, ValueError), match=message):
        archive.add([[0], [1]], [0, 1], [0, 1])
    assert archive.empty


def test_a_subclass_or_a_patch_of_add_is_called(path):
    def run(archive):
        return qd.Search(archive, [qd.GaussianEmitter()], bounds=BOUNDS, seed=0).run(bowl, 9)

    counted, plain, patched, calls = run(Counting()), run(ARCHIVES["grid"]()), ARCHIVES["grid"](), []
    assert counted.archive.rows == counted.evaluations
    np.testing.assert_equal(outcome(counted), outcome(plain))
    assert copy.deepcopy(counted).run(bowl, 1).archive.rows == 10 * 128
    counted.save(path)
    with pytest.raises(ValueError, match="needs its Counting"):
        qd.load(path).ask()
    assert qd.load(path, archive=Counting()).run(bowl, 1).archive.rows == 128
    patched.add = lambda *batch: calls.append(batch) or qd.GridArchive.add(patched, *batch)
    assert run(patched).generation == len(calls)


def test_a_subclass_of_sample_elites_chooses_the_parents():
    class FromTheBest(qd.GridArchive):
        def sample_elites(self, n, replace=True, *, rng=None):
            return {"solution": np.tile(self.best_elite["solution"], (n, 1))}

    archive = FromTheBest(solution_dim=4, dims=(9, 9), ranges=RANGES)
    search = qd.Search(archive, [qd.IsoLineEmitter(iso_sigma=1e-9)], bounds=BOUNDS).run(bowl, 1)
    np.testing.assert_allclose(search.ask(), np.tile(archive.best_elite["solution"], (128, 1)), atol=1e-7)


def test_a_subclass_of_ask_is_called_and_one_that_only_presets_stays_built_in(path):
    class Wide(qd.GaussianEmitter):
        def __init__(self):
            super().__init__(sigma=0.5)

    def started(emitter):
        return qd.Search(ARCHIVES["grid"](), [emitter], bounds=BOUNDS, seed=0).run(bowl, 1)

    assert started(Positive()).ask().min() >= 0
    started(Wide()).save(path)
    np.testing.assert_array_equal(qd.load(path).ask(), started(qd.GaussianEmitter(sigma=0.5)).ask())
    with pytest.raises(TypeError, match="emitters must be Gaussian"):
        qd.MetaEvolution(bounds=BOUNDS, ranges=RANGES, emitters=[Positive()])


def test_setup_gets_the_space_and_observe_sees_every_row():
    class Watching(qd.Emitter):
        def setup(self, space, archive):
            self.space, self.seen = space, []

        def ask(self, archive, rng):
            return self.space.bounds.T

        def observe(self, results):
            self.seen.append((results.batch_id, len(results), results[results.status > 0].fields["first"]))

    emitter, archive = Watching(), ARCHIVES["grid"](extra_fields={"first": ((), float)})
    search = qd.Search(archive, [qd.GaussianEmitter(batch_size=5), emitter], bounds=BOUNDS, seed=0)
    search.run(lambda x: (*bowl(x), {"first": x[:, 0]}), 3)
    assert [each[:2] for each in emitter.seen] == [(0, 5), (1, 7), (2, 7)]
    assert set(archive.data("first")) <= set(np.concatenate([each[2] for each in emitter.seen]))


def test_a_scheduler_must_choose_ready_emitters():
    scheduler = type("Faulty", (qd.Scheduler,), {"choose": lambda *_: [1]})()
    with pytest.raises(ValueError, match=r"must choose .* of \[0\], got \[1\]"):
        qd.Search(ARCHIVES["grid"](), [Shrinking()], bounds=BOUNDS, scheduler=scheduler).run(bowl, 2)


def test_edits_that_could_not_take_effect_are_refused():
    search, meta, shapes = mixed_search("annealed"), small_systems.meta(), small_systems.autove()
    settings = [
        (search, "archive emitters seed scheduler bounds x0"),
        (search.emitters[0], "sigma batch_size ask"),
        (search.emitters[1], "instances ranking"),
        (search.archive, "learning_rate threshold_min cells solution_dim dims seed ranges"),
        (shapes, "vae archive seed sigma"),
        (shapes.archive, "capacity metric"),
        (meta, "database evaluations seed population"),
        (meta.database, "capacity"),
        (meta.feature_map, "form hidden"),
        (qd.VAE(), "latent_dim device"),
    ]
    for owner, names in settings:
        for name in names.split():
            with pytest.raises(AttributeError, match=name):
                setattr(owner, name, getattr(owner, name, 1))
    with pytest.raises(TypeError, match="cannot be changed"):
        search.emitters.append(Shrinking())
    with pytest.raises(TypeError):
        qd.GaussianEmitter(sigma=[1, 2]).sigma[0] = 3
    with pytest.raises(TypeError, match="subclass CustomArchive"):
        type("Own", (qd.GridArchive,), {"index_of": print})
    with pytest.raises(TypeError, match="does not call a subclass's ask"):
        type("Own", (qd.Search,), {"tell": print})(search.archive, search.emitters, bounds=BOUNDS).run(
            bowl, 1
        )


def test_the_users_own_exception_is_not_blamed_on_the_file(path):
    mixed_search().run(bowl, 2).save(path)
    faulty = type("Shrinking", (Shrinking,), {"set_state": lambda self, state: state["misspelt"]})
    with pytest.raises(KeyError, match="misspelt"):
        qd.load(path, emitters=[faulty()])
