import numpy as np

from harness import Stage, hookimpl, stage, vision
from harness.arrays import Bools, Bytes, Floats


@stage("coder")
def triangle(found: "vision.Descriptors", words: "vision.Codebook", *, power: float = 1) -> Floats:
    """How much nearer than the average word each word is (Coates, Lee & Ng 2011)."""
    distances = np.sqrt(words.squared_distances(found))
    return np.array(np.maximum(distances.mean(axis=1, keepdims=True) - distances, 0) ** power)


@stage("classifier")
def extra_trees(*, trees: int = 200) -> object:
    """Extremely randomised trees, from scikit-learn."""
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(trees)


@stage("detector")
def scattered(grey: Bytes, mask: Bools | None, *, radius: float = 8) -> "vision.Regions":
    """Circles at 200 random places on the specimen."""
    places = np.argwhere(np.ones(grey.shape) if mask is None else mask)[:, ::-1]
    centres = np.random.default_rng(0).permutation(places)[:200].astype(np.float32)
    return vision.Regions(centres, np.tile(np.eye(2) * radius, (len(centres), 1, 1)))


@stage("finder")
def dark_spots(pixels: Bytes, *, below: int = 128, area: int = 300) -> list["vision.Animal"]:
    """Each dark piece that is large enough, and that does not reach the photograph's edge."""
    from scipy import ndimage

    pieces, _ = ndimage.label(pixels.mean(axis=2) < below)
    boxes = enumerate(ndimage.find_objects(pieces), 1)
    found = [vision.Animal(pieces[box] == n, box[1].start, box[0].start) for n, box in boxes]
    return [each for each in found if each.mask.sum() >= area and each.x and each.y]


@hookimpl
def provide_stages() -> list[Stage]:
    return [triangle, extra_trees, scattered, dark_spots]
