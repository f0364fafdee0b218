from typing import Annotated

import numpy as np

from harness import Method, TrainingImages, hookimpl, vision
from harness.arrays import Floats, Ints
from harness_methods._bag_of_words import BagOfWords, Coder
from harness_methods._dictionaries import sparse_atoms
from harness_methods._parameters import Cost, Positive, Words


class ScSpm(BagOfWords):
    """Sparse coding SPM: a learned dictionary, lasso codes, max pooling of their sizes."""

    name = "scspm"
    citation = (
        "Yang, Yu, Gong & Huang (2009), Linear Spatial Pyramid Matching Using Sparse Coding for "
        "Image Classification"
    )
    stages = ("images", "descriptors", "lasso", "coding", "svm", "tuning")
    pooling = "max"

    atoms: Words = 1024
    sparsity: Annotated[Positive, "Weight of the L1 norm."] = 0.15
    C: Cost = 5.0

    def learn_dictionary(self, train: TrainingImages) -> Floats:
        return sparse_atoms(train, self.atoms, self.sample, self.sparsity)

    def coder(self) -> Coder:
        lasso = vision.Lasso(self.dictionary_, self.sparsity)

        def code(descriptors: "vision.Descriptors") -> tuple[Ints, Floats]:
            atoms, weights = lasso.encode(descriptors.unit_vectors())
            return atoms, np.abs(weights)

        return code


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [ScSpm]
