"""SVMs with an additive kernel, for features >= 0.

It is the histogram intersection, the sum of min(x, y), or chi-squared, the sum of 2xy / (x + y).
"""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.parallel import spans, thread_map
from harness.vision._jit import kernel
from harness.vision.svm_dual import DualProblem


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
