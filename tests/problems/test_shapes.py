import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import qdfast as qd
from qdfast.images.parts import keep_solid, topology
from qdfast.space import sobol
from reference import shapes as reference

small_bitmaps = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12), fill=st.nothing())


def test_rasterize_and_symmetry_match_the_expected_values(expected):
    data = expected("shapes")
    assert (qd.shapes.rasterize(data["solution"]) != data["bitmaps"]).mean() <= 1e-5
    np.testing.assert_allclose(qd.shapes.symmetry(data["bitmaps"]), data["symmetry"], atol=1e-6)


@pytest.mark.parametrize("resolution", [1, 7, 64, 65, 130])
def test_rasterize_matches_the_reference_also_outside_the_bounds(rng, resolution):
    genes = np.hstack([rng.uniform(-0.3, 1.4, (12, 8)), rng.uniform(-2, 2, (12, 8))])
    bitmaps = qd.shapes.rasterize(genes, resolution=resolution)
    assert bitmaps.dtype == bool
    np.testing.assert_array_equal(bitmaps, reference.rasterize(genes, resolution))


@given(small_bitmaps)
def test_symmetry_and_solid_match_the_reference_on_any_bitmap(bitmap):
    np.testing.assert_allclose(qd.shapes.symmetry(bitmap[None]), reference.symmetry(bitmap[None]), atol=1e-9)
    np.testing.assert_array_equal(keep_solid(bitmap[None])[0], reference.solid(bitmap))
    assert tuple(np.ravel(topology(bitmap[None]))) == reference.topology(bitmap)


@pytest.mark.parametrize("density", [0.3, 0.55, 0.8])
def test_noise_across_word_edges(rng, density):
    bitmaps = rng.random((20, 33, 150)) < density
    solid = keep_solid(bitmaps)
    np.testing.assert_array_equal(solid, [reference.solid(bitmap) for bitmap in bitmaps])
    for each in bitmaps, solid:
        np.testing.assert_array_equal(np.transpose(topology(each)), list(map(reference.topology, each)))
        np.testing.assert_allclose(qd.shapes.symmetry(each), reference.symmetry(each), atol=1e-9)


def test_sobol_shapes_average_073_and_keep_their_score_when_flipped_or_turned():
    bitmaps = qd.shapes.rasterize(sobol(np.array(qd.shapes.BOUNDS), 512, 0))
    scores = qd.shapes.symmetry(bitmaps)
    assert scores.mean() == pytest.approx(0.73, abs=0.01)
    for moved in bitmaps[:, ::-1], np.rot90(bitmaps, axes=(1, 2)):
        np.testing.assert_array_equal(qd.shapes.symmetry(moved), scores)


def test_a_point_symmetric_shape_scores_exactly_one():
    assert qd.shapes.symmetry(qd.shapes.rasterize([[0.9, 0.4, 0.6, 0.5] * 2 + [0.1, -0.2] * 4])) == [1]


def test_a_second_part_fails_unless_it_is_a_speck_or_lies_in_a_hole():
    ring = np.zeros((20, 20), bool)
    ring[1:12, 1:12] = True
    ring[3:10, 3:10] = False
    speck, inside, outside = ring.copy(), ring.copy(), ring.copy()
    speck[15:17, 15:17] = inside[5:8, 5:8] = outside[15:18, 15:18] = True
    scores = qd.shapes.symmetry([speck, inside, outside, ring & False])
    np.testing.assert_array_equal(scores, [1, 1, np.nan, np.nan])


def test_genes_that_are_not_finite_draw_nothing():
    assert not qd.shapes.rasterize(np.full((3, 16), [[np.nan], [np.inf], [1e300]])).any()


@pytest.mark.parametrize(
    "form", [lambda b: b * 1, lambda b: b * np.uint8(255), lambda b: b * 1.0, np.ndarray.tolist]
)
def test_bitmaps_in_any_form(expected, form):
    bitmaps = expected("shapes")["bitmaps"][:6]
    np.testing.assert_array_equal(qd.shapes.symmetry(form(bitmaps)), qd.shapes.symmetry(bitmaps))
    assert qd.pure_diversity(form(bitmaps)) == qd.pure_diversity(bitmaps)


def test_refusals():
    with pytest.raises(ValueError, match=r"resolution is 100,000, over the limit of 8,192"):
        qd.shapes.rasterize(np.ones((1, 16)), resolution=10**5)
    with pytest.raises(ValueError, match="over the limit of 16 GiB"):
        qd.shapes.rasterize(np.ones((1000, 16)), resolution=8000)
    with pytest.raises(ValueError, match="grey levels"):
        qd.shapes.symmetry(np.full((1, 4, 4), 0.5))
