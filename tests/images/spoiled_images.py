"""Clean shapes, and the ways in which real files spoil them. A form turns ink from 0 to 1 into pixels."""

import io
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage


@cache
def _face(font, size):
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", f"{font}.ttf"), size)


def glyph(letter, font="DejaVuSerif-Bold", side=256, share=0.7):
    image, face = Image.new("L", (side, side)), _face(font, round(side * share))
    left, top, right, bottom = face.getbbox(letter)
    ImageDraw.Draw(image).text(((side - left - right) // 2, (side - top - bottom) // 2), letter, 255, face)
    return np.asarray(image) / 255


def drawn(side, how, *arguments, **style):
    """Ink with smooth edges, from one of ImageDraw's shapes with coordinates from 0 to 1."""
    image = Image.new("L", (4 * side, 4 * side))
    scaled = [(4 * side * np.asarray(each)).round().astype(int).tolist() for each in arguments]
    getattr(ImageDraw.Draw(image), how)(*scaled, fill=255, **style)
    return np.asarray(image.reduce(4)) / 255


def blob(rng, side):
    angles = np.linspace(0, 2 * np.pi, 90)
    waves = sum(rng.normal(0, 0.3 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 7))
    radii = np.exp(waves) / np.exp(waves).max() * rng.uniform(0.2, 0.33)
    return drawn(side, "polygon", (0.5 + radii * [np.cos(angles), np.sin(angles)]).T.ravel())


def cropped(ink):
    return ink[ndimage.find_objects((ink > 0).astype(int))[0]]


def picture(pixels):
    return Image.fromarray(np.clip(pixels, 0, 255).round().astype(np.uint8))


def over(below, ink, colour):
    """Paints on grey levels or on colours."""
    if np.ndim(below) in (1, 3) or np.ndim(colour) in (1, 3):
        ink = ink[..., None]
    return below * (1 - ink) + ink * colour


def clean(ink, rng=None):
    return over(255, ink, 0)


def _places(ink):
    return np.meshgrid(*(np.linspace(-1, 1, side) for side in ink.shape), indexing="ij")


def _ramp(ink, rng):
    (down, across), angle = _places(ink), rng.uniform(0, 7)
    return down * np.cos(angle) + across * np.sin(angle)


def _light(ink, rng):
    """A lamp to one side, and darker corners."""
    down, across = _places(ink)
    light = 1 + rng.uniform(0.05, 0.25) * _ramp(ink, rng) - rng.uniform(0, 0.15) * (down**2 + across**2)
    return light / light.max()


def _camera(pixels, rng):
    blurred = ndimage.gaussian_filter(pixels, rng.uniform(0.3, 1) * len(pixels) / 256, axes=(0, 1))
    file = io.BytesIO()
    noisy = blurred + rng.normal(0, rng.uniform(1, 7), pixels.shape)
    picture(noisy).save(file, "JPEG", quality=int(rng.integers(40, 90)))
    return np.asarray(Image.open(file), float)


def _dust(ink, rng):
    dust, free = np.zeros_like(ink), np.argwhere(ndimage.distance_transform_edt(ink == 0) > 0.12 * len(ink))
    for row, column in rng.choice(free, rng.integers(1, 5)):
        side = max(1, round(len(ink) * rng.uniform(0.005, 0.02)))
        dust[row : row + side, column : column + side] = 1
    return dust


def _frame(ink, width, inset=0):
    frame = np.zeros_like(ink)
    frame[inset : len(ink) - inset, inset : len(ink) - inset] = 1
    frame[inset + width : -inset - width, inset + width : -inset - width] = 0
    return frame


def _sheet(ink, rng):
    corners = np.array([0, 0, 1, 0, 1, 1, 0, 1]) * 0.86 + 0.07 + rng.uniform(-0.035, 0.035, 8)
    return drawn(len(ink), "polygon", corners)


def light_on_dark(ink, rng):
    return over(rng.uniform(0, 60), ink, rng.uniform(150, 255))


def specks(ink, rng):
    return over(over(255, ink, rng.choice([0, rng.uniform(120, 215)])), _dust(ink, rng), 0)


def scale_bar(ink, rng):
    left, width, height = rng.uniform(0.04, 0.6), rng.uniform(0.15, 0.3), rng.uniform(0.008, 0.02)
    bar = drawn(len(ink), "rectangle", [left, 0.93, left + width, 0.93 + height])
    return over(over(255, ink, rng.choice([0, rng.uniform(120, 200), 170])), bar, 0)


def two_tones(ink, rng):
    return over(255, ink, np.where(_ramp(ink, rng) > 0, 0, rng.uniform(100, 205)))


def shaded(ink, rng):
    return over(255, ink, np.clip(100 + 200 * _ramp(ink, rng), 0, 200))


def two_colours(ink, rng):
    return over(255, ink, np.where(_ramp(ink, rng)[..., None] > 0, [20, 30, 90], [255, 215, 170]))


def colour_on_colour(ink, rng):
    paper = rng.uniform(0, 255, 3)
    return _camera(over(paper, ink, (paper + rng.uniform(80, 175, 3)) % 256), rng)


def frame(ink, rng):
    return over(clean(ink), _frame(ink, int(rng.integers(1, 2 + len(ink) // 25))), rng.choice([0, 100, 190]))


def inset_frame(ink, rng):
    return over(clean(ink), _frame(ink, 1 + len(ink) // 200, int(len(ink) * rng.uniform(0.02, 0.07))), 0)


def scanner_edges(ink, rng):
    edges = np.zeros_like(ink)
    for turn in rng.permutation(4)[: rng.integers(1, 4)]:
        depth = rng.uniform(0.015, 0.06)
        strip = [0, 0, depth, 0, depth + rng.uniform(-0.015, 0.015), 1, 0, 1]
        edges = np.maximum(edges, np.rot90(drawn(len(ink), "polygon", strip), turn))
    return _camera(over(over(240, ink, rng.uniform(0, 120)), edges, rng.uniform(0, 90)), rng)


def paper_on_a_desk(ink, rng):
    grain = ndimage.gaussian_filter(rng.normal(size=ink.shape), (0.7, 9))
    desk = (rng.uniform(40, 130) + rng.uniform(0, 12) * grain / grain.std())[..., None] * [1.2, 0.9, 0.6]
    scene = over(over(desk, _sheet(ink, rng), 235), ink, rng.uniform(10, 80))
    return _camera(scene * _light(ink, rng)[..., None], rng)


def badge(ink, rng):
    how, more = ("ellipse", []) if rng.random() < 0.5 else ("rounded_rectangle", [0.18])
    plate = over(255, drawn(len(ink), how, [0.02, 0.02, 0.98, 0.98], *more), rng.uniform(0, 140, 3))
    return over(plate, ink, np.array([255, 255, rng.choice([255, 60])]))


def badge_cut_out(ink, rng):
    colours = over(rng.uniform(0, 140, 3), ink, 255)
    return np.dstack([colours, 255 * drawn(len(ink), "ellipse", [0.02, 0.02, 0.98, 0.98])])


def uneven_light(ink, rng):
    return _camera(over(245, ink, rng.uniform(10, 150)) * _light(ink, rng), rng)


def shadow_of_a_hand(ink, rng):
    shadow = 1 - rng.uniform(0.15, 0.4) / (1 + np.exp(-rng.uniform(4, 12) * (_ramp(ink, rng) - 0.3)))
    return _camera(over(240, ink, rng.uniform(10, 70)) * shadow, rng)


def drop_shadow(ink, rng):
    shadow = ndimage.gaussian_filter(np.roll(ink, len(ink) // 40, (0, 1)), len(ink) / 50)
    return over(over(255, shadow, rng.uniform(150, 220)), ink, 0)


def squared_paper(ink, rng):
    lines = np.zeros_like(ink)
    lines[5 :: len(ink) // 12] = lines[:, 5 :: len(ink) // 12] = 1
    return _camera(over(over(245, lines, rng.uniform(170, 215)), ink, 20), rng)


def heavy_noise(ink, rng):
    return over(190, ink, 70) + rng.normal(0, rng.uniform(10, 28), ink.shape)


def heavy_jpeg(ink, rng):
    file = io.BytesIO()
    picture(clean(ink)).save(file, "JPEG", quality=int(rng.integers(10, 40)))
    return np.asarray(Image.open(file))


FORMS = [
    *(light_on_dark, specks, scale_bar, two_tones, shaded, two_colours, colour_on_colour),
    *(frame, inset_frame, scanner_edges, paper_on_a_desk, badge, badge_cut_out),
    *(uneven_light, shadow_of_a_hand, drop_shadow, squared_paper, heavy_noise, heavy_jpeg),
]
