"""Decision trees whose leaves keep raw class counts.

A tree grows on uint8 features, by information gain. With 256 levels, a split is found by counting
and never by comparison sorting. While it grows, a row's tag is its class << 12 | its weight.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array, Bytes, Ints
from harness.vision._jit import inline, kernel, prefetch, uncounted

_WALKERS = 256
_GATHERED_AT_ONCE = 32
_WHOLE_LEAF = 10_000

_MAX_CLASSES = 1 << 12
_MAX_WEIGHT = (1 << 12) - 1
_LEAF = 255
"""A leaf's rule: no value exceeds this threshold, and its child is itself."""

_FIXED_POINT = 2.0**20  # integer gains add fast, and in any order
_TABLE_SIZE = 1 << 16
_ROWS_PER_CLASS_TO_SORT = 48
_NO_SPLIT = -(1 << 62)
_COUNTS = np.arange(_TABLE_SIZE)
_N_LOG_N = (_COUNTS * np.log(np.maximum(_COUNTS, 1)) * _FIXED_POINT).astype(np.int64)


@dataclass(frozen=True)
class Tree:
    """One tree, as arrays.

    nodes: (n, 3): feature << 8 | threshold; the left child, with the right one after it; and for
        a leaf its first entry. A value above the threshold goes right. A leaf is its own child.
    entries: (m, 2): a class and a count. A count of 0 ends a leaf.
    """

    nodes: Ints
    entries: Ints
    n_features: int
    n_classes: int

    def evidence(self, values: Bytes, bounds: Ints) -> Ints:
        """(bags, classes): the leaf counts summed over each bag of rows of `values` (n, d).

        `bounds` (bags, 2) has each bag's first row and the row after its last.
        """
        sums = np.zeros((len(bounds), self.n_classes), np.int64)
        self._add(values, bounds, sums, by_row=False)
        return sums

    def add_row_evidence(self, values: Bytes, bounds: Ints, sums: Ints) -> None:
        """Add the counts in the leaf of each row within `bounds` to its row of `sums`, in int64."""
        if sums.shape != (len(values), self.n_classes) or sums.dtype != np.int64:
            raise ValueError("the sums must be int64, with a row for each and a column per class")
        self._add(values, bounds, sums, by_row=True)

    def _add(self, values: Bytes, bounds: Ints, sums: Ints, by_row: bool) -> None:
        values, bounds = np.ascontiguousarray(values, np.uint8), np.asarray(bounds, np.int64)
        inside = not len(bounds) or (bounds.min() >= 0 and bounds.max() <= len(values))
        if values.shape[1:] != (self.n_features,) or not inside:
            raise ValueError(f"expected rows of {self.n_features} values, and bounds within them")
        _add_evidence(self.nodes, self.entries, values, bounds, sums, by_row)

    def balanced(self) -> "Tree":
        """A copy whose leaves each hold 10,000, in the shares that equal classes would have."""
        classes, counts = self.entries.T
        weights = counts / np.maximum(np.bincount(classes, counts), 1)[classes]
        leaves = np.cumsum(counts == 0) - (counts == 0)
        shares = weights / np.maximum(np.bincount(leaves, weights), 1e-30)[leaves]
        entries = np.stack([classes, np.ceil(shares * _WHOLE_LEAF)], axis=1)
        return replace(self, entries=entries.astype(self.entries.dtype))

    def row_evidence(self, values: Bytes) -> Ints:
        """(n, classes): the counts in each row's leaf."""
        sums = np.zeros((len(values), self.n_classes), np.int64)
        self.add_row_evidence(values, np.array([[0, len(values)]]), sums)
        return sums


