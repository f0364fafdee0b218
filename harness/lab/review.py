"""`harness review`: the doubtful predictions, and a random sample of the others, as a page."""

import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.digests import digest
from harness.errors import HarnessError, HarnessWarning
from harness.lab.corrections import QUALITY_CONTROL
from harness.lab.review_page import REVIEW_PAGE, Case, ReviewPage
from harness.methods.workspace import Progress
from harness.models.identification import (
    ERROR,
    OK,
    REVIEW,
    UNKNOWN,
    USUAL_CONFIDENCE,
    Identification,
)
from harness.models.prediction_files import Predictions, as_read, companion_of, read_predictions
from harness.output import check_output
from harness.parallel import core_count

_UNSURE = "unsure"


def review(
    predictions: Path | str,
    output: Path | str,
    *,
    check: int = 50,
    images: Path | str | None = None,
    jobs: int | None = None,
    report: Progress | None = None,
) -> dict[str, int]:
    """Write one offline page on which an expert accepts or corrects the model's names.

    Args:
        predictions: a table that `predict` wrote.
        output: the page to write.
        check: how many of the `ok` specimens are drawn at random, for quality control.
        images: the folder that was identified, if it has been moved.
        jobs: the cores that make the pictures.
        report: is told of progress.

    Returns:
        How many specimens are on the page for each reason.
    """
    if check < 0:
        raise HarnessError("--check must be 0 or more.")
    table, page = (Path(each).expanduser().absolute() for each in (predictions, output))
    check_output(page, REVIEW_PAGE)
    read = read_predictions(table, Path(images).expanduser().absolute() if images else None)
    if not (cases := _cases(read, check)):
        raise HarnessError(f"No specimen in {table.name} is doubtful. Give --check more than 0.")
    remarks = list(_gaps(read))
    for message in remarks:
        warnings.warn(message, HarnessWarning, stacklevel=2)
    taxonomy, examples = {}, {}
    if read.companion:
        taxonomy = dict(read.companion.taxonomy)
        examples = {as_read(name): own for name, own in read.companion.examples.items()}
    higher = {as_read(name) for lineage in taxonomy.values() for name in lineage.values() if name}
    names = [*read.classes, *sorted(higher - set(read.classes))]
    remedy = "If the photographs are elsewhere, give --images the folder that was identified."
    ReviewPage(table.name, cases, names, examples, remarks).write(
        page, core_count(jobs), report, remedy
    )
    return dict(Counter(case.queue for case in cases))


def _cases(read: Predictions, check: int) -> list[Case]:
    """The specimens to review. They are drawn by hash, so a larger `check` only adds some."""
    by_status = {
        status: [each for each in read.rows if each.status == status]
        for status in (UNKNOWN, REVIEW, OK, ERROR)
    }
    drawn = sorted(by_status[OK], key=lambda each: digest(each.key))
    # Without a target precision, even the least likely answer is `ok`.
    unsure = [e for e in drawn[check:] if (e.confidence or 1) < USUAL_CONFIDENCE]
    queues = {
        UNKNOWN: sorted(by_status[UNKNOWN], key=lambda each: -(each.novelty or 0)),
        REVIEW: sorted(by_status[REVIEW], key=lambda each: each.confidence or 0),
        _UNSURE: sorted(unsure, key=lambda each: each.confidence or 0),
        ERROR: by_status[ERROR],
        QUALITY_CONTROL: drawn[:check],
    }
    return [_case(each, queue) for queue, own in queues.items() for each in own]


def _case(specimen: Identification, queue: str) -> Case:
    row = specimen
    named = [
        (row.label, None if specimen.is_edited else row.confidence),
        (row.second, row.second_confidence),
        (row.third, row.third_confidence),
    ]
    return Case(*row.key, queue, row.note, [each for each in named if each[0]], specimen.views)


def _gaps(read: Predictions) -> Iterator[str]:
    if read.companion is None:
        yield (
            f"There is no {companion_of(read.path).name} for this table, so the page has only each "
            "specimen's first view, and no examples. `harness predict --output` writes that file."
        )
    elif not read.companion.examples:
        yield "The model carries no example pictures. Train it again, with --examples 3, for some."
