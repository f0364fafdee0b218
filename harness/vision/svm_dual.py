"""One-against-the-rest SVMs with the squared hinge loss, solved on a Gram matrix.

This is LIBLINEAR's dual coordinate descent (Hsieh et al. 2008). One matrix serves every class,
every cost and every inner fold, and its size does not grow with the length of the features.
"""

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.parallel import thread_map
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
        gram = self._gram.take(fit, axis=0).take(fit, axis=1)
        duals = self._last[key] = self._duals(gram, self._labels[fit], C, self._last.get(key))
        return np.asarray(self._gram[np.ix_(held_out, fit)] @ duals.T)

    def duals(self, C: float) -> Floats:
        """(classes, n): each row's dual variable times its sign. They sum to the class's bias."""
        return self._duals(self._gram, self._labels, C, None)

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
