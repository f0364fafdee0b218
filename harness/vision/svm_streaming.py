"""The linear SVM of `SvmProblem`, for vectors that are too many to hold together.

They are read as blocks of rows without their zeros, and there is no Gram matrix. This is dual
coordinate descent that keeps the weights (Hsieh et al. 2008), block by block (Yu et al. 2010).
Centring would fill in the zeros, so the mean's part of each product is kept apart.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.parallel import thread_map
from harness.vision._jit import inline, kernel
from harness.vision.svm import LinearSvm

_VALUES_PER_BLOCK = 1 << 24

_TOLERANCE = 0.01
_MAX_PASSES = 20
_AVERAGED_PASSES = 10
"""Where it has not converged, the mean of the last passes is much nearer than the last alone."""


class SparseRows(NamedTuple):
    """Row i has `values` in `columns`, both from `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    columns: Ints
    values: Floats

    @staticmethod
    def of(dense: Floats) -> "SparseRows":
        return SparseRows(*_without_zeros(np.ascontiguousarray(dense, np.float32)))


@dataclass(frozen=True)
class RowBlocks:
    """A matrix of `shape`, of which `read` gives the rows that a slice from `slices` picks."""

    shape: tuple[int, int]
    read: Callable[[slice], SparseRows]

    @staticmethod
    def of(features: Floats) -> "RowBlocks":
        """A matrix that is in memory."""
        count, width = features.shape
        return RowBlocks((count, width), lambda rows: SparseRows.of(features[rows]))

    def slices(self) -> list[slice]:
        """Each block takes every n-th row, so it has all classes though the rows are sorted."""
        count = -(-self.shape[0] // rows_per_block(self.shape[1]))
        return [slice(first, self.shape[0], count) for first in range(count)]


def rows_per_block(width: int) -> int:
    """Say how many rows to handle together.

    Args:
        width: the length of a row.

    Returns:
        As many as take 64 MB with their zeros.
    """
    return max(1, _VALUES_PER_BLOCK // max(width, 1))


@kernel
def _without_zeros(dense: Array) -> tuple[Array, Array, Array]:
    starts = np.zeros(len(dense) + 1, np.int64)
    for i in range(len(dense)):
        row, count = dense[i], 0
        for j in range(len(row)):
            count += row[j] != 0
        starts[i + 1] = starts[i] + count
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for i in range(len(dense)):
        row, place = dense[i], starts[i]
        for j in range(len(row)):
            if row[j] != 0:
                columns[place], values[place] = j, row[j]
                place += 1
    return starts, columns, values


@dataclass
class _State:
    """`sums` (features, classes) is the sum of the rows times their `duals` (rows, classes).

    `totals` (3, classes) has the biases, which are the sums of the duals; `sums` times the mean;
    and the biases after each step, added up.
    """

    duals: Floats
    sums: Floats
    totals: Floats


class StreamingProblem:
    """Training features and their labels, ready to be solved at any cost C.

    It holds one block at a time, and a number for each class and row. It centres and scales the
    features as `SvmProblem` does, so C means the same.

    Args:
        features: the training vectors.
        labels: a class for each row, from 0.
        n_classes: how many classes there are.
        threads: with more than one, blocks are read ahead. The result is the same.
    """

    def __init__(
        self, features: RowBlocks, labels: Ints, n_classes: int, *, threads: int = 1
    ) -> None:
        self._features, self._threads = features, threads
        self._labels, self._n_classes = np.asarray(labels, np.int64), n_classes
        count, width = features.shape
        total, squares = np.zeros(width), 0.0
        for _, block in self._blocks(features.slices()):
            total += np.bincount(block.columns, block.values, width)
            squares += float(np.square(block.values, dtype=np.float64).sum())
        self._mean, self._scale = total / count, count / squares if squares > 0 else 1.0
        self._last: dict[bytes, _State] = {}

    def solve(self, C: float) -> LinearSvm:
        """Fit the SVM to all the rows.

        Args:
            C: the cost of an error.

        Returns:
            Its weights and biases.
        """
        return self._solve(np.arange(len(self._labels)), C, self._start())

    def held_out_scores(self, fit: Ints, held_out: Ints, C: float) -> Floats:
        """Class scores of the rows `held_out`, from an SVM of the rows `fit`."""
        from scipy.sparse import csr_array

        # The solution at the previous cost is a good start.
        if (key := fit.tobytes()) not in self._last:
            self._last[key] = self._start()
        svm = self._solve(fit, C, self._last[key])
        weights = np.ascontiguousarray(svm.weights.T, np.float32)
        scores = np.empty((len(self._labels), self._n_classes))
        for rows, (starts, columns, values) in self._blocks(self._features.slices()):
            shape = len(starts) - 1, len(weights)
            scores[rows] = csr_array((values, columns, starts), shape) @ weights
        return np.asarray(scores[held_out] + svm.biases)

    def _blocks(self, slices: Sequence[slice]) -> Iterator[tuple[slice, SparseRows]]:
        return zip(slices, thread_map(self._features.read, slices, self._threads), strict=True)

    def _start(self) -> _State:
        duals, sums = (np.zeros((n, self._n_classes), np.float32) for n in self._features.shape)
        return _State(duals, sums, np.zeros((3, self._n_classes)))

    def _solve(self, fit: Ints, C: float, state: _State) -> LinearSvm:
        is_fitted = np.zeros(len(self._labels), np.bool_)
        is_fitted[fit] = True
        random, slices = np.random.default_rng(0), self._features.slices()
        weights = np.zeros(state.sums.shape[::-1])
        for left in reversed(range(_MAX_PASSES)):
            worst = 0.0
            if left == _AVERAGED_PASSES - 1:
                state.totals[2] = 0
            for rows, block in self._blocks([slices[n] for n in random.permutation(len(slices))]):
                order = random.permutation(np.flatnonzero(is_fitted[rows]))
                numbers = np.arange(rows.start, rows.stop, rows.step)
                violation = _descend(
                    *(*block, order, numbers, self._labels, self._mean, self._scale, 0.5 / C),
                    *(state.duals, state.sums, state.totals),
                )
                worst = max(worst, violation)
            if worst < _TOLERANCE:
                return self._svm(self._weights(state), state.totals[0])
            if left < _AVERAGED_PASSES:
                weights += self._weights(state) / _AVERAGED_PASSES
        # A bias moves at every step, so it is averaged over steps and not over passes.
        return self._svm(weights, state.totals[2] / (_AVERAGED_PASSES * len(fit)))

    def _weights(self, state: _State) -> Floats:
        return np.asarray((state.sums.T - np.outer(state.totals[0], self._mean)) * self._scale)

    def _svm(self, weights: Floats, centred_biases: Floats) -> LinearSvm:
        return LinearSvm(np.ascontiguousarray(weights), centred_biases - weights @ self._mean)


@inline
def _add_scaled(target: Array, source: Array, factor: np.float32) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def _descend(
    starts: Array,
    columns: Array,
    values: Array,
    order: Array,
    numbers: Array,
    labels: Array,
    mean: Array,
    scale: float,
    ridge: float,
    duals: Array,
    sums: Array,
    totals: Array,
) -> float:
    """One step for each class of each row in `order`. Returns the largest violation."""
    n_classes, mean_length, worst = sums.shape[1], np.square(mean).sum(), 0.0
    products, changes = np.empty(n_classes, np.float32), np.empty(n_classes, np.float32)
    for row in order:
        number, with_mean, length, has_changed = numbers[row], 0.0, 0.0, False
        products[:] = 0
        for place in range(starts[row], starts[row + 1]):
            value = values[place]
            with_mean, length = with_mean + value * mean[columns[place]], length + value * value
            _add_scaled(products, sums[columns[place]], value)
        diagonal = scale * max(length - 2 * with_mean + mean_length, 0.0) + 1 + ridge
        for c in range(n_classes):
            centred = products[c] - totals[1, c] - totals[0, c] * (with_mean - mean_length)
            sign = 1.0 if labels[number] == c else -1.0
            alpha = duals[number, c] * sign
            gradient = sign * (scale * centred + totals[0, c]) - 1 + ridge * alpha
            worst = max(worst, abs(gradient) if alpha > 0 else -gradient)
            changes[c] = (max(alpha - gradient / diagonal, 0.0) - alpha) * sign
            has_changed |= changes[c] != 0
            duals[number, c] += changes[c]
            totals[0, c] += changes[c]
            totals[1, c] += changes[c] * with_mean
            totals[2, c] += totals[0, c]
        if has_changed:
            for place in range(starts[row], starts[row + 1]):
                _add_scaled(sums[columns[place]], changes, values[place])
    return worst
