import numpy as np
import pytest

import qdfast as qd
from small_problems import BOUNDS, RANGES, bowl

BOX = {"bounds": BOUNDS, "ranges": RANGES, "seed": 0}


def test_novelty_search_gains_its_elites_over_the_budget():
    search = qd.novelty_search(bowl, **BOX, elites=100, evaluations=5000, initial=20)
    assert len(search.archive) == 20 + 100


@pytest.mark.parametrize("method", [qd.novelty_search, qd.dominated_novelty])
def test_a_warm_start_keeps_each_elite_once(method):
    earlier = method(bowl, **BOX, evaluations=400)
    solutions = method(bowl, **BOX, generations=0, warm_start=earlier).archive.data("solution")
    assert len(earlier.archive) <= len(solutions) == len(np.unique(solutions, axis=0))


def test_a_novelty_threshold_judges_a_warm_start():
    earlier, own = (
        qd.map_elites(bowl, **BOX, evaluations=3000),
        BOX | {"novelty_threshold": 0.15, "k_neighbors": 1},
    )
    assert (
        25
        < len(qd.novelty_search(bowl, **own, generations=0, warm_start=earlier).archive)
        < 100
        < len(earlier.archive)
    )


def test_the_quality_of_a_discount_search_does_not_depend_on_the_objectives_zero():
    def mean_objective(shift):
        problem = BOX | {"bounds": [(-1, 1)] * 20, "evaluations": 5000}
        return (
            qd.discount_search(lambda x: (bowl(x)[0] + shift, x[:, :2]), **problem).archive.stats.obj_mean
            - shift
        )

    assert [mean_objective(-100), mean_objective(1e4)] == pytest.approx([mean_objective(0)] * 2, rel=0.15)
