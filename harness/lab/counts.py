"""Each sample's specimens by taxon: as named, and as estimated."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harness.arrays import Array, Floats
from harness.data.taxa import Taxa
from harness.lab.corrections import DEBRIS, Determination
from harness.models.identification import UNKNOWN, unnamed_last
from harness.models.prediction_files import Companion, Predictions
from harness.stats.abundance import estimate_counts, fit_correction

_WORTH_A_ROW = 0.05
Cell = tuple[str, str]
"""A sample and a taxon."""


class Count(NamedTuple):
    """`taxon` may also be a status. Without probabilities that hold, there is no estimate."""

    sample: str
    taxon: str
    count: int  # type: ignore[assignment]
    estimate: float | None
    low: int | None
    high: int | None
    rank: str
    by_person: int
    by_model: int


def count(determined: Sequence[Determination], predictions: Predictions, taxa: Taxa) -> list[Count]:
    """Debris is left out. In each sample, the counts and the estimates have about the same sum."""
    animals = [each for each in determined if each.taxon != DEBRIS]
    plain = Counter((each.sample, each.taxon) for each in animals)
    by_person = Counter((each.sample, each.taxon) for each in animals if each.is_by_person)
    estimates, companion = dict[Cell, tuple[float, int, int]](), predictions.companion
    if companion and companion.held_out:
        estimates = _estimates(animals, predictions, companion, companion.held_out)
    cells = {*plain, *(cell for cell, own in estimates.items() if own[0] >= _WORTH_A_ROW)}
    ranks = {each.label: each.rank for each in predictions.rows if not each.is_edited}
    rows, unsure = [], {row.sample for row in predictions.strangers}
    unsure |= {e.sample for e in animals if e.specimen.is_in_odd_batch and not e.is_by_person}
    for cell in sorted(cells, key=unnamed_last):
        has_estimate = estimates and cell[0] not in unsure
        if not has_estimate and not plain[cell]:
            continue
        estimate = estimates.get(cell, (0.0, 0, 0)) if has_estimate else (None, None, None)
        rank = taxa[cell[1]].rank or ranks.get(cell[1], "")
        sources = by_person[cell], plain[cell] - by_person[cell]
        mean, low, high = estimate
        rows.append(Count(*cell, plain[cell], mean, low, high, rank, *sources))
    return rows


def _estimates(
    animals: Sequence[Determination],
    predictions: Predictions,
    companion: Companion,
    held_out: Mapping[str, Array],
) -> dict[Cell, tuple[float, int, int]]:
    """A person's name is certain. The others are shared out among the model's classes."""
    classes, samples = predictions.classes, sorted({each.sample for each in animals})
    is_open = [not each.is_by_person and each.specimen.shares is not None for each in animals]
    open_ones = [each for each, own in zip(animals, is_open, strict=True) if own]
    certain = Counter(
        (e.sample, e.taxon) for e, own in zip(animals, is_open, strict=True) if not own
    )
    estimates = {cell: (float(n), n, n) for cell, n in certain.items()}
    if not open_ones:
        return estimates
    number = {sample: n for n, sample in enumerate(samples)}
    found = estimate_counts(
        np.array([each.specimen.shares for each in open_ones]),
        np.array([number[each.sample] for each in open_ones]),
        _chances_of_belonging(open_ones, predictions, companion.model["unknown_share"] or 0.0),
        np.array([[certain[sample, name] for name in classes] for sample in samples]),
        fit_correction(held_out["shares"], held_out["labels"]),
    )
    for (row, column), mean in np.ndenumerate(found.mean):
        cell = samples[row], [*classes, UNKNOWN][column]
        more = certain[cell] if column == len(classes) else 0
        low, high = (int(own[row, column]) + more for own in (found.low, found.high))
        # A rare class can have a mean of 0.02 where 95% of the draws are 0.
        estimates[cell] = float(np.clip(mean + more, low, high)), low, high
    return estimates


def _chances_of_belonging(
    open_ones: Sequence[Determination], predictions: Predictions, share: float
) -> Floats:
    """About `share` of the trained taxa's specimens are called unknown, and they count too."""
    answered = [each for each in predictions.rows if each.shares is not None]
    flagged = [each for each in answered if each.status == UNKNOWN]
    expected = (len(answered) - len(flagged)) * share / (1 - share)
    chance = min(1.0, expected / max(1, sum(not each.is_foreign for each in flagged)))
    is_unknown = np.array([each.taxon == UNKNOWN for each in open_ones])
    is_foreign = np.array([each.specimen.is_foreign for each in open_ones])
    return np.where(is_unknown, np.where(is_foreign, 0.0, chance), 1.0)
