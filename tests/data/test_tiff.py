"""Every layout of TIFF gives the same picture, or a message that names the layout."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from harness import HarnessError
from harness.data.contents import content_digest, fingerprint
from harness.data.imaging.reading import image_size, read_image
from harness.data.imaging.scales import with_scales

Y, X = np.mgrid[:48, :64]
PICTURE = np.dstack([X * 4, Y * 5, 255 - X - Y]).astype(np.uint8)
GREY = PICTURE[..., 0]
DEEP = PICTURE.astype(np.uint16) * 257


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def error(path, expected):
    return np.abs(read_image(path).astype(int) - np.atleast_3d(expected)).max()


def doubts(path):
    return dict(fingerprint(path).doubts)


@pytest.mark.parametrize("values", [PICTURE, DEEP, PICTURE / 255, np.float32(PICTURE)])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "lzw"}, {"compression": "zlib", "tile": (16, 16)}, {"byteorder": ">"}],
)
def test_number_types_planes_and_compressions(path, values, planar, options):
    stored = np.moveaxis(values, 2, 0) if planar else values
    tifffile.imwrite(path, stored, photometric="rgb", planarconfig=1 + planar, **options)
    assert error(path, PICTURE) == 0
    assert doubts(path) == {}


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        (65535 - DEEP[..., 0], {"photometric": "miniswhite"}, GREY),
        (GREY < 100, {"photometric": "miniswhite"}, (GREY >= 100) * 255),
        (np.dstack([65535 - DEEP, 0 * DEEP[..., 0]]), {"photometric": "separated"}, PICTURE),
        (GREY, {"colormap": np.tile(np.arange(256, dtype=np.uint16)[::-1] * 257, (3, 1))}, ~GREY),
        (GREY, {"colormap": np.tile(np.arange(256, dtype=np.uint16), (3, 1))}, GREY),
        (np.int16(DEEP[..., 0] - 32768.0), {}, GREY),
        (np.uint16(GREY * (4095 / 255) + 32768), {}, GREY),
        (np.uint32(GREY) * 257, {}, GREY),
        (np.float16(GREY / 255), {"bigtiff": True}, GREY),
    ],
)
def test_what_the_values_mean(path, values, options, expected):
    tifffile.imwrite(path, values, **options)
    assert error(path, expected) <= 1


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGB", "jpeg"), ("YCbCr", "jpeg"), ("YCbCr", "tiff_lzw"), ("P", "packbits"), ("1", "group4")],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_what_libtiff_writes(path, mode, compression, orientation):
    image = Image.fromarray(PICTURE).convert(mode)
    image.save(path, compression=compression, tiffinfo={274: orientation})
    expected = np.rot90(image.convert("RGB"), -1 if orientation == 6 else 0)
    assert image_size(path) == expected.shape[1::-1]
    assert np.abs(read_image(path) - expected.astype(int)).mean() < 2


def test_lab(path):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    pale = PICTURE // 2 + 100
    ImageCms.profileToProfile(Image.fromarray(pale), *profiles, outputMode="LAB").save(path)
    assert np.abs(read_image(path) - pale.astype(int)).mean() < 1


def test_only_a_channel_tagged_as_alpha_is_transparency(path):
    half = np.full(GREY.shape, 32896, np.uint16)
    on_white = PICTURE * (128 / 255) + 127
    for extra, colours, expected in [
        ("unspecified", DEEP, PICTURE),
        ("unassalpha", DEEP, on_white),
        ("assocalpha", np.uint16(DEEP * (128 / 255)), on_white),
    ]:
        tifffile.imwrite(path, np.dstack([colours, half]), photometric="rgb", extrasamples=[extra])
        assert error(path, expected) <= 2, extra
        assert ("extra channels" in doubts(path)) == (extra == "unspecified")


def test_bands_are_read_as_colours_and_reported(path):
    tifffile.imwrite(path, np.dstack([DEEP, DEEP]), photometric="minisblack", planarconfig="contig")
    assert error(path, PICTURE) == 0
    assert doubts(path) == {"extra channels": "6 channels"}


@pytest.mark.parametrize(
    "options",
    [
        {"extratags": [(281, "H", 1, 4095)]},
        {"description": '<OME><Pixels SignificantBits="12"/></OME>'},
    ],
)
def test_a_depth_in_the_tags_keeps_a_dark_image_dark(path, options):
    tifffile.imwrite(path, np.uint16(GREY), metadata=None, **options)
    assert error(path, np.rint(GREY * (255 / 4095))) == 0


def test_a_depth_that_the_values_contradict_is_not_believed(path):
    tifffile.imwrite(path, DEEP, extratags=[(281, "H", 3, (255,) * 3)])
    assert error(path, PICTURE) == 0


@pytest.mark.parametrize("stray", [1.02, 1e30, -5, np.nan, np.inf])
def test_one_stray_float_changes_no_other_pixel(path, stray):
    values = np.float32(GREY / 255)
    values[0, 0] = stray
    tifffile.imwrite(path, values)
    assert np.array_equal(read_image(path)[1:, :, 0], GREY[1:])
    assert ("not a number" in doubts(path)) == (not np.isfinite(stray))


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_thumbnail_is_never_taken_for_the_picture(path, is_marked):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(PICTURE[::4, ::4], subfiletype=int(is_marked))
        tiff.write(PICTURE)
    assert error(path, PICTURE) == 0
    assert doubts(path) == ({} if is_marked else {"several pages": "2 pages"})


@pytest.mark.parametrize("options", [{}, {"imagej": True, "truncate": True}, {"volumetric": True}])
def test_a_stack_is_reported(path, options):
    tifffile.imwrite(path, np.stack([GREY, *[~GREY] * 4]), photometric="minisblack", **options)
    assert error(path, GREY) == 0
    assert doubts(path) == {"several pages": "5 pages"}


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (np.complex64(GREY), {}, "complex values"),
        (DEEP[..., 0], {"photometric": "cfa"}, "camera RAW"),
        (GREY, {"photometric": "depth_map"}, "DEPTH_MAP"),
    ],
)
def test_what_is_not_read_is_named(path, values, options, cause):
    tifffile.imwrite(path, values, **options)
    with pytest.raises(HarnessError, match=rf"a\.tif: .*{cause}.*Export"):
        read_image(path)


@pytest.mark.parametrize("compression", [None, "jpeg", "lzw"])
def test_a_truncated_file_is_never_half_read(path, compression):
    tifffile.imwrite(path, PICTURE, compression=compression)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(HarnessError, match=r"a\.tif"):
        read_image(path)


def test_too_many_pixels_are_refused_from_the_header(path):
    tifffile.imwrite(path, GREY)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[name].overwrite(60_000)
    with pytest.raises(HarnessError, match="170 million pixels"):
        read_image(path)


def test_a_linear_profile_is_applied_at_full_depth(path):
    profile = imagecodecs.cms_profile("gray", gamma=1.0)
    shade = GREY // 3 / 255  # dark enough to pass for 14 bits
    linear = np.where(shade > 0.04045, ((shade + 0.055) / 1.055) ** 2.4, shade / 12.92)
    tifffile.imwrite(path, np.uint16(np.rint(linear * 65535)), iccprofile=profile)
    assert error(path, GREY // 3) <= 1


@pytest.mark.parametrize(("values", "n_readings"), [(PICTURE, 1), (DEEP >> 4, 2)])
def test_a_digest_starts_with_the_contents_and_tells_scales_apart(path, values, n_readings):
    tifffile.imwrite(path, values)
    digests = {with_scales({path: fingerprint(path)}, {}, n)[path].digest for n in (None, 12, 14)}
    assert len(digests) == n_readings
    assert {each[:32] for each in digests} == {content_digest(path)}
    assert (content_digest(path) in digests) == (values.dtype == np.uint8)
