"""Fisher vectors and VLAD: an image as the sum of its descriptors' residuals."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from harness.arrays import Floats
from harness.parallel import spans, thread_map
from harness.vision.pooling import signed_root, unit_length

_ROWS = 2048  # their posteriors stay in the cache
_VARIANCE_FLOOR = 1e-4  # of the largest variance in the data


@dataclass(frozen=True)
class Projection:
    """`axes` is (input dimensions, output dimensions)."""

    mean: Floats
    axes: Floats

    def __call__(self, vectors: Floats) -> Floats:
        return np.asarray((vectors - self.mean) @ self.axes, np.float32)


def principal_axes(vectors: Floats, count: int, *, whiten: bool = False) -> Projection:
    """Find the principal components of some vectors.

    Args:
        vectors: (n, d).
        count: the most axes to keep.
        whiten: give each axis the variance 1.

    Returns:
        A projection, which is called on vectors.
    """
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(vectors.T)))
    variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    if whiten:
        axes = axes / np.sqrt(np.maximum(variances, _VARIANCE_FLOOR**2))
    return Projection(vectors.mean(axis=0, dtype=np.float64).astype("f4"), axes.astype("f4"))


def float_kmeans(vectors: Floats, count: int, *, seed: int, rounds: int = 20) -> Floats:
    """Cluster vectors that are not bytes, by Lloyd's algorithm.

    Args:
        vectors: (n, d).
        count: the number of clusters.
        seed: picks the starting centres.
        rounds: the most iterations.

    Returns:
        The centres, (count, d).
    """
    from sklearn.cluster import KMeans  # slow to import

    fitted = KMeans(count, init="random", n_init=1, max_iter=rounds, random_state=seed).fit(vectors)
    return np.asarray(fitted.cluster_centers_, np.float32)


def nearest_centres(vectors: "Floats | sparse.csr_matrix", centres: Floats) -> Floats:
    """Assign each vector to its nearest centre.

    Args:
        vectors: (n, d), dense or sparse.
        centres: (k, d).

    Returns:
        (n, k), with a 1 at each row's nearest centre and 0 elsewhere.
    """
    closeness = np.asarray(vectors @ centres.T) - 0.5 * np.einsum("ij,ij->i", centres, centres)
    return np.asarray(closeness.argmax(axis=1)[:, None] == np.arange(len(centres)), np.float32)


def vlad(vectors: Floats, centres: Floats) -> Floats:
    """Make the VLAD vector of Jégou et al. (2010).

    Args:
        vectors: an image's descriptors, (n, d).
        centres: the words, (k, d).

    Returns:
        Each word's summed residuals, after a signed square root. They are scaled to length 1 by
        word, and then overall.
    """
    members = nearest_centres(vectors, centres)
    residuals = members.T @ vectors - members.sum(axis=0)[:, None] * centres
    return unit_length(unit_length(signed_root(residuals)).ravel())


@dataclass(frozen=True)
class Mixture:
    """Diagonal Gaussians: `weights` (k,), `means` and `variances` (k, d)."""

    weights: Floats
    means: Floats
    variances: Floats

    def statistics(self, vectors: Floats) -> Floats:
        """(k, 1 + 2d): each Gaussian's posterior-weighted sums of 1, x and x^2."""
        precisions = 1 / self.variances
        constant = np.log(self.weights) - 0.5 * np.sum(
            np.log(self.variances) + self.means**2 * precisions, axis=1
        )
        terms = np.column_stack([constant, self.means * precisions, -0.5 * precisions])
        terms, sums = np.ascontiguousarray(terms.T, np.float32), np.zeros(terms.shape)
        for rows in spans(len(vectors), _ROWS):
            powers = _powers(vectors[rows])
            posteriors = powers @ terms
            posteriors -= posteriors.max(axis=1, keepdims=True)
            # The floor keeps denormal numbers, which are very slow, out of the product.
            np.exp(np.maximum(posteriors, -40, out=posteriors), out=posteriors)
            sums += posteriors.T @ (powers / posteriors.sum(axis=1, keepdims=True))
        return sums


def fit_mixture(
    vectors: Floats, count: int, *, seed: int, rounds: int = 20, threads: int = 1
) -> Mixture:
    """Fit diagonal Gaussians by expectation-maximisation, starting from k-means.

    Args:
        vectors: (n, d).
        count: the number of Gaussians.
        seed: picks the starting centres.
        rounds: the number of iterations.
        threads: the cores to use.

    Returns:
        The mixture.
    """
    centres = float_kmeans(vectors, count, seed=seed, rounds=10)
    parts = [vectors[rows] for rows in spans(len(vectors), 4 * _ROWS)]
    floor = max(_VARIANCE_FLOOR * float(vectors.var(axis=0).max()), 1e-8)

    def maximised(sums: Floats) -> Mixture:
        mass = sums[:, :1] + 1e-6
        means, squares = np.split(sums[:, 1:] / mass, 2, axis=1)
        return Mixture(mass[:, 0] / mass.sum(), means, np.maximum(squares - means**2, floor))

    hard = (nearest_centres(part, centres).T.astype(float) @ _powers(part) for part in parts)
    mixture = maximised(np.sum(list(hard), axis=0))
    for _ in range(rounds):
        each = thread_map(partial(Mixture.statistics, mixture), parts, threads)
        mixture = maximised(np.sum(list(each), axis=0))
    return mixture


def fisher_vector(vectors: Floats, mixture: Mixture) -> Floats:
    """Make the Fisher vector of Perronnin, Sánchez & Mensink (2010).

    Args:
        vectors: an image's descriptors, (n, d).
        mixture: from `fit_mixture`.

    Returns:
        The gradients for the means and the deviations, after a signed square root, at length 1.
    """
    sums = mixture.statistics(vectors)
    mass, (first, second) = sums[:, :1], np.split(sums[:, 1:], 2, axis=1)
    means, variances, weights = mixture.means, mixture.variances, mixture.weights[:, None]
    by_mean = (first - means * mass) / np.sqrt(variances * weights)
    spread = (second - 2 * means * first + means**2 * mass) / variances
    by_deviation = (spread - mass) / np.sqrt(2 * weights)
    return unit_length(signed_root(np.concatenate([by_mean, by_deviation], dtype="f4").ravel()))


def _powers(vectors: Floats) -> Floats:
    return np.hstack([np.ones((len(vectors), 1), np.float32), vectors, vectors**2])
