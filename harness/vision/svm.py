"""One-against-the-rest SVMs with the squared hinge loss, solved on a Gram matrix.

This is LIBLINEAR's dual coordinate descent (Hsieh et al. 2008). One matrix serves every class,
every cost and every inner fold, and its size does not grow with the length of the features.

The kernel is linear or, for features >= 0, additive: the histogram intersection, which is the sum
of min(x, y), or chi-squared, the sum of 2xy / (x + y).
"""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.parallel import spans, thread_map
from harness.vision._jit import kernel

_TOLERANCE = 1e-3
_MAX_EPOCHS = 2000


class DualProblem:
    """Takes over `gram` (n, n) float32, and adds the constant feature that acts as the bias."""

    def __init__(self, gram: Floats, labels: Ints, n_classes: int, threads: int) -> None:
        gram += 1
        self._gram, self._labels = gram, labels
        self._n_classes, self._threads = n_classes, threads
        self._last: dict[bytes, Floats] = {}

    def held_out_scores(self, fit: Ints, held_out: Ints, C: float) -> Floats:
        """Class scores of the rows `held_out`, from an SVM of the rows `fit`."""
        key = fit.tobytes()  # the solution at the previous cost is a good start
        duals = self._duals(self._part(fit, fit), self._labels[fit], C, self._last.get(key))
        self._last[key] = duals
        return np.asarray(self._part(held_out, fit) @ duals.T)

    def duals(self, C: float) -> Floats:
        """(classes, n): each row's dual variable times its sign. They sum to the class's bias."""
        return self._duals(self._gram, self._labels, C, None)

    def _part(self, rows: Ints, columns: Ints) -> Floats:
        part = np.empty((len(rows), len(columns)), self._gram.dtype)

        def fill(span: slice) -> None:
            part[span] = self._gram[rows[span]].take(columns, axis=1)

        list(thread_map(fill, spans(len(rows), 128), self._threads))
        return part

    def _duals(self, gram: Floats, labels: Ints, C: float, start: Floats | None) -> Floats:
        duals = np.zeros((self._n_classes, len(labels))) if start is None else start

        def solve_class(label: int) -> None:
            _descend(gram, np.where(labels == label, 1.0, -1.0), 0.5 / C, duals[label])

        list(thread_map(solve_class, range(self._n_classes), self._threads))
        return duals


@kernel
def _descend(gram: Array, signs: Array, ridge: float, duals: Array) -> None:
    n = len(signs)
    outputs = np.zeros(n)
    for i in range(n):
        if duals[i]:
            for j in range(n):
                outputs[j] += duals[i] * gram[i, j]
    order, state = np.arange(n), 1
    for _ in range(_MAX_EPOCHS):
        worst = 0.0
        for place in range(n):
            # A fresh order each epoch converges many times faster than a fixed one.
            state = state * 48271 % 2147483647
            other = place + state % (n - place)
            order[place], order[other] = order[other], order[place]
            i = order[place]
            alpha = duals[i] * signs[i]
            gradient = signs[i] * outputs[i] - 1 + ridge * alpha
            violation = abs(gradient) if alpha > 0 else -gradient
            worst = max(worst, violation)
            if violation > _TOLERANCE / 2:
                updated = max(alpha - gradient / (gram[i, i] + ridge), 0.0) * signs[i]
                change, duals[i] = updated - duals[i], updated
                for j in range(n):
                    outputs[j] += change * gram[i, j]
        if worst < _TOLERANCE:
            break


@dataclass(frozen=True)
class LinearSvm:
    """`weights` is (classes, features) and `biases` is (classes,)."""

    weights: Floats
    biases: Floats

    def scores(self, features: Floats) -> Floats:
        """Score vectors one by one, so that no score depends on the other rows.

        Args:
            features: (n, features).

        Returns:
            (n, classes).
        """
        rows = [self.weights @ row.astype(np.float64) + self.biases for row in features]
        return np.array(rows).reshape(len(features), len(self.biases))