def grow_tree(
    values: Bytes,
    labels: Ints,
    weights: Ints,
    *,
    n_classes: int,
    candidates: int,
    min_leaf: int,
    seed: int,
) -> Tree:
    """Grow one randomised decision tree.

    Args:
        values: (n, d).
        labels: a class for each row, from 0.
        weights: how many times each row counts, as in a bootstrap sample.
        n_classes: the number of classes.
        candidates: the number of random features of which the best makes each split.
        min_leaf: the fewest rows on either side of a split.
        seed: for the features.

    Returns:
        The tree, whose leaves hold the counts of each class.
    """
    if not len(values) == len(labels) == len(weights) or min(candidates, min_leaf) < 1:
        raise ValueError("each row needs a label and a weight; candidates and min_leaf are >= 1")
    if n_classes > _MAX_CLASSES or labels.max(initial=0) >= n_classes or labels.min(initial=0) < 0:
        raise ValueError(f"labels must be under n_classes, which is at most {_MAX_CLASSES}")
    if max(len(values), weights.sum(dtype=np.int64)) >= 2**31:
        raise ValueError("a tree takes fewer than 2**31 rows, each counted by its weight")
    rows = np.flatnonzero(weights > 0).astype(np.uint32)
    tags = labels[rows].astype(np.uint32) << 12
    tags |= np.minimum(weights[rows].astype(np.uint32), _MAX_WEIGHT)
    values, n_features = np.ascontiguousarray(values, np.uint8), values.shape[1]
    nodes, entries = _grow(
        values,
        rows,
        tags,
        n_classes,
        min(candidates, n_features),
        min_leaf,
        seed,
        _N_LOG_N,
    )
    return Tree(nodes, entries, n_features, n_classes)


@kernel
def _add_evidence(
    nodes: Array, entries: Array, values: Array, bounds: Array, sums: Array, by_row: bool
) -> None:
    """Many rows descend together, so that their waits for memory overlap."""
    at, walking = np.empty(_WALKERS, np.uint32), np.empty(_WALKERS, np.uint32)
    for bag in range(len(bounds)):
        for first in range(bounds[bag, 0], bounds[bag, 1], _WALKERS):
            batch = values[first : min(first + _WALKERS, bounds[bag, 1])]
            n_walking = len(batch)
            for i in range(n_walking):
                at[i], walking[i] = 0, i
            while n_walking:
                still = 0
                for place in range(n_walking):
                    walker = walking[place]
                    node = at[walker]
                    rule = nodes[node, 0]
                    child = nodes[node, 1] + (batch[walker, np.uint32(rule >> 8)] > (rule & 255))
                    at[walker], walking[still] = child, walker
                    still += child != node
                n_walking = still
            for i in range(len(batch)):
                at[i] = nodes[at[i], 2]
                prefetch(entries, 2 * np.int64(at[i]))
            for i in range(len(batch)):
                entry, own = np.int64(at[i]), first + i if by_row else bag
                while entries[entry, 1]:
                    sums[own, entries[entry, 0]] += entries[entry, 1]
                    entry += 1


@inline
def _n_log_n(table: Array, n: int) -> int:
    return int(table[n] if n < _TABLE_SIZE else np.int64(n * np.log(n) * _FIXED_POINT))


@uncounted
def _split_by_histogram(
    levels: Array,
    tags: Array,
    totals: Array,
    min_leaf: int,
    table: Array,
    scratch: Array,
    left: Array,
) -> tuple[int, int]:
    """For a large node: (minus the children's weighted entropy, the threshold)."""
    n_classes, weight = np.uint32(len(totals)), totals.sum()
    for i in range(256 * n_classes):
        scratch[np.uint32(i)] = 0
    for c in range(n_classes):
        left[c] = 0
    for i in range(len(tags)):
        scratch[np.uint32(levels[i] * n_classes + (tags[i] >> 12))] += tags[i] & _MAX_WEIGHT
    best, threshold, on_left, previous = _NO_SPLIT, 0, 0, 0
    for level in range(256):
        first, here = np.uint64(level * n_classes), 0
        for c in range(n_classes):
            here += scratch[first + c]
        if here == 0:
            continue
        if min_leaf <= on_left <= weight - min_leaf:
            gain = -_n_log_n(table, on_left) - _n_log_n(table, weight - on_left)
            if weight < _TABLE_SIZE:  # then the loop needs no branch
                for c in range(n_classes):
                    gain += table[np.uint32(left[c])] + table[np.uint32(totals[c] - left[c])]
            else:
                for c in range(n_classes):
                    gain += _n_log_n(table, left[c]) + _n_log_n(table, totals[c] - left[c])
            if gain > best:
                best, threshold = gain, (previous + level) // 2
        for c in range(n_classes):
            left[c] += scratch[first + c]
        on_left, previous = on_left + here, level
    return best, threshold


