"""Each way of saving a picture gives the picture, or a message that names the file."""

import struct
import sys
import zipfile
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from harness import HarnessError, limits
from harness.data import archives
from harness.data.imaging.reading import read_image

Y, X = np.mgrid[:40, :64]
PICTURE = np.dstack([X * 4, Y * 6, 255 - X - Y]).astype(np.uint8)


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("top", [4095, 65535])
@pytest.mark.parametrize("alpha", [False, True])
def test_12_and_16_bit_colour(tmp_path, suffix, top, alpha):
    deep = np.rint(PICTURE[..., ::-1] * (top / 255)).astype(np.uint16)
    if alpha:
        deep = np.dstack([deep, np.full(X.shape, 65535, np.uint16)])
    path = tmp_path / f"näme{suffix}"
    path.write_bytes(cv2.imencode(suffix, deep)[1])
    assert np.array_equal(read_image(path), PICTURE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(HarnessError, match="näme"):
        read_image(path)


def chunk(kind, content):
    return (
        struct.pack(">I", len(content))
        + kind
        + content
        + struct.pack(">I", zlib.crc32(kind + content))
    )


def test_16_bit_colour_is_turned_upright_once(tmp_path):
    sideways = np.rot90(PICTURE).astype("<u2") * 257
    exif = Image.Exif()
    exif[274] = 6
    png = cv2.imencode(".png", sideways[..., ::-1])[1].tobytes()
    (tmp_path / "a.png").write_bytes(png[:33] + chunk(b"eXIf", exif.tobytes()[6:]) + png[33:])
    tags = {
        256: 40,
        257: 64,
        258: 16,
        259: 1,
        262: 2,
        273: 134,
        274: 6,
        277: 3,
        278: 64,
        279: sideways.nbytes,
    }
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)
    (tmp_path / "a.tif").write_bytes(header + sideways.tobytes())
    for name in ("a.png", "a.tif"):
        assert np.array_equal(read_image(tmp_path / name), PICTURE), name


@pytest.mark.parametrize(
    ("mode", "name"), [("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("P", "a.gif"), ("RGBA", "a.webp")]
)
def test_other_colour_modes(tmp_path, mode, name):
    picture = Image.fromarray(PICTURE)
    (picture.quantize() if mode == "P" else picture.convert(mode)).save(tmp_path / name)
    assert np.abs(read_image(tmp_path / name) - PICTURE.astype(int)).mean() < 4


def test_heic_is_read_through_its_extra_or_refused_by_name(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(PICTURE)).save(
        tmp_path / "a.HEIC", quality=95
    )
    assert np.abs(read_image(tmp_path / "a.HEIC") - PICTURE.astype(int)).mean() < 4
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(HarnessError, match=r"a\.HEIC.*pip install pillow-heif"):
        read_image(tmp_path / "a.HEIC")


@pytest.mark.parametrize("side", [13_200, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(HarnessError, match=r"huge\.png.*170 million pixels"):
        read_image(tmp_path / "huge.png")


def test_an_archive_over_the_limit_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("a.jpg", b"small")
        zipped.writestr("b.jpg", bytes(10**6))
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", replace(limits.ARCHIVE_BYTES, most=10**5))
    with pytest.raises(HarnessError, match=r"big\.zip has more than .* an unpacked archive"):
        archives.unpack(tmp_path / "big.zip", tmp_path / "out")
    assert not (tmp_path / "out").exists()
