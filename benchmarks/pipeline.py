"""LLC from image files to accuracy, beside the same recipe in OpenCV, NumPy and scikit-learn.

Ours is the whole `evaluate` call with an empty cache. The peer gets every core, upright keypoints,
vectorised coding and the same dictionary sample and rounds.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import harness
from benchmarks.common import Comparison, Inputs, timed
from harness.arrays import Bytes, Floats
from harness.parallel import thread_map

WORDS, NEAREST = 1024, 5


def run(inputs: Inputs) -> Iterator[Comparison]:
    with inputs.empty_cache("cold"):
        ours, [result] = timed(
            lambda: harness.evaluate(
                "llc", "flowers17", data=inputs.data, folds=[0], jobs=inputs.threads
            )
        )
    theirs, accuracy = timed(lambda: _library_recipe(inputs))
    quality = f"accuracy {result.score():.1%}, theirs {accuracy:.1%}"
    yield Comparison("LLC, files to accuracy", "OpenCV, NumPy, scikit-learn", ours, theirs, quality)


def _library_recipe(inputs: Inputs) -> float:
    samples, fold = inputs.flowers.samples, inputs.flowers.folds[0]
    paths = [samples.items[row].path for row in (*fold.train, *fold.test)]
    described = list(thread_map(_describe, paths, inputs.threads))
    training = np.concatenate([values for values, _ in described[: len(fold.train)]])
    sample = _unit(training[np.random.default_rng(0).choice(len(training), 200_000, replace=False)])
    words = (
        KMeans(WORDS, init="random", n_init=1, max_iter=20, random_state=0)
        .fit(sample)
        .cluster_centers_
    )
    with threadpool_limits(1):
        features = np.stack(list(thread_map(lambda d: _llc(*d, words), described, inputs.threads)))
    svm = LinearSVC(C=10, random_state=0).fit(
        features[: len(fold.train)], samples.labels[fold.train]
    )
    return float(svm.score(features[len(fold.train) :], samples.labels[fold.test]))


def _describe(path: Path) -> tuple[Bytes, Floats]:
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    assert grey is not None
    scale = min(1, 400 / max(grey.shape))
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = grey.shape
    # OpenCV's cell is 1.5 times the keypoint's size, and its blur is sigma less the camera's 0.5.
    grid = [
        cv2.KeyPoint(x, y, 4 / 1.5, 0)
        for y in range(6, height - 6, 4)
        for x in range(6, width - 6, 4)
    ]
    keypoints, values = cv2.SIFT.create(sigma=0.83).compute(grey, grid)
    xy = np.asarray(cv2.KeyPoint.convert(keypoints)) / (width, height)
    return np.asarray(values, np.uint8), xy


def _unit(values: Bytes) -> Floats:
    return values.astype(np.float32) / 512


def _llc(values: Bytes, xy: Floats, words: Floats) -> Floats:
    vectors = _unit(values)
    distances = vectors @ (-2 * words.T)
    distances += np.square(words).sum(axis=1)
    nearest = np.argpartition(distances, NEAREST, axis=1)[:, :NEAREST]
    offsets = words[nearest] - vectors[:, None]
    gram = offsets @ offsets.transpose(0, 2, 1)
    ridge = 1e-4 * np.trace(gram, axis1=1, axis2=2) + 1e-12
    weights = np.linalg.solve(
        gram + ridge[:, None, None] * np.eye(NEAREST), np.ones((len(gram), NEAREST, 1))
    )[..., 0]
    weights /= weights.sum(axis=1, keepdims=True)
    across, down = np.minimum(xy * 4, 3).astype(int).T
    finest = np.zeros(16 * WORDS)
    np.maximum.at(finest, ((down * 4 + across)[:, None] * WORDS + nearest).ravel(), weights.ravel())
    middle = finest.reshape(2, 2, 2, 2, WORDS).max(axis=(1, 3))
    pooled = np.concatenate([middle.max(axis=(0, 1)), middle.ravel(), finest])
    return np.asarray(pooled / np.linalg.norm(pooled), np.float32)
