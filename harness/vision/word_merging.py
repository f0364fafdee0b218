"""The agglomerative information bottleneck, as Fulkerson, Vedaldi & Soatto (2008) use it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from harness.arrays import Bytes, Floats, Ints
from harness.vision.descriptors import Descriptors
from harness.vision.neighbours import NeighbourIndex
from harness.vision.points import as_points


@dataclass(frozen=True)
class MergedWords:
    """`centres` are points, and `groups` has the word that each belongs to."""

    centres: Bytes
    groups: Ints

    @property
    def words(self) -> Bytes:
        """The first centre of each word."""
        return self.centres[np.unique(self.groups, return_index=True)[1]]

    def cells(self, descriptors: Descriptors) -> Ints:
        """(n, 1): the word of the nearest centre."""
        return self.groups[self._index.search(as_points(descriptors), 1).ids]

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex.flat(self.centres)


def merge_by_information(counts: Ints, words: int) -> Ints:
    """Merge the pair of rows that loses least mutual information with the class, until `words`.

    Args:
        counts: (rows, classes), how often each row occurs in each class.
        words: how many groups to leave.

    Returns:
        The group of each row, numbered from 0.
    """
    table, groups = counts.astype(np.float64), np.arange(len(counts))
    entropies, is_open = _entropies(table), np.ones(len(table), np.bool_)
    partner, least = np.zeros(len(table), np.int64), np.full(len(table), np.inf)

    def find_partner(row: int) -> Floats:
        losses = np.full(len(table), np.inf)
        losses[is_open] = _entropies(table[is_open] + table[row]) - entropies[is_open]
        losses -= entropies[row]
        losses[row] = np.inf
        partner[row], least[row] = losses.argmin(), losses.min()
        return losses

    for row in range(len(table)):
        find_partner(row)
    for _ in range(len(table) - words):
        kept = int(least.argmin())
        gone = int(partner[kept])
        table[kept] += table[gone]
        entropies[kept] = _entropies(table[kept])
        groups[groups == gone], is_open[gone], least[gone] = kept, False, np.inf
        bereft = np.flatnonzero(is_open & np.isin(partner, (kept, gone)))
        losses = find_partner(kept)
        is_nearer = losses < least
        partner[is_nearer], least[is_nearer] = kept, losses[is_nearer]
        for row in bereft[~is_nearer[bereft] & (bereft != kept)]:
            find_partner(row)
    return np.asarray(np.unique(groups, return_inverse=True)[1], np.int32)


def _entropies(table: Floats) -> Floats:
    """Each row's total times the entropy of its classes."""
    totals = table.sum(axis=-1)
    return np.asarray(xlogy(totals, totals) - xlogy(table, table).sum(axis=-1))
