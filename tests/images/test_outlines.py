"""Smooth outlines, judged by a renderer that has no part in making them."""

import io

import numpy as np
import pytest
import resvg_py
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy import ndimage

import qdfast as qd
from qdfast.images.outlines import outlines_of


def rendered(svg, height, width):
    png = resvg_py.svg_to_bytes(svg, width=width, height=height, background="white", skip_system_fonts=True)
    return np.asarray(Image.open(io.BytesIO(png)).convert("L"))


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=7), fill=st.nothing()))
def test_the_svg_and_the_png_agree_and_follow_the_bitmap(bitmap):
    blocks = np.kron(bitmap, np.ones((3, 3), bool))
    (outline,) = outlines_of(blocks[None])
    size = 5 * np.array(blocks.shape)
    from_svg = rendered(outline.as_svg(), *size.tolist())
    assert np.abs(from_svg.astype(int) - np.asarray(outline.as_picture(*size.tolist()))).max() < 64
    np.testing.assert_array_equal(from_svg[7::15, 7::15] < 128, bitmap)


def test_a_disc_comes_out_rounder_than_its_pixels():
    disc = np.hypot(*np.mgrid[:64, :64] - 31.5) < 25
    (curve,) = next(outlines_of(disc[None])).curves
    radii = np.hypot(*(curve[::2] - 32).T)
    turns = np.angle(np.exp(1j * np.diff(np.angle(np.diff(curve[::2] @ [1, 1j])))))
    assert np.abs(radii - 25).max() < 0.3
    assert np.abs(turns).max() < 0.15  # the pixels' own outline turns by 0.79


def test_thin_strokes_and_narrow_gaps_survive():
    bitmap = np.eye(20, dtype=bool)
    bitmap[2:9, [12, 14]] = bitmap[15, 2:10] = True
    ink = np.asarray(next(outlines_of(bitmap[None])).as_picture(400, 400)) < 128
    assert ndimage.label(ink)[1] == 4


def test_files_have_the_size_and_the_proportions_asked_for(tmp_path, rng):
    bitmaps = np.zeros((34, 10, 20), bool)
    bitmaps[1:, 2:8, 3:17] = True
    for images in bitmaps, rng.random((2, 10, 20)), rng.random((2, 10, 20, 3)):
        with Image.open(qd.write_images(images, tmp_path / str(images.shape), size=300)[-1]) as picture:
            assert picture.size == (300, 150)
    blank, *_, last = qd.write_images(bitmaps, tmp_path / "svg", format="svg")
    assert rendered(blank.read_text(), 10, 20).min() == 255
    assert ((rendered(last.read_text(), 10, 20) < 128) != bitmaps[-1]).sum() <= 4  # its corners
    with pytest.raises(ValueError, match="images for SVG must be black and white"):
        qd.write_images(rng.random((2, 10, 20)), tmp_path / "grey", format="svg")
    with pytest.raises(ValueError, match="size is 9,000, over the limit"):
        qd.write_images(bitmaps, tmp_path / "large", size=9000)


@pytest.mark.parametrize(("background", "behind"), [(None, 1), ("dark", 0)])
def test_colour_reading_keeps_proportions_and_fills_what_is_transparent(tmp_path, background, behind):
    pixels = np.zeros((40, 80, 4), np.uint8)
    pixels[10:30, 20:60] = 255, 51, 0, 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.new("L", (5, 9), 51).save(tmp_path / "b.png")
    icon, grey = qd.read_images(tmp_path, size=16, colour=True, background=background)
    np.testing.assert_allclose(icon[7:9, 5:11], np.broadcast_to([1, 0.2, 0], (2, 6, 3)), atol=1e-6)
    np.testing.assert_allclose(icon[:5], behind, atol=1e-6)
    np.testing.assert_allclose(grey, 0.2, atol=1e-6)
