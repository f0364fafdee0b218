"""Dealing specimens into folds, and gathering the scores of the images that each holds out."""

import hashlib
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from harness.arrays import Floats, Ints

Fit = TypeVar("Fit")


def deal_specimens(labels: Ints, specimens: Ints, k: int, seed: int) -> Ints:
    """A fold number for each image, the same for all views of a specimen.

    Each class is dealt like cards, so its specimen counts differ by at most one between folds.
    Within that, a specimen goes where there are the fewest images.
    """
    names, first, number_of, sizes = np.unique(
        specimens, return_index=True, return_inverse=True, return_counts=True
    )
    fold_of = np.empty(len(names), np.int64)
    all_images = [0] * k
    for label in np.unique(labels).tolist():
        members = shuffled(np.flatnonzero(labels[first] == label), f"{seed} {label}")
        dealt, images = [0] * k, [0] * k
        for specimen in members:
            fold = min(zip(dealt, images, all_images, range(k), strict=True))[-1]
            fold_of[specimen] = fold
            dealt[fold] += 1
            images[fold] += sizes[specimen]
            all_images[fold] += sizes[specimen]
    return fold_of[number_of]


def inner_splits(labels: Ints, specimens: Ints, folds: int) -> list[tuple[Ints, Ints]]:
    """(fit, held out) image numbers. A class's only specimen is never held out."""
    fold_of = deal_specimens(labels, specimens, folds, seed=0)
    for label in np.unique(labels):
        members = labels == label
        if len(np.unique(specimens[members])) == 1:
            fold_of[members] = -1
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in np.unique(fold_of[fold_of >= 0])
    ]


def shuffled(numbers: Ints, salt: str) -> list[int]:
    """By hash, not by NumPy's generators, whose streams may change between its versions."""
    return sorted(numbers.tolist(), key=lambda n: hashlib.sha256(f"{salt} {n}".encode()).digest())


class OutOfFold(NamedTuple):
    """`scores` is (rows, classes). `rows` has the numbers of the scored images, ascending."""

    rows: Ints
    scores: Floats


def gather_scores(
    splits: Iterable[tuple[Fit, Ints]], score: Callable[[Fit, Ints], Floats]
) -> OutOfFold:
    """`score(fit, held_out)` of every split, put together. Of two scores, the first is kept."""
    listed = list(splits)
    scores = np.concatenate([score(fit, held_out) for fit, held_out in listed])
    rows, first = np.unique(np.concatenate([held_out for _, held_out in listed]), return_index=True)
    return OutOfFold(rows, scores[first])
