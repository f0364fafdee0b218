"""Each sample's specimens by taxon: as named, as estimated, and in the whole sample."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harness.arrays import Array, Floats
from harness.data.taxa import DEBRIS, NAMELESS, Taxon
from harness.lab.record import Determination, Record, dry_mass_of
from harness.models.identification import UNKNOWN, unnamed_last
from harness.stats.abundance import estimate_counts, fit_correction

_WORTH_A_ROW = 0.05
_Estimates = dict[Taxon, tuple[float, int, int]]


class Count(NamedTuple):
    """`taxon` may also be a status. Without probabilities that hold, there is no estimate.

    Attributes:
        abundance, density: the count in the whole sample, and in a square metre.
        classes: the model's classes that stand for the taxon, where they are called otherwise.
        dry_mass, dry_mass_share: of those counted specimens that have one, and their share.
    """

    sample: str
    taxon: str
    count: int  # type: ignore[assignment]
    estimate: float | None
    low: int | None
    high: int | None
    rank: str
    by_person: int
    by_model: int
    abundance: float | None
    density: float | None
    classes: str
    non_target: bool
    site: str
    dry_mass: float | None
    dry_mass_share: float | None


def count(record: Record, with_estimates: Sequence[str]) -> Iterator[Count]:
    """Debris is left out. In each sample, the counts and the estimates have about the same sum."""
    taxonomy, codes = record.taxonomy, defaultdict[Taxon, list[str]](list)
    for name in taxonomy.classes:
        codes[taxonomy[name]] += [name] * (name != taxonomy[name].name)
    ranks = {taxonomy[row.label]: row.rank for row in record.predictions.rows if not row.is_edited}
    estimates = _estimates(record, with_estimates)
    for sample, own in record.by_sample.items():
        event, estimated = record.events[sample], estimates.get(sample)
        plain = Counter(each.taxon for each in own)
        by_person = Counter(each.taxon for each in own if each.is_by_person)
        taxa = {*plain, *(estimated or ())} - {DEBRIS}
        for taxon in sorted(taxa, key=lambda taxon: unnamed_last((sample, taxon.name))):
            n = plain[taxon]
            mean, low, high = estimated.get(taxon, (0.0, 0, 0)) if estimated else (None,) * 3
            yield Count(
                *(sample, taxon.name, n, mean, low, high, taxon.rank or ranks.get(taxon, "")),
                *(by_person[taxon], n - by_person[taxon], event.abundance(n), event.density(n)),
                *("; ".join(codes[taxon]), not taxon.is_target, event.site),
                *dry_mass_of([each for each in own if each.taxon == taxon] if n else []),
            )


def _estimates(record: Record, samples: Sequence[str]) -> dict[str, _Estimates]:
    """A person's name is certain. The other specimens are shared out among the model's classes."""
    certain = {sample: Counter[Taxon]() for sample in samples}
    open_ones = []
    for each in (each for sample in samples for each in record.by_sample[sample]):
        if each.is_by_person or each.specimen.shares is None:
            certain[each.sample][each.taxon] += 1
        else:
            open_ones.append(each)
    found = {s: {t: (float(n), n, n) for t, n in own.items()} for s, own in certain.items()}
    companion = record.predictions.companion
    if open_ones and companion and companion.held_out:
        for sample, taxon, estimate in _shared_out(record, open_ones, certain, companion.held_out):
            found[sample][taxon] = estimate
    return found


def _shared_out(
    record: Record,
    open_ones: Sequence[Determination],
    certain: Mapping[str, Counter[Taxon]],
    held_out: Mapping[str, Array],
) -> Iterator[tuple[str, Taxon, tuple[float, int, int]]]:
    # Several classes, such as a larva's and an adult's, may be one taxon.
    of_class = [*(record.taxonomy[name] for name in record.taxonomy.classes), NAMELESS]
    taxa, samples = list(dict.fromkeys(of_class)), list(certain)
    settled = np.zeros((len(samples), len(of_class)), np.int32)
    first, number = {t: of_class.index(t) for t in taxa}, {s: n for n, s in enumerate(samples)}
    for sample, own in certain.items():
        for taxon in own.keys() & first.keys():
            settled[number[sample], first[taxon]] = own[taxon]
    found = estimate_counts(
        np.array([each.specimen.shares for each in open_ones]),
        np.array([number[each.sample] for each in open_ones]),
        _chances_of_belonging(open_ones, record),
        settled,
        fit_correction(held_out["shares"], held_out["labels"]),
        np.array([taxa.index(taxon) for taxon in of_class]),
    )
    # A rare class can have a mean of 0.02 where 95% of the draws are 0.
    means = found.mean.clip(found.low, found.high)
    for cell in zip(*np.nonzero(means >= _WORTH_A_ROW), strict=True):
        estimate = float(means[cell]), int(found.low[cell]), int(found.high[cell])
        yield samples[cell[0]], taxa[cell[1]], estimate


def _chances_of_belonging(open_ones: Sequence[Determination], record: Record) -> Floats:
    """A known share of the trained taxa's specimens are called unknown, and they count too."""
    companion = record.predictions.companion
    share = (companion and companion.model["unknown_share"]) or 0.0
    answered = [each.by_model for each in record.predictions.rows if each.shares is not None]
    flagged = [each for each in answered if each.status == UNKNOWN]
    expected = (len(answered) - len(flagged)) * share / (1 - share)
    chance = min(1.0, expected / max(1, sum(not each.is_foreign for each in flagged)))
    is_unknown = np.array([each.specimen.status == UNKNOWN for each in open_ones])
    is_foreign = np.array([each.specimen.is_foreign for each in open_ones])
    return np.where(is_unknown, np.where(is_foreign, 0.0, chance), 1.0)
