"""From the images' scores to a row for each specimen."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Floats, Ints
from harness.data.lineages import Lineages
from harness.errors import HarnessWarning
from harness.models.grouping import Photo
from harness.models.identification import OK, REVIEW, UNKNOWN, Identification, Key
from harness.models.model import Model
from harness.models.novelty import Strangeness, is_unlike_training
from harness.models.ranks import USUAL_CONFIDENCE, Ranks


@dataclass(frozen=True)
class Answer:
    """A specimen's row, and what lies behind it.

    Attributes:
        shares: its probability for every class.
        is_split: whether most of its views point to another class.
        is_foreign: whether it is stranger than every held-out specimen.
    """

    row: Identification
    views: list[Photo]
    shares: Floats
    is_split: bool
    is_foreign: bool


def answer_specimens(
    model: Model, photos: Sequence[Photo], scores: Floats, vectors: Sequence[Floats]
) -> list[Answer]:
    """Under the model's own `target_precision`, `unknown_share` and `taxonomy`."""
    views: dict[Key, list[int]] = defaultdict(list)
    for position, photo in enumerate(photos):
        views[photo.key].append(position)
    specimens = np.empty(len(photos), np.int64)
    for number, own in enumerate(views.values()):
        specimens[own] = number
    best, shares, _ = model.answers(scores, specimens, model.target_precision)
    needed = model.needed(np.bincount(specimens) > 1, model.target_precision)
    strange = _strangeness(model, scores, vectors, specimens)
    ranks, answers = Ranks(model.classes, Lineages(model.taxonomy)), []
    for n, own in enumerate(views.values()):
        shown = sorted((photos[view] for view in own), key=lambda photo: photo.name)
        is_unknown = bool(strange and strange.is_unknown[n])
        row = _row(model, shown, ranks, shares[n], best[n], np.nan if is_unknown else needed[n])
        if strange:
            status = UNKNOWN if is_unknown else row.status
            row = replace(row, status=status, novelty=float(strange.novelty[n]))
        is_split = 2 * np.count_nonzero(scores[own].argmax(axis=1) == best[n]) < len(own)
        is_foreign = bool(strange and strange.is_beyond_all[n])
        answers.append(Answer(row, shown, shares[n], bool(is_split), is_foreign))
    return answers


def shared_columns(views: Sequence[Photo]) -> Mapping[str, str]:
    """Where a specimen's rows differ in a column, all their values."""
    return {
        name: "; ".join(dict.fromkeys(filter(None, (view.columns[name] for view in views))))
        for name in views[0].columns
    }


def _row(
    model: Model, views: list[Photo], ranks: Ranks, shares: Floats, best: int, needed: float
) -> Identification:
    """A specimen's row. With a `needed` of NaN, no answer is sure at any rank."""
    order = sorted(range(len(shares)), key=lambda c: (c != best, -shares[c]))
    named: list[tuple[str, float | None]] = [
        (model.classes[c], float(shares[c])) for c in order[:3]
    ]
    rank, is_sure = ranks.own[best], shares[best] >= needed
    safe = max(needed, model.target_precision or USUAL_CONFIDENCE)
    is_unsure = not is_sure or (model.target_precision is None and shares[best] < safe)
    if is_unsure and (taxon := ranks.safe_taxon(shares, best, safe)):
        named, rank, is_sure = [(taxon.name, taxon.confidence), *named], taxon.rank, True
    first, second, third = [*named, ("", None)][:3]
    photo, status = views[0], OK if is_sure else REVIEW
    return Identification(
        *(photo.name, photo.specimen, *first, status, photo.sample, len(views), *second, *third),
        rank=rank,
        columns=shared_columns(views),
    )


def _strangeness(
    model: Model, scores: Floats, vectors: Sequence[Floats], specimens: Ints
) -> Strangeness | None:
    if model.novelty is None:
        return None
    strangeness = model.novelty.judge(scores, vectors, specimens, model.unknown_share)
    if is_unlike_training(strangeness):
        message = (
            f"This batch looks unlike the training images: {strangeness.looks_odd.mean():.0%} of "
            "its specimens stand out in colour, grain or size, where a tenth would. With another "
            "camera, light or zoom, the confidences do not hold. Review more of it, and add the "
            "reviewed specimens to training."
        )
        warnings.warn(message, HarnessWarning, stacklevel=5)
    return strangeness
