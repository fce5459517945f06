"""An image reads as the same shape as its clean form, or a message names it."""

import string

import numpy as np
import pytest
from scipy import ndimage
from spoiled_images import FORMS, badge, blob, clean, cropped, drawn, glyph, over, picture

import qdfast as qd
from qdfast.images.files import read_folder

SIDE = 192
LETTER = glyph("&", side=SIDE)
OTHERS = [clean(glyph(letter, side=64)) for letter in "kS4"]
HOLLOW = drawn(SIDE, "rectangle", [0.15, 0.15, 0.85, 0.85]) - drawn(
    SIDE, "rectangle", [0.25, 0.25, 0.75, 0.75]
)
DISC = drawn(SIDE, "ellipse", [0.1, 0.1, 0.9, 0.9])


@pytest.fixture
def read(tmp_path):
    """Saves the images as 00.png and so on, and gives the bitmaps and all warnings as one text."""

    def save_and_read(*images, background=None):
        for path in tmp_path.iterdir():
            path.unlink()
        for index, pixels in enumerate(images):
            picture(pixels).save(tmp_path / f"{index:02}.png", compress_level=0)
        bitmaps, _, warnings = read_folder(tmp_path, 64, background)
        return bitmaps, " ".join(warnings)

    return save_and_read


def overlap(bitmap, ink):
    """With the ink, cut at one half and scaled by Pillow alone."""
    rows, columns = (max(1, round(64 * side / max(ink.shape))) for side in ink.shape)
    scaled = np.asarray(picture(255 * (ink > 0.5)).resize((columns, rows), 4)) > 127
    top, left = (64 - rows) // 2, (64 - columns) // 2
    wanted = np.pad(scaled, ((top, 64 - rows - top), (left, 64 - columns - left)))
    return (bitmap & wanted).sum() / (bitmap | wanted).sum()


def blacked(ink, *places):
    ink = ink.copy()
    for place in places:
        ink[place] = 1
    return ink


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.__name__)
def test_a_spoiled_image_reads_as_its_clean_form(read, form):
    rng = np.random.default_rng(0)
    shapes = [LETTER, glyph("i", "DejaVuSans-Bold", SIDE), glyph("0", "DejaVuSansMono-Bold", SIDE)]
    shapes.append(blob(rng, SIDE))
    spoiled = [form(ink, rng) for ink in shapes]
    for others in [], OTHERS * 2:
        bitmaps, warnings = read(*spoiled, *others)
        assert min(map(overlap, bitmaps, shapes, strict=False)) >= 0.9
        assert bool(warnings) == ("badge" in form.__name__)


@pytest.mark.parametrize(
    ("font", "side", "paper"),
    [("DejaVuSans-Bold", 194, 255), ("DejaVuSerif", 120, 0), ("cmss10", 70, 255), ("DejaVuSans", 56, 255)],
)
def test_every_tightly_cropped_letter_and_digit(read, font, side, paper):
    letters = [cropped(glyph(each, font, side, 0.5)) for each in string.ascii_letters + string.digits]
    images = [over(paper, ink, 255 - paper) for ink in letters]
    for background in None, "light" if paper else "dark":
        bitmaps, warnings = read(*images, background=background)
        assert (min(map(overlap, bitmaps, letters, strict=True)) >= 0.9, warnings) == (True, "")


@pytest.mark.parametrize(
    "ink",
    [
        *(glyph(letter, "DejaVuSans", SIDE) for letter in "iÄ%÷!=≥ĀO0©▣☀⚂☯"),
        glyph("o", "DejaVuSans-Bold", SIDE, 1.4),
        HOLLOW,
        DISC - drawn(SIDE, "ellipse", [0.3, 0.3, 0.7, 0.7]),
        np.pad(np.tile(np.pad(np.ones((6, 6)), 3), (12, 12)), 24),
    ],
)
def test_dots_holes_and_rings_survive_on_either_ground(read, ink):
    bitmaps, _ = read(clean(ink), 255 * ink, *OTHERS)
    assert min(overlap(bitmap, ink) for bitmap in bitmaps[:2]) >= 0.99


@pytest.mark.parametrize("edges", [[np.s_[:, :4]], [np.s_[:2], np.s_[-2:], np.s_[:, :2], np.s_[:, -2:]]])
def test_a_frame_that_the_shape_touches_is_left_out(read, edges):
    ink = drawn(SIDE, "ellipse", [0, 0.3, 0.6, 0.7])
    assert overlap(read(clean(blacked(ink, *edges)), *OTHERS)[0][0], ink) >= 0.95


def test_tight_crops_that_could_be_either_way_round_are_named(read):
    with pytest.raises(ValueError, match=r"00\.png, .*01\.png reaches its border"):
        read(*(clean(cropped(glyph(letter, "DejaVuSansMono-Bold"))) for letter in "ij"))


