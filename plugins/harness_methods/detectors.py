"""Detector stages: the regions that are described, beside the grid or in its place."""

from typing import Annotated

from harness import Stage, hookimpl, stage, vision
from harness.arrays import Bools, Bytes
from harness_methods._parameters import Positive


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


@hookimpl
def provide_stages() -> list[Stage]:
    return [hessian_affine, salient, pcbr]
