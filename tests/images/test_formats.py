"""Which files are found, and how they are decoded."""

import base64
import io
import json
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import qdfast as qd
from qdfast.images import contact_sheet, decoding
from qdfast.images.files import read_folder

SHAPE = qd.shapes.rasterize([[0.9, 0.4, 0.7, 0.5, 0.3, 0.8, 0.6, 0.5] + [0] * 8])[0]
PICTURE = Image.fromarray(~SHAPE).convert("L")
BOX = np.zeros((64, 64), bool)
BOX[20:36, 8:40] = True


def svg(body, size='viewBox="0 0 64 32"'):
    names = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {names} {size}><rect x="8" y="4" width="32" height="16"/>{body}</svg>'


def png(width, height, depth, colour_type, **chunks):
    file = b"\x89PNG\r\n\x1a\n"
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    for name, data in {"IHDR": header, **chunks, "IEND": b""}.items():
        named = name.encode() + data
        file += struct.pack(">I", len(data)) + named + struct.pack(">I", zlib.crc32(named))
    return file


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_undone(tmp_path, suffix, orientation):
    stored = PICTURE.crop((0, 2, 64, 62))
    stored.getexif()[0x0112] = orientation
    stored.save(tmp_path / f"a.{suffix}", exif=stored.getexif(), lossless=True)
    upright = ImageOps.exif_transpose(stored)
    upright.save(tmp_path / "b.bmp")
    np.testing.assert_array_equal(*qd.read_images(tmp_path))


def test_a_mistyped_tag_does_not_hide_the_orientation(tmp_path):
    orientation = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + resolution_as_text + bytes(4)
    PICTURE.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif)
    PICTURE.save(tmp_path / "b.png", exif=b"Exif\0\0nonsense")
    np.testing.assert_array_equal(qd.read_images(tmp_path), [SHAPE, SHAPE])


def test_a_transparent_colour_of_sixteen_bits_is_background(tmp_path):
    tones = np.where(np.arange(64) < 32, 0x8100, 0xFFFF)
    rows = np.where(SHAPE, tones, 0x8001).repeat(3, axis=1).astype(">u2")
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    (tmp_path / "a.png").write_bytes(png(64, 64, 16, 2, tRNS=b"\x80\x01" * 3, IDAT=pixels))
    np.testing.assert_array_equal(qd.read_images(tmp_path), [SHAPE])


def test_200_megapixels_are_read_without_a_copy_of_them(tmp_path):
    rows = np.packbits(~SHAPE.repeat(224, axis=1), axis=1)
    pixels = zlib.compress(b"".join((b"\0" + row.tobytes()) * 224 for row in rows), 1)
    (tmp_path / "large.png").write_bytes(png(14_336, 14_336, 1, 0, IDAT=pixels))
    limit = Image.MAX_IMAGE_PIXELS
    tracemalloc.start()
    try:
        bitmaps, (_, peak) = qd.read_images(tmp_path), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(bitmaps, [SHAPE])
    assert (peak < 14_336**2, Image.MAX_IMAGE_PIXELS) == (True, limit)


def test_the_size_limit_is_told_from_the_header(tmp_path):
    (tmp_path / "vast.png").write_bytes(png(17_400, 17_400, 1, 0, IDAT=b""))
    limit = Image.MAX_IMAGE_PIXELS
    with pytest.raises(ValueError, match=r"vast\.png has over 300 megapixels"):
        qd.read_images(tmp_path)
    assert limit == Image.MAX_IMAGE_PIXELS


def test_every_page_of_a_tiff_is_read_and_later_frames_are_named(tmp_path):
    pages = [PICTURE.transpose(Image.Transpose.TRANSPOSE), Image.new("L", (64, 64), 255), PICTURE]
    for name in "a.tif", "b.gif":
        PICTURE.save(tmp_path / name, save_all=True, append_images=pages)
    bitmaps, names, warnings = read_folder(tmp_path, 64, None)
    np.testing.assert_array_equal(bitmaps, [SHAPE, SHAPE.T, SHAPE, SHAPE])
    assert names == ["a.tif (page 1)", "a.tif (page 2)", "a.tif (page 4)", "b.gif"]
    assert "a.tif (page 3): passed over, since the page is blank" in warnings[0]
    assert "b.gif: only the first frame" in warnings[1]


@pytest.mark.parametrize("size", ['viewBox="0 0 64 32"', 'width="64mm" height="32mm" viewBox="0 0 64 32"'])
def test_an_svg_keeps_its_proportions(tmp_path, size):
    (tmp_path / "a.svg").write_text(svg("", size))
    np.testing.assert_array_equal(qd.read_images(tmp_path), [BOX])


