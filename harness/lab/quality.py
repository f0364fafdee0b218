"""How often a person changed an answer that the model was sure of."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy import special

from harness.data.lineages import Lineages, name_key
from harness.data.spellings import loose
from harness.lab.corrections import Determination
from harness.models.identification import OK


class ErrorRate(NamedTuple):
    """`low` and `high` are Clopper and Pearson's 95% interval.

    Only a random sample says anything of the answers that nobody checked.
    """

    checked: int
    wrong: int
    low: float
    high: float
    is_random: bool


def error_rate(determined: Sequence[Determination], lineages: Lineages) -> ErrorRate | None:
    """Of the review page's random sample, or without one of all the `ok` rows that were checked."""
    checked = [e for e in determined if e.is_by_person and e.specimen.by_model.status == OK]
    drawn = [each for each in checked if each.is_random_check]
    if not (checked := drawn or checked):
        return None
    wrong = sum(not _agrees(each, lineages) for each in checked)
    right = len(checked) - wrong
    low = float(special.betaincinv(wrong, right + 1, 0.025)) if wrong else 0.0
    high = float(special.betaincinv(wrong + 1, right, 0.975)) if right else 1.0
    return ErrorRate(len(checked), wrong, low, high, bool(drawn))


def _agrees(each: Determination, lineages: Lineages) -> bool:
    """Whether the model was right. A family is right if the expert names a genus in it."""
    said = each.specimen.by_model.label
    is_above = name_key(lineages.scientific_name(said)) in lineages.above(each.taxon)
    return loose(said) == loose(each.taxon) or is_above
