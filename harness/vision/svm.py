"""Linear SVMs."""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Floats, Ints
from harness.parallel import spans, thread_map
from harness.vision.svm_dual import DualProblem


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
