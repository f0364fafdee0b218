"""The protocols that every dataset has. Each takes the usual one, and deals its folds anew."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from harness.arrays import Ints
from harness.data.folds import PerClassDraws, PublisherFolds, SpecimenFolds
from harness.errors import HarnessError
from harness.methods.samples import Fold, Samples
from harness.stats.dealing import shuffled
from harness.text import plain_name, some

OPEN_SET = "open-set"
_THIRDS = 3
_LEAST_DRAWS = 5


class CommonProtocol(NamedTuple):
    """`refold` is given the usual folds, and whether their sides must be kept apart as they are."""

    name: str
    description: str
    refold: Callable[[Samples, Sequence[Fold], bool], list[Fold]]


def has_given_sides(samples: Samples, scheme: object) -> bool:
    """Whether the usual folds keep more apart than specimens: a split, groups, or dishes."""
    is_by_specimen = isinstance(scheme, SpecimenFolds | PublisherFolds | PerClassDraws)
    tied = (sample.roles or sample.outline or sample.fold is not None for sample in samples.items)
    return not is_by_specimen or any(tied)


def _withholding(samples: Samples, usual: Sequence[Fold], _are_given: bool) -> list[Fold]:
    """With fewer than three folds, they are used again, so that every taxon is withheld once."""
    labels = samples.labels
    taxa = shuffled(np.unique(labels[np.concatenate([fold.train for fold in usual])]), OPEN_SET)
    if len(taxa) < _THIRDS:
        raise HarnessError(
            f"The protocol {OPEN_SET} withholds a third of the taxa and trains on the others, so "
            f"it needs {_THIRDS}. There are {len(taxa)}. Add taxa, or choose another protocol."
        )
    folds = []
    for number in range(max(_THIRDS, len(usual))):
        fold, withheld = usual[number % len(usual)], taxa[number % _THIRDS :: _THIRDS]
        train, validation = (
            r[~np.isin(labels[r], withheld)] for r in (fold.train, fold.validation)
        )
        is_trained = np.isin(labels[fold.test], labels[train])
        if is_trained.all() or not is_trained.any():
            raise HarnessError(
                f"The protocol {OPEN_SET} tests trained and untrained taxa in each fold, and fold "
                f"{number} would test only {'un' * (not is_trained.any())}trained ones. It "
                f"withholds {some([samples.classes[n] for n in withheld])}. Add specimens, so that "
                "each taxon has some on every test side."
            )
        folds.append(Fold(train, fold.test, validation))
    return folds


def _few_examples(
    shots: int, samples: Samples, usual: Sequence[Fold], are_given: bool
) -> list[Fold]:
    """From each training side in turn. Without given sides, all that is not drawn is tested."""
    everything = np.arange(len(samples))
    pools = [fold.train for fold in usual] if are_given else [everything]
    folds = []
    for number in range(math.ceil(_LEAST_DRAWS / len(pools)) * len(pools)):
        members = _specimens_by_class(samples, pools[number % len(pools)])
        _refuse_too_few(shots, samples, members, are_given)
        # The salt leaves out `shots`, so that a larger draw holds the smaller ones.
        drawn = [
            n for label, own in members.items() for n in shuffled(own, f"{number} {label}")[:shots]
        ]
        is_drawn = np.isin(samples.specimens, drawn)
        test = usual[number % len(pools)].test if are_given else everything[~is_drawn]
        folds.append(Fold(everything[is_drawn], test))
    return folds


def _specimens_by_class(samples: Samples, rows: Ints) -> dict[int, Ints]:
    labels, specimens = samples.labels[rows], samples.specimens[rows]
    return {label: np.unique(specimens[labels == label]) for label in range(len(samples.classes))}


def _refuse_too_few(
    shots: int, samples: Samples, members: dict[int, Ints], are_given: bool
) -> None:
    needed = shots + (not are_given)
    few = [f"{samples.classes[n]} ({len(own)})" for n, own in members.items() if len(own) < needed]
    if few:
        where = "on each fold's training side" if are_given else "with the one that is tested"
        raise HarnessError(
            f"The protocol {shots}-shot trains on {shots} of each taxon's specimens, so it needs "
            f"{needed} {where}. These have fewer: {some(few)}. Choose fewer shots, add specimens, "
            "or leave those taxa out with --exclude."
        )


COMMON_PROTOCOLS = [
    CommonProtocol(
        OPEN_SET,
        "A third of the taxa are withheld from each fold's training side, and must be told apart.",
        _withholding,
    ),
    *(
        CommonProtocol(
            f"{shots}-shot",
            f"Several draws that each train on {shots} of every taxon's specimens.",
            partial(_few_examples, shots),
        )
        for shots in (1, 5, 20)
    ),
]
"""Those that every dataset has, each with its `name` and its `description`."""


def common_protocol(name: str | None) -> CommonProtocol | None:
    return next((p for p in COMMON_PROTOCOLS if plain_name(p.name) == plain_name(name or "")), None)
