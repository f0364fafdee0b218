"""Formats are told by content, and metadata never stands in the way of the pixels."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from harness import HarnessError
from harness.data.contents import content_digest, fingerprint
from harness.data.imaging.reading import image_format, image_size, read_image
from harness.errors import UnreadableError

Y, X = np.mgrid[:40, :64]
PICTURE = np.dstack([X * 4, Y * 6, 255 - X - Y]).astype(np.uint8)
FORMATS = ["JPEG", "MPO", "PNG", "TIFF", "BMP", "WEBP", "AVIF", "JPEG2000", "PPM"]
LINEAR = imagecodecs.cms_profile(
    "rgb",
    whitepoint=(0.3127, 0.329, 1),
    primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1),
    gamma=1.0,
)


def encoded(kind, pixels=PICTURE, **options):
    file = io.BytesIO()
    if kind == "MPO":
        options |= {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def written(path, content):
    path.write_bytes(content)
    return path


def error(path, expected=PICTURE):
    return np.abs(read_image(path) - expected.astype(int)).mean()


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("name", ["a.jpg", "a.HEIC", "a"])
def test_content_decides_the_format(tmp_path, kind, name):
    path = written(tmp_path / name, encoded(kind))
    assert error(path) < 3
    assert image_format(path)
    assert fingerprint(path) == (content_digest(path), 64, 40, False, 1, (), None, None, "")


@pytest.mark.parametrize("text", [b"", b"BMI,weight\n21,70\n" * 9, b"P1,P2\n", b"%PDF-1.4"])
def test_other_files_are_no_images(tmp_path, text):
    assert image_format(written(tmp_path / "a.jpg", text)) is None


def test_a_valid_file_that_we_do_not_read_is_named_and_not_called_damaged(tmp_path):
    for content, cause in [
        (imagecodecs.jpegxl_encode(PICTURE), "JPEG XL"),
        (imagecodecs.jpeg8_encode(np.uint16(PICTURE), bitspersample=12), "12-bit"),
    ]:
        with pytest.raises(HarnessError, match=cause) as refusal:
            read_image(written(tmp_path / "a.jpg", content))
        assert "damaged" not in refusal.value.cause


def test_the_preview_in_a_raw_file_does_not_pass_for_it(tmp_path):
    with pytest.raises(HarnessError, match="camera RAW"):
        read_image(written(tmp_path / "a.NEF", encoded("TIFF")))


def test_12_bits_keep_their_detail_in_every_format(tmp_path):
    deep = np.uint16(np.rint(PICTURE * (4095 / 255)))
    for content in [
        imagecodecs.png_encode(deep),
        imagecodecs.jpeg2k_encode(deep),
        imagecodecs.jpeg2k_encode(deep, bitspersample=12),
        b"P6 64 40 65535\n" + deep.astype(">u2").tobytes(),
        b"P6 64 40 4095\n" + deep.astype(">u2").tobytes(),
    ]:
        assert error(written(tmp_path / "a", content)) == 0, content[:16]


@pytest.mark.parametrize(
    "odd",
    [
        (282, 10, 1, struct.pack("<I", 38)),
        (296, 2, 2, b"2\0\0\0"),
        (305, 5, 1, struct.pack("<I", 38)),
    ],
)
def test_an_odd_exif_tag_does_no_harm(tmp_path, odd):
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in [(274, 3, 1, b"\6\0\0\0"), odd])
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + struct.pack("<Iii", 0, -1, 0)
    assert error(written(tmp_path / "a.jpg", encoded("JPEG", np.rot90(PICTURE), exif=exif))) < 3


@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "HEIF"])
def test_newer_formats_are_turned_once(tmp_path, kind):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[274] = 6
    path = written(
        tmp_path / "a", encoded(kind, np.rot90(PICTURE), exif=exif.tobytes(), quality=95)
    )
    assert image_size(path) == (64, 40)
    assert error(path) < 3


def test_exif_that_cannot_be_read_is_reported(tmp_path):
    path = written(tmp_path / "a.png", encoded("PNG", exif=b"Exif\0\0no tags at all"))
    assert error(path) == 0
    assert fingerprint(path).doubts == (("unreadable EXIF", ""),)


def test_exif_after_the_pixels_of_a_png_turns_it(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    png = encoded("PNG", np.rot90(PICTURE), exif=exif)
    tags, pixels = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    path = written(tmp_path / "a.png", png[:tags] + png[pixels:-12] + png[tags:pixels] + png[-12:])
    assert image_size(path) == (64, 40)
    assert error(path) == 0


def test_large_metadata_does_no_harm(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "<li>edit</li>" * 400_000, zip=True)
    assert error(written(tmp_path / "a.png", encoded("PNG", pnginfo=notes))) == 0


def test_an_animation_is_reported(tmp_path):
    frames = {"save_all": True, "append_images": [Image.fromarray(~PICTURE)]}
    path = written(tmp_path / "a.png", encoded("PNG", **frames))
    assert error(path) == 0
    assert fingerprint(path).doubts == (("several pages", ""),)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_profile_is_applied(tmp_path, kind):
    pale = PICTURE // 2 + 110
    linear = np.uint8(np.rint(((pale / 255 + 0.055) / 1.055) ** 2.4 * 255))
    path = written(tmp_path / "a", encoded(kind, linear, icc_profile=LINEAR))
    assert error(path, pale) < 3
    assert fingerprint(path).digest == content_digest(path)


def test_a_profile_leaves_transparency_white(tmp_path):
    clear = np.dstack([PICTURE, np.uint8(X > 31) * 255])
    pixels = read_image(written(tmp_path / "a", encoded("PNG", clear, icc_profile=LINEAR)))
    assert (pixels[:, :32] == 255).all()
    assert pixels[:, 32:, 0].min() > 180


@pytest.mark.parametrize(
    ("profile", "doubts"),
    [
        (ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), {}),
        (LINEAR[:140], {"unusable profile": ""}),
        (imagecodecs.cms_profile("gray", gamma=1.0), {"unusable profile": ""}),
    ],
    ids=["sRGB", "cut short", "for grey"],
)
def test_srgb_and_unusable_profiles_leave_pixels_and_digest_alone(tmp_path, profile, doubts):
    path = written(tmp_path / "a.png", encoded("PNG", icc_profile=profile))
    assert error(path) == 0
    assert fingerprint(path).digest == content_digest(path)
    assert dict(fingerprint(path).doubts) == doubts


@pytest.mark.parametrize("kind", [*FORMATS, "GIF"])
def test_damage_gives_a_picture_or_our_own_error(tmp_path, kind):
    random, whole, refused = np.random.default_rng(0), encoded(kind), 0
    for _ in range(20):
        content = np.frombuffer(whole, np.uint8).copy()
        content[random.integers(0, 120, 3)] = random.integers(0, 40, 3)
        path = written(
            tmp_path / "a", content[: random.choice([len(whole), len(whole) // 2])].tobytes()
        )
        try:
            assert read_image(path, frame=32).shape[2] == 3
        except UnreadableError:
            refused += 1
    assert refused
