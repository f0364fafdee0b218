"""Coder stages: from an image's descriptors to a code for each (Lin 2013, section 2.5)."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

import numpy as np

from harness import HarnessError, Stage, TrainingImages, hookimpl, stage, vision
from harness.arrays import Floats
from harness_methods._parameters import (
    DENSE,
    NEGATIVE,
    NO_CENTRES,
    RESIDUALS,
    Count,
    Neighbours,
    Positive,
    Sparsity,
)

Found: TypeAlias = "vision.Descriptors"
Words: TypeAlias = "vision.Codebook"
Codes: TypeAlias = "vision.Codes"
K = Annotated[Neighbours, "Words that enter a code."]
Sigma = Annotated[Positive, "Width of the Gaussian kernel, between unit vectors."]
Smoothness = Annotated[Positive, "Weight of the pull towards the templates' codes."]
Near = Annotated[Neighbours, "Templates that pull on a code."]


def _enough_words(values: Mapping[str, Any]) -> None:
    for size in {"words", "atoms"} & values.keys():
        if values["k"] > values[size]:
            raise HarnessError(
                f"A coder cannot find k={values['k']} of {size}={values[size]}. Lower k."
            )


def _gaussian(squared_distances: Floats, sigma: float) -> Floats:
    # The floor keeps denormal numbers, which are very slow, out of the later stages.
    return np.asarray(np.exp(np.maximum(squared_distances / np.float32(-2 * sigma**2), -40)))


@stage("coder", uses=["neighbours"])
def hard(found: Found, words: Words) -> Codes:
    """1 for the nearest word, or for the leaf that each tree gives."""
    cells = words.cells(found)
    return vision.Codes(cells, np.ones(cells.shape, np.float32), len(words))


@stage("coder", gives=[DENSE], refuses=NO_CENTRES)
def kernel_codebook(found: Found, words: Words, *, sigma: Sigma = 0.22) -> Floats:
    """A Gaussian of the distance to every word (van Gemert et al. 2008)."""
    return _gaussian(words.squared_distances(found), sigma)


@stage("coder", gives=[DENSE], refuses=NO_CENTRES)
def uncertainty(found: Found, words: Words, *, sigma: Sigma = 0.22) -> Floats:
    """Codeword uncertainty: the kernel codebook, scaled to sum to 1."""
    distances = words.squared_distances(found)
    weights = _gaussian(distances - distances.min(axis=1, keepdims=True), sigma)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@stage("coder", refuses=NO_CENTRES, uses=["neighbours"])
def plausibility(found: Found, words: Words, *, sigma: Sigma = 0.22) -> Codes:
    """Codeword plausibility: the Gaussian of the distance, for the nearest word alone."""
    ids, distances = words.nearest(found, 1)
    return vision.Codes(ids, _gaussian(distances / vision.UNIT**2, sigma), len(words))


@stage("coder", refuses=NO_CENTRES, uses=["neighbours", "coding"], check=_enough_words)
def localized_soft(
    found: Found,
    words: Words,
    *,
    k: K = 10,
    beta: Annotated[Positive, "A word's weight is exp(-beta * squared distance)."] = 10.0,
) -> Codes:
    """A softmax over the nearest words (Liu, Wang & Liu 2011)."""
    nearest = words.nearest(found, min(k, len(words)))
    return vision.Codes(nearest.ids, vision.localized_soft_weights(nearest, beta=beta), len(words))


@stage(
    "coder",
    gives=[NEGATIVE],
    refuses=NO_CENTRES,
    uses=["neighbours", "coding"],
    check=_enough_words,
)
def llc(
    found: Found,
    words: Words,
    *,
    k: K = 5,
    ridge: Annotated[Positive, "Share of its trace added to the local Gram diagonal."] = 1e-4,
) -> Codes:
    """The weights that best rebuild a descriptor from its nearest words (Wang et al. 2010)."""
    nearest = words.nearest(found, min(k, len(words)))
    weights = vision.llc_weights(nearest, words.integers, ridge=ridge)
    return vision.Codes(nearest.ids, weights, len(words))


@stage("coder", refuses=NO_CENTRES, uses=["lasso"])
def sparse(found: Found, words: Words, *, sparsity: Sparsity = 0.15) -> Codes:
    """The sizes of the lasso's weights (Yang et al. 2009)."""
    atoms, weights = words.lasso(sparsity).encode(found.unit_vectors())
    return vision.Codes(atoms, np.abs(weights), len(words))


def _templates(
    train: TrainingImages,
    words: Words,
    *,
    templates: Annotated[Count, "Training descriptors whose codes pull on the others."] = 50_000,
    sparsity: Sparsity = 0.15,
    smoothness: Smoothness = 0.1,
    near: Near = 5,
) -> "vision.Templates":
    return vision.learn_templates(
        train.sample_descriptors(templates, seed=train.seed),
        words.lasso(sparsity),
        k=near,
        smoothness=smoothness,
        seed=train.seed,
        threads=train.workspace.threads,
    )


@stage("coder", learn=_templates, refuses=NO_CENTRES, uses=["lasso", "kmeans", "neighbours"])
def laplacian(
    found: Found,
    words: Words,
    templates: "vision.Templates",
    *,
    sparsity: Sparsity = 0.15,
    smoothness: Smoothness = 0.1,
    near: Near = 5,
) -> Codes:
    """The sizes of lasso weights that stay near those of like descriptors (Gao et al. 2010)."""
    codes = templates.encode(found, words.lasso(sparsity), k=near, smoothness=smoothness)
    return vision.Codes(codes.columns, np.abs(codes.values), codes.width)


@stage("coder", gives=[NEGATIVE, RESIDUALS], refuses=NO_CENTRES, uses=["neighbours"])
def super_vector(
    found: Found, words: Words, *, offset: Annotated[Positive, "The constant s."] = 0.1
) -> Codes:
    """[s, descriptor - word] in the block of the nearest word (Zhou et al. 2010)."""
    nearest, block = words.cells(found), words.dimensions + 1
    residuals = found.unit_vectors() - words.vectors[nearest[:, 0]]
    values = np.insert(residuals, 0, offset, axis=1)
    return vision.Codes(nearest * block + np.arange(block), values, len(words) * block)


@hookimpl
def provide_stages() -> list[Stage]:
    return [
        *(hard, kernel_codebook, uncertainty, plausibility, localized_soft),
        *(llc, sparse, laplacian, super_vector),
    ]
