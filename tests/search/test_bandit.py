import numpy as np
import pytest

import qdfast as qd
from small_problems import ARCHIVES, BOUNDS, bowl


class Marked(qd.Emitter):
    """Its one solution is added every `period`th time, and its runs last for `length` generations."""

    needs_elites = False

    def __init__(self, mark, period, length=1):
        self.mark, self.period, self.length, self.count = mark, period, length, 0

    def ask(self, archive, rng):
        self.count += 1
        self.is_under_way = self.count % self.length > 0
        return [[self.mark, self.count % self.period == 0]]


def marks(emitters, generations, **settings):
    archive = qd.GridArchive(solution_dim=2, dims=[1], ranges=[(0, 1)], threshold_min=0)
    search, asked = qd.Search(archive, emitters, scheduler=qd.BanditScheduler(**settings)), []
    for generation in range(1, generations + 1):
        solutions = search.ask()
        search.tell(generation * solutions[:, 1], 0 * solutions[:, 1])
        asked.append(solutions[:, 0].astype(int).tolist())
    return asked, search.scheduler.payoffs


def test_it_tries_each_in_turn_and_then_follows_the_published_score():
    periods = [3, 99, 1, 2]
    asked, payoffs = marks([Marked(*each) for each in enumerate(periods)], 60, num_active=2, zeta=0.7)
    assert asked[:2] == [[0, 1], [2, 3]]
    tried = np.ones(4)
    for chosen in asked[2:]:
        added = tried // periods
        scores = added / tried + 0.7 * np.sqrt(np.log(added.sum()) / tried)
        assert chosen == sorted(np.argsort(-scores, kind="stable")[:2])
        tried[chosen] += 1
    np.testing.assert_equal(payoffs, {"evaluations": tried, "added": tried // periods})
    assert 1 < tried[1] < tried[2]


@pytest.mark.parametrize(("reselect", "wanted"), [("terminated", [0, 0, 0, 1, 1]), ("all", [0, 1, 1, 1, 1])])
def test_an_emitter_keeps_its_place_while_it_is_under_way(reselect, wanted):
    asked, _ = marks([Marked(0, 99, length=3), Marked(1, 1)], 5, num_active=1, reselect=reselect)
    assert asked == [[each] for each in wanted]


def test_equal_emitters_give_different_solutions_and_are_credited_apart():
    pool = [qd.GaussianEmitter(batch_size=5)] * 3 + [qd.CMAEmitter(batch_size=4)]
    search = qd.Search(
        ARCHIVES["grid"](), pool, bounds=BOUNDS, scheduler=qd.BanditScheduler(num_active=4), seed=0
    )
    assert search.run(bowl, 4).scheduler.payoffs["evaluations"].tolist() == [15, 15, 15, 12]
    assert len(np.unique(search.trials()["solution"], axis=0)) == search.evaluations


def test_senseless_settings_are_refused_by_name():
    with pytest.raises(ValueError, match="num_active is 2, but there are only 1 emitters"):
        marks([Marked(0, 1)], 1, num_active=2)
    with pytest.raises(ValueError, match="zeta"):
        qd.BanditScheduler(num_active=1, zeta=-1)