@uncounted
def _split_by_sorting(
    levels: Array,
    tags: Array,
    totals: Array,
    min_leaf: int,
    table: Array,
    scratch: Array,
    left: Array,
) -> tuple[int, int]:
    """The same for a small node, by moving one row at a time from right to left."""
    n, weight, inside, top = len(tags), 0, 0, 0
    starts, ordered = scratch[:256], scratch[256:]
    starts[:] = 0
    for c in range(len(totals)):
        left[c] = 0
        weight, inside = weight + totals[c], inside + table[np.uint32(totals[c])]
    for i in range(n):
        starts[levels[i]] += 1
        top = max(top, levels[i])
    running = 0
    for level in range(top + 1):
        starts[level], running = running, running + starts[level]
    for i in range(n):
        ordered[starts[levels[i]]] = np.uint32(levels[i]) << 24 | tags[i]
        starts[levels[i]] += 1
    best, place, on_left = _NO_SPLIT, 0, 0
    for i in range(n - 1):
        c, moved = ordered[i] >> 12 & _MAX_WEIGHT, ordered[i] & _MAX_WEIGHT
        before, after = left[c], totals[c] - left[c]
        inside += table[np.uint32(before + moved)] - table[np.uint32(before)]
        inside += table[np.uint32(after - moved)] - table[np.uint32(after)]
        left[c], on_left = before + moved, on_left + moved
        if on_left > weight - min_leaf:
            break
        gain = inside - table[np.uint32(on_left)] - table[np.uint32(weight - on_left)]
        if (gain > best) & (on_left >= min_leaf) & (ordered[i] >> 24 != ordered[i + 1] >> 24):
            best, place = gain, i
    return best, int((ordered[place] >> 24) + (ordered[min(place + 1, n - 1)] >> 24)) // 2


@uncounted
def _best_split(
    levels: Array,
    tags: Array,
    totals: Array,
    min_leaf: int,
    table: Array,
    scratch: Array,
    left: Array,
) -> tuple[int, int, int]:
    """Among `levels` (candidates, rows): the best gain, its candidate and its threshold."""
    is_small = len(tags) < _ROWS_PER_CLASS_TO_SORT * len(totals) and totals.sum() < _TABLE_SIZE
    best, chosen, threshold = _NO_SPLIT, 0, 0
    for f in range(len(levels)):
        if is_small:
            gain, level = _split_by_sorting(levels[f], tags, totals, min_leaf, table, scratch, left)
        else:
            gain, level = _split_by_histogram(
                levels[f], tags, totals, min_leaf, table, scratch, left
            )
        if gain > best:
            best, chosen, threshold = gain, f, level
    return best, chosen, threshold


