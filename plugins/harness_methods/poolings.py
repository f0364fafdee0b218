"""Pooling stages: from an image's codes and their places to one vector (Lin 2013, section 2.6)."""

from collections.abc import Callable
from typing import Annotated, TypeAlias

import numpy as np

from harness import Stage, TrainingImages, hookimpl, stage, vision
from harness.arrays import Floats
from harness_methods._parameters import DENSE, NEGATIVE, RESIDUALS, Count, Pyramid
from harness_methods.dictionaries import training_sample

Codes: TypeAlias = "vision.Codes"
Coder: TypeAlias = "Callable[[vision.Descriptors], vision.Codes]"
_CLUSTERED_CODES = 20_000


@stage("pooling", uses=["coding"])
def average(codes: Codes, xy: Floats, *, pyramid: Pyramid = (1, 2, 4)) -> Floats:
    """The mean code in each cell."""
    return vision.average_pool(codes.columns, codes.values, xy, width=codes.width, pyramid=pyramid)


@stage("pooling", uses=["coding"])
def pyramid_match(codes: Codes, xy: Floats, *, pyramid: Pyramid = (1, 2, 4)) -> Floats:
    """Cell sums over the image's total, with finer grids weighing more (Lazebnik et al. 2006)."""
    columns, values = codes.columns, codes.values
    return vision.pyramid_match_pool(columns, values, xy, width=codes.width, pyramid=pyramid)


@stage("pooling", "max", refuses=[RESIDUALS], removes=[NEGATIVE], uses=["coding"])
def maximum(codes: Codes, xy: Floats, *, pyramid: Pyramid = (1, 2, 4)) -> Floats:
    """Each word's largest value in each cell, and at least 0; scaled to length 1."""
    pooled = vision.max_pool(codes.columns, codes.values, xy, width=codes.width, pyramid=pyramid)
    return vision.unit_length(pooled)


@stage("pooling", refuses=[DENSE, RESIDUALS], removes=[NEGATIVE], uses=["coding"])
def presence(codes: Codes, xy: Floats, *, pyramid: Pyramid = (1, 2, 4)) -> Floats:
    """1 for each word that some descriptor in the cell uses."""
    used = vision.Codes(codes.columns, np.abs(codes.values), codes.width)
    return np.asarray(maximum(used, xy, pyramid=pyramid) > 0, np.float32)


@stage("pooling", uses=["coding"])
def square_root(codes: Codes, xy: Floats, *, pyramid: Pyramid = (1, 2, 4)) -> Floats:
    """The signed square root of the average, which damps bursts of one word."""
    return vision.signed_root(average(codes, xy, pyramid=pyramid))


def _rarities(train: TrainingImages, code: Coder) -> Floats:
    def words_used(i: int) -> Floats:
        found = train.descriptors(i)
        return np.asarray(presence(code(found), found.xy, pyramid=(1,)))

    frequencies = sum(train.workspace.stream(words_used, range(len(train))))
    return np.asarray(np.log(len(train) / np.maximum(frequencies, 1)), np.float32)


@stage("pooling", learn=_rarities, refuses=[DENSE, NEGATIVE], uses=["coding"])
def tf_idf(codes: Codes, xy: Floats, rarities: Floats, *, pyramid: Pyramid = (1, 2, 4)) -> Floats:
    """The average, times log(training images / those that have the word)."""
    return np.ravel(average(codes, xy, pyramid=pyramid).reshape(-1, codes.width) * rarities)


def _code_clusters(
    train: TrainingImages, code: Coder, *, ways: Annotated[Count, "Clusters of codes."] = 4
) -> Floats:
    sample = vision.Descriptors.join(training_sample(train, _CLUSTERED_CODES, ways=ways))
    return vision.float_kmeans(code(sample).matrix(), ways, seed=train.seed)


@stage("pooling", learn=_code_clusters, refuses=[RESIDUALS], removes=[NEGATIVE], uses=["coding"])
def multi_way(
    codes: Codes, xy: Floats, clusters: Floats, *, pyramid: Pyramid = (1, 2, 4)
) -> Floats:
    """Max pooling, apart for each cluster of like codes (Boureau et al. 2011)."""
    way = vision.nearest_centres(codes.matrix(), clusters).argmax(axis=1)
    columns = codes.columns + way[:, None] * codes.width
    apart = vision.Codes(columns, codes.values, codes.width * len(clusters))
    return np.asarray(maximum(apart, xy, pyramid=pyramid))


@hookimpl
def provide_stages() -> list[Stage]:
    return [average, pyramid_match, maximum, presence, square_root, tf_idf, multi_way]
