import numpy as np
import pytest
from PIL import Image

import qdfast as qd

SHAPE = qd.shapes.rasterize([[0.9, 0.4, 0.7, 0.5, 0.3, 0.8, 0.6, 0.5] + [0] * 8])[0]


def paint(ink, paper, dtype=np.uint8, scale=1):
    mask = SHAPE.repeat(scale, 0).repeat(scale, 1)
    return Image.fromarray(np.where(mask[..., None], ink, paper).squeeze().astype(dtype))


def turned():
    picture = paint(0, 255).transpose(Image.Transpose.ROTATE_90)
    exif = picture.getexif()
    exif[0x0112] = 6
    return picture, {"exif": exif}


def two_tones_around(level):
    tones = np.where(np.arange(64) < 32, level + 1, 65_000)
    return Image.fromarray(np.where(SHAPE, tones, level).astype(np.uint16))


def keyed():
    return paint(1, 0).convert("P"), {"transparency": 0}


FILES = {
    "dark.png": lambda: (paint(0, 255), {}),
    "light.PNG": lambda: (paint(255, 0), {}),
    "faint.png": lambda: (paint(180, 210), {}),
    "labels.png": lambda: (paint(1, 0), {}),
    "one-bit.bmp": lambda: (Image.fromarray(SHAPE), {}),
    "sixteen-bit.png": lambda: (paint(20_000, 60_000, np.uint16), {}),
    "red on green.bmp": lambda: (paint([255, 0, 0], [0, 130, 0]), {}),
    "black cut-out.png": lambda: (paint([0, 0, 0, 255], [0, 0, 0, 0]), {}),
    "white cut-out.png": lambda: (paint([255, 255], [255, 0]), {}),
    "opaque.png": lambda: (paint([0, 0, 0, 255], [255] * 4), {}),
    "keyed.gif": keyed,
    "größer é.jpeg": lambda: (paint([20, 20, 90], [250] * 3, scale=5), {"quality": 60}),
    "print.jpg": lambda: (paint(0, 255, scale=3).convert("CMYK"), {}),
    "photo.jpg": turned,
    "browser.jfif": lambda: (paint(0, 255), {"format": "JPEG"}),
    "netpbm.pnm": lambda: (paint(0, 255), {}),
    "web.avif": lambda: (paint(0, 255).convert("RGB"), {}),
    "wavelets.jp2": lambda: (paint(0, 255), {}),
    "targa.tga": lambda: (paint(0, 255), {}),
    "misnamed.jpg": lambda: (paint(0, 255), {"format": "WEBP"}),
    "reals.tif": lambda: (paint(0.25, np.nan, np.float32), {}),
    "negative.tif": lambda: (paint(-900, 40, np.int32), {}),
    "sixteen-bit cut-out.png": lambda: (two_tones_around(30_000), {"transparency": 30_000}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_shape(tmp_path, name):
    picture, options = FILES[name]()
    picture.save(tmp_path / name, **options)
    for stray in ".DS_Store", f"._{name}", "notes.txt", "Thumbs.db":
        (tmp_path / stray).write_bytes(b"\0\0")
    np.testing.assert_array_equal(qd.read_images(tmp_path), [SHAPE])


def test_a_transparent_margin_around_a_drawing_is_background(tmp_path):
    pixels = np.array(paint([0, 0, 0, 255], [255] * 4))
    pixels[:2] = 0
    Image.fromarray(pixels).save(tmp_path / "screenshot.png")
    np.testing.assert_array_equal(qd.read_images(tmp_path), [SHAPE])


def test_proportions_are_kept(tmp_path):
    paint(0, 255).resize((128, 64), Image.Resampling.NEAREST).save(tmp_path / "wide.png")
    bitmap = qd.read_images(tmp_path, size=128)[0]
    np.testing.assert_array_equal(bitmap[32:96, ::2], SHAPE)
    assert bitmap.sum() == 2 * SHAPE.sum()


def test_what_is_written_reads_back(tmp_path):
    qd.write_images([SHAPE, SHAPE.T], tmp_path / "new")
    np.testing.assert_array_equal(qd.read_images(tmp_path), [SHAPE, SHAPE.T])


def test_bad_folders_and_files_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no image"):
        qd.read_images(tmp_path)
    paint(9, 9).save(tmp_path / "empty.png")
    with pytest.raises(ValueError, match=r"empty\.png is blank"):
        qd.read_images(tmp_path)
    (tmp_path / "cut.png").write_bytes((tmp_path / "empty.png").read_bytes()[:50])
    with pytest.raises(ValueError, match=r"cannot read the image .*cut\.png"):
        qd.read_images(tmp_path)


def test_a_tight_crop_follows_the_other_images_or_asks(tmp_path):
    letter = np.ones((64, 64), bool)
    letter[:24, 16:48] = letter[40:, 16:48] = False
    Image.fromarray(~letter).save(tmp_path / "h.png")
    with pytest.raises(ValueError, match=r"h\.png reaches its border.*background=.*--background"):
        qd.read_images(tmp_path)
    np.testing.assert_array_equal(qd.read_images(tmp_path, background="light"), [letter])
    paint(0, 255).save(tmp_path / "other.png")
    np.testing.assert_array_equal(qd.read_images(tmp_path), [letter, SHAPE])


def test_uneven_light_is_no_shape(tmp_path):
    small = np.pad(SHAPE[::4, ::4], 24)
    Image.fromarray(np.where(small, 20, np.linspace(170, 250, 64)).astype(np.uint8)).save(
        tmp_path / "photo.png"
    )
    np.testing.assert_array_equal(qd.read_images(tmp_path), [small])


def test_a_thin_line_is_widened_and_named(tmp_path):
    Image.fromarray(~np.eye(640, dtype=bool)).save(tmp_path / "line.png")
    paint(0, 255).save(tmp_path / "other.png")
    with pytest.warns(RuntimeWarning, match=r"line\.png: .*thinner than a pixel.*size=.*--resolution"):
        np.testing.assert_array_equal(qd.read_images(tmp_path), [np.eye(64), SHAPE])


def test_a_smaller_set_is_not_mixed_into_a_larger_one(tmp_path):
    qd.write_images([SHAPE] * 3, tmp_path)
    with pytest.raises(FileExistsError, match=r"0001\.png"):
        qd.write_images([SHAPE], tmp_path)


def test_our_own_files_read_back_even_where_the_background_is_unclear(tmp_path):
    bars = np.zeros((3, 32, 24), bool)
    bars[:, :, 6:18] = True
    paths = qd.write_images(bars, tmp_path)
    np.testing.assert_array_equal(qd.read_images(tmp_path, size=(32, 24)), bars)
    Image.fromarray(~bars[0]).save(paths[0])
    with pytest.raises(ValueError, match="which side of it is the background"):
        qd.read_images(tmp_path, size=(32, 24))
