"""One-against-the-rest linear SVMs with the squared hinge loss, as in LIBLINEAR.

The dual is solved on the Gram matrix (coordinate descent, Hsieh et al. 2008). That matrix serves
every class, every cost and every inner fold, and its size does not grow with the feature length.
"""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.parallel import spans, thread_map
from harness.vision._jit import kernel

_TOLERANCE = 1e-3
_MAX_EPOCHS = 2000


@dataclass(frozen=True)
class LinearSvm:
    """`weights` is (classes, features) and `biases` is (classes,)."""

    weights: Floats
    biases: Floats

    def scores(self, features: Floats) -> Floats:
        """(n, classes). Row by row, so that no score depends on the other rows."""
        rows = [self.weights @ row.astype(np.float64) + self.biases for row in features]
        return np.array(rows).reshape(len(features), len(self.biases))


class SvmProblem:
    """Training features (n, d) and their labels, ready to be solved at any cost C.

    The features are centred, and divided by one number so that their mean squared length was 1.
    C therefore means the same for histograms as for unit vectors.
    """

    def __init__(self, features: Floats, labels: Ints, n_classes: int, *, threads: int = 1) -> None:
        self._features, self._labels, self._n_classes = features, labels, n_classes
        self._threads = threads
        self._mean = features.mean(axis=0, dtype=np.float64)
        squared_length = np.einsum("ij,ij->i", features, features).mean(dtype=np.float64)
        self._scale = 1 / squared_length if squared_length > 0 else 1.0
        self._gram = self._centred_gram()
        self._last: dict[bytes, Floats] = {}

    def solve(self, C: float) -> LinearSvm:
        duals = self._duals(np.arange(len(self._labels)), C, start=None)
        weights = np.hstack([duals @ self._centred(part) for part in self._column_spans()])
        weights *= self._scale
        return LinearSvm(weights, duals.sum(axis=1) - weights @ self._mean)

    def held_out_scores(self, fit: Ints, held_out: Ints, C: float) -> Floats:
        """Class scores of the rows `held_out`, from an SVM of the rows `fit`."""
        key = fit.tobytes()  # the solution at the previous cost is a good start
        duals = self._last[key] = self._duals(fit, C, start=self._last.get(key))
        return np.asarray(self._gram[np.ix_(held_out, fit)] @ duals.T)

    def _column_spans(self) -> list[slice]:
        return spans(self._features.shape[1], 2048)

    def _centred(self, columns: slice) -> Floats:
        return np.asarray(self._features[:, columns] - self._mean[columns])

    def _centred_gram(self) -> Floats:
        """Plus 1 for the bias. In fixed blocks, so that the thread count changes no rounding."""
        gram = np.zeros((len(self._features),) * 2, np.float32)
        for columns in self._column_spans():
            part = self._centred(columns) * np.sqrt(self._scale)

            def add_block(rows: slice, part: Floats = part) -> None:
                gram[rows, : rows.stop] += part[rows] @ part[: rows.stop].T

            list(thread_map(add_block, spans(len(gram), 256), self._threads))
        for rows in spans(len(gram), 256):
            gram[: rows.start, rows] = gram[rows, : rows.start].T
        gram += 1
        return gram

    def _duals(self, rows: Ints, C: float, start: Floats | None) -> Floats:
        """(classes, rows): each row's dual variable times its sign."""
        whole = len(rows) == len(self._gram)
        gram = self._gram if whole else self._gram.take(rows, axis=0).take(rows, axis=1)
        duals = np.zeros((self._n_classes, len(rows))) if start is None else start

        def solve_class(label: int) -> None:
            signs = np.where(self._labels[rows] == label, 1.0, -1.0)
            _descend(gram, signs, 0.5 / C, duals[label])

        list(thread_map(solve_class, range(self._n_classes), self._threads))
        return duals


@kernel
def _descend(gram: Array, signs: Array, ridge: float, duals: Array) -> None:
    n = len(signs)
    outputs = np.zeros(n)
    for i in np.flatnonzero(duals):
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
