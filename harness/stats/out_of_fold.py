"""Scores of images from models that never saw their specimens."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from harness.arrays import Floats, Ints

Fit = TypeVar("Fit")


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