def test_an_svg_may_embed_a_picture(tmp_path):
    file = io.BytesIO()
    Image.new("L", (4, 4)).save(file, "PNG")
    link = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    (tmp_path / "a.svg").write_text(svg(f'<image x="40" y="4" width="16" height="16" xlink:href="{link}"/>'))
    np.testing.assert_array_equal(qd.read_images(tmp_path), [BOX | np.roll(BOX, 16, axis=1)])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<image width="9" height="9" href="{other}"/>', "links to another file"),
        ('<image width="9" height="9" xlink:href="b.png"/>', "links to another file"),
        ('<filter id="f"><feImage href="{other}"/></filter>', "links to another file"),
        ('<use href="b.svg#leaf"/>', "links to another file"),
        ("<text><tspan>A</tspan></text>", "convert the text to paths"),
    ],
)
def test_an_svg_that_needs_other_files_is_named_and_not_drawn(tmp_path, body, cause):
    PICTURE.save(tmp_path / "b.png")
    (tmp_path / "a.svg").write_text(svg(body.format(other=tmp_path / "b.png")))
    with pytest.warns(RuntimeWarning, match=rf"a\.svg: passed over, .*{cause}"):
        np.testing.assert_array_equal(qd.read_images(tmp_path), [SHAPE])


def test_an_svg_entity_opens_no_file(tmp_path):
    (tmp_path / "more.xml").write_text('<rect width="9" height="9"/>')
    declaration = f'<!DOCTYPE svg [<!ENTITY more SYSTEM "{tmp_path / "more.xml"}">]>'
    (tmp_path / "a.svg").write_text(declaration + svg("&more;"))
    with pytest.raises(ValueError, match=r"cannot read the image .*a\.svg"):
        qd.read_images(tmp_path)


def test_heic_is_read_with_its_decoder_and_named_without(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif").from_pillow(PICTURE).save(tmp_path / "phone.HEIC", quality=90)
    np.testing.assert_array_equal(qd.read_images(tmp_path), [SHAPE])
    monkeypatch.setattr(decoding, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"holds no image.*phone\.HEIC.*pip install pillow-heif"):
        qd.read_images(tmp_path)


@pytest.mark.parametrize("name", ["scan.pdf", "camera.NEF", "download", "leaf.png.1"])
def test_a_picture_that_is_left_out_is_named(tmp_path, name):
    for each in "a.png", name:
        PICTURE.save(tmp_path / each, "PNG")
    with pytest.warns(RuntimeWarning, match=f"{name}: passed over"):
        assert len(qd.read_images(tmp_path)) == 1


def test_linked_folders_are_read_once_and_loops_end(tmp_path):
    for folder in "set/own", "elsewhere/deep", "neighbour":
        qd.write_images([SHAPE], tmp_path / folder)
    links = {
        "set/a": "elsewhere/deep",
        "set/b": "elsewhere",
        "set/c": "elsewhere",
        "set/alias": "set/own",
        "set/own/loop": "set",
        "set/up": ".",
        "elsewhere/back": "set",
        "set/gone": "unmounted",
    }
    try:
        for link, target in links.items():
            (tmp_path / link).symlink_to(tmp_path / target, target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make links")
    _, names, (warning,) = read_folder(tmp_path / "set", 64, None)
    assert [name.replace("\\", "/") for name in names] == ["a/0000.png", "own/0000.png"]
    assert "gone: passed over, since the link leads nowhere" in warning


@pytest.mark.parametrize(
    ("settings", "count"), [({"format": 1, "command": "autove"}, 1), ({"format": "png"}, 2), ([], 2)]
)
def test_a_run_of_0_1_0_is_known_without_its_lock_file(tmp_path, settings, count):
    for folder in "images", "run/shapes":
        qd.write_images([SHAPE], tmp_path / folder)
    (tmp_path / "run/settings.json").write_text(json.dumps(settings))
    assert len(qd.read_images(tmp_path)) == count


def test_the_contact_sheets_show_every_image_and_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(contact_sheet, "MOST_ON_A_SHEET", 401)

    def sheets(last_name):
        names = [""] * 401 + ["\udcff", last_name]
        contact_sheet.write_contact_sheets(tmp_path / "inputs.png", np.array([BOX] * 403), names)
        return [np.array(Image.open(io.BytesIO(path.read_bytes()))) for path in sorted(tmp_path.iterdir())]

    second, first = sheets("$^_$" + "long" * 30 + "1.png")
    assert (first == 0).sum() == 401 * 4 * BOX.sum()
    assert (second == 0).sum() >= 2 * 4 * BOX.sum()
    assert (second != sheets("$^_$" + "long" * 30 + "2.png")[0]).any()
