"""Detector stages, which find regions, and descriptor stages, which give the values of a patch."""

from typing import Annotated, TypeAlias

import numpy as np

from harness import Stage, hookimpl, stage, vision
from harness.arrays import Bools, Bytes
from harness_methods._parameters import Positive

Patches: TypeAlias = "vision.Patches"


@stage("detector")
def hessian_affine(
    grey: Bytes,
    mask: Bools | None,
    *,
    threshold: Annotated[Positive, "The weakest blob. Lower finds more."] = 16 / 3,
) -> "vision.Regions":
    """Blobs with their affine shapes (Mikolajczyk & Schmid 2004)."""
    return vision.hessian_affine(grey, mask=mask, threshold=threshold)


@stage("detector")
def salient(
    grey: Bytes,
    mask: Bools | None,
    *,
    threshold: Annotated[Positive, "The least saliency. Lower finds more."] = 0.9,
) -> "vision.Regions":
    """Circles whose grey levels have the most entropy over scale (Kadir & Brady 2001)."""
    return vision.salient_regions(grey, mask=mask, min_saliency=threshold)


@stage("detector")
def pcbr(
    grey: Bytes,
    mask: Bools | None,
    *,
    threshold: Annotated[Positive, "The weakest line. Lower finds more."] = 2.0,
) -> "vision.Regions":
    """Stable regions that ridges of principal curvature enclose (Deng et al. 2007)."""
    return vision.pcbr(grey, mask=mask, threshold=threshold)


@stage("descriptor", uses=["descriptors"])
def sift(pixels: Bytes, patches: Patches) -> Bytes:
    """Grey SIFT: upright on the grid, and turned on the regions of an image that has no pose."""
    return patches.sift()


@stage("descriptor", uses=["descriptors", "orientation"])
def oriented_sift(pixels: Bytes, patches: Patches) -> Bytes:
    """Grey SIFT, with every patch turned to its dominant gradient (Lowe 2004)."""
    return patches.sift(oriented=True)


@stage("descriptor", uses=["descriptors", "orientation"])
def root_sift(pixels: Bytes, patches: Patches) -> Bytes:
    """The square root of SIFT, which damps its largest bins (Arandjelović & Zisserman 2012)."""
    return vision.root_sift(patches.sift())


@stage("descriptor", uses=["descriptors", "orientation"])
def oriented_root_sift(pixels: Bytes, patches: Patches) -> Bytes:
    """The square root of oriented SIFT."""
    return vision.root_sift(patches.sift(oriented=True))


@stage("descriptor", uses=["descriptors", "orientation"])
def colour(pixels: Bytes, patches: Patches) -> Bytes:
    """Opponent SIFT: root SIFT of grey, of red against green, and of yellow against blue."""
    return _joined_roots(patches.sift_with(vision.opponent_planes(pixels)))


@stage("descriptor", uses=["descriptors", "orientation"])
def oriented_colour(pixels: Bytes, patches: Patches) -> Bytes:
    """Opponent SIFT, with every patch turned to its dominant gradient in grey."""
    return _joined_roots(patches.sift_with(vision.opponent_planes(pixels), oriented=True))


def _joined_roots(parts: list[Bytes]) -> Bytes:
    """Of unit length together, as the coders' defaults expect."""
    joined = np.hstack([vision.root_sift(part) for part in parts])
    return np.asarray(np.rint(joined / np.float32(np.sqrt(len(parts)))), np.uint8)


@hookimpl
def provide_stages() -> list[Stage]:
    detectors = [hessian_affine, salient, pcbr]
    return [*detectors, sift, oriented_sift, root_sift, oriented_root_sift, colour, oriented_colour]
