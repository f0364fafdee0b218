import cv2
import numpy as np
import pytest

from harness import vision

SIDE = 201
MIDDLE = SIDE // 2


@pytest.fixture(scope="module")
def texture():
    noise = np.random.default_rng(0).normal(size=(SIDE, SIDE, 3))
    smooth = cv2.GaussianBlur(noise, (0, 0), 3)
    return np.clip(128 + smooth * 45 / smooth.std(), 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def centres():
    return (MIDDLE + np.random.default_rng(1).uniform(-45, 45, (300, 2))).astype(np.float32)


def turned(image, centres, degrees):
    warp = cv2.getRotationMatrix2D((MIDDLE, MIDDLE), degrees, 1)
    moved = (centres @ warp[:, :2].T + warp[:, 2]).astype(np.float32)
    return cv2.warpAffine(image, warp, (SIDE, SIDE), flags=cv2.INTER_CUBIC), moved


def cosines(one, other):
    return (vision.unit_length(one.astype(float)) * vision.unit_length(other.astype(float))).sum(1)


@pytest.mark.parametrize("degrees", [7, 30, 90, 137, 250])
@pytest.mark.parametrize("patch", [16, 30, 48])
def test_turning_an_image_leaves_its_descriptors_nearly_unchanged(texture, centres, patch, degrees):
    before, turns = vision.oriented_sift(texture[..., 0], centres, patch)
    image, moved = turned(texture[..., 0], centres, degrees)
    after, new_turns = vision.oriented_sift(image, moved, patch)
    alike = cosines(before, after)
    assert np.median(alike) > 0.98
    assert np.mean(alike > 0.95) > 0.9  # a patch with two equal peaks may take the other
    assert np.median(cosines(before, np.roll(after, 1, axis=0))) < 0.85
    apart = (np.degrees(turns - new_turns) - degrees + 180) % 360 - 180
    assert np.median(np.abs(apart)) < 2


def test_with_no_turn_it_is_dense_sift(texture):
    upright, centres = vision.dense_sift(texture[..., 0], patches=[32], step=9)
    values, _ = vision.oriented_sift(texture[..., 0], centres, 32, turns=np.zeros(len(centres)))
    assert np.median(cosines(values, upright)) > 0.99


def test_it_agrees_with_the_sift_of_regions(texture, centres):
    circles = vision.Regions(centres, np.tile(np.eye(2, dtype="f4") * 16, (len(centres), 1, 1)))
    values, _ = vision.oriented_sift(texture[..., 0], centres, 32)
    assert np.median(cosines(values, vision.region_sift(texture[..., 0].copy(), circles))) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 40), (41, 17)])
@pytest.mark.parametrize("patch", [4, 5, 64])
def test_a_flat_image_gives_zeros_up_to_its_corners(shape, patch):
    corners = np.array([[-0.5, -0.5], [shape[1] - 0.5, shape[0] - 0.5]], np.float32)
    values, turns = vision.oriented_sift(np.full(shape, 77, np.uint8), corners, patch)
    assert values.shape == (2, 128) and values.max() <= 1 and np.isfinite(turns).all()


@pytest.mark.parametrize("centre", [(-3, 5), (5, 20), (np.nan, 1)])
def test_a_centre_outside_the_image_is_refused(centre):
    with pytest.raises(ValueError, match="inside the image"):
        vision.oriented_sift(np.zeros((20, 30)), np.array([centre]), 16)


def test_root_sift_measures_hellinger_distances(texture):
    values = vision.dense_sift(texture[..., 0], step=16)[0]
    expected = np.sqrt(values / values.sum(axis=1, keepdims=True))
    assert np.abs(vision.root_sift(values) / vision.UNIT - expected).max() < 0.003
    assert not vision.root_sift(np.zeros((1, 128), np.uint8)).any()


@pytest.mark.parametrize("on_grid", [True, False])
def test_every_plane_of_a_patch_is_turned_as_its_grey_is(texture, on_grid):
    def planes(image):
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        patches = vision.grid(grey, patches=[32], step=22)  # which a quarter turn maps onto itself
        if not on_grid:
            patches = vision.Patches(patches.centres, patches.shapes, grey, upright=True)
        parts = patches.sift_with(vision.opponent_planes(image), oriented=True)
        return np.reshape(parts, (3, 9, 9, 128))

    before, after = planes(texture), np.rot90(planes(np.rot90(texture).copy()), -1, axes=(1, 2))
    for one, other in zip(before, after, strict=True):
        assert np.median(cosines(one.reshape(-1, 128), other.reshape(-1, 128))) > 0.98
