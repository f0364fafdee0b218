import numpy as np
import pytest
from PIL import Image

from harness import HarnessError
from harness.data.imaging.masks import read_mask
from harness.data.imaging.reading import image_size, read_image

RAMP = np.tile(np.arange(0, 256, 5, dtype=np.uint8), (20, 1))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(RAMP)),
        ("palette.png", Image.fromarray(RAMP).convert("P")),
        ("alpha.png", Image.fromarray(RAMP).convert("RGBA")),
        ("cmyk.tif", Image.fromarray(RAMP).convert("CMYK")),
        ("16-bit.png", Image.fromarray(RAMP.astype(np.uint16) * 257)),
        ("12-bit.tif", Image.fromarray(RAMP.astype(np.uint16) * 16)),
    ],
)
def test_pixel_formats_give_the_same_picture(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.abs(read_image(tmp_path / name).astype(int) - RAMP[..., None]).max() <= 1


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tif"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RAMP)).save(tmp_path / name, exif=exif)
    assert image_size(tmp_path / name) == (52, 20)
    assert np.abs(read_image(tmp_path / name).astype(int) - RAMP[..., None]).max() <= 4


def test_shrinking_is_antialiased_and_only_a_frame_enlarges(tmp_path):
    Image.fromarray(np.tile(np.uint8([0, 255]), (60, 45))).save(tmp_path / "stripes.png")
    small = read_image(tmp_path / "stripes.png", max_side=30)
    assert small.shape == (20, 30, 3)
    assert np.ptp(small[:, 3:-3]) < 10
    assert read_image(tmp_path / "stripes.png", max_side=400).shape == (60, 90, 3)
    assert read_image(tmp_path / "stripes.png", frame=180).shape == (120, 180, 3)


@pytest.mark.parametrize("bright", [True, np.uint8(1), np.uint8(255)])
def test_a_mask_of_another_size_is_scaled(tmp_path, bright):
    Image.fromarray((RAMP > 127) * bright).save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png", (10, 26)), RAMP[::2, ::2] > 127)


@pytest.mark.parametrize(("keep", "cause"), [(0, "empty"), (1, "not JPEG"), (2000, "truncated")])
def test_a_broken_file_is_never_half_read(larvae, tmp_path, keep, cause):
    (tmp_path / "bad.jpg").write_bytes(next(larvae.rglob("*.jpg")).read_bytes()[:keep])
    with pytest.raises(HarnessError, match=rf"bad\.jpg: .*{cause}"):
        read_image(tmp_path / "bad.jpg")


NOISE = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
REGION, CUT = (12, 8, 48, 32), np.s_[8:40, 12:60]


def saved_turned(path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(NOISE, {1: 0, 3: 2, 6: 1, 8: -1}[orientation])).save(path, exif=exif)
    return path


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_region_is_read_as_if_it_were_the_whole_file(tmp_path, name, orientation):
    path = saved_turned(tmp_path / name, orientation)
    Image.fromarray(read_image(path)[CUT]).save(tmp_path / "cut.png")
    for options in [{}, {"max_side": 12}, {"max_side": 60}, {"frame": 96}]:
        expected = read_image(tmp_path / "cut.png", **options)
        assert np.array_equal(read_image(path, region=REGION, **options), expected), options


@pytest.mark.parametrize("scale", [0.25, 1, 3])
@pytest.mark.parametrize("quarters", [0, 1], ids=["upright", "as stored"])
def test_a_mask_at_any_scale_is_cut_with_its_photograph(tmp_path, scale, quarters):
    photo, path = saved_turned(tmp_path / "a.jpg", 6), tmp_path / "mask.png"
    specimen = np.zeros((60, 80), bool)
    specimen[16:52, :32] = True
    mask = Image.fromarray(specimen).resize((int(80 * scale), int(60 * scale)))
    Image.fromarray(np.rot90(mask, quarters)).save(path)
    for region, expected in [(REGION, specimen[CUT]), ((13, 9, 67, 51), specimen[9:, 13:])]:
        found = read_mask(path, expected.shape, photograph=photo, region=region)
        assert (found != expected).sum() <= (8 if scale < 1 else 0)  # its corners are rounded


@pytest.mark.parametrize("region", [(-1, 0, 9, 9), (72, 0, 9, 9), (0, 52, 9, 9), (5, 5, 0, 9)])
def test_a_region_beyond_the_photograph_is_refused(tmp_path, region):
    path = saved_turned(tmp_path / "a.jpg", 6)
    with pytest.raises(HarnessError, match=r"a\.jpg: the region .* not within its 80x60"):
        read_image(path, region=region)
    with pytest.raises(HarnessError, match="not within its 80x60"):
        read_mask(path, (9, 9), photograph=path, region=region)
