"""Ways of making folds, and the checks that every fold must pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Ints
from harness.data.spellings import id_key
from harness.errors import HarnessError, Problem
from harness.methods.samples import Fold, Role, Samples
from harness.stats.dealing import deal_specimens, shuffled
from harness.text import some, suggestion

__all__ = [
    "Fold",
    "GroupFolds",
    "PerClassDraws",
    "PublisherFolds",
    "SpecimenFolds",
    "check_folds",
    "deal_specimens",
    "held_out_in_turn",
]


@dataclass(frozen=True)
class SpecimenFolds:
    """Stratified K-fold by specimen. A class with at least `k` specimens is in every fold.

    The animals of a dish count as one specimen.
    """

    k: int = 3
    seed: int = 0

    def __call__(self, samples: Samples) -> list[Fold]:
        counts = _count_by_class(samples, samples.groups)
        total = sum(counts.values())
        units = "specimens" if total == samples.n_specimens else "dishes"
        if total < self.k:
            raise HarnessError(
                f"{self.k} folds need at least {self.k} {units}, and there are {total}. "
                f"Add {units}."
            )
        lone = [name for name, n in counts.items() if n == 1]
        if units == "dishes" and 2 * len(lone) > len(counts):
            raise HarnessError(
                f"There is only one dish of {some(lone)} to train on. Its animals share their "
                "light and their floor, so they cannot both train a method and test it. Spread "
                f"each taxon over {self.k} dishes or more."
            )
        rare = [f"{name} ({n})" for name, n in counts.items() if n < self.k]
        if rare:
            message = (
                f"These classes have fewer than {self.k} {units}, so some folds do not test "
                f"them: {', '.join(rare)}."
            )
            Problem("folds", message).report()
        return held_out_in_turn(deal_specimens(samples.labels, samples.groups, self.k, self.seed))


@dataclass(frozen=True)
class PublisherFolds:
    """The folds or splits that the samples carry. Without any, `otherwise` makes them."""

    otherwise: SpecimenFolds | None = None

    def __call__(self, samples: Samples) -> list[Fold]:
        if any(sample.roles for sample in samples.items):
            return _given_splits(samples)
        without = [str(sample.path) for sample in samples.items if sample.fold is None]
        if len(without) == len(samples) and self.otherwise:
            return self.otherwise(samples)
        if without:
            raise HarnessError(
                f"These images are in none of the publisher's folds: {some(without, 3)}. "
                "Move them into one, or out of the dataset."
            )
        fold_of = np.array([sample.fold for sample in samples.items])
        if len(np.unique(fold_of)) < 2:
            raise HarnessError(
                f"Every image is in the publisher's fold {fold_of[0]}, which leaves none to train "
                "on. Add the other folds."
            )
        return held_out_in_turn(fold_of)


@dataclass(frozen=True)
class GroupFolds:
    """Folds that keep together the images with one value in a column, such as a site or a date."""

    column: str
    k: int = 3

    def __call__(self, samples: Samples) -> list[Fold]:
        groups = self._groups(samples)
        counts = np.zeros((groups.max() + 1, len(samples.classes)), np.int64)
        np.add.at(counts, (groups, samples.labels), 1)
        if len(counts) < 2:
            raise HarnessError(f"Every image has the same {self.column}, and folds need two.")
        held, fold_of = np.zeros((min(self.k, len(counts)), counts.shape[1])), np.zeros(len(counts))
        shares = counts / counts.sum(axis=0)
        # The largest group goes first, into the fold that has the fewest images of its classes.
        for group in np.argsort(-counts.sum(axis=1), kind="stable"):
            crowding = np.round(held @ shares[group], 9)
            fold = np.lexsort((held.sum(axis=1).round(9), crowding, held.any(axis=1)))[0]
            held[fold] += shares[group]
            fold_of[group] = fold
        return held_out_in_turn(fold_of[groups].astype(np.int64))

    def _groups(self, samples: Samples) -> Ints:
        column, known = self.column.strip().lower(), list(samples.items[0].columns)
        if column not in known:
            raise HarnessError(
                f"--group-by {self.column} is not a column of a manifest."
                f"{suggestion(column, known)} Its other columns are: {', '.join(known) or 'none'}."
            )
        for sample in samples.items:
            if not sample.columns.get(column):
                raise HarnessError(f"{sample.path} has no {column}. Fill it in, or delete the row.")
        # Two groups that are taken for one leak nothing, and one that is taken for two does.
        names = [id_key(sample.columns[column]) for sample in samples.items]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        groups = np.array([numbers[name] for name in names])
        for row in np.flatnonzero((np.diff(groups) != 0) & (np.diff(samples.specimens) == 0)):
            one, other = samples.items[row : row + 2]
            raise HarnessError(
                f"The specimen {one.specimen} has the {column} {one.columns[column]} and also "
                f"{other.columns[column]}: {one.path} and {other.path}. Give all its images one. "
                "Copies of one picture count as one specimen."
            )
        return groups


@dataclass(frozen=True)
class PerClassDraws:
    """Random draws of `train` specimens per class, and `test` others (None: all the rest).

    The animals of a dish count as one specimen.
    """

    train: int
    test: int | None
    draws: int
    seed: int = 0

    def __call__(self, samples: Samples) -> list[Fold]:
        counts = _count_by_class(samples, samples.groups)
        needed = self.train + (self.test or 1)
        if short := [f"{name} ({n})" for name, n in counts.items() if n < needed]:
            message = (
                f"The protocol draws {self.train} to train and {self.test or 'the rest'} to test "
                f"from each class. These have too few, and are split in proportion: {some(short)}."
            )
            Problem("folds", message).report()
        return [self._draw(samples, number) for number in range(self.draws)]

    def _draw(self, samples: Samples, number: int) -> Fold:
        train, test = [], []
        for label in range(len(samples.classes)):
            members = np.unique(samples.groups[samples.labels == label])
            order = shuffled(members, f"{self.seed} {number} {label}")
            n_train = self.train
            if len(order) < self.train + (self.test or 1):
                n_train = max(
                    1, len(order) * self.train // (self.train + (self.test or self.train))
                )
            train += order[:n_train]
            test += order[n_train:][: self.test]
        return Fold(*(np.flatnonzero(np.isin(samples.groups, side)) for side in (train, test)))


def check_folds(samples: Samples, folds: Sequence[Fold], *, withholds_taxa: bool = False) -> None:
    """Refuse folds that split a specimen or have an empty side. Warn of classes left untrained."""
    if not folds:
        raise HarnessError("The protocol made no folds.")
    for number, fold in enumerate(folds):
        if not len(fold.test) or len(np.unique(samples.labels[fold.train])) < 2:
            raise HarnessError(
                f"Fold {number} needs test images, and training images of two classes or more. "
                f"This folder has {len(samples)} images in: {some(list(samples.classes))}. "
                "Check that it is the right folder, or add images."
            )
        first_seen: dict[int, tuple[Role, int]] = {}
        for role, rows in fold.roles().items():
            for row in rows.tolist():
                other_role, other = first_seen.setdefault(int(samples.groups[row]), (role, row))
                if other_role != role:
                    raise HarnessError(
                        f"The specimen {samples.items[row].specimen} is on both sides of fold "
                        f"{number}: {samples.items[other].path} ({other_role}) and "
                        f"{samples.items[row].path} ({role}). Put all its images on one side or, "
                        "if these are two specimens, give them different names."
                    )
        untrained = np.setdiff1d(samples.labels[fold.test], samples.labels[fold.train])
        if len(untrained) and not withholds_taxa:
            names = ", ".join(samples.classes[label] for label in untrained)
            message = (
                f"Fold {number} has no training images of {names}: their tests count as errors."
            )
            Problem("untrained class", message).report()


def held_out_in_turn(fold_of: Ints) -> list[Fold]:
    return [
        Fold(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in np.unique(fold_of)
    ]


def _given_splits(samples: Samples) -> list[Fold]:
    def having(role: Role, split: int) -> Ints:
        return np.flatnonzero([s.roles[split : split + 1] == (role,) for s in samples.items])

    return [
        Fold(having("train", split), having("test", split), having("validation", split))
        for split in range(max(len(sample.roles) for sample in samples.items))
    ]


def _count_by_class(samples: Samples, numbers: Ints) -> dict[str, int]:
    """How many different numbers each class's samples have."""
    first = np.unique(numbers, return_index=True)[1]
    counts = np.bincount(samples.labels[first], minlength=len(samples.classes))
    return dict(zip(samples.classes, counts.tolist(), strict=True))
