from functools import partial

import cv2
import numpy as np
import pytest

from harness import vision
from harness.data.imaging.reading import read_image
from harness.vision.hessian_affine import hessian_affine
from harness.vision.patches import region_sift
from harness.vision.pcbr import pcbr
from harness.vision.regions import Regions, correspondences, overlaps, warped
from harness.vision.salient_regions import salient_regions
from harness.vision.specimens import cut_out

CENTRE = (101.3, 88.6)
each_detector = pytest.mark.parametrize("detector", [hessian_affine, salient_regions, pcbr])


def ellipse(major, minor, degrees=0.0, centre=CENTRE):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    shape = np.array([[cos, -sin], [sin, cos]]) * (major, minor)
    return Regions(np.array([centre], np.float32), np.array([shape], np.float32))


def distances(region):
    """Each pixel's distance from the region's centre, which is 1 on its outline."""
    offsets = np.dstack(np.meshgrid(np.arange(220), np.arange(180))) - region.centres[0]
    return np.linalg.norm(offsets @ np.linalg.inv(region.shapes[0]).T, axis=2)


def blob(region, contrast=100):
    return np.rint(128 + contrast * np.exp(-0.5 * distances(region) ** 2)).astype(np.uint8)


def nearest(regions):
    return regions[int(np.linalg.norm(regions.centres - CENTRE, axis=1).argmin())]


def axes(region):
    """The two half axes, and the longer one's angle in 0..180."""
    directions, lengths, _ = np.linalg.svd(region.shapes[0])
    return *lengths, np.degrees(np.arctan2(directions[1, 0], directions[0, 0])) % 180


def cosines(first, second):
    return (first.astype(float) * second).sum(axis=1) / 512**2


def repeatability(first, second):
    """Correspondences as a share of the smaller set."""
    return len(correspondences(first, second)) / min(len(first), len(second))


@pytest.fixture(scope="module")
def texture():
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(161, 201)), (0, 0), 3)
    return np.clip(128 + 45 * noise / noise.std(), 0, 255).astype(np.uint8)


def test_overlaps_match_counted_pixels():
    random = np.random.default_rng(0)
    for _ in range(20):
        first, second = (
            ellipse(*random.uniform(15, 50, 2), random.uniform(0, 180), random.uniform(60, 120, 2))
            for _ in range(2)
        )
        one, other = distances(first) < 1, distances(second) < 1
        expected = (one & other).sum() / (one | other).sum()
        assert overlaps(first, second)[0] == pytest.approx(expected, abs=0.01)


def test_correspondences_are_one_to_one_and_take_the_best():
    first = Regions.joined([ellipse(10, 10), ellipse(10, 10, centre=(20, 20))])
    second = Regions.joined([ellipse(11, 11), ellipse(10, 10), ellipse(14, 14, centre=(20, 20))])
    assert correspondences(first, second).tolist() == [[0, 1]]
    assert correspondences(first, second[:0]).shape == (0, 2)


@pytest.mark.parametrize("contrast", [100, -100])
@pytest.mark.parametrize("sigma", [2.5, 4, 7, 13])
def test_hessian_affine_finds_a_blobs_centre_and_scale(sigma, contrast):
    found = nearest(hessian_affine(blob(ellipse(sigma, sigma), contrast)))
    assert found.centres[0] == pytest.approx(CENTRE, abs=0.05 * sigma)
    assert axes(found)[:2] == pytest.approx([3 * np.sqrt(3) * sigma] * 2, rel=0.06)


@pytest.mark.parametrize("degrees", [10, 45, 90, 150])
def test_hessian_affine_finds_a_blobs_shape(degrees):
    major, minor, angle = axes(nearest(hessian_affine(blob(ellipse(10, 5, degrees)))))
    assert angle == pytest.approx(degrees, abs=2)
    # The shape is that of the blob as blurred by the level below its scale.
    blur = 50 / 2 ** (2 / 3)
    assert major / minor == pytest.approx(np.sqrt((100 + blur) / (25 + blur)), rel=0.08)


