"""However a tool saves a mask, it gives the whole specimen where the specimen is."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter, ImageOps

from harness.data.contents import content_digest, fingerprint
from harness.data.imaging.masks import MisfitError, read_mask, with_fits

Y, X = np.mgrid[:60, :80]
BODY = ((X - 34) / 24) ** 2 + ((Y - 24) / 12) ** 2 < 1
RIM = (((X - 34) / 26) ** 2 + ((Y - 24) / 14) ** 2 < 1) & ~BODY
PARTS = np.uint8(BODY) + (BODY & (X > 46))
VOID = np.uint8(BODY + RIM * 255)
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, *[0] * 756, 224, 224, 192]
BLACK_AND_WHITE = Image.fromarray(np.uint8(BODY) * 255)


def coloured(labels, *colours):
    return Image.fromarray(np.uint8(colours)[np.uint8(labels)])


def with_palette(labels, palette, **info):
    image = Image.fromarray(np.uint8(labels))
    image.putpalette(palette)
    image.info |= info
    return image


MASKS = {
    "0 and 1": (coloured(BODY, 0, 1), False),
    "1 and 2": (coloured(BODY, 1, 2), False),
    "two greys": (coloured(BODY, 200, 255), False),
    "parts": (coloured(PARTS, 0, 1, 2), True),
    "parts in 16 bits": (Image.fromarray(np.uint16(PARTS) * 1000), True),
    "grey parts": (coloured(PARTS, 0, 85, 255), True),
    "a trimap without 0": (coloured(PARTS, 2, 1, 3), True),
    "a rim": (Image.fromarray(VOID), True),
    "a palette": (with_palette(PARTS, VOC), True),
    "a palette with a rim": (with_palette(VOID, VOC), True),
    "that palette as RGB": (with_palette(VOID, VOC).convert("RGB"), True),
    "a palette that starts with white": (with_palette(~BODY, [255] * 3 + [0] * 3), False),
    "a palette of blacks": (with_palette(BODY, [0] * 6), False),
    "red and blue": (coloured(PARTS, (0, 0, 0), (0, 0, 128), (255, 0, 0)), True),
    "red on white": (coloured(BODY, (255, 255, 255), (255, 0, 0)), False),
    "alpha alone": (coloured(BODY, (255, 255, 255, 0), (255, 255, 255, 255)), False),
    "black paint on a clear layer": (coloured(BODY, (255, 0), (0, 128)), False),
    "a clear palette entry": (with_palette(BODY, [255] * 3 + [0] * 3, transparency=0), False),
    "a half-clear palette": (with_palette(BODY, VOC, transparency=b"\0\x80"), False),
    "a cut-out": (Image.fromarray(np.uint8(np.dstack([X, Y, X, BODY * 255]))), False),
    "clear margins": (Image.fromarray(np.uint8(np.dstack([BODY, X > 3]) * 255)), False),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MASKS)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_the_whole_specimen_is_found(tmp_path, name, suffix):
    image, has_labels = MASKS[name]
    path = tmp_path / f"mask{suffix}"
    (image.convert("RGBA") if suffix == ".tif" and "transparency" in image.info else image).save(
        path
    )
    assert np.array_equal(read_mask(path, BODY.shape), BODY)
    doubts = dict(fingerprint(path, "mask").doubts)
    assert list(doubts) == (["mask labels"] if has_labels else [])


def test_soft_edges_and_noise_are_no_labels(tmp_path):
    BLACK_AND_WHITE.save(tmp_path / "lossy.jpg", quality=60)
    Image.open(tmp_path / "lossy.jpg").save(tmp_path / "once-lossy.png")
    BLACK_AND_WHITE.filter(ImageFilter.GaussianBlur(1)).save(tmp_path / "blurred.png")
    BLACK_AND_WHITE.filter(ImageFilter.BoxBlur(1)).save(tmp_path / "few-shades.png")
    Image.fromarray(np.uint8(np.where(BODY, 255, (X + Y) % 2))).save(tmp_path / "noisy.png")
    tifffile.imwrite(tmp_path / "chances.tif", BODY * 0.8 + X / 1000)
    for path in tmp_path.glob("*.*"):
        assert (read_mask(path, BODY.shape) != BODY).sum() < 12, path.name
        assert fingerprint(path, "mask").doubts == (), path.name


def test_a_dim_part_in_a_lossy_mask_and_inverted_and_blank_masks_are_reported(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "c.png")
    assert fingerprint(tmp_path / "c.png", "mask").doubts == (("blank mask", ""),)
    coloured(PARTS, 0, 100, 255).save(tmp_path / "a.jpg", quality=100)
    ImageOps.invert(BLACK_AND_WHITE).save(tmp_path / "b.png")
    assert fingerprint(tmp_path / "a.jpg", "mask").doubts == (("shaded mask", ""),)
    assert fingerprint(tmp_path / "b.png", "mask").doubts == (("inverted mask", ""),)


@pytest.fixture
def pair(tmp_path):
    """Saves a photograph with an EXIF tag and a mask, and gives them with the mask's print."""

    def saved(orientation, mask):
        photo, path, exif = tmp_path / "a.jpg", tmp_path / "a.seg.png", Image.Exif()
        exif[274] = orientation
        BLACK_AND_WHITE.save(photo, exif=exif)
        mask.save(path)
        contents = {photo: fingerprint(photo), path: fingerprint(path, "mask")}
        return photo, path, with_fits(contents, [(photo, path)])[path]

    return saved


@pytest.mark.parametrize(("orientation", "quarters"), [(6, -1), (8, 1)])
@pytest.mark.parametrize("is_upright", [False, True])
def test_a_mask_is_turned_with_its_photograph(pair, orientation, quarters, is_upright):
    upright = np.rot90(BODY, quarters)
    photo, path, found = pair(orientation, Image.fromarray(upright if is_upright else BODY))
    assert np.array_equal(read_mask(path, upright.shape, photograph=photo), upright)
    assert (found.doubts, found.digest) == ((), content_digest(path))


def test_a_turn_that_the_shapes_cannot_settle_is_reported(pair):
    assert pair(3, BLACK_AND_WHITE)[2].doubts == (("mask either way", ""),)


@pytest.mark.parametrize("size", [(27, 20), (333, 250), (800, 601)])
def test_a_mask_may_be_at_any_scale(pair, size):
    photo, path, found = pair(1, BLACK_AND_WHITE.resize(size, Image.Resampling.NEAREST))
    assert (read_mask(path, BODY.shape, photograph=photo) == BODY).mean() > 0.97
    assert found.doubts == ()


@pytest.mark.parametrize("size", [(60, 80), (64, 64), (90, 60)])
def test_a_mask_of_another_shape_is_never_stretched(pair, size):
    photo, path, found = pair(1, BLACK_AND_WHITE.resize(size))
    assert found.doubts == (("mask does not fit", f"{size[0]}x{size[1]} for 80x60"),)
    with pytest.raises(MisfitError, match="does not fit 80x60"):
        read_mask(path, BODY.shape, photograph=photo)
