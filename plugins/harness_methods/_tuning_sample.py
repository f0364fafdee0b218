"""A part of a training fold that is quick to search, for choosing a setting on."""

import math

import numpy as np

from harness import TrainingImages

_MOST_IMAGES = 2000


def tuning_sample(train: TrainingImages, descriptors: int) -> TrainingImages:
    """Every n-th image of each class, with so few of its descriptors that `descriptors` remain."""
    step = math.ceil(len(train) / _MOST_IMAGES)
    by_class = (np.flatnonzero(train.labels == label) for label in range(len(train.classes)))
    sample = train.subset(np.sort(np.concatenate([rows[::step] for rows in by_class])))
    return sample.thinned(max(1, round(sample.descriptor_counts().sum() / descriptors)))