def test_hessian_affines_threshold_is_a_quarter_of_the_contrast():
    faint = blob(ellipse(5, 5), 40)
    assert len(hessian_affine(faint, threshold=9)) == 1
    assert len(hessian_affine(faint, threshold=11)) == 0


@pytest.mark.parametrize("radius", [5, 10, 20])
def test_a_disc_is_salient_where_it_fills_half_the_circle(radius):
    disc = np.where(distances(ellipse(radius, radius)) < 1, 34, 204).astype(np.uint8)
    found = salient_regions(disc, magnification=1)[0]
    assert found.centres[0] == pytest.approx(CENTRE, abs=0.5 * radius)
    assert found.radii[0] == pytest.approx(np.sqrt(2) * radius, abs=1.2)


@pytest.mark.parametrize("max_centres", [10**6, 10**4, 5000])
def test_salient_regions_are_peaks_of_entropy_counted_directly(texture, max_centres):
    bins = texture // 17
    regions = salient_regions(bins * np.uint8(17), magnification=1, max_centres=max_centres)
    y, x = np.mgrid[-33 : len(bins) + 33, -33 : bins.shape[1] + 33]
    saliencies = []
    for (cx, cy), s in zip(regions.centres[:15], np.rint(regions.radii), strict=False):
        discs = [np.hypot(x - cx, y - cy) < r + 0.5 for r in (s - 1, s, s + 1)]
        p = np.array([np.bincount(np.pad(bins, 33, "edge")[d], None, 16) / d.sum() for d in discs])
        entropy = -(p * np.log2(p + 1e-300)).sum(axis=1)
        assert entropy.argmax() == 1
        saliencies.append(entropy[1] * s**2 / (2 * s - 1) * np.abs(p[1] - p[0]).sum())
    assert len(saliencies) == 15
    assert saliencies == sorted(saliencies, reverse=True)


@pytest.mark.parametrize("line", [40, 220])
@pytest.mark.parametrize("size", [(20, 20, 0), (40, 20, 30), (60, 25, 120)])
def test_pcbr_fits_the_ellipse_that_a_line_encloses(size, line):
    drawn = ellipse(*size)
    picture = np.full((180, 220), 130, np.uint8)
    outline = cv2.findContours((distances(drawn) < 1).view(np.uint8), cv2.RETR_LIST, 1)[0]
    cv2.drawContours(picture, outline, -1, line, 2)
    found = pcbr(picture, magnification=1)
    shared = overlaps(found, drawn[[0] * len(found)])
    assert shared.max() > 0.93
    assert found.centres[shared.argmax()] == pytest.approx(CENTRE, abs=0.5)


def test_pcbr_follows_a_faint_stretch_of_a_strong_line_but_no_faint_line():
    ring = np.exp(-0.5 * ((distances(ellipse(40, 40)) - 1) * 20) ** 2)
    fading = np.interp(np.arange(220), (70, 130), (100, 16))
    find = partial(pcbr, threshold=12, light_lines=False, magnification=1)
    assert find(np.rint(150 - fading * ring).astype(np.uint8)).radii[0] == pytest.approx(40, abs=2)
    assert len(find(np.rint(150 - 16 * ring).astype(np.uint8))) == 0


@each_detector
@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (2, 300), (13, 13), (100, 120)])
def test_a_blank_image_has_no_regions(detector, shape):
    blank = np.full(shape, 90, np.uint8)
    regions = detector(blank)
    assert (regions.centres.shape, regions.shapes.shape) == ((0, 2), (0, 2, 2))
    assert region_sift(blank, regions).shape == (0, 128)


@each_detector
@pytest.mark.parametrize("shape", [(1, 1), (1, 200), (3, 2), (4, 4)])
def test_a_tiny_image_has_no_regions(detector, shape):
    assert len(detector(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))) == 0