@uncounted
def _gather(values: Array, rows: Array, features: Array, levels: Array) -> None:
    """Fill `levels` (candidates, rows) a few rows at a time, while the next few are fetched."""
    width = values.shape[1]
    for first in range(0, len(rows), _GATHERED_AT_ONCE):
        stop = min(first + _GATHERED_AT_ONCE, len(rows))
        for i in range(stop, min(stop + _GATHERED_AT_ONCE, len(rows))):
            for column in (0, width // 2, width - 1):
                prefetch(values, np.int64(rows[np.uint32(i)]) * width + column)
        for f in range(len(levels)):
            feature = np.uint32(features[f])
            for i in range(np.uint32(first), np.uint32(stop)):
                levels[f, i] = values[rows[i], feature]


@inline
def _partition(rows: Array, tags: Array, levels: Array, threshold: int, spare: Array) -> int:
    """Rows at or under the threshold first. Stable, so that rows stay in the order of memory."""
    n_left = n_right = 0
    for i in range(len(rows)):
        row, tag, goes_right = rows[i], tags[i], levels[i] > threshold
        rows[n_left], tags[n_left], spare[0, n_right], spare[1, n_right] = row, tag, row, tag
        n_left, n_right = n_left + 1 - goes_right, n_right + goes_right
    for i in range(n_right):
        rows[n_left + i], tags[n_left + i] = spare[0, i], spare[1, i]
    return n_left


@kernel
def _grow(
    values: Array,
    rows: Array,
    tags: Array,
    n_classes: int,
    n_candidates: int,
    min_leaf: int,
    seed: int,
    table: Array,
) -> tuple[Array, Array]:
    """The `nodes` and `entries` of `Tree`. It reorders `rows` and `tags`."""
    n, n_features = len(rows), values.shape[1]
    all_weight = int((tags & _MAX_WEIGHT).sum())
    most_leaves = max(1, min(n, all_weight // min_leaf))
    nodes = np.zeros((2 * most_leaves, 3), np.int32)
    entries = np.zeros((n + most_leaves + all_weight // 65535 + 1, 2), np.uint16)
    gathered, spare = np.empty(n * n_candidates, np.uint8), np.empty((2, n + 1), np.uint32)
    # These number the classes within the node. The partition reuses their memory.
    local_tags = spare[0]
    scratch = np.empty(256 * (n_classes + 1) + _ROWS_PER_CLASS_TO_SORT * n_classes, np.uint32)
    local_of, present = np.full(n_classes, -1), np.empty(n_classes, np.int64)
    totals, left = np.empty(n_classes, np.int64), np.empty(n_classes, np.int64)
    features, state = np.arange(n_features), seed % 2147483646 + 1
    stack, n_nodes, n_entries = [(0, 0, n)], 1, 0
    while stack:
        node, start, stop = stack.pop()
        size, n_present, weight = stop - start, 0, 0
        own_rows, own_tags = rows[start:stop], tags[start:stop]
        for i in range(size):
            label, share = own_tags[i] >> 12, own_tags[i] & _MAX_WEIGHT
            if local_of[label] < 0:
                local_of[label], present[n_present], totals[n_present] = n_present, label, 0
                n_present += 1
            totals[local_of[label]] += share
            local_tags[i], weight = local_of[label] << 12 | share, weight + share
        for c in range(n_present):
            local_of[present[c]] = -1

        best, chosen, threshold = _NO_SPLIT, 0, 0
        if n_present > 1 and weight >= 2 * min_leaf:
            for f in range(n_candidates):
                state = state * 48271 % 2147483647
                other = f + state % (n_features - f)
                features[f], features[other] = features[other], features[f]
            levels = gathered[: size * n_candidates].reshape(n_candidates, size)
            _gather(values, own_rows, features, levels)
            best, chosen, threshold = _best_split(
                levels, local_tags[:size], totals[:n_present], min_leaf, table, scratch, left
            )

        if best > _NO_SPLIT:
            winner = gathered[chosen * size : (chosen + 1) * size]
            middle = start + _partition(own_rows, own_tags, winner, threshold, spare)
            nodes[node, 0], nodes[node, 1] = features[chosen] << 8 | threshold, n_nodes
            stack.append((n_nodes + 1, middle, stop))
            stack.append((n_nodes, start, middle))
            n_nodes += 2
        else:
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = _LEAF, node, n_entries
            for c in range(n_present):
                for done in range(0, totals[c], 65535):
                    entries[n_entries, 0] = present[c]
                    entries[n_entries, 1] = min(totals[c] - done, 65535)
                    n_entries += 1
            n_entries += 1
    return nodes[:n_nodes].copy(), entries[:n_entries].copy()
