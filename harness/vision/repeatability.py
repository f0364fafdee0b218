"""How many regions a detector finds again in a warped image (Mikolajczyk et al. 2005)."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from harness.arrays import Bytes, Floats, Ints
from harness.vision.regions import Regions, overlaps

_RADIUS = 30.0
_MIN_OVERLAP = 0.6


def warped(
    grey: Bytes, *, degrees: float = 0.0, scale: float = 1.0, squeeze: float = 1.0
) -> tuple[Bytes, Floats]:
    """The whole image turned, scaled and then squeezed in height, and the (2, 3) matrix of that."""
    affine = np.asarray(cv2.getRotationMatrix2D((0, 0), degrees, scale) * [[1], [squeeze]])
    height, width = grey.shape
    corners = affine[:, :2] @ [[0, width - 1, 0, width - 1], [0, 0, height - 1, height - 1]]
    affine[:, 2] = -corners.min(axis=1)
    size = (np.ceil(np.ptp(corners, axis=1)).astype(int) + 1).tolist()
    image = cv2.warpAffine(
        grey, affine, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(image, np.uint8), affine


def correspondences(first: Regions, second: Regions) -> Ints:
    """(n, 2): one-to-one pairs with an overlap error under 40%, for regions in the same frame.

    Each pair is first magnified so that the first has a radius of 30 pixels. Otherwise a detector
    could score higher just by giving larger regions.
    """
    if not len(first) or not len(second):
        return np.empty((0, 2), np.int64)
    near = KDTree(first.centres).sparse_distance_matrix(
        KDTree(second.centres), _RADIUS, output_type="ndarray"
    )
    pairs = np.column_stack([near["i"], near["j"]])
    areas = (first.radii[pairs[:, 0]] / second.radii[pairs[:, 1]]) ** 2
    pairs = pairs[np.minimum(areas, 1 / areas) > _MIN_OVERLAP]
    ones, others = first[pairs[:, 0]], second[pairs[:, 1]]
    factors = _RADIUS / ones.radii
    shared = overlaps(ones.magnified(factors), others.magnified(factors))
    best_first = np.argsort(-shared, kind="stable")[: np.count_nonzero(shared > _MIN_OVERLAP)]
    partners: dict[int, int] = {}
    taken = set()
    for one, other in pairs[best_first].tolist():
        if one not in partners and other not in taken:
            partners[one] = other
            taken.add(other)
    return np.array(list(partners.items()), np.int64).reshape(-1, 2)


def repeatability(first: Regions, second: Regions) -> float:
    """Correspondences as a share of the smaller set."""
    return len(correspondences(first, second)) / max(1, min(len(first), len(second)))
