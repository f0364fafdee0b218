"""Answering with a higher taxon, where the classes in it are sure together but not alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness.arrays import Floats
from harness.data.lineages import Lineages
from harness.data.tables import RANKS

USUAL_CONFIDENCE = 0.8
"""Without a target precision, an answer below this is unsure."""


class Taxon(NamedTuple):
    name: str
    rank: str
    confidence: float


class Ranks:
    """The higher taxa of a model's classes."""

    def __init__(self, classes: Sequence[str], lineages: Lineages) -> None:
        self.own = [lineages.rank(name) for name in classes]
        self._lineages = [lineages.of(name) for name in classes]
        self._names = {
            rank: np.array([each.get(rank, "") for each in self._lineages]) for rank in RANKS
        }

    def safe_taxon(self, shares: Floats, answer: int, needed: float) -> Taxon | None:
        """The lowest taxon above the class `answer` whose classes together reach `needed`."""
        for rank, name in self._lineages[answer].items():
            members = self._names[rank] == name
            # An order that holds every class is certain, and tells the lab nothing.
            is_empty = members.all() and RANKS.index(rank) > RANKS.index("family")
            if not is_empty and (confidence := float(shares[members].sum())) >= needed:
                return Taxon(name, rank, min(confidence, 1.0))
        return None