def test_a_letter_with_a_hair_of_margin_is_no_frame(read):
    ink = np.pad(cropped(glyph("u", "DejaVuSansMono-Bold", 300, 0.5)), 1)
    assert overlap(read(clean(ink))[0][0], ink) >= 0.95


def test_a_shape_that_the_border_cuts_keeps_its_ground(read):
    busts = [drawn(SIDE, "ellipse", [0.1, top, 0.9, 1.6]) for top in (0.2, 0.3, 0.4)]
    for others, background in (OTHERS, None), ([], "light"):
        assert (
            min(
                map(overlap, read(*map(clean, busts), *others, background=background)[0], busts, strict=False)
            )
            >= 0.99
        )


def test_an_image_on_the_other_ground_is_not_inverted(read):
    bitmaps, warnings = read(clean(LETTER), 255 * LETTER, 255 * LETTER, background="dark")
    np.testing.assert_array_equal(bitmaps[0], bitmaps[1])
    assert '00.png: read on its own light border, not on background="dark"' in warnings
    tight = cropped(glyph("S", side=SIDE))
    bitmaps, warnings = read(255 * tight, *OTHERS)
    assert (overlap(bitmaps[0], tight) >= 0.99, "00.png: seems to be a tight crop" in warnings) == (
        True,
        True,
    )


def test_a_background_that_no_image_has_is_obeyed_and_told(read):
    (bitmap,), warnings = read(clean(LETTER), background="dark")
    assert (overlap(~bitmap, LETTER) >= 0.99, "although the border is light" in warnings) == (True, True)


def test_the_background_says_that_a_badge_is_the_shape(read):
    bitmaps, warnings = read(clean(DISC - LETTER), *OTHERS)
    assert overlap(bitmaps[0], LETTER) >= 0.99
    assert "00.png: read as what lies on a badge" in warnings
    assert overlap(read(clean(DISC - LETTER), *OTHERS, background="light")[0][0], DISC - LETTER) >= 0.99


def test_holes_and_bars_belong_to_an_icon_among_others_as_full(read):
    skip = drawn(SIDE, "ellipse", [0.05, 0.2, 0.65, 0.8]) + drawn(SIDE, "rectangle", [0.85, 0.15, 0.95, 0.85])
    icons = [
        glyph("☻", "DejaVuSans", SIDE),
        DISC - LETTER,
        skip,
        DISC,
        drawn(SIDE, "rectangle", [0.1, 0.2, 0.9, 0.8]),
    ]
    bitmaps, warnings = read(*map(clean, icons))
    assert (min(map(overlap, bitmaps, icons, strict=True)) >= 0.98, warnings) == (True, "")


def test_a_round_icon_follows_the_other_badges(read, rng):
    icons = [LETTER, LETTER.T, drawn(SIDE, "ellipse", [0.3, 0.3, 0.7, 0.7])]
    assert min(map(overlap, read(*(badge(ink, rng) for ink in icons))[0], icons, strict=True)) >= 0.95


def test_a_tight_hollow_box_follows_the_folder(read):
    box = cropped(HOLLOW > 0.5).astype(float)
    bitmaps, warnings = read(clean(box), *OTHERS)
    assert (overlap(bitmaps[0], box) >= 0.95, "00.png: read as a hollow box" in warnings) == (True, True)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (clean(drawn(SIDE, "ellipse", [0.01, 0.01, 0.99, 0.99])), "far fuller"),
        (clean(blacked(0 * LETTER, np.s_[90:95, 90:95])), "nearly empty"),
        (128 + 900 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), 4), "not plain"),
    ],
    ids=["full", "empty", "no silhouette"],
)
def test_an_image_that_stands_out_is_named(read, pixels, cause):
    warnings = read(pixels, *OTHERS)[1]
    assert ("00.png" in warnings, cause in warnings, "01.png" in warnings) == (True, True, False)


@pytest.mark.parametrize("page", ["noisy", "lit from one side", "black"])
def test_a_page_with_nothing_on_it_is_blank(read, rng, page):
    pixels = {
        "noisy": rng.normal(230, 4, (SIDE, SIDE)),
        "lit from one side": np.tile(np.linspace(170, 250, SIDE), (SIDE, 1)),
        "black": np.zeros((SIDE, SIDE)),
    }
    with pytest.raises(ValueError, match=r"00\.png is blank"):
        read(pixels[page], *OTHERS)


def test_the_splines_read_back_exactly(tmp_path, rng):
    bitmaps = qd.shapes.rasterize(rng.uniform(*np.transpose(qd.shapes.BOUNDS), (40, 16)))
    qd.write_images(bitmaps, tmp_path)
    np.testing.assert_array_equal(qd.read_images(tmp_path), bitmaps)
