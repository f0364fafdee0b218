"""The vectors by which a model tells whether an image is like those that it was trained on."""

from collections.abc import Iterator

import numpy as np

from harness.arrays import Floats
from harness.digests import routine_versions
from harness.features.appearance import appearance
from harness.methods.images import Images
from harness.methods.recipe import Recipe
from harness.vision.specimens import Prepared


def fixed_vectors(recipe: Recipe, images: Images) -> list[Floats]:
    """The images' appearance, and then the `fixed_features` of the method and its members."""

    def own_appearance(i: int) -> Floats:
        return appearance(Prepared(images.pixels(i), images.mask(i)))

    looks = images.each("appearance", routine_versions("appearance"), own_appearance, shared=True)
    return [looks, *_fixed_features(recipe, images)]


def _fixed_features(recipe: Recipe, images: Images) -> Iterator[Floats]:
    view = recipe.view(images)
    if (features := recipe.method.fixed_features(view)) is not None:
        yield np.asarray(features, np.float32)
    for member in recipe.members:
        yield from _fixed_features(member, view)
