"""A dataset's images of more than 8 bits share one scale, and the user is told which."""

import warnings

import numpy as np
import pytest
import tifffile

import harness
from harness.data.contents import fingerprint
from harness.data.imaging.reading import read_image, reading_doubts
from harness.data.imaging.scales import scales_of, with_scales

RAMP = np.tile(np.linspace(0.1, 1, 64), (48, 1))


@pytest.fixture
def settle(tmp_path):
    """From images to each one's brightest level as read, the doubts' files, and the scales."""

    def settled(*images, known=None, bit_depth=None):
        paths = [tmp_path / f"{n}.tif" for n in range(len(images))]
        for path, values in zip(paths, images, strict=True):
            tifffile.imwrite(path, values)
        contents = with_scales({p: fingerprint(p) for p in paths}, known or {}, bit_depth)
        brightest = [read_image(p, levels=contents[p].levels)[-1].max() for p in paths]
        doubts = {d.kind: [paths.index(p) for p in d.files] for d in reading_doubts(contents)}
        return brightest, doubts, scales_of(contents)

    return settled


def up_to(highest):
    return np.uint16(RAMP * highest)


def test_a_dark_image_stays_darker_than_the_others(settle):
    assert settle(up_to(4000), up_to(1000)) == ([249, 62], {}, {"uint16": (0, 4095)})


@pytest.mark.parametrize(
    ("where", "value"), [(np.s_[3, 3], 65535), (np.s_[3:6, 3:6], 40000), (np.s_[3, :50], 65535)]
)
def test_hot_pixels_and_a_scale_bar_darken_nothing(settle, where, value):
    spotted = up_to(4000)
    spotted[where] = value
    assert settle(up_to(4000), spotted)[:2] == ([249, 249], {})


def test_one_file_from_another_camera_neither_darkens_the_others_nor_turns_white(settle):
    brightest, doubts, _ = settle(*[up_to(4000)] * 20, up_to(64000))
    assert set(brightest) == {249}
    assert doubts == {"scales differ": [20]}


def test_two_cameras_are_reported(settle):
    assert settle(up_to(4000), up_to(64000))[1] == {"faint": [0]}


def test_many_images_that_may_have_fewer_bits_stop_until_the_depth_is_stated(tmp_path):
    for n in range(12):
        (folder := tmp_path / "photos" / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{n}.tif", np.roll(up_to(4000 if n < 3 else 64000), 9 * n))
    options = {"specimen": "image", "protocol": "whole-image"}
    with pytest.raises(harness.HarnessError, match=r"fewer bits. Files \(3\).*--bit-depth"):
        harness.load_benchmark(tmp_path / "photos", **options)
    assert "as 16-bit" in harness.load_benchmark(folder.parent, bit_depth=16, **options).layout


def test_offset_and_signed_files_keep_their_contrast(settle):
    signed = np.int16(RAMP * 4000 - 2048)
    brightest, doubts, _ = settle(up_to(4000), up_to(4000), up_to(4000) + 32768, signed)
    assert brightest == [249] * 4
    assert doubts == {"scales differ": [2, 3]}


def test_a_flat_grey_image_among_16_bit_ones_is_not_taken_for_offset(settle):
    assert settle(up_to(64000), up_to(4000) + 32768)[0] == [249, 143]


def test_floats_share_a_scale_too(settle):
    assert settle(RAMP * 200, RAMP)[0] == [200, 1]
    assert settle(RAMP * 1.02, RAMP / 2)[:2] == ([255, 128], {})
    assert settle(1000 + RAMP * 10)[0] > [200]


def test_a_recorded_scale_holds_for_new_images(settle):
    known = settle(up_to(4000))[2]
    assert settle(up_to(1000), known=known)[:2] == ([62], {})
    assert settle(up_to(6000), known=known)[:2] == ([255], {"clipped": [0]})


def test_the_user_may_state_the_depth(settle):
    assert settle(up_to(1000), bit_depth=12)[0] == [62]
    with pytest.raises(harness.HarnessError, match="--bit-depth must be"):
        harness.load_benchmark("demo", bit_depth=3)


def test_a_check_and_a_run_say_what_was_decided_and_doubted_once(tmp_path):
    for n in range(12):
        (tmp_path / "photos" / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
        pages = np.stack([up_to(1000 + 250 * n)] * 2)
        tifffile.imwrite(tmp_path / "photos" / "ab"[n % 2] / f"{n}.tif", pages)
    options = {"specimen": "image", "protocol": "whole-image"}
    audit = harness.check_dataset(tmp_path / "photos", **options)
    assert [len(p.files) for p in audit.problems if p.kind == "several pages"] == [12]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        benchmark = harness.load_benchmark(tmp_path / "photos", **options)
    [pages] = [str(each.message) for each in caught if "pages" in str(each.message)]
    assert "(2 pages)" in pages and "Files (12): a/0.tif" in pages
    for layout in (audit.layout, benchmark.layout):
        assert "Read 12 images of uint16 as 12-bit, from 0 (black) to 4095 (white)" in layout


def test_another_scale_is_another_board(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.digests._SETTLED_NS", 0)
    for n in range(6):
        (tmp_path / "photos" / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(tmp_path / "photos" / "ab"[n % 2] / f"{n}.tif", up_to(3000 + n))
    options = {"specimen": "image", "protocol": "whole-image"}
    first, remembered, wider = (
        harness.load_benchmark(tmp_path / "photos", bit_depth=bits, **options)
        for bits in (None, 12, 14)
    )
    assert first.samples.contents == remembered.samples.contents
    assert first.board_id == remembered.board_id != wider.board_id
