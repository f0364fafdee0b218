"""Growing one decision tree on uint8 features, by information gain.

Features have 256 levels, so a split is found by counting and never by comparison sorting.
A row's tag is its class << 12 | its weight.
"""

import numpy as np

from harness.arrays import Array
from harness.vision._jit import inline, kernel
from harness.vision._tile import prefetch

MAX_CLASSES = 1 << 12
MAX_WEIGHT = (1 << 12) - 1
LEAF = 255
"""A leaf's rule: no value exceeds this threshold, and its child is itself."""

_FIXED_POINT = 2.0**20  # integer gains add fast, and in any order
_TABLE_SIZE = 1 << 16
_ROWS_PER_CLASS_TO_SORT = 48
_NO_SPLIT = -(1 << 62)
_COUNTS = np.arange(_TABLE_SIZE)
N_LOG_N = (_COUNTS * np.log(np.maximum(_COUNTS, 1)) * _FIXED_POINT).astype(np.int64)


@inline
def _n_log_n(table: Array, n: int) -> int:
    return int(table[n] if n < _TABLE_SIZE else np.int64(n * np.log(n) * _FIXED_POINT))


@kernel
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
    n_classes, weight = len(totals), totals.sum()
    histogram = scratch[: 256 * n_classes]
    histogram[:] = 0
    left[:] = 0
    for i in range(len(tags)):
        histogram[np.uint32(levels[i] * n_classes + (tags[i] >> 12))] += tags[i] & MAX_WEIGHT
    best, threshold, on_left, previous = _NO_SPLIT, 0, 0, 0
    for level in range(256):
        counts = histogram[level * n_classes : (level + 1) * n_classes]
        here = counts.sum()
        if here == 0:
            continue
        if min_leaf <= on_left <= weight - min_leaf:
            gain = -_n_log_n(table, on_left) - _n_log_n(table, weight - on_left)
            for c in range(n_classes):
                gain += _n_log_n(table, left[c]) + _n_log_n(table, totals[c] - left[c])
            if gain > best:
                best, threshold = gain, (previous + level) // 2
        for c in range(n_classes):
            left[c] += counts[c]
        on_left, previous = on_left + here, level
    return best, threshold


@kernel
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
        c, moved = ordered[i] >> 12 & MAX_WEIGHT, ordered[i] & MAX_WEIGHT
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
def grow(
    values: Array,
    rows: Array,
    tags: Array,
    n_classes: int,
    n_candidates: int,
    min_leaf: int,
    seed: int,
    table: Array,
) -> tuple[Array, Array]:
    """The `nodes` and `entries` of `trees.Tree`. It reorders `rows` and `tags`."""
    n, n_features = len(rows), values.shape[1]
    all_weight = int((tags & MAX_WEIGHT).sum())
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
            label, share = own_tags[i] >> 12, own_tags[i] & MAX_WEIGHT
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
            for i in range(size):
                ahead = np.int64(own_rows[min(i + 16, size - 1)]) * n_features
                prefetch(values, ahead)
                prefetch(values, ahead + n_features - 1)
                row = values[own_rows[i]]
                for f in range(n_candidates):
                    levels[f, i] = row[np.uint32(features[f])]
            small = size < _ROWS_PER_CLASS_TO_SORT * n_present and weight < _TABLE_SIZE
            node_tags, node_totals = local_tags[:size], totals[:n_present]
            for f in range(n_candidates):
                if small:
                    gain, level = _split_by_sorting(
                        levels[f], node_tags, node_totals, min_leaf, table, scratch, left
                    )
                else:
                    gain, level = _split_by_histogram(
                        levels[f], node_tags, node_totals, min_leaf, table, scratch, left
                    )
                if gain > best:
                    best, chosen, threshold = gain, f, level

        if best > _NO_SPLIT:
            winner = gathered[chosen * size : (chosen + 1) * size]
            middle = start + _partition(own_rows, own_tags, winner, threshold, spare)
            nodes[node, 0], nodes[node, 1] = features[chosen] << 8 | threshold, n_nodes
            stack.append((n_nodes + 1, middle, stop))
            stack.append((n_nodes, start, middle))
            n_nodes += 2
        else:
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = LEAF, node, n_entries
            for c in range(n_present):
                for done in range(0, totals[c], 65535):
                    entries[n_entries, 0] = present[c]
                    entries[n_entries, 1] = min(totals[c] - done, 65535)
                    n_entries += 1
            n_entries += 1
    return nodes[:n_nodes].copy(), entries[:n_entries].copy()