class SvmProblem(DualProblem):
    """Training features (n, d) and their labels, ready to be solved at any cost C.

    The features are centred, and divided by one number so that their mean squared length was 1.
    C therefore means the same for histograms as for unit vectors.
    """

    def __init__(self, features: Floats, labels: Ints, n_classes: int, *, threads: int = 1) -> None:
        self._features = features
        self._mean = features.mean(axis=0, dtype=np.float64)
        squared_length = np.einsum("ij,ij->i", features, features).mean(dtype=np.float64)
        self._scale = 1 / squared_length if squared_length > 0 else 1.0
        super().__init__(self._centred_gram(threads), labels, n_classes, threads)

    def solve(self, C: float) -> LinearSvm:
        """Fit the SVM to all the rows.

        Args:
            C: the cost of an error.

        Returns:
            Its weights and biases.
        """
        duals = self.duals(C)
        weights = np.hstack([duals @ self._centred(part) for part in self._column_spans()])
        weights *= self._scale
        return LinearSvm(weights, duals.sum(axis=1) - weights @ self._mean)

    def _column_spans(self) -> list[slice]:
        return spans(self._features.shape[1], 2048)

    def _centred(self, columns: slice) -> Floats:
        return np.asarray(self._features[:, columns] - self._mean[columns])

    def _centred_gram(self, threads: int) -> Floats:
        """In fixed blocks, so that the thread count changes no rounding."""
        gram = np.zeros((len(self._features),) * 2, np.float32)
        for columns in self._column_spans():
            part = self._centred(columns) * np.sqrt(self._scale)

            def add_block(rows: slice, part: Floats = part) -> None:
                gram[rows, : rows.stop] += part[rows] @ part[: rows.stop].T

            list(thread_map(add_block, spans(len(gram), 256), threads))
        for rows in spans(len(gram), 256):
            gram[: rows.start, rows] = gram[rows, : rows.start].T
        return gram


@dataclass(frozen=True)
class IntersectionSvm:
    """`support` is the training features transposed, (features, n). `duals` is (classes, n)."""

    support: Floats
    duals: Floats
    biases: Floats
    chi_squared: bool = False

    def scores(self, features: Floats) -> Floats:
        products = intersections(features, self.support, chi_squared=self.chi_squared)
        rows = [self.duals @ row + self.biases for row in products]
        return np.array(rows).reshape(len(features), len(self.biases))


class IntersectionProblem(DualProblem):
    """Like `SvmProblem`. The kernel is divided by the mean of its diagonal."""

    def __init__(
        self,
        features: Floats,
        labels: Ints,
        n_classes: int,
        *,
        threads: int = 1,
        chi_squared: bool = False,
    ) -> None:
        self._chi_squared = chi_squared
        self._support = np.ascontiguousarray(features.T, np.float32)
        gram = intersections(features, self._support, threads, chi_squared=chi_squared)
        self._scale = 1 / (float(gram.diagonal().mean()) or 1.0)
        gram *= self._scale
        super().__init__(gram, labels, n_classes, threads)

    def solve(self, C: float) -> IntersectionSvm:
        duals = self.duals(C)
        return IntersectionSvm(
            self._support, duals * self._scale, duals.sum(axis=1), self._chi_squared
        )


def intersections(
    features: Floats, support: Floats, threads: int = 1, *, chi_squared: bool = False
) -> Floats:
    """The kernel between rows of `features` (m, d) and columns of `support` (d, n)."""
    if features.shape[1] != len(support) or features.min(initial=0) < 0:
        raise ValueError("an additive kernel takes features >= 0, all of one length")
    out = np.zeros((len(features), support.shape[1]), np.float32)

    def fill(rows: slice) -> None:
        columns = np.ascontiguousarray(features[rows].T, np.float32)
        _intersect(columns, support, chi_squared, out[rows])

    list(thread_map(fill, spans(len(features), 32), threads))
    return out


@kernel
def _intersect(columns: Array, support: Array, chi_squared: bool, out: Array) -> None:
    """Most bins of a histogram are empty, and add nothing."""
    for feature in range(len(columns)):
        others = support[feature]
        for row in range(columns.shape[1]):
            value, sums = columns[feature, row], out[row]
            if value > 0 and chi_squared:
                for j in range(len(others)):
                    sums[j] += (value + value) * others[j] / (value + others[j])
            elif value > 0:
                for j in range(len(others)):
                    sums[j] += min(value, others[j])
