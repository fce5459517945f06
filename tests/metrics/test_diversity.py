import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

import qdfast as qd
from reference import diversity as reference

# A coarse lattice, so that ties and duplicates are common.
points = arrays(
    float, st.tuples(st.integers(0, 40), st.integers(1, 4)), elements=st.integers(0, 3), fill=st.nothing()
)


def test_matches_the_authors_routine(expected):
    data = expected("pure_diversity")
    scalars = [name for name, value in data.items() if value.size == 1]
    assert len(scalars) >= 4
    for name in scalars:
        items, metric = name.split("_")
        score = qd.pure_diversity(data[items], metric="minkowski" if metric == "l01" else metric)
        assert score == pytest.approx(data[name].item(), rel=1e-9), name


@given(points, st.sampled_from(["euclidean", "hamming"]))
def test_matches_the_plain_procedure_with_ties(items, metric):
    wanted = reference.linked(cdist(items, items, metric))
    assert qd.pure_diversity(items, metric=metric) == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize("p", [0.1, 0.5, 1, 3])
def test_minkowski(rng, p):
    items = rng.normal(size=(70, 9))
    distances = (abs(items[:, None] - items) ** p).sum(axis=2) ** (1 / p)
    assert qd.pure_diversity(items, p=p) == pytest.approx(reference.linked(distances), rel=1e-10)


def test_exact_is_the_best_over_all_orders(rng):
    items = rng.random((9, 3))
    score = qd.pure_diversity(items, metric="euclidean", exact=True)
    assert score == pytest.approx(reference.exact(cdist(items, items)))
    assert 0.4 * score < qd.pure_diversity(items, metric="euclidean") < score


def test_copies_add_nothing_also_past_the_size_where_distances_are_kept(rng):
    assert qd.pure_diversity(np.full((1000, 5), 0.3)) == 0
    line = np.r_[np.zeros(5000), 1, 4]
    assert qd.pure_diversity(rng.permutation(line), metric="euclidean") == 4


def test_refusals():
    with pytest.raises(ValueError, match="1,000,000, over the limit of 200,000"):
        qd.pure_diversity(np.zeros((10**6, 2)))
    with pytest.raises(ValueError, match="over the limit of 20"):
        qd.pure_diversity(np.zeros((21, 2)), exact=True)
    with pytest.raises(ValueError, match="items must be finite"):
        qd.pure_diversity([[0], [np.nan]])
