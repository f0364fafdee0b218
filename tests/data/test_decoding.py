import numpy as np
import pytest
from PIL import Image

from harness import HarnessError
from harness.data.decoding import image_size, read_image, read_mask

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