@each_detector
def test_a_mask_keeps_the_regions_centred_on_it(detector, texture):
    mask = np.zeros(texture.shape, np.bool_)
    assert len(detector(texture, mask=mask)) == 0
    mask[30:120, 50:170] = True
    masked, expected = detector(texture, mask=mask), detector(texture).on(mask)
    assert masked.centres.dtype == masked.shapes.dtype == np.float32
    assert masked.centred_on(mask).all()
    assert len(correspondences(masked, expected)) >= 0.9 * len(expected) > 20


@each_detector
def test_an_image_of_the_wrong_kind_is_refused(detector, texture):
    for image in (np.dstack([texture] * 3), texture / 255):
        with pytest.raises(ValueError, match="2-D uint8"):
            detector(image)
    with pytest.raises(ValueError, match="mask"):
        detector(texture, mask=np.ones((3, 3), np.bool_))


def test_region_sift_is_laid_out_as_dense_sift_is(texture):
    dense, centres = vision.dense_sift(texture, patches=[40], step=20)
    circles = Regions(centres, np.tile(20 * np.eye(2, dtype=np.float32), (len(centres), 1, 1)))
    values = region_sift(texture, circles, upright=True)
    assert values.dtype == np.uint8
    assert np.linalg.norm(values, axis=1) == pytest.approx(512, abs=3)
    assert np.median(cosines(values, dense)) > 0.9
    assert np.median(cosines(values, np.roll(dense, 5, axis=0))) < 0.7


@pytest.mark.parametrize(
    "warp", [{"degrees": 180}, {"degrees": 37}, {"degrees": 100, "scale": 2.5, "squeeze": 0.6}]
)
def test_region_sift_is_unchanged_by_an_affine_warp(texture, warp):
    places = [(x, y) for x in range(40, 170, 20) for y in range(40, 130, 20)]
    regions = Regions.joined(ellipse(28, 18, sum(place), place) for place in places)
    image, affine = warped(texture, **warp)
    for upright, low, high in ((False, 0.99, 1.01), (True, 0, 0.75)):
        before = region_sift(texture, regions, upright=upright)
        after = region_sift(image, regions.mapped(affine), upright=upright)
        assert low < np.quantile(cosines(before, after), 0.2) < high


@pytest.mark.parametrize("size", [(150, 150), (150, 30)])
def test_region_sift_does_not_alias_fine_stripes(texture, size):
    smooth = cv2.resize(texture // 4 + 96, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    striped = (smooth + 60 * np.sin(np.arange(smooth.shape[1]) * 2 * np.pi / 3.5)).astype(np.uint8)
    region = ellipse(*size, centre=(400, 320))
    assert cosines(*(region_sift(each, region, upright=True) for each in (smooth, striped))) > 0.98


def test_region_sift_of_nothing_is_zero_and_a_flat_ellipse_is_refused(texture):
    assert not region_sift(np.full((50, 50), 201, np.uint8), ellipse(500, 90, 20)).any()
    assert not region_sift(texture[:1, :1], ellipse(5, 5)).any()
    with pytest.raises(ValueError, match="area"):
        region_sift(texture, ellipse(5, 0))


@pytest.mark.parametrize(
    ("detector", "least"), [(hessian_affine, 0.8), (salient_regions, 0.65), (pcbr, 0.5)]
)
def test_regions_on_a_stonefly_recur_when_it_is_turned_or_scaled(real_data, detector, least):
    path = min(real_data("stonefly9-sample").rglob("*-specimen-*.jpg"))
    pixels = read_image(path, frame=640)
    cut = cut_out(pixels, vision.segment(pixels), turn=False, margin=32)
    grey = cv2.cvtColor(cut.pixels, cv2.COLOR_RGB2GRAY)
    regions = detector(grey, mask=cut.mask)
    assert 50 < len(regions) < 2000
    for warp in ({"degrees": 40}, {"scale": 0.7}):
        image, affine = warped(grey, **warp)
        others = detector(image).mapped(cv2.invertAffineTransform(affine)).on(cut.mask)
        assert repeatability(regions, others) > least
