"""How far the model held on a batch: how often it was wrong, and how often it was at a loss."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy import special

from harness.data.taxa import NAMELESS
from harness.lab.record import Determination, Record
from harness.models.identification import UNKNOWN

USUAL_CHECK = 50
_BY_CHANCE = 0.01


class Quality(NamedTuple):
    """Of the random sample if all of it was checked, and otherwise of all that was.

    Attributes:
        unconfirmed: those for which a person could not tell, or gave a name above the model's.
        is_random: only then does it say anything of the answers that nobody checked.
        is_overconfident: whether far more are wrong than the model's confidences allow.
    """

    checked: int
    wrong: int
    unconfirmed: int
    is_random: bool
    is_overconfident: bool

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, at 95%. Its upper end takes the unconfirmed for wrong."""
        most = self.wrong + self.unconfirmed
        low = special.betaincinv(self.wrong, self.checked - self.wrong + 1, 0.025)
        high = special.betaincinv(most + 1, self.checked - most, 0.975)
        return float(low) if self.wrong else 0.0, float(high) if most < self.checked else 1.0


def quality_of(record: Record) -> Quality:
    sure, drawn = record.in_random_order, _checked_sample(record)
    checked = drawn or [each for each in sure if each.is_by_person]
    wrong = unconfirmed = 0
    for each in checked:
        said = record.taxonomy[each.specimen.by_model.label]
        if said not in (each.taxon, *each.taxon.ancestors):
            is_open = each.taxon == NAMELESS or each.taxon in said.ancestors
            wrong, unconfirmed = wrong + (not is_open), unconfirmed + is_open
    # Errors that a person picked out may be all that the batch has.
    expected = sum(1 - (each.specimen.confidence or 0) for each in drawn or sure)
    is_overconfident = bool(wrong and special.pdtrc(wrong - 1, expected) < _BY_CHANCE)
    return Quality(len(checked), wrong, unconfirmed, bool(drawn), is_overconfident)


def has_too_many_unknowns(record: Record) -> bool:
    """Whether far more are flagged than trained taxa would be, leaving out those that are none.

    That is a sign of new taxa, or of photographs that differ a little from those in training.
    """
    companion, taxonomy = record.predictions.companion, record.taxonomy
    trained = {taxonomy[name] for name in taxonomy.classes}
    flags = [
        each.specimen.by_model.status == UNKNOWN
        for each in record.determined
        if each.specimen.shares is not None
        if not each.is_by_person or not trained.isdisjoint([each.taxon, *each.taxon.ancestors])
    ]
    share = companion and companion.model["unknown_share"]
    return bool(
        share and any(flags) and special.bdtrc(sum(flags) - 1, len(flags), share) < _BY_CHANCE
    )


def _checked_sample(record: Record) -> Sequence[Determination]:
    """The largest sample that a review page drew, and of which no specimen was skipped."""
    sizes = {decision.drawn for each in record.determined for decision in each.decisions}
    for size in sorted({USUAL_CHECK, *filter(None, sizes)}, reverse=True):
        if all(each.is_by_person for each in record.in_random_order[:size]):
            return record.in_random_order[: max(size, 0)]
    return []
